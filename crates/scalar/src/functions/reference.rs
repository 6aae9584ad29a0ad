//! The table as a manual.

use itertools::Itertools;

use super::{DIALECTS, Entry, FAMILIES, TABLE, is_public, trino};
use crate::Dialect;

/// Every scalar function and operator, as Markdown.
pub fn function_reference() -> String {
    let mut text = String::from("## Scalar functions\n");
    for (family, _) in FAMILIES {
        text += &format!(
            "\n### {family}\n\n| Function | Arguments | Result | Notes |\n|---|---|---|---|\n"
        );
        text.extend(entries_of(family).map(row));
    }
    text += "\n## Functions of other dialects\n";
    for (dialect, (family, _)) in DIALECTS {
        let own = entries_of(family).flat_map(Entry::names).sorted().dedup().map(code).join(", ");
        let shared = match dialect {
            Dialect::Trino => {
                trino::SHARED.split(' ').filter(|name| *name != "struct").map(code).join(", ")
            }
            _ => "everything else".into(),
        };
        text += &format!(
            "\n### {family}\n\n- With {family}'s own meaning: {own}.\n- As in Spark: {shared}.\n"
        );
    }
    text
}

fn entries_of(family: &str) -> impl Iterator<Item = &'static Entry> {
    TABLE.entries.iter().filter(move |entry| entry.family == family && is_public(entry.name()))
}

fn code(text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("`{text}`") }
}

fn row(entry: &Entry) -> String {
    let targets = |coverage| {
        let targets = [(Dialect::DuckDb, "DuckDB"), (Dialect::Trino, "Trino")].into_iter();
        targets
            .filter(|(to, _)| !entry.is_shorthand() && entry.coverage(*to) == coverage)
            .map(|(_, name)| name)
            .join(" or ")
    };
    let notes = [("not for", targets(None)), ("some calls not for", targets(Some(false)))];
    let notes = notes
        .iter()
        .filter(|(_, targets)| !targets.is_empty())
        .map(|(note, targets)| format!("{note} {targets}"));
    let cells = [
        entry.names().map(code).join(", "),
        code(entry.signature.parameter_text()),
        entry.signature.result_text().map_or_else(|| "varies".into(), code),
        entry.is_volatile.then(|| "not deterministic".into()).into_iter().chain(notes).join("; "),
    ];
    format!("| {} |\n", cells.iter().map(|cell| cell.replace('|', "\\|")).join(" | "))
}
