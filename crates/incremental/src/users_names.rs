//! What the user calls a column of a plan: the name that it has in the result, or else the
//! expression that it is. A plan's own labels are only those of some column that it came from.

use std::collections::HashMap;

use atoll_ir::{Column, Dialect, Node, Query, Rel, Scalar};
use itertools::Itertools;

pub(crate) struct UsersNames {
    in_result: HashMap<Column, String>,
    values: HashMap<Column, Scalar>,
    /// The array of each column that `explode` makes.
    arrays: HashMap<Column, Scalar>,
}

impl UsersNames {
    /// `stage` may have columns that the query's own plan lacks.
    pub(crate) fn of(query: &Query, stage: &Rel) -> Self {
        let (mut values, mut arrays) = (HashMap::new(), HashMap::new());
        for rel in stage.nodes().iter().chain(&query.rel.nodes()) {
            match rel.node() {
                Node::Project { items, .. } => values.extend(
                    items.iter().filter(|(own, value)| value.as_column() != Some(own)).cloned(),
                ),
                Node::Unnest(unnest) => {
                    _ = arrays.insert(unnest.element.clone(), unnest.array.clone())
                }
                _ => {}
            }
        }
        let mut in_result = HashMap::new();
        for (name, column) in query.outputs.iter().rev() {
            let renamed = |column: &&Column| values.get(*column)?.as_column();
            let aliases = std::iter::successors(Some(column), renamed).take(values.len() + 1);
            in_result.extend(aliases.map(|alias| (alias.clone(), name.clone())));
        }
        Self { in_result, values, arrays }
    }

    pub(crate) fn of_column(&self, column: &Column) -> String {
        match (self.in_result.get(column), self.values.get(column), self.arrays.get(column)) {
            (Some(name), ..) => name.clone(),
            (_, Some(value), _) => self.of_value(value),
            (.., Some(array)) => format!("element of {}", self.of_value(array)),
            _ => column.name().into(),
        }
    }

    fn of_value(&self, value: &Scalar) -> String {
        let mut leaf = |leaf: &Scalar| leaf.as_column().map_or("now()", Column::name).to_owned();
        atoll_scalar::render(value, Dialect::Spark, &mut leaf)
            .unwrap_or_else(|_| value.columns().iter().map(Column::name).join(", "))
    }
}
