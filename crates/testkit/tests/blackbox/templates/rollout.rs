//! Rolling a version out and back while the stack runs.

use std::collections::BTreeSet;

use anyhow::Result;
use onceword_testkit::{Service, at_once};
use serde_json::json;

use super::*;
use crate::reset::{ANA, api_only, assert_has, audit_row, builder, command, issue, post, report, send};

/// Cohorts depend on the stack's random key. Chance fails the bounds below a few times in a million runs.
const RECIPIENTS: usize = 48;

fn recipient(n: usize) -> String {
    format!("user{n}@example.org")
}

async fn publish_marked(stack: &Stack, kind: &str, version: &str) -> Result<()> {
    let folder = new_version(stack, kind, version).await?;
    edit(&folder, "en/subject.txt", "{{ brand.name }}", &format!("[{version}]"))?;
    publish(stack, &folder).await.map(drop)
}

/// Issues everyone a link, and returns who got `v2`: by their mail, which the audit trail must agree with.
async fn cohort(stack: &Stack) -> Result<BTreeSet<usize>> {
    let mut cohort = BTreeSet::new();
    let earlier = stack.inbox().count().await?;
    let mut issued = Vec::new();
    for batch in Vec::from_iter(0..RECIPIENTS).chunks(8) {
        let requests = batch.iter().map(|&n| issue(stack, &recipient(n), &recipient(n)));
        issued.extend(at_once(requests).await?);
    }
    stack.wait_until_settled().await?;
    let mails = stack.inbox().all().await?.split_off(earlier);
    assert_eq!(mails.len(), RECIPIENTS);
    for (n, queued) in issued.iter().enumerate() {
        let is_new = mails.iter().any(|mail| mail.to == recipient(n) && mail.subject.contains("[v2]"));
        assert_eq!(
            report(stack, queued).await?["template_version"],
            if is_new { "v2" } else { "onceword-3" }
        );
        cohort.extend(is_new.then_some(n));
    }
    Ok(cohort)
}

#[tokio::test]
async fn a_version_is_published_rolled_out_to_a_quarter_and_rolled_back() -> Result<()> {
    let stack =
        builder().replicas_of(Service::Api, 2).set("reset.address_sends_per_hour", 100).start().await?;
    publish_marked(&stack, "password_reset", "v2").await?;
    let before = issue(&stack, "user", "bia@example.org").await?;
    assert_eq!(report(&stack, &before).await?["template_version"], "onceword-3");
    assert!(!stack.inbox().wait_for_mail("bia@example.org", 1).await?.subject.contains("[v2]"));

    let told = as_publisher(&stack, "rollout password_reset v2 --percent 25").await?.success()?;
    assert_eq!(told, "password_reset: 25% get v2, 75% get onceword-3\n");
    let quarter = cohort(&stack).await?;
    assert!((1..28).contains(&quarter.len()), "{quarter:?}");

    let member = recipient(*quarter.first().unwrap());
    let pinned = send(&stack, &command(json!({ "to": member }))).await?;
    assert_eq!(report(&stack, &pinned).await?["template_version"], "v1");
    stack.wait_until_settled().await?;

    as_publisher(&stack, "rollout password_reset v2 --percent 75%").await?.success()?;
    let most = cohort(&stack).await?;
    assert!(most.is_superset(&quarter) && most.len() > quarter.len().max(20), "{quarter:?} {most:?}");
    let request = issue(&stack, "user", &member.to_uppercase());
    let first = request.clone().await?.assert_status(202);
    stack.wait_until_settled().await?;

    assert_eq!(
        as_publisher(&stack, "rollback password_reset").await?.success()?,
        "password_reset: 100% get onceword-3\n"
    );
    let replay = request.await?;
    assert!(replay.is_replay() && replay.body == first.body);
    assert_eq!(report(&stack, &replay).await?["template_version"], "v2");
    assert_eq!(cohort(&stack).await?, [].into());

    send(&stack, &command(json!({ "template_version": "v2" }))).await?.assert_status(202);
    assert!(stack.inbox().wait_for_mail(ANA, 1).await?.subject.contains("[v2]"));
    Ok(())
}

#[tokio::test]
async fn queued_mail_keeps_its_version_and_rollbacks_step_back_one_version_each() -> Result<()> {
    let stack = builder().replicas_of(Service::Sender, 0).start().await?;
    for (kind, version) in [("signup", "v2"), ("signup", "v3"), ("password_changed", "v2")] {
        publish_marked(&stack, kind, version).await?;
        as_publisher(&stack, &format!("rollout {kind} {version} --percent 100")).await?.success()?;
    }
    post(&stack, "completions", json!({ "user_id": "user-1", "to": ANA })).await?.assert_status(202);
    for (n, next) in ["v2", "onceword-3", "v1"].into_iter().enumerate() {
        stack.api().start(&recipient(n)).await?.assert_status(202);
        assert_eq!(
            as_publisher(&stack, "rollback signup").await?.success()?,
            format!("signup: 100% get {next}\n")
        );
    }
    assert_fails(&as_publisher(&stack, "rollback signup").await?, "no rollout to undo");

    stack.add(Service::Sender).await?;
    for (to, mark) in [(recipient(0), "[v3]"), (recipient(1), "[v2]"), (ANA.to_owned(), "[v2]")] {
        assert!(stack.inbox().wait_for_mail(&to, 1).await?.subject.contains(mark), "{to}");
    }
    Ok(())
}

#[tokio::test]
async fn a_rollout_that_would_refuse_todays_requests_must_be_meant() -> Result<()> {
    let stack = api_only().start().await?;
    let rollout = "rollout password_reset v2 --percent 100";
    assert_fails(&as_publisher(&stack, rollout).await?, "no published version");
    assert_fails(&as_publisher(&stack, "rollout signup v1 --percent 101").await?, "0 to 100");
    let folder = new_version(&stack, "password_reset", "v2").await?;
    edit(&folder, "manifest.toml", "name = \"optional\"", "name = \"required\"")?;
    publish(&stack, &folder).await?;

    publish(&stack, &new_version(&stack, "signup", "v2").await?).await?;
    let warned = as_publisher(&stack, "rollout signup v2 --percent 100").await?;
    assert!(
        warned.status.success() && warned.stderr.contains("no longer takes the variable `name`"),
        "{warned:#?}"
    );

    assert_fails(&as_publisher(&stack, rollout).await?, "requires the variable `name`");
    issue(&stack, "user-1", ANA).await?.assert_status(202);
    as_publisher(&stack, &format!("{rollout} --callers-are-ready")).await?.success()?;
    let refused = issue(&stack, "user-1", ANA).await?.assert_refused(422, "MISSING_TEMPLATE_FIELD");
    assert_has(&audit_row(&stack, &refused).await?, json!({ "template_version": "v2" }));
    Ok(())
}
