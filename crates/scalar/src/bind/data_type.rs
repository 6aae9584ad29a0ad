//! Type names.

use arrow::datatypes::{DataType, Field};
use atoll_types::SqlType;
use recursive::recursive;
use sqlparser::ast::{
    self, ArrayElemTypeDef as Element, CharacterLength, DataType as Sql, ExactNumberInfo,
    TimezoneInfo,
};
use sqlparser::dialect::SparkSqlDialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, Tokenizer};

use crate::lengths::field_of;
use crate::types::MAX_PRECISION;
use crate::{Dialect, Result, SqlError};

/// The Arrow type of a type that Spark SQL names.
pub fn bind_type(data_type: &Sql) -> Result<DataType> {
    Ok(bind_in(data_type, Dialect::Spark)?.to_arrow())
}

/// A table's column of a type that Spark SQL names.
pub fn bind_field(name: &str, written: &Sql) -> Result<Field> {
    let sql_type = bind_in(written, Dialect::Spark)?;
    Ok(field_of(name, sql_type.to_arrow(), &sql_type))
}

#[recursive]
pub(super) fn bind_in(data_type: &Sql, dialect: Dialect) -> Result<SqlType> {
    let part = |part: &Sql| bind_in(part, dialect);
    Ok(match data_type {
        Sql::Bool | Sql::Boolean => SqlType::Boolean,
        Sql::TinyInt(_) => SqlType::TinyInt,
        Sql::SmallInt(_) => SqlType::SmallInt,
        Sql::Int(_) | Sql::Integer(_) => SqlType::Int,
        Sql::BigInt(_) => SqlType::BigInt,
        Sql::Float(_) | Sql::Real => SqlType::Float,
        Sql::Double(_) | Sql::DoublePrecision => SqlType::Double,
        Sql::Decimal(size) | Sql::Numeric(size) | Sql::Dec(size) => match *size {
            ExactNumberInfo::None => decimal(if dialect == Dialect::Trino { 38 } else { 10 }, 0)?,
            ExactNumberInfo::Precision(precision) => decimal(precision, 0)?,
            ExactNumberInfo::PrecisionAndScale(precision, scale) => decimal(precision, scale)?,
        },
        Sql::String(_) | Sql::Text => SqlType::String,
        Sql::Char(length) | Sql::Character(length) => {
            characters(length).map_or(SqlType::String, SqlType::Char)
        }
        Sql::Varchar(length) | Sql::CharacterVarying(length) => {
            characters(length).map_or(SqlType::String, SqlType::Varchar)
        }
        Sql::Binary(_) | Sql::Varbinary(_) | Sql::Blob(_) => SqlType::Binary,
        Sql::Date => SqlType::Date,
        Sql::Timestamp(_, TimezoneInfo::WithoutTimeZone) | Sql::TimestampNtz(_) => {
            SqlType::TimestampNtz
        }
        Sql::Timestamp(_, TimezoneInfo::None) if !dialect.is_spark_like() => SqlType::TimestampNtz,
        Sql::Timestamp(..) => SqlType::Timestamp,
        Sql::Interval { fields: Some(ast::IntervalFields::YearToMonth), .. } => {
            SqlType::YearMonthInterval
        }
        Sql::Interval { fields: Some(ast::IntervalFields::DayToSecond), .. } => {
            SqlType::DayTimeInterval
        }
        Sql::Array(
            Element::AngleBracket(element)
            | Element::SquareBracket(element, _)
            | Element::Parenthesis(element),
        ) => SqlType::Array(part(element)?.into()),
        Sql::Map(key, value) => SqlType::Map { key: part(key)?.into(), value: part(value)?.into() },
        Sql::Struct(fields, _) | Sql::Tuple(fields) => {
            let fields = (1..).zip(fields).map(|(number, field)| {
                let name = field
                    .field_name
                    .as_ref()
                    .map_or_else(|| format!("col{number}"), |name| name.value.clone());
                Ok((name, part(&field.field_type)?))
            });
            SqlType::Struct(fields.collect::<Result<_>>()?)
        }
        other => match other.to_string().to_uppercase().as_str() {
            "BYTE" => SqlType::TinyInt,
            "SHORT" => SqlType::SmallInt,
            "LONG" => SqlType::BigInt,
            "VOID" => SqlType::Void,
            "TIMESTAMP_NTZ" => SqlType::TimestampNtz,
            "TIMESTAMP_LTZ" => SqlType::Timestamp,
            name => {
                let known = "BOOLEAN TINYINT SMALLINT INT INTEGER BIGINT FLOAT DOUBLE DECIMAL STRING \
                             VARCHAR BINARY DATE TIMESTAMP TIMESTAMP_NTZ";
                let error = SqlError::new(format!("the type `{other}` is not supported"));
                return Err(error.suggesting(name, known.split(' ')));
            }
        },
    })
}

/// The n of `CHAR(n)`. No string is longer than the largest INT.
fn characters(length: &Option<CharacterLength>) -> Option<i32> {
    let Some(CharacterLength::IntegerLength { length, .. }) = length else { return None };
    Some((*length).try_into().unwrap_or(i32::MAX))
}

fn decimal(precision: u64, scale: i64) -> Result<SqlType> {
    if !(1..=MAX_PRECISION as u64).contains(&precision) || !(0..=precision as i64).contains(&scale)
    {
        return Err(SqlError::new(format!("DECIMAL({precision},{scale}) is not a valid type"))
            .with_help("the precision is from 1 to 38, and the scale from 0 to the precision"));
    }
    Ok(SqlType::Decimal { precision: precision as u8, scale: scale as i8 })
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
    let is_type = parser.peek_nth_token(1) == Token::Lt;
    let parsed = if is_type {
        parse_type(&mut parser, MOST_NESTING)
    } else {
        parse_fields(&mut parser, MOST_NESTING)
    };
    bind_type(
        &parsed
            .and_then(|parsed| parser.expect_token(&Token::EOF).map(|_| parsed))
            .map_err(|error| invalid(&error))?,
    )
}

fn parse_type(parser: &mut Parser, depth: usize) -> Result<Sql, ParserError> {
    let depth = depth.checked_sub(1).ok_or(ParserError::RecursionLimitExceeded)?;
    let Some(kind) = parser.parse_one_of_keywords(&[Keyword::ARRAY, Keyword::MAP, Keyword::STRUCT])
    else {
        return parser.parse_data_type();
    };
    parser.expect_token(&Token::Lt)?;
    let parsed = match kind {
        Keyword::ARRAY => Sql::Array(Element::AngleBracket(parse_type(parser, depth)?.into())),
        Keyword::MAP => {
            let key = parse_type(parser, depth)?;
            parser.expect_token(&Token::Comma)?;
            Sql::Map(key.into(), parse_type(parser, depth)?.into())
        }
        _ => parse_fields(parser, depth)?,
    };
    parser.expect_token(&Token::Gt).map(|_| parsed)
}

fn parse_fields(parser: &mut Parser, depth: usize) -> Result<Sql, ParserError> {
    let fields = parser.parse_comma_separated(|parser| {
        let field_name = Some(parser.parse_identifier()?);
        let _ = parser.consume_token(&Token::Colon);
        Ok(ast::StructField { field_name, field_type: parse_type(parser, depth)?, options: None })
    });
    fields.map(Sql::Tuple)
}
