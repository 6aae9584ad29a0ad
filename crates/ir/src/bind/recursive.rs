//! WITH RECURSIVE.

use atoll_scalar::{Result, SqlError, common_type, type_name};
use sqlparser::ast::{self, SetExpr, SetOperator, SetQuantifier};

use super::relation::Relation;
use super::{Binder, referenced_tables, require_width, same_name, unsupported};
use crate::{Moment, Node, Recursive, Scan, Source, View};

impl Binder<'_> {
    pub(super) fn recursive(&mut self, cte: &ast::Cte) -> Result<Relation> {
        let (name, query) = (&cte.alias.name, cte.query.as_ref());
        let is_itself = |parts: &[String]| matches!(parts, [only] if same_name(only, &name.value));
        if !referenced_tables(query).iter().any(|(table, _)| is_itself(table.parts())) {
            return self.query(query);
        }
        if self
            .named
            .iter()
            .any(|(_, defined)| matches!(defined.rel.node(), Node::Scan(scan) if scan.source == Source::LastRound))
        {
            return Err(unsupported("a recursive query inside the recursive part of another").at(name.span));
        }
        let plain =
            query.with.is_none() && query.order_by.is_none() && query.limit_clause.is_none();
        let (
            SetExpr::SetOperation {
                left,
                op: SetOperator::Union,
                set_quantifier: SetQuantifier::All,
                right,
            },
            true,
        ) = (query.body.as_ref(), plain)
        else {
            let message = format!(
                "the recursive query `{}` must be just `first rows UNION ALL further rows`",
                name.value
            );
            return Err(SqlError::new(message).at(name.span));
        };
        let seed = self.body(left)?.aliased(Some(&cte.alias))?;
        let columns = seed.columns();
        let first =
            Relation { rel: seed.rel.select(&columns), fields: seed.fields, order: Vec::new() };

        let scanned =
            columns.iter().map(|column| (column.clone(), column.name().to_string())).collect();
        let last_round = Node::Scan(Scan {
            source: Source::LastRound,
            view: View::At(Moment::After),
            columns: scanned,
        });
        self.named.push((name.value.clone(), Relation { rel: last_round.into(), ..first.clone() }));
        let step = self.body(right);
        self.named.pop();
        let step = step?;

        require_width(columns.len(), step.columns().len()).map_err(|error| error.at(name.span))?;
        let mut items = Vec::new();
        for (column, made) in columns.iter().zip(step.columns()) {
            let types = [column.data_type().clone(), made.data_type().clone()];
            if common_type(&types).map_err(|error| error.at(name.span))? != types[0] {
                let [first, further] =
                    types.map(|data_type| type_name(&data_type, self.session.dialect));
                let message = format!(
                    "`{}` is {first} in the first rows of `{}`, then {further}",
                    column.name(),
                    name.value
                );
                return Err(SqlError::new(message)
                    .at(name.span)
                    .with_help(format!("cast it to {further} from the start")));
            }
            items.push((column.clone(), made.scalar().cast(column.data_type())));
        }
        let recursive = Recursive {
            name: name.value.clone(),
            seed: first.rel.clone(),
            step: step.rel.project(items),
        };
        Ok(Relation { rel: Node::Recursive(recursive).into(), ..first })
    }
}
