//! Sorts rows that are in memory, with a range of their keys on each core.

use std::sync::Arc;

use atoll_ir::SortKey;
use atoll_lake::{SortKeys, rows_of};
use datafusion_common::{DataFusionError, Result};
use futures::{StreamExt, TryStreamExt, stream};

use super::order::sort_values;
use crate::resources::Resources;
use crate::sizes::BATCH_ROWS;
use crate::streams::{BatchStreams, RowBuffer, on_own_tasks};

/// Fewer rows are sorted on one core.
const ROWS_PER_CORE: usize = 8 * BATCH_ROWS;

impl Resources {
    /// Sorted streams, each with whole runs of the first `partition` keys. None if the rows are not
    /// fit for it.
    pub(crate) async fn sort_in_memory(
        &self,
        rows: &RowBuffer,
        order: &[SortKey],
        partition: usize,
    ) -> Result<Option<BatchStreams>> {
        if u32::try_from(rows.len()).is_err()
            || rows.is_empty()
            || order.iter().any(|key| key.column.data_type().is_nested())
        {
            return Ok(None);
        }
        let key = |(value, options)| Ok((rows.values(&value)?, options));
        let keys = sort_values(order).into_iter().map(key).collect::<Result<Vec<_>>>()?;
        let keys = Arc::new(SortKeys::new(&keys)?);

        let cores = (rows.len() / ROWS_PER_CORE).clamp(1, self.threads);
        let together = if partition == 0 { order.len() } else { partition };
        let sorting = keys.ranges(cores, together)?.into_iter().map(|range| {
            let (batches, keys) = (rows.batches.clone(), keys.clone());
            async move {
                let sorted = rows_of(batches, keys.sort(range)?);
                Ok(stream::iter(sorted).map_err(DataFusionError::from).boxed())
            }
        });
        let mut streams = on_own_tasks(sorting.collect()).await?;
        if partition == 0 {
            streams = vec![stream::iter(streams).flatten().boxed()];
        }
        Ok(Some(BatchStreams::adopt(&rows.columns, streams)))
    }
}
