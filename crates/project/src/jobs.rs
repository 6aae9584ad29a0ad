//! `[jobs]` and `[databricks]` in `atoll.toml`.

use std::collections::BTreeMap;
use std::time::Duration;

use atoll_ir::{SqlError, TableName};
use indexmap::IndexMap;
use serde::{Deserialize, Deserializer};
use toml::Spanned;

use crate::Mistake;

/// The cluster of a job that names none, if there are several.
const DEFAULT_CLUSTER: &str = "default";

#[derive(Clone, Default)]
pub struct Jobs {
    pub all: IndexMap<TableName, Job>,
    pub databricks: Databricks,
}

#[derive(Clone)]
pub struct Job {
    pub kind: JobKind,
    pub patience: Patience,
    pub cluster: Option<String>,
}

#[derive(Clone)]
pub enum JobKind {
    Command(Command),
    /// The path of a file of statements, from the project's folder.
    Sql(String),
    Notebook {
        path: String,
        parameters: BTreeMap<String, String>,
    },
}

#[derive(Clone, Deserialize)]
#[serde(
    untagged,
    expecting = "expected a line for the shell, or a list of a program and its arguments"
)]
pub enum Command {
    Line(String),
    Words(Vec<String>),
}

/// How often a node is tried, and for how long each time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Patience {
    pub retries: Option<u32>,
    pub retry_delay: Option<Duration>,
    pub timeout: Option<Duration>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Databricks {
    /// Of the exported job.
    pub name: Option<String>,
    /// Where the project's folder and Atoll's wheel are, as the clusters see them.
    pub project: Option<String>,
    pub wheel: Option<String>,
    /// Each is a `new_cluster` of the Jobs API.
    #[serde(default)]
    pub clusters: IndexMap<String, serde_json::Map<String, serde_json::Value>>,
}

pub(crate) type JobConfigs = IndexMap<Spanned<String>, JobConfig>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `command`, `sql` or `notebook`")]
pub(crate) struct JobConfig {
    command: Option<Command>,
    sql: Option<String>,
    notebook: Option<String>,
    parameters: Option<BTreeMap<String, String>>,
    cluster: Option<Spanned<String>>,
    retries: Option<u32>,
    #[serde(default, deserialize_with = "duration")]
    retry_delay: Option<Duration>,
    #[serde(default, deserialize_with = "duration")]
    timeout: Option<Duration>,
}

impl Jobs {
    pub(crate) fn new(written: JobConfigs, databricks: Databricks) -> Result<Self, Mistake> {
        let mut all = IndexMap::new();
        for (name, job) in written {
            let wrong =
                |what: &str| (SqlError::new(format!("the job `{name}` {what}")), name.span());
            let kind = match (job.command, job.sql, job.notebook, job.parameters) {
                (Some(Command::Words(words)), ..) if words.is_empty() => {
                    return Err(wrong("has an empty command"));
                }
                (Some(command), None, None, None) => JobKind::Command(command),
                (None, Some(path), None, None) => JobKind::Sql(path),
                (None, None, Some(path), given) => {
                    JobKind::Notebook { path, parameters: given.unwrap_or_default() }
                }
                (_, _, None, Some(_)) => {
                    return Err(wrong("has `parameters`, which only a notebook takes"));
                }
                _ => return Err(wrong("needs exactly one of `command`, `sql` and `notebook`")),
            };
            if let Some(cluster) =
                job.cluster.as_ref().filter(|key| !databricks.clusters.contains_key(key.get_ref()))
            {
                let error = SqlError::new(format!("there is no cluster `{cluster}`"))
                    .with_help(format!("describe it under [databricks.clusters.{cluster}]"));
                return Err((
                    error.suggesting(cluster.get_ref(), databricks.clusters.keys()),
                    cluster.span(),
                ));
            }
            if job.timeout.is_some_and(|timeout| timeout.is_zero()) {
                return Err(wrong("has a timeout of 0; for no limit, leave it out"));
            }
            if name.get_ref().is_empty()
                || name.get_ref().contains(|c: char| c.is_whitespace() || ",+`".contains(c))
            {
                return Err(wrong("needs a name without spaces, commas, plus signs or backticks"));
            }
            let patience = Patience {
                retries: job.retries,
                retry_delay: job.retry_delay,
                timeout: job.timeout,
            };
            let job = Job { kind, patience, cluster: job.cluster.map(Spanned::into_inner) };
            if all.insert(TableName::dotted(name.get_ref()), job).is_some() {
                return Err(wrong("is declared twice, since names ignore letter case"));
            }
        }
        Ok(Self { all, databricks })
    }
}

impl Databricks {
    /// The cluster with this key, or else the default one, or else the first.
    pub fn cluster(
        &self,
        key: Option<&str>,
    ) -> Option<(&String, &serde_json::Map<String, serde_json::Value>)> {
        self.clusters.get_key_value(key.unwrap_or(DEFAULT_CLUSTER)).or(self.clusters.first())
    }
}

impl Patience {
    /// Reads `90`, in seconds, or `1m 30s`.
    pub fn duration(text: &str) -> Result<Duration, &'static str> {
        let seconds =
            text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        seconds
            .or(humantime::parse_duration(text).ok())
            .ok_or("write a time as seconds, or as in 90s, 10m or 2h")
    }

    /// The same, for a time limit.
    pub fn limit(text: &str) -> Result<Duration, &'static str> {
        Some(Self::duration(text)?)
            .filter(|limit| !limit.is_zero())
            .ok_or("nothing can be done in a time of 0")
    }

    pub fn or(self, defaults: Self) -> Self {
        Self {
            retries: self.retries.or(defaults.retries),
            retry_delay: self.retry_delay.or(defaults.retry_delay),
            timeout: self.timeout.or(defaults.timeout),
        }
    }
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    let value = toml::Value::deserialize(deserializer)?;
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    Patience::duration(&text).map(Some).map_err(serde::de::Error::custom)
}
