//! What `CREATE STREAMING TABLE … AS query` defines.
//!
//! Spark keeps the whole result of a query that aggregates a stream, and revises it as rows arrive.
//! That is a materialized view over the tables that are streamed, and so it is made one.

use std::ops::ControlFlow;
use std::sync::Arc;

use atoll_ir::TableName;
use sqlparser::ast::{self, Expr, GroupByExpr, SelectItem, SetExpr, visit_expressions};
use sqlparser::tokenizer::Span;

use crate::{Body, Clauses, Feed, FeedKind, Flow};

pub(crate) fn body(
    name: TableName,
    span: Span,
    table: Clauses,
    query: Arc<ast::Query>,
    feeds: &[Feed],
) -> Body {
    // Files may be removed once they are taken, and skipped commits hold rows that do not count.
    let is_whole_table =
        |feed: &Feed| matches!(feed.kind, FeedKind::Appended { skip_change_commits: false, .. });
    let mut streams = feeds.iter().filter(|feed| feed.is_stream()).peekable();
    if streams.peek().is_some() && streams.all(is_whole_table) && aggregates(&query) {
        return Body::Materialized { table: Clauses { over_streams: true, ..table }, query };
    }
    let flow = Flow { name, span, once: false, query, changes: None, is_own: true };
    Body::Streaming { table: Some(table), flows: vec![flow] }
}

/// Whether its outermost SELECT does. One further in may be over a table that is not streamed.
fn aggregates(query: &ast::Query) -> bool {
    let SetExpr::Select(select) = &*query.body else { return false };
    let calls_aggregate = |item: &SelectItem| {
        let first = visit_expressions(item, |expr| match expr {
            Expr::Subquery(_) | Expr::Exists { .. } | Expr::InSubquery { .. } => {
                ControlFlow::Break(false)
            }
            Expr::Function(call)
                if call.over.is_none() && atoll_ir::is_aggregate_name(&call.name.to_string()) =>
            {
                ControlFlow::Break(true)
            }
            _ => ControlFlow::Continue(()),
        });
        first == ControlFlow::Break(true)
    };
    matches!(select.distinct, Some(ast::Distinct::Distinct))
        || !matches!(&select.group_by, GroupByExpr::Expressions(keys, _) if keys.is_empty())
        || select.projection.iter().any(calls_aggregate)
}
