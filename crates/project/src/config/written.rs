//! `atoll.toml` as it is written, and a target's settings laid over the others.

use std::collections::BTreeMap;

use atoll_ir::SqlError;
use atoll_lake::{Accounts, Catalog};
use itertools::Itertools;
use serde::Deserialize;
use toml::Spanned;

use super::EngineKind;
use crate::Mistake;
use crate::jobs::{Databricks, JobConfigs};

/// Those that a target may set.
const KEYS: &[&str] = &[
    "warehouse",
    "catalog",
    "schema",
    "models",
    "dialect",
    "time_zone",
    "event_log",
    "deletion_vectors",
    "index_budget",
    "index_folder",
    "engine",
    "remote",
    "spark",
    "tables",
    "paths",
    "catalogs",
    "credentials",
    "vars",
];
const KEYS_OF_THE_PROJECT: &[&str] = &["jobs", "databricks", "targets", "default_target"];

type Text = Option<Spanned<String>>;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Written {
    pub(super) warehouse: Text,
    pub(super) catalog: Text,
    pub(super) schema: Text,
    pub(super) models: Option<Vec<Spanned<String>>>,
    pub(super) dialect: Text,
    pub(super) time_zone: Text,
    pub(super) event_log: Option<bool>,
    pub(super) deletion_vectors: Option<bool>,
    pub(super) index_budget: Option<Spanned<toml::Value>>,
    pub(super) index_folder: Text,
    pub(super) engine: Option<EngineKind>,
    pub(super) remote: Text,
    pub(super) spark: toml::Table,
    pub(super) tables: toml::Table,
    pub(super) paths: BTreeMap<String, Spanned<String>>,
    pub(super) catalogs: BTreeMap<String, Catalog>,
    pub(super) credentials: Accounts,
    pub(super) vars: toml::Table,
    pub(super) jobs: JobConfigs,
    pub(super) databricks: Databricks,
    targets: BTreeMap<String, Written>,
    default_target: Text,
}

type Keys = BTreeMap<Spanned<String>, toml::Value>;

#[derive(Deserialize)]
struct KeysOfTargets {
    #[serde(default)]
    targets: BTreeMap<String, Keys>,
}

impl Written {
    /// The settings under a target; by default the file's own `default_target`, if it has one.
    pub(super) fn parse(text: &str, target: Option<&str>) -> Result<Self, Mistake> {
        let malformed = |error: toml::de::Error| {
            (SqlError::new(error.message()), error.span().unwrap_or_default())
        };
        let keys: Keys = toml::from_str(text).map_err(malformed)?;
        require_known(&keys, &[KEYS, KEYS_OF_THE_PROJECT].concat(), "a setting")?;
        if keys.keys().any(|key| key.get_ref() == "targets") {
            for keys in toml::from_str::<KeysOfTargets>(text).map_err(malformed)?.targets.values() {
                require_known(keys, KEYS, "a setting of a target")?;
            }
        }
        let mut written: Self = toml::from_str(text).map_err(malformed)?;
        let asked = target.map(|name| Spanned::new(0..0, name.to_owned()));
        let Some(name) = asked.or(written.default_target.take()) else { return Ok(written) };
        match written.targets.remove(name.get_ref()) {
            Some(target) => Ok(written.under(target)),
            None => {
                let help = match written.targets.keys().join(", ") {
                    none if none.is_empty() => format!("add [targets.{name}] to atoll.toml"),
                    all => format!("the targets are {all}"),
                };
                Err((
                    SqlError::new(format!("there is no target `{name}`")).with_help(help),
                    name.span(),
                ))
            }
        }
    }

    /// A target's tables, such as `[vars]`, add to the project's, entry by entry.
    fn under(mut self, target: Self) -> Self {
        self.paths.extend(target.paths);
        self.catalogs.extend(target.catalogs);
        Self {
            warehouse: target.warehouse.or(self.warehouse),
            catalog: target.catalog.or(self.catalog),
            schema: target.schema.or(self.schema),
            models: target.models.or(self.models),
            dialect: target.dialect.or(self.dialect),
            time_zone: target.time_zone.or(self.time_zone),
            event_log: target.event_log.or(self.event_log),
            deletion_vectors: target.deletion_vectors.or(self.deletion_vectors),
            index_budget: target.index_budget.or(self.index_budget),
            index_folder: target.index_folder.or(self.index_folder),
            engine: target.engine.or(self.engine),
            remote: target.remote.or(self.remote),
            spark: merged(self.spark, target.spark),
            tables: merged(self.tables, target.tables),
            credentials: self.credentials.with(&target.credentials),
            vars: merged(self.vars, target.vars),
            ..self
        }
    }
}

fn require_known(keys: &Keys, known: &[&str], what: &str) -> Result<(), Mistake> {
    let Some(key) = keys.keys().find(|key| !known.contains(&key.get_ref().as_str())) else {
        return Ok(());
    };
    let error = SqlError::new(format!("`{key}` is not {what}"))
        .with_help(format!("the settings are {}", known.join(", ")));
    Err((error.suggesting(key.get_ref(), known), key.span()))
}

fn merged(mut under: toml::Table, over: toml::Table) -> toml::Table {
    for (key, value) in over {
        let value = match (under.remove(&key), value) {
            (Some(toml::Value::Table(old)), toml::Value::Table(new)) => merged(old, new).into(),
            (_, value) => value,
        };
        under.insert(key, value);
    }
    under
}
