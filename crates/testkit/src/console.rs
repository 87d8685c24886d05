//! A client of the console that sends its forms as a browser would, without running its script.

use anyhow::{Context, Result, ensure};
use reqwest::header::{COOKIE, SET_COOKIE};

use crate::{Answer, client};

#[derive(Debug, Clone)]
pub struct ConsoleUser {
    http: reqwest::Client,
    url: String,
    /// As in a `Cookie` header.
    pub cookie: String,
    pub form_token: String,
}

impl ConsoleUser {
    /// Has not signed in. It follows no redirect.
    pub fn stranger(url: &str) -> Self {
        let http = client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .build()
            .expect("the settings are fixed");
        Self { http, url: url.to_owned(), cookie: String::new(), form_token: String::new() }
    }

    pub async fn sign_in(url: &str, key: &str) -> Result<Self> {
        let mut user = Self::stranger(url);
        let answer = user.post("/sign-in", &[("key", key)]).await?;
        ensure!(answer.status == 303, "the sign-in was refused: {}", answer.text);
        let cookie = answer.header(SET_COOKIE.as_str()).and_then(|cookie| cookie.split(';').next());
        user.cookie = cookie.context("no cookie")?.to_owned();
        user.form_token = Self::field_in(&user.get("/log").await?, "form_token")?;
        Ok(user)
    }

    /// The value of the page's first field of this name.
    pub fn field_in(page: &Answer, name: &str) -> Result<String> {
        let (_, rest) = page
            .text
            .split_once(&format!("name=\"{name}\" value=\""))
            .with_context(|| format!("no {name} in {}", page.text))?;
        Ok(rest.split('"').next().unwrap_or_default().to_owned())
    }

    pub async fn get(&self, path: &str) -> Result<Answer> {
        Answer::to(self.http.get(format!("{}{path}", self.url)).header(COOKIE, &self.cookie)).await
    }

    pub async fn post(&self, path: &str, fields: &[(&str, &str)]) -> Result<Answer> {
        self.post_with(path, fields, &[]).await
    }

    /// Posts a form, and gives the page that it leads to.
    pub async fn submit(&self, path: &str, fields: &[(&str, &str)]) -> Result<Answer> {
        let answer = self.post(path, fields).await?;
        match answer.header("location") {
            Some(next) => self.get(next).await,
            None => Ok(answer),
        }
    }

    pub async fn find(&self, subject: &str) -> Result<Answer> {
        self.submit("/find", &[("subject", subject)]).await
    }

    pub async fn post_with(
        &self,
        path: &str,
        fields: &[(&str, &str)],
        headers: &[(&str, &str)],
    ) -> Result<Answer> {
        let form = url::form_urlencoded::Serializer::new(String::new())
            .append_pair("form_token", &self.form_token)
            .extend_pairs(fields)
            .finish();
        let request = self.http.post(format!("{}{path}", self.url)).header(COOKIE, &self.cookie).body(form);
        let request = request.header("Content-Type", "application/x-www-form-urlencoded");
        Answer::to(headers.iter().fold(request, |request, (name, value)| request.header(*name, *value))).await
    }
}
