use std::cell::Cell;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use onceword_testkit::{Api, Replica, Service, link_in, random_key, wait_until};
use tokio::sync::{RwLock, RwLockReadGuard};

use super::*;

const RINGS: [&str; 2] = ["code", "payload"];

/// Signups through a load balancer that drains a replica before its restart, and repeats no request.
struct Traffic<'a> {
    stack: &'a Stack,
    provider: &'a FakeProvider,
    apis: Vec<(Arc<Replica>, RwLock<Api>)>,
    verified: Cell<usize>,
    is_over: Cell<bool>,
}

struct Pending {
    session: String,
    code: String,
}

impl<'a> Traffic<'a> {
    fn new(stack: &'a Stack, provider: &'a FakeProvider) -> Self {
        let with_client = |replica: Arc<Replica>| {
            let client = Api::new(vec![replica.url()], stack.api_key());
            (replica, RwLock::new(client))
        };
        let apis = stack.replicas(Service::Api).into_iter().map(with_client).collect();
        Self { stack, provider, apis, verified: Cell::new(0), is_over: Cell::new(false) }
    }

    fn api(&self, preferred: usize) -> RwLockReadGuard<'_, Api> {
        let in_service = |turn: usize| self.apis[turn % 2].1.try_read().ok();
        in_service(preferred).or_else(|| in_service(preferred + 1)).expect("one restarts at a time")
    }

    async fn start(&self, replica: usize) -> Result<Pending> {
        let email = format!("{}@example.org", random_key());
        let session = self.api(replica).start(&email).await?.assert_status(202).string("session_token");
        Ok(Pending { session, code: code_in(&mail_to(self.provider, &email).await?.text)? })
    }

    async fn verify(&self, replica: usize, Pending { session, code }: &Pending) -> Result<()> {
        let proof = self.api(replica).confirm(session, code).await?.assert_status(200).string("proof");
        self.api(replica + 1).redeem(&proof).await?.assert_status(200);
        self.verified.update(|count| count + 1);
        Ok(())
    }

    /// Each signup starts on one replica and is confirmed on the other.
    async fn flow(&self, replica: usize) -> Result<()> {
        while !self.is_over.get() {
            self.verify(replica + 1, &self.start(replica).await?).await?;
        }
        Ok(())
    }

    /// Lets traffic meet each mix of old and new rings, and leaves a signup pending from each.
    async fn roll_out(&self) -> Result<Vec<Pending>> {
        let mut pending = Vec::new();
        for (number, (replica, client)) in self.apis.iter().enumerate() {
            let drained = client.write().await;
            replica.restart().await?;
            drop(drained);
            let enough = self.verified.get() + 12;
            wait_until("more signups", async || Ok(self.verified.get() >= enough)).await?;
            pending.push(self.start(number).await?);
        }
        for sender in self.stack.replicas(Service::Sender) {
            sender.restart().await?;
        }
        Ok(pending)
    }

    async fn during<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.is_over.set(false);
        let work = async { work.await.inspect(|_| self.is_over.set(true)) };
        Ok(tokio::try_join!(work, try_join_all((0..4).map(|replica| self.flow(replica))))?.0)
    }
}

/// The ids in a ring, the active one first.
async fn ids(stack: &Stack, ring: &str) -> Result<Vec<String>> {
    let list = run(stack, "keys list").await?;
    Ok(list
        .lines()
        .filter_map(|line| line.strip_prefix(ring)?.split_whitespace().next())
        .map(Into::into)
        .collect())
}

#[tokio::test]
async fn both_rings_rotate_under_traffic_with_no_failed_confirm() -> Result<()> {
    let provider = FakeProvider::start(ProviderKind::Mailpit).await;
    let builder = reset::builder().replicas(2).replicas_of(Service::Relay, 1).provider("main", &provider);
    let stack = &builder.set("signup.code_ttl", "1h").set("database.timeout", "30s").start().await?;
    let traffic = Traffic::new(stack, &provider);
    reset::issue(stack, "user-1", ANA).await?.assert_status(202);
    let link = link_in(&mail_to(&provider, ANA).await?.text, reset::PAGE)?;

    let add_and_activate = async {
        for ring in RINGS {
            run(stack, &format!("keys add {ring}")).await?;
        }
        let mut pending = traffic.roll_out().await?;
        for ring in RINGS {
            run(stack, &format!("keys activate {ring} {}", ids(stack, ring).await?[1])).await?;
        }
        pending.extend(traffic.roll_out().await?);
        for ring in RINGS {
            let both = ids(stack, ring).await?;
            let error = refused(stack, &format!("keys retire {ring} {}", both[1])).await?;
            assert_says(&error, &[&both[1], "needed by", "nothing was changed"]);
            assert_eq!(ids(stack, ring).await?, both);
        }
        try_join_all(pending.iter().map(|signup| traffic.verify(0, signup))).await
    };
    traffic.during(add_and_activate).await?;
    let token = link.split_once("token=").unwrap().1;
    let redeemed = reset::post(stack, "links/redeem", json!({ "token": token })).await?.assert_status(200);
    assert_eq!(redeemed["user_id"], "user-1");

    stack.wait_until_settled().await?;
    stack.database().advance_clock(Duration::from_hours(25)).await?;
    let retire = async {
        let pending = traffic.start(0).await?;
        for ring in RINGS {
            let both = ids(stack, ring).await?;
            run(stack, &format!("keys retire {ring} {}", both[1])).await?;
            assert_eq!(ids(stack, ring).await?, both[..1]);
        }
        traffic.roll_out().await?;
        traffic.verify(0, &pending).await
    };
    traffic.during(retire).await?;
    let held = "SELECT count(*) FROM message_events WHERE reason = 'key_missing'";
    assert_eq!(stack.database().value::<u64>(held).await?, 0);
    Ok(())
}

#[tokio::test]
async fn a_ring_is_edited_safely_in_its_file_or_for_a_secret_store() -> Result<()> {
    let stack = &reset::api_only().start().await?;
    let file = stack.folder().join("keys/payload");
    let (first_key, first) = (std::fs::read_to_string(&file)?, ids(stack, "payload").await?.remove(0));

    let printed = run(stack, "keys add payload --print").await?;
    assert!(printed.starts_with(&first_key) && printed.lines().count() == 2);
    assert_eq!(std::fs::read_to_string(&file)?, first_key);
    assert_says(&refused(stack, &format!("keys retire payload {first}")).await?, &["the active one"]);
    let error = refused(stack, &format!("keys activate payload {}", first_key.trim())).await?;
    assert!(error.contains(&first) && !error.contains(first_key.trim()), "{error}");

    let added = try_join_all((0..3).map(|_| run(stack, "keys add payload"))).await?;
    assert_eq!(ids(stack, "payload").await?.len(), 4);
    assert_eq!(file.metadata()?.permissions().mode() & 0o777, 0o600);

    // A waiting mail is enough to keep its key, however old it is.
    reset::send(stack, &reset::command(json!({}))).await?.assert_status(202);
    stack.database().advance_clock(Duration::from_hours(48)).await?;
    run(stack, &format!("keys activate payload {}", added[0].trim().to_uppercase())).await?;
    assert_says(&refused(stack, &format!("keys retire payload {first}")).await?, &["needed by 1 live row"]);
    run(stack, &format!("keys retire payload {}", added[1].trim())).await?;
    Ok(())
}
