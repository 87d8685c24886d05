//! Instants and lifetimes. An error is the rule that the text breaks, and never repeats the text.

use std::ops::Range;

use chrono::DateTime;
use jiff::tz::TimeZoneDatabase;
use jiff::{Span, SpanRelativeTo, Unit, civil};
use onceword_contracts::Timestamp;

/// From 2001 to 2286. The same years in milliseconds do not overlap it, and a lifetime is far below it.
const UNIX_SECONDS: Range<f64> = 1e9..1e10;

const PRINTED_FORMATS: [&str; 5] = [
    "%FT%T%.f %z",
    "%F %T%.f %z",
    // Mail and HTTP
    "%a, %d %b %Y %T %z",
    // Java's `Date`
    "%a %b %d %T %z %Y",
    // JavaScript's `Date`
    "%a %b %d %Y %T %z",
];

type Read<T> = Result<T, &'static str>;

/// Rounded down to the microseconds that the database keeps.
pub fn instant(typed: &str) -> Read<Timestamp> {
    let typed = typed.trim();
    let microseconds = if let Some(microseconds) = iso_8601(typed).or_else(|| printed(typed)) {
        microseconds
    } else if let Ok(number) = dotnet_milliseconds(typed).unwrap_or(typed).parse() {
        since_1970(number)?
    } else {
        in_named_zone(typed)?
    };
    Timestamp::from_timestamp_micros(microseconds).ok_or("is out of range")
}

/// RFC 3339 is read by chrono, which gave stored fingerprints their leap seconds and long fractions.
fn iso_8601(typed: &str) -> Option<i64> {
    let rfc_3339 = DateTime::parse_from_rfc3339(typed).map(|instant| instant.timestamp_micros());
    rfc_3339.or_else(|_| typed.parse().map(jiff::Timestamp::as_microsecond)).ok()
}

fn printed(typed: &str) -> Option<i64> {
    // After the offset, JavaScript adds the zone's name in brackets, and Go adds it bare.
    let typed = typed.split(" (").next()?;
    let typed = match Vec::from_iter(typed.splitn(4, ' '))[..] {
        [date, time, offset, _] if offset.starts_with(['+', '-']) => format!("{date} {time} {offset}"),
        _ => typed.replace("GMT", "UTC").replace("UTC+", "+").replace("UTC-", "-").replace("UTC", "+0000"),
    };
    let parsed = PRINTED_FORMATS.iter().find_map(|format| DateTime::parse_from_str(&typed, format).ok());
    parsed.map(|instant| instant.timestamp_micros())
}

/// Of `/Date(1894699800000+0100)/`, whose offset does not move the instant.
fn dotnet_milliseconds(typed: &str) -> Option<&str> {
    typed.strip_prefix("/Date(")?.strip_suffix(")/")?.split(['+', '-']).next()
}

fn since_1970(number: f64) -> Read<i64> {
    let seconds = [number, number / 1e3].into_iter().find(|seconds| UNIX_SECONDS.contains(seconds));
    let microseconds = seconds.map(|seconds| (seconds * 1e6).round() as i64);
    microseconds.ok_or("as a number, must be the seconds or milliseconds since 1970")
}

/// Such as `2030-01-15 10:30:00 Europe/Berlin`. As the last form tried, it says why a text fits none.
fn in_named_zone(typed: &str) -> Read<i64> {
    const EXPECTED: &str = "must be a time with an offset, such as 2030-01-31T12:00:00Z";
    if typed.parse::<civil::DateTime>().is_ok() {
        return Err("has no offset, so it could be in any time zone; add one, or Z for UTC");
    }
    let (time, zone) = typed.rsplit_once(' ').ok_or(EXPECTED)?;
    let is_upper_case = zone.bytes().all(|letter| letter.is_ascii_uppercase());
    if is_upper_case && zone.ends_with('T') && zone != "GMT" {
        return Err(
            "has a zone's abbreviation, which several zones may share; give an offset such as +01:00",
        );
    }
    let time: civil::DateTime = time.parse().or(Err(EXPECTED))?;
    let zone = TimeZoneDatabase::bundled().get(zone).or(Err(EXPECTED))?;
    let instant = zone.to_ambiguous_timestamp(time).unambiguous();
    instant
        .map(jiff::Timestamp::as_microsecond)
        .or(Err("falls where the zone's clocks change; give an offset"))
}

/// A number, or a duration as ISO 8601, Go, Python or .NET writes it. Months have no fixed length.
pub fn seconds(typed: &str) -> Read<f64> {
    let typed = typed.trim();
    // .NET's `1.02:00:00` begins with days.
    let with_days = typed.split_once('.').filter(|(_, time)| time.contains(':'));
    let duration = with_days.map_or(typed.to_owned(), |(days, time)| format!("{days}d {time}"));
    let total = |span: Span| span.total((Unit::Second, SpanRelativeTo::days_are_24_hours())).ok();
    let seconds = typed.parse().ok().or_else(|| total(duration.parse().ok()?));
    seconds
        .filter(|seconds| seconds.is_finite())
        .ok_or("must be seconds, or a duration such as PT10M, 10m or 00:10:00, without months or years")
}
