//! `onceword suppressions`. Addresses are stored as hashes, so they can be looked up but not listed.

use onceword_explain::show_time;
use onceword_store::suppressions::{self, LiftOutcome};

use crate::operator::Operator;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show whether mail to an address is withheld or slowed, why, and until when
    Show { address: String },
    /// Let mail go to an address again
    Lift { address: String },
}

impl Command {
    pub fn run(self, operator: &Operator) -> anyhow::Result<()> {
        let (Self::Show { address } | Self::Lift { address }) = &self;
        let address = operator.parse_address(address)?;
        let conn = &mut operator.connect()?;
        let recipient = operator.app_index_key(conn)?.recipient(&address);
        let Some(suppression) = suppressions::of_recipient(conn, &recipient)? else {
            println!("This address is not suppressed.");
            return Ok(());
        };
        match self {
            Self::Show { .. } => println!(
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
                    println!("Lifted. The provider may keep a suppression list of its own.")
                }
                LiftOutcome::NotSuppressed => println!("This address is not suppressed."),
            },
        }
        Ok(())
    }
}
