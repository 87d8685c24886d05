//! Reads a shape from its start, keeping each state that a mail client can be in by then.

use std::collections::HashMap;

use super::budget::Budget;
use super::finding::{Cause, Finding, Followed, Place};
use super::markup::Client;
use super::shape::{Form, Shape, Unknown};
use crate::context::Part;
use crate::engine::Escaped;

/// Branches come back to the same few states at the next space. Ordinary mail has under twenty.
const MAX_CLIENTS: usize = 128;
const BYTES_IN_A_STEP: usize = 16;

type Clients<'a> = Vec<Client<'a>>;

/// How the part that is being read came into the output.
#[derive(Clone, Copy)]
struct Origin<'a> {
    place: Place<'a>,
    times_escaped: usize,
}

/// A literal by its address, with how often it was escaped, and the client that comes to it.
type Reading<'a> = (*const str, usize, Client<'a>);

pub(super) struct Reader<'a, 'b> {
    budget: &'b Budget,
    findings: Vec<Finding<'a>>,
    /// So that a design which all languages share is read once.
    known: HashMap<Reading<'a>, (Clients<'a>, Vec<Finding<'a>>)>,
}

impl<'a, 'b> Reader<'a, 'b> {
    pub fn new(budget: &'b Budget) -> Self {
        Self { budget, findings: Vec::new(), known: HashMap::new() }
    }

    pub fn read_body(
        &mut self,
        body: &Shape<'a>,
        file: &'a str,
        part: Part,
        findings: &mut Vec<Finding<'a>>,
    ) -> Followed<'a, ()> {
        let origin = Origin { place: Place { file, line: None }, times_escaped: 0 };
        // The line break ends an entity that the body left open.
        let ended = Shape::sequence(vec![body.clone(), Form::Literal("\n").into()]);
        let read = self.read(&ended, vec![Client::new(part)], origin);
        findings.append(&mut self.findings);
        read.map(drop)
    }

    fn read(
        &mut self,
        shape: &Shape<'a>,
        clients: Clients<'a>,
        origin: Origin<'a>,
    ) -> Followed<'a, Clients<'a>> {
        self.budget.spend(clients.len(), origin.place)?;
        let mut after = Clients::new();
        match shape.form() {
            Form::Literal(text) => {
                for client in clients {
                    add(&mut after, self.read_literal(text, client, origin)?, origin)?;
                }
            }
            Form::Sequence(parts) => {
                after = parts.iter().try_fold(clients, |clients, part| self.read(part, clients, origin))?;
            }
            Form::OneOf(options) => {
                for option in options {
                    add(&mut after, self.read(option, clients.clone(), origin)?, origin)?;
                }
            }
            Form::Repeated(round) => {
                after = clients;
                let mut tried = 0;
                while tried < after.len() {
                    let untried = after[tried..].to_vec();
                    tried = after.len();
                    add(&mut after, self.read(round, untried, origin)?, origin)?;
                }
            }
            Form::Escaped(inner) => {
                after =
                    self.read(inner, clients, Origin { times_escaped: origin.times_escaped + 1, ..origin })?;
            }
            Form::Safe(inner) => after = self.read(inner, clients, origin)?,
            Form::Printed(place, inner) => {
                // The last tag that printed a value is the one that put it here.
                let place = if origin.place.line.is_some() { origin.place } else { *place };
                after = self.read(inner, clients, Origin { place, ..origin })?;
            }
            Form::List(item) | Form::Loop(item) if item.has_secret() => {
                self.findings.push(Finding { place: origin.place, cause: Cause::Calculated });
                after = clients;
            }
            form => {
                for mut client in clients {
                    let Origin { place, times_escaped } = origin;
                    let found = &mut self.findings;
                    match form {
                        Form::Secret(secret) => client.read_secret(*secret, place, times_escaped, found),
                        Form::Unknown(unknown) => client.read_unknown(*unknown, times_escaped > 0, found),
                        _ => client.read_unknown(Unknown::Anything, times_escaped > 0, found),
                    }
                    add(&mut after, [client], origin)?;
                }
            }
        }
        Ok(after)
    }

    fn read_literal(
        &mut self,
        text: &'a str,
        client: Client<'a>,
        origin: Origin<'a>,
    ) -> Followed<'a, Clients<'a>> {
        let reading = (std::ptr::from_ref(text), origin.times_escaped, client.clone());
        if let Some((clients, findings)) = self.known.get(&reading) {
            self.findings.extend(findings);
            return Ok(clients.clone());
        }
        let mut text = text.to_owned();
        for _ in 0..origin.times_escaped {
            self.budget.spend(text.len() / BYTES_IN_A_STEP, origin.place)?;
            text = Escaped(&text).to_string();
        }
        let mut clients = vec![client];
        let mut findings = Vec::new();
        let mut work = 0;
        for c in text.chars() {
            let forks = Vec::from_iter(clients.iter_mut().filter_map(|it| it.read_char(c, &mut findings)));
            if clients.len() + forks.len() > 1 {
                let all = std::mem::take(&mut clients).into_iter().chain(forks);
                add(&mut clients, all, origin)?;
            }
            work += clients.len() * clients.len();
            self.budget.spend(work / BYTES_IN_A_STEP, origin.place)?;
            work %= BYTES_IN_A_STEP;
        }
        self.findings.extend(&findings);
        self.known.insert(reading, (clients.clone(), findings));
        Ok(clients)
    }
}

fn add<'a>(
    clients: &mut Clients<'a>,
    more: impl IntoIterator<Item = Client<'a>>,
    origin: Origin<'a>,
) -> Followed<'a, ()> {
    for client in more {
        if !clients.contains(&client) {
            clients.push(client);
        }
    }
    if clients.len() > MAX_CLIENTS {
        Err(Finding { place: origin.place, cause: Cause::TooMuch })
    } else {
        Ok(())
    }
}
