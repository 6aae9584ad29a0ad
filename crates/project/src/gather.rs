//! What the files define, with the statements that make up one table gathered together.

use std::sync::{Arc, LazyLock};

use atoll_ir::{Dialect, SqlError, TableName};
use atoll_statements::{Heading, Scope, Statement, plain};
use itertools::Itertools;
use regex::Regex;
use sqlparser::tokenizer::Span;

use crate::config::Config;
use crate::definition::Definitions;
use crate::{Definition, File, Problem};

/// What a file defines, and whether any of its names were made whole by a namespace.
fn define(
    file: &Arc<File>,
    unreadable: Option<Problem>,
    dialect: Dialect,
    scope: &Scope,
) -> (Vec<Definition>, bool) {
    let parsed = match unreadable {
        Some(problem) => Err(problem),
        None => {
            atoll_statements::parse(&file.sql, dialect, scope).map_err(|error| file.problem(error))
        }
    };
    let mut statements = match parsed {
        Ok(statements) => statements,
        Err(problem) => {
            let failed = |name: TableName| {
                Definition::new(
                    scope.whole(&name),
                    file,
                    Span::empty(),
                    Err(problem.clone()),
                    Vec::new(),
                )
            };
            return (apparent_names(file).into_iter().map(failed).collect(), false);
        }
    };
    // They cannot all be named after the file, and in a notebook they only show some rows.
    let is_bare =
        |statement: &Statement| statement.heading.name.is_none() && statement.body.is_ok();
    if file.is_notebook() && statements.iter().filter(|statement| is_bare(statement)).count() > 1 {
        statements.retain(|statement| !is_bare(statement));
    }
    let has_namespace = statements.iter().any(|statement| !statement.namespace.is_empty());
    let definition = |Statement { heading, body, feeds, time_zone, namespace, settings }| {
        let Heading { name, span, is_temporary } = heading;
        let name = name.unwrap_or_else(|| scope.within(namespace).whole(&file.stem()));
        Definition {
            time_zone,
            is_temporary,
            warnings: settings.iter().filter_map(|name| file.unused_setting(name)).collect(),
            ..Definition::new(name, file, span, body.map_err(|error| file.problem(error)), feeds)
        }
    };
    (statements.into_iter().map(definition).collect(), has_namespace)
}

/// What the files define, and the scope of the project's other SQL.
pub(crate) fn define_all(
    files: &[(Arc<File>, Option<Problem>)],
    config: &Config,
) -> (Definitions, Scope) {
    let all_in = |scope: &Scope| -> (Vec<Vec<Definition>>, Vec<bool>) {
        files
            .iter()
            .map(|(file, problem)| define(file, problem.clone(), config.dialect, scope))
            .unzip()
    };
    let listed = Scope::default()
        .within(config.namespace.clone())
        .with_global(config.tables.keys().cloned());
    let (mut defined, have_namespaces) = all_in(&listed);
    // Any file may name a temporary view of any other, and that name is not to be given a schema.
    let temporary = defined.iter().flatten().filter(|definition| definition.is_temporary);
    let scope = listed.with_global(temporary.map(|definition| definition.name.clone()));
    if scope.global != listed.global && have_namespaces.contains(&true) {
        defined = all_in(&scope).0;
    }
    let mut definitions = Definitions::new();
    defined.into_iter().flatten().for_each(|definition| add(&mut definitions, definition, config));
    (finish(definitions), scope)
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

fn add(definitions: &mut Definitions, mut definition: Definition, config: &Config) {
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
fn finish(mut definitions: Definitions) -> Definitions {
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
