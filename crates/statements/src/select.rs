//! Puts parsed parts together into a query, so that statements other than SELECT are bound by the
//! same binder.

use atoll_ir::{Dialect, TableName};
use sqlparser::ast::{
    self, Expr, Ident, Join, JoinOperator, ObjectName, SelectItem, SetExpr, TableAlias,
    TableFactor, TableWithJoins,
};
use sqlparser::tokenizer::Span;

/// A SELECT that is built part by part. Until it is given items, it selects `*`.
#[derive(Clone)]
pub struct Select {
    frame: ast::Query,
    select: ast::Select,
}

impl Select {
    fn template() -> Self {
        let frame =
            atoll_ir::parse_query("SELECT * FROM t", Dialect::Spark).expect("this is valid SQL");
        let SetExpr::Select(select) = &*frame.body else { unreachable!("this is a SELECT") };
        Self { select: *select.clone(), frame }
    }

    /// One row of these values.
    pub fn of(items: impl IntoIterator<Item = Expr>) -> Self {
        let mut this = Self::template().items(items);
        this.select.from.clear();
        this
    }

    pub fn from(relation: TableFactor) -> Self {
        let mut this = Self::template();
        this.select.from = vec![TableWithJoins { relation, joins: Vec::new() }];
        this
    }

    pub fn table(table: &TableName, span: Span, known_as: Option<Ident>) -> TableFactor {
        let mut factor = Self::template().select.from.remove(0).relation;
        if let TableFactor::Table { name, alias, .. } = &mut factor {
            *name = ObjectName::from(
                table.parts().iter().map(|part| Ident::with_span(span, part)).collect::<Vec<_>>(),
            );
            *alias = known_as.map(|name| TableAlias {
                explicit: true,
                name,
                columns: Vec::new(),
                at: None,
            });
        }
        factor
    }

    pub fn join(mut self, join_operator: JoinOperator, relation: TableFactor) -> Self {
        self.select.from[0].joins.push(Join { relation, global: false, join_operator });
        self
    }

    pub fn items(mut self, items: impl IntoIterator<Item = Expr>) -> Self {
        self.select.projection = items.into_iter().map(SelectItem::UnnamedExpr).collect();
        self
    }

    pub fn filter(mut self, condition: Option<Expr>) -> Self {
        self.select.selection = condition;
        self
    }

    pub fn query(self) -> ast::Query {
        ast::Query { body: SetExpr::Select(self.select.into()).into(), ..self.frame }
    }
}
