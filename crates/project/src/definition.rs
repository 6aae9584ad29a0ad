//! What the files define, with the statements that make up one table gathered together.

use std::sync::{Arc, LazyLock};

use atoll_ir::{Dialect, SqlError, TableName, referenced_tables};
use atoll_lake::Location;
use atoll_statements::{Body, Feed, Heading, Statement, plain};
use atoll_types::datetime::Zone;
use indexmap::IndexMap;
use itertools::Itertools;
use regex::Regex;
use sqlparser::tokenizer::Span;

use crate::config::Config;
use crate::entry::{StoredFunction, StoredView};
use crate::{File, Problem};

pub(crate) type Definitions = IndexMap<TableName, Definition>;

/// A model, a view or a function. One that is wrong counts as a model that fails.
#[derive(Clone)]
pub struct Definition {
    pub name: TableName,
    pub body: Result<Body, Problem>,
    pub file: Arc<File>,
    pub span: Span,
    /// The tables and views that it names.
    pub references: Vec<(TableName, Span)>,
    pub feeds: Vec<Feed>,
    /// The file of each flow, for a streaming table.
    pub flow_files: Vec<Arc<File>>,
    /// For a model of `atoll sql`: its folder, which the statement has found that it may take.
    pub location: Option<Location>,
    /// If its file sets one. A view or a function has that of whatever reads it.
    pub time_zone: Option<Zone>,
}

impl Definition {
    pub fn new(
        name: TableName,
        file: &Arc<File>,
        span: Span,
        body: Result<Body, Problem>,
        feeds: Vec<Feed>,
    ) -> Self {
        let named = body.iter().flat_map(Body::queries).flat_map(referenced_tables);
        let references =
            named.filter_map(|(name, span)| match feeds.iter().find(|feed| feed.name == name) {
                Some(feed) => feed.table().map(|table| (table.clone(), span)),
                None => Some((plain(&name), span)),
            });
        let references = references.unique_by(|(name, _)| name.clone()).collect();
        let flows = if let Ok(Body::Streaming { flows, .. }) = &body { flows.len() } else { 0 };
        let flow_files = vec![file.clone(); flows];
        Self {
            name,
            body,
            file: file.clone(),
            span,
            references,
            feeds,
            flow_files,
            location: None,
            time_zone: None,
        }
    }

    /// A view of the warehouse. Its text stands in for a file.
    pub fn stored(name: TableName, view: StoredView) -> Self {
        let file = Arc::new(File::of_text(&format!("the view {name}"), &view.query));
        let parsed = view
            .dialect
            .parse()
            .and_then(|dialect| atoll_statements::parse_view(&view.query, view.columns, dialect));
        Self::of_stored(name, &file, parsed)
    }

    /// A function of the warehouse.
    pub fn stored_function(name: TableName, function: &StoredFunction) -> Self {
        let file = Arc::new(File::of_text(&format!("the function {name}"), &function.definition));
        let parsed = function
            .dialect
            .parse()
            .and_then(|dialect| atoll_statements::parse_function(&function.definition, dialect));
        Self::of_stored(name, &file, parsed)
    }

    fn of_stored(
        name: TableName,
        file: &Arc<File>,
        parsed: Result<(Body, Vec<Feed>), SqlError>,
    ) -> Self {
        match parsed {
            Ok((body, feeds)) => Self::new(name, file, Span::empty(), Ok(body), feeds),
            Err(error) => {
                Self::new(name, file, Span::empty(), Err(file.problem(error)), Vec::new())
            }
        }
    }

    /// Whether it only adds flows to a table that another statement is to declare.
    fn is_flow(&self) -> bool {
        matches!(self.body, Ok(Body::Streaming { table: None, .. }))
    }

    fn is_completed_by(&self, other: &Self) -> bool {
        let are_streaming =
            [self, other].iter().all(|both| matches!(both.body, Ok(Body::Streaming { .. })));
        are_streaming && (self.is_flow() || other.is_flow())
    }

    /// Takes in another statement about the same streaming table. The one that declares it gives
    /// the place.
    fn absorb(&mut self, mut other: Self) {
        if !other.is_flow() {
            std::mem::swap(self, &mut other);
        }
        if self.time_zone != other.time_zone {
            let error = SqlError::new(format!(
                "the flows into `{}` are in different time zones",
                self.name
            ));
            return self.fail(error.with_help("put the same SET TIME ZONE before each"));
        }
        let (Ok(Body::Streaming { flows, .. }), Ok(Body::Streaming { flows: more, .. })) =
            (&mut self.body, other.body)
        else {
            return;
        };
        if let Some(twin) =
            more.iter().find(|flow| flows.iter().any(|known| known.name == flow.name))
        {
            let error =
                SqlError::new(format!("two flows into `{}` are called `{}`", self.name, twin.name))
                    .at(twin.span);
            self.body =
                Err(other.file.problem(error.with_help("name each with CREATE FLOW name AS …")));
            return;
        }
        flows.extend(more);
        // A span means nothing in another file.
        let is_alongside = Arc::ptr_eq(&self.file, &other.file);
        let placed = |(name, span)| (name, if is_alongside { span } else { Span::empty() });
        self.references.extend(other.references.into_iter().map(placed));
        self.feeds.extend(other.feeds);
        self.flow_files.extend(other.flow_files);
    }

    /// Whether it stores nothing, and stands for its text: a view or a function.
    pub fn is_view(&self) -> bool {
        matches!(self.body, Ok(Body::View { .. } | Body::Function(_)))
    }

    /// Places an error in this definition's file: at its name, unless the error knows better.
    pub fn problem(&self, error: SqlError) -> Problem {
        self.file.problem(error.at(self.span))
    }

    pub(crate) fn fail(&mut self, error: SqlError) {
        self.body = Err(self.problem(error));
    }
}

/// What a file defines.
pub(crate) fn define(
    file: Arc<File>,
    unreadable: Option<Problem>,
    dialect: Dialect,
) -> Vec<Definition> {
    let parsed = match unreadable {
        Some(problem) => Err(problem),
        None => atoll_statements::parse(&file.sql, dialect).map_err(|error| file.problem(error)),
    };
    match parsed {
        Ok(statements) => {
            let definition = |Statement {
                                  heading: Heading { name, span },
                                  body,
                                  feeds,
                                  time_zone,
                              }| {
                let body = body.map_err(|error| file.problem(error));
                Definition {
                    time_zone,
                    ..Definition::new(name.unwrap_or_else(|| file.stem()), &file, span, body, feeds)
                }
            };
            statements.into_iter().map(definition).collect()
        }
        Err(problem) => {
            let failed = |name| {
                Definition::new(name, &file, Span::empty(), Err(problem.clone()), Vec::new())
            };
            apparent_names(&file).into_iter().map(failed).collect()
        }
    }
}

/// What a file that cannot be parsed seems to define, so that its dependants wait rather than read
/// stale tables.
fn apparent_names(file: &File) -> Vec<TableName> {
    static CREATE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?im-u)^\s*create\s[a-z\s]*?\b(?:view|table)\s+(?:if\s+not\s+exists\s+)?([\w.`]+)[\s(;]";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let names = CREATE
        .captures_iter(&file.sql)
        .map(|found| plain(&TableName::dotted(&found[1].replace('`', ""))));
    let names: Vec<_> = names.unique().collect();
    if names.is_empty() { vec![file.stem()] } else { names }
}

pub(crate) fn add(definitions: &mut Definitions, mut definition: Definition, config: &Config) {
    let name = definition.name.clone();
    if config.tables.contains_key(&name) {
        let error = SqlError::new(format!(
            "`{name}` is a source in atoll.toml, so it cannot be defined here"
        ));
        definition.fail(error.with_help("rename one of them"));
    }
    match definitions.get_mut(&name) {
        None => drop(definitions.insert(name, definition)),
        Some(first) if first.body.is_err() => {}
        Some(first) if first.is_completed_by(&definition) => first.absorb(definition),
        Some(first) => {
            if definition.body.is_ok() && (first.is_flow() || definition.is_flow()) {
                definition.fail(SqlError::new(format!(
                    "a flow writes to `{name}`, which is not a streaming table"
                )));
            } else if definition.body.is_ok() {
                let help = if Arc::ptr_eq(&first.file, &definition.file) {
                    "give each query of this file a name of its own: CREATE MATERIALIZED VIEW name AS …".into()
                } else {
                    format!("it is also defined in {}", first.file.path)
                };
                definition
                    .fail(SqlError::new(format!("`{name}` is defined twice")).with_help(help));
            }
            first.body = definition.body;
        }
    }
}

/// Fails the flows whose table no statement has declared.
pub(crate) fn finish(mut definitions: Definitions) -> Definitions {
    let declared = definitions
        .values()
        .filter(|definition| !definition.is_flow())
        .map(|d| d.name.to_string())
        .collect_vec();
    for flow in definitions.values_mut().filter(|definition| definition.is_flow()) {
        let error = SqlError::new(format!("there is no streaming table `{}`", flow.name))
            .with_help(format!("declare it with CREATE STREAMING TABLE {};", flow.name));
        flow.fail(error.suggesting(&flow.name.to_string(), &declared));
    }
    definitions
}
