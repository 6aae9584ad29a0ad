//! Taking into a transaction the Parquet files that another engine wrote. Only their footers are
//! read.

use chrono::Utc;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use parquet::file::metadata::ParquetMetaData;

use super::Transaction;
use super::encode::union;
use crate::column::{Columns, parse_value};
use crate::delta::actions::Add;
use crate::delta::stats::Stats;
use crate::parquet_file::ParquetFile;
use crate::scan::chunk_bounds;
use crate::storage::CONCURRENT_REQUESTS;
use crate::{FileEntry, Metrics, Result};

impl Transaction {
    /// Moves the files into the table, and returns the number of their rows. They hold the table's
    /// columns by name, but for those of the partitions, whose values `partition` gives as text.
    pub async fn adopt(
        &mut self,
        files: Vec<FileEntry>,
        partition: impl Fn(&FileEntry) -> Result<Vec<Option<String>>>,
    ) -> Result<u64> {
        let (writer, mut moves, mut all_rows) = (&self.writer, Vec::new(), 0);
        for (file, add, rows) in describe(files, &writer.columns).await? {
            let typed = |(&at, text): (&usize, Option<String>)| {
                let column = &writer.columns.all[at];
                text.map_or(Ok(column.value_if_absent()), |text| {
                    parse_value(&text, &column.data_type)
                })
            };
            let values: Vec<_> =
                writer.partition_by.iter().zip(partition(&file)?).map(typed).try_collect()?;
            let partition_values = writer.partition_values(&values, 0)?;
            let path = writer.new_path(&partition_values);
            moves.push(writer.staging.take(file.location, writer.staging.table.resolve(&path)?));
            self.added.push(Add { path: path.replace('%', "%25"), partition_values, ..add });
            all_rows += rows;
        }
        stream::iter(moves).buffer_unordered(CONCURRENT_REQUESTS).try_collect::<()>().await?;
        Ok(all_rows)
    }
}

/// Each file that has rows, as a log would list it, and their number.
pub(crate) async fn describe(
    files: Vec<FileEntry>,
    columns: &Columns,
) -> Result<Vec<(FileEntry, Add, u64)>> {
    let one = |file: FileEntry| async move {
        let footer =
            ParquetFile::new(file.location.clone(), file.size).footer(&Metrics::default()).await?;
        let add = Add {
            path: file.path.replace('%', "%25"),
            partition_values: Default::default(),
            size: file.size,
            modification_time: Utc::now().timestamp_millis(),
            data_change: true,
            stats: Some(stats(footer.parquet(), columns).to_json()),
            tags: None,
            deletion_vector: None,
        };
        Result::<_>::Ok((footer.rows() > 0).then(|| (file, add, footer.rows())))
    };
    let each = files.into_iter().map(one).collect_vec();
    let all: Vec<_> = stream::iter(each).buffered(CONCURRENT_REQUESTS).try_collect().await?;
    Ok(all.into_iter().flatten().collect())
}

fn stats(footer: &ParquetMetaData, columns: &Columns) -> Stats {
    let mut stats = Stats::default();
    stats.num_records = Some(footer.file_metadata().num_rows() as u64);
    for (leaf, stored) in footer.file_metadata().schema_descr().columns().iter().enumerate() {
        let [name] = stored.path().parts() else { continue };
        let Some(column) = columns.get(name) else { continue };
        let chunks = || footer.row_groups().iter().map(|group| group.column(leaf));
        let Some(nulls) =
            chunks().map(|chunk| chunk.statistics()?.null_count_opt()).sum::<Option<u64>>()
        else {
            continue;
        };
        let all_bounds = chunks()
            .map(|chunk| chunk_bounds(chunk, &column.data_type))
            .filter(|bounds| bounds.may_have_values);
        let bounds = all_bounds.map(|bounds| bounds.min.zip(bounds.max)).reduce(union).flatten();
        // Parquet's bounds leave NaN out, and the footer does not say whether there is one.
        stats.record(column, nulls as usize, bounds.filter(|_| !column.data_type.is_floating()));
    }
    stats
}
