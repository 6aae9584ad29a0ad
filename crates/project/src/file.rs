//! Finds and reads model files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use atoll_ir::{SqlError, TableName};
use itertools::Itertools;
use sqlparser::tokenizer::Span;
use walkdir::WalkDir;

use crate::Problem;
use crate::template::{self, Vars};

/// Where a project has its models, unless it says otherwise.
pub(crate) const MODELS: &str = "models";

/// A model file, as the SQL that its template gave.
#[derive(Debug)]
pub struct File {
    /// From the project's root.
    pub path: String,
    pub sql: String,
    template: Option<String>,
    /// Where it was read, if it is a file on the disk.
    place: Option<PathBuf>,
}

impl File {
    /// Reads and renders a file. If that fails it still gives what text there is, for the names in
    /// it.
    pub(crate) fn read(root: &Path, path: &Path, vars: &Arc<Vars>) -> (Self, Option<Problem>) {
        let label = path.strip_prefix(root).unwrap_or(path).display().to_string();
        let (sql, template, problem) = match read_text(path, &label) {
            Ok(text) if template::is_template(&text) => match template::render(&text, &label, vars)
            {
                Ok(sql) => (sql, Some(text), None),
                Err(problem) => (text, None, Some(problem)),
            },
            Ok(text) => (text, None, None),
            Err(problem) => (String::new(), None, Some(problem)),
        };
        (Self { path: label, sql, template, place: Some(path.into()) }, problem)
    }

    pub fn of_text(label: &str, sql: &str) -> Self {
        Self { path: label.into(), sql: sql.into(), template: None, place: None }
    }

    /// Whether it has been edited or removed since it was read.
    pub fn is_stale(&self) -> bool {
        let now = self.place.as_ref().map(|place| read_text(place, &self.path).unwrap_or_default());
        now.is_some_and(|now| now != *self.template.as_ref().unwrap_or(&self.sql))
    }

    /// The SQL between two places.
    pub fn text_at(&self, span: Span) -> &str {
        let sql = self.sql.strip_prefix('\u{feff}').unwrap_or(&self.sql);
        let [start, end] = [span.start, span.end].map(|place| {
            let line: usize =
                sql.split_inclusive('\n').take(place.line as usize - 1).map(str::len).sum();
            line + sql[line..]
                .chars()
                .take(place.column as usize - 1)
                .map(char::len_utf8)
                .sum::<usize>()
        });
        &sql[start..end]
    }

    /// The name of the model that a bare SELECT in this file makes.
    pub fn stem(&self) -> TableName {
        TableName::dotted(&Path::new(&self.path).file_stem().unwrap_or_default().to_string_lossy())
    }

    /// Whether Databricks exported it.
    pub(crate) fn is_notebook(&self) -> bool {
        self.sql.starts_with("-- Databricks notebook source")
    }

    /// A warning for `SET name = …`, unless the file reads that as a variable.
    pub fn unused_setting(&self, name: &str) -> Option<String> {
        let uses = [format!("${{{name}}}"), format!("var('{name}'"), format!("var(\"{name}\"")];
        let is_read =
            self.template.as_ref().is_some_and(|text| uses.iter().any(|it| text.contains(it)));
        (!is_read).then(|| {
            format!("`SET {name}` in {} has no effect: Atoll has no such setting", self.path)
        })
    }

    pub fn problem(&self, error: SqlError) -> Problem {
        let problem = Problem::in_text(error, &self.path, &self.sql);
        match &self.template {
            Some(template) => problem.traced_to(template),
            None => problem,
        }
    }
}

/// The files that some folders, files and patterns name, each once. Hidden ones, which editors leave
/// behind, do not count.
pub(crate) fn discover(root: &Path, patterns: &[String]) -> Result<Vec<PathBuf>, Problem> {
    let mut paths = Vec::new();
    for pattern in patterns {
        let wrong =
            |why: String| Problem::new(format!("cannot list the models at `{pattern}`: {why}"));
        let whole = Path::new(&glob::Pattern::escape(&root.to_string_lossy()))
            .join(pattern.trim_end_matches("/**"));
        let found =
            glob::glob(&whole.to_string_lossy()).map_err(|error| wrong(error.msg.into()))?;
        let found: Vec<_> =
            found.try_collect().map_err(|error: glob::GlobError| wrong(error.to_string()))?;
        if found.is_empty() && pattern != MODELS {
            return Err(wrong("there is nothing there".into()));
        }
        for start in found {
            paths.extend(files_below(&start)?);
        }
    }
    Ok(paths.into_iter().unique().collect())
}

pub(crate) fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

/// In order of name.
fn files_below(start: &Path) -> Result<Vec<PathBuf>, Problem> {
    let entries = WalkDir::new(start).follow_links(true).sort_by_file_name().into_iter();
    let is_hidden = |path: &Path| {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    };
    let mut paths = Vec::new();
    for entry in entries.filter_entry(|entry| !is_hidden(entry.path())) {
        match entry {
            Ok(entry) if entry.file_type().is_file() => paths.push(entry.into_path()),
            Ok(_) => {}
            Err(error) => match error.path() {
                Some(path) if is_hidden(path) => {}
                // Reading it fails in turn, which stops that model alone.
                Some(path) if has_extension(path, "sql") => paths.push(path.into()),
                _ => return Err(Problem::new(format!("cannot list the models: {error}"))),
            },
        }
    }
    Ok(paths)
}

/// A file's text, without a byte-order mark and with `\n` ending its lines.
pub fn read_text(path: &Path, label: &str) -> Result<String, Problem> {
    let bytes = std::fs::read(path)
        .map_err(|error| Problem::new(format!("cannot read {label}: {error}")))?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    match text.find(char::REPLACEMENT_CHARACTER) {
        Some(start) if malformed => {
            let error = SqlError::new("this is not UTF-8").with_help("save the file as UTF-8");
            Err(Problem::in_bytes(error, label, &text, start..start))
        }
        _ => Ok(text),
    }
}
