//! GROUP BY, with ROLLUP, CUBE and GROUPING SETS.

use recursive::recursive;
use sqlparser::ast::{Expr, GroupByExpr, GroupByWithModifier};
use sqlparser::keywords::Keyword::{ALL, CUBE, GROUPING, ROLLUP, SETS, WITH};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::expr::expression;
use super::{Parsed, list, token_is, word_is};

/// Reads from just after GROUP BY.
pub(super) fn group_by(parser: &mut Parser) -> Parsed<GroupByExpr> {
    let starts_list = token_is(parser, 1, &Token::Comma) || token_is(parser, 1, &Token::Period);
    if !starts_list && parser.parse_keyword(ALL) {
        return Ok(GroupByExpr::All(Vec::new()));
    }
    let items = parser.parse_comma_separated(item)?;
    let modifier = if parser.parse_keywords(&[WITH, ROLLUP]) {
        Some(GroupByWithModifier::Rollup)
    } else if parser.parse_keywords(&[WITH, CUBE]) {
        Some(GroupByWithModifier::Cube)
    } else {
        parser
            .peek_keyword(GROUPING)
            .then(|| item(parser).map(GroupByWithModifier::GroupingSets))
            .transpose()?
    };
    Ok(GroupByExpr::Expressions(items, Vec::from_iter(modifier)))
}

#[recursive]
fn item(parser: &mut Parser) -> Parsed<Expr> {
    if parser.parse_keywords(&[GROUPING, SETS]) {
        list(parser, |parser| item(parser).map(keys)).map(Expr::GroupingSets)
    } else if word_is(parser, 0, &["ROLLUP", "CUBE"]) && token_is(parser, 1, &Token::LParen) {
        let kind = if parser.parse_one_of_keywords(&[ROLLUP, CUBE]) == Some(ROLLUP) {
            Expr::Rollup
        } else {
            Expr::Cube
        };
        list(parser, |parser| expression(parser).map(keys)).map(kind)
    } else if parser.consume_tokens(&[Token::LParen, Token::RParen]) {
        Ok(Expr::Tuple(Vec::new()))
    } else {
        expression(parser)
    }
}

fn keys(set: Expr) -> Vec<Expr> {
    match set {
        Expr::Tuple(keys) => keys,
        Expr::Nested(key) => vec![*key],
        key => vec![key],
    }
}
