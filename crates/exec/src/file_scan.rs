//! Reads tables and their changes, handing the lake all that lets it read less.

use std::collections::VecDeque;
use std::ops::Bound;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use arrow::array::{AsArray, BooleanArray, RecordBatch};
use arrow::datatypes::DataType;
use arrow::error::ArrowError;
use atoll_ir::{Column, Op, Scalar};
use atoll_lake::{Files, KeySet, LookupKeys, Predicate, RowFilter};
use atoll_scalar::{compile, schema_of};
use datafusion_common::Result;
use datafusion_physical_expr::PhysicalExpr;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use crate::batches::{coalesced, evaluate};
use crate::columns::among;
use crate::context::Context;
use crate::pace::paced;
use crate::runtime_filter::RuntimeFilter;
use crate::streams::{BatchStreams, external, is_risky};

/// A read of some files.
pub struct FileScan<'a> {
    pub files: &'a Files,
    /// Each column that may be named, with its name in the table.
    pub columns: &'a [(Column, String)],
    pub conditions: &'a [Scalar],
    pub filters: &'a [RuntimeFilter],
}

impl FileScan<'_> {
    /// Yields `needed`, and then each row's position if a column is given for it. `of` says what is
    /// read, for the log.
    pub async fn start(
        &self,
        of: &str,
        needed: &[Column],
        position: Option<&Column>,
        context: &Context,
    ) -> Result<BatchStreams> {
        let columns: Vec<_> = needed.iter().chain(position).cloned().collect();
        let start = Instant::now();
        let predicate = self.predicate();
        let files = self.files.prune(&predicate);
        if files.is_empty() {
            return Ok(BatchStreams::empty(&columns));
        }
        let pruned = FileScan { files: &files, ..*self };
        let scan = atoll_lake::Scan {
            columns: self.names(needed),
            predicate,
            filters: pruned.filters()?,
            positions: position.is_some(),
            metrics: context.metrics.clone(),
            index_use: context.index_use.clone(),
            lookups: pruned.lookups(),
        };
        let splits = files.scan(scan).await.map_err(external)?;
        context.scan_log.update(of, |report| {
            report.seconds += start.elapsed().as_secs_f64();
            for split in &splits {
                *if split.is_lookup() {
                    &mut report.rows_looked_up
                } else {
                    &mut report.rows_scanned
                } += split.rows();
            }
        });

        // Each core takes the next split as it comes free, so rows stay roughly in the table's
        // order.
        let count = splits.len().min(context.resources.threads);
        let queue = Arc::new(Mutex::new(VecDeque::from(splits)));
        let reader = |_| {
            let queue = queue.clone();
            let splits = std::iter::from_fn(move || {
                queue.lock().unwrap_or_else(PoisonError::into_inner).pop_front()
            });
            paced(stream::iter(splits)).flat_map(|split| split.read()).map_err(external).boxed()
        };
        let streams = BatchStreams::adopt(&columns, (0..count).map(reader));
        let streams = streams
            .streams
            .into_iter()
            .map(|batches| coalesced(schema_of(&columns), context.scan_log.watch(of, batches)))
            .collect();
        Ok(BatchStreams { columns, streams })
    }

    pub(crate) fn name(&self, value: &Scalar) -> Option<String> {
        self.columns
            .iter()
            .find(|(column, _)| Some(column) == value.as_column())
            .map(|(_, name)| name.clone())
    }

    fn names(&self, columns: &[Column]) -> Vec<String> {
        columns.iter().filter_map(|column| self.name(&column.scalar())).collect()
    }

    /// The runtime filters that test a column as it is stored.
    fn lookups(&self) -> Vec<LookupKeys> {
        let lookup = |filter: &RuntimeFilter| {
            let (column, keys) = (self.name(&filter.value)?, filter.keys.clone()?);
            let distinct = self.distinct_values(&filter.value);
            let share = keys.len() as f64 / distinct.unwrap_or(self.files.rows().max(1) as f64);
            Some(LookupKeys { column, keys, share, is_guess: distinct.is_none() })
        };
        self.filters.iter().filter_map(lookup).collect()
    }

    pub fn predicate(&self) -> Predicate {
        let keys = self.filters.iter().filter_map(|RuntimeFilter { value, keys, .. }| {
            let Some(keys) = keys else { return self.pruning(value) };
            let among =
                |value| Some(Predicate::Keys { column: self.name(value)?, keys: keys.clone() });
            value.unpadded().map_or_else(
                || among(value),
                |stored| Some(Predicate::Padded(among(stored)?.into())),
            )
        });
        Predicate::And(
            self.conditions
                .iter()
                .filter_map(|condition| self.pruning(condition))
                .chain(keys)
                .collect(),
        )
    }

    /// A test of statistics that a row which meets the condition passes.
    fn pruning(&self, condition: &Scalar) -> Option<Predicate> {
        let array =
            |value: &Scalar| value.as_literal().filter(|value| !value.is_null())?.to_array().ok();
        if condition.args().iter().any(|arg| arg.unpadded().is_some()) {
            let stored =
                condition.args().iter().map(|arg| arg.unpadded().unwrap_or(arg).clone()).collect();
            return Some(Predicate::Padded(
                self.pruning(&Scalar::call(condition.op()?, stored, DataType::Boolean))?.into(),
            ));
        }
        if let Some((value, op, literal)) = comparison(condition) {
            let (column, bound) = (self.name(value)?, array(literal)?);
            let (low, high) = match op {
                Op::Lt => (Bound::Unbounded, Bound::Excluded(bound)),
                Op::LtEq => (Bound::Unbounded, Bound::Included(bound)),
                Op::Gt => (Bound::Excluded(bound), Bound::Unbounded),
                Op::GtEq => (Bound::Included(bound), Bound::Unbounded),
                _ => (Bound::Included(bound.clone()), Bound::Included(bound)),
            };
            return Some(Predicate::Range { column, low, high });
        }
        Some(match (condition.op()?, condition.args()) {
            (Op::And, parts) => {
                Predicate::And(parts.iter().filter_map(|part| self.pruning(part)).collect())
            }
            (Op::Or, parts) => {
                Predicate::Or(parts.iter().map(|part| self.pruning(part)).collect::<Option<_>>()?)
            }
            (Op::IsNull, [value]) => Predicate::IsNull(self.name(value)?),
            (Op::IsNotNull, [value]) => Predicate::IsNotNull(self.name(value)?),
            (Op::In, [value, list @ ..]) => {
                let (column, list) =
                    (self.name(value)?, list.iter().map(array).collect::<Option<Vec<_>>>()?);
                Predicate::Keys {
                    column,
                    keys: Arc::new(KeySet::new(&list, &value.data_type(), false).ok()?),
                }
            }
            _ => return None,
        })
    }

    /// The row filters: first those that remove the most rows for the least decoding, last those
    /// that can fail.
    fn filters(&self) -> Result<Vec<Arc<dyn RowFilter>>> {
        let (risky, safe): (Vec<_>, Vec<_>) = self.conditions.iter().cloned().partition(is_risky);
        let by_columns = safe.into_iter().into_group_map_by(|condition| {
            condition.columns().iter().map(Column::id).sorted().collect_vec()
        });
        let conditions =
            by_columns.into_iter().sorted_by(|a, b| a.0.cmp(&b.0)).map(|(_, group)| {
                let condition = Scalar::all(group);
                (self.selectivity(&condition), condition, None)
            });
        let keys = self
            .filters
            .iter()
            .map(|filter| (self.share_wanted(filter), filter.value.clone(), filter.keys.clone()));
        let rank = |(share, value, _): &(f64, Scalar, _)| {
            let width = |column: &Column| if column.data_type().is_primitive() { 1.0 } else { 3.0 };
            value.columns().iter().map(width).sum::<f64>() / (1.001 - share) + share
        };
        let ranked = conditions
            .chain(keys)
            .sorted_by(|a, b| rank(a).total_cmp(&rank(b)))
            .map(|(_, value, keys)| (value, keys));
        let all: Vec<_> = self.columns.iter().map(|(column, _)| column.clone()).collect();
        let filter = |(value, keys): (Scalar, _)| {
            let read = among(&all, &[], [&value]);
            Ok(Arc::new(Filter { names: self.names(&read), value: compile(&value, &read)?, keys })
                as Arc<dyn RowFilter>)
        };
        ranked.chain(risky.into_iter().map(|condition| (condition, None))).map(filter).collect()
    }
}

/// A condition as `value op literal`, for equality and the four orderings.
pub(crate) fn comparison(condition: &Scalar) -> Option<(&Scalar, Op, &Scalar)> {
    let mirrored = match condition.op()? {
        op @ (Op::Eq | Op::NullSafeEq) => op,
        Op::Lt => Op::Gt,
        Op::LtEq => Op::GtEq,
        Op::Gt => Op::Lt,
        Op::GtEq => Op::LtEq,
        _ => return None,
    };
    match condition.args() {
        [value, literal @ Scalar::Literal(_)] => Some((value, condition.op()?, literal)),
        [literal @ Scalar::Literal(_), value] => Some((value, mirrored, literal)),
        _ => None,
    }
}

/// Passes the rows whose value is among the keys or, without keys, is true.
struct Filter {
    names: Vec<String>,
    value: Arc<dyn PhysicalExpr>,
    keys: Option<Arc<KeySet>>,
}

impl RowFilter for Filter {
    fn columns(&self) -> &[String] {
        &self.names
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<BooleanArray, ArrowError> {
        let values = evaluate(&self.value, batch)?;
        match &self.keys {
            Some(keys) => Ok(keys.contains(&values).map_err(external)?),
            None => Ok(arrow::compute::cast(&values, &DataType::Boolean)?.as_boolean().clone()),
        }
    }
}
