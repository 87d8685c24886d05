use super::*;

#[tokio::test]
async fn limits_shows_and_clears_an_address_an_ip_and_the_deployment() -> Result<()> {
    let stack = reset::api_only()
        .set("signup.allow_anonymous", true)
        .set("signup.address_sends_per_hour", 1)
        .set("signup.anonymous_sends_per_hour", 1)
        .set("signup.ip_overrides", "2001:db8::/32=1")
        .start()
        .await?;
    let api = stack.api();
    let from = |ip: &str, email: &str| api.start_with(json!({ "email": email, "client_ip": ip }));
    assert_eq!(run(&stack, "limits").await?, "No quota is in use.\n");
    from("2001:db8::1", BOB).await?.assert_status(202);
    api.start(ANA).await?.assert_status(202);
    api.start("cy@example.org").anonymous().await?.assert_status(202);

    for (request, subject, shown) in [
        (api.start(ANA), "Ana+shop@Example.org", "signup.address_sends_per_hour"),
        (from("2001:db8::2", "di@example.org"), "2001:DB8::3", "signup.ip_sends_per_hour"),
        (api.start("ed@example.org").anonymous(), "deployment", "signup.anonymous_sends_per_hour"),
    ] {
        assert_says(&run(&stack, &format!("limits show {subject}")).await?, &[shown, "1 of 1", "reached"]);
        assert_eq!(request.clone().await?.assert_refused(429, "SIGNUP_LIMITED")["limit"], shown);
        assert_says(&run(&stack, &format!("limits clear {subject}")).await?, &[shown, "Cleared."]);
        request.await?.assert_status(202);
    }
    api.start(BOB).await?.assert_refused(429, "SIGNUP_LIMITED");
    assert_says(&refused(&stack, "limits clear 10.0.0.0/8").await?, &["one IP address"]);

    // An anonymous refusal leaves no record, and is explained all the same.
    let verdict = run(&stack, "explain flo@example.org").await?;
    assert_says(
        &verdict,
        &["Verdict: refused", "signup.anonymous_sends_per_hour", "limits clear deployment"],
    );
    Ok(())
}
