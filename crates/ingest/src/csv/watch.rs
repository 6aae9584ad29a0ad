//! Looks out for numbers in a CSV file that may not have been read as they were meant.
//!
//! | The file has | Verdict |
//! |---|---|
//! | `1.200` read as a number, and `19,99` | an error |
//! | `1.200` read as a number, `;` between its fields, and no `19.99` | a warning |
//! | `19,99` or `1,200` in a column of numbers, where it does not fit | a warning |
//! | a column that became text because of `19,99` or `1,200` | a warning |
//! | a column that became text because of one word, such as `Total` | a warning |

use super::numbers::{Mark, is_digits, may_have_marks};
use crate::columns::{Column, Origin};
use crate::error::Fault;

const SAY_WHICH: &str = "say which with `decimalSeparator => '.'` or `decimalSeparator => ','`";

/// So many numbers make one word among them stand out.
const MANY_NUMBERS: usize = 3;

pub(crate) struct Watch {
    /// Spreadsheets part fields with `;` where the comma is taken.
    has_semicolons: bool,
    columns: Vec<Seen>,
    /// Whether an example has yet to be given its line.
    awaits_line: bool,
}

/// What the values of one column have shown.
#[derive(Clone, Default)]
struct Seen {
    is_numeric: bool,
    numbers: usize,
    /// Values that are no number under either mark.
    words: usize,
    /// Whether it has a number whose point can only be a decimal one, as `19.99`.
    has_point: bool,
    first_word: Option<Example>,
    /// As `19,99`.
    with_comma: Option<Example>,
    /// As `1.200`.
    ambiguous: Option<Example>,
    /// A number that SQL does not read, as `19,99` or `1,200`.
    formatted: Option<Example>,
}

#[derive(Clone)]
struct Example {
    text: String,
    line: Option<u64>,
}

impl Watch {
    pub(crate) fn new(separator: &str, columns: &[Column]) -> Self {
        let seen =
            |column: &Column| Seen { is_numeric: column.data_type.is_numeric(), ..Seen::default() };
        Self {
            has_semicolons: separator == ";",
            columns: columns.iter().map(seen).collect(),
            awaits_line: false,
        }
    }

    pub(crate) fn see(&mut self, column: usize, text: &str) {
        let Some(seen) = self.columns.get_mut(column).filter(|seen| !seen.is_decided()) else {
            return;
        };
        let text = text.trim();
        if is_digits(text.strip_prefix('-').unwrap_or(text)) {
            seen.numbers += 1;
            return;
        }
        let mut note = |example: &mut Option<Example>| {
            self.awaits_line |= example.is_none();
            example.get_or_insert_with(|| Example { text: text.into(), line: None });
        };
        let reads_with = |mark: Mark| may_have_marks(text) && mark.plain(text).is_some();
        let (is_sql, with_point, with_comma) =
            (text.parse::<f64>().is_ok(), reads_with(Mark::Point), reads_with(Mark::Comma));
        match (with_point, with_comma) {
            (false, false) if !is_sql => {
                seen.words += 1;
                return note(&mut seen.first_word);
            }
            (true, true) if is_sql => note(&mut seen.ambiguous),
            (true, false) => seen.has_point = true,
            (false, true) => note(&mut seen.with_comma),
            _ => {}
        }
        seen.numbers += 1;
        if !is_sql {
            note(&mut seen.formatted);
        }
    }

    pub(crate) fn end_row(&mut self, line: &dyn Fn() -> u64) {
        if std::mem::take(&mut self.awaits_line) {
            for Seen { first_word, with_comma, ambiguous, formatted, .. } in &mut self.columns {
                for example in [first_word, with_comma, ambiguous, formatted].into_iter().flatten()
                {
                    example.line.get_or_insert_with(line);
                }
            }
        }
    }

    /// Fails if a number is likely to be wrong, and gives a warning if it merely could be. `read`
    /// are the columns that the query uses, with their positions.
    pub(crate) fn verdict(
        &self,
        read: &[(usize, &Column)],
        infers_types: bool,
    ) -> Result<Option<Fault>, Fault> {
        let comma = self.columns.iter().find_map(Seen::decimal_comma);
        let has_point = self.columns.iter().any(|seen| seen.has_point && seen.is_numeric);
        let read = read.iter().map(|&(position, column)| (column, &self.columns[position]));

        let mut unsure = read.clone().filter(|(_, seen)| seen.is_numeric && !seen.has_point);
        if let Some((column, example)) =
            unsure.find_map(|(column, seen)| Some((column, seen.ambiguous.as_ref()?)))
        {
            let (text, name) = (&example.text, &column.name);
            let (small, large) =
                (text.trim_end_matches('0').trim_end_matches('.'), text.replace('.', ""));
            let doubt = |readings: String| {
                example.fault(format!(
                    "`{text}` in the column `{name}` is ambiguous: {readings}; {SAY_WHICH}"
                ))
            };
            if let Some(Example { text: other, .. }) = comma {
                return Err(doubt(format!(
                    "it is {small}, or {large} in a file that also has `{other}`"
                )));
            }
            if self.has_semicolons && !has_point {
                return Ok(Some(doubt(format!(
                    "it is read as {small}, but a file with `;` may mean {large}"
                ))));
            }
        }
        let mut numeric = read.clone().filter(|(_, seen)| seen.is_numeric);
        if let Some((column, example)) =
            numeric.find_map(|(column, seen)| Some((column, seen.formatted.as_ref()?)))
        {
            let (text, name) = (&example.text, &column.name);
            return Ok(Some(
                example
                    .fault(format!("`{text}` in the column `{name}` needs a `decimalSeparator`")),
            ));
        }
        let is_inferred_text = |column: &Column| {
            infers_types && column.origin == Origin::Fresh && column.data_type.is_string()
        };
        Ok(read
            .filter(|(column, _)| is_inferred_text(column))
            .find_map(|(column, seen)| seen.why_text(&column.name)))
    }
}

impl Seen {
    /// Whether further values can change nothing.
    fn is_decided(&self) -> bool {
        if self.is_numeric { self.has_point } else { self.words > 1 }
    }

    /// A number with a decimal comma, unless the column's other values show it to be something
    /// else.
    fn decimal_comma(&self) -> Option<&Example> {
        self.with_comma.as_ref().filter(|_| self.words == 0 && !self.has_point)
    }

    /// A warning for a column of text that looks meant to hold numbers.
    fn why_text(&self, name: &str) -> Option<Fault> {
        let (example, remedy) = match (self.words, self.decimal_comma()) {
            (0, Some(example)) => (example, "if that is a number, set `decimalSeparator => ','`"),
            (0, None) => (
                self.formatted.as_ref()?,
                "if that is a number, set `decimalSeparator` to '.' or ','",
            ),
            (1, _) if self.numbers >= MANY_NUMBERS => (
                self.first_word.as_ref()?,
                "its other values are numbers, so check that this line is a row, and see `nullValue` and `schemaHints`",
            ),
            _ => return None,
        };
        Some(example.fault(format!(
            "the column `{name}` is read as text, since it has `{:.80}`; {remedy}",
            example.text
        )))
    }
}

impl Example {
    fn fault(&self, message: String) -> Fault {
        Fault::Bad { line: self.line, message }
    }
}
