//! A misspelt name in a catalogue would leave the built-in sentence in place, unnoticed.

use std::collections::HashSet;

use minijinja::machinery::{Token, tokenize};

use super::MAX_FAULTS;
use crate::catalogue::{self, Catalogue, Entry, Table};
use crate::languages::Languages;
use crate::manifest::Manifest;
use crate::{Fault, TemplateSource, built_in_kinds};

pub(super) fn unused(source: &TemplateSource) -> Vec<Fault> {
    let english = Languages::newest().find("en").map_or(&[][..], |it| &it.catalogue().entries);
    let templates = source.files.iter().filter(|(path, _)| !path.ends_with(".toml"));
    let mut used: HashSet<&str> = templates.flat_map(|(_, text)| names_used_in(text)).collect();
    // `t[variables.NAME]` shows the sentence that a word of its list names.
    let variables = Manifest::read(&source.files).map(|manifest| manifest.variables).unwrap_or_default();
    used.extend(variables.values().flat_map(|need| need.get_ref().words()).map(String::as_str));
    let is_unused = |entry: &&Entry| {
        !matches!(entry.table, Table::Duration(_))
            && !english.iter().any(|built_in| built_in.key == entry.key)
            && !used.contains(&*entry.key)
    };
    let mut faults = Vec::new();
    for (path, text) in source.files.iter().filter(|(path, _)| catalogue::tag_of(path).is_some()) {
        let Ok(catalogue) = Catalogue::read(path, text) else { continue };
        faults.extend(catalogue.entries.iter().filter(is_unused).map(|Entry { key, offset, .. }| {
            let message =
                format!("no built-in sentence is named `{key:.40}`, and no file uses `t.{key:.40}`");
            Fault::after(path, &text.as_bytes()[..*offset], message)
        }));
    }
    faults.truncate(MAX_FAULTS);
    faults
}

/// Slips of a translator after which the mail would still render.
pub(super) fn mistaken(source: &TemplateSource) -> Vec<Fault> {
    let mut faults = Vec::new();
    for (path, text) in &source.files {
        if path.strip_suffix(".txt").and_then(catalogue::tag_of).is_some() {
            faults
                .push(Fault::in_file(path, "an editor has added `.txt` to this name, so it is no catalogue"));
        }
        let Some(Ok(catalogue)) = catalogue::tag_of(path).map(|_| Catalogue::read(path, text)) else {
            continue;
        };
        let is_misplaced = |it: &&Entry| matches!(it.table, Table::Kind(kind) if kind != source.kind && !built_in_kinds().contains(&kind));
        let misplaced = catalogue.entries.iter().filter(is_misplaced).map(|entry| entry.offset).min();
        faults.extend(
            misplaced.map(|offset| Fault::after(path, &text.as_bytes()[..offset], catalogue::misplaced())),
        );
        // Other categories may stand for one number, and spell it out.
        let lacks_count = |it: &&Entry| {
            matches!(it.table, Table::Duration(_)) && &*it.key == "other" && it.sentence.pieces.is_empty()
        };
        faults.extend(catalogue.entries.iter().filter(lacks_count).map(|entry| {
            Fault::after(path, &text.as_bytes()[..entry.offset], "this duration must hold {count}")
        }));
    }
    faults.truncate(MAX_FAULTS);
    faults
}

/// Each `NAME` of `t.NAME` or `t["NAME"]`.
fn names_used_in(text: &str) -> Vec<&str> {
    let tokens = tokenize(text, false, Default::default()).map_while(Result::ok);
    let tokens = Vec::from_iter(tokens.map(|(token, _)| token));
    let names = tokens.windows(3).filter_map(|three| match three {
        [Token::Ident("t"), Token::Dot, Token::Ident(name)]
        | [Token::Ident("t"), Token::BracketOpen, Token::Str(name)] => Some(*name),
        _ => None,
    });
    names.collect()
}
