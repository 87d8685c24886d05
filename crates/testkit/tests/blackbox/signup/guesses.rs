//! What a guess costs, and how many there are.

use anyhow::Result;
use onceword_testkit::at_once;
use serde_json::json;

use super::*;

#[tokio::test]
async fn a_pasted_code_is_accepted_and_what_is_no_code_costs_nothing() -> Result<()> {
    let stack = frozen(replicated()).await?;
    let (api, signup) = (stack.api(), stack.signup(ANA).await?);
    let number = json!(signup.code.parse::<u64>()?);
    for code in [number, json!(""), json!("1234567"), json!("123456789"), json!("1234567x"), json!(null)] {
        let answer = api.confirm(&signup.session, "").json(json!({ "code": code })).await?;
        assert_eq!(answer.assert_refused(400, "INVALID_FIELD")["field"], "code");
    }
    assert_eq!(api.status(&signup.session).await?["attempts_left"], 5);

    let spellings: [fn(&str) -> String; 3] = [
        |code| format!(" {} {}\n", &code[..4], &code[4..]),
        |code| format!("{}-{}", &code[..4], &code[4..]),
        |code| code.chars().filter_map(|digit| char::from_u32('０' as u32 + digit.to_digit(10)?)).collect(),
    ];
    for spell in spellings {
        let signup = stack.signup(ANA).await?;
        api.confirm(&signup.session, &spell(&signup.code)).await?.assert_status(200);
    }
    Ok(())
}

#[tokio::test]
async fn guesses_between_resends_and_new_signups_meet_both_budgets() -> Result<()> {
    let stack = frozen(replicated()).await?;
    let (api, signup) = (stack.api(), stack.signup(ANA).await?);
    let guess = async |session: &str, code: &str, count| {
        anyhow::Ok(tally(&at_once((1..=count).map(|n| api.confirm(session, &wrong(code, n)))).await?))
    };

    assert_eq!(guess(&signup.session, &signup.code, 8).await?, "3 ATTEMPTS_EXHAUSTED, 5 CODE_INVALID");
    assert_fields(&api.status(&signup.session).await?, json!({ "status": "pending", "attempts_left": 0 }));
    for _ in 0..2 {
        assert_eq!(guess(&signup.session, &next_code(&stack, &signup).await?, 4).await?, "4 CODE_INVALID");
    }
    let last = next_code(&stack, &signup).await?;
    assert_eq!(api.status(&signup.session).await?["attempts_left"], 2);
    assert_eq!(guess(&signup.session, &last, 8).await?, "6 ATTEMPTS_EXHAUSTED, 2 CODE_INVALID");

    pass(&stack, COOLDOWN).await?;
    assert_fields(
        &api.status(&signup.session).await?,
        json!({ "status": "locked", "next_action": "restart" }),
    );
    api.confirm(&signup.session, &last).await?.assert_refused(429, "ATTEMPTS_EXHAUSTED");
    assert_eq!(api.resend(&signup.session).await?.assert_status(429)["next_action"], "restart");

    // The address has one send left this hour, and so five more guesses.
    let fresh = stack.signup(ANA).await?;
    assert_eq!(guess(&fresh.session, &fresh.code, 8).await?, "3 ATTEMPTS_EXHAUSTED, 5 CODE_INVALID");
    pass(&stack, COOLDOWN).await?;
    api.resend(&fresh.session).await?.assert_refused(429, "RESEND_LIMITED");
    api.start(ANA).await?.assert_refused(429, "SIGNUP_LIMITED");
    assert_eq!(mail_count(&stack).await?, 5);
    Ok(())
}

#[tokio::test]
async fn codes_have_the_length_that_is_set() -> Result<()> {
    for length in [6, 12] {
        let stack = Stack::builder().set("signup.code_length", length).start().await?;
        let signup = stack.signup(ANA).await?;
        assert_eq!((signup.code.len(), &signup.started["code_length"]), (length, &json!(length)));
        verify(&stack, &signup).await?;
    }
    Ok(())
}
