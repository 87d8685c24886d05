//! A draft: one new version for every kind of mail that it changes.

use chrono::TimeDelta;
use onceword_contracts::MailKind;
use onceword_publishing::built_in_templates;
use onceword_settings::AppSettings;
use onceword_settings::ConsoleRole::Editor;
use onceword_store::Connection;
use onceword_store::console::drafts::{self, Authors, DraftRow};
use onceword_store::console::log::{self, NewEntry};
use onceword_templates::{Fault, TemplateSource};
use uuid::Uuid;

use super::approval::Approval;
use crate::error::{PageError, Result};
use crate::visit::Visit;

/// One person's saves of one draft share an entry in the log for this long, while nothing else is logged.
const ONE_SITTING: TimeDelta = TimeDelta::minutes(10);
const TRIES: usize = 5;

pub struct Draft {
    pub id: Uuid,
    pub app: AppSettings,
    pub name: String,
    pub revision: i32,
    pub approval: Approval,
    /// Every kind of mail that the application has. Never empty.
    pub mails: Vec<Mail>,
    /// Since it was read.
    pub is_edited: bool,
}

pub struct Mail {
    /// What it was copied from. Until it is changed, that is the live version.
    pub base: TemplateSource,
    pub changed: Option<TemplateSource>,
    /// A draft that changes nothing yet has one row without files.
    pub row: Option<Uuid>,
}

impl Mail {
    pub fn kind(&self) -> MailKind {
        self.base.kind
    }

    pub fn source(&self) -> &TemplateSource {
        self.changed.as_ref().unwrap_or(&self.base)
    }
}

impl Draft {
    /// It stays locked until the transaction ends.
    pub fn read(visit: &Visit, conn: &mut Connection, id: &str) -> Result<Self> {
        visit.apps(Editor)?;
        let rows = drafts::lock(conn, id.parse().map_err(|_| PageError::NotFound)?)?;
        let (first, _) = rows.first().ok_or(PageError::NotFound)?;
        let app = visit.app(Editor, first.app.as_str())?.clone();
        let mut approval = Approval::default();
        let mut mails = Vec::new();
        for kind in onceword_publishing::kinds(conn, &app.name)? {
            let stored = rows.iter().find(|(row, _)| row.kind == kind);
            let with_files = stored.filter(|(_, files)| !files.is_empty());
            let changed = with_files.map(|(row, files)| TemplateSource {
                kind,
                version: row.version.clone(),
                files: files.clone(),
            });
            let base = match with_files {
                Some((row, _)) => built_in_templates::find(conn, &app.name, kind, &row.base_version)?,
                None => onceword_publishing::live(conn, &app.name, kind)?,
            };
            if let Some((row, _)) = stored {
                approval.add_row(row, changed.as_ref().map(TemplateSource::digest).as_deref());
            }
            mails.extend(base.map(|base| Mail { base, changed, row: stored.map(|(row, _)| row.id) }));
        }
        if mails.is_empty() {
            return Err(PageError::NotFound);
        }
        let revision = rows.iter().map(|(row, _)| row.revision).max().unwrap_or_default();
        Ok(Self {
            id: first.id,
            app,
            name: first.version.clone(),
            revision,
            approval,
            mails,
            is_edited: false,
        })
    }

    pub async fn load(visit: &Visit, id: &str) -> Result<Self> {
        let id = id.to_owned();
        visit.transaction("read draft", move |visit, conn| Self::read(visit, conn, &id)).await
    }

    /// Runs `change` outside any transaction, and again if somebody else has saved meanwhile.
    pub async fn change<T: Send + 'static>(
        visit: &Visit,
        id: &str,
        change: impl Fn(&Visit, &mut Self) -> Result<T> + Clone + Send + 'static,
    ) -> Result<(Self, T)> {
        for _ in 0..TRIES {
            let mut draft = Self::load(visit, id).await?;
            let change = change.clone();
            let changed =
                visit.compute(move |visit| change(visit, &mut draft).map(|outcome| (draft, outcome)));
            let (mut draft, outcome) = changed.await?;
            if !draft.is_edited {
                return Ok((draft, outcome));
            }
            let store =
                move |visit: &Visit, conn: &mut _| Ok(draft.store_change(visit, conn)?.then_some(draft));
            if let Some(draft) = visit.transaction("save draft", store).await? {
                return Ok((draft, outcome));
            }
        }
        Err(PageError::Conflict("Others are saving this draft all the time. Try again.".into()))
    }

    /// False if the draft is no longer the one that was read.
    fn store_change(&mut self, visit: &Visit, conn: &mut Connection) -> Result<bool> {
        let stored = Self::read(visit, conn, &self.id.to_string())?;
        if stored.revision != self.revision {
            return Ok(false);
        }
        self.revision += 1;
        // An approval does not count as a revision.
        self.approval = stored.approval;
        self.approval.note_change(&visit.person);
        self.store(conn)?;
        let log_entry = self.log_entry(visit, "changed the draft", "");
        let now = onceword_store::now(conn)?;
        if log::newest(conn)?
            .is_none_or(|newest| newest.log_entry != log_entry || now - newest.at > ONE_SITTING)
        {
            log::append(conn, &log_entry)?;
        }
        Ok(true)
    }

    pub fn store(&self, conn: &mut Connection) -> Result<()> {
        let changed_at = onceword_store::now(conn)?;
        let Approval { authors, accounts, unapproved, approved_by } = &self.approval;
        for mail in self.mails.iter().filter(|mail| mail.changed.is_some() || mail.row.is_some()) {
            let is_approved = approved_by.is_some() && self.approval.is_complete();
            let row = DraftRow {
                id: mail.row.unwrap_or_else(Uuid::now_v7),
                app: self.app.name.clone(),
                kind: mail.kind(),
                version: self.name.clone(),
                base_version: mail.base.version.clone(),
                revision: self.revision,
                authors: authors.clone(),
                author_accounts: accounts.clone(),
                unapproved: Authors(unapproved.clone()),
                approved_by: approved_by.clone(),
                approved_digest: is_approved.then(|| mail.source().digest()),
                changed_at,
            };
            drafts::save(conn, &row, &mail.changed.as_ref().map(|it| it.files.clone()).unwrap_or_default())?;
        }
        Ok(())
    }

    /// Changes all of the mails that are meant, or none.
    pub fn edit(
        &mut self,
        is_meant: impl Fn(&Mail) -> bool,
        change: impl Fn(&mut TemplateSource) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let mut edits = Vec::new();
        for mail in self.mails.iter_mut().filter(|mail| is_meant(mail)) {
            let before = mail.changed.clone().map_or_else(|| mail.base.renamed(&self.name), Ok)?;
            let mut after = before.clone();
            change(&mut after)?;
            edits.extend((after != before).then_some((mail, after)));
        }
        self.is_edited |= !edits.is_empty();
        edits.into_iter().for_each(|(mail, after)| mail.changed = Some(after));
        Ok(())
    }

    /// That kind, or else the first that is changed.
    pub fn mail(&self, kind: Option<MailKind>) -> &Mail {
        let chosen = self.mails.iter().find(|mail| Some(mail.kind()) == kind);
        chosen.or(self.mails.iter().find(|mail| mail.changed.is_some())).unwrap_or(&self.mails[0])
    }

    /// Each with its base.
    pub fn changed(&self) -> impl Iterator<Item = (&TemplateSource, &TemplateSource)> {
        self.mails.iter().filter_map(|mail| Some((mail.changed.as_ref()?, &mail.base)))
    }

    /// Stands for the whole content.
    pub fn digest(&self) -> String {
        Vec::from_iter(self.changed().map(|(source, _)| source.digest())).join(" ")
    }

    /// Who may have made a change that this person's page does not show.
    pub fn changer(&self, visit: &Visit) -> String {
        let authors = &self.approval.authors;
        match authors.iter().rfind(|name| **name != visit.person.name) {
            Some(other) if Some(other) == authors.last() => other.clone(),
            Some(other) => format!("{other}, or you in another tab,"),
            None => "You, in another tab,".into(),
        }
    }

    /// For a step that cannot be undone, on a page that showed `revision`.
    pub fn require_seen(&self, visit: &Visit, revision: i32) -> Result<()> {
        if revision == self.revision {
            return Ok(());
        }
        let who = self.changer(visit);
        Err(PageError::Conflict(format!(
            "{who} changed this draft after your page was loaded. Go back, reload, and look at that work first."
        )))
    }

    pub fn path(&self) -> String {
        format!("/drafts/{}", self.id)
    }

    pub fn log_entry(&self, visit: &Visit, action: &str, more: &str) -> NewEntry {
        visit.log_entry(Editor, Some(&self.app.name), action, format!("{}{more}", self.name))
    }
}
