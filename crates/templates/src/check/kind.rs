//! A slip in a built-in kind's name would make a new kind, and leave the mail that was meant as it is.

use onceword_contracts::MailKind;

use crate::manifest::{self, Manifest};
use crate::{Fault, built_in, built_in_kinds};

/// In a name of this length, two letters can be wrong before it reads as another name.
const LONG_NAME_CHARS: usize = 12;

pub(crate) fn misnamed_kind(manifest: &Manifest) -> Option<Fault> {
    let kind = manifest.kind();
    let message = match built_in::newest_manifest(kind).map(|built_in| built_in.holds()) {
        Some(holds) if holds == manifest.holds() => return None,
        Some(holds) => format!("{kind} is a built-in kind, which has `holds = \"{holds}\"`"),
        None => {
            let meant = built_in_kinds().iter().find(|known| is_slip_for(kind, **known))?;
            format!("did you mean {meant}? A kind of your own needs a name that is less like it than {kind}")
        }
    };
    Some(Fault::in_file(manifest::FILE, message))
}

fn is_slip_for(typed: MailKind, known: MailKind) -> bool {
    let letters = |kind: MailKind| kind.as_str().replace('_', "");
    let turned_round = String::from_iter(typed.as_str().rsplit('_'));
    let slips = if known.as_str().len() < LONG_NAME_CHARS { 1 } else { 2 };
    strsim::osa_distance(&letters(typed), &letters(known)) <= slips || turned_round == letters(known)
}
