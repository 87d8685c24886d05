//! How a locale writes times and numbers, from CLDR.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, RwLock};

use chrono::TimeDelta;
use icu_calendar::Iso;
use icu_calendar::cal::{Buddhist, Gregorian, Persian};
use icu_datetime::fieldsets::{YMDT, zone::SpecificLong};
use icu_datetime::options::TimePrecision;
use icu_datetime::{FixedCalendarDateTimeFormatter, NoCalendarFormatter};
use icu_decimal::DecimalFormatter;
use icu_locale::{LanguageIdentifier, LocaleDirectionality, langid};
use icu_plurals::{PluralCategory, PluralRules};
use icu_time::zone::{UtcOffset, ZoneNameTimestamp};
use icu_time::{DateTime, TimeZone, ZonedDateTime};
use onceword_contracts::Timestamp;

use super::zone::Zone;
use crate::catalogue::{Catalogues, Layer};
use crate::languages::Languages;
use crate::matching::{self, Kin};

const EVERY_LOCALE: &str = "CLDR's root locale stands in for any that it lacks";

/// What that root locale calls it.
const ROOT_JANUARY: &str = "M01";
/// By then every language has shown each plural category that a lifetime can have.
const MAX_COUNT: i64 = 200;

const MAX_RECENT_TIMES: usize = 32;

/// A zone, or `None` for UTC, and a minute since 1970.
type ZoneAndMinute = (Option<TimeZone>, i64);
type WriteTime = Box<dyn Fn(DateTime<Iso>) -> String + Send + Sync>;

/// Only the locales of versions get here, never a caller's wish, so it stays small.
static BY_TAG: LazyLock<RwLock<HashMap<String, Arc<Formats>>>> = LazyLock::new(RwLock::default);

pub(crate) struct Formats {
    pub right_to_left: bool,
    /// The built-in catalogue of this language, if there is one.
    pub built_in: Catalogues,
    /// Whether CLDR has its names of months.
    pub knows_dates: bool,
    plurals: PluralRules,
    numbers: DecimalFormatter,
    write_time: WriteTime,
    zone_names: NoCalendarFormatter<SpecificLong>,
    /// Under load, many mails expire in the same minute.
    recent_times: Mutex<Vec<(ZoneAndMinute, String)>>,
}

/// A macro, because each calendar is a type. That way only the data of these three is linked.
macro_rules! time_writer {
    ($id:expr, $calendar:ident) => {{
        let fields = YMDT::long().with_time_precision(TimePrecision::Minute);
        let formatter = FixedCalendarDateTimeFormatter::try_new($id.into(), fields).expect(EVERY_LOCALE);
        Box::new(move |DateTime { date, time }| {
            formatter.format(&DateTime { date: date.to_calendar($calendar), time }).to_string()
        })
    }};
}

impl Formats {
    pub fn of(tag: &str) -> Arc<Self> {
        if let Some(formats) = BY_TAG.read().unwrap().get(tag) {
            return formats.clone();
        }
        let formats = Arc::new(Self::new(tag, &matching::parse(tag).unwrap_or(langid!("en"))));
        BY_TAG.write().unwrap().entry(tag.to_owned()).or_insert(formats).clone()
    }

    fn new(tag: &str, id: &LanguageIdentifier) -> Self {
        let languages = Languages::newest().all.iter();
        let kin = Vec::from_iter(languages.filter_map(|language| Some((language, Kin::of(language.tag)?))));
        let nearest = matching::nearest(kin.iter().map(|(language, kin)| (*language, kin)), tag);
        let write_time: WriteTime = match id.language.as_str() {
            "fa" => time_writer!(id, Persian),
            "th" => time_writer!(id, Buddhist),
            _ => time_writer!(id, Gregorian),
        };
        let ZonedDateTime { date, time, .. } =
            ZonedDateTime::from_epoch_milliseconds_and_utc_offset(0, UtcOffset::zero());
        Self {
            right_to_left: LocaleDirectionality::new_extended().is_right_to_left(id),
            built_in: Catalogues(nearest.map(Layer::BuiltIn).into_iter().collect()),
            plurals: PluralRules::try_new_cardinal(id.into()).expect(EVERY_LOCALE),
            numbers: DecimalFormatter::try_new(id.into(), Default::default()).expect(EVERY_LOCALE),
            knows_dates: !write_time(DateTime { date, time }).contains(ROOT_JANUARY),
            write_time,
            zone_names: NoCalendarFormatter::try_new(id.into(), SpecificLong).expect(EVERY_LOCALE),
            recent_times: Mutex::default(),
        }
    }

    /// Rounded down to the minute.
    pub(super) fn time(&self, at: Timestamp, zone: Option<&Zone>) -> String {
        let key = (zone.map(|zone| zone.id), at.timestamp().div_euclid(60));
        // Zones that CLDR does not know yet share one id.
        if key.0.is_some_and(TimeZone::is_unknown) {
            return self.word_time(at, zone);
        }
        let mut recent = self.recent_times.lock().unwrap();
        if let Some((_, time)) = recent.iter().find(|(known, _)| *known == key) {
            return time.clone();
        }
        let time = self.word_time(at, zone);
        recent.truncate(MAX_RECENT_TIMES - 1);
        recent.insert(0, (key, time.clone()));
        time
    }

    /// The zone comes last: ICU4X would put it inside a phrase such as Hindi's "at 6 o'clock".
    fn word_time(&self, at: Timestamp, zone: Option<&Zone>) -> String {
        let offset = UtcOffset::try_from_seconds(zone.map_or(0, |zone| zone.offset_seconds(at)));
        let offset = offset.unwrap_or_default();
        let ZonedDateTime { date, time, .. } =
            ZonedDateTime::from_epoch_milliseconds_and_utc_offset(at.timestamp_millis(), offset);
        let time = match self.knows_dates {
            true => (self.write_time)(DateTime { date, time }),
            false => {
                (at + TimeDelta::seconds(offset.to_seconds().into())).format("%Y-%m-%d %H:%M").to_string()
            }
        };
        let Some(zone) = zone else { return time + " UTC" };

        let moment = ZoneNameTimestamp::from_epoch_seconds(at.timestamp());
        let name =
            self.zone_names.format(&zone.id.with_offset(Some(offset)).with_zone_name_timestamp(moment));
        let name = name.to_string();
        if name.ends_with(')') { format!("{time} {name}") } else { format!("{time} ({name})") }
    }

    pub fn number(&self, count: i64) -> String {
        self.numbers.format(&count.into()).to_string()
    }

    /// Each plural category of the language, with the least count that has it.
    pub fn plural_examples(&self) -> Vec<(&'static str, i64)> {
        let mut examples: Vec<(&str, i64)> = Vec::new();
        for count in 0..=MAX_COUNT {
            let category = self.plural(count);
            match examples.iter_mut().find(|(known, _)| *known == category) {
                // No mail says "0 minutes", so that is a poor example.
                Some((_, example @ 0)) => *example = count,
                Some(_) => {}
                None => examples.push((category, count)),
            }
        }
        examples.sort_by_key(|(_, count)| *count);
        examples
    }

    pub fn plural(&self, count: i64) -> &'static str {
        match self.plurals.category_for(count) {
            PluralCategory::Zero => "zero",
            PluralCategory::One => "one",
            PluralCategory::Two => "two",
            PluralCategory::Few => "few",
            PluralCategory::Many => "many",
            PluralCategory::Other => "other",
        }
    }
}
