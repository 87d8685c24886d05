//! Settings as people type them, and as hosting panels pass them on.

use onceword_testkit::CliOutput;

use super::*;

async fn assert_loads(stack: &Stack, settings: &[(&str, &str)]) -> Result<()> {
    let variables = settings.iter().map(|(name, value)| (variable(name), value));
    let mut command = stack.cli_command().await?;
    CliOutput::of(command.envs(variables).args(["api-keys", "list"])).await?.success().map(drop)
}

#[tokio::test]
async fn a_word_may_have_any_letter_case_and_a_wrong_one_gets_the_choices() -> Result<()> {
    let stack = without_services().await?;
    let words = [
        ("providers.own.kind", "SMTP", "sendgrid, mailgun"),
        ("providers.own.tls", "STARTTLS", "none, starttls"),
        ("providers.own.on_not_found", "Hold", "resubmit, hold"),
        ("telemetry.log_level", "INFO", "warn, info"),
    ];
    let typed = words.map(|(setting, word, _)| (setting, word));
    assert_loads(&stack, &typed).await?;
    for (setting, _, choices) in words {
        let with_mistake = [&typed[..], &[(setting, "pigeon")]].concat();
        assert_says(&complaint(&stack, "migrate", &with_mistake).await?, &[setting, choices]);
    }
    Ok(())
}

#[tokio::test]
async fn a_variable_may_keep_its_quotes_and_line_end() -> Result<()> {
    let settings = [
        ("signup.code_length", "\"6\""),
        ("signup.max_sends", "3\r"),
        ("signup.code_ttl", "'10m'"),
        ("signup.challenge.min_score", "\"0.5\""),
        ("database.transaction_pooler", "\"false\"\r\n"),
        ("api.listen", "\"127.0.0.1:8080\""),
        ("mail.from", "'\"Example\" <security@example.com>'"),
        ("mail.locales", "\"en\", \"de\""),
    ];
    assert_loads(&without_services().await?, &settings).await
}
