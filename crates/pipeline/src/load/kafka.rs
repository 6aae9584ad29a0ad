//! Kafka's topics as a source of a query.

use std::sync::Arc;

use atoll_engine::ScanInput;
use atoll_kafka::{Options, Unread};
use atoll_statements::{Feed, FeedKind};
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;

use super::Spec;
use super::progress::Taken;
use crate::failure::{Failure, Result};
use crate::runner::{Runner, ScanInputs};
use crate::tables::{Table, Tables};

/// What a flow has yet to take from one call of `read_kafka`.
pub(super) struct KafkaStream<'a> {
    pub(super) feed: &'a Feed,
    pub(super) options: &'a Options,
    pub(super) unread: Arc<Unread>,
}

pub(super) async fn streams<'a>(
    spec: &Spec<'a>,
    taken: &Taken,
    tables: &Tables,
) -> Result<Vec<KafkaStream<'a>>> {
    let mut streams = Vec::<KafkaStream>::new();
    for &feed in &spec.reads.feeds {
        let FeedKind::Kafka { options, streaming: true } = &feed.kind else { continue };
        if streams.iter().any(|stream| stream.feed.name == feed.name) {
            continue;
        }
        let unread = tables.project().kafka(options)?.after(taken.kafka.as_ref()).await?;
        // Positions are kept by topic, so that the brokers' addresses and the login may change.
        let is_read = |topic: &&String| streams.iter().any(|it| it.unread.topics().contains(topic));
        if let Some(topic) = unread.topics().find(is_read) {
            let failure = Failure::new(format!("two calls of read_kafka stream a topic `{topic}`"));
            return Err(failure.with_help("give each a flow of its own, with CREATE FLOW"));
        }
        streams.push(KafkaStream { feed, options, unread });
    }
    Ok(streams)
}

impl KafkaStream<'_> {
    /// Makes its records readable as a table.
    pub(super) fn supply(&self, runner: &Runner, tables: &mut Tables, inputs: &mut ScanInputs) {
        let (name, schema) = (self.feed.name.clone(), self.options.schema());
        tables.insert(Table { name: name.clone(), schema, snapshot: None });
        let (unread, threads) = (self.unread.clone(), runner.options.threads.get());
        let open = move |names: &[&str]| {
            let streams = unread.clone().read(names, threads).into_iter();
            let external = |error: atoll_kafka::Error| atoll_lake::Error::External(error.into());
            streams.map(|batches| batches.map_err(external).boxed()).collect()
        };
        let estimated_rows = self.unread.offsets();
        inputs.insert(name, ScanInput::Streams { estimated_rows, open: Arc::new(open) });
    }
}
