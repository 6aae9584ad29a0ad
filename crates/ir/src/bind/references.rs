//! The tables that a query names, found before it is bound so that they can be opened first.

use std::ops::ControlFlow;

use sqlparser::ast::{
    self, Ident, ObjectName, Spanned, TableFactor, Visit, VisitMut, Visitor, VisitorMut,
};
use sqlparser::tokenizer::Span;

use super::{is_built_in, same_name};
use crate::TableName;

/// Each table, view or [user's function](TableName::of_function) once, with the place where it is
/// first named. Common table expressions are left out.
pub fn referenced_tables(query: &ast::Query) -> Vec<(TableName, Span)> {
    let mut finder = Finder::default();
    let _ = Visit::visit(query, &mut finder);
    finder.found
}

/// Gives other names to what [`referenced_tables`] finds, in a query or an expression.
pub fn rename_tables(sql: &mut impl VisitMut, rename: &dyn Fn(&TableName) -> Option<TableName>) {
    let _ = sql.visit(&mut Renamer { scopes: Scopes::default(), rename });
}

/// For each enclosing query, its common table expressions and how many of them are in scope yet.
#[derive(Default)]
struct Scopes(Vec<(Vec<String>, usize)>);

impl Scopes {
    fn enter(&mut self, query: &ast::Query) -> ControlFlow<()> {
        let names = query
            .with
            .iter()
            .flat_map(|with| &with.cte_tables)
            .map(|cte| cte.alias.name.value.clone());
        let recursive = query.with.as_ref().is_some_and(|with| with.recursive);
        self.0.push((names.collect(), usize::from(recursive)));
        ControlFlow::Continue(())
    }

    /// A query's definitions are the first queries visited within it, so the end of each brings one
    /// more into scope.
    fn leave(&mut self) -> ControlFlow<()> {
        self.0.pop();
        if let Some((_, in_scope)) = self.0.last_mut() {
            *in_scope += 1;
        }
        ControlFlow::Continue(())
    }

    /// What an item of FROM names in the catalog, and where.
    fn named_by(&self, factor: &TableFactor) -> Option<(TableName, Span)> {
        match factor {
            TableFactor::Table { name, args: None, .. } => {
                let table = TableName::from_ast(name).ok()?;
                let mut defined =
                    self.0.iter().flat_map(|(names, in_scope)| names.iter().take(*in_scope));
                let is_defined =
                    matches!(table.parts(), [only] if defined.any(|name| same_name(name, only)));
                (!is_defined).then(|| (table, name.span()))
            }
            TableFactor::Table { name, .. } | TableFactor::Function { name, .. } => called(name),
            _ => None,
        }
    }
}

fn called(written: &ObjectName) -> Option<(TableName, Span)> {
    let name = TableName::from_ast(written).ok()?;
    (!matches!(name.parts(), [only] if is_built_in(only)))
        .then(|| (name.of_function(), written.span()))
}

#[derive(Default)]
struct Finder {
    scopes: Scopes,
    found: Vec<(TableName, Span)>,
}

impl Finder {
    fn note(&mut self, named: Option<(TableName, Span)>) -> ControlFlow<()> {
        let new = named.filter(|(name, _)| self.found.iter().all(|(known, _)| known != name));
        self.found.extend(new);
        ControlFlow::Continue(())
    }
}

impl Visitor for Finder {
    type Break = ();

    fn pre_visit_query(&mut self, query: &ast::Query) -> ControlFlow<()> {
        self.scopes.enter(query)
    }

    fn post_visit_query(&mut self, _: &ast::Query) -> ControlFlow<()> {
        self.scopes.leave()
    }

    fn pre_visit_expr(&mut self, expr: &ast::Expr) -> ControlFlow<()> {
        match expr {
            ast::Expr::Function(function) => self.note(called(&function.name)),
            _ => ControlFlow::Continue(()),
        }
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<()> {
        self.note(self.scopes.named_by(factor))
    }
}

struct Renamer<'a> {
    scopes: Scopes,
    rename: &'a dyn Fn(&TableName) -> Option<TableName>,
}

impl Renamer<'_> {
    fn respell(&self, written: &mut ObjectName, named: Option<(TableName, Span)>) {
        if let Some((name, span)) = named
            && let Some(new) = (self.rename)(&name)
        {
            let part = |part: &String| Ident::with_span(span, part.trim_end_matches("()"));
            *written = new.parts().iter().map(part).collect::<Vec<_>>().into();
        }
    }
}

impl VisitorMut for Renamer<'_> {
    type Break = ();

    fn pre_visit_query(&mut self, query: &mut ast::Query) -> ControlFlow<()> {
        self.scopes.enter(query)
    }

    fn post_visit_query(&mut self, _: &mut ast::Query) -> ControlFlow<()> {
        self.scopes.leave()
    }

    fn pre_visit_expr(&mut self, expr: &mut ast::Expr) -> ControlFlow<()> {
        if let ast::Expr::Function(function) = expr {
            let named = called(&function.name);
            self.respell(&mut function.name, named);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<()> {
        let named = self.scopes.named_by(factor);
        if let TableFactor::Table { name, .. } | TableFactor::Function { name, .. } = factor {
            self.respell(name, named);
        }
        ControlFlow::Continue(())
    }
}
