//! Text as a value of a type. Whatever would lose part of the value is refused, but for rounding a
//! decimal.

use arrow::compute::kernels::cast_utils::{parse_decimal, string_to_datetime};
use arrow::datatypes::{Decimal256Type, i256};
use atoll_types::datetime::Zone;
use chrono::{FixedOffset, NaiveDate, TimeZone, Utc};

pub(crate) fn boolean(text: &str) -> Option<bool> {
    [false, true]
        .into_iter()
        .find(|value| text.eq_ignore_ascii_case(if *value { "true" } else { "false" }))
}

/// Also takes `3.0`, which is how a whole number comes out of a column that has gaps in pandas.
pub(crate) fn integer<T: std::str::FromStr>(text: &str) -> Option<T> {
    text.parse().ok().or_else(|| {
        let (whole, fraction) = text.split_once('.')?;
        fraction.bytes().all(|digit| digit == b'0').then(|| whole.parse().ok())?
    })
}

pub(crate) fn float<T: std::str::FromStr + Into<f64> + Copy>(text: &str) -> Option<T> {
    let overflowed =
        |value: f64| value.is_infinite() && text.bytes().any(|byte| byte.is_ascii_digit());
    text.parse::<T>().ok().filter(|&value| !overflowed(value.into()))
}

/// NaN or an infinity, as Spark, Python, R and Java write them. `Nan` is left out, since it is a
/// name.
pub(crate) fn is_not_finite(text: &str) -> bool {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    matches!(unsigned, "NaN" | "nan" | "Inf" | "inf" | "INF" | "Infinity" | "infinity")
}

/// Whether a number is written out in full and lies beyond 2^53, past which a DOUBLE skips whole
/// numbers.
pub(crate) fn is_long(text: &str) -> bool {
    let whole = || text.trim_start_matches(['-', '+']).split('.').next().unwrap_or_default();
    text.len() >= 16
        && !text.contains(['e', 'E'])
        && whole()
            .parse::<u64>()
            .map_or(whole().len() >= 20, |whole| whole > 1 << f64::MANTISSA_DIGITS)
}

/// Rounds half up, as a cast does.
pub(crate) fn decimal(text: &str, precision: u8, scale: i8) -> Option<i128> {
    if text.len() > 70 || !text.bytes().any(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let tenfold = parse_decimal::<Decimal256Type>(text, 76, scale + 1).ok()?;
    let half = i256::from(if tenfold.is_negative() { -5 } else { 5 });
    let rounded = tenfold.checked_add(half)?.checked_div(10.into())?.to_i128()?;
    (rounded.unsigned_abs() < 10u128.pow(precision.into())).then_some(rounded)
}

/// `2024-03-25`, as days since 1970.
pub(crate) fn date(text: &str) -> Option<i32> {
    let [_, _, _, _, b'-', _, _, b'-', _, _] = text.as_bytes() else { return None };
    let number = |range| {
        text.get(range).filter(|part: &&str| part.bytes().all(|b| b.is_ascii_digit()))?.parse().ok()
    };
    let day = NaiveDate::from_ymd_opt(number(0..4)? as i32, number(5..7)?, number(8..10)?)?;
    Some(day.to_epoch_days())
}

/// As microseconds since 1970. Without an offset it is in UTC, and the seconds may be left out.
pub(crate) fn timestamp(text: &str) -> Option<i64> {
    timestamp_at(&Utc, text)
}

/// Like [`timestamp`], but without an offset it is in this zone.
pub(crate) fn timestamp_in(zone: Zone, text: &str) -> Option<i64> {
    let in_utc = timestamp(text)?;
    let has_offset = timestamp_at(&FixedOffset::east_opt(3600)?, text) == Some(in_utc);
    if has_offset { Some(in_utc) } else { zone.to_utc(in_utc) }
}

fn timestamp_at(usual: &impl TimeZone, text: &str) -> Option<i64> {
    date(text.get(..10)?)?;
    let time = match text.len() {
        16 => string_to_datetime(usual, &format!("{text}:00")),
        _ => string_to_datetime(usual, text),
    };
    time.ok().map(|time| time.timestamp_micros())
}

/// Whether reading it as a number would drop something: the zeros of `007`, the sign of `+49`, or
/// digits.
pub(crate) fn is_more_than_a_number(text: &str, most_digits: usize) -> bool {
    let significant = || {
        let mantissa = text.bytes().take_while(|byte| !byte.eq_ignore_ascii_case(&b'e'));
        mantissa.filter(u8::is_ascii_digit).skip_while(|&digit| digit == b'0').count()
    };
    matches!(
        text.as_bytes(),
        [b'+', b'0'..=b'9' | b'.', ..] | [b'0', b'0'..=b'9', ..] | [b'-', b'0', b'0'..=b'9', ..]
    ) || (text.len() > most_digits && significant() > most_digits)
}
