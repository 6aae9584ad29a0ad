//! librdkafka's consumers. One that has done its work without a failure is kept for the next
//! refresh, which so needs no new connection or login.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use itertools::Itertools;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::metadata::Metadata;
use rdkafka::{ClientConfig, ClientContext, Offset, TopicPartitionList};
use regex::Regex;

use crate::connection::Settings;
use crate::error::{Error, Result};
use crate::options::{Start, Topics};
use crate::positions::Extent;

/// What no option can change.
const FIXED: [(&str, &str); 12] = [
    ("isolation.level", "read_committed"),
    ("enable.auto.commit", "false"),
    ("auto.offset.reset", "error"),
    ("enable.partition.eof", "true"),
    ("check.crcs", "true"),
    ("enable.metrics.push", "false"),
    // Only what is already there is fetched, and a fetch that waits holds up its connection.
    ("fetch.wait.max.ms", "5"),
    ("fetch.queue.backoff.ms", "5"),
    ("fetch.error.backoff.ms", "100"),
    ("reconnect.backoff.max.ms", "500"),
    // The memory limit does not see what librdkafka holds.
    ("queued.max.messages.kbytes", "16384"),
    ("fetch.max.bytes", "8388608"),
];

/// librdkafka wants a group even of a consumer that joins none.
const DEFAULTS: [(&str, &str); 2] = [("client.id", "atoll"), ("group.id", "atoll")];

const KEPT_FOR: Duration = Duration::from_secs(300);

/// After this, a refusal is taken for the answer.
const FIRST_WAIT: Duration = Duration::from_secs(1);

const PAUSE: Duration = Duration::from_millis(100);

static IDLE: Mutex<Vec<(Instant, Client)>> = Mutex::new(Vec::new());

pub(crate) struct Client {
    pub(crate) consumer: BaseConsumer<Complaints>,
    pub(crate) patience: Duration,
    settings: Settings,
}

/// What librdkafka has said in the background. Its calls only say that they timed out.
#[derive(Default)]
pub(crate) struct Complaints(Mutex<Heard>);

#[derive(Default)]
struct Heard {
    cause: Option<String>,
    is_refused: bool,
}

impl Complaints {
    fn heard(&self) -> MutexGuard<'_, Heard> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ConsumerContext for Complaints {}

impl ClientContext for Complaints {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!(facility, "{message}");
    }

    fn error(&self, error: KafkaError, reason: &str) {
        let (mut heard, code) = (self.heard(), error.rdkafka_error_code());
        let refusals = [Code::Authentication, Code::SSL, Code::AllBrokersDown];
        heard.is_refused |= code.is_some_and(|code| refusals.contains(&code));
        let noise = [Code::AllBrokersDown, Code::PartitionEOF, Code::GroupAuthorizationFailed];
        if code.is_none_or(|code| !noise.contains(&code)) {
            heard.cause = Some(reason.into());
        }
    }
}

impl Client {
    /// Runs `work`, then `ending`, on a thread of their own: brokers that stay silent must not use
    /// up the few that read files.
    pub(crate) fn spawn<T>(
        settings: Settings,
        patience: Duration,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
        ending: impl FnOnce(Result<T>) + Send + 'static,
    ) {
        std::thread::spawn(move || {
            let client = match Self::take(settings, patience) {
                Ok(client) => client,
                Err(error) => return ending(Err(error)),
            };
            let result = catch_unwind(AssertUnwindSafe(|| work(&client)))
                .unwrap_or_else(|_| Err(Error::Brokers("an answer could not be decoded".into())));
            // Closing takes a while, and so comes after the ending.
            let closing = match result.is_ok() && client.consumer.unassign().is_ok() {
                true => client.keep(),
                false => vec![client],
            };
            ending(result);
            drop(closing);
        });
    }

    fn take(settings: Settings, patience: Duration) -> Result<Self> {
        let mut idle = IDLE.lock().unwrap_or_else(PoisonError::into_inner);
        let found = idle.iter().rposition(|(_, client)| client.settings == settings);
        let kept = found.map(|at| idle.remove(at).1);
        drop(idle);
        if let Some(client) = kept {
            client.listen();
            *client.consumer.context().heard() = Heard::default();
            return Ok(Self { patience, ..client });
        }
        let mut config = ClientConfig::new();
        let given = settings.iter().map(|(name, value)| (*name, value.as_str()));
        for (name, value) in DEFAULTS.into_iter().chain(given).chain(FIXED) {
            config.set(name, value);
        }
        let consumer = config.create_with_context(Complaints::default()).map_err(|error| {
            Error::Options(match error {
                // Without the value, which may be a secret.
                KafkaError::ClientConfig(_, cause, ..) | KafkaError::ClientCreation(cause) => cause,
                error => error.to_string(),
            })
        })?;
        Ok(Self { consumer, patience, settings })
    }

    /// Returns those that have been idle for too long.
    fn keep(self) -> Vec<Self> {
        let mut idle = IDLE.lock().unwrap_or_else(PoisonError::into_inner);
        idle.push((Instant::now(), self));
        let old = idle.extract_if(.., |(since, _)| since.elapsed() > KEPT_FOR);
        old.map(|(_, client)| client).collect()
    }

    /// Lets the complaints in. A poll also ends at each line of the log, so it is given a moment.
    fn listen(&self) {
        while self.consumer.poll(Duration::from_millis(1)).is_some() {}
    }

    /// With librdkafka's own account of the cause, if it has given one.
    pub(crate) fn failure(&self, what: impl ToString) -> Error {
        Error::Brokers(self.consumer.context().heard().cause.take().unwrap_or(what.to_string()))
    }

    /// What each partition of some topics holds now.
    pub(crate) fn extents(&self, topics: &Topics, start: Option<&Start>) -> Result<Vec<Extent>> {
        let began = Instant::now();
        loop {
            match self.extents_of(self.partitions(topics)?, start) {
                // While a partition gets a new leader, it has no offsets to give.
                Err(_) if began.elapsed() < self.patience => std::thread::sleep(PAUSE),
                extents => return extents,
            }
        }
    }

    fn extents_of(
        &self,
        partitions: Vec<(String, i32)>,
        start: Option<&Start>,
    ) -> Result<Vec<Extent>> {
        if partitions.is_empty() {
            return Ok(Vec::new());
        }
        // In this order, so that no first offset is past its end.
        let firsts = self.offsets(&partitions, Offset::Beginning)?;
        let timed = match start {
            Some(Start::Time(time)) => self.offsets(&partitions, Offset::Offset(*time))?,
            _ => vec![None; partitions.len()],
        };
        let ends = self.offsets(&partitions, Offset::End)?;
        let extent = |((topic, partition), first, end, at_time)| match (first, end) {
            (Some(first), Some(end)) => Ok(Extent { topic, partition, first, end, at_time }),
            _ => Err(self.failure(format!("`{topic}`, partition {partition}, gave no offsets"))),
        };
        itertools::izip!(partitions, firsts, ends, timed).map(extent).collect()
    }

    fn partitions(&self, topics: &Topics) -> Result<Vec<(String, i32)>> {
        let names = match topics {
            Topics::Named(names) => names.clone(),
            Topics::Partitions(topics) => topics.keys().cloned().collect(),
            Topics::Matching(pattern) => {
                let whole = Regex::new(&format!("^(?:{pattern})$"));
                let whole = whole.map_err(|error| Error::Options(error.to_string()))?;
                let all = self.metadata(None)?;
                let names = all.topics().iter().map(|topic| topic.name().to_owned());
                // Kafka's own topics start with two underscores.
                names.filter(|name| whole.is_match(name) && !name.starts_with("__")).collect()
            }
        };
        let mut partitions = Vec::new();
        for name in names {
            let mut numbers = self.partitions_of(&name)?;
            if let Topics::Partitions(wanted) = topics {
                if let Some(number) = wanted[&name].iter().find(|it| !numbers.contains(it)) {
                    return Err(Error::Brokers(format!("`{name}` has no partition {number}")));
                }
                numbers.retain(|number| wanted[&name].contains(number));
            }
            partitions.extend(numbers.into_iter().map(|number| (name.clone(), number)));
        }
        Ok(partitions.into_iter().sorted().collect())
    }

    fn partitions_of(&self, name: &str) -> Result<Vec<i32>> {
        let metadata = self.metadata(Some(name))?;
        let topic = metadata.topics().first();
        match (topic, topic.and_then(|topic| topic.error()).map(Code::from)) {
            (Some(topic), None) => Ok(topic.partitions().iter().map(|it| it.id()).collect()),
            (None, _) | (_, Some(Code::UnknownTopicOrPartition)) => {
                Err(Error::Brokers(format!("there is no topic `{name}`")))
            }
            (_, Some(code)) => Err(Error::Brokers(format!("`{name}` cannot be read: {code}"))),
        }
    }

    /// Asks again and again, to hear between two tries whether the brokers have refused.
    fn metadata(&self, topic: Option<&str>) -> Result<Metadata> {
        let start = Instant::now();
        loop {
            let left = self.patience.saturating_sub(start.elapsed());
            let wait = start.elapsed().max(FIRST_WAIT).min(left);
            let error = match self.consumer.fetch_metadata(topic, wait) {
                Ok(metadata) => return Ok(metadata),
                Err(error) => error,
            };
            self.listen();
            if wait == left || self.consumer.context().heard().is_refused {
                return Err(self.failure(format!("no broker answers ({error})")));
            }
        }
    }

    /// The protocol asks for the beginning and the end as it does for a time. Under
    /// `read_committed`, the end lies before any transaction that is still open.
    fn offsets(&self, partitions: &[(String, i32)], at: Offset) -> Result<Vec<Option<i64>>> {
        let mut asked = TopicPartitionList::new();
        for (topic, partition) in partitions {
            asked.add_partition_offset(topic, *partition, at).map_err(|e| self.failure(e))?;
        }
        let found = self.consumer.offsets_for_times(asked, self.patience).map_err(|error| {
            self.listen();
            self.failure(error)
        })?;
        let offset = |found: &rdkafka::topic_partition_list::TopicPartitionListElem| {
            found.error().map_err(|error| self.failure(error))?;
            Ok(found.offset().to_raw().filter(|offset| *offset >= 0))
        };
        found.elements().iter().map(offset).collect()
    }
}
