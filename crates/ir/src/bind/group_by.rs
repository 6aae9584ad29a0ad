//! The keys and grouping sets of a GROUP BY.

use atoll_scalar::{Result, Scalar, SqlError};
use itertools::Itertools;
use sqlparser::ast::{Expr, GroupByWithModifier, Spanned};

use super::unsupported;

const MOST_GROUPING_SETS: usize = 4096;

#[derive(Default)]
pub(super) struct GroupBy {
    pub(super) keys: Vec<Scalar>,
    /// For each grouping set, the positions of its keys. None without ROLLUP, CUBE or GROUPING
    /// SETS.
    pub(super) sets: Option<Vec<Vec<usize>>>,
    /// Whether a set without keys has its row even if there is no input, as in Trino.
    pub(super) totals_nothing: bool,
}

impl GroupBy {
    pub(super) fn bind(
        items: &[Expr],
        modifiers: &[GroupByWithModifier],
        bind: &mut dyn FnMut(&Expr) -> Result<Scalar>,
    ) -> Result<Self> {
        let is_sets =
            |item: &Expr| matches!(item, Expr::Rollup(_) | Expr::Cube(_) | Expr::GroupingSets(_));
        let has_sets = !modifiers.is_empty() || items.iter().any(is_sets);
        let mut group_by = Self { sets: has_sets.then(Vec::new), ..Self::default() };
        let singly = || items.iter().map(|item| vec![item.clone()]).collect();
        let items = match modifiers {
            [] => items.to_vec(),
            [GroupByWithModifier::Rollup] => vec![Expr::Rollup(singly())],
            [GroupByWithModifier::Cube] => vec![Expr::Cube(singly())],
            [GroupByWithModifier::GroupingSets(sets)] => {
                group_by.positions(items, bind)?;
                vec![sets.clone()]
            }
            [.., other] => return Err(unsupported(other)),
        };
        let mut sets = vec![Vec::new()];
        for item in &items {
            let choices = group_by.sets_of(item, bind)?;
            if sets.len() * choices.len() > MOST_GROUPING_SETS {
                return Err(too_many_sets().at(item.span()));
            }
            sets = sets
                .iter()
                .cartesian_product(&choices)
                .map(|(a, b)| [a.as_slice(), b].concat())
                .collect();
        }
        group_by.sets = has_sets.then_some(sets);
        Ok(group_by)
    }

    fn sets_of(
        &mut self,
        item: &Expr,
        bind: &mut dyn FnMut(&Expr) -> Result<Scalar>,
    ) -> Result<Vec<Vec<usize>>> {
        let (Expr::Rollup(parts) | Expr::Cube(parts) | Expr::GroupingSets(parts)) = item else {
            let keys = if let Expr::Tuple(keys) = item {
                keys.as_slice()
            } else {
                std::slice::from_ref(item)
            };
            return Ok(vec![self.positions(keys, bind)?]);
        };
        if let Expr::GroupingSets(_) = item {
            let mut sets = Vec::new();
            for part in parts {
                match part.as_slice() {
                    [nested] => sets.extend(self.sets_of(nested, bind)?),
                    keys => sets.push(self.positions(keys, bind)?),
                }
                if sets.len() > MOST_GROUPING_SETS {
                    return Err(too_many_sets().at(item.span()));
                }
            }
            return Ok(sets);
        }
        let parts =
            parts.iter().map(|part| self.positions(part, bind)).collect::<Result<Vec<_>>>()?;
        Ok(match item {
            Expr::Rollup(_) => {
                (0..=parts.len()).rev().map(|length| parts[..length].concat()).collect()
            }
            _ => parts
                .into_iter()
                .powerset()
                .take(MOST_GROUPING_SETS + 1)
                .map(|set| set.concat())
                .collect(),
        })
    }

    fn positions(
        &mut self,
        keys: &[Expr],
        bind: &mut dyn FnMut(&Expr) -> Result<Scalar>,
    ) -> Result<Vec<usize>> {
        keys.iter().map(|key| Ok(self.add(bind(key)?))).collect()
    }

    /// In grouping sets, `a + b` and `b + a` must be one key, since a set that lacks a key makes it
    /// NULL.
    pub(super) fn position(&self, key: &Scalar) -> Option<usize> {
        self.keys.iter().position(|known| {
            if self.sets.is_some() { known.is_equivalent(key) } else { known == key }
        })
    }

    pub(super) fn add(&mut self, key: Scalar) -> usize {
        self.position(&key).unwrap_or_else(|| {
            self.keys.push(key);
            self.keys.len() - 1
        })
    }
}

fn too_many_sets() -> SqlError {
    SqlError::new(format!("GROUP BY has more than {MOST_GROUPING_SETS} grouping sets"))
}
