//! Some topics, and what is unread in them, as futures and streams.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;
use chrono::{DateTime, Utc};
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use rdkafka::Message;
use tokio::sync::{Mutex, mpsc, oneshot};

use crate::client::Client;
use crate::connection::Settings;
use crate::error::{Error, Result};
use crate::fetch::{Wanted, fetch};
use crate::options::Start;
use crate::positions::{self, Position, Span, Spans};
use crate::rows::{self, Rows};
use crate::{Options, Positions};

/// Fewer would only make more small files.
const OFFSETS_FOR_A_THREAD: u64 = 100_000;

#[derive(Clone)]
pub struct Source {
    options: Options,
    settings: Settings,
}

/// The records between some positions and the ends that the partitions had at one moment.
pub struct Unread {
    source: Source,
    spans: Spans,
    pub warnings: Vec<String>,
    /// Where the first reading to finish has ended.
    reached: OnceLock<Positions>,
    failure: OnceLock<Error>,
}

impl Source {
    /// Reads the secrets. `locate` says where the path of a certificate or a key leads.
    pub fn new(options: &Options, locate: impl Fn(&str) -> PathBuf) -> Result<Self> {
        Ok(Self { settings: options.connection.settings(locate)?, options: options.clone() })
    }

    /// All that the topics hold, unless the options give a later start.
    pub async fn all(mut self) -> Result<Arc<Unread>> {
        self.options.start.get_or_insert(Start::Earliest);
        self.after(None).await
    }

    /// `taken` is None for a stream that has never been read.
    pub async fn after(self, taken: Option<&Positions>) -> Result<Arc<Unread>> {
        let topics = self.options.topics()?.clone();
        let start = self.options.start.clone().filter(|_| taken.is_none());
        let extents = self.ask(move |client| client.extents(&topics, start.as_ref())).await?;
        let (spans, warnings) = positions::spans(&extents, taken, &self.options)?;
        let (reached, failure) = Default::default();
        Ok(Unread { source: self, spans, warnings, reached, failure }.into())
    }

    async fn ask<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Client) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (sender, answer) = oneshot::channel();
        let ending = |result| drop(sender.send(result));
        Client::spawn(self.settings.clone(), self.options.patience(), work, ending);
        answer.await.map_err(|error| Error::Brokers(error.to_string()))?
    }
}

impl Unread {
    /// At least the number of its records: the end of a transaction takes up an offset too.
    pub fn offsets(&self) -> u64 {
        self.spans.values().flat_map(|spans| spans.values()).map(Span::offsets).sum()
    }

    pub fn topics(&self) -> impl Iterator<Item = &String> {
        self.spans.keys()
    }

    /// The earliest time among the first records of the partitions. None if there is no record.
    pub async fn since(self: Arc<Self>) -> Result<Option<DateTime<Utc>>> {
        let source = self.source.clone();
        let work = move |client: &Client| {
            let mut times = Vec::new();
            for (topic, spans) in &self.spans {
                fetch(client, topic, spans, |record| {
                    let time = record.timestamp().to_millis();
                    times
                        .push(time.and_then(DateTime::from_timestamp_millis).unwrap_or(Utc::now()));
                    Ok(Wanted::OtherPartitions)
                })?;
            }
            Ok(times.into_iter().min())
        };
        source.ask(work).await
    }

    /// Reads some columns of [`Options::schema`], on up to `threads` streams that share the rows.
    pub fn read(
        self: Arc<Self>,
        columns: &[&str],
        threads: usize,
    ) -> Vec<BoxStream<'static, Result<RecordBatch>>> {
        let all = rows::schema(true);
        let wanted: Vec<_> = columns.iter().filter_map(|name| all.index_of(name).ok()).collect();
        let with_headers = columns.contains(&"headers");
        let threads = threads.min(1 + (self.offsets() / OFFSETS_FOR_A_THREAD) as usize).max(1);
        let (sender, receiver) = mpsc::channel(2);
        let (unread, last_word) = (self.clone(), sender.clone());
        let send = move |rows: Rows| {
            let batch = rows.finish().and_then(|batch| batch.project(&wanted));
            let batch = batch.map_err(|error| Error::Brokers(error.to_string()))?;
            Ok(sender.blocking_send(Ok(batch)).map_or(Wanted::Nothing, |()| Wanted::More))
        };
        Client::spawn(
            self.source.settings.clone(),
            self.source.options.patience(),
            move |client| unread.send_all(client, with_headers, send),
            move |result| {
                if let Err(error) = result {
                    let _ = self.failure.set(error.clone());
                    let _ = last_word.blocking_send(Err(error));
                }
            },
        );
        let receiver = Arc::new(Mutex::new(receiver));
        let next = async |shared: Arc<Mutex<mpsc::Receiver<_>>>| {
            let batch = shared.lock().await.recv().await?;
            Some((batch, shared))
        };
        (0..threads).map(|_| stream::unfold(receiver.clone(), next).boxed()).collect()
    }

    fn send_all(
        &self,
        client: &Client,
        with_headers: bool,
        send: impl Fn(Rows) -> Result<Wanted>,
    ) -> Result<()> {
        let (mut reached, mut rows) = (Positions::default(), Rows::default());
        for (topic, spans) in &self.spans {
            let positions = fetch(client, topic, spans, |record| {
                rows.push(record, with_headers);
                if rows.is_full() { send(std::mem::take(&mut rows)) } else { Ok(Wanted::More) }
            })?;
            let Some(positions) = positions else { return Ok(()) };
            reached.0.insert(topic.clone(), positions);
        }
        if !rows.is_empty() {
            send(rows)?;
        }
        // A query may read its stream twice, and must then get the same records.
        match *self.reached.get_or_init(|| reached.clone()) == reached {
            true => Ok(()),
            false => Err(Error::Brokers("a topic changed while it was being read".into())),
        }
    }

    /// Why a reading has failed, if one has.
    pub fn failure(&self) -> Option<&Error> {
        self.failure.get()
    }

    /// The positions once a query over it has succeeded. If that read nothing to the end, as in a
    /// join with an empty table, then no record made a difference to it.
    pub fn positions(&self) -> Positions {
        let passed = |(partition, span): (&i32, &Span)| match span.offsets() {
            0 => (*partition, span.from),
            _ => (*partition, Position { next: span.end, last: None }),
        };
        self.reached.get().cloned().unwrap_or_else(|| {
            let topics = self.spans.iter();
            Positions(
                topics.map(|(t, spans)| (t.clone(), spans.iter().map(passed).collect())).collect(),
            )
        })
    }
}
