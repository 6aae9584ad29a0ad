//! What went wrong, where, and what to do about it.

use std::fmt;

use atoll_ir::SqlError;
use serde::{Deserialize, Serialize};
use sqlparser::tokenizer::Span;

/// Characters of a long line that are shown on each side of a mistake.
const CONTEXT: usize = 60;

/// An error, and the bytes of a file that it is about.
/// A mistake, and its bytes.
pub type Mistake = (SqlError, std::ops::Range<usize>);

/// An error as a user meets it. `Display` gives the whole layout, with the line quoted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Problem {
    pub message: String,
    #[serde(flatten)]
    place: Option<Box<Place>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub help: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Place {
    file: String,
    #[serde(flatten)]
    mark: Option<Mark>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Mark {
    line: usize,
    column: usize,
    #[serde(skip)]
    width: usize,
    #[serde(skip)]
    text: String,
}

impl Problem {
    pub fn new(message: impl ToString) -> Self {
        Self { message: message.to_string(), place: None, help: None }
    }

    /// Places a mistake in the SQL that it was found in. `label` names that text, as a path does.
    pub fn in_text(error: SqlError, label: &str, text: &str) -> Self {
        let mark = error.span.map(|span| Mark::new(span, text.trim_start_matches('\u{feff}')));
        Self {
            message: error.message,
            place: Some(Box::new(Place { file: label.into(), mark })),
            help: error.help,
        }
    }

    /// Places a mistake at a range of bytes.
    pub fn in_bytes(
        error: SqlError,
        label: &str,
        text: &str,
        range: std::ops::Range<usize>,
    ) -> Self {
        let location = |offset: usize| {
            let before = &text[..text.floor_char_boundary(offset)];
            let line = before.rsplit('\n').next().unwrap_or_default();
            (before.matches('\n').count() as u64 + 1, line.chars().count() as u64 + 1).into()
        };
        Self::in_text(error.at(Span::new(location(range.start), location(range.end))), label, text)
    }

    /// Names the file, unless a place is known already.
    pub fn in_file(mut self, file: &str) -> Self {
        self.place.get_or_insert_with(|| Box::new(Place { file: file.into(), mark: None }));
        self
    }

    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// Renumbers the quoted line, which came out of a template, as the template's line that is most
    /// like it.
    pub fn traced_to(mut self, template: &str) -> Self {
        if let Some(mark) = self.place.as_mut().and_then(|place| place.mark.as_mut()) {
            let rank = |(number, line): &(usize, &str)| {
                let unlike = 1.0 - strsim::sorensen_dice(line, &mark.text);
                ((unlike * 1000.0) as u32, number.abs_diff(mark.line))
            };
            mark.line = (1..)
                .zip(template.lines())
                .min_by_key(rank)
                .map_or(mark.line, |(number, _)| number);
        }
        self
    }
}

impl From<SqlError> for Problem {
    fn from(error: SqlError) -> Self {
        Self { message: error.message, place: None, help: error.help }
    }
}

impl Mark {
    fn new(span: Span, source: &str) -> Self {
        let (line, column) = (span.start.line.max(1) as usize, span.start.column.max(1) as usize);
        let text = source.lines().nth(line - 1).unwrap_or_default().replace(char::is_control, " ");
        let line_end = text.chars().count() + 1;
        let end = if span.end.line == span.start.line {
            line_end.min(span.end.column as usize)
        } else {
            line_end
        };
        Self { line, column, width: end.saturating_sub(column).clamp(1, CONTEXT), text }
    }

    /// The part of the line around the mistake, and how many characters of it come before the
    /// mistake.
    fn excerpt(&self) -> (String, usize) {
        let skipped = (self.column - 1).saturating_sub(CONTEXT);
        let before = self.column - 1 - skipped;
        let mut rest = self.text.chars().skip(skipped);
        let shown: String = rest.by_ref().take(before + self.width + CONTEXT).collect();
        let (head, tail) =
            (if skipped > 0 { "…" } else { "" }, if rest.next().is_some() { "…" } else { "" });
        (format!("{head}{}{tail}", shown.trim_end()), before + usize::from(skipped > 0))
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "error: {}", self.message)?;
        match self.place.as_deref() {
            Some(Place { file, mark: Some(mark) }) => {
                let Mark { line, column, .. } = mark;
                let gutter = " ".repeat(line.to_string().len());
                let (text, before) = mark.excerpt();
                write!(f, "\n{gutter} ┌ {file}:{line}:{column}\n{line} │ {text}")?;
                write!(f, "\n{gutter} │ {}{}", " ".repeat(before), "^".repeat(mark.width))?;
                return self.help.iter().try_for_each(|help| write!(f, " {help}"));
            }
            Some(Place { file, mark: None }) => write!(f, "\n  in {file}")?,
            None => {}
        }
        self.help.iter().try_for_each(|help| write!(f, "\n  help: {help}"))
    }
}

impl std::error::Error for Problem {}

#[cfg(test)]
mod tests {
    use super::*;

    fn about(word: &str, text: &str) -> Problem {
        let start = text.find(word).unwrap();
        let error = SqlError::new("no such column").with_help("did you mean `amount`?");
        Problem::in_bytes(error, "m.sql", text, start..start + word.len())
    }

    #[test]
    fn marks_the_mistake_by_characters() {
        assert_eq!(
            about("amuont", "SELECT\n\t'é', amuont FROM t").to_string(),
            "error: no such column\n  ┌ m.sql:2:7\n2 │  'é', amuont FROM t\n  │       ^^^^^^ did you mean `amount`?"
        );
    }

    #[test]
    fn shortens_a_long_line_around_the_mistake() {
        let shown = about("amuont", &format!("{0} amuont {0}", "x".repeat(5000))).to_string();
        let [.., quoted, marks] = shown.lines().collect::<Vec<_>>()[..] else { panic!("{shown}") };
        let column = |line: &str, wanted: char| line.chars().position(|found| found == wanted);
        assert!(shown.len() < 400);
        assert_eq!(column(quoted, 'a'), column(marks, '^'));
    }

    #[test]
    fn finds_the_line_of_the_template() {
        let problem =
            about("amuont", "SELECT 1;\nSELECT 2;\nSELECT 3;\nSELECT 4;\nSELECT amuont FROM t_a");
        let template =
            "{% for i in range(4) %}SELECT {{ i }};\n{% endfor %}\nSELECT amuont FROM t_{{ x }}";
        assert!(problem.traced_to(template).to_string().contains("m.sql:3:8"));
    }
}
