//! Type names.

use arrow::datatypes::DataType;
use recursive::recursive;
use sqlparser::ast::{self, ArrayElemTypeDef as Element, DataType as Sql, ExactNumberInfo, TimezoneInfo};
use sqlparser::dialect::SparkSqlDialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, Tokenizer};

use crate::types::{self, DAY_TIME, MAX_PRECISION, STRING, TIMESTAMP_NTZ, YEAR_MONTH};
use crate::{Dialect, Result, SqlError, list_type, map_type, struct_type};

/// The Arrow type of a type that Spark SQL names.
pub fn bind_type(data_type: &Sql) -> Result<DataType> {
    bind_in(data_type, Dialect::Spark)
}

#[recursive]
pub(super) fn bind_in(data_type: &Sql, dialect: Dialect) -> Result<DataType> {
    let part = |part: &Sql| bind_in(part, dialect);
    Ok(match data_type {
        Sql::Bool | Sql::Boolean => DataType::Boolean,
        Sql::TinyInt(_) => DataType::Int8,
        Sql::SmallInt(_) => DataType::Int16,
        Sql::Int(_) | Sql::Integer(_) => DataType::Int32,
        Sql::BigInt(_) => DataType::Int64,
        Sql::Float(_) | Sql::Real => DataType::Float32,
        Sql::Double(_) | Sql::DoublePrecision => DataType::Float64,
        Sql::Decimal(size) | Sql::Numeric(size) | Sql::Dec(size) => match *size {
            ExactNumberInfo::None => decimal(if dialect == Dialect::Trino { 38 } else { 10 }, 0)?,
            ExactNumberInfo::Precision(precision) => decimal(precision, 0)?,
            ExactNumberInfo::PrecisionAndScale(precision, scale) => decimal(precision, scale)?,
        },
        Sql::String(_) | Sql::Text | Sql::Varchar(_) | Sql::Char(_) | Sql::Character(_) | Sql::CharacterVarying(_) => {
            STRING
        }
        Sql::Binary(_) | Sql::Varbinary(_) | Sql::Blob(_) => DataType::Binary,
        Sql::Date => DataType::Date32,
        Sql::Timestamp(_, TimezoneInfo::WithoutTimeZone) | Sql::TimestampNtz(_) => TIMESTAMP_NTZ,
        Sql::Timestamp(_, TimezoneInfo::None) if !dialect.is_spark_like() => TIMESTAMP_NTZ,
        Sql::Timestamp(..) => types::timestamp(),
        Sql::Interval { fields: Some(ast::IntervalFields::YearToMonth), .. } => YEAR_MONTH,
        Sql::Interval { fields: Some(ast::IntervalFields::DayToSecond), .. } => DAY_TIME,
        Sql::Array(
            Element::AngleBracket(element) | Element::SquareBracket(element, _) | Element::Parenthesis(element),
        ) => list_type(part(element)?),
        Sql::Map(key, value) => map_type(part(key)?, part(value)?),
        Sql::Struct(fields, _) | Sql::Tuple(fields) => {
            let fields = (1..).zip(fields).map(|(number, field)| {
                let name = field.field_name.as_ref().map_or_else(|| format!("col{number}"), |name| name.value.clone());
                Ok((name, part(&field.field_type)?))
            });
            struct_type(fields.collect::<Result<Vec<_>>>()?)
        }
        other => match other.to_string().to_uppercase().as_str() {
            "BYTE" => DataType::Int8,
            "SHORT" => DataType::Int16,
            "LONG" => DataType::Int64,
            "VOID" => DataType::Null,
            "TIMESTAMP_NTZ" => TIMESTAMP_NTZ,
            "TIMESTAMP_LTZ" => types::timestamp(),
            name => {
                let known = "BOOLEAN TINYINT SMALLINT INT INTEGER BIGINT FLOAT DOUBLE DECIMAL STRING VARCHAR BINARY DATE \
                             TIMESTAMP TIMESTAMP_NTZ";
                return Err(
                    SqlError::new(format!("the type `{other}` is not supported")).suggesting(name, known.split(' '))
                );
            }
        },
    })
}

fn decimal(precision: u64, scale: i64) -> Result<DataType> {
    if !(1..=MAX_PRECISION as u64).contains(&precision) || !(0..=precision as i64).contains(&scale) {
        return Err(SqlError::new(format!("DECIMAL({precision},{scale}) is not a valid type"))
            .with_help("the precision is from 1 to 38, and the scale from 0 to the precision"));
    }
    Ok(types::decimal(precision as i32, scale as i32))
}

/// A schema in a string: a type, or fields such as `id INT, tags ARRAY<STRING>`.
pub(crate) fn parse_schema(text: &str) -> Result<DataType> {
    const MOST_NESTING: usize = 100;
    let invalid = |error: &dyn std::fmt::Display| SqlError::new(format!("the schema '{text}' is not valid: {error}"));
    let tokens = Tokenizer::new(&SparkSqlDialect {}, text).tokenize().map_err(|error| invalid(&error))?;
    let split = |token| if token == Token::ShiftRight { vec![Token::Gt; 2] } else { vec![token] };
    let mut parser = Parser::new(&SparkSqlDialect {}).with_tokens(tokens.into_iter().flat_map(split).collect());
    let is_type = parser.peek_nth_token(1) == Token::Lt;
    let parsed = if is_type { parse_type(&mut parser, MOST_NESTING) } else { parse_fields(&mut parser, MOST_NESTING) };
    bind_type(
        &parsed.and_then(|parsed| parser.expect_token(&Token::EOF).map(|_| parsed)).map_err(|error| invalid(&error))?,
    )
}

fn parse_type(parser: &mut Parser, depth: usize) -> Result<Sql, ParserError> {
    let depth = depth.checked_sub(1).ok_or(ParserError::RecursionLimitExceeded)?;
    let Some(kind) = parser.parse_one_of_keywords(&[Keyword::ARRAY, Keyword::MAP, Keyword::STRUCT]) else {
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
