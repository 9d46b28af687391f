//! Language tags, collation, time zones, and the layouts recorded from Node.
//!
//! ICU4X has no patterns for most combinations of `Intl`'s options, and its CLDR data differs from Node's. So
//! date and number layouts are recorded from Node, by `tests/node/locales/record.js`.

use icu_collator::options::{AlternateHandling, CaseLevel, CollatorOptions, Strength};
use icu_collator::preferences::{CollationCaseFirst, CollationNumericOrdering};
use icu_collator::{Collator, CollatorPreferences};
use icu_locale_core::Locale;
use jiff::Timestamp;
use jiff::tz::{TimeZone, TimeZoneDatabase};
use rquickjs::function::Func;
use rquickjs::{Ctx, Function, Object, Result};
use serde::Deserialize;

use super::values::{Json, LossyString, OrThrow};

/// Lines of `section key key…: JSON`.
const RECORDED: &str = include_str!("../locales.txt");

pub(super) fn define<'js>(exports: &Object<'js>) -> Result<()> {
    let canonical_tag =
        |LossyString(tag)| Locale::try_from_str(&tag).ok().map(|tag| tag.to_string());
    exports.set("recorded", Func::from(recorded))?;
    exports.set("canonicalTag", Func::from(canonical_tag))?;
    exports.set("collator", Func::from(collator))?;
    exports.set("zoneName", Func::from(|LossyString(value)| zone_name(&value)))?;
    exports.set("offsetAt", Func::from(|LossyString(zone), time| offset_at(&zone, time)))
}

fn recorded(
    LossyString(section): LossyString,
    LossyString(key): LossyString,
) -> Option<&'static str> {
    RECORDED.lines().find_map(|line| {
        let (keys, json) = line.strip_prefix(&section)?.strip_prefix(' ')?.split_once(": ")?;
        keys.split(' ').any(|known| known.eq_ignore_ascii_case(&key)).then_some(json)
    })
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Collation {
    sensitivity: String,
    ignore_punctuation: bool,
    numeric: bool,
    case_first: String,
}

fn collator(
    ctx: Ctx<'_>,
    LossyString(tag): LossyString,
    Json(asked): Json<Collation>,
) -> Result<Function<'_>> {
    let mut preferences = CollatorPreferences::from(Locale::try_from_str(&tag).or_throw(&ctx)?);
    preferences.numeric_ordering = asked.numeric.then_some(CollationNumericOrdering::True);
    preferences.case_first = Some(match asked.case_first.as_str() {
        "upper" => CollationCaseFirst::Upper,
        "lower" => CollationCaseFirst::Lower,
        _ => CollationCaseFirst::False,
    });
    let mut options = CollatorOptions::default();
    options.alternate_handling = asked.ignore_punctuation.then_some(AlternateHandling::Shifted);
    options.case_level = (asked.sensitivity == "case").then_some(CaseLevel::On);
    options.strength = Some(match asked.sensitivity.as_str() {
        "base" | "case" => Strength::Primary,
        "accent" => Strength::Secondary,
        _ => Strength::Tertiary,
    });
    let collator = Collator::try_new(preferences, options).or_throw(&ctx)?;
    Function::new(ctx, move |LossyString(left), LossyString(right)| {
        collator.compare(&left, &right) as i32
    })
}

/// The name of the zone in a value of `TZ`, which may be the path of the zone's file. `None` if the value
/// means the system's zone, and that has no name.
fn zone_name(value: &str) -> Option<String> {
    let name = value.rsplit_once("/zoneinfo/").map_or(value, |(_, name)| name);
    match name.trim_start_matches(':').trim_start_matches("posix/").trim_start_matches("right/") {
        "" | "/etc/localtime" => {
            TimeZone::try_system().unwrap_or(TimeZone::UTC).iana_name().map(str::to_owned)
        }
        name => Some(name.into()),
    }
}

/// The UTC offset, in seconds, of a zone that is named as in `TZ`, even by a POSIX rule such as `JST-9`. As in
/// Node, the zones are compiled in, so no system tzdata is needed.
pub fn offset_at(zone: &str, milliseconds: f64) -> Option<i32> {
    let zone = match zone_name(zone) {
        Some(name) => {
            TimeZoneDatabase::bundled().get(&name).or_else(|_| TimeZone::posix(&name)).ok()?
        }
        None => TimeZone::system(),
    };
    let time = Timestamp::from_second((milliseconds / 1000.0).floor() as i64).ok()?;
    Some(zone.to_offset(time).seconds())
}
