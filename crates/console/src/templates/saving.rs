//! Storing what the editor's page sends. Its script saves while the editor types.

use std::collections::BTreeMap;

use actix_web::http::header::ACCEPT;
use actix_web::web::Path;
use actix_web::{HttpRequest, HttpResponse};
use askama::Template;
use onceword_contracts::{MailKind, text_enum};
use onceword_templates::language_tag;
use serde::{Deserialize, Serialize};

use super::draft::{Draft, Mail};
use super::fields::{Field, mark_of};
use super::findings::Findings;
use super::view::{Preview, Tab, View};
use crate::error::{PageError, Result};
use crate::format::Text;
use crate::page::{see_other, with_query};
use crate::visit::Visit;

/// More than the longest page has.
const MAX_FIELDS: usize = 1000;

struct Edit {
    field: Field,
    typed: String,
    /// The mark of the text that was typed over.
    was: Option<String>,
}

#[derive(Serialize)]
#[serde(tag = "outcome", rename_all = "snake_case")]
enum Outcome {
    Saved {
        was: String,
    },
    Refused {
        why: String,
    },
    /// Somebody else's text stays, until the editor chooses.
    Conflict {
        why: String,
        theirs: String,
        was: String,
    },
}

/// For the script.
#[derive(Serialize)]
struct Saved {
    /// `None` if the save changed nothing.
    revision: Option<i32>,
    subject: String,
    /// By the field's name.
    outcomes: BTreeMap<String, Outcome>,
    /// HTML, by the field's name.
    faults: BTreeMap<String, String>,
    passes: bool,
    /// HTML.
    findings: String,
}

#[derive(Deserialize)]
struct PreviewForm {
    /// The mail in the preview, if that is not the page's own.
    shown: Option<MailKind>,
}

fn edits(visit: &Visit) -> Result<Vec<Edit>> {
    let form: BTreeMap<String, String> = visit.form()?;
    let edit = |(name, typed): (&String, &String)| {
        Some(Edit {
            field: name.parse().ok()?,
            typed: typed.clone(),
            was: form.get(&format!("was:{name}")).cloned(),
        })
    };
    let edits = Vec::from_iter(form.iter().filter_map(edit));
    if edits.len() > MAX_FIELDS {
        Err(PageError::Invalid(format!("A form has at most {MAX_FIELDS} fields.")))
    } else {
        Ok(edits)
    }
}

impl Edit {
    /// Doing it twice changes nothing more, so the script repeats a save whose answer was lost.
    fn apply(&self, visit: &Visit, draft: &mut Draft, view: &View) -> Result<Outcome, String> {
        let text = self.field.read(&self.typed)?;
        let gone = "this is no longer part of the draft; copy your text, and reload";
        let current = self.field.text(draft, view).ok_or(gone)?;
        let [was, mark] = [&current, &text].map(|text| mark_of(text));
        match &self.was {
            // A page without its script sends the untouched fields too.
            Some(seen) if *seen == mark => return Ok(Outcome::Saved { was: mark }),
            Some(seen) if *seen != was && text != current => {
                let who = draft.changer(visit);
                return Ok(Outcome::Conflict {
                    why: format!("{who} changed this meanwhile."),
                    theirs: current,
                    was,
                });
            }
            _ => self.field.write(draft, view, &text)?,
        }
        // A colour or a moved sentence may be kept in another form.
        Ok(Outcome::Saved { was: self.field.text(draft, view).map_or(mark, |kept| mark_of(&kept)) })
    }
}

pub async fn save(visit: Visit, id: Path<String>, request: HttpRequest) -> Result<HttpResponse> {
    let changed = Draft::change(&visit, &id, |visit, draft| {
        let mut view: View = visit.form()?;
        view.kind = Some(draft.mail(view.kind).kind());
        let outcome = |edit: Edit| {
            let outcome = edit.apply(visit, draft, &view);
            (edit, outcome.unwrap_or_else(|why| Outcome::Refused { why: format!("{}.", why.capitalized()) }))
        };
        let outcomes = Vec::from_iter(edits(visit)?.into_iter().map(outcome));
        Ok((view, outcomes))
    });
    let (draft, (view, outcomes)) = changed.await?;
    if request.headers().get(ACCEPT).is_none_or(|accepted| accepted != "application/json") {
        return without_script(&draft, &view, &outcomes);
    }
    let saved = visit.compute(move |visit| {
        let findings = Findings::of(&draft, visit.console.settings.console.root(), Some(&view.locale));
        let source = draft.mail(visit.form::<PreviewForm>()?.shown.or(view.kind)).completed();
        Ok(Saved {
            revision: draft.is_edited.then_some(draft.revision),
            outcomes: outcomes.into_iter().map(|(edit, outcome)| (edit.field.to_string(), outcome)).collect(),
            faults: findings
                .at_fields(&view)
                .into_iter()
                .map(|(field, fault)| (field.to_string(), fault.readable().to_string()))
                .collect(),
            passes: findings.faults.is_empty(),
            findings: findings.render()?,
            subject: Preview::new(draft.path(), view, &source, &draft.app).subject,
        })
    });
    Ok(HttpResponse::Ok().json(saved.await?))
}

fn without_script(draft: &Draft, view: &View, outcomes: &[(Edit, Outcome)]) -> Result<HttpResponse> {
    let unsaved = |(edit, outcome): &(Edit, Outcome)| match outcome {
        Outcome::Saved { .. } => None,
        Outcome::Refused { why } | Outcome::Conflict { why, .. } => {
            Some(format!("{why} You typed:\n{:.2000}", edit.typed))
        }
    };
    let unsaved = Vec::from_iter(outcomes.iter().filter_map(unsaved)).join("\n\n");
    match outcomes.iter().any(|(_, outcome)| matches!(outcome, Outcome::Conflict { .. })) {
        _ if unsaved.is_empty() => Ok(see_other(&view.at(&draft.path()))),
        true => Err(PageError::Conflict(unsaved)),
        false => Err(PageError::Invalid(unsaved)),
    }
}

text_enum! {
    enum Action {
        AddLanguage = "add-language",
        RemoveLanguage = "remove-language",
        KeepOneLanguage = "keep-one-language",
        MoveToNewestForm = "move-to-newest-form",
        AddFile = "add-file",
        DeleteFile = "delete-file",
    }
}

#[derive(Clone, Deserialize)]
struct ChangeForm {
    action: Action,
    /// The language or the file.
    #[serde(default)]
    which: String,
    /// Of the page's kind of mail alone.
    #[serde(default)]
    only: bool,
    revision: i32,
}

/// Any change other than of a field's text.
pub async fn change(visit: Visit, id: Path<String>) -> Result<HttpResponse> {
    let changed = Draft::change(&visit, &id, |visit, draft| {
        let form: ChangeForm = visit.form()?;
        let view: View = visit.form()?;
        let view = View { kind: Some(draft.mail(view.kind).kind()), ..view };
        let next = match (form.action, language_tag(&form.which)) {
            (Action::AddLanguage, Err(_)) => {
                let typed = format!("{:.40}", form.which);
                let refused = [view.pairs(), vec![("language", typed.as_str())]].concat();
                return Ok(with_query(&draft.path(), &refused));
            }
            (Action::AddLanguage, Ok(tag)) => add_language(draft, view, &form, tag)?,
            _ => restructure(draft, view, &form)?,
        };
        // These remove work, which must not be a colleague's that the page did not show.
        if draft.is_edited && ![Action::AddLanguage, Action::AddFile].contains(&form.action) {
            draft.require_seen(visit, form.revision)?;
        }
        Ok(next.at(&draft.path()))
    });
    Ok(see_other(&changed.await?.1))
}

impl ChangeForm {
    fn reaches(&self, mail: &Mail, chosen: Option<MailKind>) -> bool {
        let is_of_one = self.only || [Action::AddFile, Action::DeleteFile].contains(&self.action);
        !is_of_one || Some(mail.kind()) == chosen
    }
}

fn add_language(draft: &mut Draft, view: View, form: &ChangeForm, tag: String) -> Result<View> {
    let takes_it = |mail: &Mail| form.reaches(mail, view.kind) && mail.source().has_catalogues();
    let first =
        [draft.mail(view.kind)].into_iter().chain(&draft.mails).find(|mail| takes_it(mail)).map(Mail::kind);
    let older =
        || PageError::Conflict("This mail is of an older form. Bring it to the newest form first.".into());
    let kind = first.ok_or_else(older)?;
    draft.edit(takes_it, |source| source.add_language(&tag)).map_err(refusal)?;
    Ok(View { kind: Some(kind), locale: tag, all: !form.only, ..view.in_tab(Tab::Wording) })
}

fn restructure(draft: &mut Draft, view: View, form: &ChangeForm) -> Result<View> {
    let which = form.which.trim();
    let edited = draft.edit(
        |mail| form.reaches(mail, view.kind),
        |source| match form.action {
            Action::RemoveLanguage => source.keep_languages(|tag| tag != which),
            Action::KeepOneLanguage => source.keep_languages(|tag| tag == which),
            Action::MoveToNewestForm if source.is_of_older_form() => source.move_to_newest_form(),
            Action::AddFile if !source.files.contains_key(which) => source.set_file(which, ""),
            Action::DeleteFile => {
                source.files.retain(|path, _| path != which || path == "manifest.toml");
                Ok(())
            }
            _ => Ok(()),
        },
    );
    edited.map_err(refusal)?;
    Ok(if form.action == Action::AddFile { View { file: which.to_owned(), ..view } } else { view })
}

fn refusal(fault: onceword_templates::Fault) -> PageError {
    PageError::Invalid(format!("Check what you typed: {fault}."))
}
