//! Fetches the committed records of some spans of one topic.
//!
//! Offsets have gaps, where transactions were aborted or ended and where a topic was compacted. So
//! a span is over at a record on or past its last offset, or when the broker has no more. Its new
//! position is then what was really passed, and never the end that was only expected.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message, Offset, TopicPartitionList};

use crate::client::Client;
use crate::error::{Error, Result};
use crate::positions::{Landmark, Position, Span};

const POLL: Duration = Duration::from_millis(100);

/// librdkafka gets over these by itself. After any other error it may have skipped records.
const PASSING: [Code; 5] = [
    Code::BrokerTransportFailure,
    Code::AllBrokersDown,
    Code::Resolve,
    Code::OperationTimedOut,
    Code::GroupAuthorizationFailed,
];

/// What the taker of a record wants next.
pub(crate) enum Wanted {
    More,
    OtherPartitions,
    Nothing,
}

/// Gives `take` each record, in order within a partition. Returns the new positions, or None if
/// `take` has broken off.
pub(crate) fn fetch(
    client: &Client,
    topic: &str,
    spans: &BTreeMap<i32, Span>,
    mut take: impl FnMut(&BorrowedMessage) -> Result<Wanted>,
) -> Result<Option<BTreeMap<i32, Position>>> {
    let (consumer, failed) = (&client.consumer, |error| client.failure(error));
    let mut reached: BTreeMap<_, _> = spans.iter().map(|(at, span)| (*at, span.from)).collect();
    let mut open = spans.clone();
    open.retain(|_, span| span.offsets() > 0);
    if !open.is_empty() {
        consumer.incremental_assign(&assignment(topic, &open).map_err(failed)?).map_err(failed)?;
    }
    let mut silence = Silence::default();
    while !open.is_empty() {
        let ended = match consumer.poll(POLL) {
            Some(Ok(record)) => {
                silence.since = None;
                let (partition, offset) = (record.partition(), record.offset());
                let Some(Span { from, end }) = open.get(&partition) else { continue };
                let position = reached.entry(partition).or_insert(*from);
                if offset < from.next {
                    require_landmark(&record, from)?;
                    continue;
                }
                position.next = (*end).min(offset + 1);
                if offset < *end {
                    position.last = Some(landmark(&record));
                    match take(&record)? {
                        Wanted::More if position.next < *end => continue,
                        Wanted::More | Wanted::OtherPartitions => {}
                        Wanted::Nothing => return Ok(None),
                    }
                }
                partition
            }
            Some(Err(KafkaError::PartitionEOF(partition))) => {
                let Some(Span { from, end }) = open.get(&partition) else { continue };
                let passed = consumer.position().map_err(failed)?;
                let passed = passed.find_partition(topic, partition).map(|found| found.offset());
                if let Some(Offset::Offset(passed)) = passed {
                    reached.entry(partition).or_insert(*from).next = passed.clamp(from.next, *end);
                }
                partition
            }
            Some(Err(error)) if !is_passing(&error) => return Err(failed(error)),
            _ => {
                silence.bear(client, topic)?;
                continue;
            }
        };
        let ended = open.extract_if(ended..=ended, |_, _| true).collect();
        consumer
            .incremental_unassign(&assignment(topic, &ended).map_err(failed)?)
            .map_err(failed)?;
    }
    Ok(Some(reached))
}

fn assignment(topic: &str, spans: &BTreeMap<i32, Span>) -> KafkaResult<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for (partition, Span { from, .. }) in spans {
        let first = from.last.map_or(from.next, |last| last.offset);
        list.add_partition_offset(topic, *partition, Offset::Offset(first))?;
    }
    Ok(list)
}

fn is_passing(error: &KafkaError) -> bool {
    matches!(error, KafkaError::MessageConsumption(code) if PASSING.contains(code))
}

fn landmark(record: &BorrowedMessage) -> Landmark {
    let mut checksum = crc32fast::Hasher::new();
    checksum.update(&record.timestamp().to_millis().unwrap_or(-1).to_le_bytes());
    [record.key(), record.payload()].into_iter().flatten().for_each(|it| checksum.update(it));
    Landmark { offset: record.offset(), checksum: checksum.finalize() }
}

/// Between the landmark and the position there was no other record. Compaction may remove the
/// landmark, but cannot change it.
fn require_landmark(record: &BorrowedMessage, from: &Position) -> Result<()> {
    if from.last == Some(landmark(record)) {
        return Ok(());
    }
    Err(Error::Replaced {
        topic: record.topic().into(),
        partition: record.partition(),
        sign: format!("has another record at offset {} than was read", record.offset()),
    })
}

/// Since when no record has come, and no aborted transaction has been passed.
#[derive(Default)]
struct Silence {
    since: Option<Instant>,
    positions: Option<TopicPartitionList>,
}

impl Silence {
    fn bear(&mut self, client: &Client, topic: &str) -> Result<()> {
        let positions = client.consumer.position().ok();
        if positions != self.positions {
            *self = Self { since: None, positions };
        }
        let patience = client.patience;
        match self.since.get_or_insert_with(Instant::now).elapsed() > patience {
            true => Err(client.failure(format!("no record of `{topic}` came for {patience:?}"))),
            false => Ok(()),
        }
    }
}
