//! Turns what libpq and PostgreSQL say of a wrong `database.url` into one sentence that says what to change.

use anyhow::anyhow;
use onceword_store::StoreError;

const MIGRATE: &str = "run `onceword migrate`, or `onceword serve --migrate`";

/// The first row with a phrase that occurs in the cause decides.
const LOGIN_ADVICE: [(&[&str], &str); 6] = [
    (&["password", "FATAL:  role"], "check the user and password in database.url"),
    (&["FATAL:  database", "permission denied for database"], "check the database's name in database.url"),
    (&["pg_hba.conf"], "check the user and sslmode in database.url, or the server's pg_hba.conf"),
    (
        &["certificate", "SSL error"],
        "check the host in database.url, or name the server's CA there with sslrootcert=FILE",
    ),
    (
        &["does not support SSL"],
        "turn TLS on at the server or, on a private network, add sslmode=disable to database.url",
    ),
    (&["could not translate host name"], "check the host in database.url"),
];

pub fn advise(error: StoreError) -> anyhow::Error {
    match &error {
        StoreError::Unreachable(cause) if !cause.contains("database.url") => {
            let fitting =
                LOGIN_ADVICE.iter().find(|(phrases, _)| phrases.iter().any(|it| cause.contains(it)));
            let otherwise = "check the host and port in database.url, and that PostgreSQL is running";
            let advice = fitting.map_or(otherwise, |(_, advice)| advice);
            anyhow!("the database cannot be reached: {advice} ({})", one_line(cause))
        }
        StoreError::Failed(cause) if cause.contains("permission denied for schema") => {
            anyhow!("{error}; the user in database.url must own the database")
        }
        StoreError::Failed(cause)
            if ["relation", "column"].iter().any(|it| cause.starts_with(it))
                && cause.ends_with("does not exist") =>
        {
            anyhow!("{error}; {MIGRATE}")
        }
        _ => error.into(),
    }
}

/// libpq repeats a failure for its try without TLS, and adds a question to each.
fn one_line(cause: &str) -> String {
    let cause = cause.replace("\n\tIs the server running on that host and accepting TCP/IP connections?", "");
    let mut lines = Vec::from_iter(cause.lines().map(str::trim));
    lines.dedup();
    lines.join("; ")
}
