//! Results go to standard output and all else to standard error. A reader that has gone away is no
//! error.

pub(crate) mod rows;
pub(crate) mod units;

use std::fmt::{self, Display};
use std::io::{self, ErrorKind, Write};

use atoll_pipeline::Problem;
use comfy_table::{CellAlignment, presets};
use itertools::Itertools;
use serde::Serialize;

use crate::exit::{Exit, Failure, Result};

/// Prints a line, or several.
pub(crate) fn line(text: impl Display) -> Result<()> {
    write(&format!("{text}\n")).map(drop)
}

/// Tells of a failure, and returns how the command ends.
pub(crate) fn report(failure: Failure, as_json: bool) -> Exit {
    note(&failure.problem);
    if as_json {
        // The error has been told, and there is nowhere left to tell of another.
        let _ = json(&serde_json::json!({ "error": failure.problem }));
    }
    failure.exit
}

pub(crate) fn json(value: &impl Serialize) -> Result<()> {
    line(serde_json::to_string_pretty(value).map_err(Failure::of)?)
}

/// Prints `{"models": […]}`.
pub(crate) fn json_models(models: impl IntoIterator<Item = impl Serialize>) -> Result<()> {
    json(&serde_json::json!({ "models": models.into_iter().collect_vec() }))
}

/// Says whether anyone is still reading.
pub(crate) fn write(text: &str) -> Result<bool> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        Err(error) => Err(Failure::of(format!("cannot write the result: {error}"))),
    }
}

pub(crate) fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "{text}");
}

/// Tells of each problem once, though several models may share it.
pub(crate) fn problems<'a>(problems: impl IntoIterator<Item = &'a Problem>) {
    problems
        .into_iter()
        .map(Problem::to_string)
        .unique()
        .for_each(|problem| note(format_args!("\n{problem}")));
}

/// Aligned columns under a line of headings, without rules.
pub(crate) struct Table {
    grid: comfy_table::Table,
    numeric: Vec<usize>,
}

impl Table {
    pub(crate) fn new(headings: impl IntoIterator<Item = impl Display>) -> Self {
        let mut table = Self { grid: comfy_table::Table::new(), numeric: Vec::new() };
        table.grid.load_preset(presets::NOTHING);
        table.row(headings);
        table
    }

    /// Aligns these columns to the right.
    pub(crate) fn numeric(self, columns: impl IntoIterator<Item = usize>) -> Self {
        Self { numeric: columns.into_iter().collect(), ..self }
    }

    /// Control characters are spelled out, so that no value can break a row or drive the terminal.
    pub(crate) fn row(&mut self, cells: impl IntoIterator<Item = impl Display>) {
        let visible =
            |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
        let cell = |text: String| {
            if text.contains(char::is_control) { text.chars().map(visible).collect() } else { text }
        };
        self.grid.add_row(cells.into_iter().map(|text| cell(text.to_string())));
    }
}

impl Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut grid = self.grid.clone();
        for (index, column) in grid.column_iter_mut().enumerate() {
            column.set_padding((0, 2));
            if self.numeric.contains(&index) {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        f.write_str(&grid.trim_fmt())
    }
}
