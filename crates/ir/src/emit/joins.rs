//! Folds a join into the SELECT of its left input. Semi and anti joins become EXISTS.

use arrow::datatypes::DataType;
use atoll_scalar::{Result, Scalar};

use super::Emitter;
use super::select::{Atom, Clause, FromSource, Joining, Select};
use crate::{Join, JoinKind};

fn is_open(select: &Select) -> bool {
    select.stage == Clause::Rows && !select.from.is_empty()
}

/// Whether a side's values still hold on a row that an outer join pads: a constant would not turn
/// NULL.
fn can_be_padded(select: &Select) -> bool {
    is_open(select) && !select.computes() && select.subqueries.is_empty()
}

impl Emitter<'_> {
    pub(super) fn join(&mut self, join: &Join) -> Result<Select> {
        let (left, right, joining) = match &join.kind {
            JoinKind::Inner => {
                let left = self.single(&join.left, is_open)?;
                let right = self.single(&join.right, |s| {
                    is_open(s) && (s.from.len() == 1 || left.from.len() == 1)
                })?;
                if right.from.len() == 1 {
                    (left, right, Joining::Inner)
                } else {
                    (right, left, Joining::Inner)
                }
            }
            JoinKind::Left => {
                let left = self.single(&join.left, is_open)?;
                (
                    left,
                    self.single(&join.right, |s| can_be_padded(s) && s.from.len() == 1)?,
                    Joining::Left,
                )
            }
            JoinKind::Full => {
                let is_whole = |s: &Select| can_be_padded(s) && s.conditions.is_empty();
                let left = self.single(&join.left, is_whole)?;
                (
                    left,
                    self.single(&join.right, |s| is_whole(s) && s.from.len() == 1)?,
                    Joining::Full,
                )
            }
            JoinKind::Semi | JoinKind::Anti | JoinKind::Mark(_) => return self.exists(join),
        };
        Ok(merge(left, right, joining, &join.conditions))
    }

    fn exists(&mut self, join: &Join) -> Result<Select> {
        let mut outer = self.single(&join.left, is_open)?;
        let mut inner =
            self.single(&join.right, |s| is_open(s) && s.subqueries.is_empty() && !s.has_test())?;
        let conditions: Vec<Scalar> =
            join.conditions.iter().map(|c| inner.resolve(&outer.resolve(c))).collect();
        inner.conditions.extend(conditions);
        if let JoinKind::Mark(mark) = &join.kind {
            // Spark fails on a correlated EXISTS in the select list over a union.
            let source = self.add_source(&mut outer, FromSource::Test(Box::new(inner)));
            let found =
                self.atom(Atom::Field { source, name: "found".to_owned() }, &DataType::Boolean);
            outer.values.insert(mark.clone(), found);
            return Ok(Select { label: "marked", ..outer });
        }
        let is_semi = join.kind == JoinKind::Semi;
        outer.subqueries.push((is_semi, inner));
        Ok(Select { label: if is_semi { "matching" } else { "unmatched" }, ..outer })
    }
}

/// Adds the one source of `right` to the FROM of `left`.
fn merge(mut left: Select, mut right: Select, joining: Joining, conditions: &[Scalar]) -> Select {
    left.values.extend(right.values);
    let mut item = right.from.remove(0);
    item.join = joining;
    item.on = conditions.iter().map(|condition| left.resolve(condition)).collect();
    if joining == Joining::Inner {
        left.conditions.extend(right.conditions);
        left.held.extend(right.held);
        left.subqueries.extend(right.subqueries);
    } else {
        item.on.extend(right.conditions);
    }
    left.from.push(item);
    Select { label: "joined", ..left }
}
