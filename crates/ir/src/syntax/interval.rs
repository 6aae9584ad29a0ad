//! Interval literals: `INTERVAL 30 DAYS`, `INTERVAL '1-2' YEAR TO MONTH`, `INTERVAL 1 DAY 2 HOURS`,
//! `INTERVAL '1 day'`.

use sqlparser::ast::{BinaryOperator, DateTimeField, Expr, Interval, UnaryOperator, Value};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::{Parsed, expected};

/// Whether an amount starts `ahead` tokens on. A sign counts only before a unit, since `interval`
/// may be a column.
pub(super) fn at_amount(parser: &Parser, ahead: usize) -> bool {
    match parser.peek_nth_token_ref(ahead).token {
        Token::Number(..) | Token::SingleQuotedString(_) => true,
        _ => at_amount_and_unit(parser, ahead),
    }
}

fn at_amount_and_unit(parser: &Parser, ahead: usize) -> bool {
    let amount = ahead
        + usize::from(matches!(parser.peek_nth_token_ref(ahead).token, Token::Minus | Token::Plus));
    matches!(
        parser.peek_nth_token_ref(amount).token,
        Token::Number(..) | Token::SingleQuotedString(_)
    ) && unit_at(parser, amount + 1).is_some()
}

/// Reads from just after the word INTERVAL. Several units become a sum.
pub(super) fn interval(parser: &mut Parser) -> Parsed<Expr> {
    let mut sum = part(parser)?;
    for _ in 1..UNITS.len() {
        if !at_amount_and_unit(parser, 0) {
            break;
        }
        let (left, right) = (Box::new(sum), Box::new(part(parser)?));
        sum = Expr::Nested(Box::new(Expr::BinaryOp { left, op: BinaryOperator::Plus, right }));
    }
    Ok(sum)
}

fn part(parser: &mut Parser) -> Parsed<Expr> {
    let negative = !parser.consume_token(&Token::Plus) && parser.consume_token(&Token::Minus);
    let amount = parser.parse_value()?;
    let holds_units =
        matches!(amount.value, Value::SingleQuotedString(_)) && unit_at(parser, 0).is_none();
    let interval = Expr::Interval(Interval {
        value: Box::new(Expr::Value(amount)),
        leading_field: (!holds_units).then(|| unit(parser)).transpose()?,
        leading_precision: None,
        last_field: parser.parse_keyword(Keyword::TO).then(|| unit(parser)).transpose()?,
        fractional_seconds_precision: None,
    });
    Ok(if negative {
        Expr::UnaryOp { op: UnaryOperator::Minus, expr: Box::new(interval) }
    } else {
        interval
    })
}

const UNITS: [(&str, DateTimeField); 9] = [
    ("year", DateTimeField::Year),
    ("month", DateTimeField::Month),
    ("week", DateTimeField::Week(None)),
    ("day", DateTimeField::Day),
    ("hour", DateTimeField::Hour),
    ("minute", DateTimeField::Minute),
    ("second", DateTimeField::Second),
    ("millisecond", DateTimeField::Millisecond),
    ("microsecond", DateTimeField::Microsecond),
];

fn unit_at(parser: &Parser, ahead: usize) -> Option<DateTimeField> {
    let Token::Word(word) = &parser.peek_nth_token_ref(ahead).token else { return None };
    let singular = word.value.strip_suffix(['s', 'S']).unwrap_or(&word.value);
    UNITS.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(singular)).map(|(_, unit)| unit)
}

fn unit(parser: &mut Parser) -> Parsed<DateTimeField> {
    let Some(unit) = unit_at(parser, 0) else {
        return expected(parser, "a unit such as DAY or MONTH");
    };
    parser.advance_token();
    Ok(unit)
}
