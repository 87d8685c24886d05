//! The walk through filters. Only those that a secret may pass through are followed in detail.

use minijinja::machinery::ast::{Expr, Filter, Stmt};

use super::shape::{Form, Secret, Shape};
use super::walk::{Walk, Walked};

impl<'a> Walk<'a, '_> {
    /// The value of a `{% filter %}` or a `{% set %}` with a body.
    pub fn filtered(&mut self, body: &'a [Stmt<'a>], filter: Option<&'a Expr<'a>>) -> Walked<'a> {
        let output = self.statements(body)?;
        let value = self.captured(output);
        let Some(Expr::Filter(filter)) = filter else { return Ok(value) };
        self.place.line = Some(filter.span().start_line);
        self.filter(filter, &value)
    }

    /// The first filter of a block's chain has no input but the block's `body`.
    pub fn filter(&mut self, filter: &'a Filter<'a>, body: &Shape<'a>) -> Walked<'a> {
        let input = match &filter.expr {
            Some(Expr::Filter(earlier)) => self.bounded(|walk| walk.filter(earlier, body))?,
            Some(input) => self.value(input)?,
            None => body.clone(),
        };
        let arguments = self.arguments(&filter.args)?;
        let has_link = input.has_secret() && self.given.secret == Secret::Link;
        Ok(match (filter.name, &arguments[..]) {
            ("safe", []) => input.safe(),
            ("escape" | "e", []) => input.written(true).safe(),
            ("string", []) => input,
            // Letter case changes neither a tag nor a host, but it breaks a link.
            ("upper" | "lower" | "title" | "capitalize", []) if !has_link => input,
            ("trim", []) => trimmed(&input),
            ("default" | "d", [] | [_] | [_, _]) => {
                Shape::one_of([input, arguments.first().cloned().unwrap_or_else(Shape::empty)])
            }
            // All codes of a deployment are equally long.
            ("length" | "count", []) => Shape::harmless(),
            ("first" | "last", []) => self.item_of(&input),
            ("list" | "reverse", []) => self.part_of(input),
            ("join", [] | [_]) => {
                let separator = arguments.first().cloned().unwrap_or_else(Shape::empty);
                let item = self.item_of(&input);
                self.combined([item, separator], joined)
            }
            _ => self.calculated(&[&[input], &arguments[..]].concat()),
        })
    }
}

fn joined([item, separator]: [Shape<'_>; 2]) -> Shape<'_> {
    let rest = Form::Repeated(Shape::sequence(vec![separator, item.clone()])).into();
    Shape::one_of([Shape::empty(), Shape::sequence(vec![item, rest])])
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Start,
    End,
}

pub(super) fn trimmed<'a>(shape: &Shape<'a>) -> Shape<'a> {
    trim(&trim(shape, Side::Start).0, Side::End).0
}

/// Also tells whether nothing may be left. Then the next part is trimmed too, which can only join more words.
fn trim<'a>(shape: &Shape<'a>, side: Side) -> (Shape<'a>, bool) {
    let within = |inner, wrap: &dyn Fn(Shape<'a>) -> Form<'a>| {
        let (inner, may_vanish) = trim(inner, side);
        (Shape::from(wrap(inner)), may_vanish)
    };
    match shape.form() {
        Form::Literal(text) => {
            let rest = if side == Side::Start { text.trim_start() } else { text.trim_end() };
            (Form::Literal(rest).into(), rest.is_empty())
        }
        Form::Sequence(parts) => {
            let mut parts = parts.clone();
            let last = parts.len() - 1;
            let may_vanish = (0..=last).all(|step| {
                let part = &mut parts[if side == Side::Start { step } else { last - step }];
                let may_vanish;
                (*part, may_vanish) = trim(part, side);
                may_vanish
            });
            (Shape::sequence(parts), may_vanish)
        }
        Form::OneOf(options) => {
            let (options, may_vanish): (Vec<_>, Vec<_>) = options.iter().map(|it| trim(it, side)).unzip();
            (Shape::one_of(options), may_vanish.contains(&true))
        }
        Form::Repeated(round) => {
            let mut parts = vec![trim(round, side).0, shape.clone()];
            if side == Side::End {
                parts.reverse();
            }
            (Shape::one_of([Shape::empty(), Shape::sequence(parts)]), true)
        }
        Form::Escaped(inner) => within(inner, &Form::Escaped),
        Form::Safe(inner) => within(inner, &Form::Safe),
        Form::Printed(place, inner) => within(inner, &|inner| Form::Printed(*place, inner)),
        form => (shape.clone(), !matches!(form, Form::Secret(_))),
    }
}
