//! The arguments that commands share.

use std::io::Read;
use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use atoll_engine::{Remote, Strategy};
use atoll_pipeline::{EngineKind, Options, Problem, Project, Selection};
use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, SubsecRound, Utc};
use clap::builder::TypedValueParser;
use clap::{Args, ValueEnum};

use crate::exit::{Failure, Result};

const LEAST_MEMORY: u64 = 16 << 20;
const MOST_THREADS: usize = 1024;

#[derive(Args)]
#[command(next_help_heading = "Shared options")]
pub(crate) struct Shared {
    /// The project's folder [default: .]
    #[arg(short, long, global = true, value_name = "DIR")]
    pub(crate) project: Option<PathBuf>,
    /// One of the targets in atoll.toml [default: its default_target]
    #[arg(long, global = true, env = "ATOLL_TARGET", value_name = "NAME")]
    pub(crate) target: Option<String>,
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// Set a variable of the model files; may be repeated
    #[arg(long = "var", global = true, value_name = "NAME=VALUE", value_parser = variable)]
    pub(crate) vars: Vec<(String, String)>,
    /// Fix the clock, as 2024-03-25 or 2024-03-25T12:00:00Z
    #[arg(long, global = true, value_name = "TIME", value_parser = time)]
    pub(crate) now: Option<DateTime<Utc>>,
    /// Threads to compute on [default: one a core]
    #[arg(long, global = true, env = "ATOLL_THREADS", value_name = "N", value_parser = threads)]
    threads: Option<NonZero<usize>>,
    /// Memory to stay within, by spilling to disk, as 512MB or 2GB [default: 60% of the machine's]
    #[arg(long, global = true, env = "ATOLL_MEMORY_LIMIT", value_name = "SIZE", value_parser = size)]
    memory_limit: Option<usize>,
    /// What refreshes materialized views [default: as atoll.toml says, or embedded]
    #[arg(long, global = true, value_enum, ignore_case = true)]
    engine: Option<EngineName>,
    /// The Spark Connect server to refresh on, as sc://host:port
    #[arg(long, global = true, value_name = "ADDRESS", value_parser = RemoteParser)]
    remote: Option<Remote>,
}

#[derive(Args)]
pub(crate) struct Select {
    /// Only these models: `name`, `+name` with all that it reads, `name+` with all that reads it
    #[arg(short = 's', long = "select", value_name = "MODELS", num_args = 1..)]
    pub(crate) terms: Vec<String>,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub(crate) enum StrategyName {
    /// Whichever is estimated to be cheaper
    #[default]
    Auto,
    /// Start from the change, and fail rather than recompute a model that is built
    Incremental,
    /// Recompute
    Full,
}

#[derive(Clone, Copy, ValueEnum)]
enum EngineName {
    /// This process
    Embedded,
    /// Spark, over Spark Connect
    Spark,
}

/// Unlike clap's own parsers, it does not repeat a wrong value, which may hold a token.
#[derive(Clone)]
struct RemoteParser;

impl TypedValueParser for RemoteParser {
    type Value = Remote;

    fn parse_ref(
        &self,
        _: &clap::Command,
        _: Option<&clap::Arg>,
        text: &std::ffi::OsStr,
    ) -> clap::error::Result<Remote> {
        let wrong = |error| {
            clap::Error::raw(
                clap::error::ErrorKind::ValueValidation,
                format!("--remote: {error}\n"),
            )
        };
        text.to_string_lossy().parse().map_err(wrong)
    }
}

impl From<StrategyName> for Strategy {
    fn from(name: StrategyName) -> Self {
        match name {
            StrategyName::Auto => Self::Auto,
            StrategyName::Incremental => Self::Incremental,
            StrategyName::Full => Self::Full,
        }
    }
}

impl Shared {
    pub(crate) fn root(&self) -> PathBuf {
        self.project.clone().unwrap_or_else(|| ".".into())
    }

    pub(crate) fn open(&self) -> Result<Project> {
        Project::open_target(&self.root(), &self.vars, self.target.as_deref())
            .map_err(Failure::usage)
    }

    /// The models to look at.
    pub(crate) async fn select(&self, terms: &[String]) -> Result<Selection> {
        self.open()?.with_models_to_show(terms).await?.select(terms).map_err(Failure::usage)
    }

    /// The project, with any stored models that a run of these terms is to have.
    pub(crate) async fn open_to_run(&self, terms: &[String]) -> Result<Project> {
        Ok(self.open()?.with_models_to_run(terms).await?)
    }

    pub(crate) async fn select_to_run(&self, terms: &[String]) -> Result<Selection> {
        self.open_to_run(terms).await?.select(terms).map_err(Failure::usage)
    }

    pub(crate) fn threads(&self) -> NonZero<usize> {
        self.threads.unwrap_or_else(|| Options::default().threads)
    }

    pub(crate) fn limit_memory(&mut self) {
        self.memory_limit = self.options().limit_process();
    }

    pub(crate) fn options(&self) -> Options {
        let defaults = Options::default();
        Options {
            threads: self.threads.unwrap_or(defaults.threads),
            memory_limit: self.memory_limit,
            engine: self.engine.map(|name| match name {
                EngineName::Embedded => EngineKind::Embedded,
                EngineName::Spark => EngineKind::Spark,
            }),
            remote: self.remote.clone(),
            now: self.now.unwrap_or(defaults.now).trunc_subsecs(6),
            ..defaults
        }
    }
}

/// SQL from an argument, or from standard input if the argument is `-`.
pub(crate) fn sql_text(argument: String) -> Result<String> {
    if argument != "-" {
        return Ok(argument);
    }
    let mut text = String::new();
    let read = std::io::stdin().read_to_string(&mut text);
    read.map_err(|error| {
        Failure::usage(Problem::new(format!("cannot read standard input: {error}")))
    })?;
    Ok(text)
}

fn variable(text: &str) -> std::result::Result<(String, String), &'static str> {
    let (name, value) = text
        .split_once('=')
        .filter(|(name, _)| !name.is_empty())
        .ok_or("write it as NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

fn time(text: &str) -> std::result::Result<DateTime<Utc>, &'static str> {
    let text = text.trim().replacen(' ', "T", 1);
    DateTime::parse_from_rfc3339(&text)
        .map(|time| time.to_utc())
        .or_else(|_| text.parse::<NaiveDateTime>().map(|time| time.and_utc()))
        .or_else(|_| text.parse::<NaiveDate>().map(|date| date.and_time(NaiveTime::MIN).and_utc()))
        .map_err(
            |_| "write it as 2024-03-25, 2024-03-25T12:00:00 (in UTC) or 2024-03-25T12:00:00+01:00",
        )
}

pub(crate) fn interval(text: &str) -> std::result::Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let duration = duration.filter(|duration| !duration.is_zero());
    // Any longer is as good as never, and could not be added to a date.
    let century = Duration::from_secs(100 * 366 * 24 * 3600);
    duration.map(|duration| duration.min(century)).ok_or("it must be a number of seconds above 0")
}

fn threads(text: &str) -> std::result::Result<NonZero<usize>, String> {
    let count = text.parse::<NonZero<usize>>().ok().filter(|count| count.get() <= MOST_THREADS);
    count.ok_or_else(|| format!("it must be a whole number from 1 to {MOST_THREADS}"))
}

fn size(text: &str) -> std::result::Result<usize, &'static str> {
    let bytes = atoll_project::parse_size(text)?;
    if bytes >= LEAST_MEMORY { Ok(bytes as usize) } else { Err("it must be at least 16MB") }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::Cli;

    #[test]
    fn every_command_is_well_formed_and_has_an_example() {
        Cli::command().debug_assert();
        for command in Cli::command().get_subcommands() {
            let example = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            assert!(
                example.contains(&format!("atoll {}", command.get_name())),
                "{}",
                command.get_name()
            );
        }
    }

    #[test]
    fn reads_sizes() {
        assert_eq!(["2GB", "2 GiB", "2g", "2048mb", "2147483648"].map(size), [Ok(2 << 30); 5]);
        assert_eq!(size("0.5GB"), Ok(512 << 20));
        assert!(
            ["", "GB", "2", "-1GB", "2 parsecs", "NaN"].map(size).iter().all(|size| size.is_err())
        );
    }

    #[test]
    fn reads_times_in_utc() {
        let spellings = [
            "2024-03-25",
            "2024-03-25 00:00:00",
            "2024-03-25T00:00:00Z",
            "2024-03-25T01:00:00+01:00",
        ];
        assert_eq!(spellings.map(|text| time(text).unwrap().timestamp()), [1_711_324_800; 4]);
        assert!(time("yesterday").is_err());
    }
}
