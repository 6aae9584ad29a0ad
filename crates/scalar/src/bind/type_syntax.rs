//! Reads the name of a type. sqlparser reads the plain ones, but lacks Spark's intervals and
//! collations, and so the nested types that may hold them.

use arrow::datatypes::DataType;
use recursive::recursive;
use sqlparser::ast::{
    ArrayElemTypeDef, DataType as Sql, Ident, IntervalFields, ObjectName, StructBracketKind,
    StructField,
};
use sqlparser::dialect::SparkSqlDialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, Tokenizer};

use super::data_type::{COLLATED, bind_type};
use crate::{Result, SqlError};

type Parsed<T> = Result<T, ParserError>;

pub fn parse_type(parser: &mut Parser) -> Parsed<Sql> {
    nested(parser, usize::MAX)
}

/// A schema in a string: a type, or fields such as `id INT, tags ARRAY<STRING>`.
pub(crate) fn parse_schema(text: &str) -> Result<DataType> {
    const MOST_NESTING: usize = 100;
    let invalid = |error: &dyn std::fmt::Display| {
        SqlError::new(format!("the schema '{text}' is not valid: {error}"))
    };
    let tokens =
        Tokenizer::new(&SparkSqlDialect {}, text).tokenize().map_err(|error| invalid(&error))?;
    let split = |token| if token == Token::ShiftRight { vec![Token::Gt; 2] } else { vec![token] };
    let mut parser =
        Parser::new(&SparkSqlDialect {}).with_tokens(tokens.into_iter().flat_map(split).collect());
    let is_type = !starts_with_name(&parser);
    let parsed =
        if is_type { nested(&mut parser, MOST_NESTING) } else { fields(&mut parser, MOST_NESTING) };
    let whole = parsed.and_then(|parsed| parser.expect_token(&Token::EOF).map(|_| parsed));
    bind_type(&whole.map_err(|error| invalid(&error))?)
}

#[recursive]
fn nested(parser: &mut Parser, depth: usize) -> Parsed<Sql> {
    let depth = depth.checked_sub(1).ok_or(ParserError::RecursionLimitExceeded)?;
    let kind = (parser.peek_nth_token_ref(1).token == Token::Lt)
        .then(|| parser.parse_one_of_keywords(&[Keyword::ARRAY, Keyword::MAP, Keyword::STRUCT]));
    let Some(kind) = kind.flatten() else { return flat(parser) };
    parser.advance_token();
    let mut parsed = match kind {
        Keyword::ARRAY => Sql::Array(ArrayElemTypeDef::AngleBracket(nested(parser, depth)?.into())),
        Keyword::MAP => {
            let key = nested(parser, depth)?;
            parser.expect_token(&Token::Comma)?;
            Sql::Map(key.into(), nested(parser, depth)?.into())
        }
        _ => fields(parser, depth)?,
    };
    parser.expect_token(&Token::Gt)?;
    while parser.consume_tokens(&[Token::LBracket, Token::RBracket]) {
        parsed = Sql::Array(ArrayElemTypeDef::SquareBracket(parsed.into(), None));
    }
    Ok(parsed)
}

fn flat(parser: &mut Parser) -> Parsed<Sql> {
    if parser.parse_keyword(Keyword::INTERVAL) {
        return Ok(Sql::Interval { fields: interval_fields(parser)?, precision: None });
    }
    let plain = parser.parse_data_type()?;
    if !(matches!(plain, Sql::String(_)) && parser.parse_keyword(Keyword::COLLATE)) {
        return Ok(plain);
    }
    let collation = parser.parse_object_name(false)?.to_string();
    Ok(Sql::Custom(ObjectName::from(vec![Ident::new(COLLATED)]), vec![collation]))
}

fn interval_fields(parser: &mut Parser) -> Parsed<Option<IntervalFields>> {
    use Keyword::{DAY, HOUR, MINUTE, MONTH, SECOND, YEAR};
    const UNITS: [Keyword; 6] = [YEAR, MONTH, DAY, HOUR, MINUTE, SECOND];
    let Some(first) = parser.parse_one_of_keywords(&UNITS) else { return Ok(None) };
    let last = parser.parse_keyword(Keyword::TO).then(|| parser.expect_one_of_keywords(&UNITS));
    Ok(Some(match (first, last.transpose()?) {
        (YEAR, None) => IntervalFields::Year,
        (MONTH, None) => IntervalFields::Month,
        (DAY, None) => IntervalFields::Day,
        (HOUR, None) => IntervalFields::Hour,
        (MINUTE, None) => IntervalFields::Minute,
        (_, None) => IntervalFields::Second,
        (YEAR, Some(MONTH)) => IntervalFields::YearToMonth,
        (DAY, Some(HOUR)) => IntervalFields::DayToHour,
        (DAY, Some(MINUTE)) => IntervalFields::DayToMinute,
        (DAY, Some(SECOND)) => IntervalFields::DayToSecond,
        (HOUR, Some(MINUTE)) => IntervalFields::HourToMinute,
        (HOUR, Some(SECOND)) => IntervalFields::HourToSecond,
        (MINUTE, Some(SECOND)) => IntervalFields::MinuteToSecond,
        _ => {
            return parser
                .expected_ref("a smaller unit of the same kind", parser.get_current_token());
        }
    }))
}

fn starts_with_name(parser: &Parser) -> bool {
    matches!(parser.peek_nth_token_ref(1).token, Token::Word(_) | Token::Colon)
}

/// A field's NOT NULL and comment are passed over.
fn fields(parser: &mut Parser, depth: usize) -> Parsed<Sql> {
    let fields = parser.parse_comma_separated(|parser| {
        let field_name = starts_with_name(parser).then(|| parser.parse_identifier()).transpose()?;
        let _ = parser.consume_token(&Token::Colon);
        let field_type = nested(parser, depth)?;
        let _ = parser.parse_keywords(&[Keyword::NOT, Keyword::NULL]);
        if parser.parse_keyword(Keyword::COMMENT) {
            parser.parse_literal_string()?;
        }
        Ok(StructField { field_name, field_type, options: None })
    });
    Ok(Sql::Struct(fields?, StructBracketKind::AngleBrackets))
}
