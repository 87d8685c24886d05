//! `onceword export`. What it prints is handed to a person, so it holds no code, token or link.

use onceword_contracts::MailModel;
use onceword_keys::{OpenError, PayloadRing, SealedIn};
use onceword_store::export::{self, Row, Sealed};
use serde_json::{Value, json};

use crate::operator::Operator;
use crate::output;
use crate::person::Person;

const LEFT_OUT: &str = "[left out]";

pub fn run(operator: &Operator, address: &str) -> anyhow::Result<Value> {
    let address = operator.parse_address(address)?;
    let ring = PayloadRing::from_settings(&operator.settings.keys)?;
    let conn = &mut operator.connect()?;
    let person = Person::find(operator, conn, &address)?;
    let mut result = json!({ "address": address.expose(), "exported_at": onceword_store::now(conn)? });
    for (table, rows) in export::read(conn, &person.recipients, &person.mailboxes, &person.apps)? {
        result["tables"][table] = rows.into_iter().map(|row| show(&ring, table, row)).collect();
    }
    println!("{}", output::json_text(&result));
    Ok(result)
}

fn show(ring: &PayloadRing, table: &str, Row { mut columns, sealed }: Row) -> Value {
    match sealed.map(|sealed| open(ring, sealed)) {
        Some(Ok(mut details)) => {
            if table == "signups" && columns["verified_at"].is_null() {
                leave_out_asker(&mut details);
            }
            columns["details"] = details;
        }
        Some(Err(error)) => {
            eprintln!("warning: the details of a row of {table} are left out: {error}");
            columns["details_unreadable"] = error.to_string().into();
        }
        None => {}
    }
    columns
}

/// Anyone can start a signup for any address. Until its code is typed, the asker may be somebody else.
fn leave_out_asker(details: &mut Value) {
    for field in ["client_ip", "reference"] {
        if details[field].is_string() {
            details[field] = LEFT_OUT.into();
        }
    }
}

fn open(ring: &PayloadRing, sealed: Sealed) -> Result<Value, OpenError> {
    Ok(match sealed {
        Sealed::Signup { id, details } => without_secrets(ring.open(SealedIn::Signup(id), &details)?, None),
        Sealed::ResetLink { user_hash, user_id } => {
            json!({ "user_id": ring.open::<Value>(SealedIn::ResetLink { user_hash: &user_hash }, &user_id)? })
        }
        Sealed::Message { id, model } => {
            let MailModel { to, from, locale, variables, content, .. } =
                ring.open(SealedIn::Message(id), &model)?;
            let hint = content.new_email_hint();
            let details = json!({ "to": to, "from": from, "locale": locale, "variables": variables, "new_email_hint": hint });
            without_secrets(details, content.code())
        }
    })
}

/// A caller may have put a link, or the mail's code, into a value of its own.
fn without_secrets(value: Value, code: Option<&str>) -> Value {
    match value {
        Value::String(text) if text.contains("://") || code.is_some_and(|code| text.contains(code)) => {
            LEFT_OUT.into()
        }
        Value::Object(fields) => {
            fields.into_iter().map(|(name, value)| (name, without_secrets(value, code))).collect()
        }
        other => other,
    }
}
