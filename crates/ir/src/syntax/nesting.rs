//! The limit on nesting, which keeps every recursive walk of a tree or a plan within its stack.
//!
//! It is checked twice. A rough count over the tokens refuses what would be unsafe even to parse or
//! to drop; the tree then gives the exact depth.

use std::collections::HashMap;
use std::ops::ControlFlow;

use atoll_scalar::{Result, SqlError};
use recursive::recursive;
use sqlparser::ast::{
    BinaryOperator, Expr, Query, Select, SetExpr, TableFactor, TableWithJoins, Visit, Visitor,
};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

/// How deep parentheses, expressions and queries may each nest. A chain of operators, joins, set
/// operations or CTEs counts one level a link.
pub(super) const NESTING_LIMIT: usize = 1000;

/// The rough count takes every operator of a chain for a level, those within its terms too.
const ROUGH_LIMIT: usize = 16 * NESTING_LIMIT;

pub(super) fn too_deep() -> SqlError {
    SqlError::new("the SQL is nested deeper than the nesting limit of 1,000 levels")
        .with_help("a chain of operators, joins or set operations counts one level a link; use IN for a long OR")
}

/// An open bracket or CASE, and a bound on the height of the tree within it so far.
struct Group {
    closer: Closer,
    /// Operators since the last separator.
    operators: usize,
    most_operators: usize,
    /// Set operations and pivots, which chain across separators.
    links: usize,
    tallest_inner: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Closer {
    Bracket,
    Angle,
    End,
}

impl Group {
    fn new(closer: Closer) -> Self {
        Self { closer, operators: 0, most_operators: 0, links: 0, tallest_inner: 0 }
    }

    fn height(&self) -> usize {
        1 + self.most_operators + self.links + self.tallest_inner
    }
}

pub(super) fn check_tokens(tokens: &[TokenWithSpan]) -> Result<()> {
    use Keyword as K;
    let keyword =
        |token: &Token| if let Token::Word(word) = token { word.keyword } else { K::NoKeyword };
    let (mut outer, mut group) = (Vec::<Group>::new(), Group::new(Closer::Bracket));
    let (mut previous, mut brackets) = (K::NoKeyword, 0);
    for TokenWithSpan { token, span } in tokens {
        let (mut opens, mut closes) = (None, None);
        match (token, keyword(token)) {
            (Token::LParen | Token::LBracket, _) => opens = Some(Closer::Bracket),
            (Token::RParen | Token::RBracket, _) => closes = Some(Closer::Bracket),
            (Token::Lt, _) if matches!(previous, K::ARRAY | K::MAP | K::STRUCT) => {
                opens = Some(Closer::Angle)
            }
            (Token::Gt, _) if group.closer == Closer::Angle => closes = Some(Closer::Angle),
            (_, K::CASE) => opens = Some(Closer::End),
            (_, K::END) if group.closer == Closer::End => closes = Some(Closer::End),
            (Token::SemiColon, _) if outer.is_empty() => group = Group::new(Closer::Bracket),
            (Token::Comma, _) | (_, K::WHEN | K::JOIN | K::SELECT) => group.operators = 0,
            (_, K::UNION | K::INTERSECT | K::EXCEPT | K::MINUS | K::PIVOT | K::UNPIVOT) => {
                group.links += 1
            }
            // Each step of a pipe is a query around those before it.
            (Token::VerticalBarRightAngleBracket, _) => {
                group.links += ROUGH_LIMIT / NESTING_LIMIT / 2
            }
            (
                _,
                K::AND
                | K::OR
                | K::NOT
                | K::IS
                | K::IN
                | K::DIV
                | K::LIKE
                | K::ILIKE
                | K::RLIKE
                | K::REGEXP,
            ) => {
                group.operators += 1;
            }
            (
                Token::Word(_) | Token::Number(..) | Token::SingleQuotedString(_) | Token::Period,
                _,
            ) => {}
            _ => group.operators += 1,
        }
        group.most_operators = group.most_operators.max(group.operators);
        if let Some(closer) = opens {
            brackets += usize::from(closer != Closer::End);
            outer.push(std::mem::replace(&mut group, Group::new(closer)));
        }
        // `map < 1` and a column named `case` open groups that only the enclosing bracket ends.
        while let Some(mut parent) = closes.and_then(|_| outer.pop()) {
            brackets -= usize::from(group.closer != Closer::End);
            closes = closes.filter(|closer| *closer != group.closer);
            parent.tallest_inner = parent.tallest_inner.max(group.height());
            group = parent;
        }
        if brackets > NESTING_LIMIT || group.height() + outer.len() > ROUGH_LIMIT {
            return Err(too_deep().at(*span));
        }
        previous = keyword(token);
    }
    // An error is found only after parsing has entered every group that is still open.
    let entered: usize = outer.iter().map(Group::height).sum();
    if entered > ROUGH_LIMIT { Err(too_deep()) } else { Ok(()) }
}

pub(super) fn check_tree(query: &Query) -> Result<()> {
    match query.visit(&mut Depth::default()) {
        ControlFlow::Continue(()) => Ok(()),
        ControlFlow::Break(()) => Err(too_deep()),
    }
}

/// Expressions are measured on the way down. Queries are measured on the way up, so that a CTE's
/// height is known where it is used.
#[derive(Default)]
struct Depth {
    expression: usize,
    /// For each open query, the height of the tallest query that it reads.
    tallest: Vec<usize>,
    cte_names: HashMap<*const Query, String>,
    cte_heights: HashMap<String, usize>,
}

impl Depth {
    fn reads(&mut self, height: usize) {
        if let Some(tallest) = self.tallest.last_mut() {
            *tallest = height.max(*tallest);
        }
    }
}

fn within_limit(depth: usize) -> ControlFlow<()> {
    if depth > NESTING_LIMIT { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}

fn levels(expr: &Expr) -> usize {
    let is_leaf = |expr: &Expr| {
        matches!(expr, Expr::Identifier(_) | Expr::CompoundIdentifier(_) | Expr::Value(_))
    };
    match expr {
        Expr::CompoundFieldAccess { access_chain, .. } => access_chain.len(),
        Expr::Nested(_) | Expr::Subquery(_) => 0,
        // The terms of `a = 1 OR a = 2 OR …` add nothing to the length of the chain.
        Expr::BinaryOp { left, op: BinaryOperator::Eq, right }
            if is_leaf(left) && is_leaf(right) =>
        {
            0
        }
        _ => usize::from(!is_leaf(expr)),
    }
}

/// The longest chain of set operations and joins in one query.
#[recursive]
fn links(body: &SetExpr) -> usize {
    match body {
        SetExpr::SetOperation { left, right, .. } => 1 + links(left).max(links(right)),
        SetExpr::Select(select) => joins(select),
        _ => 0,
    }
}

fn factors(tables: &TableWithJoins) -> impl Iterator<Item = &TableFactor> {
    std::iter::once(&tables.relation).chain(tables.joins.iter().map(|join| &join.relation))
}

fn joins(select: &Select) -> usize {
    let (mut open, mut count): (Vec<&TableFactor>, usize) = (Vec::new(), 0);
    open.extend(select.from.iter().flat_map(factors));
    while let Some(factor) = open.pop() {
        match factor {
            TableFactor::NestedJoin { table_with_joins, .. } => {
                open.extend(factors(table_with_joins))
            }
            TableFactor::Pivot { table, .. } | TableFactor::Unpivot { table, .. } => {
                count += 1;
                open.push(table);
            }
            _ => count += 1,
        }
    }
    count.saturating_sub(1)
}

impl Visitor for Depth {
    type Break = ();

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        self.expression += levels(expr);
        within_limit(self.expression)
    }

    fn post_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        self.expression -= levels(expr);
        ControlFlow::Continue(())
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        for cte in query.with.iter().flat_map(|with| &with.cte_tables) {
            self.cte_names.insert(&raw const *cte.query, cte.alias.name.value.to_lowercase());
        }
        self.tallest.push(0);
        within_limit(links(&query.body))
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<()> {
        if let TableFactor::Table { name, .. } = factor
            && let Some(name) = name.0.last().and_then(|part| part.as_ident())
            && let Some(&height) = self.cte_heights.get(&name.value.to_lowercase())
        {
            self.reads(height + 1);
        }
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        let height = self.tallest.pop().unwrap_or_default() + links(&query.body);
        match self.cte_names.remove(&std::ptr::from_ref(query)) {
            Some(name) => drop(self.cte_heights.insert(name, height)),
            None => self.reads(height + 1),
        }
        within_limit(height)
    }
}
