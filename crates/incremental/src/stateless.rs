//! The change of a whole query, from nothing but its tables as they were and their changes.

use atoll_ir::{JoinKind, Node, Query, Rel, Scalar, prune};

use crate::changed::{ChangeKind, ChangedSources};
use crate::derive::Deriver;
use crate::obstacle::Obstacle;
use crate::versions::Purpose;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Tables only gain rows, and the result is the rows to append.
    Append,
    /// Changes and the result carry signed weights.
    Weighted,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("the query has no delta query: {0}")]
    Underivable(#[from] Obstacle),
    #[error(
        "appending cannot maintain {0}, since earlier result rows may have to change; use the mode `weighted`"
    )]
    NotAppendOnly(&'static str),
}

/// In [`Mode::Weighted`], the last output is the weight.
pub fn delta_query(query: &Query, mode: Mode) -> Result<Query, Refusal> {
    let rel = query.rel.select(&query.output_columns());
    let kind = if mode == Mode::Append { ChangeKind::Appended } else { ChangeKind::Changed };
    let changed_sources = ChangedSources {
        sources: rel.sources().into_iter().map(|source| (source, kind)).collect(),
        clock: true,
    };
    let mut deriver = Deriver::new(&changed_sources, Purpose::Rewrite);
    let delta = deriver.versions(&rel)?.delta;
    let mut outputs = query.outputs.clone();
    let rel = match mode {
        Mode::Append if delta.removes() => {
            return Err(Refusal::NotAppendOnly(
                rel.nodes().iter().rev().find_map(retracting).unwrap_or("this query"),
            ));
        }
        // Every weight is 1, so the column can go.
        Mode::Append => prune(&delta.rel(), rel.columns()),
        Mode::Weighted => {
            outputs.push((delta.weight.name().into(), delta.weight.clone()));
            delta.consolidated().rel()
        }
    };
    Ok(Query {
        rel: rel.after_pass("deriving the delta query"),
        outputs,
        order: Vec::new(),
        session: query.session.clone(),
    })
}

/// The operator's name, if new input rows can make it take back a row.
fn retracting(rel: &Rel) -> Option<&'static str> {
    Some(match rel.node() {
        Node::Aggregate(aggregate) if aggregate.calls.is_empty() => "DISTINCT (an aggregate)",
        Node::Aggregate(_) => "an aggregate",
        Node::Window(_) => "a window function",
        Node::TopK(top) if top.partition.is_empty() => "LIMIT (a top-k)",
        Node::TopK(_) => "a window function (a top-k)",
        Node::Join(join) if matches!(join.kind, JoinKind::Left | JoinKind::Full) => "an outer join",
        Node::Join(join) if join.kind == JoinKind::Anti => "an anti join (NOT EXISTS or NOT IN)",
        Node::Join(join) if join.kind != JoinKind::Inner => "a semi join (EXISTS or IN)",
        Node::Recursive(_) => "a recursive query",
        _ if rel.scalars().into_iter().any(Scalar::reads_clock) => {
            "`current_date` or `current_timestamp`"
        }
        _ => return None,
    })
}
