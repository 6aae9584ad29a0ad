//! A plan that takes only some fields out of a source's struct, as if those were columns:
//!
//! ```text
//! Project address.city                      Project `address.1:city`
//!   Scan (address STRUCT<street, city>)  ⇒    Scan (`address.1:city` STRING)
//! ```
//!
//! Such a plan is hashed and never run. Its fingerprint stays the same when the struct gains a field
//! after those that are read, and so the model's tables stay too.

use arrow::datatypes::DataType;
use atoll_ir::{Column, Node, Op, Rel, Scalar, Scan, Source, passed};
use recursive::recursive;

pub(super) fn as_columns(plan: &Rel) -> Rel {
    let nodes = plan.nodes();
    let scanned = nodes
        .iter()
        .filter(|rel| matches!(rel.node(), Node::Scan(Scan { source: Source::Table(_), .. })));
    let structs = scanned
        .flat_map(|scan| scan.columns())
        .filter(|column| matches!(column.data_type(), DataType::Struct(_)));
    structs.fold(plan.clone(), |plan, column| with_fields_of(&plan, column).unwrap_or(plan))
}

/// None if the struct itself is needed.
fn with_fields_of(plan: &Rel, column: &Column) -> Option<Rel> {
    let mut fields: Vec<(Scalar, Column)> = Vec::new();
    for rel in plan.nodes() {
        let only_passes = matches!(
            rel.node(),
            Node::Scan(_)
                | Node::Filter { .. }
                | Node::Project { .. }
                | Node::Join(_)
                | Node::Unnest(_)
        );
        if rel.columns().contains(column) && (!only_passes || rel == *plan) {
            return None;
        }
        let read = match rel.node() {
            Node::Project { items, .. } => {
                items.iter().filter(|(own, _)| own != column).map(|(_, value)| value).collect()
            }
            _ => rel.scalars(),
        };
        for scalar in read {
            let rest = scalar.replace(&mut |part| {
                let path = path_within(column, part).filter(|_| part.as_column().is_none())?;
                if fields.iter().all(|(known, _)| known != part) {
                    fields.push((part.clone(), Column::new(path, part.data_type())));
                }
                Some(Scalar::boolean(true))
            });
            (!rest.columns().contains(column)).then_some(())?;
        }
    }
    let columns: Vec<_> = fields.iter().map(|(_, field)| field.clone()).collect();
    let field_for = |part: &Scalar| {
        fields.iter().find(|(known, _)| known == part).map(|(_, field)| field.scalar())
    };
    Some(plan.transform(&mut |rel| {
        let rel = rel.map_scalars(&mut |scalar| scalar.replace(&mut { field_for }));
        match rel.node() {
            Node::Scan(scan)
                if let Some(at) = rel.columns().iter().position(|own| own == column) =>
            {
                let (mut scan, name) = (scan.clone(), &scan.columns[at].1);
                scan.columns.splice(
                    at..=at,
                    columns.iter().map(|field| (field.clone(), format!("{name}{}", field.name()))),
                );
                Node::Scan(scan).into()
            }
            Node::Project { input, items } if rel.columns().contains(column) => input.project(
                items.iter().filter(|(own, _)| own != column).cloned().chain(passed(&columns)),
            ),
            _ => rel,
        }
    }))
}

/// The position and the name of each field on the way from the column to this part of it.
#[recursive]
fn path_within(column: &Column, part: &Scalar) -> Option<String> {
    match (part.op(), part.args()) {
        (Some(Op::Field(at)), [outer]) if let DataType::Struct(fields) = outer.data_type() => {
            Some(format!("{}.{at}:{}", path_within(column, outer)?, fields[at].name()))
        }
        _ => (part.as_column() == Some(column)).then(String::new),
    }
}
