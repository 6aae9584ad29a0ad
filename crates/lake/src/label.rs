//! What a data file calls a column: a name, and perhaps a field id.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use serde::{Deserialize, Serialize};

/// In JSON, a list of these is one of Iceberg's name mappings.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Label {
    #[serde(rename = "field-id")]
    pub id: Option<i64>,
    names: [String; 1],
    /// Those of the column's [children](crate::column::Column::children), in order.
    #[serde(rename = "fields", default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<Label>,
}

impl Label {
    pub(crate) fn new(name: &str, id: Option<i64>, parts: Vec<Self>) -> Self {
        Self { id, names: [name.into()], parts }
    }

    pub(crate) fn name(&self) -> &str {
        &self.names[0]
    }

    /// The field under this label, and its parts under theirs.
    pub(crate) fn put_on(&self, field: &Field) -> Field {
        let each = |fields: &Fields| -> Fields {
            fields.iter().zip(&self.parts).map(|(field, label)| label.put_on(field)).collect()
        };
        let data_type = match (field.data_type(), &self.parts[..]) {
            (DataType::Struct(fields), [_, ..]) => DataType::Struct(each(fields)),
            (DataType::List(element), [label]) => DataType::List(label.put_on(element).into()),
            (DataType::Map(pair, sorted), _) if let DataType::Struct(fields) = pair.data_type() => {
                let pair = Field::clone(pair).with_data_type(DataType::Struct(each(fields)));
                DataType::Map(Arc::new(pair), *sorted)
            }
            (other, _) => other.clone(),
        };
        let mut labelled = field.clone().with_name(self.name()).with_data_type(data_type);
        let id = self.id.map(|id| (PARQUET_FIELD_ID_META_KEY.to_owned(), id.to_string()));
        labelled.metadata_mut().extend(id);
        labelled
    }
}
