//! Answers questions about a table's data from a sample: one row group from the middle of its
//! largest file.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::row::{RowConverter, SortField};
use atoll_exec::{Context, ScanInput};
use atoll_incremental::{ColumnProfile, Facts, Question};
use atoll_ir::{Node, Rel, Source, TableName};
use atoll_lake::{Files, Scan};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use crate::{Error, Result};

/// Batches of 8,192 rows. Among this many rows, even one of a million values comes up again often
/// enough to count.
const BATCHES: usize = 8;

/// A question that cannot be answered gets the answer that chooses no rewrite. The refresh will
/// meet the error itself.
pub(crate) async fn answer(questions: Vec<Question>, context: &Context, facts: &mut Facts) {
    let mut columns = HashSet::new();
    for question in questions {
        match question {
            Question::Column(table, column) if columns.insert((table.clone(), column.clone())) => {
                let unknown = ColumnProfile { distinct_values: f64::MAX, is_scattered: false };
                let profile = profile(context, &table, &column).await.unwrap_or(unknown);
                tracing::debug!(%table, column, ?profile, "sampled");
                facts.learn_column(table, column, profile);
            }
            Question::Column(..) => {}
            Question::Share(filter) => {
                facts.learn_share(&filter, share(context, &filter).await.unwrap_or(1.0))
            }
        }
    }
}

fn files<'c>(context: &'c Context, source: &Source) -> Result<&'c Files> {
    let pinned = context
        .sources
        .get(source)
        .ok_or_else(|| Error::Internal("a table is not built".into()))?;
    Ok(&pinned.after)
}

async fn sample(files: &Files, columns: Vec<String>) -> Result<Vec<RecordBatch>> {
    let mut splits = files.largest().scan(Scan { columns, ..Scan::default() }).await?;
    let batches = stream::iter(splits.split_off(splits.len() / 2)).flat_map(|split| split.read());
    Ok(batches.take(BATCHES).try_collect().await?)
}

async fn profile(context: &Context, table: &TableName, column: &str) -> Result<ColumnProfile> {
    let files = files(context, &Source::Table(table.clone()))?;
    let batches = sample(files, vec![column.into()]).await?;
    let Some(first) = batches.first() else {
        return Ok(ColumnProfile { distinct_values: 1.0, is_scattered: false });
    };
    let converter = RowConverter::new(vec![SortField::new(first.column(0).data_type().clone())])?;
    let mut values = converter.empty_rows(0, 0);
    batches.iter().try_for_each(|batch| converter.append(&mut values, batch.columns()))?;
    let counts = SampleCounts {
        rows: values.num_rows() as f64,
        distinct: values.iter().unique().count() as f64,
        runs: values.iter().dedup().count() as f64,
    };
    Ok(counts.profile(files.rows() as f64))
}

struct SampleCounts {
    rows: f64,
    distinct: f64,
    /// Of equal values in a row.
    runs: f64,
}

impl SampleCounts {
    fn profile(&self, table_rows: f64) -> ColumnProfile {
        // If each value comes in one run, the rest of the table has other values, as densely.
        if self.runs <= self.distinct {
            return ColumnProfile {
                distinct_values: self.distinct * table_rows / self.rows,
                is_scattered: false,
            };
        }
        // Drawing n times from D equally likely values is expected to give D·(1 − e^(−n/D)) of
        // them.
        let (mut low, mut high) = (self.distinct, table_rows.max(self.distinct));
        while high > 1.01 * low {
            let middle = (low * high).sqrt();
            if -middle * (-self.rows / middle).exp_m1() < self.distinct {
                low = middle
            } else {
                high = middle
            }
        }
        ColumnProfile { distinct_values: low, is_scattered: true }
    }
}

async fn share(context: &Context, filter: &Rel) -> Result<f64> {
    let Node::Scan(scan) = filter.inputs()[0].node() else { return Ok(1.0) };
    let names = scan.columns.iter().map(|(_, name)| name.clone()).collect_vec();
    let batches = sample(files(context, &scan.source)?, names.clone()).await?;
    let rows: usize = batches.iter().map(RecordBatch::num_rows).sum();
    let open = move |wanted: &[&str]| {
        let places = wanted
            .iter()
            .filter_map(|wanted| names.iter().position(|name| name == wanted))
            .collect_vec();
        vec![stream::iter(batches.clone()).map(move |batch| Ok(batch.project(&places)?)).boxed()]
    };
    let input = ScanInput::Streams { estimated_rows: rows as u64, open: Arc::new(open) };
    let context = Context { scan_inputs: [(scan.source.clone(), input)].into(), ..context.clone() };
    let kept = context.run(filter).await?.collect().await?.len();
    Ok(kept as f64 / rows.max(1) as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_tells_roughly_how_many_values_a_table_has() {
        let profile =
            |distinct, runs| SampleCounts { rows: 65_536.0, distinct, runs }.profile(15e6);
        for (distinct, runs, expected, is_scattered) in [
            (5.0, 52_000.0, 5.0, true),
            (63_435.0, 65_535.0, 1e6, true),
            (16_384.0, 16_384.0, 3.75e6, false),
        ] {
            let found = profile(distinct, runs);
            assert!((found.distinct_values / expected - 1.0).abs() < 0.05, "{found:?}");
            assert_eq!(found.is_scattered, is_scattered);
        }
    }
}
