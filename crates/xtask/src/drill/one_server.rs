//! What most teams run: one `onceword serve`, one SMTP server and default waits, under each of its faults in turn.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use onceword_testkit::Service;
use onceword_testkit::fake_provider::{Fault, SmtpHabits};
use tokio::time::sleep;

use super::clients::UNREACHABLE;
use super::{Drill, Options};

/// Longer than a call's timeout, and than its lease.
const LONG_FAULT: Duration = Duration::from_secs(28);
const SHORT_FAULT: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Copy)]
enum Trouble {
    KilledThreeTimes,
    DatabaseAway,
    DomainHangs,
    DomainIsOverItsDailyLimit,
    ServerHangsAfterTheDot,
    ServerRefusesEverybody,
    ServerAllowsThreeConnections,
}

pub async fn run(drill: &Drill, options: &Options, seed: u64) -> Result<()> {
    use Trouble::*;
    let all = [
        KilledThreeTimes,
        DatabaseAway,
        DomainHangs,
        DomainIsOverItsDailyLimit,
        ServerHangsAfterTheDot,
        ServerRefusesEverybody,
        ServerAllowsThreeConnections,
    ];
    let share = options.requests.div_ceil(all.len() as u32);
    let time = Duration::from_secs(1) * share / options.rate;
    for (seed, trouble) in (seed..).zip(all) {
        let began = Instant::now();
        let strike = async {
            sleep(time / 10).await;
            drill.suffer(trouble).await?;
            drill.heal_providers().await;
            Ok(())
        };
        tokio::try_join!(drill.clients.crowd(share, time, seed), strike)
            .with_context(|| format!("during {trouble:?}"))?;
        // Each fault must meet a provider that works.
        drill.drain().await?;
        println!("{:6.1} s  {trouble:?}", began.elapsed().as_secs_f64());
    }
    Ok(())
}

impl Drill {
    async fn suffer(&self, trouble: Trouble) -> Result<()> {
        let server = &self.second;
        let answer =
            |answer| server.set_smtp_habits(SmtpHabits { answer: Some(answer), ..Default::default() });
        match trouble {
            Trouble::KilledThreeTimes => {
                server.set_smtp_habits(SmtpHabits {
                    latency: Duration::from_millis(100),
                    ..Default::default()
                });
                let serve = self.stack.replica(Service::Sender);
                for _ in 0..3 {
                    sleep(SHORT_FAULT / 3).await;
                    serve.kill()?;
                    self.record.excusing(serve.start()).await?;
                }
            }
            Trouble::DatabaseAway => {
                self.stack.database_link().cut().await;
                self.record.excusing(sleep(LONG_FAULT)).await;
                self.stack.database_link().restore().await?;
            }
            Trouble::DomainHangs => {
                answer(|line| line.contains(UNREACHABLE).then(Vec::new));
                self.ask_for_the_unreachable().await?;
            }
            Trouble::DomainIsOverItsDailyLimit => {
                answer(|line| line.contains(UNREACHABLE).then(|| "452 4.2.2 Over the daily limit".into()));
                self.ask_for_the_unreachable().await?;
            }
            Trouble::ServerHangsAfterTheDot => {
                server.fail_all(Fault::Hang { taken: true });
                self.record.excusing(sleep(LONG_FAULT)).await;
            }
            Trouble::ServerRefusesEverybody => {
                answer(|line| {
                    line.starts_with("RCPT").then(|| "550 5.1.1 This client is not welcome".into())
                });
                self.record.excusing(sleep(SHORT_FAULT)).await;
            }
            Trouble::ServerAllowsThreeConnections => {
                server.set_smtp_habits(SmtpHabits { connection_limit: Some(3), ..Default::default() });
                sleep(SHORT_FAULT).await;
            }
        }
        Ok(())
    }

    async fn ask_for_the_unreachable(&self) -> Result<()> {
        for _ in 0..20 {
            self.clients.sign_up(UNREACHABLE).await?;
            sleep(SHORT_FAULT / 20).await;
        }
        Ok(())
    }
}
