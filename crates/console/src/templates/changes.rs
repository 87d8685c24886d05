//! What changes for readers from one version to another, told once for all languages and kinds of mail.

use std::collections::BTreeSet;

use askama::filters::HtmlSafe;
use onceword_contracts::MailKind;
use onceword_publishing::Sample;
use onceword_settings::AppSettings;
use onceword_templates::{
    Aspect, BrandKey, Comparison, DEFAULT_COLOR, Difference, Reading, Template, TemplateSource, compare, fold,
};
use rayon::prelude::*;

use super::view::named;

/// More than this many are folded away, unless they are in the main language or move a link.
const MAX_GROUPS_OPEN: usize = 8;
const MAX_TEXTS_SHOWN: usize = 8;
const MAX_LANGUAGES_NAMED: usize = 4;

#[derive(Clone, PartialEq, Eq)]
pub struct Place {
    pub kind: MailKind,
    /// `None` for the looks, which all languages share.
    pub locale: Option<String>,
}

pub type Compared = Vec<(Place, Comparison)>;

/// A locale that only `new` has is new all over, so only its links are compared.
pub fn between(old: &TemplateSource, new: &TemplateSource, app: &AppSettings) -> Compared {
    let (Ok(before), Ok(after)) = (Template::compile(old), Template::compile(new)) else { return Vec::new() };
    let main = after.resolve_locale(&[&app.mail.default_locale]);
    let samples = Sample::default().with_shared_cases(&before, &after);
    let is_redesigned = !new.has_design_of(old);
    let compare_in = |locale: &str| {
        let cases = if locale == main || is_reworded(old, new, locale) {
            samples.len()
        } else {
            is_redesigned.into()
        };
        let read = |template: &Template, sample: &Sample| {
            let locale = template.resolve_locale(&[locale, &app.mail.default_locale]);
            sample.render(template, locale, app).ok().map(|mail| Reading::of("", &mail))
        };
        let mut comparison = Comparison::default();
        for (old, new) in samples[..cases].iter().filter_map(|it| read(&before, it).zip(read(&after, it))) {
            comparison.add(in_either_body(compare(&old, &new)));
        }
        if !before.locales().any(|known| known == locale) {
            comparison.differences.retain(|it| matches!(it.aspect, Aspect::TextLinkHost | Aspect::Picture));
        }
        comparison
    };
    let locales = Vec::from_iter([main].into_iter().chain(after.locales().filter(|locale| *locale != main)));
    let comparisons: Vec<_> = locales.par_iter().map(|locale| compare_in(locale)).collect();
    let mut compared: Compared = Vec::new();
    let mut looks = Vec::new();
    for (locale, mut comparison) in locales.into_iter().zip(comparisons) {
        let is_of_looks =
            |it: &mut Difference| matches!(it.aspect, Aspect::Picture | Aspect::Color | Aspect::Design);
        if locale == main {
            looks.extend(comparison.differences.extract_if(.., is_of_looks));
        }
        let is_told = |it: &Difference| {
            looks
                .iter()
                .any(|told| told.aspect == it.aspect && it.new.iter().all(|new| told.new.contains(new)))
        };
        comparison.differences.retain(|it| !is_told(it));
        compared.push((Place { kind: new.kind, locale: Some(locale.to_owned()) }, comparison));
    }
    // The shades that follow from the brand's colour are no news.
    let colors = [old, new].map(|source| vec![color_of(source, app)]);
    for difference in looks.iter_mut().filter(|it| it.aspect == Aspect::Color && colors[0] != colors[1]) {
        [difference.old, difference.new] = colors.clone();
    }
    compared.insert(0, (Place { kind: new.kind, locale: None }, Comparison { differences: looks }));
    compared
}

/// What `live` has gained since `base`, and would lose again to `new`.
pub fn undone(
    base: &TemplateSource,
    live: &TemplateSource,
    new: &TemplateSource,
    app: &AppSettings,
) -> Compared {
    if [base, new].contains(&live) {
        return Vec::new();
    }
    let gained = between(base, live, app);
    let mut lost = between(live, new, app);
    for (place, comparison) in &mut lost {
        let gained = gained.iter().filter(|(other, _)| other == place).flat_map(|(_, it)| &it.differences);
        comparison.differences.retain_mut(|Difference { aspect, old, new }| {
            let Some(gain) = gained.clone().find(|gain| gain.aspect == *aspect) else { return false };
            old.retain(|text| gain.new.contains(text));
            new.retain(|text| gain.old.contains(text));
            *aspect == Aspect::Design || !old.is_empty() || !new.is_empty()
        });
    }
    lost
}

pub fn color_of(source: &TemplateSource, app: &AppSettings) -> String {
    let own = Some(source.brand(BrandKey::Color)).filter(|color| !color.is_empty());
    own.or(app.brand.to_brand().palette.map(|palette| palette.color)).unwrap_or(DEFAULT_COLOR.into())
}

fn is_reworded(old: &TemplateSource, new: &TemplateSource, locale: &str) -> bool {
    let language = locale.split(['-', '_']).next().unwrap_or(locale);
    let mut paths = old.files.keys().chain(new.files.keys()).filter(|path| path.contains('/'));
    paths.any(|path| {
        path.trim_start_matches("languages/").starts_with(language)
            && old.files.get(path) != new.files.get(path)
    })
}

/// Most changes show alike in the text body and the HTML body, and are then listed once.
fn in_either_body(mut comparison: Comparison) -> Comparison {
    for difference in &mut comparison.differences {
        difference.aspect = match difference.aspect {
            Aspect::HtmlLinkHost => Aspect::TextLinkHost,
            Aspect::HtmlExpiry => Aspect::TextExpiry,
            Aspect::Html => Aspect::Text,
            aspect => aspect,
        };
    }
    comparison
}

/// The differences that the same mails and languages have.
pub struct Group {
    pub kinds: Vec<MailKind>,
    pub locales: Vec<String>,
    pub differences: Vec<Difference>,
}

#[derive(askama::Template)]
#[template(path = "changes.html")]
pub struct Changes {
    pub leading: Vec<Group>,
    pub folded: Vec<Group>,
}

impl HtmlSafe for Changes {}

impl Changes {
    pub fn of(compared: &Compared, app: &AppSettings) -> Self {
        let group = |(places, comparison): (Vec<Place>, Comparison)| {
            let mut kinds = Vec::from_iter(places.iter().map(|place| place.kind));
            kinds.dedup();
            let locales = BTreeSet::from_iter(places.into_iter().filter_map(|place| place.locale));
            Group { kinds, locales: locales.into_iter().collect(), differences: comparison.differences }
        };
        let mut groups = Vec::from_iter(fold(compared).into_iter().map(group));
        groups.sort_by_key(|group| !group.locales.is_empty());
        let main = app.mail.default_locale.split(['-', '_']).next().unwrap_or_default();
        let are_few = groups.len() <= MAX_GROUPS_OPEN;
        let mut in_main = 0;
        let (leading, folded) = groups.into_iter().partition(|group| {
            let is_main = group.locales.is_empty() || group.locales.iter().any(|it| it.starts_with(main));
            in_main += usize::from(is_main);
            are_few
                || is_main && in_main <= MAX_GROUPS_OPEN
                || group.differences.iter().any(|it| it.aspect == Aspect::TextLinkHost)
        });
        Self { leading, folded }
    }

    pub fn is_empty(&self) -> bool {
        self.leading.is_empty() && self.folded.is_empty()
    }
}

fn title_of(difference: &Difference) -> &'static str {
    match difference.aspect {
        Aspect::TextLinkHost => "Where links lead",
        Aspect::TextExpiry => "How long it is valid",
        Aspect::Subject => "Subject",
        Aspect::Picture => "Logo and pictures",
        Aspect::Color => "Colour",
        Aspect::Design => "The layout, or a link’s path, is different",
        _ => "Wording",
    }
}

/// Languages that a version adds or drops, and in which kinds of mail.
#[derive(askama::Template)]
#[template(path = "languages.html")]
pub struct Languages {
    pub tags: BTreeSet<String>,
    pub kinds: Vec<MailKind>,
}

impl HtmlSafe for Languages {}

impl Languages {
    pub fn of(by_kind: impl Iterator<Item = (MailKind, Vec<String>)>) -> Option<Self> {
        let (kinds, tags): (Vec<_>, Vec<_>) = by_kind.filter(|(_, tags)| !tags.is_empty()).unzip();
        (!kinds.is_empty()).then(|| Self { tags: tags.into_iter().flatten().collect(), kinds })
    }
}
