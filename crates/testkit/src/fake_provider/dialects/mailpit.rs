//! Mailpit, with enough of its read routes to be the demo's inbox where the real one is not installed.

use actix_web::HttpResponse;
use onceword_contracts::{Feedback, Timestamp};
use serde::Deserialize;
use serde_json::{Value, json};

use super::request::{attempt_in_message_id, decoded_words, person};
use super::{Dialect, Refusal, Request, WebhookPost};
use crate::fake_provider::inbox::Search;
use crate::fake_provider::{Person, ReceivedMail};

const PAGE_SIZE: usize = 50;

pub struct Mailpit;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "PascalCase")]
struct Send {
    from: Contact,
    to: [Contact; 1],
    #[serde(default)]
    reply_to: Vec<Contact>,
    subject: String,
    text: String,
    #[serde(rename = "HTML")]
    html: String,
    headers: Headers,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "PascalCase")]
struct Contact {
    email: String,
    #[serde(default)]
    name: String,
}

impl Contact {
    fn check(self) -> Result<Person, Refusal> {
        person(decoded_words(&self.name).unwrap_or(self.name), self.email)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Headers {
    #[serde(rename = "Message-ID")]
    message_id: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Listing {
    #[serde(default)]
    query: String,
    #[serde(default)]
    start: usize,
    limit: Option<usize>,
}

impl Dialect for Mailpit {
    fn settings(&self, _: &str) -> Vec<(&'static str, String)> {
        vec![("kind", "mailpit".into())]
    }

    fn is_submit(&self, request: &Request) -> bool {
        request.route() == ("POST", "/api/v1/send")
    }

    fn parse(&self, request: &Request) -> Result<ReceivedMail, Refusal> {
        let Send { from, to: [to], mut reply_to, subject, text, html, headers } = request.json()?;
        let people = (from.check()?, to.check()?, reply_to.pop().map(Contact::check).transpose()?);
        Ok(ReceivedMail::new(attempt_in_message_id(&headers.message_id)?, people, (subject, text, html)))
    }

    fn accept(&self, mail: &ReceivedMail) -> HttpResponse {
        HttpResponse::Ok().json(json!({ "ID": mail.provider_message_id }))
    }

    fn refuse(&self, refusal: Refusal) -> HttpResponse {
        let (status, words) = refusal.plain();
        refusal.respond(status).json(json!({ "Error": words }))
    }

    fn read(&self, request: &Request, search: &Search) -> Result<HttpResponse, Refusal> {
        let inbox = search.inbox;
        match request.route() {
            ("GET", "/livez" | "/readyz") => Ok(HttpResponse::Ok().finish()),
            ("GET", "/") => Ok(front_page(inbox.all())),
            ("GET", "/api/v1/messages") => Ok(list(&request.query()?, inbox.all().iter().rev(), search)),
            ("GET", "/api/v1/search") => {
                let listing: Listing = request.query()?;
                Ok(list(&listing, find(&listing.query, search)?.into_iter(), search))
            }
            ("GET", path) => {
                let id = path.strip_prefix("/api/v1/message/").ok_or(Refusal::NoSuchRoute)?;
                let mail = if id == "latest" { inbox.all().last() } else { inbox.with_id(id) };
                let mail = mail.ok_or(Refusal::NoSuchRoute)?;
                let mut message = summary(mail);
                message["Date"] = json!(mail.at);
                message["Text"] = json!(mail.text);
                message["HTML"] = json!(mail.html);
                Ok(HttpResponse::Ok().json(message))
            }
            _ => Err(Refusal::NoSuchRoute),
        }
    }

    fn webhook(&self, _: &str, _: &ReceivedMail, _: Feedback, _: Timestamp) -> WebhookPost {
        panic!("Mailpit has no delivery events")
    }
}

/// Takes one term. A whole address or id is looked up in an index; a part of an address is searched for.
fn find<'a>(query: &str, search: &Search<'a>) -> Result<Vec<&'a ReceivedMail>, Refusal> {
    let inbox = search.inbox;
    match query.trim().replace('"', "").to_lowercase().split_once(':') {
        Some(("message-id", id)) => search.visible(inbox.of(attempt_in_message_id(&format!("{id}@"))?)),
        Some(("to", address)) if inbox.to(address).next().is_some() => search.visible(inbox.to(address)),
        Some(("to", part)) => search.visible(inbox.all().iter().filter(|mail| contains(&mail.to, part))),
        _ => Err(Refusal::invalid("this inbox searches by one to: or message-id: term")),
    }
}

fn contains(text: &str, part: &str) -> bool {
    part.is_empty() || text.as_bytes().windows(part.len()).any(|it| it.eq_ignore_ascii_case(part.as_bytes()))
}

fn list<'a>(
    listing: &Listing,
    mails: impl ExactSizeIterator<Item = &'a ReceivedMail>,
    search: &Search,
) -> HttpResponse {
    let messages_count = mails.len();
    let page: Vec<_> =
        mails.skip(listing.start).take(listing.limit.unwrap_or(PAGE_SIZE)).map(summary).collect();
    HttpResponse::Ok().json(json!({
        "total": search.inbox.all().len(),
        "messages_count": messages_count,
        "count": page.len(),
        "start": listing.start,
        "messages": page,
    }))
}

fn summary(mail: &ReceivedMail) -> Value {
    let contact = |name: &str, address: &str| json!({ "Name": name, "Address": address });
    let domain = mail.from.rsplit('@').next().unwrap_or_default();
    json!({
        "ID": mail.provider_message_id,
        "MessageID": format!("{}@{domain}", mail.attempt),
        "From": contact(&mail.from_name, &mail.from),
        "To": [contact(&mail.to_name, &mail.to)],
        "ReplyTo": Vec::from_iter(mail.reply_to.iter().map(|it| contact(&it.name, &it.address))),
        "Subject": mail.subject,
        "Created": mail.at,
        "Tags": [],
        "Snippet": mail.text.chars().take(200).collect::<String>(),
    })
}

/// Plain text, so that nothing in a mail can be markup.
fn front_page(mails: &[ReceivedMail]) -> HttpResponse {
    let mut page = format!("Inbox: {} received, newest first. Reload to see new mail.\n", mails.len());
    for ReceivedMail { at, from, to, subject, text, .. } in mails.iter().rev().take(PAGE_SIZE) {
        let (rule, at) = ("=".repeat(78), at.format("%F %T UTC"));
        page += &format!("\n{rule}\nDate: {at}\nFrom: {from}\nTo: {to}\nSubject: {subject}\n\n{text}\n");
    }
    HttpResponse::Ok()
        .content_type("text/plain; charset=utf-8")
        .insert_header(("x-content-type-options", "nosniff"))
        .body(page)
}
