//! Tables and views that are declared by `CREATE` statements.

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use atoll_scalar::{Dialect, Result, SqlError, bind_field};
use indexmap::IndexMap;
use sqlparser::ast::{DataType, Ident, ObjectName, Spanned};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Span, Token};

use super::{Parsed, expected, list, parse_query_from, parser, syntax_error, token_is, word_is};
use crate::{Catalog, Entry, TableName};

const COLUMN_OPTIONS: &[&str] = &[
    "NOT",
    "NULL",
    "COMMENT",
    "DEFAULT",
    "GENERATED",
    "PRIMARY",
    "UNIQUE",
    "REFERENCES",
    "CONSTRAINT",
    "CHECK",
];

/// A catalog of tables that have columns and no rows.
#[derive(Clone, Debug, Default)]
pub struct Schemas(IndexMap<TableName, Entry>);

pub struct Declaration {
    pub name: TableName,
    pub entry: Entry,
    pub if_not_exists: bool,
    span: Span,
}

impl FromIterator<(TableName, Entry)> for Schemas {
    fn from_iter<T: IntoIterator<Item = (TableName, Entry)>>(entries: T) -> Self {
        Self(entries.into_iter().collect())
    }
}

impl Catalog for Schemas {
    fn lookup(&self, name: &TableName) -> Result<Option<Entry>> {
        Ok(self.0.get(name).cloned())
    }

    fn names(&self) -> Vec<String> {
        self.0.keys().map(TableName::to_string).collect()
    }
}

/// The catalog that [`parse_declarations`] finds.
pub fn parse_schema(text: &str, dialect: Dialect) -> Result<Schemas> {
    let mut entries = IndexMap::new();
    for Declaration { name, entry, if_not_exists, span } in parse_declarations(text, dialect)? {
        if entries.contains_key(&name) && !if_not_exists {
            return Err(SqlError::new(format!("the table `{name}` is declared twice")).at(span));
        }
        entries.entry(name).or_insert(entry);
    }
    Ok(Schemas(entries))
}

/// Reads `CREATE TABLE` and `CREATE VIEW` statements. Databases, constraints, comments and storage
/// clauses are passed over.
pub fn parse_declarations(text: &str, dialect: Dialect) -> Result<Vec<Declaration>> {
    let mut parser = parser(text, dialect)?;
    let mut declarations = Vec::new();
    loop {
        while parser.consume_token(&Token::SemiColon) {}
        if token_is(&parser, 0, &Token::EOF) {
            return Ok(declarations);
        }
        let (kind, if_not_exists, written) = head(&mut parser).map_err(syntax_error)?;
        let name = TableName::from_ast(&written)?;
        let entry = match kind {
            Keyword::TABLE => Entry::Table {
                name: name.clone(),
                schema: schema(&table(&mut parser).map_err(syntax_error)?)?,
            },
            Keyword::VIEW => {
                let columns = view_columns(&mut parser).map_err(syntax_error)?;
                Entry::View { query: parse_query_from(&mut parser)?.into(), columns, dialect }
            }
            _ => {
                while !ends_statement(&parser) {
                    parser.advance_token();
                }
                continue;
            }
        };
        declarations.push(Declaration { name, entry, if_not_exists, span: written.span() });
    }
}

type Columns = Vec<(Ident, DataType)>;

fn schema(columns: &Columns) -> Result<SchemaRef> {
    let mut fields = IndexMap::new();
    for (name, data_type) in columns {
        let field = bind_field(&name.value, data_type).map_err(|error| error.at(name.span))?;
        if fields.insert(name.value.to_lowercase(), field).is_some() {
            return Err(SqlError::new(format!("the column `{}` is declared twice", name.value))
                .at(name.span));
        }
    }
    Ok(Arc::new(Schema::new(fields.into_values().collect::<Vec<_>>())))
}

/// What a statement makes, whether it says `IF NOT EXISTS`, and the name.
fn head(parser: &mut Parser) -> Parsed<(Keyword, bool, ObjectName)> {
    const WANTED: &str = "CREATE TABLE, CREATE VIEW or CREATE DATABASE";
    if !parser.parse_keyword(Keyword::CREATE) {
        return expected(parser, WANTED);
    }
    let _ = parser.parse_keywords(&[Keyword::OR, Keyword::REPLACE]);
    let _ = parser.parse_one_of_keywords(&[Keyword::EXTERNAL, Keyword::TEMPORARY]);
    let Some(kind) = parser.parse_one_of_keywords(&[
        Keyword::TABLE,
        Keyword::VIEW,
        Keyword::DATABASE,
        Keyword::SCHEMA,
    ]) else {
        return expected(parser, WANTED);
    };
    Ok((
        kind,
        parser.parse_keywords(&[Keyword::IF, Keyword::NOT, Keyword::EXISTS]),
        parser.parse_object_name(false)?,
    ))
}

fn table(parser: &mut Parser) -> Parsed<Columns> {
    let mut known = columns(parser)?;
    while !ends_statement(parser) {
        // In Hive's form, partition columns come with their types and are not in the first list.
        if word_is(parser, 0, &["PARTITIONED"]) && is_word(parser, 3) && is_word(parser, 4) {
            parser.expect_keywords(&[Keyword::PARTITIONED, Keyword::BY])?;
            known.extend(columns(parser)?);
        } else {
            parser.advance_token();
        }
    }
    Ok(known)
}

/// The names in a view's column list, if it has one. Leaves the parser at the query.
fn view_columns(parser: &mut Parser) -> Parsed<Vec<String>> {
    let name = |parser: &mut Parser| {
        parser.parse_identifier().map(|name| name.value).inspect(|_| skip_item(parser))
    };
    let names = if token_is(parser, 0, &Token::LParen) { list(parser, name)? } else { Vec::new() };
    while !ends_statement(parser) && !word_is(parser, 0, &["AS"]) {
        parser.advance_token();
    }
    parser.expect_keyword_is(Keyword::AS)?;
    Ok(names)
}

fn ends_statement(parser: &Parser) -> bool {
    matches!(parser.peek_token_ref().token, Token::SemiColon | Token::EOF)
        || word_is(parser, 0, &["CREATE"])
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
    let column = if is_constraint {
        None
    } else {
        Some((parser.parse_identifier()?, atoll_scalar::parse_type(parser)?))
    };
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
