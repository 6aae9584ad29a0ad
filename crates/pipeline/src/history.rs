//! Reads the event log.

use atoll_project::EVENT_LOG;
use futures::TryStreamExt;
use serde_json::Value;

use crate::{Options, Problem, Project};

impl Project {
    /// A model's latest rows in the event log, the newest first.
    pub async fn history(
        &self,
        model: &str,
        most: usize,
        options: &Options,
    ) -> Result<Vec<Value>, Problem> {
        if self.event_log().open().await.map_err(Problem::new)?.is_none() {
            return Ok(Vec::new());
        }
        let model = atoll_scalar::quote_string(model, self.dialect());
        let query = format!(
            "SELECT * FROM {EVENT_LOG} WHERE lower(model) = lower({model}) ORDER BY 1 DESC LIMIT {most}"
        );
        let (mut result, mut events) = (self.sql(&query, options).await?, Vec::new());
        while let Some(batch) = result.batches.try_next().await? {
            let names = || result.schema.fields().iter().map(|field| field.name().clone());
            events.extend(
                crate::json::rows(&batch)?
                    .into_iter()
                    .map(|row| Value::Object(names().zip(row).collect())),
            );
        }
        Ok(events)
    }
}
