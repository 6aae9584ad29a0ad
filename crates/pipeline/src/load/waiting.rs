//! What has landed, or come into a topic, and is not taken yet.

use chrono::{DateTime, Utc};

use super::{Attempt, Loader, Spec, kafka};
use crate::failure::Result;

#[derive(Default)]
pub(crate) struct Waiting {
    pub(crate) files: usize,
    /// Of Kafka, with the offsets that transactions take up.
    pub(crate) records: u64,
    /// The time of the oldest.
    pub(crate) since: Option<DateTime<Utc>>,
}

impl Waiting {
    fn note_times(&mut self, times: impl IntoIterator<Item = DateTime<Utc>>) {
        self.since = times.into_iter().chain(self.since).min();
    }
}

impl Loader<'_> {
    /// Adds what these flows have yet to take.
    pub(crate) async fn count_waiting(&self, specs: &[Spec<'_>], into: &mut Waiting) -> Result<()> {
        let mut attempt = Attempt::new(atoll_ingest::Depth::Sample);
        for spec in specs.iter().filter(|spec| !self.is_done(spec)) {
            let taken = self.taken_by(spec).await?;
            for landing in self.landings(spec).await? {
                let files = self.new_files(&taken, &landing, &mut attempt).await?;
                into.files += files.len();
                into.note_times(files.iter().map(|file| file.modified));
            }
            for stream in kafka::streams(spec, &taken, self.tables).await? {
                let since = stream.unread.clone().since().await?;
                into.records += since.map_or(0, |_| stream.unread.offsets());
                into.note_times(since);
            }
        }
        Ok(())
    }
}
