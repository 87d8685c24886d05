//! Tells each difference once, however many languages or kinds of mail have it.

use std::collections::HashMap;

use super::{Aspect, Comparison, Difference};

/// Each result has the differences that exactly these places share. `P` names a place, such as a locale.
pub fn fold<P: Clone>(compared: &[(P, Comparison)]) -> Vec<(Vec<P>, Comparison)> {
    /// An old text, a new one, or neither for a difference that has no texts.
    type Item<'a> = (Aspect, Option<&'a String>, Option<&'a String>);
    let mut items: Vec<Item<'_>> = Vec::new();
    let mut places: HashMap<Item<'_>, Vec<usize>> = HashMap::new();
    for (place, (_, comparison)) in compared.iter().enumerate() {
        for Difference { aspect, old, new } in &comparison.differences {
            let texts = old.iter().map(|it| (Some(it), None)).chain(new.iter().map(|it| (None, Some(it))));
            for (old, new) in texts.chain((old.is_empty() && new.is_empty()).then_some((None, None))) {
                let known = places.entry((*aspect, old, new)).or_default();
                items.extend(known.is_empty().then_some((*aspect, old, new)));
                known.extend(Some(place).filter(|place| known.last() != Some(place)));
            }
        }
    }
    let mut folded: Vec<(Vec<P>, Comparison)> = Vec::new();
    let mut positions = HashMap::new();
    for item @ (aspect, old, new) in items {
        let position = *positions.entry(&places[&item]).or_insert_with(|| {
            folded.push((
                places[&item].iter().map(|&at| compared[at].0.clone()).collect(),
                Comparison::default(),
            ));
            folded.len() - 1
        });
        let [old, new] = [old, new].map(|text| Vec::from_iter(text.cloned()));
        folded[position].1.add(Comparison { differences: vec![Difference { aspect, old, new }] });
    }
    folded
}
