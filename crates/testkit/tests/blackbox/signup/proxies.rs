//! Whose IP quota an anonymous start counts against, and how an operator learns of a proxy that is set up wrongly.

use onceword_testkit::{Request, at_once, random_key};

use super::*;
use crate::operations::assert_says;

fn stranger(stack: &Stack) -> Request {
    stack.api().start(&format!("{}@example.com", random_key())).anonymous()
}

fn two_an_hour() -> StackBuilder {
    replicated().set("signup.allow_anonymous", true).set("signup.ip_sends_per_hour", 2)
}

/// What `doctor` and `explain` print.
async fn diagnoses(stack: &Stack) -> Result<[String; 2]> {
    Ok([stack.cli(&["doctor"]).await?.stdout, stack.cli(&["explain", ANA]).await?.success()?])
}

#[tokio::test]
async fn a_proxy_on_this_machine_is_trusted_by_default() -> Result<()> {
    let stack = frozen(two_an_hour()).await?;
    let from = |client: &str| stranger(&stack).header("X-Forwarded-For", client);
    assert_eq!(tally(&at_once((0..6).map(|n| from(&format!("198.51.100.{n}")))).await?), "6 202");
    let spellings = ["203.0.113.7", "203.0.113.7:4711", "::ffff:203.0.113.7", "::ffff:203.0.113.7:12345"];
    assert_eq!(tally(&at_once(spellings.map(from)).await?), "2 202, 2 SIGNUP_LIMITED");
    for diagnosis in diagnoses(&stack).await? {
        assert!(!diagnosis.contains("X-Forwarded-For"), "{diagnosis}");
    }
    Ok(())
}

#[tokio::test]
async fn behind_two_trusted_proxies_the_real_client_is_counted() -> Result<()> {
    let stack = frozen(two_an_hour().set("api.trusted_proxies", "127.0.0.1, 10.0.0.0/8")).await?;
    let through = |hops: &str| stranger(&stack).header("X-Forwarded-For", hops);
    // The client writes the leftmost hop itself.
    let starts = (0..6).map(|n| through(&format!("198.51.100.{n}, 203.0.113.7, 10.0.0.{n}")));
    assert_eq!(tally(&at_once(starts).await?), "2 202, 4 SIGNUP_LIMITED");
    through("203.0.113.7, 203.0.113.8, 10.0.0.1").await?.assert_status(202);
    Ok(())
}

#[tokio::test]
async fn a_trusted_proxy_that_names_no_client_counts_against_no_ip_quota_and_is_reported() -> Result<()> {
    let stack = frozen(two_an_hour()).await?;
    let starts =
        (0..3).flat_map(|_| [stranger(&stack), stranger(&stack).header("X-Forwarded-For", "unknown")]);
    assert_eq!(tally(&at_once(starts).await?), "6 202");
    for diagnosis in diagnoses(&stack).await? {
        assert_says(&diagnosis, &["6 anonymous starts", "named no client", "X-Forwarded-For"]);
    }
    stack.cli(&["limits", "clear", "deployment"]).await?.success()?;
    assert!(!diagnoses(&stack).await?.concat().contains("named no client"));
    Ok(())
}

#[tokio::test]
async fn forwarding_headers_of_an_untrusted_peer_are_ignored_and_reported() -> Result<()> {
    for (proxies, header) in [("10.0.0.0/8", "X-Forwarded-For"), ("[]", "X-Real-IP"), ("[]", "Forwarded")] {
        let stack = frozen(two_an_hour().set("api.trusted_proxies", proxies)).await?;
        let starts = (0..6).map(|n| stranger(&stack).header(header, &format!("198.51.100.{n}")));
        assert_eq!(tally(&at_once(starts).await?), "2 202, 4 SIGNUP_LIMITED");
        for diagnosis in diagnoses(&stack).await? {
            assert_says(&diagnosis, &["2 anonymous starts", "api.trusted_proxies does not list"]);
        }
    }
    Ok(())
}

#[tokio::test]
async fn anonymous_starts_off_loopback_need_the_list_of_proxies_even_if_it_is_empty() -> Result<()> {
    let builder = Stack::builder().replicas(0).app("zephyr").set("api.listen", "0.0.0.0:8080");
    let stack = builder.start().await?;
    let check = async |settings: &[(&str, &str)]| {
        let mut command = stack.cli_command().await?;
        command.envs(settings.iter().map(|(setting, value)| (onceword_testkit::variable(setting), value)));
        onceword_testkit::CliOutput::of(command.args(["serve", "--check"])).await
    };
    check(&[]).await?.success()?;
    for anonymous in ["signup.allow_anonymous", "apps.zephyr.signup.allow_anonymous"] {
        let refused = check(&[(anonymous, "true")]).await?;
        assert!(!refused.status.success() && refused.stderr.contains("trusted_proxies = []"), "{refused:?}");
        check(&[(anonymous, "true"), ("api.trusted_proxies", "[]")]).await?.success()?;
    }
    Ok(())
}

#[tokio::test]
async fn empty_hops_are_passed_over_and_an_unreadable_one_is_reported_without_its_text() -> Result<()> {
    let builder = two_an_hour().set("api.trusted_proxies", "::ffff:127.0.0.1");
    let stack = frozen(builder.set("telemetry.log_level", "debug")).await?;
    let from = |client: &str| stranger(&stack).header("X-Forwarded-For", client);
    let spellings = ["203.0.113.7,", "unknown, 203.0.113.7, , ::FFFF:127.0.0.1:80", "\"203.0.113.7\""];
    assert_eq!(tally(&at_once(spellings.map(from)).await?), "2 202, 1 SIGNUP_LIMITED");
    from("203.0.113.7, s3cret.example").await?.assert_status(202);
    for diagnosis in diagnoses(&stack).await? {
        assert_says(&diagnosis, &["1 anonymous start ", "could be read"]);
        assert!(!diagnosis.contains("s3cret"), "{diagnosis}");
    }
    assert!(!stack.database().dump().await?.contains("s3cret"));
    Ok(())
}
