//! Numbers with a decimal comma, and with their thousands set apart.
//!
//! `1.200` is 1.2 in London and 1200 in Berlin. `decimalSeparator` says which is meant. Without it
//! numbers are read as SQL writes them, and a [`Watch`](super::Watch) looks out for signs that the
//! file means otherwise.

/// What may part thousands, besides the mark that is not the decimal one.
const GAPS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

/// What stands between a number's whole part and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mark {
    Point,
    Comma,
}

impl Mark {
    /// A number that is written with this mark, as SQL writes it: `-1.234,5` is `-1234.5`.
    pub(crate) fn plain(self, text: &str) -> Option<String> {
        let (mark, other) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (mantissa, exponent) =
            unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
        let (whole, fraction) = mantissa.split_once(mark).unwrap_or((mantissa, ""));

        let groups: Vec<&str> =
            whole.split(|letter| letter == other || GAPS.contains(&letter)).collect();
        let is_grouped_well = match groups[..] {
            [] | [_] => true,
            [first, ref others @ ..] => {
                (1..=3).contains(&first.len())
                    && !first.starts_with('0')
                    && others.iter().all(|group| group.len() == 3)
            }
        };
        if !is_grouped_well || !groups.iter().chain([&fraction]).all(|part| is_digits(part)) {
            return None;
        }
        let sign = &text[..text.len() - unsigned.len()];
        let point = if whole.len() < mantissa.len() { "." } else { "" };
        let plain = format!("{sign}{}{point}{fraction}{exponent}", groups.concat());
        plain.parse::<f64>().is_ok().then_some(plain)
    }
}

/// Whether text starts as a number does, and has something in it that a [`Mark`] gives a meaning.
pub(super) fn may_have_marks(text: &str) -> bool {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    unsigned.starts_with(|first: char| first.is_ascii_digit() || matches!(first, '.' | ','))
        && unsigned.contains(|letter| matches!(letter, '.' | ',') || GAPS.contains(&letter))
}

pub(super) fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}
