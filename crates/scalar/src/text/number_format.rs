//! The formats of `to_number` and `to_char`, such as `S$9,990.00`.
//!
//! | Written | Stands for |
//! |---|---|
//! | `9`, `0` | a digit. A run that starts with `0`, before the point, has exactly its length |
//! | `,` or `G`, `.` or `D` | the separator of thousands, and the point |
//! | `$` | itself, before the digits |
//! | `S`, `MI` | a sign, or only a minus, at either end |
//! | `PR` | at the end: angle brackets around a negative number |

use super::number::format_decimal;
use crate::failure::{Outcome, fail};

#[derive(Clone, Copy, PartialEq)]
enum Sign {
    Always,
    Minus,
    Brackets,
}

/// A run of digits before the point.
struct Group {
    length: usize,
    is_exact: bool,
}

pub(crate) struct NumberFormat {
    leading: Option<Sign>,
    has_dollar: bool,
    groups: Vec<Group>,
    /// The number of digits after the point, if there is one.
    fraction: Option<usize>,
    trailing: Option<Sign>,
}

impl NumberFormat {
    pub(crate) fn new(format: &str) -> Outcome<Self> {
        let usual = format.to_uppercase().replace('G', ",").replace('D', ".");
        let signs = [("MI", Sign::Minus), ("S", Sign::Always), ("PR", Sign::Brackets)];
        let at_start = |(word, sign): &(&str, Sign)| Some((usual.strip_prefix(word)?, Some(*sign)));
        let (rest, leading) = signs[..2].iter().find_map(at_start).unwrap_or((&usual, None));
        let at_end = |(word, sign): &(&str, Sign)| Some((rest.strip_suffix(word)?, Some(*sign)));
        let (rest, trailing) = signs.iter().find_map(at_end).unwrap_or((rest, None));
        let digits = rest.strip_prefix('$').unwrap_or(rest);
        let (whole, fraction) = digits
            .split_once('.')
            .map_or((digits, None), |(whole, fraction)| (whole, Some(fraction)));
        let runs: Vec<_> = whole.split(',').filter(|_| !whole.is_empty()).collect();
        let is_digits = |run: &str| run.bytes().all(|digit| b"09".contains(&digit));
        let group = |run: &&str| Group { length: run.len(), is_exact: run.starts_with('0') };
        let parsed = Self {
            leading,
            has_dollar: rest.starts_with('$'),
            groups: runs.iter().map(group).collect(),
            fraction: fraction.map(str::len),
            trailing,
        };
        let is_valid = runs.iter().all(|run| !run.is_empty() && is_digits(run))
            && fraction.is_none_or(is_digits)
            && (leading.is_none() || leading != trailing)
            && (1..=38).contains(&parsed.precision());
        if !is_valid {
            fail!("'{format}' is not a format of 1 to 38 digits, such as 'S$9,990.00'");
        }
        Ok(parsed)
    }

    fn whole_digits(&self) -> usize {
        self.groups.iter().map(|group| group.length).sum()
    }

    pub(crate) fn precision(&self) -> i32 {
        self.whole_digits() as i32 + self.scale()
    }

    pub(crate) fn scale(&self) -> i32 {
        self.fraction.unwrap_or(0) as i32
    }

    /// The units of the number, if the text has this format. Spaces count for nothing.
    pub(crate) fn read(&self, text: &str) -> Option<i128> {
        let text: String = text.chars().filter(|c| !c.is_whitespace()).collect();
        let (mut rest, mut is_negative) = (text.as_str(), false);
        let marks = |sign| match sign {
            Some(Sign::Always) => &['+', '-'][..],
            Some(Sign::Minus) => &['-'],
            _ => &[],
        };
        if self.trailing == Some(Sign::Brackets) {
            (rest, is_negative) = (rest.strip_prefix('<')?.strip_suffix('>')?, true);
        }
        if let Some(unsigned) = rest.strip_prefix(marks(self.leading)) {
            (is_negative, rest) = (is_negative ^ rest.starts_with('-'), unsigned);
        }
        if let Some(unsigned) = rest.strip_suffix(marks(self.trailing)) {
            (is_negative, rest) = (is_negative ^ rest.ends_with('-'), unsigned);
        }
        if self.has_dollar {
            rest = rest.strip_prefix('$')?;
        }
        let (whole, fraction) =
            rest.split_once('.').filter(|_| self.fraction.is_some()).unwrap_or((rest, ""));
        let mut runs = whole.rsplit(',').filter(|_| !whole.is_empty());
        let fits = self.groups.iter().rev().all(|group| match runs.next().map_or(0, str::len) {
            length if group.is_exact => length == group.length,
            length => length <= group.length,
        });
        let scale = self.fraction.unwrap_or(0);
        let digits = format!("0{}{fraction:0<scale$}", whole.replace(',', ""));
        let is_valid = fits
            && runs.next().is_none()
            && rest.contains(|c: char| c.is_ascii_digit())
            && fraction.len() <= scale
            && digits.bytes().all(|digit| digit.is_ascii_digit());
        let units: i128 = digits.parse().ok().filter(|_| is_valid)?;
        Some(if is_negative { -units } else { units })
    }

    /// A number that has too many digits on either side of the point is shown as `#`s.
    pub(crate) fn write(&self, units: i128, scale: i32) -> String {
        let plain = format_decimal(units.abs(), scale);
        let (whole, fraction) = plain.split_once('.').unwrap_or((&plain, ""));
        let (whole, fraction) = (whole.trim_start_matches('0'), fraction.trim_end_matches('0'));
        let (width, places) = (self.whole_digits(), self.fraction.unwrap_or(0));
        let (whole, fraction) = if whole.len() > width || fraction.len() > places {
            ("#".repeat(width), "#".repeat(places))
        } else {
            (format!("{whole:>width$}"), format!("{fraction:0<places$}"))
        };

        let mut digits = String::new();
        let mut rest = whole.as_str();
        for (at, group) in self.groups.iter().enumerate() {
            if at > 0 {
                digits.push(if digits.ends_with(|c: char| c.is_ascii_digit()) { ',' } else { ' ' });
            }
            let run;
            (run, rest) = rest.split_at(group.length);
            digits += &if group.is_exact { run.replace(' ', "0") } else { run.into() };
        }
        if self.fraction.is_some() {
            if digits.ends_with(' ') {
                digits.replace_range(digits.len() - 1.., "0");
            }
            digits += &if places > 0 { format!(".{fraction}") } else { " ".into() };
        }

        let mark = |sign, bracket: &'static str| match (sign, units < 0) {
            (Some(Sign::Always), false) => "+",
            (Some(Sign::Always | Sign::Minus), true) => "-",
            (Some(Sign::Minus), false) => " ",
            (Some(Sign::Brackets), true) => bracket,
            (Some(Sign::Brackets), false) if bracket == ">" => "  ",
            _ => "",
        };
        let brackets = self.trailing.filter(|sign| *sign == Sign::Brackets);
        let before = [mark(brackets, "<"), mark(self.leading, "")].concat();
        let after = mark(self.trailing, ">");
        // Signs stand next to the digits, unless a dollar sign is between.
        let shown = if self.has_dollar { digits.as_str() } else { digits.trim_start() };
        let padding = &digits[..digits.len() - shown.len()];
        let (shown, blank) = shown.split_at(shown.trim_end().len());
        let dollar = if self.has_dollar { "$" } else { "" };
        format!("{padding}{before}{dollar}{shown}{after}{blank}")
    }
}
