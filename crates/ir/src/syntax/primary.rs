//! The operands of expressions: literals, names, calls, and whatever is in parentheses.

use atoll_scalar::parse_type;
use sqlparser::ast::{
    AccessExpr, CastKind, DataType, ExactNumberInfo, Expr, Function, FunctionArg,
    FunctionArgumentList, FunctionArguments, Ident, JsonPath, JsonPathElem, LambdaFunction,
    LambdaFunctionParameter, LambdaSyntax, ObjectName, OneOrManyWithParens, Query, Subscript,
    TypedString, Value,
};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::expr::{expression, value};
use super::{Parsed, expected, interval, list, query, token_is, word_is};

/// Spark takes nearly any word as a name. Meeting one of these, it is far likelier that an operand
/// is missing.
const NOT_A_NAME: &[&str] = &[
    "AND", "AS", "ELSE", "FROM", "HAVING", "JOIN", "ON", "OR", "SELECT", "THEN", "UNION", "WHEN",
    "WHERE",
];
const LITERAL_TYPES: &[&str] = &[
    "BIGINT",
    "DATE",
    "DECIMAL",
    "DOUBLE",
    "INTEGER",
    "REAL",
    "TIMESTAMP",
    "TIMESTAMP_LTZ",
    "TIMESTAMP_NTZ",
    "VARCHAR",
];

/// What a pair of parentheses holds.
pub(super) enum Group {
    Query(Box<Query>),
    List(Vec<Expr>),
}

/// An operand with the fields, subscripts, paths, collations and `::` casts that follow it.
pub(super) fn primary(parser: &mut Parser) -> Parsed<Expr> {
    let mut expr = atom(parser)?;
    loop {
        let access_chain = accesses(parser)?;
        if !access_chain.is_empty() {
            expr = Expr::CompoundFieldAccess { root: Box::new(expr), access_chain };
        }
        if parser.consume_token(&Token::Colon) {
            expr = Expr::JsonAccess { value: Box::new(expr), path: json_path(parser)? };
            continue;
        }
        if matches!(parser.peek_nth_token_ref(1).token, Token::Word(_))
            && parser.parse_keyword(Keyword::COLLATE)
        {
            expr =
                Expr::Collate { expr: Box::new(expr), collation: parser.parse_object_name(false)? };
            continue;
        }
        if parser.parse_keywords(&[Keyword::AT, Keyword::TIME, Keyword::ZONE]) {
            return Ok(Expr::AtTimeZone {
                timestamp: Box::new(expr),
                time_zone: Box::new(atom(parser)?),
            });
        }
        if !parser.consume_token(&Token::DoubleColon) {
            return Ok(expr);
        }
        expr = cast(expr, parse_type(parser)?);
    }
}

/// Reads from just after the colon of `raw:items[0].price` or `raw:['a key']`.
fn json_path(parser: &mut Parser) -> Parsed<JsonPath> {
    let mut path = Vec::new();
    loop {
        if parser.consume_token(&Token::LBracket) {
            let key = match &parser.peek_token_ref().token {
                Token::Mul => Expr::Wildcard(parser.next_token().into()),
                Token::SingleQuotedString(_) => Expr::Value(parser.parse_value()?),
                Token::Number(digits, _) if digits.parse::<u32>().is_ok() => {
                    Expr::Value(parser.parse_value()?)
                }
                _ => return expected(parser, "a key in quotes, a position or `*`"),
            };
            parser.expect_token(&Token::RBracket)?;
            path.push(JsonPathElem::Bracket { key });
        } else if path.is_empty() || parser.consume_token(&Token::Period) {
            let key = parser.parse_identifier()?;
            path.push(JsonPathElem::Dot { quoted: key.quote_style.is_some(), key: key.value });
        } else {
            return Ok(JsonPath { path });
        }
    }
}

fn accesses(parser: &mut Parser) -> Parsed<Vec<AccessExpr>> {
    let mut chain = Vec::new();
    loop {
        if let Some(field) = dotted_name(parser)? {
            chain.push(AccessExpr::Dot(Expr::Identifier(field)));
        } else if parser.consume_token(&Token::LBracket) {
            chain.push(AccessExpr::Subscript(Subscript::Index { index: expression(parser)? }));
            parser.expect_token(&Token::RBracket)?;
        } else {
            return Ok(chain);
        }
    }
}

fn dotted_name(parser: &mut Parser) -> Parsed<Option<Ident>> {
    parser.consume_token(&Token::Period).then(|| parser.parse_identifier()).transpose()
}

fn atom(parser: &mut Parser) -> Parsed<Expr> {
    match &parser.peek_token_ref().token {
        Token::Minus | Token::Number(..) => number(parser),
        Token::SingleQuotedString(_) | Token::HexStringLiteral(_) => {
            parser.parse_value().map(Expr::Value)
        }
        Token::LParen => parenthesized(parser),
        Token::Word(word) => match keyword_form(parser, word.keyword)? {
            Some(expr) => Ok(expr),
            None => named(parser),
        },
        _ => expected(parser, "an expression"),
    }
}

pub(super) fn at_suffixed_number(parser: &Parser, ahead: usize) -> bool {
    matches!(&parser.peek_nth_token_ref(ahead).token, Token::Number(text, _) if text.ends_with(char::is_alphabetic))
}

/// A suffix becomes a cast of the number's text, sign included, so that `-128Y` is in range. `3S`
/// and `3L` stay as they are, because beside a decimal such a literal has another type than a cast.
fn number(parser: &mut Parser) -> Parsed<Expr> {
    let sign = if parser.consume_token(&Token::Minus) { "-" } else { "" };
    let token = parser.next_token();
    let text = token.token.to_string();
    let (digits, suffix) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    let data_type = match suffix {
        "" | "S" | "L" => {
            return Ok(Expr::Value(
                Value::Number(format!("{sign}{text}"), false).with_span(token.span),
            ));
        }
        "Y" => DataType::TinyInt(None),
        "F" => DataType::Float(ExactNumberInfo::None),
        "D" => DataType::Double(ExactNumberInfo::None),
        _ => decimal_type(digits),
    };
    Ok(cast(
        Expr::Value(Value::SingleQuotedString(format!("{sign}{digits}")).with_span(token.span)),
        data_type,
    ))
}

fn decimal_type(number: &str) -> DataType {
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = format!("{whole}{fraction}").trim_start_matches('0').len() as i64;
    let scale = fraction.len() as i64 - i64::from(exponent.parse().unwrap_or(i32::MAX));
    let precision = (digits - scale.min(0)).max(scale).max(1);
    DataType::Decimal(ExactNumberInfo::PrecisionAndScale(precision as u64, scale.max(0)))
}

fn cast(expr: Expr, data_type: DataType) -> Expr {
    Expr::Cast { kind: CastKind::Cast, expr: Box::new(expr), data_type, array: false, format: None }
}

/// Reads from just after a `(` to just after its `)`.
pub(super) fn group(parser: &mut Parser) -> Parsed<Group> {
    let group = if query::starts(parser, 0) {
        Group::Query(query::query(parser)?)
    } else {
        match <[Expr; 1]>::try_from(parser.parse_comma_separated(|parser| {
            expression(parser).and_then(|value| as_field(parser, value))
        })?) {
            Ok([only]) => match query::continues(parser) {
                true => Group::Query(match as_query(only) {
                    Some(first) => query::resume(parser, first)?,
                    None => return expected(parser, ")"),
                }),
                false => Group::List(vec![only]),
            },
            Err(items) => Group::List(items),
        }
    };
    parser.expect_token(&Token::RParen)?;
    Ok(group)
}

fn as_query(mut expr: Expr) -> Option<Box<Query>> {
    loop {
        match expr {
            Expr::Nested(inner) => expr = *inner,
            Expr::Subquery(query) => return Some(query),
            _ => return None,
        }
    }
}

fn parenthesized(parser: &mut Parser) -> Parsed<Expr> {
    parser.advance_token();
    let items = match group(parser)? {
        Group::Query(query) => return Ok(Expr::Subquery(query)),
        Group::List(items) => items,
    };
    if token_is(parser, 0, &Token::Arrow) {
        let names = items.into_iter().map(|item| match item {
            Expr::Identifier(name) => Ok(name),
            _ => expected(parser, "only names before the arrow of a lambda"),
        });
        let names = names.collect::<Parsed<_>>()?;
        return lambda(parser, names);
    }
    Ok(<[Expr; 1]>::try_from(items).map_or_else(Expr::Tuple, |[only]| Expr::Nested(Box::new(only))))
}

fn lambda(parser: &mut Parser, names: Vec<Ident>) -> Parsed<Expr> {
    parser.expect_token(&Token::Arrow)?;
    let params =
        names.into_iter().map(|name| LambdaFunctionParameter { name, data_type: None }).collect();
    let body = Box::new(expression(parser)?);
    Ok(Expr::Lambda(LambdaFunction {
        params: OneOrManyWithParens::Many(params),
        body,
        syntax: LambdaSyntax::Arrow,
    }))
}

/// A column, a call, or a lambda of one parameter.
fn named(parser: &mut Parser) -> Parsed<Expr> {
    let is_call = token_is(parser, 1, &Token::LParen) && word_is(parser, 0, &["AND", "OR"]);
    if (word_is(parser, 0, NOT_A_NAME) && !is_call) || word_is(parser, 1, &["BY"]) {
        return expected(parser, "an expression");
    }
    let mut parts = vec![parser.parse_identifier()?];
    while let Some(part) = dotted_name(parser)? {
        parts.push(part);
    }
    match (&parser.peek_token_ref().token, parts.len()) {
        (Token::LParen, _) => parser.parse_function(ObjectName::from(parts)),
        (Token::Arrow, 1) => lambda(parser, parts),
        (_, 1) => Ok(Expr::Identifier(parts.remove(0))),
        _ => Ok(Expr::CompoundIdentifier(parts)),
    }
}

/// The forms that start with a keyword. Elsewhere the same words are names.
fn keyword_form(parser: &mut Parser, keyword: Keyword) -> Parsed<Option<Expr>> {
    let before_string = matches!(parser.peek_nth_token_ref(1).token, Token::SingleQuotedString(_));
    let is_call = token_is(parser, 1, &Token::LParen);
    if before_string && word_is(parser, 0, LITERAL_TYPES) {
        let (data_type, value) = (parser.parse_data_type()?, parser.parse_value()?);
        return Ok(Some(Expr::TypedString(TypedString {
            data_type,
            value,
            uses_odbc_syntax: false,
        })));
    }
    let rest: fn(&mut Parser, Ident) -> Parsed<Expr> = match keyword {
        Keyword::NULL | Keyword::TRUE | Keyword::FALSE => {
            return Ok(Some(Expr::Value(parser.parse_value()?)));
        }
        Keyword::SUBSTR | Keyword::SUBSTRING if is_call => {
            return parser.parse_substring().map(Some);
        }
        Keyword::INTERVAL if interval::at_amount(parser, 1) => {
            |parser, _| interval::interval(parser)
        }
        Keyword::CASE if !token_is(parser, 1, &Token::Period) => {
            |parser, _| parser.parse_case_expr()
        }
        Keyword::CURRENT_DATE | Keyword::CURRENT_TIMESTAMP | Keyword::LOCALTIMESTAMP => {
            |parser, name| parser.parse_time_functions(ObjectName::from(vec![name]))
        }
        _ if !is_call => return Ok(None),
        Keyword::CAST => |parser, _| cast_as(parser, CastKind::Cast),
        Keyword::TRY_CAST => |parser, _| cast_as(parser, CastKind::TryCast),
        Keyword::EXTRACT if !token_is(parser, 3, &Token::Comma) => {
            |parser, _| parser.parse_extract_expr()
        }
        Keyword::EXISTS if query::starts(parser, 2) || token_is(parser, 2, &Token::LParen) => {
            |parser, _| Ok(Expr::Exists { subquery: query::parenthesized(parser)?, negated: false })
        }
        Keyword::OVERLAY => overlay,
        Keyword::POSITION => position,
        Keyword::STRUCT if !token_is(parser, 2, &Token::RParen) => structure,
        Keyword::TRIM => trim,
        _ => return Ok(None),
    };
    let name = parser.parse_identifier()?;
    rest(parser, name).map(Some)
}

pub(super) fn call(name: Ident, args: Vec<Expr>) -> Expr {
    let args = args.into_iter().map(|arg| FunctionArg::Unnamed(arg.into())).collect();
    Expr::Function(Function {
        name: ObjectName::from(vec![name]),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(FunctionArgumentList {
            duplicate_treatment: None,
            args,
            clauses: Vec::new(),
        }),
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}

/// Finishes as an ordinary call, with commas, one that could have gone on with a keyword.
fn plain_call(parser: &mut Parser, name: Ident, first: Expr) -> Parsed<Expr> {
    let mut args = vec![first];
    while parser.consume_token(&Token::Comma) {
        args.push(expression(parser)?);
    }
    parser.expect_token(&Token::RParen)?;
    Ok(call(name, args))
}

/// The expression after this keyword, if the keyword is next.
fn after(parser: &mut Parser, keyword: Keyword) -> Parsed<Option<Box<Expr>>> {
    parser.parse_keyword(keyword).then(|| expression(parser).map(Box::new)).transpose()
}

fn cast_as(parser: &mut Parser, kind: CastKind) -> Parsed<Expr> {
    parser.expect_token(&Token::LParen)?;
    let expr = Box::new(expression(parser)?);
    parser.expect_keyword_is(Keyword::AS)?;
    let data_type = parse_type(parser)?;
    parser.expect_token(&Token::RParen)?;
    Ok(Expr::Cast { kind, expr, data_type, array: false, format: None })
}

fn position(parser: &mut Parser, name: Ident) -> Parsed<Expr> {
    parser.expect_token(&Token::LParen)?;
    let first = value(parser)?;
    let Some(text) = after(parser, Keyword::IN)? else { return plain_call(parser, name, first) };
    parser.expect_token(&Token::RParen)?;
    Ok(Expr::Position { expr: Box::new(first), r#in: text })
}

fn overlay(parser: &mut Parser, name: Ident) -> Parsed<Expr> {
    parser.expect_token(&Token::LParen)?;
    let first = expression(parser)?;
    let Some(overlay_what) = after(parser, Keyword::PLACING)? else {
        return plain_call(parser, name, first);
    };
    let Some(overlay_from) = after(parser, Keyword::FROM)? else { return expected(parser, "FROM") };
    let overlay_for = after(parser, Keyword::FOR)?;
    parser.expect_token(&Token::RParen)?;
    Ok(Expr::Overlay { expr: Box::new(first), overlay_what, overlay_from, overlay_for })
}

fn trim(parser: &mut Parser, name: Ident) -> Parsed<Expr> {
    parser.expect_token(&Token::LParen)?;
    let trim_where =
        word_is(parser, 0, &["BOTH", "LEADING", "TRAILING"]).then(|| parser.parse_trim_where());
    let trim_where = trim_where.transpose()?;
    let first = (!parser.peek_keyword(Keyword::FROM)).then(|| expression(parser)).transpose()?;
    let (trim_what, expr) = match (first, after(parser, Keyword::FROM)?) {
        (characters, Some(text)) => (characters.map(Box::new), text),
        (Some(first), None) if trim_where.is_none() => return plain_call(parser, name, first),
        _ => return expected(parser, "FROM"),
    };
    parser.expect_token(&Token::RParen)?;
    Ok(Expr::Trim { trim_where, trim_what, expr, trim_characters: None })
}

/// `struct(a, b AS c)`. With a `*` it is an ordinary call.
fn structure(parser: &mut Parser, name: Ident) -> Parsed<Expr> {
    let values = list(parser, |parser| {
        parser.parse_wildcard_expr().and_then(|value| as_field(parser, value))
    })?;
    let has_star =
        values.iter().any(|value| matches!(value, Expr::Wildcard(_) | Expr::QualifiedWildcard(..)));
    Ok(if has_star { call(name, values) } else { Expr::Struct { values, fields: Vec::new() } })
}

/// The value, with any name that AS gives it.
fn as_field(parser: &mut Parser, value: Expr) -> Parsed<Expr> {
    match parser.parse_keyword(Keyword::AS) {
        true => Ok(Expr::Named { expr: Box::new(value), name: parser.parse_identifier()? }),
        false => Ok(value),
    }
}
