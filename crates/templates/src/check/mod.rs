//! What a version must pass before it is published. It needs nothing but the files.

mod css;
mod fixed_words;
mod gaps;
mod kind;
mod leaks;
mod literal;
mod pasted;
mod plurals;
mod sentences;
mod trial;
mod unreworded;
mod untranslated;

use onceword_contracts::{Holds, MailModel};
use rayon::prelude::*;

pub use self::fixed_words::fixed_words;
pub(crate) use self::kind::misnamed_kind;
pub use self::leaks::leaks;
use self::literal::Literal;
use self::trial::Trial;
pub use self::unreworded::unreworded;
pub use self::untranslated::untranslated;
use crate::catalogue::Catalogues;
use crate::engine::Detail;
use crate::locale::Locale;
use crate::manifest::Manifest;
use crate::sample::FULL_CIRCUMSTANCES;
use crate::variations::{Variations, use_text};
use crate::{
    Circumstances, Fault, Faults, NEWEST_BUILT_IN, RenderError, Template, TemplateSource, catalogue,
    manifest, matching, tag,
};

const MAX_FAULTS: usize = 20;

/// A sentence puts markup around the first, and nobody is greeted by the second.
const UNUSUAL_NAMES: [&str; 2] = ["דנה", "name.example"];

const NOT_ALWAYS_GIVEN: [&str; 7] =
    ["code", "link", "reset_url", "expires_at", "local_expires_at", "duration", "new_email_hint"];

/// Compiles a version, follows its secret through every branch, and tries every locale on synthetic data.
pub fn check(source: &TemplateSource) -> Result<Template, Faults> {
    check_in(source, |_| true)
}

pub(crate) fn check_in(
    source: &TemplateSource,
    is_tried: impl Fn(&Locale) -> bool,
) -> Result<Template, Faults> {
    // First, because the compiler would blame the end of the file.
    Faults::refuse_any(css::taken_for_comments(&source.files))?;
    let manifest = Manifest::read(&source.files)?;
    Faults::refuse_any(Vec::from_iter(misnamed_kind(&manifest)))?;
    let template = Template::compile(source)?;
    let files = Literal::of_files(source);
    Faults::refuse_any([pasted::wrong_format(&files), mistaken_tags(source, &template)].concat())?;
    let locales = Vec::from_iter(template.locales.iter().filter(|it| is_tried(it)));
    let gaps = gaps::in_sentences(source);
    let mut faults = [
        sentences::unused(source),
        sentences::mistaken(source),
        leaks::in_locales(source, &template, &locales),
        gaps.clone(),
    ]
    .concat();
    let left_over = pasted::left_over(source, &files, &template);
    // A trial would only tell the same gap again, at a line that is not at fault.
    let is_told = !gaps.is_empty() || left_over.iter().any(|fault| fault.line.is_none());
    let tried =
        locales.into_par_iter().filter(|_| !is_told).flat_map_iter(|it| try_locale(source, &template, it));
    let found = left_over
        .into_iter()
        .take(MAX_FAULTS / 2)
        .chain(fixed_words::instead_of_sentences(&template, &files));
    for fault in found.chain(tried.collect::<Vec<_>>()) {
        if faults.len() < MAX_FAULTS && !faults.contains(&fault) {
            faults.push(fault);
        }
    }
    Faults::refuse_any(faults).map(|()| template)
}

fn mistaken_tags(source: &TemplateSource, template: &Template) -> Vec<Fault> {
    let mistake = |Locale { tag, catalogues, .. }: &Locale| {
        let is_own = catalogues.is_empty() || !catalogues.are_built_in();
        let mistake = tag::mistake_in(&matching::parse(tag).filter(|_| is_own)?)?;
        let path = Some(catalogue::path_of(tag)).filter(|path| source.files.contains_key(path));
        Some(Fault::in_file(path.as_ref().unwrap_or(tag), mistake))
    };
    template.locales.iter().filter_map(mistake).collect()
}

fn try_locale(source: &TemplateSource, template: &Template, locale: &Locale) -> Vec<Fault> {
    // One mistake fails most models, and the first says enough.
    let models = trial_models(template, &locale.tag);
    let mut found = models.into_iter().map(|(model, around)| try_model(source, template, model, around));
    found.find(|found| !found.is_empty()).unwrap_or_else(|| {
        let mut faults = try_without_required(template, &locale.tag);
        faults.extend(gaps::without_optional_values(source, template, locale));
        if template.needs.wording && template.holds() == Holds::Secret {
            faults.extend(plurals::missing(template, locale));
        }
        faults
    })
}

fn trial_models(template: &Template, tag: &str) -> Vec<(MailModel, Circumstances<'static>)> {
    let Variations { smallest, fullest, changed } = Variations::of(template, tag);
    let mut models = vec![(smallest, Circumstances::default()), (fullest.clone(), FULL_CIRCUMSTANCES)];
    models.extend(changed.into_iter().map(|model| (model, FULL_CIRCUMSTANCES)));
    if template.needs.wording {
        for name in UNUSUAL_NAMES {
            let mut model = fullest.clone();
            use_text(template, &mut model, name);
            models.push((model, FULL_CIRCUMSTANCES));
        }
        models.push((fullest.clone(), Circumstances { site_url: None, ..FULL_CIRCUMSTANCES }));
        models.push((fullest, Circumstances { only_newest_link: false, ..FULL_CIRCUMSTANCES }));
    }
    models
}

fn try_without_required(template: &Template, locale: &str) -> Vec<Fault> {
    let smallest = template.smallest_sample(locale);
    let is_accepted_without = |name: &&String| {
        let mut model = smallest.clone();
        model.variables.remove(*name);
        template.render(&model) != Err(RenderError::MissingVariable((*name).clone()))
    };
    let accepted = smallest.variables.keys().filter(is_accepted_without);
    accepted.map(|name| Fault::in_file(manifest::FILE, format!("a mail renders without `{name}`"))).collect()
}

fn try_model(
    source: &TemplateSource,
    template: &Template,
    mut model: MailModel,
    circumstances: Circumstances<'_>,
) -> Vec<Fault> {
    let tried = template.wording(&model, circumstances, Detail::Shown).and_then(|wording| {
        model.wording = wording;
        Ok(Trial::render(template, &model)?.faults())
    });
    tried.unwrap_or_else(|fault| {
        vec![
            at_own_sentence(&fault, source, &model)
                .unwrap_or_else(|| with_remedy(fault, source, template, &model)),
        ]
    })
}

/// For a built-in sentence that an editor has given a placeholder which is not always filled.
fn at_own_sentence(fault: &Fault, source: &TemplateSource, model: &MailModel) -> Option<Fault> {
    let (key, rest) = fault.message.split_once("the sentence `")?.1.split_once("` has ")?;
    let (placeholder, _) = rest.split_once(',')?;
    // If the built-in sentence has it too, the file that shows it is at fault.
    let built_in = Catalogues::built_in_english().sentence(source.kind, key)?.written();
    let remedy = match placeholder {
        _ if built_in.contains(placeholder) => return None,
        "{name}" => "not everyone gives a name, so only `greeting` can have it",
        _ => "remove it",
    };
    let message = format!("`{key}` has {placeholder}, and this mail has no such value every time; {remedy}");
    gaps::at_sentence(source, &model.locale, key, &message)
}

fn with_remedy(mut fault: Fault, source: &TemplateSource, template: &Template, model: &MailModel) -> Fault {
    // The engine's name for it says nothing to an editor.
    fault.message = fault.message.trim_start_matches("invalid operation: ").into();
    let is_undefined = |name: &str| fault.message.contains(&format!("`{name}` is undefined"));
    let locale = &model.locale;
    let kind = model.content.kind();
    let code = model.content.code().map(|_| &"code");
    let links = template.link_names().iter().filter(|_| model.content.link().is_some());
    let mut not_always_given = NOT_ALWAYS_GIVEN.into_iter().filter(|_| template.states_holds);
    let is_in_frame = fault.file == crate::FRAME && source.takes_frame();
    let remedy = if is_in_frame && fault.message.contains("` is undefined") && !fault.message.contains("`t.")
    {
        format!("this design can show {}", pasted::names_for(&fault.file, source, template))
    } else if let Some(name) = code.into_iter().chain(links).find(|name| is_undefined(name)) {
        fault.message = format!("`{name}` is a secret: only the bodies may hold it, never the subject");
        return fault;
    } else if let Some(name) = not_always_given.find(|name| is_undefined(name)) {
        format!("not every mail has it, so ask `{{% if {name} is defined %}}`")
    } else if fault.message.contains("has {name},") {
        "not everyone gives a name, so show it only after `{% if greeting_name %}`".to_owned()
    } else if fault.message.contains("has {variables.") {
        "declare it in manifest.toml, and show the sentence only if a request gives it".to_owned()
    } else if template.states_holds && fault.message.contains("this mail has no such value") {
        "show it only where the value `is defined`".to_owned()
    } else if fault.message.contains("`variables.") {
        "manifest.toml must declare it".to_owned()
    } else if is_undefined("t") {
        format!("add `languages = \"{NEWEST_BUILT_IN}\"` to manifest.toml, or a file languages/{locale}.toml")
    } else if fault.message.contains("`t.") {
        format!(
            "add it to languages/{locale}.toml for {kind} mail, or leave the language out with `only` in manifest.toml"
        )
    } else if is_undefined("duration") && template.shows_expiry(&model.content) {
        format!("word it in {locale}/duration.txt")
    } else if fault.message.contains("` is undefined") {
        format!("this mail can show {}", template.value_names())
    } else {
        return fault;
    };
    fault.message = format!("{}; {remedy}", fault.message);
    fault
}
