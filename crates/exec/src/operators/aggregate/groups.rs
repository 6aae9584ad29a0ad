//! Aggregates by keys, in a hash table that spills.
//!
//! A table that grows too large gives up its groups as *states*: rows of their keys and of what
//! their accumulators hold. Those are spilled in parts by their keys, and each part is merged
//! alone.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{Field, Schema, SchemaRef};
use atoll_ir::Column;
use atoll_scalar::schema_of;
use datafusion_common::Result;
use datafusion_expr::{EmitTo, GroupsAccumulator};
use datafusion_physical_expr::{PhysicalExpr, expressions};
use datafusion_physical_plan::aggregates::group_values::{GroupValues, new_group_values};
use datafusion_physical_plan::aggregates::order::GroupOrdering;
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use super::Aggregator;
use crate::batches::{Batches, batch_of, coalesced, evaluate, pieces};
use crate::operators::order::{compile_key, from_key};
use crate::pace::paced;
use crate::resources::Resources;
use crate::sizes::{is_too_much, require, threshold};
use crate::spill::{PARTS, Spill};
use crate::split::Split;

/// A table may have this size, however low the limit.
const LEAST_BYTES: usize = 8 << 20;

/// Groups that so many splits have not parted have one hash.
const MOST_LEVELS: u8 = 8;

#[derive(Clone, Copy)]
pub(super) enum Form {
    Rows,
    States,
}

/// What all tables of one aggregate share.
pub(super) struct Grouping {
    keys: Vec<Arc<dyn PhysicalExpr>>,
    aggregators: Vec<Aggregator>,
    /// How many columns the state of each has.
    widths: Vec<usize>,
    pub(super) states: SchemaRef,
    result: SchemaRef,
    most_bytes: usize,
}

struct Table {
    keys: Box<dyn GroupValues>,
    accumulators: Vec<Box<dyn GroupsAccumulator>>,
    /// The group of each row of the last batch.
    groups: Vec<usize>,
}

impl Grouping {
    pub(super) fn new(
        resources: &Resources,
        keys: &[Column],
        input: &[Column],
        aggregators: Vec<Aggregator>,
        result: &[Column],
    ) -> Result<Self> {
        let keys: Vec<_> =
            keys.iter().map(|key| compile_key(&key.scalar(), input)).try_collect()?;
        let input = schema_of(input);
        let mut types: Vec<_> = keys.iter().map(|key| key.data_type(&input)).try_collect()?;
        let mut widths = Vec::new();
        for aggregator in &aggregators {
            let fields = aggregator.expr.state_fields()?;
            types.extend(fields.iter().map(|field| field.data_type().clone()));
            widths.push(fields.len());
        }
        let field = |(at, data_type): (usize, _)| Field::new(at.to_string(), data_type, true);
        let states = Schema::new(types.into_iter().enumerate().map(field).collect_vec()).into();
        let most_bytes = (resources.max_held_bytes / resources.threads).saturating_mul(2);
        let (result, most_bytes) = (schema_of(result), most_bytes.max(threshold(LEAST_BYTES)));
        Ok(Self { keys, aggregators, widths, states, result, most_bytes })
    }

    pub(super) fn split(&self, form: Form, parts: usize, level: u8) -> Split {
        let of_states = |at| Arc::new(expressions::Column::new("key", at)) as _;
        let keys = match form {
            Form::Rows => self.keys.clone(),
            Form::States => (0..self.keys.len()).map(of_states).collect(),
        };
        Split { keys, parts, level }
    }

    /// The states of these rows. A group may have several.
    pub(super) fn begin(self: Arc<Self>, rows: Batches) -> Batches {
        let next = move |rows: Option<Batches>| {
            let grouping = self.clone();
            async move {
                let Some(mut rows) = rows else { return Ok(None) };
                let mut table = grouping.table()?;
                let is_full = grouping.fill(&mut table, &mut rows, Form::Rows, true).await?;
                Result::<_>::Ok(Some((grouping.states_of(table)?, is_full.then_some(rows))))
            }
        };
        paced(stream::try_unfold(Some(rows), next).map_ok(pieces).try_flatten().boxed())
    }

    /// The results of groups that have all their rows, or states, in these batches.
    pub(super) fn finish(
        self: Arc<Self>,
        mut batches: Batches,
        form: Form,
        level: u8,
    ) -> BoxFuture<'static, Result<Batches>> {
        async move {
            let mut table = self.table()?;
            let mut is_full =
                self.fill(&mut table, &mut batches, form, level < MOST_LEVELS).await?;
            if !is_full {
                return self.results_of(table);
            }
            let mut spill = Spill::new(self.split(Form::States, PARTS, level))?;
            loop {
                let mut states = paced(pieces(self.states_of(table)?));
                while let Some(piece) = states.try_next().await? {
                    spill.push(&piece)?;
                }
                drop(states);
                if !is_full {
                    break;
                }
                table = self.table()?;
                is_full = self.fill(&mut table, &mut batches, form, true).await?;
            }
            let parts = stream::iter(
                spill.take_parts()?.into_iter().filter(|part| part.rows() > 0),
            )
            .then(move |part| {
                let states = coalesced(self.states.clone(), paced(part.segments()));
                self.clone().finish(states, Form::States, level + 1)
            });
            Ok(parts.try_flatten().boxed())
        }
        .boxed()
    }

    fn table(&self) -> Result<Table> {
        let keys = Schema::new(self.states.fields()[..self.keys.len()].to_vec());
        Ok(Table {
            keys: new_group_values(keys.into(), &GroupOrdering::None)?,
            accumulators: self.aggregators.iter().map(Aggregator::for_groups).try_collect()?,
            groups: Vec::new(),
        })
    }

    /// Adds batches until they end or, if it `may_stop`, the table is full. Returns whether it is.
    async fn fill(
        &self,
        table: &mut Table,
        batches: &mut Batches,
        form: Form,
        may_stop: bool,
    ) -> Result<bool> {
        while let Some(batch) = batches.try_next().await? {
            self.add(table, &batch, form)?;
            let bytes =
                table.keys.size() + table.accumulators.iter().map(|a| a.size()).sum::<usize>();
            if is_too_much(bytes, self.most_bytes) {
                if may_stop && table.keys.len() > 1 {
                    return Ok(true);
                }
                require(2 * bytes, "one group of an aggregate")?;
            }
        }
        Ok(false)
    }

    fn add(&self, table: &mut Table, batch: &RecordBatch, form: Form) -> Result<()> {
        let (keys, mut states): (Vec<_>, &[ArrayRef]) = match form {
            Form::Rows => (self.keys.iter().map(|key| evaluate(key, batch)).try_collect()?, &[]),
            Form::States => {
                let (keys, states) = batch.columns().split_at(self.keys.len());
                (keys.to_vec(), states)
            }
        };
        table.keys.intern(&keys, &mut table.groups)?;
        let (groups, count) = (&table.groups, table.keys.len());
        for (at, accumulator) in table.accumulators.iter_mut().enumerate() {
            if let Some((own, rest)) = states.split_at_checked(self.widths[at]) {
                accumulator.merge_batch(own, groups, count)?;
                states = rest;
            } else {
                let arguments = self.aggregators[at].arguments(batch)?;
                accumulator.update_batch(&arguments, groups, None, count)?;
            }
        }
        Ok(())
    }

    fn states_of(&self, mut table: Table) -> Result<RecordBatch> {
        let count = table.keys.len();
        if count == 0 {
            return Ok(RecordBatch::new_empty(self.states.clone()));
        }
        let mut arrays = table.keys.emit(EmitTo::All)?;
        drop(table.keys);
        for mut accumulator in table.accumulators {
            arrays.extend(accumulator.state(EmitTo::All)?);
        }
        batch_of(&self.states, arrays, count)
    }

    fn results_of(&self, mut table: Table) -> Result<Batches> {
        let count = table.keys.len();
        if count == 0 {
            return Ok(stream::empty().boxed());
        }
        let keys = table.keys.emit(EmitTo::All)?.into_iter().zip(self.result.fields());
        drop(table.keys);
        let mut arrays = keys.map(|(keys, field)| from_key(&keys, field.data_type())).collect_vec();
        for (mut accumulator, aggregator) in table.accumulators.into_iter().zip(&self.aggregators) {
            arrays.push(aggregator.finish(accumulator.evaluate(EmitTo::All)?)?);
        }
        Ok(pieces(batch_of(&self.result, arrays, count)?))
    }
}
