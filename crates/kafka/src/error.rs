//! Why records could not be read.

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Options(String),
    /// The brokers do not answer, or refuse.
    #[error("Kafka: {0}")]
    Brokers(String),
    /// Retention, or someone, has deleted records that were never taken.
    #[error(
        "offsets {from} to {last} of `{topic}`, partition {partition}, were removed before they were read"
    )]
    Removed { topic: String, partition: i32, from: i64, last: i64 },
    /// Its offsets now mean other records, so no position in it can be trusted.
    #[error("the topic `{topic}` was made again or cut back: partition {partition} {sign}")]
    Replaced { topic: String, partition: i32, sign: String },
}
