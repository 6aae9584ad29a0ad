//! A syntax tree. It grows from left to right, so that it reads downwards in the order of the text.

use std::ops::ControlFlow;

use atoll_picture::{Direction, Graph, Kind, NodeId};
use itertools::Itertools;
use recursive::recursive;
use sqlparser::ast::{
    self, BinaryOperator, Expr, GroupByExpr, JoinConstraint, JoinOperator, LimitClause,
    OrderByKind, SelectItem, SetExpr, TableAlias, TableFactor, TableWithJoins, Visit, Visitor,
};

use super::MOST_NODES;

pub fn syntax_picture(caption: &str, query: &ast::Query) -> Graph {
    let mut tree = Tree { graph: Graph::new(caption, Direction::LeftToRight), count: 0 };
    tree.query(None, query);
    tree.graph
}

struct Tree {
    graph: Graph,
    count: usize,
}

/// What a node hangs from. The root has none, and neither has what is left out.
type Parent = Option<NodeId>;

impl Tree {
    fn add(&mut self, parent: Parent, kind: Kind, title: &str, detail: &str) -> Parent {
        self.count += 1;
        let node = match self.count {
            ..=MOST_NODES => self.graph.node(kind, title, [detail]),
            count if count == MOST_NODES + 1 => {
                self.graph.node(Kind::Muted, "…", ["too large to draw"])
            }
            _ => return None,
        };
        parent.into_iter().for_each(|parent| self.graph.edge(parent, node));
        Some(node)
    }

    fn clause<'e>(
        &mut self,
        parent: Parent,
        title: &str,
        items: impl IntoIterator<Item = &'e Expr>,
    ) {
        let mut items = items.into_iter().peekable();
        if items.peek().is_some() {
            let clause = self.add(parent, Kind::State, title, "");
            items.for_each(|item| self.expressions(clause, item));
        }
    }

    #[recursive]
    fn query(&mut self, parent: Parent, query: &ast::Query) {
        let root = match query.body.as_ref() {
            SetExpr::SetOperation { op, set_quantifier, .. } => {
                self.add(parent, Kind::Good, &format!("{op} {set_quantifier}"), "")
            }
            SetExpr::Values(_) => self.add(parent, Kind::Source, "VALUES", ""),
            _ => self.add(parent, Kind::Good, "Query", ""),
        };
        for cte in query.with.iter().flat_map(|with| &with.cte_tables) {
            let with = self.add(root, Kind::State, "WITH", &alias_text(&cte.alias));
            self.query(with, &cte.query);
        }
        self.body(root, &query.body);
        if let Some(OrderByKind::Expressions(keys)) =
            query.order_by.as_ref().map(|order| &order.kind)
        {
            let clause = self.add(root, Kind::State, "ORDER BY", "");
            for key in keys {
                let options = key.options.to_string();
                let parent = if options.is_empty() {
                    clause
                } else {
                    self.add(clause, Kind::Plain, &options, "")
                };
                self.expressions(parent, &key.expr);
            }
        }
        if let Some(LimitClause::LimitOffset { limit, offset, .. }) = &query.limit_clause {
            self.clause(root, "LIMIT", limit);
            self.clause(root, "OFFSET", offset.as_ref().map(|offset| &offset.value));
        }
    }

    /// The parts of a query's body. A chain of one set operation hangs from one node.
    #[recursive]
    fn body(&mut self, root: Parent, body: &SetExpr) {
        match body {
            SetExpr::Select(select) => self.select(root, select),
            SetExpr::Query(query) => self.query(root, query),
            SetExpr::Values(values) => {
                values.rows.iter().for_each(|row| self.clause(root, "Row", row.iter()))
            }
            SetExpr::SetOperation { left, op, set_quantifier, right } => {
                for (side, chains) in [(left, true), (right, false)] {
                    let parent = match side.as_ref() {
                        SetExpr::SetOperation { op: own, set_quantifier: all, .. } => {
                            match chains && (own, all) == (op, set_quantifier) {
                                true => root,
                                false => self.add(root, Kind::Good, &format!("{own} {all}"), ""),
                            }
                        }
                        SetExpr::Query(_) => root,
                        SetExpr::Values(_) => self.add(root, Kind::Source, "VALUES", ""),
                        _ => self.add(root, Kind::Good, "Query", ""),
                    };
                    self.body(parent, side);
                }
            }
            _ => {}
        }
    }

    fn select(&mut self, root: Parent, select: &ast::Select) {
        let list = self.add(
            root,
            Kind::State,
            if select.distinct.is_some() { "SELECT DISTINCT" } else { "SELECT" },
            "",
        );
        for item in &select.projection {
            let parent = match item {
                SelectItem::UnnamedExpr(_) => list,
                SelectItem::ExprWithAlias { alias, .. } => {
                    self.add(list, Kind::Plain, &format!("AS {alias}"), "")
                }
                SelectItem::ExprWithAliases { aliases, .. } => {
                    self.add(list, Kind::Plain, &format!("AS ({})", aliases.iter().join(", ")), "")
                }
                _ => self.add(list, Kind::Source, &item.to_string(), ""),
            };
            self.expressions(parent, item);
        }
        if !select.from.is_empty() {
            let from = self.add(root, Kind::State, "FROM", "");
            select.from.iter().for_each(|tables| self.tables(from, tables));
        }
        self.clause(root, "WHERE", &select.selection);
        match &select.group_by {
            GroupByExpr::All(_) => drop(self.add(root, Kind::State, "GROUP BY ALL", "")),
            GroupByExpr::Expressions(keys, modifiers) => {
                self.clause(root, &format!("GROUP BY {}", modifiers.iter().join(" ")), keys);
            }
        }
        self.clause(root, "HAVING", &select.having);
        for window in &select.named_window {
            self.add(root, Kind::State, "WINDOW", &window.to_string());
        }
        self.clause(root, "QUALIFY", &select.qualify);
    }

    #[recursive]
    fn tables(&mut self, parent: Parent, tables: &TableWithJoins) {
        self.factor(parent, &tables.relation);
        for join in &tables.joins {
            use JoinOperator::*;
            let (title, constraint) = match &join.join_operator {
                Inner(on) => ("JOIN", on),
                LeftOuter(on) => ("LEFT JOIN", on),
                RightOuter(on) => ("RIGHT JOIN", on),
                FullOuter(on) => ("FULL JOIN", on),
                LeftSemi(on) => ("SEMI JOIN", on),
                LeftAnti(on) => ("ANTI JOIN", on),
                _ => ("CROSS JOIN", &JoinConstraint::None),
            };
            let detail = match constraint {
                JoinConstraint::Using(names) => format!("USING ({})", names.iter().join(", ")),
                JoinConstraint::Natural => "NATURAL".into(),
                _ => String::new(),
            };
            let node = self.add(parent, Kind::Combine, title, &detail);
            self.factor(node, &join.relation);
            self.expressions(node, constraint);
        }
    }

    #[recursive]
    fn factor(&mut self, parent: Parent, factor: &TableFactor) {
        let mut add = |kind, title: &str, alias: &Option<TableAlias>| {
            let detail = alias.as_ref().map(|alias| format!("AS {}", alias_text(alias)));
            self.add(parent, kind, title, &detail.unwrap_or_default())
        };
        match factor {
            TableFactor::Table { name, alias, .. } | TableFactor::Function { name, alias, .. } => {
                let node = add(Kind::Change, &name.to_string(), alias);
                self.expressions(node, factor);
            }
            TableFactor::UNNEST { alias, with_ordinality, .. } => {
                let node = add(
                    Kind::Change,
                    if *with_ordinality { "UNNEST WITH ORDINALITY" } else { "UNNEST" },
                    alias,
                );
                self.expressions(node, factor);
            }
            TableFactor::Derived { lateral, subquery, alias, .. } => {
                let node = add(Kind::Change, if *lateral { "LATERAL" } else { "Subquery" }, alias);
                self.query(node, subquery);
            }
            TableFactor::NestedJoin { table_with_joins, alias } => {
                let node = add(Kind::Combine, "( )", alias);
                self.tables(node, table_with_joins);
            }
            TableFactor::Pivot {
                table,
                aggregate_functions,
                value_column,
                value_source,
                alias,
                ..
            } => {
                let node = add(Kind::State, "PIVOT", alias);
                self.factor(node, table);
                self.expressions(node, aggregate_functions);
                self.clause(node, &format!("FOR … IN ({value_source})"), value_column);
            }
            TableFactor::Unpivot { table, columns, alias, .. } => {
                let node = add(Kind::State, "UNPIVOT", alias);
                self.factor(node, table);
                self.expressions(node, columns);
            }
            _ => drop(add(Kind::Change, &factor.to_string(), &None)),
        }
    }

    /// Each outermost expression within `part`.
    fn expressions(&mut self, parent: Parent, part: &impl Visit) {
        if self.count <= MOST_NODES {
            let _ =
                part.visit(&mut Operands { tree: self, open: vec![(parent, None)], subqueries: 0 });
        }
    }
}

fn alias_text(alias: &TableAlias) -> String {
    match alias.columns.as_slice() {
        [] => alias.name.to_string(),
        columns => format!("{} ({})", alias.name, columns.iter().join(", ")),
    }
}

struct Operands<'t> {
    tree: &'t mut Tree,
    /// The expressions around this one, each with its operator if it is an AND or an OR.
    open: Vec<(Parent, Option<BinaryOperator>)>,
    /// How many subqueries are open. They are drawn clause by clause, not from here.
    subqueries: usize,
}

impl Visitor for Operands<'_> {
    type Break = ();

    fn pre_visit_query(&mut self, query: &ast::Query) -> ControlFlow<()> {
        if let (0, Some((parent, _))) = (self.subqueries, self.open.last()) {
            self.tree.query(*parent, query);
        }
        self.subqueries += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &ast::Query) -> ControlFlow<()> {
        self.subqueries -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        let (parent, chain) = self.open.last().cloned().unwrap_or_default();
        self.open.push(match expr {
            _ if self.subqueries > 0 => (None, None),
            Expr::Nested(_) | Expr::Subquery(_) => (parent, None),
            Expr::BinaryOp { op, .. } if chain.as_ref() == Some(op) => (parent, chain),
            Expr::BinaryOp { op: op @ (BinaryOperator::And | BinaryOperator::Or), .. } => {
                (self.tree.add(parent, Kind::Plain, &op.to_string(), ""), Some(op.clone()))
            }
            _ => {
                let (kind, title) = label(expr);
                (self.tree.add(parent, kind, &title, ""), None)
            }
        });
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, _: &Expr) -> ControlFlow<()> {
        self.open.pop();
        ControlFlow::Continue(())
    }
}

/// An expression without its operands.
fn label(expr: &Expr) -> (Kind, String) {
    let unless =
        |negated: &bool, word: &str| format!("{}{word}", if *negated { "NOT " } else { "" });
    let title = match expr {
        Expr::Identifier(_) | Expr::CompoundIdentifier(_) => {
            return (Kind::Source, expr.to_string());
        }
        Expr::Value(_) | Expr::TypedString(_) => return (Kind::Muted, expr.to_string()),
        Expr::BinaryOp { op, .. } => op.to_string(),
        Expr::UnaryOp { op, .. } => op.to_string(),
        Expr::AnyOp { compare_op, .. } => format!("{compare_op} ANY"),
        Expr::AllOp { compare_op, .. } => format!("{compare_op} ALL"),
        Expr::Function(function) => {
            let distinct = match &function.args {
                ast::FunctionArguments::List(list) => {
                    list.duplicate_treatment.map(|word| word.to_string())
                }
                _ => None,
            };
            let filter = if function.filter.is_some() { " FILTER" } else { "" };
            let over = if function.over.is_some() { " OVER" } else { "" };
            format!("{}({}){filter}{over}", function.name, distinct.unwrap_or_default())
        }
        Expr::Cast { kind: ast::CastKind::TryCast, data_type, .. } => {
            format!("TRY_CAST AS {data_type}")
        }
        Expr::Cast { data_type, .. } => format!("CAST AS {data_type}"),
        Expr::Extract { field, .. } => format!("EXTRACT {field}"),
        Expr::Interval(interval) => format!("INTERVAL {}", interval.leading_field.iter().join("")),
        Expr::Lambda(lambda) => format!("{} ->", lambda.params),
        Expr::Named { name, .. } => format!("AS {name}"),
        Expr::Between { negated, .. } => unless(negated, "BETWEEN"),
        Expr::InList { negated, .. } | Expr::InSubquery { negated, .. } => unless(negated, "IN"),
        Expr::Exists { negated, .. } => unless(negated, "EXISTS"),
        Expr::Like { negated, .. } => unless(negated, "LIKE"),
        Expr::ILike { negated, .. } => unless(negated, "ILIKE"),
        Expr::RLike { negated, .. } => unless(negated, "RLIKE"),
        other => word(other).into(),
    };
    (Kind::Plain, title)
}

fn word(expr: &Expr) -> &'static str {
    match expr {
        Expr::IsNull(_) => "IS NULL",
        Expr::IsNotNull(_) => "IS NOT NULL",
        Expr::IsTrue(_) => "IS TRUE",
        Expr::IsNotTrue(_) => "IS NOT TRUE",
        Expr::IsFalse(_) => "IS FALSE",
        Expr::IsNotFalse(_) => "IS NOT FALSE",
        Expr::IsDistinctFrom(..) => "IS DISTINCT FROM",
        Expr::IsNotDistinctFrom(..) => "IS NOT DISTINCT FROM",
        Expr::Case { .. } => "CASE",
        Expr::CompoundFieldAccess { .. } => "Element or field",
        Expr::Substring { .. } => "substring()",
        Expr::Position { .. } => "position()",
        Expr::Overlay { .. } => "overlay()",
        Expr::Trim { .. } => "trim()",
        Expr::AtTimeZone { .. } => "AT TIME ZONE",
        Expr::Struct { .. } | Expr::Tuple(_) => "Row",
        Expr::Rollup(_) => "ROLLUP",
        Expr::Cube(_) => "CUBE",
        Expr::GroupingSets(_) => "GROUPING SETS",
        _ => "Expression",
    }
}
