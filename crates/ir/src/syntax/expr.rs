//! Operators, with Spark's precedence.

use recursive::recursive;
use sqlparser::ast::{BinaryOperator, Expr, Ident, UnaryOperator};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::{Parsed, expected, list, primary, query, token_is, word_is};

/// How tightly an operator binds, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Any,
    Or,
    And,
    Not,
    Predicate,
    Comparison,
    BitOr,
    BitXor,
    BitAnd,
    Shift,
    Sum,
    Product,
}

enum Operator {
    Binary(BinaryOperator),
    /// Stands for this function, and is written as this many tokens.
    Shift(&'static str, usize),
    Predicate,
}

const PREDICATES: &[&str] = &["BETWEEN", "IN", "LIKE", "ILIKE", "RLIKE", "REGEXP"];

pub(super) fn expression(parser: &mut Parser) -> Parsed<Expr> {
    above(parser, Level::Any)
}

/// An expression that stops before IN, LIKE, IS, AND and their kin.
pub(super) fn value(parser: &mut Parser) -> Parsed<Expr> {
    above(parser, Level::Predicate)
}

/// Parses for as long as operators bind more tightly than `floor`.
#[recursive]
fn above(parser: &mut Parser, floor: Level) -> Parsed<Expr> {
    let mut left = operand(parser)?;
    while let Some((operator, level)) = next_operator(parser).filter(|(_, level)| *level > floor) {
        left = match operator {
            Operator::Binary(op) => binary(parser, left, op, level)?,
            Operator::Predicate => predicate(parser, Box::new(left))?,
            Operator::Shift(function, tokens) => {
                let name = Ident::with_span(parser.peek_token_ref().span, function);
                (0..tokens).for_each(|_| parser.advance_token());
                primary::call(name, vec![left, above(parser, level)?])
            }
        };
    }
    Ok(left)
}

fn operand(parser: &mut Parser) -> Parsed<Expr> {
    let (op, floor) = match &parser.peek_token_ref().token {
        Token::Minus if primary::at_suffixed_number(parser, 1) => return primary::primary(parser),
        Token::Minus => (UnaryOperator::Minus, Level::Product),
        Token::Plus => (UnaryOperator::Plus, Level::Product),
        Token::Tilde => (UnaryOperator::BitwiseNot, Level::Product),
        _ if at_not(parser) => (UnaryOperator::Not, Level::Not),
        _ => return primary::primary(parser),
    };
    parser.advance_token();
    Ok(match (op, above(parser, floor)?) {
        (UnaryOperator::Not, Expr::Exists { subquery, negated }) => {
            Expr::Exists { subquery, negated: !negated }
        }
        (op, expr) => Expr::UnaryOp { op, expr: Box::new(expr) },
    })
}

fn at_not(parser: &Parser) -> bool {
    parser.peek_keyword(Keyword::NOT) || token_is(parser, 0, &Token::ExclamationMark)
}

fn next_operator(parser: &Parser) -> Option<(Operator, Level)> {
    use BinaryOperator as B;
    let (op, level) = match &parser.peek_token_ref().token {
        Token::Gt if token_is(parser, 1, &Token::Gt) => {
            let unsigned = token_is(parser, 2, &Token::Gt);
            let shift = if unsigned {
                Operator::Shift("shiftrightunsigned", 3)
            } else {
                Operator::Shift("shiftright", 2)
            };
            return Some((shift, Level::Shift));
        }
        Token::ShiftLeft => return Some((Operator::Shift("shiftleft", 1), Level::Shift)),
        Token::Eq => (B::Eq, Level::Comparison),
        Token::Neq => (B::NotEq, Level::Comparison),
        Token::Lt => (B::Lt, Level::Comparison),
        Token::LtEq => (B::LtEq, Level::Comparison),
        Token::Gt => (B::Gt, Level::Comparison),
        Token::GtEq => (B::GtEq, Level::Comparison),
        Token::Spaceship => (B::Spaceship, Level::Comparison),
        Token::Pipe => (B::BitwiseOr, Level::BitOr),
        Token::Caret => (B::BitwiseXor, Level::BitXor),
        Token::Ampersand => (B::BitwiseAnd, Level::BitAnd),
        Token::Plus => (B::Plus, Level::Sum),
        Token::Minus => (B::Minus, Level::Sum),
        Token::StringConcat => (B::StringConcat, Level::Sum),
        Token::Mul => (B::Multiply, Level::Product),
        Token::Div => (B::Divide, Level::Product),
        Token::Mod => (B::Modulo, Level::Product),
        _ if parser.peek_keyword(Keyword::DIV) => (B::MyIntegerDivide, Level::Product),
        _ if parser.peek_keyword(Keyword::AND) => (B::And, Level::And),
        _ if parser.peek_keyword(Keyword::OR) => (B::Or, Level::Or),
        _ if parser.peek_keyword(Keyword::IS)
            || word_is(parser, at_not(parser).into(), PREDICATES) =>
        {
            return Some((Operator::Predicate, Level::Predicate));
        }
        _ => return None,
    };
    Some((Operator::Binary(op), level))
}

fn binary(parser: &mut Parser, left: Expr, op: BinaryOperator, level: Level) -> Parsed<Expr> {
    parser.advance_token();
    let left = Box::new(left);
    let quantified =
        word_is(parser, 0, &["ALL", "ANY", "SOME"]) && token_is(parser, 1, &Token::LParen);
    if level != Level::Comparison || !quantified || !query::starts(parser, 2) {
        return Ok(Expr::BinaryOp { left, op, right: Box::new(above(parser, level)?) });
    }
    let quantifier = parser.parse_one_of_keywords(&[Keyword::ALL, Keyword::ANY, Keyword::SOME]);
    let right = Box::new(Expr::Subquery(query::parenthesized(parser)?));
    Ok(match quantifier {
        Some(Keyword::ALL) => Expr::AllOp { left, compare_op: op, right },
        _ => Expr::AnyOp { left, compare_op: op, right, is_some: false },
    })
}

fn predicate(parser: &mut Parser, expr: Box<Expr>) -> Parsed<Expr> {
    let is = parser.parse_keyword(Keyword::IS);
    let negated =
        parser.parse_keyword(Keyword::NOT) || parser.consume_token(&Token::ExclamationMark);
    if is {
        return is_test(parser, expr, negated);
    }
    if parser.parse_keyword(Keyword::BETWEEN) {
        let low = Box::new(value(parser)?);
        parser.expect_keyword_is(Keyword::AND)?;
        Ok(Expr::Between { expr, negated, low, high: Box::new(value(parser)?) })
    } else if parser.parse_keyword(Keyword::IN) {
        parser.expect_token(&Token::LParen)?;
        Ok(match primary::group(parser)? {
            primary::Group::Query(subquery) => Expr::InSubquery { expr, subquery, negated },
            primary::Group::List(list) => Expr::InList { expr, list, negated },
        })
    } else if let Some(word) = parser.parse_one_of_keywords(&[Keyword::RLIKE, Keyword::REGEXP]) {
        Ok(Expr::RLike {
            negated,
            expr,
            pattern: Box::new(value(parser)?),
            regexp: word == Keyword::REGEXP,
        })
    } else {
        like(parser, expr, negated)
    }
}

fn is_test(parser: &mut Parser, expr: Box<Expr>, negated: bool) -> Parsed<Expr> {
    if parser.parse_keywords(&[Keyword::DISTINCT, Keyword::FROM]) {
        let test = if negated { Expr::IsNotDistinctFrom } else { Expr::IsDistinctFrom };
        return Ok(test(expr, Box::new(value(parser)?)));
    }
    let word = parser.parse_one_of_keywords(&[
        Keyword::NULL,
        Keyword::UNKNOWN,
        Keyword::TRUE,
        Keyword::FALSE,
    ]);
    Ok(match (word, negated) {
        (None, _) => return expected(parser, "NULL, TRUE, FALSE or DISTINCT FROM after IS"),
        (Some(Keyword::TRUE), false) => Expr::IsTrue(expr),
        (Some(Keyword::TRUE), true) => Expr::IsNotTrue(expr),
        (Some(Keyword::FALSE), false) => Expr::IsFalse(expr),
        (Some(Keyword::FALSE), true) => Expr::IsNotFalse(expr),
        (_, false) => Expr::IsNull(expr),
        (_, true) => Expr::IsNotNull(expr),
    })
}

fn like(parser: &mut Parser, expr: Box<Expr>, negated: bool) -> Parsed<Expr> {
    let ignores_case =
        parser.expect_one_of_keywords(&[Keyword::LIKE, Keyword::ILIKE])? == Keyword::ILIKE;
    let quantifier = match token_is(parser, 1, &Token::LParen) {
        true => parser.parse_one_of_keywords(&[Keyword::ALL, Keyword::ANY, Keyword::SOME]),
        false => None,
    };
    let (any, all) = (quantifier.is_some(), quantifier == Some(Keyword::ALL));
    let pattern =
        Box::new(if any { Expr::Tuple(list(parser, expression)?) } else { value(parser)? });
    let escape_char = parser.parse_escape_char()?;
    // The tree has no ALL, but all patterns match if none fails to.
    let negated = negated != all;
    let like = match ignores_case {
        true => Expr::ILike { negated, any, expr, pattern, escape_char },
        false => Expr::Like { negated, any, expr, pattern, escape_char },
    };
    Ok(if all { Expr::UnaryOp { op: UnaryOperator::Not, expr: Box::new(like) } } else { like })
}
