//! Words what depends on the reader, before the model is sealed. Only this needs CLDR and the time zones.

mod formats;
pub(crate) mod plain_text;
mod zone;

use minijinja::Value;
use onceword_contracts::{Holds, MailModel, Wording};

pub(crate) use self::formats::Formats;
use self::zone::Zone;
pub use self::zone::is_time_zone;
use crate::engine::Detail;
use crate::lifetime::Lifetime;
use crate::locale::Locale;
use crate::{Fault, RenderError, Template};

/// What a mail may tell its reader, beyond its model.
#[derive(Debug, Clone, Copy, Default)]
pub struct Circumstances<'a> {
    /// An IANA name, in any letter case. An unknown one means UTC.
    pub time_zone: Option<&'a str>,
    pub site_url: Option<&'a str>,
    /// True for a reset link that Onceword issued, which ends the earlier ones. Any other is a caller's.
    pub only_newest_link: bool,
    /// Then even a version without `holds` leaves out the variables that could become a link.
    pub distrusts_variables: bool,
}

impl Template {
    /// Gives the model this version's own brand and `wording`, if it has any, and leaves out the variables that
    /// could become a link. Call it last, before rendering.
    pub fn localize(
        &self,
        model: &mut MailModel,
        circumstances: Circumstances<'_>,
    ) -> Result<(), RenderError> {
        if self.states_holds || circumstances.distrusts_variables {
            self.leave_out_links(&mut model.variables)?;
        }
        self.brand.apply_to(&mut model.brand);
        let wording = self.wording(model, circumstances, Detail::Hidden);
        model.wording = wording.map_err(|fault| RenderError::Failed(fault.to_string()))?;
        Ok(())
    }

    pub(crate) fn wording(
        &self,
        model: &MailModel,
        circumstances: Circumstances<'_>,
        detail: Detail,
    ) -> Result<Option<Wording>, Fault> {
        if !self.needs.wording {
            return Ok(None);
        }
        let locale = self.locale_of(model);
        let formats = Formats::of(&locale.tag);
        let zone = circumstances.time_zone.and_then(Zone::named);
        let time = |at| formats.time(at, zone.as_ref());
        let expires = self.shows_expiry(&model.content);
        let exact = model.expires_at - model.requested_at;
        let is_callers = !self.kind().has_own_code() && !circumstances.only_newest_link;
        let lifetime = if is_callers { Lifetime::as_meant(exact) } else { Lifetime::rounded_down(exact) };
        Ok(Some(Wording {
            right_to_left: formats.right_to_left,
            requested_at: (self.holds() != Holds::Secret || self.needs.local_requested_at)
                .then(|| time(model.requested_at)),
            expires_at: expires.then(|| time(model.expires_at)),
            duration: if expires { self.duration(locale, &formats, lifetime, detail)? } else { None },
            greeting_name: model.variables.get("name").and_then(|it| plain_text::to_greet(it.expose())),
            site_url: circumstances.site_url.map(str::to_owned),
            only_newest_link: circumstances.only_newest_link,
        }))
    }

    /// From the locale's `duration.txt`, else its catalogues, else the built-in catalogue of its language.
    pub(crate) fn duration(
        &self,
        locale: &Locale,
        formats: &Formats,
        lifetime: Lifetime,
        detail: Detail,
    ) -> Result<Option<String>, Fault> {
        let plural = formats.plural(lifetime.count);
        if let Some(file) = &locale.duration {
            let values = Value::from_pairs(lifetime.values().into_iter().chain([("plural", plural.into())]));
            return Ok(Some(self.render_file(file, values, detail)?.trim().to_owned()));
        }
        let pattern = [&locale.catalogues, &formats.built_in]
            .into_iter()
            .find_map(|it| it.duration(lifetime.unit, plural));
        Ok(pattern.map(|pattern| pattern.with_count(&formats.number(lifetime.count))))
    }
}
