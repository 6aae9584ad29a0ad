//! Numbers in the text that casts read and write. A decimal is an integer of units and a scale.

use arrow::datatypes::i256;
use itertools::Itertools;

/// 10ⁿ, for n from 0 to 38.
pub(crate) fn power_of_ten(n: i32) -> i128 {
    const POWERS: [i128; 39] = {
        let (mut powers, mut n) = ([1; 39], 1);
        while n < powers.len() {
            powers[n] = powers[n - 1] * 10;
            n += 1;
        }
        powers
    };
    POWERS[n as usize]
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Rounding {
    HalfUp,
    HalfEven,
    Floor,
    Ceiling,
    TowardZero,
}

pub(crate) fn divide(dividend: i256, divisor: i256, rounding: Rounding) -> Option<i256> {
    let (quotient, rest) =
        (dividend.checked_div(divisor)?, dividend.checked_rem(divisor)?.wrapping_abs());
    let is_negative = dividend.is_negative() != divisor.is_negative();
    let to_half = rest.cmp(&(divisor.wrapping_abs() - rest));
    let away = match rounding {
        _ if rest == i256::ZERO => false,
        Rounding::HalfUp => to_half.is_ge(),
        Rounding::HalfEven => to_half.is_gt() || (to_half.is_eq() && quotient.as_i128() % 2 != 0),
        Rounding::Floor => is_negative,
        Rounding::Ceiling => !is_negative,
        Rounding::TowardZero => false,
    };
    Some(quotient + i256::from_i128(i128::from(away) * if is_negative { -1 } else { 1 }))
}

/// units × 10^places, rounded to an integer.
pub(crate) fn shift(units: i256, places: i32, rounding: Rounding) -> Option<i256> {
    let power = |n: u32| i256::from_i128(10).checked_pow(n);
    match places {
        _ if places == 0 || units == i256::ZERO => Some(units),
        0.. => units.checked_mul(power(places.unsigned_abs())?),
        _ => divide(units, power(places.unsigned_abs()).unwrap_or(i256::MAX), rounding),
    }
}

/// Reads `[sign]digits[.digits][e[sign]digits]` as units and a scale. Digits past the 75th are
/// dropped.
pub(crate) fn parse_exact(text: &str) -> Option<(i256, i32)> {
    let (mantissa, exponent) = match text.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => (mantissa, exponent.parse::<i32>().ok()?),
        None => (text, 0),
    };
    let unsigned = mantissa.strip_prefix(['+', '-']).unwrap_or(mantissa);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let digits = || whole.bytes().chain(fraction.bytes());
    if digits().next().is_none() || !digits().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    let mut significant = digits().skip_while(|digit| *digit == b'0');
    let push = |units: i256, digit: u8| {
        units * i256::from_i128(10) + i256::from_i128((digit - b'0').into())
    };
    let units = significant.by_ref().take(75).fold(i256::ZERO, push);
    let scale = (fraction.len() as i64 - significant.count() as i64 - i64::from(exponent))
        .clamp(-100_000, 100_000);
    Some((if mantissa.starts_with('-') { -units } else { units }, scale as i32))
}

/// The shortest decimal that reads back as this float, which is where Spark starts from when it
/// rounds one.
pub(crate) fn exact_of_float(value: f64) -> Option<(i256, i32)> {
    parse_exact(&format!("{value:e}"))
}

/// The double nearest to a decimal.
#[inline]
pub(crate) fn decimal_to_double(units: i128, scale: i32) -> f64 {
    if units.unsigned_abs() < 1 << 53 && (0..=18).contains(&scale) {
        // Both are exact as doubles, so the division rounds once.
        return units as i64 as f64 / power_of_ten(scale) as i64 as f64;
    }
    format!("{units}e{}", -scale).parse().unwrap_or(f64::NAN)
}

pub(crate) fn parse_float<T: std::str::FromStr>(text: &str) -> Option<T> {
    let text = super::trim(text);
    let without_suffix = text.strip_suffix(['d', 'D', 'f', 'F']);
    let number =
        without_suffix.filter(|rest| rest.ends_with(|c: char| c.is_ascii_digit() || c == '.'));
    number.unwrap_or(text).parse().ok()
}

pub(crate) fn format_decimal(units: i128, scale: i32) -> String {
    let scale = scale.max(0) as usize;
    let digits = format!("{:0width$}", units.unsigned_abs(), width = scale + 1);
    let (whole, fraction) = digits.split_at(digits.len() - scale);
    format!(
        "{}{whole}{}{fraction}",
        if units < 0 { "-" } else { "" },
        if scale > 0 { "." } else { "" }
    )
}

/// Puts commas into the whole part of a number that has no sign.
pub(crate) fn group_thousands(number: &str) -> String {
    let (whole, rest) = number.split_at(number.find('.').unwrap_or(number.len()));
    whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).join(",") + rest
}

/// As Java's `toString`: plain from 10⁻³ up to 10⁷, with an exponent otherwise, and always with a
/// fraction.
pub(crate) fn format_float(value: f64, is_single: bool) -> String {
    if value.is_infinite() {
        return if value > 0.0 { "Infinity" } else { "-Infinity" }.into();
    }
    if value.is_nan() {
        return "NaN".into();
    }
    let text = match (value == 0.0 || (1e-3..1e7).contains(&value.abs()), is_single) {
        (true, true) => format!("{}", value as f32),
        (true, false) => format!("{value}"),
        (false, true) => format!("{:E}", value as f32),
        (false, false) => format!("{value:E}"),
    };
    let (mantissa, exponent) = text.split_at(text.find('E').unwrap_or(text.len()));
    if mantissa.contains('.') { text } else { format!("{mantissa}.0{exponent}") }
}
