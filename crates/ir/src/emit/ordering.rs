//! Folds the operators that put rows in an order, windows and top-k, into the SELECT of their
//! input.

use arrow::datatypes::DataType;
use atoll_scalar::{Column, Op, Result, Scalar};

use super::Emitter;
use super::over::{needs_rank, sees_ties};
use super::select::{Atom, Clause, Select, WindowAtom};
use crate::{Rel, SortKey, TopK, Window, WindowFunction, total_order};

impl Emitter<'_> {
    pub(super) fn window(&mut self, window: &Window) -> Result<Select> {
        let Window { input, partition, order, calls } = window;
        let mut select = self.single(input, |select| select.stage == Clause::Rows)?;
        let rank = Column::new("row_position", DataType::Int32);
        if calls.iter().any(|(_, call)| needs_rank(call)) {
            select = self.numbered(select, input.columns(), partition, order, &rank)?;
        }
        let total = total_order(order, partition, input.columns());
        for (column, call) in calls {
            let mut call = call.clone();
            call.args = call.args.iter().map(|arg| select.resolve(arg)).collect();
            let atom = WindowAtom {
                partition: partition.iter().map(|key| select.value(key)).collect(),
                order: select.sort_keys(if sees_ties(&call) { &total } else { order }),
                rank: needs_rank(&call).then(|| select.value(&rank)),
                call,
            };
            let value = self.atom(Atom::Window(Box::new(atom)), column.data_type());
            select.values.insert(column.clone(), value);
        }
        Ok(Select { stage: Clause::Listed, label: "windowed", ..select })
    }

    /// A fresh SELECT of `columns` and of `rank`, which numbers each partition's rows.
    fn numbered(
        &mut self,
        mut select: Select,
        columns: &[Column],
        partition: &[Column],
        order: &[SortKey],
        rank: &Column,
    ) -> Result<Select> {
        let atom = WindowAtom {
            call: WindowFunction::RowNumber.of([], None),
            partition: partition.iter().map(|key| select.value(key)).collect(),
            order: select.sort_keys(&total_order(order, partition, columns)),
            rank: None,
        };
        let number = self.atom(Atom::Window(Box::new(atom)), rank.data_type());
        select.values.insert(rank.clone(), number);
        select.label = "numbered";
        self.reopen(&[select], &[columns, std::slice::from_ref(rank)].concat())
    }

    pub(super) fn top_k(
        &mut self,
        TopK { input, partition, order, offset, limit }: &TopK,
    ) -> Result<Select> {
        if partition.is_empty() {
            let select = self.ordered(input, &total_order(order, partition, input.columns()))?;
            return Ok(Select { limit: *limit, offset: *offset, label: "top_rows", ..select });
        }
        let select = self.single(input, |select| select.stage == Clause::Rows)?;
        let rank = Column::new("row_position", DataType::Int64);
        let mut select = self.numbered(select, input.columns(), partition, order, &rank)?;
        let bound = |op, rows: u64| {
            select.value(&rank).compare(op, Scalar::bigint(rows.try_into().unwrap_or(i64::MAX)))
        };
        let first = (*offset > 0).then(|| bound(Op::Gt, *offset));
        let last = limit.map(|limit| bound(Op::LtEq, offset.saturating_add(limit)));
        select.conditions = first.into_iter().chain(last).collect();
        select.held.clone_from(&select.conditions);
        select.values.remove(&rank);
        Ok(Select { label: "top_rows", ..select })
    }

    pub(super) fn ordered(&mut self, rel: &Rel, order: &[SortKey]) -> Result<Select> {
        let is_in_order = |select: &Select| {
            let wanted = select.sort_keys(order);
            select.order_by.starts_with(&wanted)
        };
        let mut select = self.single(rel, |select| {
            select.stage == Clause::Rows || (select.stage == Clause::Ordered && is_in_order(select))
        })?;
        if select.stage == Clause::Rows {
            select.order_by = select.sort_keys(order);
        }
        Ok(Select { stage: Clause::Ordered, ..select })
    }
}
