//! The table as a manual.

use itertools::Itertools;

use super::{Entry, TABLE};
use crate::Dialect;

/// Every scalar function and operator, as Markdown with a section for each family.
pub fn function_reference() -> String {
    let mut text = String::new();
    for (family, entries) in &TABLE.entries.iter().chunk_by(|entry| entry.family) {
        text += &format!("### {family}\n\n| Function | Arguments | Result | DuckDB | Trino |\n|---|---|---|---|---|\n");
        text.extend(entries.map(row));
        text.push('\n');
    }
    text
}

fn row(entry: &Entry) -> String {
    let code = |text: &str| if text.is_empty() { String::new() } else { format!("`{}`", text.replace('|', "\\|")) };
    let target = |dialect| match entry.coverage(dialect) {
        _ if entry.is_shorthand() => "as expanded",
        Some(true) => "yes",
        Some(false) => "by arguments",
        None => "no",
    };
    format!(
        "| {} | {} | {} | {} | {} |\n",
        entry.names().map(code).join(", "),
        code(entry.signature.parameter_text()),
        entry.signature.result_text().map_or_else(|| "by arguments".into(), code),
        target(Dialect::DuckDb),
        target(Dialect::Trino),
    )
}
