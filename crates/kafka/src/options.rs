//! The options of `read_kafka`, by the names that Databricks and Spark give them.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use arrow::datatypes::SchemaRef;
use itertools::Itertools;
use regex::Regex;

use crate::connection::{Connection, Piece, SERVERS, SETTINGS};
use crate::error::{Error, Result};
use crate::rows;

const OWN: [&str; 9] = [
    "bootstrapServers",
    "subscribe",
    "subscribePattern",
    "assign",
    "startingOffsets",
    "startingTimestamp",
    "failOnDataLoss",
    "includeHeaders",
    "kafkaConsumer.pollTimeoutMs",
];

/// These tune Spark's tasks or Java's client, and change no row.
const WITHOUT_EFFECT: [&str; 19] = [
    "maxOffsetsPerTrigger",
    "minOffsetsPerTrigger",
    "maxTriggerDelay",
    "minPartitions",
    "maxRecordsPerPartition",
    "groupIdPrefix",
    "fetchOffset.numRetries",
    "fetchOffset.retryIntervalMs",
    "kafka.client.dns.lookup",
    "kafka.connections.max.idle.ms",
    "kafka.fetch.max.bytes",
    "kafka.max.partition.fetch.bytes",
    "kafka.max.poll.records",
    "kafka.metadata.max.age.ms",
    "kafka.request.timeout.ms",
    "kafka.session.timeout.ms",
    "kafka.ssl.keystore.type",
    "kafka.ssl.truststore.password",
    "kafka.ssl.truststore.type",
];

const ISOLATION: &str = "kafka.isolation.level";

/// Long enough for a partition to get a new leader.
const DEFAULT_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Default)]
pub struct Options {
    pub(crate) connection: Connection,
    pub(crate) topics: Option<Topics>,
    pub(crate) start: Option<Start>,
    pub(crate) tolerates_loss: bool,
    with_headers: bool,
    patience: Option<Duration>,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Topics {
    Named(Vec<String>),
    /// A regular expression for whole names.
    Matching(String),
    Partitions(BTreeMap<String, Vec<i32>>),
}

/// Where a stream begins that has never been read.
#[derive(Clone)]
pub(crate) enum Start {
    Earliest,
    Latest,
    /// By topic and partition. -2 is the earliest, and -1 the latest.
    Offsets(BTreeMap<String, BTreeMap<i32, i64>>),
    /// At the first record of this time or later, in milliseconds.
    Time(i64),
}

impl Options {
    pub fn names() -> impl Iterator<Item = &'static str> + Clone {
        let settings = SETTINGS.into_iter().map(|(name, _)| name);
        OWN.into_iter().chain(settings).chain(WITHOUT_EFFECT).chain([ISOLATION])
    }

    /// `name` is one of [`Self::names`].
    pub fn set(&mut self, name: &'static str, value: Vec<Piece>) -> Result<()> {
        let name = if name == "bootstrapServers" { SERVERS } else { name };
        if SETTINGS.iter().any(|(setting, _)| *setting == name) {
            self.connection.0.insert(name, value);
            return Ok(());
        }
        if WITHOUT_EFFECT.contains(&name) {
            return Ok(());
        }
        let open = |piece| match piece {
            Piece::Text(text) => Ok(text),
            Piece::Secret { .. } => Err(Error::Options(format!("`{name}` cannot be a secret"))),
        };
        let text: String = value.into_iter().map(open).try_collect()?;
        let wrong =
            |wanted: &str| Error::Options(format!("`{name}` must be {wanted}, not '{text}'"));
        let flag = || text.to_lowercase().parse::<bool>().map_err(|_| wrong("true or false"));
        let millis = || text.parse::<u64>().map_err(|_| wrong("a number of milliseconds"));
        match name {
            "subscribe" | "subscribePattern" | "assign" if self.topics.is_some() => {
                return Err(one_way_of_naming_topics());
            }
            "subscribe" | "subscribePattern" | "assign" => {
                self.topics = Some(Topics::parse(name, &text).map_err(wrong)?)
            }
            "startingOffsets" => {
                let start = Start::parse(&text).map_err(wrong)?;
                // A time goes first, as in Spark.
                self.start.get_or_insert(start);
            }
            "startingTimestamp" => {
                self.start = Some(Start::Time(millis()?.try_into().unwrap_or(i64::MAX)))
            }
            "failOnDataLoss" => self.tolerates_loss = !flag()?,
            "includeHeaders" => self.with_headers = flag()?,
            "kafkaConsumer.pollTimeoutMs" => self.patience = Some(Duration::from_millis(millis()?)),
            _ if text.eq_ignore_ascii_case("read_committed") => {}
            _ => return Err(wrong("read_committed")),
        }
        Ok(())
    }

    /// Fails if they do not say which brokers, or which topics.
    pub fn require_complete(&self) -> Result<()> {
        if !self.connection.0.contains_key(SERVERS) {
            return Err(Error::Options("read_kafka needs bootstrapServers => 'host:port'".into()));
        }
        self.topics().map(drop)
    }

    pub(crate) fn topics(&self) -> Result<&Topics> {
        self.topics.as_ref().ok_or_else(one_way_of_naming_topics)
    }

    /// Whether both read the same topics, from the same brokers, under the same login.
    pub fn reach_the_same_as(&self, other: &Self) -> bool {
        self.connection == other.connection && self.topics == other.topics
    }

    pub fn schema(&self) -> SchemaRef {
        rows::schema(self.with_headers)
    }

    /// How long the brokers may stay silent. librdkafka counts milliseconds in 32 bits.
    pub(crate) fn patience(&self) -> Duration {
        self.patience.unwrap_or(DEFAULT_PATIENCE).min(Duration::from_millis(i32::MAX as u64))
    }
}

fn one_way_of_naming_topics() -> Error {
    Error::Options(
        "read_kafka needs just one of `subscribe`, `subscribePattern` and `assign`".into(),
    )
}

/// Its topics, and nothing that may be secret.
impl fmt::Display for Options {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.topics {
            Some(Topics::Named(names)) => write!(f, "kafka:{}", names.join(",")),
            Some(Topics::Matching(pattern)) => write!(f, "kafka:{pattern}"),
            Some(Topics::Partitions(topics)) => write!(f, "kafka:{}", topics.keys().join(",")),
            None => write!(f, "kafka"),
        }
    }
}

impl Topics {
    /// The error is what was wanted.
    fn parse(option: &str, text: &str) -> Result<Self, &'static str> {
        let is_name = |name: &String| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        match option {
            "subscribe" => {
                Some(text.split(',').map(|name| name.trim().into()).unique().collect_vec())
                    .filter(|names| names.iter().all(is_name))
                    .map(Self::Named)
                    .ok_or("names of topics, with commas between them")
            }
            "subscribePattern" => Regex::new(text)
                .map(|_| Self::Matching(text.into()))
                .or(Err("a regular expression")),
            _ => (serde_json::from_str::<BTreeMap<_, _>>(text).ok())
                .filter(|topics| topics.keys().all(is_name))
                .map(Self::Partitions)
                .ok_or(r#"JSON such as {"topic": [0, 1]}"#),
        }
    }
}

impl Start {
    fn parse(text: &str) -> Result<Self, &'static str> {
        match text.trim().to_lowercase().as_str() {
            "earliest" => Ok(Self::Earliest),
            "latest" => Ok(Self::Latest),
            _ => (serde_json::from_str::<BTreeMap<_, BTreeMap<_, i64>>>(text).ok())
                .filter(|topics| topics.values().flat_map(BTreeMap::values).all(|at| *at >= -2))
                .map(Self::Offsets)
                .ok_or(r#"earliest, latest, or JSON such as {"topic": {"0": 23, "1": -2}}"#),
        }
    }
}
