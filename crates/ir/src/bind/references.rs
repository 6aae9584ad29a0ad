//! The tables that a query names, found before it is bound so that they can be opened first.

use std::ops::ControlFlow;

use sqlparser::ast::{self, Spanned, TableFactor, Visit, Visitor};
use sqlparser::tokenizer::Span;

use super::{is_built_in, same_name};
use crate::TableName;

/// Each table, view or [user's function](TableName::of_function) once, with the place where it is
/// first named. Common table expressions are left out.
pub fn referenced_tables(query: &ast::Query) -> Vec<(TableName, Span)> {
    let mut finder = Finder::default();
    let _ = query.visit(&mut finder);
    finder.found
}

#[derive(Default)]
struct Finder {
    /// For each enclosing query, its common table expressions and how many of them are in scope
    /// yet.
    scopes: Vec<(Vec<String>, usize)>,
    found: Vec<(TableName, Span)>,
}

impl Finder {
    fn call(&mut self, written: &ast::ObjectName) {
        if let Ok(name) = TableName::from_ast(written)
            && !matches!(name.parts(), [only] if is_built_in(only))
            && self.found.iter().all(|(known, _)| *known != name.of_function())
        {
            self.found.push((name.of_function(), written.span()));
        }
    }
}

impl Visitor for Finder {
    type Break = ();

    fn pre_visit_query(&mut self, query: &ast::Query) -> ControlFlow<()> {
        let names = query
            .with
            .iter()
            .flat_map(|with| &with.cte_tables)
            .map(|cte| cte.alias.name.value.clone());
        let recursive = query.with.as_ref().is_some_and(|with| with.recursive);
        self.scopes.push((names.collect(), usize::from(recursive)));
        ControlFlow::Continue(())
    }

    /// A query's definitions are the first queries visited within it, so the end of each brings one
    /// more into scope.
    fn post_visit_query(&mut self, _: &ast::Query) -> ControlFlow<()> {
        self.scopes.pop();
        if let Some((_, in_scope)) = self.scopes.last_mut() {
            *in_scope += 1;
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &ast::Expr) -> ControlFlow<()> {
        if let ast::Expr::Function(function) = expr {
            self.call(&function.name);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<()> {
        if let TableFactor::Table { name, args: Some(_), .. } | TableFactor::Function { name, .. } =
            factor
        {
            self.call(name);
        }
        if let TableFactor::Table { name, args: None, .. } = factor
            && let Ok(table) = TableName::from_ast(name)
        {
            let mut defined =
                self.scopes.iter().flat_map(|(names, in_scope)| names.iter().take(*in_scope));
            let is_defined =
                matches!(table.parts(), [only] if defined.any(|name| same_name(name, only)));
            if !is_defined && self.found.iter().all(|(known, _)| *known != table) {
                self.found.push((table, name.span()));
            }
        }
        ControlFlow::Continue(())
    }
}
