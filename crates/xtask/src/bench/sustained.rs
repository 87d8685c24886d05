//! The sustained rate of signups, and the memory and CPU that it takes, in either shape.

use anyhow::Result;
use onceword_testkit::{Servers, Service, Shape};

use super::provider::Wire;
use super::report::Target;
use super::route::Route;
use super::run::{Run, WARM_UP};
use super::usage;

struct Sustained {
    rate: f64,
    memory_mb: f64,
    /// For each mail, by part.
    cpu_micros: Vec<(&'static str, f64)>,
}

impl Run {
    pub(super) async fn three_services(&mut self, floor: Option<f64>) -> Result<()> {
        let Sustained { rate, memory_mb, cpu_micros } = self.measure_sustained().await?;
        self.rate = rate;
        self.note("rate", "Sustained: mails a second, end to end", rate, None);
        if let Some(floor) = floor {
            self.note("floor", "Floor: pgbench, signups a second", floor, None);
            self.note("rate_to_floor", "Sustained: share of the floor", rate / floor, Target::at_least(0.3));
        }
        self.note(
            "memory_mb",
            "Sustained: memory of the three services, MB",
            memory_mb,
            Target::at_most(95.0),
        );
        self.note_cpu("cpu_us", "Sustained", cpu_micros);
        Ok(())
    }

    /// `onceword serve` with no broker, on a database of its own.
    pub(super) async fn serve(&mut self) -> Result<()> {
        let run = self.beside(Wire::Http, |builder| builder.shape(Shape::OneProcess)).await?;
        let Sustained { rate, memory_mb, cpu_micros } = run.measure_sustained().await?;
        let [p50, _] = run.latency_ms(Route::Signup).await?;
        self.note("serve_rate", "Serve: mails a second, end to end", rate, None);
        self.note("serve_memory_mb", "Serve: memory, MB", memory_mb, Target::at_most(56.0));
        self.note_cpu("serve_cpu_us", "Serve", cpu_micros);
        self.note("serve_latency_p50_ms", "Serve, 100 a second: request to provider, p50, ms", p50, None);
        Ok(())
    }

    fn note_cpu(&mut self, name: &str, label: &str, cpu_micros: Vec<(&str, f64)>) {
        for (part, micros) in cpu_micros {
            self.note(&format!("{name}_{part}"), &format!("{label}: CPU a mail, {part}, µs"), micros, None);
        }
    }

    async fn measure_sustained(&self) -> Result<Sustained> {
        self.deliver(WARM_UP).await?;
        let before = self.cpu_seconds().await?;
        let (delivered, memory_mb) =
            usage::with_peak_memory(&self.pids()?, self.deliver(self.sustained())).await?;
        let per_mail =
            |((part, after), (_, before))| (part, (after - before) * 1e6 / delivered.count() as f64);
        let cpu_micros = self.cpu_seconds().await?.into_iter().zip(before).map(per_mail).collect();
        Ok(Sustained { rate: delivered.rate(), memory_mb, cpu_micros })
    }

    async fn cpu_seconds(&self) -> Result<Vec<(&'static str, f64)>> {
        let Servers { postgres, rabbitmq, .. } = self.stack.servers();
        let mut parts = vec![("postgresql", postgres.pid().await?)];
        match self.stack.shape() {
            Shape::OneProcess => parts.push(("serve", self.stack.replica(Service::Api).pid()?)),
            Shape::ThreeServices => {
                parts.push(("rabbitmq", rabbitmq.pid().await?));
                parts.extend(Service::ALL.map(Service::name).into_iter().zip(self.pids()?));
            }
        }
        let mut used = Vec::new();
        for (part, pid) in parts {
            used.push((part, usage::family_cpu_seconds(pid)?));
        }
        used.push(("benchmark", usage::cpu_seconds(std::process::id())?[0]));
        Ok(used)
    }
}
