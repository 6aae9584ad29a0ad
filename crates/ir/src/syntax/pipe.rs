//! Pipe syntax. Each step after `|>` becomes a query over the one before it:
//!
//! ```text
//! FROM t |> WHERE a > 1 |> EXTEND a + 1 AS b   ⇒   SELECT *, a + 1 AS b FROM (SELECT * FROM (FROM t) WHERE a > 1)
//! ```
//!
//! Unlike a subquery, most steps leave the names of their tables in sight. Such a SELECT has the
//! flavor [`KEEPS_TABLES`].

use sqlparser::ast::{
    Expr, GroupByExpr, Query, ReplaceSelectElement, ReplaceSelectItem, Select, SelectFlavor,
    SelectItem, SetExpr, TableFactor, Value, WildcardAdditionalOptions,
};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::expr::expression;
use super::{Parsed, expected, from, projection, query, word_is};

pub(crate) const KEEPS_TABLES: SelectFlavor = SelectFlavor::FromFirstNoSelect;

/// Before a number, it makes the placeholder for that column of a step's input.
pub(crate) const NTH_COLUMN: char = '#';

/// Reads the steps that follow a query, if any do.
pub(super) fn steps(parser: &mut Parser, mut piped: Box<Query>) -> Parsed<Box<Query>> {
    while parser.consume_token(&Token::VerticalBarRightAngleBracket) {
        if let SetExpr::Select(first) = &mut *piped.body
            && first.select_token.0.to_string().to_uppercase() != "SELECT"
            && matches!(first.projection[..], [SelectItem::Wildcard(_)])
            && first.distinct.is_none()
        {
            first.flavor = KEEPS_TABLES;
        }
        piped = step(parser, piped)?;
    }
    Ok(piped)
}

fn step(parser: &mut Parser, input: Box<Query>) -> Parsed<Box<Query>> {
    if let Some(op) = query::set_operator(parser) {
        let (left, set_quantifier) = (Box::new(SetExpr::Query(input)), query::quantifier(parser));
        return Ok(query::bare(Box::new(SetExpr::SetOperation {
            left,
            op,
            set_quantifier,
            right: query::term(parser)?,
        })));
    }
    let input = from::derived(false, input, None);
    if parser.peek_keyword(Keyword::SELECT) {
        let select = Select { from: vec![from::joined(input)], ..*query::select(parser)? };
        return Ok(of(Box::new(select)));
    }
    if parser.parse_keyword(Keyword::AGGREGATE) {
        return aggregate(parser, input);
    }
    let mut select = over(input);
    if word_is(parser, 0, &["ORDER", "LIMIT", "OFFSET", "CLUSTER", "DISTRIBUTE", "SORT"]) {
        return query::arranged(parser, of(select));
    } else if parser.parse_keyword(Keyword::WHERE) {
        select.selection = Some(expression(parser)?);
    } else if parser.parse_keyword(Keyword::EXTEND) {
        select.projection.extend(projection::items(parser)?);
    } else if parser.parse_keyword(Keyword::SET) {
        for assignment in parser.parse_comma_separated(assignment)? {
            let opt_replace = Some(ReplaceSelectItem { items: vec![Box::new(assignment)] });
            select.projection = vec![SelectItem::Wildcard(WildcardAdditionalOptions {
                opt_replace,
                ..Default::default()
            })];
            select = over(from::derived(false, of(select), None));
        }
    } else if parser.parse_keyword(Keyword::DROP) {
        let names = parser.parse_comma_separated(|parser| parser.parse_object_name(false))?;
        select.projection = vec![SelectItem::Wildcard(projection::without(names))];
    } else if parser.peek_keyword(Keyword::AS) {
        select = over(from::derived(false, of(select), from::alias(parser)?));
    } else if parser.parse_keyword(Keyword::PIVOT) {
        select = over(from::pivot(parser, select.from.remove(0).relation)?);
    } else if parser.parse_keyword(Keyword::UNPIVOT) {
        select = over(parser.parse_unpivot_table_factor(select.from.remove(0).relation)?);
    } else if let Some(join) = from::join(parser)? {
        select.from[0].joins.push(join);
    } else {
        let steps = "SELECT, EXTEND, SET, DROP, AS, WHERE, AGGREGATE, JOIN, ORDER BY, LIMIT, PIVOT, UNPIVOT or UNION";
        return expected(parser, &format!("{steps} after `|>`"));
    }
    Ok(of(select))
}

fn over(input: TableFactor) -> Box<Select> {
    Box::new(Select { flavor: KEEPS_TABLES, ..*query::select_all(vec![from::joined(input)]) })
}

fn of(select: Box<Select>) -> Box<Query> {
    query::bare(Box::new(SetExpr::Select(select)))
}

fn assignment(parser: &mut Parser) -> Parsed<ReplaceSelectElement> {
    let column_name = parser.parse_identifier()?;
    parser.expect_token(&Token::Eq)?;
    Ok(ReplaceSelectElement { expr: expression(parser)?, column_name, as_keyword: true })
}

/// The result has the keys, and then the aggregates.
fn aggregate(parser: &mut Parser, input: TableFactor) -> Parsed<Box<Query>> {
    let calls = if word_is(parser, 1, &["BY"]) { Vec::new() } else { projection::items(parser)? };
    let mut keys = if parser.parse_keywords(&[Keyword::GROUP, Keyword::BY]) {
        projection::items(parser)?
    } else {
        Vec::new()
    };
    for key in &mut keys {
        if let SelectItem::UnnamedExpr(Expr::Value(key))
        | SelectItem::ExprWithAlias { expr: Expr::Value(key), .. } = key
            && let Value::Number(position, _) = &key.value
        {
            key.value = Value::Placeholder(format!("{NTH_COLUMN}{position}"));
        }
    }
    let positions = (1..=keys.len()).map(|at| Expr::value(Value::Number(at.to_string(), false)));
    let group_by = GroupByExpr::Expressions(positions.collect(), Vec::new());
    let projection = [keys, calls].concat();
    Ok(of(Box::new(Select {
        projection,
        group_by,
        ..*query::select_all(vec![from::joined(input)])
    })))
}
