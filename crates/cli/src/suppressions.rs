//! `onceword suppressions`. Addresses are stored as hashes, so they can be looked up but not listed.

use onceword_domain::suppression_after;
use onceword_explain::show_time;
use onceword_store::suppressions::{self, LiftOutcome};
use onceword_store::tags::{self, TaggedAddress};
use serde_json::{Value, json};

use crate::operator::Operator;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show whether mail to an address is withheld or slowed, why, and until when
    Show { address: String },
    /// Treat an address as if a mail to it had just bounced, or been reported as spam
    Add {
        address: String,
        #[arg(long, default_value = "hard_bounce", value_parser = ["hard_bounce", "complaint"])]
        reason: String,
    },
    /// Let mail go to an address again
    Lift { address: String },
}

impl Command {
    pub fn run(self, operator: &Operator) -> anyhow::Result<Value> {
        let (Self::Show { address } | Self::Add { address, .. } | Self::Lift { address }) = &self;
        let address = operator.parse_address(address)?;
        anyhow::ensure!(
            !(matches!(self, Self::Add { .. }) && address.expose().starts_with("*@")),
            "a suppression is about one address, so * cannot stand for a whole domain"
        );
        let conn = &mut operator.connect()?;
        let index = operator.app_index_key(conn)?;
        let recipient = index.recipient(&address);
        if let Self::Add { reason, .. } = &self {
            let now = onceword_store::now(conn)?;
            let suppression = suppression_after(reason.parse()?, None, now, &operator.settings.suppression);
            suppression
                .iter()
                .try_for_each(|suppression| suppressions::add(conn, &recipient, suppression))?;
            // Erasure finds a `+tag` only by this.
            tags::note(
                conn,
                address.has_tag().then(|| TaggedAddress {
                    recipient_hash: recipient.clone(),
                    mailbox_hash: index.mailbox(&address),
                }),
            )?;
        }
        let Some(suppression) = suppressions::of_recipient(conn, &recipient)? else {
            println!("This address is not suppressed.");
            return Ok(json!({ "suppression": null, "lifted": false }));
        };
        let mut result = json!({ "suppression": suppression, "lifted": false });
        match self {
            Self::Show { .. } | Self::Add { .. } => println!(
                "Signup codes and invitations are withheld{} after a {}, from {} until {}.",
                if suppression.blocks_recovery {
                    ", and resets, sign-in mail and notices slowed to one an hour,"
                } else {
                    ""
                },
                suppression.reason,
                show_time(suppression.created_at),
                show_time(suppression.expires_at),
            ),
            Self::Lift { .. } => match suppressions::lift(conn, &recipient)? {
                LiftOutcome::Lifted => {
                    result["lifted"] = true.into();
                    println!("Lifted. The provider may keep a suppression list of its own.")
                }
                LiftOutcome::NotSuppressed => println!("This address is not suppressed."),
            },
        }
        Ok(result)
    }
}
