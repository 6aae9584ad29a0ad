//! A project as it is written: its settings, and what its files define. Nothing here opens a table.

mod config;
mod file;
mod graph;
mod select;
mod template;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use atoll_ir::{Dialect, SqlError, TableName, referenced_tables};
use atoll_lake::{Catalog, Location};
use indexmap::IndexMap;
use itertools::Itertools;
use regex::Regex;
use sqlparser::tokenizer::Span;

use self::config::Config;
use self::file::File;
pub(crate) use self::graph::Reads;
pub use self::select::Selection;
use crate::Problem;
use crate::statement::{self, Body, Statement, plain};

const MODELS: &str = "models";

/// A folder with `atoll.toml` and `models/`, both optional. Cheap to clone.
#[derive(Clone)]
pub struct Project {
    config: Arc<Config>,
    /// Each after those that it reads.
    definitions: Arc<Definitions>,
    /// For each definition, the positions of those that name it.
    readers: Arc<[Vec<usize>]>,
}

type Definitions = IndexMap<TableName, Definition>;

/// A model or a temporary view. One that is wrong counts as a model that fails.
pub(crate) struct Definition {
    pub(crate) name: TableName,
    pub(crate) body: Result<Body, Problem>,
    pub(crate) file: Arc<File>,
    pub(crate) span: Span,
    /// The tables and views that it names.
    pub(crate) references: Vec<(TableName, Span)>,
}

impl Project {
    /// Reads a project. `vars` override those of `atoll.toml`. A mistake in a model file is not an error here: it is
    /// kept, and fails that model when it is run.
    pub fn open(root: &Path, vars: &[(String, String)]) -> Result<Self, Problem> {
        let unusable = |why: String| Problem::new(format!("cannot open the project {}: {why}", root.display()));
        let root = root.canonicalize().map_err(|error| unusable(error.to_string()))?;
        if !root.is_dir() {
            return Err(unusable("it is not a folder".into()));
        }
        let mut config = Config::read(&root)?;
        config.vars.extend(vars.iter().map(|(name, value)| (name.clone(), value.into())));
        let vars = Arc::new(config.vars.clone());

        let folder = root.join(MODELS);
        let mut definitions = Definitions::new();
        for path in if folder.exists() { file::discover(&folder)? } else { Vec::new() } {
            let (file, problem) = File::read(&root, &path, &vars);
            for definition in define(Arc::new(file), problem, config.dialect) {
                add(&mut definitions, definition, &config);
            }
        }
        let definitions = graph::sorted(definitions);
        let readers = graph::readers(&definitions);
        Ok(Self { config: config.into(), definitions: definitions.into(), readers: readers.into() })
    }

    /// The same models, to be built in another warehouse from other sources.
    pub fn relocated(&self, warehouse: Location, tables: HashMap<TableName, Location>) -> Self {
        Self { config: Arc::new(Config { warehouse, tables, ..Config::clone(&self.config) }), ..self.clone() }
    }

    pub fn dialect(&self) -> Dialect {
        self.config.dialect
    }

    pub(crate) fn warehouse(&self) -> &Location {
        &self.config.warehouse
    }

    /// The sources that `atoll.toml` places outside the warehouse.
    pub(crate) fn listed_tables(&self) -> &HashMap<TableName, Location> {
        &self.config.tables
    }

    pub(crate) fn root(&self) -> &Path {
        &self.config.root
    }

    /// The configured catalog of this name, with the name as it is spelled there.
    pub(crate) fn catalog_named(&self, name: &str) -> Option<(&String, &Catalog)> {
        self.config.catalogs.iter().find(|(known, _)| known.eq_ignore_ascii_case(name))
    }

    pub(crate) fn definitions(&self) -> &IndexMap<TableName, Definition> {
        &self.definitions
    }
}

impl Definition {
    fn new(name: TableName, file: &Arc<File>, span: Span, body: Result<Body, Problem>) -> Self {
        let named = match &body {
            Ok(Body::View { query, .. } | Body::Materialized { query, .. }) => referenced_tables(query),
            Err(_) => Vec::new(),
        };
        let references = named.into_iter().map(|(name, span)| (plain(&name), span));
        let references = references.unique_by(|(name, _)| name.clone()).collect();
        Self { name, body, file: file.clone(), span, references }
    }

    pub(crate) fn is_view(&self) -> bool {
        matches!(self.body, Ok(Body::View { .. }))
    }

    /// Places an error in this definition's file: at its name, unless the error knows better.
    pub(crate) fn problem(&self, error: SqlError) -> Problem {
        self.file.problem(error.at(self.span))
    }

    fn fail(&mut self, error: SqlError) {
        self.body = Err(self.problem(error));
    }
}

/// What a file defines.
fn define(file: Arc<File>, unreadable: Option<Problem>, dialect: Dialect) -> Vec<Definition> {
    let parsed = match unreadable {
        Some(problem) => Err(problem),
        None => statement::parse(&file.sql, dialect).map_err(|error| file.problem(error)),
    };
    match parsed {
        Ok(statements) => {
            let definition = |Statement { name, span, body }| {
                let body = body.map_err(|error| file.problem(error));
                Definition::new(name.unwrap_or_else(|| file.stem()), &file, span, body)
            };
            statements.into_iter().map(definition).collect()
        }
        Err(problem) => {
            let failed = |name| Definition::new(name, &file, Span::empty(), Err(problem.clone()));
            apparent_names(&file).into_iter().map(failed).collect()
        }
    }
}

/// What a file that cannot be parsed seems to define, so that its dependants wait rather than read stale tables.
fn apparent_names(file: &File) -> Vec<TableName> {
    static CREATE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?im-u)^\s*create\s[a-z\s]*?\b(?:view|table)\s+(?:if\s+not\s+exists\s+)?([\w.`]+)[\s(;]";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let names = CREATE.captures_iter(&file.sql).map(|found| plain(&TableName::dotted(&found[1].replace('`', ""))));
    let names: Vec<_> = names.unique().collect();
    if names.is_empty() { vec![file.stem()] } else { names }
}

fn add(definitions: &mut Definitions, mut definition: Definition, config: &Config) {
    let name = definition.name.clone();
    if config.tables.contains_key(&name) {
        let error = SqlError::new(format!("`{name}` is a source in atoll.toml, so it cannot be defined here"));
        definition.fail(error.with_help("rename one of them"));
    }
    match definitions.get_mut(&name) {
        None => drop(definitions.insert(name, definition)),
        Some(first) if first.body.is_err() => {}
        Some(first) => {
            if definition.body.is_ok() {
                let help = if Arc::ptr_eq(&first.file, &definition.file) {
                    "give each query of this file a name of its own: CREATE MATERIALIZED VIEW name AS …".into()
                } else {
                    format!("it is also defined in {}", first.file.path)
                };
                definition.fail(SqlError::new(format!("`{name}` is defined twice")).with_help(help));
            }
            first.body = definition.body;
        }
    }
}
