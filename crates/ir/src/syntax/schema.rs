//! Tables declared by `CREATE TABLE` statements.

use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use atoll_scalar::{Dialect, Result, SqlError, bind_type};
use indexmap::IndexMap;
use sqlparser::ast::{DataType, Ident, ObjectName, Spanned};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::{Parsed, expected, list, parser, syntax_error, token_is, word_is};
use crate::{Catalog, Entry, TableName};

const COLUMN_OPTIONS: &[&str] =
    &["NOT", "NULL", "COMMENT", "DEFAULT", "GENERATED", "PRIMARY", "UNIQUE", "REFERENCES", "CONSTRAINT", "CHECK"];

/// A catalog of tables that have columns and no rows.
#[derive(Clone, Debug, Default)]
pub struct Schemas(IndexMap<TableName, SchemaRef>);

impl Catalog for Schemas {
    fn lookup(&self, name: &TableName) -> Result<Option<Entry>> {
        Ok(self.0.get_key_value(name).map(|(name, schema)| Entry::Table { name: name.clone(), schema: schema.clone() }))
    }

    fn names(&self) -> Vec<String> {
        self.0.keys().map(TableName::to_string).collect()
    }
}

/// Reads the names and types in `CREATE TABLE` statements. Constraints, comments and storage clauses are passed over.
pub fn parse_schema(text: &str, dialect: Dialect) -> Result<Schemas> {
    let mut parser = parser(text, dialect)?;
    let mut tables = IndexMap::new();
    loop {
        while parser.consume_token(&Token::SemiColon) {}
        if token_is(&parser, 0, &Token::EOF) {
            return Ok(Schemas(tables));
        }
        if let Some((name, columns)) = statement(&mut parser).map_err(syntax_error)?
            && tables.insert(TableName::from_ast(&name)?, schema(&columns)?).is_some()
        {
            return Err(SqlError::new(format!("the table `{name}` is declared twice")).at(name.span()));
        }
    }
}

type Columns = Vec<(Ident, DataType)>;

fn schema(columns: &Columns) -> Result<SchemaRef> {
    let mut fields = IndexMap::new();
    for (name, data_type) in columns {
        let data_type = bind_type(data_type).map_err(|error| error.at(name.span))?;
        if fields.insert(name.value.to_lowercase(), Field::new(&name.value, data_type, true)).is_some() {
            return Err(SqlError::new(format!("the column `{}` is declared twice", name.value)).at(name.span));
        }
    }
    Ok(Arc::new(Schema::new(fields.into_values().collect::<Vec<_>>())))
}

/// A table, or nothing for a statement that only makes a database.
fn statement(parser: &mut Parser) -> Parsed<Option<(ObjectName, Columns)>> {
    if !parser.parse_keyword(Keyword::CREATE) {
        return expected(parser, "CREATE TABLE");
    }
    let _ = parser.parse_keywords(&[Keyword::OR, Keyword::REPLACE]);
    let _ = parser.parse_one_of_keywords(&[Keyword::EXTERNAL, Keyword::TEMPORARY]);
    let mut table = None;
    if parser.parse_one_of_keywords(&[Keyword::DATABASE, Keyword::SCHEMA]).is_none() {
        parser.expect_keyword_is(Keyword::TABLE)?;
        let _ = parser.parse_keywords(&[Keyword::IF, Keyword::NOT, Keyword::EXISTS]);
        table = Some((parser.parse_object_name(false)?, columns(parser)?));
    }
    while !matches!(parser.peek_token_ref().token, Token::SemiColon | Token::EOF) && !word_is(parser, 0, &["CREATE"]) {
        match &mut table {
            // In Hive's form, partition columns come with their types and are not in the first list.
            Some((_, known)) if word_is(parser, 0, &["PARTITIONED"]) && is_word(parser, 3) && is_word(parser, 4) => {
                parser.expect_keywords(&[Keyword::PARTITIONED, Keyword::BY])?;
                known.extend(columns(parser)?);
            }
            _ => parser.advance_token(),
        }
    }
    Ok(table)
}

fn is_word(parser: &Parser, ahead: usize) -> bool {
    matches!(parser.peek_nth_token_ref(ahead).token, Token::Word(_))
}

fn columns(parser: &mut Parser) -> Parsed<Columns> {
    Ok(list(parser, column)?.into_iter().flatten().collect())
}

fn column(parser: &mut Parser) -> Parsed<Option<(Ident, DataType)>> {
    let is_constraint = word_is(parser, 0, &["CONSTRAINT"])
        || (word_is(parser, 0, &["PRIMARY", "FOREIGN"]) && word_is(parser, 1, &["KEY"]))
        || (word_is(parser, 0, &["UNIQUE", "CHECK"]) && token_is(parser, 1, &Token::LParen));
    let column = if is_constraint { None } else { Some((parser.parse_identifier()?, parser.parse_data_type()?)) };
    // Passing over anything else would hide a missing comma, and with it a column.
    if is_constraint || word_is(parser, 0, COLUMN_OPTIONS) {
        skip_item(parser);
    }
    Ok(column)
}

/// Moves to the comma or parenthesis that ends the present item of a list.
fn skip_item(parser: &mut Parser) {
    let mut depth = 0;
    loop {
        match parser.peek_token_ref().token {
            Token::EOF => return,
            Token::Comma | Token::RParen if depth == 0 => return,
            Token::LParen => depth += 1,
            Token::RParen => depth -= 1,
            _ => {}
        }
        parser.advance_token();
    }
}
