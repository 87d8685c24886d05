//! Why a body is refused, and how that is told to its author.

use super::shape::Secret;
use crate::Fault;

/// The error ends the work on a body.
pub(super) type Followed<'a, T> = Result<T, Finding<'a>>;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Place<'a> {
    pub file: &'a str,
    pub line: Option<u16>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Finding<'a> {
    pub place: Place<'a>,
    pub cause: Cause,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cause {
    InLinkedText,
    InHref,
    InTag,
    InStyleSheet,
    AfterUnescapedValue,
    Calculated,
    TooMuch,
    TooDeep,
    UnknownCall,
    SpreadArguments,
    NestedExtends,
}

impl Finding<'_> {
    pub fn to_fault(self, secret: Secret, name: &str) -> Fault {
        let is_secret = format!("`{name}` is a secret");
        let unfollowed = format!("`check` cannot tell where `{name}` goes");
        let in_link = match secret {
            Secret::Code | Secret::GivenCode => format!("{is_secret}: it must not be part of a link"),
            Secret::Link => format!("the link must be `{name}` alone, with nothing added or changed"),
        };
        let message = match (self.cause, secret) {
            (Cause::InLinkedText, _) => format!(
                "{in_link}, and a mail client may make one link of it and the text or value that it touches; \
                 put a space or a line break on each side"
            ),
            (Cause::InHref, Secret::Code | Secret::GivenCode) => format!("{in_link}; take it out of `href`"),
            (Cause::InHref, Secret::Link) => format!("{in_link}; write `href=\"{{{{ {name} }}}}\"`"),
            (Cause::InTag, _) => format!(
                "{is_secret}: inside this tag it could go to an image's host; take it out, or close the tag \
                 before it in every branch"
            ),
            (Cause::InStyleSheet, _) => {
                format!("{is_secret}: in a style sheet it could go to an image's host; take it out")
            }
            (Cause::AfterUnescapedValue, _) => format!(
                "{is_secret}, and an earlier value that is not escaped could put it in an image's address; \
                 remove `safe` or `autoescape` there, and apply no filter to markup"
            ),
            (Cause::Calculated, Secret::Code | Secret::GivenCode) => format!(
                "{is_secret}: what is worked out from it could reach a link or an image; \
                 only print it, whole or in parts, or ask for its `length`"
            ),
            (Cause::Calculated, Secret::Link) => format!(
                "{in_link}: what is worked out from it could reach another link or an image; only print it"
            ),
            (Cause::TooMuch, _) => {
                format!("{unfollowed}: there is too much to follow; use fewer branches, macros and includes")
            }
            (Cause::TooDeep, _) => format!(
                "{unfollowed}: a file or a macro may use itself here, or is nested too deeply; \
                 name each file in quotes, and write repeated parts out"
            ),
            (Cause::UnknownCall, _) => {
                format!("{unfollowed} through this call; call a macro by its name, or write the loop out")
            }
            (Cause::SpreadArguments, _) => format!("{unfollowed} through `*`; pass the values one by one"),
            (Cause::NestedExtends, _) => format!(
                "{unfollowed} through this `extends`; put it outside other tags, \
                 as in `{{% extends \"a.html\" if … else \"b.html\" %}}`"
            ),
        };
        Fault { line: self.place.line.map(usize::from), ..Fault::in_file(self.place.file, message) }
    }
}
