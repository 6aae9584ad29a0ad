//! Where reading goes on, given what has been taken and what the brokers hold now.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Options;
use crate::error::{Error, Result};
use crate::options::{Start, Topics};

/// How far a stream has come, by topic and partition.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Positions(pub(crate) BTreeMap<String, BTreeMap<i32, Position>>);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Position {
    /// All before this offset is taken.
    pub(crate) next: i64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) last: Option<Landmark>,
}

/// The last record that was taken. It is read again before the next, since a topic that was made
/// again, or is on other brokers, has the same offsets for other records.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Landmark {
    pub(crate) offset: i64,
    pub(crate) checksum: u32,
}

/// The offsets that a partition has.
pub(crate) struct Extent {
    pub(crate) topic: String,
    pub(crate) partition: i32,
    pub(crate) first: i64,
    /// One past the last.
    pub(crate) end: i64,
    /// That of [`Start::Time`], if any record is so late.
    pub(crate) at_time: Option<i64>,
}

/// What is to be read of a partition.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Span {
    pub(crate) from: Position,
    pub(crate) end: i64,
}

/// By topic and partition.
pub(crate) type Spans = BTreeMap<String, BTreeMap<i32, Span>>;

impl Span {
    pub(crate) fn offsets(&self) -> u64 {
        self.end.abs_diff(self.from.next)
    }
}

impl Positions {
    /// Takes over those of `later`. The others stay, so that a topic which is left out for a while
    /// repeats nothing.
    pub fn advance(&mut self, later: Self) {
        for (topic, partitions) in later.0 {
            self.0.entry(topic).or_default().extend(partitions);
        }
    }
}

/// `taken` is None for a stream that has never been read. Also gives warnings.
pub(crate) fn spans(
    extents: &[Extent],
    taken: Option<&Positions>,
    options: &Options,
) -> Result<(Spans, Vec<String>)> {
    let is_assigned = matches!(options.topics, Some(Topics::Partitions(_)));
    let (mut spans, mut warnings) = (Spans::new(), Vec::new());
    for extent @ &Extent { ref topic, partition, first, end, .. } in extents {
        let known = taken.and_then(|taken| taken.0.get(topic));
        let mut from = match known.map(|known| known.get(&partition)) {
            Some(Some(position)) => *position,
            // A partition that was added since, all of whose records are new.
            Some(None) if !is_assigned => Position { next: 0, last: None },
            _ => Position { next: beginning(extent, options, taken.is_some())?, last: None },
        };
        if from.next > end {
            let sign = format!("ends at offset {end}, and was read up to {}", from.next);
            return Err(Error::Replaced { topic: topic.clone(), partition, sign });
        }
        if from.next < first {
            let (topic, last) = (topic.clone(), first - 1);
            let loss = Error::Removed { topic, partition, from: from.next, last };
            if !options.tolerates_loss {
                return Err(loss);
            }
            warnings.push(loss.to_string());
            from.next = first;
        }
        // One that retention has removed cannot be read again.
        from.last = from.last.filter(|last| last.offset >= first || from.next == end);
        spans.entry(topic.clone()).or_default().insert(partition, Span { from, end });
    }
    for (topic, now) in spans.iter().filter(|_| !is_assigned) {
        let mut before = taken.and_then(|taken| taken.0.get(topic)).into_iter().flatten();
        if let Some((&partition, _)) = before.find(|(partition, _)| !now.contains_key(partition)) {
            return Err(Error::Replaced {
                topic: topic.clone(),
                partition,
                sign: "is gone".into(),
            });
        }
    }
    if taken.is_none() && options.start.is_none() && extents.iter().any(|it| it.first < it.end) {
        warnings.push(format!(
            "the records that were already in {options} are left out; to take them, give \
             startingOffsets => 'earliest' and refresh with --full-refresh"
        ));
    }
    Ok((spans, warnings))
}

/// Of a partition that has no position. A topic that joins a running stream is new as a whole.
fn beginning(extent: &Extent, options: &Options, is_running: bool) -> Result<i64> {
    let Extent { topic, partition, first, end, at_time } = extent;
    let wrong = |what: String| {
        Err(Error::Options(format!("`startingOffsets` {what} `{topic}`, partition {partition}")))
    };
    match &options.start {
        Some(Start::Offsets(offsets)) => {
            match offsets.get(topic).and_then(|it| it.get(partition)) {
                None if is_running => Ok(*first),
                None => wrong("has no offset for".into()),
                Some(-2) => Ok(*first),
                Some(-1) => Ok(*end),
                Some(offset) if offset > end => wrong(format!("is past offset {end}, the end of")),
                Some(offset) => Ok(*offset),
            }
        }
        _ if is_running => Ok(*first),
        Some(Start::Earliest) => Ok(*first),
        Some(Start::Time(_)) => Ok(at_time.map_or(*end, |offset| offset.min(*end))),
        Some(Start::Latest) | None => Ok(*end),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Piece;

    /// Where each partition of `t` is read from, or the error. They hold the offsets 10 to 19.
    fn starts(given: &[(&'static str, &str)], taken: Option<&str>, partitions: i32) -> String {
        let mut options = Options::default();
        for (name, value) in [("subscribe", "t")].iter().chain(given) {
            options.set(name, vec![Piece::Text(value.to_string())]).unwrap();
        }
        let extent =
            |partition| Extent { topic: "t".into(), partition, first: 10, end: 20, at_time: None };
        let extents: Vec<_> = (0..partitions).map(extent).collect();
        let taken: Option<Positions> = taken.map(|json| serde_json::from_str(json).unwrap());
        match spans(&extents, taken.as_ref(), &options) {
            Ok((spans, warnings)) => {
                let starts: Vec<_> = spans["t"].values().map(|span| span.from.next).collect();
                format!("{starts:?}{}", "!".repeat(warnings.len()))
            }
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn only_a_new_stream_heeds_its_start() {
        let at = |start, taken| starts(&[("startingOffsets", start)], taken, 2);
        assert_eq!(starts(&[], None, 2), "[20, 20]!");
        assert_eq!(starts(&[("startingTimestamp", "5")], None, 1), "[20]");
        assert_eq!(at("EARLIEST", None), "[10, 10]");
        assert_eq!(at(r#"{"t": {"0": 15, "1": -1}}"#, None), "[15, 20]");
        assert!(at(r#"{"t": {"0": 15}}"#, None).contains("no offset for `t`, partition 1"));
        assert!(at(r#"{"t": {"0": 21, "1": -2}}"#, None).contains("past offset 20"));
        assert_eq!(
            at("latest", Some(r#"{"t": {"0": {"next": 12}, "1": {"next": 20}}}"#)),
            "[12, 20]"
        );
        assert_eq!(at("latest", Some(r#"{"other": {"0": {"next": 3}}}"#)), "[10, 10]");
    }

    #[test]
    fn a_loss_is_never_silent() {
        let lenient = [("failOnDataLoss", "false")];
        let (behind, ahead) = (r#"{"t": {"0": {"next": 7}}}"#, r#"{"t": {"0": {"next": 21}}}"#);
        assert!(starts(&[], Some(behind), 1).starts_with("offsets 7 to 9 of `t`, partition 0"));
        assert_eq!(starts(&lenient, Some(behind), 2), "[10, 10]!!");
        assert!(starts(&lenient, Some(ahead), 1).contains("ends at offset 20"));
        let two = r#"{"t": {"0": {"next": 10}, "1": {"next": 10}}}"#;
        assert!(starts(&lenient, Some(two), 1).ends_with("partition 1 is gone"));
    }
}
