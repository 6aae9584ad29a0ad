//! The FROM clause: tables, subqueries, joins, lateral views and pivots.

use recursive::recursive;
use sqlparser::ast::{
    Expr, ExprWithAlias, FunctionArg, Ident, Join, JoinConstraint, JoinOperator, ObjectName,
    PivotValueSource, Query, Select, SetExpr, TableAlias, TableAliasColumnDef, TableFactor,
    TableFunctionArgs, TableWithJoins,
};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::expr::{expression, value};
use super::{Parsed, expected, grammar, list, query, token_is, word_is};

/// Reads the clause into `select`, if it is next.
pub(super) fn clause(parser: &mut Parser, select: &mut Select) -> Parsed<()> {
    if parser.parse_keyword(Keyword::FROM) {
        select.from = parser.parse_comma_separated(relation)?;
    }
    Ok(())
}

pub(super) fn joined(relation: TableFactor) -> TableWithJoins {
    TableWithJoins { relation, joins: Vec::new() }
}

#[recursive]
fn relation(parser: &mut Parser) -> Parsed<TableWithJoins> {
    let mut tables = joined(factor(parser)?);
    loop {
        if parser.parse_keywords(&[Keyword::LATERAL, Keyword::VIEW]) {
            let join_operator = JoinOperator::CrossJoin(JoinConstraint::None);
            tables.joins.push(Join {
                relation: lateral_view(parser)?,
                global: false,
                join_operator,
            });
        } else if parser.parse_keyword(Keyword::PIVOT) {
            tables = joined(pivot(parser, as_factor(tables, None))?);
        } else if parser.parse_keyword(Keyword::UNPIVOT) {
            tables = joined(parser.parse_unpivot_table_factor(as_factor(tables, None))?);
        } else if let Some(join) = join(parser)? {
            tables.joins.push(join);
        } else {
            return Ok(tables);
        }
    }
}

fn as_factor(tables: TableWithJoins, alias: Option<TableAlias>) -> TableFactor {
    match tables.joins.is_empty() && alias.is_none() {
        true => tables.relation,
        false => TableFactor::NestedJoin { table_with_joins: Box::new(tables), alias },
    }
}

pub(super) fn join(parser: &mut Parser) -> Parsed<Option<Join>> {
    use Keyword::{ANTI, CROSS, FULL, INNER, JOIN, LEFT, NATURAL, OUTER, RIGHT, SEMI};
    let natural = parser.parse_keyword(NATURAL);
    let side = parser.parse_one_of_keywords(&[INNER, CROSS, LEFT, RIGHT, FULL]);
    let detail = match side {
        Some(LEFT) => parser.parse_one_of_keywords(&[OUTER, SEMI, ANTI]),
        Some(RIGHT | FULL) => parser.parse_one_of_keywords(&[OUTER]),
        None => parser.parse_one_of_keywords(&[SEMI, ANTI]),
        _ => None,
    };
    if !natural && side.is_none() && detail.is_none() && !parser.peek_keyword(JOIN) {
        return Ok(None);
    }
    parser.expect_keyword_is(JOIN)?;
    let relation = factor(parser)?;
    let constraint = parser.parse_join_constraint(natural)?;
    let operator = match (side, detail) {
        (_, Some(SEMI)) => JoinOperator::LeftSemi,
        (_, Some(ANTI)) => JoinOperator::LeftAnti,
        (Some(LEFT), _) => JoinOperator::LeftOuter,
        (Some(RIGHT), _) => JoinOperator::RightOuter,
        (Some(FULL), _) => JoinOperator::FullOuter,
        _ if constraint == JoinConstraint::None => JoinOperator::CrossJoin,
        _ => JoinOperator::Inner,
    };
    Ok(Some(Join { relation, global: false, join_operator: operator(constraint) }))
}

fn factor(parser: &mut Parser) -> Parsed<TableFactor> {
    let lateral = parser.parse_keyword(Keyword::LATERAL);
    if word_is(parser, 0, &["VALUES"]) && query::starts(parser, 0) {
        let rows = query::bare(Box::new(SetExpr::Values(query::values(parser)?)));
        Ok(derived(lateral, rows, alias(parser)?))
    } else if parser.consume_token(&Token::LParen) {
        parenthesized(parser, lateral)
    } else if lateral {
        let (name, args) = (parser.parse_object_name(false)?, arguments(parser)?);
        Ok(TableFactor::Function {
            lateral,
            name,
            args,
            with_ordinality: false,
            alias: alias(parser)?,
        })
    } else {
        table(parser)
    }
}

pub(super) fn derived(
    lateral: bool,
    subquery: Box<Query>,
    alias: Option<TableAlias>,
) -> TableFactor {
    TableFactor::Derived { lateral, subquery, alias, sample: None }
}

/// Reads from just after a `(`, which may open a query or a join.
fn parenthesized(parser: &mut Parser, lateral: bool) -> Parsed<TableFactor> {
    let subquery = if query::starts(parser, 0) {
        query::query(parser)?
    } else {
        match relation(parser)? {
            TableWithJoins {
                relation: TableFactor::Derived { subquery, alias: None, .. },
                joins,
            } if joins.is_empty() => query::resume(parser, subquery)?,
            tables => {
                parser.expect_token(&Token::RParen)?;
                return Ok(as_factor(tables, alias(parser)?));
            }
        }
    };
    parser.expect_token(&Token::RParen)?;
    Ok(derived(lateral, subquery, alias(parser)?))
}

/// A table by its name, or a call of a table function.
pub(super) fn table(parser: &mut Parser) -> Parsed<TableFactor> {
    let is_clause =
        word_is(parser, 0, &["WHERE", "SELECT", "JOIN", "ON"]) || word_is(parser, 1, &["BY"]);
    if is_clause || !matches!(parser.peek_token_ref().token, Token::Word(_)) {
        return expected(parser, "a table");
    }
    let name = parser.parse_object_name(false)?;
    let args = token_is(parser, 0, &Token::LParen).then(|| arguments(parser)).transpose()?;
    if word_is(parser, 0, &["VERSION", "TIMESTAMP"]) && word_is(parser, 1, &["AS"]) {
        return expected(parser, "a table at its latest version (time travel is not supported)");
    }
    let with_ordinality =
        args.is_some() && parser.parse_keywords(&[Keyword::WITH, Keyword::ORDINALITY]);
    Ok(TableFactor::Table {
        name,
        args: args.map(|args| TableFunctionArgs { args, settings: None }),
        alias: alias(parser)?,
        with_hints: Vec::new(),
        version: None,
        with_ordinality,
        partitions: Vec::new(),
        json_path: None,
        sample: None,
        index_hints: Vec::new(),
    })
}

fn arguments(parser: &mut Parser) -> Parsed<Vec<FunctionArg>> {
    parser.expect_token(&Token::LParen)?;
    parser.parse_optional_args()
}

/// VALUES where a query is expected. With an alias it is a table to select from.
pub(super) fn inline_table(parser: &mut Parser) -> Parsed<SetExpr> {
    let rows = SetExpr::Values(query::values(parser)?);
    Ok(match alias(parser)? {
        None => rows,
        alias => SetExpr::Select(query::select_all(vec![joined(derived(
            false,
            query::bare(Box::new(rows)),
            alias,
        ))])),
    })
}

/// `LATERAL VIEW OUTER explode(a) t AS x` is read as `CROSS JOIN LATERAL explode_outer(a) AS t(x)`.
fn lateral_view(parser: &mut Parser) -> Parsed<TableFactor> {
    let outer = parser.parse_keyword(Keyword::OUTER);
    let mut function = parser.parse_identifier()?;
    if outer && !function.value.to_lowercase().ends_with("_outer") {
        function.value.push_str("_outer");
    }
    let args = arguments(parser)?;
    let name = if at_alias(parser) && !parser.peek_keyword(Keyword::AS) {
        parser.parse_identifier()?
    } else {
        function.clone()
    };
    let mut columns = Vec::new();
    if parser.parse_keyword(Keyword::AS) || at_alias(parser) {
        columns = parser.parse_comma_separated(column_alias)?;
    }
    let alias = Some(TableAlias { explicit: true, name, columns, at: None });
    let name = ObjectName::from(vec![function]);
    Ok(TableFactor::Function { lateral: true, name, args, with_ordinality: false, alias })
}

pub(super) fn pivot(parser: &mut Parser, table: TableFactor) -> Parsed<TableFactor> {
    fn aliased(parser: &mut Parser) -> Parsed<ExprWithAlias> {
        Ok(ExprWithAlias { expr: expression(parser)?, alias: alias_name(parser)? })
    }
    parser.expect_token(&Token::LParen)?;
    let aggregate_functions = parser.parse_comma_separated(aliased)?;
    parser.expect_keyword_is(Keyword::FOR)?;
    let value_column = match value(parser)? {
        Expr::Tuple(columns) => columns,
        column => vec![column],
    };
    parser.expect_keyword_is(Keyword::IN)?;
    let value_source = PivotValueSource::List(list(parser, aliased)?);
    parser.expect_token(&Token::RParen)?;
    let (table, alias) = (Box::new(table), alias(parser)?);
    Ok(TableFactor::Pivot {
        table,
        aggregate_functions,
        value_column,
        value_source,
        default_on_null: None,
        alias,
    })
}

fn at_alias(parser: &Parser) -> bool {
    matches!(&parser.peek_token_ref().token, Token::Word(word) if grammar::is_alias(&word.keyword))
}

fn alias_name(parser: &mut Parser) -> Parsed<Option<Ident>> {
    (parser.parse_keyword(Keyword::AS) || at_alias(parser))
        .then(|| parser.parse_identifier())
        .transpose()
}

pub(super) fn alias(parser: &mut Parser) -> Parsed<Option<TableAlias>> {
    let Some(name) = alias_name(parser)? else { return Ok(None) };
    Ok(Some(TableAlias { explicit: true, name, columns: column_aliases(parser)?, at: None }))
}

pub(super) fn column_aliases(parser: &mut Parser) -> Parsed<Vec<TableAliasColumnDef>> {
    if token_is(parser, 0, &Token::LParen) { list(parser, column_alias) } else { Ok(Vec::new()) }
}

fn column_alias(parser: &mut Parser) -> Parsed<TableAliasColumnDef> {
    Ok(TableAliasColumnDef { name: parser.parse_identifier()?, data_type: None })
}
