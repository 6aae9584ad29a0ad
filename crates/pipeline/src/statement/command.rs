//! The statements of `atoll sql`. Those that change rows are parsed here.

use std::sync::Arc;

use atoll_ir::{Dialect, SqlError, TableName};
use chrono::TimeDelta;
use sqlparser::ast::{self, Expr, Ident, TableFactor};
use sqlparser::tokenizer::{Span, Token};

use super::{
    Alteration, Create, Feed, FeedKind, FileFeed, Object, Result, Select, Show, WAREHOUSE, Words, alter, define, feeds,
    show,
};

/// Statements, each with its feeds.
pub(crate) type Script = Vec<(Command, Vec<Feed>)>;

pub(crate) enum Command {
    Query(Arc<ast::Query>),
    Show(Show),
    CreateSchema {
        schema: Target,
        if_not_exists: bool,
    },
    DropSchema {
        schema: Target,
        if_exists: bool,
        cascade: bool,
    },
    Create(Target, Create),
    Drop {
        target: Target,
        object: Object,
        if_exists: bool,
    },
    Rename(Target, Target),
    Alter(Target, Vec<Alteration>),
    Optimize(Target),
    Vacuum {
        target: Target,
        retain: Option<TimeDelta>,
        dry_run: bool,
    },
    /// One that changes what a table holds, and so is refused for a model's.
    Change(Target, Change),
}

pub(crate) struct Target {
    pub(crate) name: TableName,
    pub(crate) span: Span,
    pub(crate) alias: Option<Ident>,
}

impl Target {
    /// `SELECT *` of it.
    pub(crate) fn all_rows(&self) -> ast::Query {
        Select::from(Select::table(&self.name, self.span, None)).query()
    }
}

pub(crate) enum Change {
    Insert(Insert),
    /// UPDATE or DELETE.
    Edit(Edit),
    Merge(Box<Merge>),
    Copy {
        query: Arc<ast::Query>,
        merge_schema: bool,
        force: bool,
    },
}

/// With neither `columns` nor `by_name`, columns match by position.
pub(crate) struct Insert {
    pub(crate) query: Arc<ast::Query>,
    pub(crate) columns: Vec<Ident>,
    pub(crate) by_name: bool,
    pub(crate) overwrite: bool,
    /// `REPLACE WHERE`: the rows that go in the same commit.
    pub(crate) replaces: Option<Expr>,
}

/// What is done to the rows that meet a condition.
pub(crate) struct Edit {
    pub(crate) condition: Option<Expr>,
    pub(crate) action: Action,
}

pub(crate) enum Action {
    Delete,
    /// Without assignments, `SET *` or `INSERT *`: every column from the source's of its name.
    Update(Option<Vec<(Ident, Expr)>>),
    Insert(Option<Vec<(Ident, Expr)>>),
}

pub(crate) struct Merge {
    pub(crate) source: TableFactor,
    pub(crate) on: Expr,
    pub(crate) clauses: Vec<(When, Edit)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum When {
    Matched,
    NotMatched,
    NotMatchedBySource,
}

pub(crate) fn parse_script(sql: &str, dialect: Dialect) -> Result<Script> {
    let statement = |mut words: Words| Ok((words.whole(command)?, words.feeds));
    Words::of_statements(sql, dialect)?.into_iter().map(statement).collect()
}

fn command(words: &mut Words) -> Result<Command> {
    Ok(if words.take("CREATE") {
        define::create(words)?
    } else if words.take("DROP") {
        define::drop(words)?
    } else if words.take("ALTER") {
        alter::alter(words)?
    } else if words.take("COMMENT ON") {
        alter::comment(words)?
    } else if words.take("INSERT") {
        insert(words)?
    } else if words.take("UPDATE") {
        let target = aliased(words, &["SET"])?;
        words.require("SET")?;
        let action = Action::Update(Some(words.separated(assignment)?));
        Command::Change(target, Change::Edit(Edit { condition: condition(words, "WHERE")?, action }))
    } else if words.take("DELETE FROM") || words.take("TRUNCATE TABLE") {
        let target = aliased(words, &["WHERE"])?;
        Command::Change(target, Change::Edit(Edit { condition: condition(words, "WHERE")?, action: Action::Delete }))
    } else if words.take("MERGE INTO") {
        Command::Change(aliased(words, &["USING"])?, Change::Merge(merge(words)?.into()))
    } else if words.take("COPY INTO") {
        Command::Change(target(words)?, copy(words)?)
    } else if words.take("OPTIMIZE") {
        let target = target(words)?;
        if words.sees("ZORDER") {
            let error = SqlError::new("ZORDER BY is not supported").at(words.span());
            return Err(error.with_help("a table's CLUSTER BY sorts its files"));
        }
        Command::Optimize(target)
    } else if words.take("VACUUM") {
        vacuum(words)?
    } else if words.sees("REFRESH") {
        let error = SqlError::new("a materialized view is refreshed from its query").at(words.span());
        return Err(error.with_help("use CREATE OR REFRESH MATERIALIZED VIEW, or `atoll refresh` for a model"));
    } else if let Some(show) = show::parse(words)? {
        Command::Show(show)
    } else {
        Command::Query(words.query()?)
    })
}

pub(super) fn target(words: &mut Words) -> Result<Target> {
    words.table_name().map(|(name, span)| Target { name, span, alias: None })
}

/// A schema, which may be named with the warehouse as its catalog.
pub(super) fn schema(words: &mut Words) -> Result<Target> {
    let named = target(words)?;
    Ok(match named.name.parts() {
        [catalog, own] if catalog.eq_ignore_ascii_case(WAREHOUSE) => Target { name: TableName::new([own]), ..named },
        _ => named,
    })
}

fn aliased(words: &mut Words, next: &[&str]) -> Result<Target> {
    let target = target(words)?;
    Ok(Target { alias: words.alias(next)?, ..target })
}

fn condition(words: &mut Words, opening: &str) -> Result<Option<Expr>> {
    words.take(opening).then(|| words.expression()).transpose()
}

pub(super) fn number<T: std::str::FromStr>(words: &mut Words) -> Result<T> {
    let wrong = words.expected("a whole number");
    words.setting().ok().and_then(|digits| digits.parse().ok()).ok_or(wrong)
}

/// A column of the target, which may be qualified by the target's name.
fn column(words: &mut Words) -> Result<Ident> {
    let mut name = words.identifier()?;
    while words.symbol(Token::Period) {
        let part = words.identifier()?;
        name = Ident::with_span(name.span.union(&part.span), format!("{}.{}", name.value, part.value));
    }
    Ok(name)
}

fn assignment(words: &mut Words) -> Result<(Ident, Expr)> {
    let name = column(words)?;
    words.require_symbol(Token::Eq)?;
    Ok((name, words.expression()?))
}

fn insert(words: &mut Words) -> Result<Command> {
    let overwrite = words.take("OVERWRITE");
    if !(words.take("INTO") || overwrite) {
        return Err(words.expected_one_of(&["INTO", "OVERWRITE"]));
    }
    words.take("TABLE");
    let mut target = target(words)?;
    target.alias = words.take("AS").then(|| words.identifier()).transpose()?;
    if words.sees("PARTITION") {
        let error = SqlError::new("a partition is not named in an INSERT").at(words.span());
        return Err(error.with_help("select its columns with the others; INSERT INTO … REPLACE WHERE overwrites some"));
    }
    let start = words.position();
    let columns = words.list(Words::identifier).unwrap_or_else(|_| {
        words.rewind(start);
        Vec::new()
    });
    let by_name = columns.is_empty() && words.take("BY NAME");
    let replaces = if overwrite { None } else { condition(words, "REPLACE WHERE")? };
    Ok(Command::Change(target, Change::Insert(Insert { query: words.query()?, columns, by_name, overwrite, replaces })))
}

fn merge(words: &mut Words) -> Result<Merge> {
    words.require("USING")?;
    let source = words.relation(&["ON"])?;
    words.require("ON")?;
    let mut merge = Merge { source, on: words.expression()?, clauses: Vec::new() };
    while merge.clauses.is_empty() || !words.at_end() {
        let when = if words.take("WHEN MATCHED") {
            When::Matched
        } else if words.take("WHEN NOT MATCHED BY SOURCE") {
            When::NotMatchedBySource
        } else if words.take("WHEN NOT MATCHED BY TARGET") || words.take("WHEN NOT MATCHED") {
            When::NotMatched
        } else {
            return Err(words.expected_one_of(&["WHEN MATCHED", "WHEN NOT MATCHED"]));
        };
        let condition = condition(words, "AND")?;
        words.require("THEN")?;
        merge.clauses.push((when, Edit { condition, action: action(words, when)? }));
    }
    Ok(merge)
}

fn action(words: &mut Words, when: When) -> Result<Action> {
    if when == When::NotMatched {
        words.require("INSERT")?;
        if words.symbol(Token::Mul) {
            return Ok(Action::Insert(None));
        }
        let (names, span) = (words.list(column)?, words.span());
        words.require("VALUES")?;
        let values = words.list(Words::expression)?;
        if names.len() != values.len() {
            return Err(SqlError::new(format!("{} columns are given {} values", names.len(), values.len())).at(span));
        }
        Ok(Action::Insert(Some(names.into_iter().zip(values).collect())))
    } else if words.take("DELETE") {
        Ok(Action::Delete)
    } else if !words.take("UPDATE SET") {
        Err(words.expected_one_of(&["UPDATE SET", "DELETE"]))
    } else if when == When::Matched && words.symbol(Token::Mul) {
        Ok(Action::Update(None))
    } else {
        Ok(Action::Update(Some(words.separated(assignment)?)))
    }
}

fn copy(words: &mut Words) -> Result<Change> {
    words.require("FROM")?;
    let (span, dialect) = (words.span(), words.dialect());
    let is_read_whole = !words.sees_symbol(Token::LParen);
    let mut query = Select::from(words.relation(&["FILEFORMAT"])?).query();
    feeds::name_feeds(&mut query, &words.feeds);
    let [Feed { kind: FeedKind::Files(files), .. }] = &words.feeds[..] else {
        return Err(SqlError::new("COPY INTO reads one path: FROM 'path', or FROM (SELECT … FROM 'path')").at(span));
    };
    let (mut path, mut options, with_metadata) = (files.path.clone(), files.options.clone(), files.with_metadata);
    // A table that is loaded by hand has no place for rescued data, so what does not fit is an error.
    options.refuse_misfits();
    let (mut merge_schema, mut force) = (false, false);
    while !words.at_end() {
        let span = words.span();
        if words.take("FILEFORMAT") {
            words.symbol(Token::Eq);
            feeds::set(&mut options, "format", &words.setting()?, dialect).map_err(|error| error.at(span))?;
        } else if words.take("PATTERN") {
            words.symbol(Token::Eq);
            path = format!("{}/{}", path.trim_end_matches('/'), words.string()?);
        } else if words.take("FORMAT_OPTIONS") {
            words.list(|words| feeds::option(words, &mut options, Token::Eq))?;
        } else if words.take("COPY_OPTIONS") {
            words.list(|words| {
                let wrong = words.expected("'mergeSchema' or 'force'");
                let flag = match words.setting()?.to_lowercase().as_str() {
                    "mergeschema" => &mut merge_schema,
                    "force" => &mut force,
                    _ => return Err(wrong),
                };
                words.require_symbol(Token::Eq)?;
                words.setting().map(|value| *flag = value.eq_ignore_ascii_case("true"))
            })?;
        } else {
            return Err(words.expected_one_of(&["FILEFORMAT", "PATTERN", "FORMAT_OPTIONS", "COPY_OPTIONS"]));
        }
    }
    words.feeds[0].kind =
        FeedKind::Files(FileFeed { path, options, streaming: true, with_metadata, is_read_whole }.into());
    Ok(Change::Copy { query: query.into(), merge_schema, force })
}

fn vacuum(words: &mut Words) -> Result<Command> {
    let (target, mut retain) = (target(words)?, None);
    if words.take("RETAIN") {
        retain = Some(TimeDelta::hours(number::<u32>(words)?.into()));
        words.require("HOURS")?;
    }
    Ok(Command::Vacuum { target, retain, dry_run: words.take("DRY RUN") })
}
