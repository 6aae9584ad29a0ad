//! Plans to SQL text that a person can read.
//!
//! Going up the plan, each operator is folded into the SELECT of its input for as long as SQL's
//! order of clauses allows. Where it does not, or where a node is shared, that SELECT becomes a
//! CTE.
//!
//! ```text
//! Rel ─operators.rs, joins.rs→ Select (select.rs) ─write.rs, calls.rs→ text
//! ```

mod calls;
mod joins;
mod names;
mod operators;
mod ordering;
mod over;
mod select;
mod write;

use std::collections::HashMap;

use atoll_scalar::{Column, Dialect, Result};

pub use names::{ChangeNames, ChangedTable};

use crate::{Query, Rel, Source};
use names::Namespace;
use select::{Atom, Relation};
use write::Lines;

/// The query as SQL with the same rows, column names and types.
pub fn emit(query: &Query, to: Dialect) -> Result<String> {
    Ok(Emitter::new(query, to, None).statement(query)?.join("\n"))
}

/// A delta query as SQL over the tables that `names` gives for each source and its change.
pub fn emit_delta(query: &Query, to: Dialect, names: &ChangeNames) -> Result<String> {
    Ok(Emitter::new(query, to, Some(names)).statement(query)?.join("\n"))
}

/// The same on one line: a delta query if it has `names`.
pub fn emit_line(query: &Query, to: Dialect, names: Option<&ChangeNames>) -> Result<String> {
    Ok(select::one_line(&Emitter::new(query, to, names).statement(query)?))
}

struct Emitter<'a> {
    dialect: Dialect,
    changes: Option<&'a ChangeNames>,
    /// How many operators read each node.
    readers: HashMap<Rel, usize>,
    written: HashMap<Rel, Relation>,
    /// What the columns in the expressions of a `Select` stand for.
    atoms: HashMap<Column, Atom>,
    /// The names of tables and CTEs.
    relations: Namespace,
    ctes: Vec<(String, Lines)>,
    /// The recursive CTEs whose steps are being written, innermost last.
    rounds: Vec<Relation>,
    is_recursive: bool,
    next_source: usize,
}

impl<'a> Emitter<'a> {
    fn new(query: &Query, to: Dialect, changes: Option<&'a ChangeNames>) -> Self {
        // What is written for Hive runs on Spark.
        let dialect = if to == Dialect::Hive { Dialect::Spark } else { to };
        let nodes = query.rel.nodes();
        let mut readers = HashMap::new();
        for input in nodes.iter().flat_map(|rel| rel.inputs()) {
            *readers.entry(input.clone()).or_default() += 1;
        }
        let mut relations = changes.map(ChangeNames::namespace).unwrap_or_default();
        for source in query.rel.sources() {
            if let Source::Table(name) = source {
                name.parts().iter().for_each(|part| relations.reserve(part));
            }
        }
        Self {
            dialect,
            changes,
            readers,
            written: HashMap::new(),
            atoms: HashMap::new(),
            relations,
            ctes: Vec::new(),
            rounds: Vec::new(),
            is_recursive: false,
            next_source: 0,
        }
    }

    fn statement(mut self, query: &Query) -> Result<Lines> {
        let selects = match query.order.is_empty() {
            true => self.selects(&query.rel)?,
            false => vec![self.ordered(&query.rel, &query.order)?],
        };
        let body = self.write_union(&selects, &query.outputs)?;
        let mut lines = Vec::new();
        for (index, (name, definition)) in self.ctes.iter().enumerate() {
            let opening = match index {
                0 if self.is_recursive => "WITH RECURSIVE",
                0 => "WITH",
                _ => "),",
            };
            lines.push(format!("{opening} {name} AS ("));
            lines.extend(write::indented(definition));
        }
        lines.extend((!self.ctes.is_empty()).then(|| ")".to_owned()));
        lines.extend(body);
        Ok(lines)
    }
}
