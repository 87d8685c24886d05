//! Two copies of `onceword serve` behind a real nginx, with the recipe of docs/deployment.md.

use std::fs;
use std::net::IpAddr;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use onceword_testkit::{
    Api, Port, Postfix, Process, Replica, Scratch, Service, Shape, find_program, isolated, random_key,
    wait_until,
};
use serde_json::json;

use super::reload::{
    ZEPHYR, add_settings, hang_up, make_certificate, reloads, sending_through, settings_file,
};

const CALLERS: usize = 4;

/// The copies speak TLS, as the guide says for those on other machines, so that their certificate can be renewed.
async fn start_nginx(folder: &Path, port: &Port, copies: &[String]) -> Result<Process> {
    let guide = fs::read_to_string(super::checkout().join("docs/deployment.md"))?;
    let recipe = guide.split("```nginx\n").nth(1).and_then(|rest| rest.split("```").next());
    let recipe = [
        ("listen 443", format!("listen {}", port.address())),
        ("127.0.0.1:8080", copies[0].replace("http://", "")),
        ("127.0.0.1:8081", copies[1].replace("http://", "")),
        ("/etc/ssl/example.com", folder.join("nginx").display().to_string()),
        ("proxy_pass http://", "proxy_pass https://".into()),
    ]
    .into_iter()
    .fold(recipe.context("no recipe")?.to_owned(), |text, (from, to)| text.replace(from, &to));
    let paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|name| format!("{name}_temp_path {name};"))
        .concat();
    let settings = format!(
        "daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {paths}\n{recipe} }}"
    );
    fs::write(folder.join("nginx.conf"), settings)?;
    let mut command = isolated(&find_program("nginx")?);
    command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder);
    let mut nginx = Process::spawn(command, &folder.join("nginx.log"))?;
    nginx.wait_until(async || tokio::net::TcpStream::connect(port.address()).await.is_ok()).await?;
    Ok(nginx)
}

/// From an address that is not the proxy's, and with a header that claims another.
async fn start_as_stranger(base: &str, ca: &str, email: &str, claimed: &str) -> Result<u16> {
    let client = reqwest::Client::builder().no_proxy().local_address(IpAddr::from([127, 0, 0, 9]));
    let client = client.tls_certs_only([reqwest::Certificate::from_pem(ca.as_bytes())?]).build()?;
    let request = client.post(format!("{base}/v1/signup")).json(&json!({ "email": email }));
    let request = request.header("Idempotency-Key", random_key()).header("X-Forwarded-For", claimed);
    Ok(request.send().await?.status().as_u16())
}

async fn expiry(copy: &Replica) -> Result<f64> {
    copy.metric("onceword_certificate_expiry_timestamp_seconds", &[]).await
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn day_two_under_load_fails_no_request_and_sends_each_mail_once() -> Result<()> {
    let (postfix, scratch, port) = (Postfix::start("PLAIN", &[]).await?, Scratch::new()?, Port::reserve()?);
    let (folder, password) = (scratch.path(), scratch.path().join("password"));
    fs::write(&password, Postfix::PASSWORD)?;
    make_certificate(folder, "api", 3).await?;
    let builder = sending_through(&postfix, &password)
        .set("api.tls_cert.file", folder.join("api.pem").display())
        .set("api.tls_key.file", folder.join("api.key").display())
        .set("signup.allow_anonymous", true)
        .set("api.trusted_proxies", "127.0.0.1");
    let stack = builder.shape(Shape::OneProcess).replicas(2).start().await?;
    let copies = stack.replicas(Service::Api);
    let public = make_certificate(folder, "nginx", 90).await?;
    let _nginx = start_nginx(folder, &port, &[copies[0].url(), copies[1].url()]).await?;
    let base = format!("https://{}/onceword", port.address());
    let api = Api::new(vec![base.clone()], stack.api_key()).trusting(&public)?;

    let (accepted, is_over) = (Mutex::new(Vec::new()), AtomicBool::new(false));
    let start = async |api: &Api| {
        let email = format!("{}@example.org", random_key());
        let session = api.start(&email).await?.assert_status(202).string("session_token");
        accepted.lock().unwrap().push(email);
        anyhow::Ok(api.status(&session).await?.assert_status(200))
    };
    let load = try_join_all((0..CALLERS).map(async |_| {
        while !is_over.load(Ordering::Relaxed) {
            start(&api).await?;
            // Postfix writes each mail to disk, and must keep up.
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
        anyhow::Ok(())
    }));
    let mail_flows = async || {
        let wanted = accepted.lock().unwrap().len() + 2 * CALLERS;
        wait_until("more mail", async || Ok(postfix.recipients()?.len() >= wanted)).await
    };
    let changes = async {
        mail_flows().await?;
        postfix.change_password("rotated").await?;
        fs::write(&password, "rotated")?;
        for copy in &copies {
            wait_until("the password to be noticed", async || Ok(reloads(copy, "applied").await? > 0.0))
                .await?;
        }
        mail_flows().await?;

        let old_expiry = expiry(&copies[0]).await?;
        let renewed = make_certificate(folder, "api", 90).await?;
        for copy in &copies {
            wait_until("the certificate to be noticed", async || Ok(expiry(copy).await? > old_expiry))
                .await?;
            start(&Api::new(vec![copy.url().replace("http", "https")], stack.api_key()).trusting(&renewed)?)
                .await?;
        }

        add_settings(&stack, &format!("{ZEPHYR}signup.ip_sends_per_hour = 1"))?;
        let zephyr =
            stack.cli(&["api-keys", "create", "web", "--scopes", "signup", "--app", "zephyr"]).await?;
        let zephyr = api.with_key(zephyr.success()?.trim());
        // While one copy does not know the application, nginx asks the other.
        for copy in &copies {
            hang_up(copy, "applied").await?;
            try_join_all((0..CALLERS).map(|_| start(&zephyr))).await?;
        }
        assert_eq!(start_as_stranger(&base, &public, "ana@example.org", "198.51.100.1").await?, 202);
        accepted.lock().unwrap().push("ana@example.org".into());
        assert_eq!(start_as_stranger(&base, &public, "bia@example.org", "198.51.100.2").await?, 429);

        let good = fs::read_to_string(settings_file(&stack))?;
        fs::write(settings_file(&stack), "[broken")?;
        try_join_all(copies.iter().map(|copy| hang_up(copy, "refused"))).await?;
        let expiring = expiry(&copies[0]).await?;
        make_certificate(folder, "api", 365).await?;
        wait_until("a renewal beside a broken file", async || Ok(expiry(&copies[0]).await? > expiring))
            .await?;
        mail_flows().await?;
        fs::write(settings_file(&stack), good)?;

        for copy in &copies {
            assert!(copy.stop().await?.success());
            mail_flows().await?;
            copy.start().await?;
        }
        mail_flows().await?;
        is_over.store(true, Ordering::Relaxed);
        Ok(())
    };
    tokio::try_join!(load, changes)?;

    stack.wait_until_settled().await?;
    let mut accepted = accepted.into_inner()?;
    wait_until("the last mail", async || Ok(postfix.recipients()?.len() >= accepted.len())).await?;
    let mut delivered = postfix.recipients()?;
    delivered.sort();
    accepted.sort();
    assert_eq!(delivered, accepted);
    Ok(())
}
