//! Time zones, from the IANA database in the program. The host's may be missing or old.

use icu_time::TimeZoneInfo;
use icu_time::zone::iana::IanaParserExtended;
use icu_time::zone::{IanaParser, WindowsParser};
use jiff::tz::TimeZoneDatabase;
use onceword_contracts::Timestamp;

/// Whether this is an IANA name, in any letter case, or a Windows name.
pub fn is_time_zone(name: &str) -> bool {
    rules_of(name).is_some()
}

fn rules_of(name: &str) -> Option<jiff::tz::TimeZone> {
    let (database, name) = (TimeZoneDatabase::bundled(), name.trim());
    database.get(name).ok().or_else(|| {
        let id = WindowsParser::new().parse(name, None)?;
        database.get(IanaParserExtended::new().iter().find(|known| known.time_zone == id)?.canonical).ok()
    })
}

pub(super) struct Zone {
    rules: jiff::tz::TimeZone,
    /// What CLDR has names for.
    pub id: icu_time::TimeZone,
}

impl Zone {
    /// `None` for UTC, and for a name that is unknown.
    pub fn named(name: &str) -> Option<Self> {
        let rules = rules_of(name)?;
        let id = IanaParser::new().parse(rules.iana_name()?);
        (id != TimeZoneInfo::utc().id()).then_some(Self { rules, id })
    }

    pub fn offset_seconds(&self, at: Timestamp) -> i32 {
        jiff::Timestamp::from_second(at.timestamp()).map_or(0, |at| self.rules.to_offset(at).seconds())
    }
}
