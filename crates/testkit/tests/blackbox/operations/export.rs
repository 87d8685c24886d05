use std::collections::BTreeSet;

use onceword_testkit::{Service, wait_until};
use serde_json::Value;

use super::*;
use crate::send::message;

/// Keyed digests and key ids, which say nothing to a person.
const DIGESTS: [&str; 10] = [
    "code_digest",
    "fingerprint",
    "key_digest",
    "mailbox_hash",
    "quota_subject",
    "recipient_hash",
    "replaced_digests",
    "subject",
    "token_digest",
    "token_key_id",
];
/// What is exported as `details`, and the hash of the user id in those.
const SEALED: [&str; 4] =
    ["messages.payload", "reset_links.sealed_user_id", "reset_links.user_hash", "signups.sealed"];

async fn export(stack: &Stack, words: &str) -> Result<Value> {
    Ok(serde_json::from_str(&run(stack, &format!("export {words}")).await?)?)
}

/// Each column that the export lacks, of every table that is not known to be impersonal.
async fn forgotten(stack: &Stack) -> Result<BTreeSet<String>> {
    let exported = export(stack, ANA).await?;
    let all = "SELECT jsonb_agg(ARRAY[table_name::text, column_name::text])
               FROM information_schema.columns JOIN pg_tables ON tablename = table_name AND schemaname = table_schema
               WHERE table_schema = 'public'";
    let mut columns: Vec<(String, String)> = stack.database().value(all).await?;
    columns.retain(|(table, column)| {
        !CONFIGURATION_TABLES.contains(&table.as_str())
            && !DIGESTS.contains(&column.as_str())
            && exported["tables"][table][0].get(column).is_none()
    });
    let names = columns.iter().map(|(table, column)| format!("{table}.{column}"));
    Ok(names.filter(|name| !SEALED.contains(&name.as_str())).collect())
}

#[tokio::test]
async fn export_has_every_row_and_column_about_one_person_and_nothing_of_another() -> Result<()> {
    let reporting = Reporting::start(reset::builder().app("zephyr").set("events.enabled", true)).await?;
    let (stack, database) = (&reporting.stack, reporting.stack.database());
    reporting.leave_every_trace(BOB).await?;
    let only_bob = traffic_rows(stack).await?;
    let (session, code) = reporting.leave_every_trace(ANA).await?;
    let is_placed = "SELECT count(*) = 0 FROM new_events";
    wait_until("the events to be placed", async || database.value(is_placed).await).await?;
    stack.replica(Service::Sender).stop().await?;
    stack.api().confirm(&session, &code).await?.assert_status(200);
    reset::issue(stack, "ana at the shop", "ana+shop@example.org").await?.assert_status(202);
    stack.api_of("zephyr").await?.start(ANA).await?.assert_status(202);

    let exported = export(stack, "ANA@Example.org").await?;
    for (table, rows) in traffic_rows(stack).await? {
        let found = exported["tables"][&table].as_array().map(|rows| rows.len() as u64);
        assert_eq!(found, Some(rows - only_bob[&table]), "{table}");
    }
    let text = exported.to_string();
    assert_says(&text, &["ana at the shop", "ana+shop@example.org", "hard_bounce", "hello@zephyr.example"]);
    assert!(!text.contains("bob@"), "{text}");
    let zephyr = export(stack, &format!("{ANA} --app zephyr")).await?;
    assert_eq!(zephyr["tables"]["signups"][0]["details"]["address"], ANA);
    assert_eq!(zephyr["tables"]["quota_counters"][0]["app"], "zephyr");
    assert_eq!(zephyr["tables"]["reset_links"], json!([]));

    assert_eq!(forgotten(stack).await?, BTreeSet::new());
    database
        .execute("CREATE TABLE phones (number text); ALTER TABLE signups ADD photo bytea, ADD age int")
        .await?;
    assert_eq!(Vec::from_iter(forgotten(stack).await?), ["phones.number", "signups.photo"]);
    Ok(())
}

#[tokio::test]
async fn export_has_no_code_token_or_link_and_steers_no_terminal() -> Result<()> {
    let reporting = Reporting::start(reset::builder()).await?;
    let (stack, api) = (&reporting.stack, reporting.stack.api());
    // Mail that waits still holds its secret.
    let sender = stack.replica(Service::Sender);
    sender.stop().await?;
    let session = api.start(ANA).await?.assert_status(202).string("session_token");
    reset::issue(stack, "Açaí \u{202e}1", ANA).await?.assert_status(202);
    let link = "https://app.example.com/in?token=given-token";
    let given = json!({ "code": "given-code", "link": link, "expires_in": 600, "variables": { "name": "given-code" } });
    message(api, "sign_in", given).await?.assert_status(202);

    let text = run(stack, &format!("export {ANA}")).await?;
    assert_says(&text, &["Açaí \\u202e1", "[left out]"]);
    let exported: Value = serde_json::from_str(&text)?;
    assert!(
        (0..3).all(|row| exported["tables"]["messages"][row]["details"]["to"]["address"] == ANA),
        "{text}"
    );
    sender.start().await?;
    stack.wait_until_settled().await?;
    let mails = reporting.provider.received_by(ANA);
    let code =
        mails.iter().filter(|mail| !mail.text.contains("token=")).find_map(|mail| code_in(&mail.text).ok());
    let tokens = mails.iter().filter_map(|mail| mail.text.split_once("token=")?.1.split_whitespace().next());
    let tokens = Vec::from_iter(tokens);
    assert_eq!(tokens.len(), 2);
    for secret in [&session, &code.unwrap(), "given-code", "://", "\\x"].iter().chain(&tokens) {
        assert!(!text.contains(secret), "{secret} is in {text}");
    }
    Ok(())
}

#[tokio::test]
async fn export_opens_what_an_earlier_key_sealed_and_says_what_it_cannot_open() -> Result<()> {
    let stack = reset::api_only().start().await?;
    stack.api().start(ANA).await?.assert_status(202);
    stack.replica(Service::Api).stop().await?;
    let new = run(&stack, "keys add payload").await?;
    run(&stack, &format!("keys activate payload {}", new.trim())).await?;
    assert_eq!(export(&stack, ANA).await?["tables"]["signups"][0]["details"]["address"], ANA);

    std::fs::write(stack.folder().join("keys/payload"), run(&stack, "keys generate").await?)?;
    let signup = &export(&stack, ANA).await?["tables"]["signups"][0];
    assert_says(&signup["details_unreadable"].to_string(), &["not in keys.payload"]);
    Ok(())
}

#[tokio::test]
async fn export_names_who_asked_for_a_signup_only_once_its_code_was_typed() -> Result<()> {
    let stack = Stack::builder().start().await?;
    let start = |ip, reference| {
        stack.api().start_with(json!({ "email": ANA, "client_ip": ip, "reference": reference }))
    };
    let session = start("203.0.113.1", "her own id").await?.assert_status(202).string("session_token");
    let code = stack.inbox().wait_for_mail(ANA, 1).await?.code()?;
    stack.api().confirm(&session, &code).await?.assert_status(200);
    start("198.51.100.2", "a stranger's id").await?.assert_status(202);

    let text = run(&stack, &format!("export {ANA}")).await?;
    assert_says(&text, &["203.0.113.1", "her own id"]);
    assert!(!text.contains("198.51.100.2") && !text.contains("stranger"), "{text}");
    Ok(())
}
