//! Reads mail through Mailpit's API, which the fake provider's Mailpit shape serves too.

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{http, wait_for};

#[derive(Debug, Clone)]
pub struct Mail {
    pub to: String,
    pub from: String,
    pub subject: String,
    pub text: String,
    pub html: String,
    /// The whole record, as Mailpit gives it.
    pub raw: Value,
}

impl Mail {
    pub fn code(&self) -> Result<String> {
        code_in(&self.text)
    }

    /// The code's label, which ends the subject in brackets.
    pub fn label(&self) -> Result<String> {
        let label = self.subject.strip_suffix(')').and_then(|subject| subject.rsplit_once('('));
        label.map(|(_, label)| label.to_owned()).with_context(|| format!("no label in {}", self.subject))
    }

    pub fn link(&self, prefix: &str) -> Result<String> {
        link_in(&self.text, prefix)
    }
}

/// The signup code in a mail's text: the first run of 6 to 12 digits.
pub fn code_in(text: &str) -> Result<String> {
    let code = text.split(|c: char| !c.is_ascii_digit()).find(|run| (6..=12).contains(&run.len()));
    code.map(str::to_owned).with_context(|| format!("no code in this mail:\n{text}"))
}

/// The first link in a mail's text that starts with `prefix`.
pub fn link_in(text: &str, prefix: &str) -> Result<String> {
    let link = text.split_whitespace().find(|word| word.starts_with(prefix));
    link.map(str::to_owned).with_context(|| format!("no link to {prefix} in this mail:\n{text}"))
}

#[derive(Debug, Clone)]
pub struct Inbox {
    http: reqwest::Client,
    url: String,
}

impl Inbox {
    pub fn new(url: &str) -> Self {
        Self { http: http(), url: url.trim_end_matches('/').to_owned() }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub async fn count(&self) -> Result<usize> {
        Ok(self.summaries().await?.len())
    }

    /// Oldest first.
    pub async fn all(&self) -> Result<Vec<Mail>> {
        try_join_all(self.summaries().await?.iter().map(|summary| self.open(summary))).await
    }

    /// The mail to exactly this address, letter case included. Oldest first.
    pub async fn mails_to(&self, address: &str) -> Result<Vec<Mail>> {
        let summaries = self.summaries().await?;
        let wanted = summaries.iter().filter(|summary| summary["To"][0]["Address"] == address);
        try_join_all(wanted.map(|summary| self.open(summary))).await
    }

    /// Waits for the mail with this number, counted from 1, to the address.
    pub async fn wait_for_mail(&self, address: &str, number: usize) -> Result<Mail> {
        let what = format!("mail {number} to {address}");
        wait_for(&what, async || Ok(self.mails_to(address).await?.into_iter().nth(number - 1))).await
    }

    async fn summaries(&self) -> Result<Vec<Value>> {
        let mut page: Value = self.get("messages?limit=1000000").await?;
        let newest_first: Vec<Value> = serde_json::from_value(page["messages"].take())?;
        Ok(newest_first.into_iter().rev().collect())
    }

    async fn open(&self, summary: &Value) -> Result<Mail> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let raw: Value = self.get(&format!("message/{}", text(&summary["ID"]))).await?;
        Ok(Mail {
            to: text(&raw["To"][0]["Address"]),
            from: text(&raw["From"]["Address"]),
            subject: text(&raw["Subject"]),
            text: text(&raw["Text"]),
            html: text(&raw["HTML"]),
            raw,
        })
    }

    async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        let response = self.http.get(format!("{}/api/v1/{path}", self.url)).send().await?;
        Ok(response.error_for_status()?.json().await?)
    }
}
