//! A parser that matches words by their text, since most of a pipeline's words are no keywords of sqlparser.

use std::sync::Arc;

use arrow::datatypes::DataType;
use atoll_ir::{Dialect, SqlError, TableName, syntax_error};
use sqlparser::ast::{self, Ident, Spanned};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Span, Token};

use super::{Result, plain};

pub(super) struct Words(Parser<'static>);

impl Words {
    pub(super) fn new(sql: &str, dialect: Dialect) -> Result<Self> {
        atoll_ir::parser(sql, dialect).map(Self)
    }

    pub(super) fn position(&self) -> usize {
        self.0.index()
    }

    /// The place of the next token or, at the end of the text, of the last.
    pub(super) fn span(&self) -> Span {
        if !self.at_end() {
            return self.0.peek_token_ref().span;
        }
        let mut earlier = (0..self.position()).rev().map(|index| self.0.token_at(index));
        earlier
            .find(|token| !matches!(token.token, Token::EOF | Token::Whitespace(_)))
            .map_or(Span::empty(), |t| t.span)
    }

    pub(super) fn at_end(&self) -> bool {
        self.sees_symbol(Token::EOF)
    }

    /// Whether these words come next, unquoted and in any letter case.
    pub(super) fn sees(&self, phrase: &str) -> bool {
        phrase.split(' ').enumerate().all(|(ahead, wanted)| {
            matches!(&self.0.peek_nth_token_ref(ahead).token,
                Token::Word(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(wanted))
        })
    }

    pub(super) fn take(&mut self, phrase: &str) -> bool {
        let seen = self.sees(phrase);
        if seen {
            phrase.split(' ').for_each(|_| self.0.advance_token());
        }
        seen
    }

    pub(super) fn require(&mut self, phrase: &str) -> Result<()> {
        if self.take(phrase) { Ok(()) } else { Err(self.expected(phrase)) }
    }

    pub(super) fn sees_symbol(&self, symbol: Token) -> bool {
        self.0.peek_token_ref().token == symbol
    }

    pub(super) fn symbol(&mut self, symbol: Token) -> bool {
        self.0.consume_token(&symbol)
    }

    fn require_symbol(&mut self, symbol: Token) -> Result<()> {
        let wanted = format!("`{symbol}`");
        if self.symbol(symbol) { Ok(()) } else { Err(self.expected(&wanted)) }
    }

    pub(super) fn expected(&self, wanted: &str) -> SqlError {
        let found = if self.at_end() { "the end of the text".into() } else { format!("`{}`", self.0.peek_token_ref()) };
        SqlError::new(format!("expected {wanted}, found {found}")).at(self.span())
    }

    /// Lists what may come next, and suggests the one that the next word may be a slip for.
    pub(super) fn expected_one_of(&self, phrases: &[&str]) -> SqlError {
        let (last, others) = phrases.split_last().unwrap_or((&"", &[]));
        let first_words = phrases.iter().filter_map(|phrase| phrase.split(' ').next()).filter(|word| !self.sees(word));
        self.expected(&format!("{} or {last}", others.join(", ")))
            .suggesting(&self.0.peek_token_ref().to_string(), first_words)
    }

    pub(super) fn end_of_statement(&mut self) -> Result<()> {
        if self.at_end() || self.sees_symbol(Token::SemiColon) { Ok(()) } else { Err(self.expected("`;`")) }
    }

    /// Moves to the end of the statement that began at `start`, wherever a failed parse has stopped.
    pub(super) fn skip_statement_at(&mut self, start: usize) {
        while self.position() > start {
            self.0.prev_token();
        }
        while !self.at_end() && !self.sees_symbol(Token::SemiColon) {
            self.0.advance_token();
        }
    }

    /// `(item, item, …)`
    pub(super) fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.require_symbol(Token::LParen)?;
        let mut items = vec![item(self)?];
        while !self.symbol(Token::RParen) {
            if !self.symbol(Token::Comma) {
                return Err(self.expected("`,` or `)`"));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub(super) fn identifier(&mut self) -> Result<Ident> {
        match self.0.peek_token_ref().token {
            Token::Word(_) => self.parsed(Parser::parse_identifier),
            _ => Err(self.expected("a name")),
        }
    }

    pub(super) fn table_name(&mut self) -> Result<(TableName, Span)> {
        let name = self.parsed(|parser| parser.parse_object_name(false))?;
        Ok((plain(&TableName::from_ast(&name)?), name.span()))
    }

    pub(super) fn string(&mut self) -> Result<String> {
        let Token::SingleQuotedString(text) = self.0.peek_token().token else { return Err(self.expected("a string")) };
        self.0.advance_token();
        Ok(text)
    }

    /// A key or a value of a property: a string, a number, or words with dots between them.
    pub(super) fn setting(&mut self) -> Result<String> {
        match self.0.peek_token().token {
            Token::Number(digits, _) => {
                self.0.advance_token();
                Ok(digits)
            }
            Token::Word(_) => {
                let mut text = self.identifier()?.value;
                while self.symbol(Token::Period) {
                    text = format!("{text}.{}", self.identifier()?.value);
                }
                Ok(text)
            }
            _ => self.string(),
        }
    }

    pub(super) fn data_type(&mut self) -> Result<DataType> {
        let span = self.span();
        atoll_scalar::bind_type(&self.parsed(Parser::parse_data_type)?).map_err(|error| error.at(span))
    }

    pub(super) fn query(&mut self) -> Result<Arc<ast::Query>> {
        atoll_ir::parse_query_from(&mut self.0).map(Arc::new).map_err(|error| error.at(self.span()))
    }

    fn parsed<T>(
        &mut self,
        parse: impl FnOnce(&mut Parser<'static>) -> std::result::Result<T, sqlparser::parser::ParserError>,
    ) -> Result<T> {
        parse(&mut self.0).map_err(|error| syntax_error(error).at(self.span()))
    }
}
