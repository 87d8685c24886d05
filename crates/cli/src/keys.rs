//! `onceword keys`.

use onceword_keys::{Key, Ring};

use crate::operator::Operator;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a fresh key, for a secret store
    Generate,
    /// Show the id of each key
    List,
}

impl Command {
    pub fn run(self, operator: impl FnOnce() -> anyhow::Result<Operator>) -> anyhow::Result<()> {
        match self {
            Self::Generate => print!("{}", Ring::new(vec![Key::generate()])?.to_text().expose()),
            Self::List => {
                let keys = operator()?.settings.keys;
                for (name, ring) in [("code", keys.code_ring()?.0), ("payload", keys.payload_ring()?.0)] {
                    for key in ring.keys() {
                        let role = if key.id() == ring.active().id() { "active" } else { "standby" };
                        println!("{name:8} {} {role}", key.id());
                    }
                }
                println!("{:8} {} active", "index", keys.index_key()?.0.id());
            }
        }
        Ok(())
    }
}
