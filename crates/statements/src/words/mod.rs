//! A parser that matches words by their text, since most of a pipeline's words are no keywords of
//! sqlparser.

pub(crate) mod feeds;
pub(crate) mod files;
mod kafka;

use std::sync::Arc;

use arrow::datatypes::Field;
use atoll_ir::{Dialect, SqlError, TableName, rename_tables, syntax_error};
use sqlparser::ast::{
    self, Ident, Spanned, TableAlias, TableAliasColumnDef, TableFactor, VisitMut,
};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan};

use crate::{Feed, Namespace, Result, Scope, Select};

/// The tokens of one statement.
pub(crate) struct Words {
    parser: Parser<'static>,
    dialect: Dialect,
    scope: Scope,
    pub(crate) feeds: Vec<Feed>,
    /// A mistake in a feed. It is the statement's, whatever else the parser then trips over.
    pub(crate) mistake: Option<SqlError>,
}

impl Words {
    pub(crate) fn of_text(text: &str, dialect: Dialect) -> Result<Self> {
        Ok(Self {
            parser: atoll_ir::parser(text, dialect)?,
            dialect,
            scope: Scope::default(),
            feeds: Vec::new(),
            mistake: None,
        })
    }

    /// Cuts a text at its semicolons.
    pub(crate) fn statements(text: &str, dialect: Dialect) -> Result<Vec<Vec<TokenWithSpan>>> {
        let tokens = atoll_ir::parser(text, dialect)?.into_tokens();
        let statements = tokens.split(|token| matches!(token.token, Token::SemiColon | Token::EOF));
        Ok(statements.filter(|tokens| !tokens.is_empty()).map(<[_]>::to_vec).collect())
    }

    /// One of [`Self::statements`], with its feeds taken out.
    pub(crate) fn of_statement(
        tokens: Vec<TokenWithSpan>,
        dialect: Dialect,
        scope: &Scope,
    ) -> Result<Self> {
        let end = tokens.last().map_or(Location::empty(), |last| last.span.end);
        let ended = |mut tokens: Vec<_>| -> Result<Self> {
            tokens.push(TokenWithSpan::at(Token::EOF, end, end));
            let words = Self::of_text("", dialect)?;
            let parser = words.parser.with_tokens_with_locations(tokens);
            Ok(Self { parser, scope: scope.clone(), ..words })
        };
        let (tokens, feeds, mistake) = feeds::extract(ended(tokens)?);
        Ok(Self { feeds, mistake, ..ended(tokens)? })
    }

    pub(crate) fn namespace(&self) -> &Namespace {
        &self.scope.namespace
    }

    pub(crate) fn dialect(&self) -> Dialect {
        self.dialect
    }

    pub(crate) fn position(&self) -> usize {
        self.parser.index()
    }

    pub(crate) fn rewind(&mut self, position: usize) {
        while self.position() > position {
            self.parser.prev_token();
        }
    }

    /// The tokens that were taken from a position on.
    pub(crate) fn since(&self, position: usize) -> impl Iterator<Item = &TokenWithSpan> {
        (position..self.position()).map(|index| self.parser.token_at(index))
    }

    pub(crate) fn next_token(&mut self) -> TokenWithSpan {
        self.parser.next_token()
    }

    /// The place of the next token.
    pub(crate) fn span(&self) -> Span {
        self.parser.peek_token_ref().span
    }

    /// Whether a name stands anywhere from here on.
    pub(crate) fn mentions(&self, name: &str) -> bool {
        let rest = (self.position()..).map(|index| &self.parser.token_at(index).token);
        rest.take_while(|token| **token != Token::EOF).any(
            |token| matches!(token, Token::Word(word) if word.value.eq_ignore_ascii_case(name)),
        )
    }

    pub(crate) fn sees_name(&self) -> bool {
        matches!(self.parser.peek_token_ref().token, Token::Word(_))
    }

    pub(crate) fn at_end(&self) -> bool {
        self.sees_symbol(Token::EOF)
    }

    /// Whether these words come next, unquoted and in any letter case.
    pub(crate) fn sees(&self, phrase: &str) -> bool {
        let (mut rest, mut ahead) = (phrase, 0);
        while let Token::Word(word) = &self.parser.peek_nth_token_ref(ahead).token
            && let Some((wanted, after)) = rest.split_at_checked(word.value.len())
            && word.quote_style.is_none()
            && word.value.eq_ignore_ascii_case(wanted)
        {
            let Some(more) = after.strip_prefix(' ') else { return after.is_empty() };
            (rest, ahead) = (more, ahead + 1);
        }
        false
    }

    pub(crate) fn take(&mut self, phrase: &str) -> bool {
        let seen = self.sees(phrase);
        if seen {
            phrase.split(' ').for_each(|_| self.parser.advance_token());
        }
        seen
    }

    pub(crate) fn require(&mut self, phrase: &str) -> Result<()> {
        if self.take(phrase) { Ok(()) } else { Err(self.expected(phrase)) }
    }

    pub(crate) fn sees_symbol(&self, symbol: Token) -> bool {
        self.parser.peek_token_ref().token == symbol
    }

    pub(crate) fn symbol(&mut self, symbol: Token) -> bool {
        self.parser.consume_token(&symbol)
    }

    pub(crate) fn require_symbol(&mut self, symbol: Token) -> Result<()> {
        let wanted = format!("`{symbol}`");
        if self.symbol(symbol) { Ok(()) } else { Err(self.expected(&wanted)) }
    }

    pub(crate) fn expected(&self, wanted: &str) -> SqlError {
        let found = if self.at_end() {
            "the end of the statement".into()
        } else {
            format!("`{}`", self.parser.peek_token_ref())
        };
        SqlError::new(format!("expected {wanted}, found {found}")).at(self.span())
    }

    /// Lists what may come next, and suggests the one that the next word may be a slip for.
    pub(crate) fn expected_one_of(&self, phrases: &[&str]) -> SqlError {
        let (last, others) = phrases.split_last().unwrap_or((&"", &[]));
        let first_words = phrases
            .iter()
            .filter_map(|phrase| phrase.split(' ').next())
            .filter(|word| !self.sees(word));
        self.expected(&format!("{} or {last}", others.join(", ")))
            .suggesting(&self.parser.peek_token_ref().to_string(), first_words)
    }

    pub(crate) fn end(&self) -> Result<()> {
        if self.at_end() { Ok(()) } else { Err(self.expected("the end of the statement")) }
    }

    /// Parses the whole statement.
    pub(crate) fn whole<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let parsed = parse(self).and_then(|parsed| self.end().map(|()| parsed));
        self.mistake.take().map_or(parsed, Err)
    }

    /// `item, item, …`
    pub(crate) fn separated<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.symbol(Token::Comma) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// `(item, item, …)`
    pub(crate) fn list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.require_symbol(Token::LParen)?;
        let items = self.separated(item)?;
        if self.symbol(Token::RParen) { Ok(items) } else { Err(self.expected("`,` or `)`")) }
    }

    /// Names, in parentheses or not.
    pub(crate) fn names(&mut self) -> Result<Vec<Ident>> {
        if self.sees_symbol(Token::LParen) {
            self.list(Self::identifier)
        } else {
            self.separated(Self::identifier)
        }
    }

    pub(crate) fn identifier(&mut self) -> Result<Ident> {
        if self.sees_name() {
            self.parsed(Parser::parse_identifier)
        } else {
            Err(self.expected("a name"))
        }
    }

    /// The whole name of a table.
    pub(crate) fn table_name(&mut self) -> Result<(TableName, Span)> {
        self.written_name().map(|(name, span)| (self.whole_name(&name), span))
    }

    pub(crate) fn written_name(&mut self) -> Result<(TableName, Span)> {
        let name = self.parsed(|parser| parser.parse_object_name(false))?;
        Ok((TableName::from_ast(&name)?, name.span()))
    }

    pub(crate) fn whole_name(&self, written: &TableName) -> TableName {
        if self.is_feed(written) { written.clone() } else { self.scope.whole(written) }
    }

    fn is_feed(&self, name: &TableName) -> bool {
        self.feeds.iter().any(|feed| feed.name == *name)
    }

    fn complete_names(&self, sql: &mut impl VisitMut) {
        if !self.namespace().is_empty() {
            rename_tables(sql, &|name| self.scope.completed(name).filter(|_| !self.is_feed(name)));
        }
    }

    pub(crate) fn string(&mut self) -> Result<String> {
        let Token::SingleQuotedString(text) = self.parser.peek_token().token else {
            return Err(self.expected("a string"));
        };
        self.parser.advance_token();
        Ok(text)
    }

    pub(crate) fn number<T: std::str::FromStr>(&mut self) -> Result<T> {
        let wrong = self.expected("a whole number");
        self.setting().ok().and_then(|digits| digits.parse().ok()).ok_or(wrong)
    }

    /// `COMMENT '…'`, if that is next.
    pub(crate) fn comment(&mut self) -> Result<Option<String>> {
        self.take("COMMENT").then(|| self.string()).transpose()
    }

    /// A key or a value of a property: a string, a number, or words with dots between them.
    pub(crate) fn setting(&mut self) -> Result<String> {
        match self.parser.peek_token().token {
            Token::Number(digits, _) => {
                self.parser.advance_token();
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

    /// Reads a type, and gives a column of it.
    pub(crate) fn field(&mut self, name: &str) -> Result<Field> {
        let span = self.span();
        atoll_scalar::bind_field(name, &self.parsed(atoll_scalar::parse_type)?)
            .map_err(|error| error.at(span))
    }

    pub(crate) fn query(&mut self) -> Result<Arc<ast::Query>> {
        let mut query =
            atoll_ir::parse_query_from(&mut self.parser).map_err(|error| error.at(self.span()))?;
        self.complete_names(&mut query);
        feeds::name_feeds(&mut query, &self.feeds);
        Ok(query.into())
    }

    /// A table or a query in parentheses, with any alias. `next` are the words that may follow it.
    pub(crate) fn relation(&mut self, next: &[&str]) -> Result<TableFactor> {
        if !self.symbol(Token::LParen) {
            let (name, span) = self.table_name()?;
            return Ok(Select::table(&name, span, self.alias(next)?));
        }
        let subquery = Arc::unwrap_or_clone(self.query()?).into();
        self.require_symbol(Token::RParen)?;
        let name = self.alias(next)?;
        let columns =
            if self.sees_symbol(Token::LParen) { self.list(Self::identifier)? } else { Vec::new() };
        let columns =
            columns.into_iter().map(|name| TableAliasColumnDef { name, data_type: None }).collect();
        let alias = name.map(|name| TableAlias { explicit: true, name, columns, at: None });
        Ok(TableFactor::Derived { lateral: false, subquery, alias, sample: None })
    }

    pub(crate) fn alias(&mut self, next: &[&str]) -> Result<Option<Ident>> {
        let is_next =
            self.take("AS") || (self.sees_name() && !next.iter().any(|word| self.sees(word)));
        is_next.then(|| self.identifier()).transpose()
    }

    /// A query, or an expression as the SELECT of just that.
    pub(crate) fn query_or_value(&mut self) -> Result<Arc<ast::Query>> {
        if ["SELECT", "WITH", "FROM", "VALUES", "TABLE"].iter().any(|word| self.sees(word)) {
            return self.query();
        }
        let mut query = Select::of([self.expression()?]).query();
        feeds::name_feeds(&mut query, &self.feeds);
        Ok(query.into())
    }

    pub(crate) fn expression(&mut self) -> Result<ast::Expr> {
        let mut expression = self.parsed(Parser::parse_expr)?;
        self.complete_names(&mut expression);
        Ok(expression)
    }

    /// `(item)`
    pub(crate) fn enclosed<T>(&mut self, item: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.require_symbol(Token::LParen)?;
        let item = item(self)?;
        self.require_symbol(Token::RParen).map(|()| item)
    }

    fn parsed<T>(
        &mut self,
        parse: impl FnOnce(
            &mut Parser<'static>,
        ) -> std::result::Result<T, sqlparser::parser::ParserError>,
    ) -> Result<T> {
        parse(&mut self.parser).map_err(|error| syntax_error(error).at(self.span()))
    }
}
