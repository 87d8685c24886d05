//! `Accept-Language`, which backends also pass on as `locale`.

use std::cmp::Reverse;

use actix_web::http::header::{Quality, QualityItem};

const MAX_LANGUAGES: usize = 16;

/// The most wanted first. Tags stay loose, as `pt_BR` is, since the templates read those too.
pub fn ranked_languages(list: &str) -> impl Iterator<Item = String> + use<> {
    let entries = list.split(',').map(str::trim).filter(|entry| !entry.is_empty()).take(MAX_LANGUAGES);
    let mut languages: Vec<QualityItem<String>> = entries.filter_map(|entry| entry.parse().ok()).collect();
    languages.retain(|language| language.quality > Quality::ZERO);
    languages.sort_by_key(|language| Reverse(language.quality));
    languages.into_iter().map(|language| with_script_in_place(language.item))
}

/// Java prints `zh-Hans-HK` as `zh_HK_#Hans`.
fn with_script_in_place(tag: String) -> String {
    let parts = tag.split_once("_#").and_then(|(start, end)| Some((start.split_once('_')?, end.get(..4)?)));
    match parts {
        Some(((language, region), script)) if script.bytes().all(|letter| letter.is_ascii_alphabetic()) => {
            format!("{language}-{script}-{region}")
        }
        _ => tag,
    }
}
