//! Queries: WITH, set operations, SELECT, VALUES, ORDER BY and LIMIT.

use recursive::recursive;
use sqlparser::ast::helpers::attached_token::AttachedToken;
use sqlparser::ast::{
    Cte, Distinct, Expr, GroupByExpr, LimitClause, Parens, Query, Select, SelectFlavor, SelectItem,
    SetExpr, SetOperator, SetQuantifier, TableAlias, TableWithJoins, Value, Values, With,
};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::expr::expression;
use super::grouping::group_by;
use super::{Parsed, expected, from, pipe, projection, token_is, word_is};

/// After VALUES, these tell it from a column or a table of that name.
const FIRST_OF_A_VALUE: [&str; 14] = [
    "ROW",
    "ARRAY",
    "MAP",
    "CAST",
    "NULL",
    "TRUE",
    "FALSE",
    "DATE",
    "TIMESTAMP",
    "INTERVAL",
    "DECIMAL",
    "BIGINT",
    "DOUBLE",
    "VARCHAR",
];

/// Whether a query that is not in parentheses starts `ahead` tokens on.
pub(super) fn starts(parser: &Parser, ahead: usize) -> bool {
    match parser.peek_nth_token_ref(ahead + 1).token {
        Token::LParen | Token::Number(..) | Token::SingleQuotedString(_)
            if word_is(parser, ahead, &["VALUES"]) =>
        {
            true
        }
        Token::Word(_) if word_is(parser, ahead, &["TABLE"]) => true,
        _ if word_is(parser, ahead, &["VALUES"])
            && word_is(parser, ahead + 1, &FIRST_OF_A_VALUE) =>
        {
            true
        }
        _ => word_is(parser, ahead, &["SELECT", "WITH", "FROM"]),
    }
}

/// Whether what comes next makes a query in parentheses the first part of a longer one.
pub(super) fn continues(parser: &Parser) -> bool {
    word_is(parser, 0, &["UNION", "INTERSECT", "EXCEPT", "MINUS", "ORDER", "LIMIT", "OFFSET"])
        || token_is(parser, 0, &Token::VerticalBarRightAngleBracket)
}

#[recursive]
pub(super) fn query(parser: &mut Parser) -> Parsed<Box<Query>> {
    let with = parser.peek_keyword(Keyword::WITH).then(|| with(parser)).transpose()?;
    let first = term(parser)?;
    finish(parser, with, first)
}

/// Goes on with a query whose first part, in parentheses, has been read.
pub(super) fn resume(parser: &mut Parser, first: Box<Query>) -> Parsed<Box<Query>> {
    finish(parser, None, Box::new(SetExpr::Query(first)))
}

pub(super) fn parenthesized(parser: &mut Parser) -> Parsed<Box<Query>> {
    parser.expect_token(&Token::LParen)?;
    let query = query(parser)?;
    parser.expect_token(&Token::RParen)?;
    Ok(query)
}

/// A query with no clause but its body.
pub(super) fn bare(body: Box<SetExpr>) -> Box<Query> {
    Box::new(Query {
        with: None,
        body,
        order_by: None,
        limit_clause: None,
        fetch: None,
        locks: Vec::new(),
        for_clause: None,
        settings: None,
        format_clause: None,
        pipe_operators: Vec::new(),
    })
}

fn with(parser: &mut Parser) -> Parsed<With> {
    let with_token = parser.next_token().into();
    let recursive = !word_is(parser, 1, &["AS"]) && parser.parse_keyword(Keyword::RECURSIVE);
    Ok(With { with_token, recursive, cte_tables: parser.parse_comma_separated(cte)? })
}

fn cte(parser: &mut Parser) -> Parsed<Cte> {
    let name = parser.parse_identifier()?;
    let columns = if starts(parser, 1) { Vec::new() } else { from::column_aliases(parser)? };
    let _ = parser.parse_keyword(Keyword::AS);
    let query = parenthesized(parser)?;
    let closing_paren_token = parser.get_current_token().clone().into();
    let alias = TableAlias { explicit: false, name, columns, at: None };
    Ok(Cte { alias, query, from: None, materialized: None, closing_paren_token })
}

fn finish(parser: &mut Parser, with: Option<With>, first: Box<SetExpr>) -> Parsed<Box<Query>> {
    let mut body = intersections(parser, first)?;
    while let Some(op) = set_operator(parser) {
        let (set_quantifier, next) = (quantifier(parser), term(parser)?);
        body = Box::new(SetExpr::SetOperation {
            left: body,
            op,
            set_quantifier,
            right: intersections(parser, next)?,
        });
    }
    let first = arranged(parser, bare(body))?;
    Ok(Box::new(Query { with, ..*pipe::steps(parser, first)? }))
}

pub(super) fn set_operator(parser: &mut Parser) -> Option<SetOperator> {
    use Keyword::{EXCEPT, INTERSECT, MINUS, UNION};
    Some(match parser.parse_one_of_keywords(&[UNION, INTERSECT, EXCEPT, MINUS])? {
        UNION => SetOperator::Union,
        INTERSECT => SetOperator::Intersect,
        _ => SetOperator::Except,
    })
}

/// The query, with the ORDER BY and LIMIT that follow.
pub(super) fn arranged(parser: &mut Parser, mut query: Box<Query>) -> Parsed<Box<Query>> {
    query.order_by = parser.parse_optional_order_by()?;
    // These arrange rows among files, which no table can show.
    for word in [Keyword::CLUSTER, Keyword::DISTRIBUTE, Keyword::SORT] {
        if parser.parse_keywords(&[word, Keyword::BY]) {
            parser.parse_comma_separated(Parser::parse_order_by_expr)?;
        }
    }
    // Hive's SORT BY has become ORDER BY by now.
    if query.order_by.is_none() {
        query.order_by = parser.parse_optional_order_by()?;
    }
    query.limit_clause = limit(parser)?;
    Ok(query)
}

/// INTERSECT binds more tightly than UNION and EXCEPT.
fn intersections(parser: &mut Parser, mut left: Box<SetExpr>) -> Parsed<Box<SetExpr>> {
    while parser.parse_keyword(Keyword::INTERSECT) {
        let (set_quantifier, right) = (quantifier(parser), term(parser)?);
        left = Box::new(SetExpr::SetOperation {
            left,
            op: SetOperator::Intersect,
            set_quantifier,
            right,
        });
    }
    Ok(left)
}

pub(super) fn quantifier(parser: &mut Parser) -> SetQuantifier {
    match parser.parse_one_of_keywords(&[Keyword::ALL, Keyword::DISTINCT]) {
        Some(Keyword::ALL) => SetQuantifier::All,
        _ => SetQuantifier::None,
    }
}

fn limit(parser: &mut Parser) -> Parsed<Option<LimitClause>> {
    let (mut limit, mut offset) = (None, None);
    loop {
        if limit.is_none() && parser.parse_keyword(Keyword::LIMIT) {
            limit = Some(parser.parse_limit()?);
        } else if limit.is_none() && parser.parse_keyword(Keyword::FETCH) {
            parser.expect_one_of_keywords(&[Keyword::FIRST, Keyword::NEXT])?;
            limit =
                Some(Some(match parser.parse_one_of_keywords(&[Keyword::ROW, Keyword::ROWS]) {
                    Some(_) => Expr::Value(
                        Value::Number("1".into(), false).with_span(parser.get_current_token().span),
                    ),
                    None => parser.parse_offset()?.value,
                }));
            if parser.peek_keyword(Keyword::WITH) {
                return expected(parser, "ONLY (WITH TIES is not supported; filter on `rank()`)");
            }
            parser.expect_keyword_is(Keyword::ONLY)?;
        } else if offset.is_none() && parser.parse_keyword(Keyword::OFFSET) {
            offset = Some(parser.parse_offset()?);
        } else {
            let (limit, limit_by) = (limit.flatten(), Vec::new());
            let given = limit.is_some() || offset.is_some();
            return Ok(given.then_some(LimitClause::LimitOffset { limit, offset, limit_by }));
        }
    }
}

pub(super) fn term(parser: &mut Parser) -> Parsed<Box<SetExpr>> {
    Ok(Box::new(if token_is(parser, 0, &Token::LParen) {
        SetExpr::Query(parenthesized(parser)?)
    } else if parser.peek_keyword(Keyword::VALUES) {
        from::inline_table(parser)?
    } else if parser.parse_keyword(Keyword::TABLE) {
        SetExpr::Select(select_all(vec![from::joined(from::table(parser)?)]))
    } else if word_is(parser, 0, &["SELECT", "FROM"]) {
        SetExpr::Select(select(parser)?)
    } else {
        return expected(parser, "a query, which starts with SELECT or WITH");
    }))
}

pub(super) fn values(parser: &mut Parser) -> Parsed<Values> {
    parser.expect_keyword_is(Keyword::VALUES)?;
    let rows = parser.parse_comma_separated(|parser| {
        let opening_token = parser.peek_token().into();
        let content = match expression(parser)? {
            Expr::Tuple(items) => items,
            Expr::Nested(only) => vec![*only],
            only => vec![only],
        };
        Ok(Parens {
            opening_token,
            content,
            closing_token: parser.get_current_token().clone().into(),
        })
    })?;
    Ok(Values { explicit_row: false, value_keyword: false, rows })
}

/// `SELECT * FROM …`
pub(super) fn select_all(from: Vec<TableWithJoins>) -> Box<Select> {
    Box::new(Select {
        select_token: AttachedToken::empty(),
        optimizer_hints: Vec::new(),
        distinct: None,
        select_modifiers: None,
        top: None,
        top_before_distinct: false,
        projection: vec![SelectItem::Wildcard(Default::default())],
        exclude: None,
        into: None,
        from,
        lateral_views: Vec::new(),
        prewhere: None,
        selection: None,
        connect_by: Vec::new(),
        group_by: GroupByExpr::Expressions(Vec::new(), Vec::new()),
        cluster_by: Vec::new(),
        distribute_by: Vec::new(),
        sort_by: Vec::new(),
        having: None,
        named_window: Vec::new(),
        qualify: None,
        window_before_qualify: true,
        value_table_mode: None,
        flavor: SelectFlavor::Standard,
    })
}

/// A SELECT. Its FROM may come first, and then the list may be left out.
pub(super) fn select(parser: &mut Parser) -> Parsed<Box<Select>> {
    let mut select = select_all(Vec::new());
    select.select_token = parser.peek_token().into();
    from::clause(parser, &mut select)?;
    if parser.parse_keyword(Keyword::SELECT) {
        if word_is(parser, 0, &["TRANSFORM"]) && is_script(parser) {
            return expected(parser, "an expression (TRANSFORM with a script is not supported)");
        }
        let is_column = token_is(parser, 1, &Token::Comma);
        if is_column || !parser.parse_keyword(Keyword::ALL) {
            select.distinct = parser.parse_keyword(Keyword::DISTINCT).then_some(Distinct::Distinct);
        }
        select.projection = projection::items(parser)?;
    }
    if select.from.is_empty() {
        from::clause(parser, &mut select)?;
    }
    select.selection = condition(parser, Keyword::WHERE)?;
    if parser.parse_keywords(&[Keyword::GROUP, Keyword::BY]) {
        select.group_by = group_by(parser)?;
    }
    select.having = condition(parser, Keyword::HAVING)?;
    select.qualify = condition(parser, Keyword::QUALIFY)?;
    if parser.parse_keyword(Keyword::WINDOW) {
        select.named_window = parser.parse_comma_separated(Parser::parse_named_window)?;
    }
    if select.qualify.is_none() {
        select.qualify = condition(parser, Keyword::QUALIFY)?;
    }
    Ok(select)
}

/// Whether USING follows the parentheses after the next word.
fn is_script(parser: &Parser) -> bool {
    let mut depth = 0;
    let closes = |ahead: &usize| {
        let token = &parser.peek_nth_token_ref(*ahead).token;
        depth += i32::from(*token == Token::LParen) - i32::from(*token == Token::RParen);
        depth <= 0 || *token == Token::EOF
    };
    (1..).find(closes).is_some_and(|end| word_is(parser, end + 1, &["USING", "ROW"]))
}

fn condition(parser: &mut Parser, clause: Keyword) -> Parsed<Option<Expr>> {
    parser.parse_keyword(clause).then(|| expression(parser)).transpose()
}
