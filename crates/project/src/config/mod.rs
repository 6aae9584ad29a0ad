//! A project's settings, from `atoll.toml` and the file of a Spark pipeline.

mod mounts;
mod spark_pipeline;
mod written;

use std::collections::{BTreeMap, HashMap};
use std::io::ErrorKind;
use std::ops::Range;
use std::path::{Path, PathBuf};

use atoll_connect::Remote;
use atoll_ir::{Dialect, SqlError, TableName};
use atoll_lake::{Accounts, Catalog, Location};
use atoll_scalar::time_zone_named;
use atoll_statements::{Namespace, TIME_ZONE_SETTING};
use atoll_types::datetime::Zone;
use serde::Deserialize;
use toml::Spanned;

use self::mounts::Mounts;
use self::spark_pipeline::SparkPipeline;
use self::written::Written;
use crate::file::{MODELS, read_text};
use crate::jobs::Jobs;
use crate::template::{Vars, fill};
use crate::{Mistake, Problem, parse_size};

const FILE: &str = "atoll.toml";
const DEFAULT_INDEX_BUDGET: u64 = 10 << 30;

#[derive(Clone)]
pub(crate) struct Config {
    /// The project's folder, where relative paths start.
    pub(crate) root: PathBuf,
    pub(crate) warehouse: Location,
    /// That of the names which give none.
    pub(crate) namespace: Namespace,
    /// The folders, files and patterns that hold the models.
    pub(crate) models: Vec<String>,
    pub(crate) dialect: Dialect,
    pub(crate) time_zone: Zone,
    pub(crate) event_log: bool,
    /// Whether models may have them without asking.
    pub(crate) deletion_vectors: bool,
    /// In bytes.
    pub(crate) index_budget: u64,
    pub(crate) index_folder: Option<PathBuf>,
    pub(crate) engine: EngineConfig,
    /// Sources that live outside the warehouse.
    pub(crate) tables: HashMap<TableName, Location>,
    pub(crate) catalogs: BTreeMap<String, Catalog>,
    pub(crate) accounts: Accounts,
    pub(crate) mounts: Mounts,
    pub(crate) vars: Vars,
    pub(crate) warnings: Vec<String>,
    pub(crate) jobs: Jobs,
}

/// What refreshes materialized views.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EngineKind {
    /// This process.
    #[default]
    Embedded,
    Spark,
}

#[derive(Clone)]
pub struct EngineConfig {
    pub kind: EngineKind,
    pub remote: Option<Remote>,
    /// For Atoll's sessions on Spark.
    pub settings: BTreeMap<String, String>,
}

impl Config {
    /// `vars` override those of the files.
    pub(crate) fn read(
        root: &Path,
        vars: &[(String, String)],
        target: Option<&str>,
    ) -> Result<Self, Problem> {
        let path = root.join(FILE);
        let text = match std::fs::symlink_metadata(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            _ => read_text(&path, FILE)?,
        };
        let pipeline = SparkPipeline::read(root)?;
        Written::parse(&text, target)
            .and_then(|written| Self::of(written, pipeline, vars, &text, root))
            .map_err(|(error, range)| Problem::in_bytes(error, FILE, &hide_tokens(&text), range))
    }

    fn of(
        written: Written,
        pipeline: SparkPipeline,
        overrides: &[(String, String)],
        text: &str,
        root: &Path,
    ) -> Result<Self, Mistake> {
        let as_var = |(name, value): (&String, &String)| (name.clone(), value.into());
        let mut vars: Vars = pipeline.configuration.iter().map(as_var).collect();
        vars.extend(variables(written.vars));
        vars.extend(overrides.iter().map(|(name, value)| as_var((name, value))));
        let filled = |text: Spanned<String>| {
            fill(text.get_ref(), &vars).map_err(|error| (error, text.span()))
        };

        let mounts = written.paths.into_iter().map(|(prefix, place)| Ok((prefix, filled(place)?)));
        let mounts = Mounts(mounts.collect::<Result<_, Mistake>>()?);
        let (accounts, mut warnings) = (written.credentials, Vec::new());
        let mut locate = |place: &str| {
            // The first release knew no variables here, and took the text as it stands.
            let place = if place.contains("${") && root.join(place).exists() {
                warnings.push(format!(
                    "there is a folder named `{place}`, and it is used; rename it for the variable to count"
                ));
                place.into()
            } else {
                fill(place, &vars)?
            };
            accounts.locate(&place, root).map_err(|error| SqlError::new(error.to_string()))
        };
        let warehouse = written.warehouse.unwrap_or_else(|| Spanned::new(0..0, "lake".into()));
        let warehouse = locate(warehouse.get_ref()).map_err(|error| (error, warehouse.span()))?;
        let models = match written.models {
            Some(patterns) => patterns.into_iter().map(filled).collect::<Result<_, _>>()?,
            None => [MODELS.into()].into_iter().chain(pipeline.patterns()).collect(),
        };
        let namespace = Namespace::new(
            written.catalog.map(filled).transpose()?.or(pipeline.catalog),
            written.schema.map(filled).transpose()?.or(pipeline.database),
        );
        let dialect = written
            .dialect
            .map(|name| name.get_ref().parse().map_err(|error| (error, name.span())));

        let remote = written.remote.map(|text| {
            text.get_ref()
                .parse::<Remote>()
                .map_err(|error| (SqlError::new(error.to_string()), text.span()))
        });
        let setting = |(name, value): (String, toml::Value)| {
            (name, value.as_str().map_or(value.to_string(), Into::into))
        };
        let mut engine = EngineConfig {
            kind: written.engine.unwrap_or_default(),
            remote: remote.transpose()?,
            settings: flatten(written.spark).into_iter().map(setting).collect(),
        };

        // Spark itself is always run in UTC, since plans are.
        let on_spark = engine
            .settings
            .remove(TIME_ZONE_SETTING)
            .or(pipeline.configuration.get(TIME_ZONE_SETTING).cloned())
            .map(|name| Spanned::new(find_key(text, "timeZone"), name));
        let time_zone = written
            .time_zone
            .or(on_spark)
            .map(|name| time_zone_named(name.get_ref()).map_err(|error| (error, name.span())));

        let mut tables = HashMap::new();
        for (name, value) in flatten(written.tables) {
            let wrong = |error| (error, find_key(text, &name));
            let place = value.as_str().ok_or_else(|| {
                wrong(SqlError::new(format!(
                    "the table `{name}` needs a path or URL, not a {}",
                    value.type_str()
                )))
            })?;
            if tables.insert(TableName::dotted(&name), locate(place).map_err(wrong)?).is_some() {
                return Err(wrong(SqlError::new(format!("the table `{name}` is listed twice"))));
            }
        }
        Ok(Self {
            root: root.into(),
            warehouse,
            namespace,
            models,
            dialect: dialect.transpose()?.unwrap_or_default(),
            time_zone: time_zone.transpose()?.unwrap_or(Zone::UTC),
            event_log: written.event_log.unwrap_or(true),
            deletion_vectors: written.deletion_vectors.unwrap_or(false),
            index_budget: written.index_budget.map_or(Ok(DEFAULT_INDEX_BUDGET), size)?,
            index_folder: written
                .index_folder
                .map(filled)
                .transpose()?
                .map(|folder| root.join(folder)),
            engine,
            tables,
            catalogs: (written.catalogs.into_iter())
                .map(|(name, catalog)| (name, catalog.with_accounts(accounts.clone())))
                .collect(),
            accounts,
            mounts,
            vars,
            warnings,
            jobs: Jobs::new(written.jobs, written.databricks)?,
        })
    }
}

/// A number of bytes, or a text such as `2GB`.
fn size(value: Spanned<toml::Value>) -> Result<u64, Mistake> {
    let text = value.get_ref().as_str().map_or_else(|| value.get_ref().to_string(), str::to_owned);
    parse_size(&text).map_err(|help| {
        (SqlError::new(format!("`{text}` is not a size")).with_help(help), value.span())
    })
}

/// An error quotes its line, which may be an address with a token. Every byte keeps its place.
fn hide_tokens(text: &str) -> String {
    let hidden = |rest: &str| {
        let end = rest.find([';', '"', '\'', '\n']).unwrap_or(rest.len());
        format!("token={}{}", "*".repeat(end), &rest[end..])
    };
    let mut parts = text.split("token=");
    parts.next().map(String::from).into_iter().chain(parts.map(hidden)).collect()
}

/// TOML reads `db.t = …` as a table within a table, and people mean a dotted name.
fn flatten(table: toml::Table) -> Vec<(String, toml::Value)> {
    let entries = table.into_iter().flat_map(|(key, value)| match value {
        toml::Value::Table(inner) => {
            flatten(inner).into_iter().map(|(rest, v)| (format!("{key}.{rest}"), v)).collect()
        }
        value => vec![(key, value)],
    });
    entries.collect()
}

/// Where a key of `[tables]` stands. The parser keeps no places for dotted keys.
fn find_key(text: &str, name: &str) -> Range<usize> {
    let section = text.find("tables").unwrap_or(0);
    let is_key = |&(offset, _): &(usize, &str)| {
        text[section + offset + name.len()..].trim_start_matches(['"', '\'', ' ']).starts_with('=')
    };
    let start = text[section..]
        .match_indices(name)
        .find(is_key)
        .map_or(section, |(offset, _)| section + offset);
    start..start + name.len()
}

/// A nested table is there both whole, for loops, and under its dotted names, for `${a.b}`.
fn variables(table: toml::Table) -> Vars {
    flatten(table.clone())
        .into_iter()
        .chain(table)
        .map(|(name, value)| (name, template_value(value)))
        .collect()
}

fn template_value(value: toml::Value) -> minijinja::Value {
    match value {
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(items) => {
            items.into_iter().map(template_value).collect::<Vec<_>>().into()
        }
        toml::Value::Table(table) => {
            table.into_iter().map(|(key, value)| (key, template_value(value))).collect()
        }
        value => minijinja::Value::from_serialize(value),
    }
}
