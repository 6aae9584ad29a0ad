//! The tables that a query may name: those of the request's `schema`, or else those that clients
//! have declared to the service and those of the project.

use atoll_ir::{
    Catalog, Declaration, Dialect, Entry, Schemas, Session, SqlError, TableName, bind_query,
    parse_declarations, parse_schema, referenced_tables,
};
use atoll_pipeline::Project;
use indexmap::IndexMap;
use sqlparser::ast;

use crate::recent::Recent;
use crate::{Failure, Field};

/// Of the statements' text. Their syntax trees take some tens of times that.
const DECLARED_BYTES: usize = 8 << 20;

/// What Coral's clients have made with `catalog-ops`.
pub(crate) struct Declared(Recent<TableName, Entry>);

#[derive(Clone, Copy, Default)]
pub(crate) struct Known<'a> {
    pub(crate) schema: Option<&'a str>,
    pub(crate) declared: Option<&'a Declared>,
    pub(crate) project: Option<&'a Project>,
}

/// The first that has a name answers for it.
pub(crate) struct Layers(Vec<Box<dyn Catalog + Send + Sync>>);

impl Default for Declared {
    fn default() -> Self {
        Self(Recent::new(DECLARED_BYTES))
    }
}

impl Declared {
    /// Runs `CREATE` statements in turn. A name that is taken is declared anew.
    pub(crate) async fn declare(
        &self,
        text: &str,
        project: Option<&Project>,
    ) -> Result<(), Failure> {
        let blame = |error| Field::Query.blame(error);
        let declarations = parse_declarations(text, Dialect::Hive).map_err(blame)?;
        let share = text.len() / declarations.len().max(1);
        for Declaration { name, entry, if_not_exists, .. } in declarations {
            if let Entry::View { query, columns, dialect } = &entry {
                let catalog = Known { schema: None, declared: Some(self), project }
                    .catalog(query, *dialect)
                    .await?;
                let bound = bind_query(query, &Session::new(*dialect), &catalog).map_err(blame)?;
                if !columns.is_empty() {
                    bound.renamed(columns).map_err(blame)?;
                }
            }
            if !(if_not_exists && self.get(&name).is_some()) {
                self.0.insert(in_metastore(&name), entry, share);
            }
        }
        Ok(())
    }

    /// A table keeps the name that it is asked for by, since the caller's engine knows it by that.
    fn get(&self, name: &TableName) -> Option<Entry> {
        Some(match self.0.get(&in_metastore(name))? {
            Entry::Table { schema, .. } => Entry::Table { name: name.clone(), schema },
            other => other,
        })
    }
}

/// As in Hive's metastore, `t`, `default.t` and Trino's `hive.default.t` are one table.
fn in_metastore(name: &TableName) -> TableName {
    match name.parts() {
        [table] => TableName::new(["default", table]),
        [catalog, database, table] if catalog.eq_ignore_ascii_case("hive") => {
            TableName::new([database, table])
        }
        _ => name.clone(),
    }
}

impl Known<'_> {
    pub(crate) async fn catalog(
        self,
        query: &ast::Query,
        dialect: Dialect,
    ) -> Result<Layers, Failure> {
        if let Some(schema) = self.schema {
            let schemas =
                parse_schema(schema, dialect).map_err(|error| Field::Schema.blame(error))?;
            return Ok(Layers(vec![Box::new(schemas)]));
        }
        let (mut declared, mut others) = (IndexMap::new(), Vec::new());
        let mut wanted = referenced_tables(query);
        while let Some((name, _)) = wanted.pop() {
            match self.declared.and_then(|all| all.get(&name)) {
                Some(_) if declared.contains_key(&name) => {}
                Some(entry) => {
                    if let Entry::View { query, .. } = &entry {
                        wanted.extend(referenced_tables(query));
                    }
                    declared.insert(name, entry);
                }
                None => others.push(name),
            }
        }
        let mut layers = Layers(vec![Box::new(Schemas::from_iter(declared))]);
        if let Some(project) = self.project {
            layers.0.push(Box::new(project.catalog(others).await));
        }
        Ok(layers)
    }
}

impl Catalog for Layers {
    fn lookup(&self, name: &TableName) -> Result<Option<Entry>, SqlError> {
        self.0.iter().find_map(|layer| layer.lookup(name).transpose()).transpose()
    }

    fn names(&self) -> Vec<String> {
        self.0.iter().flat_map(|layer| layer.names()).collect()
    }
}
