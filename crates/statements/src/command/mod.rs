//! The statements of `atoll sql`. Most kinds are parsed in a module of their own.

pub(crate) mod alter;
pub(crate) mod change;
pub(crate) mod define;
pub(crate) mod show;

use std::sync::Arc;

use atoll_ir::{Dialect, SqlError, TableName};
use chrono::TimeDelta;
use sqlparser::ast::{self, Ident};
use sqlparser::tokenizer::Span;

use crate::words::{Words, feeds};
use crate::{
    Alteration, Change, Create, Feed, Made, NewFunction, Object, Past, Result, Scope, Select,
    Setting, Show, lacking, setting,
};

/// Statements, each with its feeds.
pub(crate) type Script = Vec<(Command, Vec<Feed>)>;

pub enum Command {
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
    CreateFunction(Target, NewFunction),
    DropFunction {
        target: Target,
        if_exists: bool,
    },
    /// For the rest of the script.
    Set(Setting),
    /// Of a materialized view or a streaming table.
    Refresh {
        target: Target,
        full: bool,
    },
    Rename(Target, Target),
    Alter(Target, Vec<Alteration>),
    Optimize(Target),
    /// To the last whole version, unless one is given.
    Restore(Target, Option<Past>),
    Vacuum {
        target: Target,
        retain: Option<TimeDelta>,
        dry_run: bool,
    },
    /// One that changes what a table holds, and so is refused for a model's.
    Change(Target, Change),
}

pub struct Target {
    pub name: TableName,
    pub span: Span,
    pub alias: Option<Ident>,
}

impl Target {
    /// `SELECT *` of it.
    pub fn all_rows(&self) -> ast::Query {
        Select::from(Select::table(&self.name, self.span, None)).query()
    }
}

pub fn parse_script(sql: &str, dialect: Dialect, scope: &Scope) -> Result<Script> {
    let (mut script, mut scope) = (Script::new(), scope.clone());
    for tokens in Words::statements(sql, dialect)? {
        let mut words = Words::of_statement(tokens, dialect, &scope)?;
        let command = words.whole(command)?;
        match &command {
            Command::Set(Setting::Namespace(namespace)) => scope.namespace = namespace.clone(),
            Command::Create(target, Create { made: Made::TemporaryView(_), .. })
            | Command::CreateFunction(target, NewFunction { is_temporary: true, .. }) => {
                scope = scope.with_global([target.name.clone()])
            }
            _ => {}
        }
        script.push((command, words.feeds));
    }
    Ok(script)
}

fn command(words: &mut Words) -> Result<Command> {
    lacking::refuse(words)?;
    Ok(if words.sees("CREATE") {
        define::create(words)?
    } else if words.take("DROP") {
        define::drop(words)?
    } else if let Some(setting) = setting::parse(words)? {
        Command::Set(setting)
    } else if words.take("ALTER") {
        alter::alter(words)?
    } else if words.take("COMMENT ON") {
        alter::comment(words)?
    } else if let Some((target, change)) = change::parse(words)? {
        Command::Change(target, change)
    } else if words.take("OPTIMIZE") {
        let target = target(words)?;
        if words.sees("ZORDER") {
            let error = SqlError::new("ZORDER BY is not supported").at(words.span());
            return Err(error.with_help("a table's CLUSTER BY sorts its files"));
        }
        Command::Optimize(target)
    } else if words.take("RESTORE") {
        restore(words)?
    } else if words.take("VACUUM") {
        vacuum(words)?
    } else if words.take("REFRESH") {
        if !(words.take("MATERIALIZED VIEW") || words.take("STREAMING TABLE")) {
            return Err(words.expected_one_of(&["MATERIALIZED VIEW", "STREAMING TABLE"]));
        }
        let (target, full) = (target(words)?, words.take("FULL"));
        words.take("SYNC");
        Command::Refresh { target, full }
    } else if let Some(show) = show::parse(words)? {
        Command::Show(show)
    } else {
        Command::Query(words.query()?)
    })
}

pub(crate) fn target(words: &mut Words) -> Result<Target> {
    words.table_name().map(|(name, span)| Target { name, span, alias: None })
}

/// A schema, which may be named with the warehouse as its catalog.
pub(crate) fn schema(words: &mut Words) -> Result<Target> {
    let (name, span) = words.written_name()?;
    Ok(Target { name: words.namespace().of_schema(&name), span, alias: None })
}

fn restore(words: &mut Words) -> Result<Command> {
    words.take("TABLE");
    let (target, says_to) = (target(words)?, words.take("TO"));
    match feeds::as_of(words)? {
        None if says_to => Err(words.expected_one_of(&["VERSION AS OF", "TIMESTAMP AS OF"])),
        at => Ok(Command::Restore(target, at)),
    }
}

fn vacuum(words: &mut Words) -> Result<Command> {
    let (target, mut retain) = (target(words)?, None);
    if words.take("RETAIN") {
        retain = Some(TimeDelta::hours(words.number::<u32>()?.into()));
        words.require("HOURS")?;
    }
    Ok(Command::Vacuum { target, retain, dry_run: words.take("DRY RUN") })
}
