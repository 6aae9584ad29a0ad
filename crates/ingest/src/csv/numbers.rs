//! Numbers with a decimal comma, and with their thousands set apart.
//!
//! `1.200` is 1.2 in London and 1200 in Berlin. `decimalSeparator` says which is meant. Without it numbers are read
//! as SQL writes them, and a [`Watch`] looks out for signs that the file means otherwise.

use crate::columns::{Column, Origin};
use crate::error::Fault;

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
        let (mantissa, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
        let (whole, fraction) = mantissa.split_once(mark).unwrap_or((mantissa, ""));

        let groups: Vec<&str> = whole.split(|letter| letter == other || GAPS.contains(&letter)).collect();
        let is_grouped_well = match groups[..] {
            [] | [_] => true,
            [first, ref others @ ..] => {
                (1..=3).contains(&first.len()) && !first.starts_with('0') && others.iter().all(|group| group.len() == 3)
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

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// What the values of one file say of its decimal mark.
pub(crate) struct Watch {
    /// Spreadsheets part fields with `;` where the comma is taken.
    has_semicolons: bool,
    columns: Vec<Seen>,
    /// Whether an example has yet to be given its line.
    awaits_line: bool,
}

#[derive(Clone, Default)]
struct Seen {
    is_numeric: bool,
    /// Whether it has a number whose point can only be a decimal one, as `19.99`.
    has_point: bool,
    /// Whether it has text that is no number under either mark.
    has_words: bool,
    /// As `19,99`.
    with_comma: Option<Example>,
    /// As `1.200`.
    ambiguous: Option<Example>,
}

#[derive(Clone)]
struct Example {
    text: String,
    line: Option<u64>,
}

impl Watch {
    pub(crate) fn new(separator: &str, columns: &[Column]) -> Self {
        let seen = |column: &Column| Seen { is_numeric: column.data_type.is_numeric(), ..Seen::default() };
        Self { has_semicolons: separator == ";", columns: columns.iter().map(seen).collect(), awaits_line: false }
    }

    pub(crate) fn see(&mut self, column: usize, text: &str) {
        let Some(seen) = self.columns.get_mut(column) else { return };
        if seen.has_point || (seen.has_words && !seen.is_numeric) || is_digits(text) {
            return;
        }
        let text = text.trim();
        if !may_have_marks(text) {
            seen.has_words |= !is_digits(text.trim_start_matches(['-', '+']));
            return;
        }
        let mut note = |example: &mut Option<Example>| {
            self.awaits_line |= example.is_none();
            example.get_or_insert_with(|| Example { text: text.into(), line: None });
        };
        match (Mark::Point.plain(text), Mark::Comma.plain(text)) {
            (Some(_), Some(_)) if text.contains('.') => note(&mut seen.ambiguous),
            (Some(_), Some(_)) => {}
            (Some(_), None) => seen.has_point = true,
            (None, Some(_)) => note(&mut seen.with_comma),
            (None, None) => seen.has_words = true,
        }
    }

    pub(crate) fn end_row(&mut self, line: &dyn Fn() -> u64) {
        if std::mem::take(&mut self.awaits_line) {
            let examples = self.columns.iter_mut().flat_map(|seen| [&mut seen.with_comma, &mut seen.ambiguous]);
            for example in examples.flatten() {
                example.line.get_or_insert_with(line);
            }
        }
    }

    /// Fails if a number that was read is likely to be wrong, and gives a warning if it merely could be. `read` are the
    /// columns that the query uses, with their positions.
    pub(crate) fn verdict(&self, read: &[(usize, &Column)], infers_types: bool) -> Result<Option<Fault>, Fault> {
        let comma = self.columns.iter().find_map(Seen::decimal_comma);
        let has_point = self.columns.iter().any(|seen| seen.has_point && seen.is_numeric);
        let mut read = read.iter().map(|&(position, column)| (column, &self.columns[position]));

        let mut unsure = read.clone().filter(|(_, seen)| seen.is_numeric && !seen.has_point);
        if let Some((column, example)) = unsure.find_map(|(column, seen)| Some((column, seen.ambiguous.as_ref()?))) {
            let (text, name) = (&example.text, &column.name);
            let (small, large) = (text.trim_end_matches('0').trim_end_matches('.'), text.replace('.', ""));
            let remedy = "say which with `decimalSeparator => '.'` or `decimalSeparator => ','`";
            if let Some(Example { text: other, .. }) = comma {
                return Err(example.fault(format!(
                    "`{text}` in the column `{name}` is ambiguous: it is {small}, or {large} in a file that also has \
                     `{other}`; {remedy}"
                )));
            }
            if self.has_semicolons && !has_point {
                return Ok(Some(example.fault(format!(
                    "`{text}` in the column `{name}` is ambiguous: it is read as {small}, but a file with `;` may mean \
                     {large}; {remedy}"
                ))));
            }
        }
        Ok(read.find_map(|(column, seen)| {
            let is_inferred_text = infers_types && column.origin == Origin::Fresh && !seen.is_numeric;
            let example = seen.decimal_comma().filter(|_| is_inferred_text)?;
            Some(example.fault(format!(
                "the column `{}` is read as text, since it has `{}`; if that is a number, set `decimalSeparator => ','`",
                column.name, example.text
            )))
        }))
    }
}

impl Seen {
    /// A number with a decimal comma, unless the column's other values show it to be something else.
    fn decimal_comma(&self) -> Option<&Example> {
        self.with_comma.as_ref().filter(|_| !self.has_words && !self.has_point)
    }
}

impl Example {
    fn fault(&self, message: String) -> Fault {
        Fault::Bad { line: self.line, message }
    }
}
