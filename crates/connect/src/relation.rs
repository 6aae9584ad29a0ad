//! What Spark is asked to compute.

use arrow::array::RecordBatch;
use arrow::ipc::writer::StreamWriter;

use crate::{Result, proto};

/// Rows that are not computed yet. It holds all that it refers to, so it leaves nothing behind on
/// the server.
#[derive(Clone)]
pub struct Relation(pub(crate) proto::Relation);

/// A column of a projection.
pub struct Item {
    /// A column or a field of one, quoted as in SQL.
    pub source: String,
    /// The type to cast it to, as SQL spells it.
    pub cast: Option<String>,
    pub name: String,
}

impl Relation {
    /// A query over the named relations.
    pub fn sql(text: String, tables: Vec<(String, Relation)>) -> Self {
        let query = proto::Relation { sql: Some(proto::Text { text }), ..Default::default() };
        if tables.is_empty() {
            return Self(query);
        }
        let named = |(alias, table): (String, Relation)| proto::Relation {
            subquery_alias: Some(proto::SubqueryAlias { input: table.boxed(), alias }.into()),
            ..Default::default()
        };
        let references = tables.into_iter().map(named).collect();
        let with_relations =
            Some(proto::WithRelations { root: Some(query.into()), references }.into());
        Self(proto::Relation { with_relations, ..Default::default() })
    }

    /// Exactly these files, with a schema such as `a INT, b STRING`. A path is no pattern, and
    /// names no partition.
    pub fn parquet(paths: Vec<String>, schema: String) -> Self {
        let options = [("recursiveFileLookup".into(), "true".into())].into();
        let escaped =
            |letter: char| r"[]{}*?\".contains(letter).then_some('\\').into_iter().chain([letter]);
        let paths = paths.iter().map(|path| path.chars().flat_map(escaped).collect()).collect();
        let data_source =
            Some(proto::DataSource { format: "parquet".into(), schema, options, paths });
        Self(proto::Relation { read: Some(proto::Read { data_source }), ..Default::default() })
    }

    /// A few rows, which travel with the request.
    pub fn local(rows: &RecordBatch) -> Result<Self> {
        let mut writer = StreamWriter::try_new(Vec::new(), &rows.schema())?;
        writer.write(rows)?;
        let local_relation = Some(proto::LocalRelation { data: writer.into_inner()? });
        Ok(Self(proto::Relation { local_relation, ..Default::default() }))
    }

    pub fn select(self, items: impl IntoIterator<Item = Item>) -> Self {
        let expression = |Item { source, cast, name }| {
            let mut value = attribute(source);
            if let Some(type_str) = cast {
                let cast = Some(proto::Cast { expr: Some(value.into()), type_str }.into());
                value = proto::Expression { cast, ..Default::default() };
            }
            let alias = Some(proto::Alias { expr: Some(value.into()), name: vec![name] }.into());
            proto::Expression { alias, ..Default::default() }
        };
        let project = proto::Project {
            input: self.boxed(),
            expressions: items.into_iter().map(expression).collect(),
        };
        Self(proto::Relation { project: Some(project.into()), ..Default::default() })
    }

    /// Sorted by these quoted columns: as a whole, or else within each task.
    pub fn sorted(self, columns: Vec<String>, as_a_whole: bool) -> Self {
        if columns.is_empty() {
            return self;
        }
        let key = |column| proto::SortOrder {
            child: Some(attribute(column)),
            direction: proto::SORT_DIRECTION_ASCENDING,
            null_ordering: proto::SORT_NULLS_FIRST,
        };
        let order = columns.into_iter().map(key).collect();
        let sort = proto::Sort { input: self.boxed(), order, is_global: Some(as_a_whole) };
        Self(proto::Relation { sort: Some(sort.into()), ..Default::default() })
    }

    /// In at most so many tasks.
    pub fn coalesced(self, tasks: u16) -> Self {
        let coalesce = proto::Repartition {
            input: self.boxed(),
            num_partitions: tasks.into(),
            shuffle: Some(false),
        };
        Self(proto::Relation { repartition: Some(coalesce.into()), ..Default::default() })
    }

    fn boxed(self) -> Option<Box<proto::Relation>> {
        Some(self.0.into())
    }
}

fn attribute(text: String) -> proto::Expression {
    proto::Expression { unresolved_attribute: Some(proto::Text { text }), ..Default::default() }
}
