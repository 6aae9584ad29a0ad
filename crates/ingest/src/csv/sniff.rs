//! Works out, from the start of a CSV file, what parts its fields and where its header is.
//!
//! A guess is made only where the file leaves one reading. Otherwise the error names the option
//! that settles it.

use itertools::Itertools;

use super::Mark;
use super::split::{Split, Syntax};
use crate::columns::{Columns, same_name};
use crate::error::Fault;
use crate::infer::is_typed;
use crate::options::Csv;
use crate::text::Text;

const SEPARATORS: [&str; 4] = [",", ";", "\t", "|"];
const SAMPLED_RECORDS: usize = 100;
const MOST_TITLE_LINES: usize = 20;

pub(super) struct Shape {
    pub(super) syntax: Syntax,
    pub(super) names: Vec<String>,
    /// The bytes before the first row.
    pub(super) preamble: usize,
}

/// The first records that are not blank, as one syntax reads them.
struct Reading {
    syntax: Syntax,
    records: Vec<Record>,
    malformed: bool,
    /// Which record is the header or, without one, the first row.
    top: usize,
}

struct Record {
    cells: Vec<String>,
    bytes: std::ops::Range<usize>,
}

/// Gives nothing for a file without records.
pub(super) fn shape(text: &Text, options: &Csv, known: &Columns) -> Result<Option<Shape>, Fault> {
    let separators = options.separator.as_deref().map_or(SEPARATORS.to_vec(), |given| vec![given]);
    let read = |separator: &str, escape| {
        let syntax = Syntax {
            separator: separator.into(),
            quote: options.quote,
            escape,
            comment: options.comment,
        };
        Reading::new(text, syntax, options, known)
    };
    let readings = separators.iter().map(|separator| match read(separator, options.escape) {
        // Spark writes `\"` for a quote, and most other programs `""`.
        doubled if doubled.malformed && options.escape.is_none() => {
            Some(read(separator, Some(b'\\')))
                .filter(|escaped| !escaped.malformed)
                .unwrap_or(doubled)
        }
        reading => reading,
    });
    let rank = |reading: &Reading| {
        let top = reading.records.get(reading.top);
        let splits = top.is_some_and(|top| top.cells.len() > 1);
        (top.map_or(0, |top| top.known_names(known)), splits && reading.is_regular(), splits)
    };
    let mut best = readings.max_set_by_key(rank);
    if let [one, other, ..] = &best[..]
        && rank(one).1
    {
        let (one, other) = (&one.syntax.separator, &other.syntax.separator);
        return Err(Fault::new(format!(
            "both {one:?} and {other:?} could part its fields; say which with `sep`"
        ))
        .at(1));
    }
    let Reading { syntax, records, malformed, top } = best.swap_remove(0);
    let Some(first) = records.get(top) else {
        // The reader will meet the mistake and say what it is.
        return Ok(malformed.then_some(Shape { syntax, names: Vec::new(), preamble: 0 }));
    };
    if options.header == Some(false) {
        let declared = known.declared_names();
        let names = if declared.is_empty() {
            (0..first.cells.len()).map(|i| format!("_c{i}")).collect()
        } else {
            declared
        };
        return Ok(Some(Shape { syntax, names, preamble: first.bytes.start }));
    }
    let names =
        names(first, options, known).map_err(|fault| fault.at(text.line(first.bytes.start)))?;
    Ok(Some(Shape { syntax, names, preamble: first.bytes.end }))
}

fn names(header: &Record, options: &Csv, known: &Columns) -> Result<Vec<String>, Fault> {
    let name = |(index, cell): (usize, &String)| {
        if cell.is_empty() { format!("_c{index}") } else { cell.clone() }
    };
    let names: Vec<String> = header.cells[..header.width()].iter().enumerate().map(name).collect();
    if let Some(twice) = names.iter().duplicates_by(|name| name.to_lowercase()).next() {
        return Err(Fault::new(format!(
            "the header has `{twice}` twice; if it is no header, set `header` or `skipRows`"
        )));
    }
    if options.header.is_none() && names.iter().all(|name| is_typed(name)) {
        return Err(Fault::new(
            "the first row looks like data, not a header; say which it is with `header`",
        ));
    }
    if header.known_names(known) > 0 || !known.has_seen_files() {
        return Ok(names);
    }
    match known.declared_names() {
        declared if declared.len() == names.len() && options.header == Some(true) => Ok(declared),
        _ => Err(Fault::new(format!(
            "its header ({}) names none of the known columns; set `header`, `sep` or `skipRows`, or leave the file out \
             with `pathGlobFilter`",
            names.iter().take(5).join(", ")
        ))),
    }
}

impl Reading {
    fn new(text: &Text, syntax: Syntax, options: &Csv, known: &Columns) -> Self {
        let (mut records, mut fields, mut at) = (Vec::new(), Vec::new(), 0);
        let malformed = loop {
            let rest = &text.rest()[at..];
            match syntax.split(rest, text.ended(), &mut fields) {
                Split::Record(length) if records.len() < SAMPLED_RECORDS => {
                    let cells = fields
                        .iter()
                        .map(|field| syntax.value(rest, field).trim().to_owned())
                        .collect();
                    records.extend(
                        Some(Record { cells, bytes: at..at + length })
                            .filter(|record| record.width() > 0),
                    );
                    at += length;
                }
                split => break matches!(split, Split::Malformed { .. }),
            }
        };
        let seeks_header = options.header != Some(false) && options.skip_rows.is_none();
        let top = if seeks_header { header(&records, known) } else { 0 };
        Self { syntax, records, malformed, top }
    }

    fn is_regular(&self) -> bool {
        let rows = &self.records[self.top..];
        !self.malformed && rows.iter().all(|row| row.fits(rows[0].width()))
    }
}

/// The first record, unless a later one is plainly the header and those above it a title.
fn header(records: &[Record], known: &Columns) -> usize {
    let candidates = || records.iter().take(MOST_TITLE_LINES + 1);
    let is_known = |record: &Record| 2 * record.known_names(known) > record.width();
    if records.first().is_none_or(|first| first.known_names(known) > 0) {
        return 0;
    }
    if let Some(position) = candidates().position(is_known) {
        return position;
    }
    let widths = records.iter().map(Record::width).counts();
    let usual = widths
        .into_iter()
        .max_by_key(|&(width, count)| (count, width))
        .map_or(0, |(width, _)| width);
    let Some(position) = candidates().position(|record| record.width() >= usual) else { return 0 };
    let (header, rows) = (&records[position], &records[position + 1..]);
    // Only words above a column of numbers or dates tell a header from a row that is too long.
    let holds_values = |column: usize| {
        let mut cells = rows
            .iter()
            .filter_map(|row| row.cells.get(column))
            .filter(|cell| !cell.is_empty())
            .peekable();
        cells.peek().is_some()
            && cells.all(|cell| is_typed(cell) || Mark::Comma.plain(cell).is_some())
    };
    let is_header =
        header.cells.iter().all(|cell| !is_typed(cell)) && (0..header.width()).any(holds_values);
    if is_header { position } else { 0 }
}

impl Record {
    /// Its cells, up to the last that holds something.
    fn width(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    fn fits(&self, columns: usize) -> bool {
        self.width() <= columns && columns <= self.cells.len()
    }

    fn known_names(&self, known: &Columns) -> usize {
        self.cells.iter().filter(|cell| known.names().any(|name| same_name(name, cell))).count()
    }
}
