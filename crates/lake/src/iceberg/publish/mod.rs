//! Iceberg metadata for a Delta table's own data files, so that Iceberg's readers can read it.
//!
//! The Delta log stays the truth. Each of its versions is followed by an Iceberg snapshot that
//! lists all of that version's files, so the snapshot is right whatever became of earlier ones. A
//! crash between the two leaves Iceberg's readers the version before, until the next call catches
//! up.
//!
//! | Module | Job |
//! |---|---|
//! | `in_folder`, `in_catalog` | the two places where metadata is made the current one |
//! | `next` | the metadata that follows the last |
//! | `manifests`, `layout`, `puffin` | a snapshot's files |
//! | `ids`, `schema` | the table's columns |

mod ids;
mod in_catalog;
mod in_folder;
mod layout;
mod manifests;
mod next;
mod puffin;
mod schema;

use std::collections::BTreeMap;

use serde_json::Value as Json;

pub(crate) use self::ids::FieldIds;
pub(crate) use self::in_catalog::is_of;
use self::schema::Shape;
use crate::column::Columns;
use crate::delta::DeltaSnapshot;
use crate::delta::actions::Metadata;
use crate::{Error, Result};

/// The table property that asks for it.
pub const ICEBERG_PROPERTY: &str = "atoll.iceberg";

/// The property of a table that was made under a name in a catalog: `delta` or `iceberg`, as the
/// catalog has it. A table gets it when it is made, or never.
pub const CATALOG_PROPERTY: &str = "atoll.catalog";

/// Iceberg's own name for the property that chooses its format version.
const FORMAT_VERSION: &str = "format-version";

fn has(properties: &BTreeMap<String, String>, name: &str, value: &str) -> bool {
    properties
        .iter()
        .any(|(own, set)| own.eq_ignore_ascii_case(name) && set.eq_ignore_ascii_case(value))
}

fn asks(properties: &BTreeMap<String, String>) -> bool {
    has(properties, ICEBERG_PROPERTY, "true") || has(properties, CATALOG_PROPERTY, "iceberg")
}

fn format_of(properties: &BTreeMap<String, String>) -> u64 {
    if has(properties, FORMAT_VERSION, "3") { 3 } else { 2 }
}

/// Whether a table with these properties could have them. Iceberg has them from format 3 on.
pub fn allows_deletion_vectors(properties: &BTreeMap<String, String>) -> bool {
    !asks(properties) || format_of(properties) >= 3
}

pub(crate) fn is_iceberg(metadata: &Metadata) -> bool {
    asks(&metadata.configuration)
}

/// Whether its Iceberg metadata is kept without a catalog.
pub(crate) fn is_in_folder(metadata: &Metadata) -> bool {
    metadata.enables(ICEBERG_PROPERTY) && !has(&metadata.configuration, CATALOG_PROPERTY, "iceberg")
}

/// Gives a table's new definition the properties that Atoll keeps for it, whatever was declared.
pub(crate) fn carry_over(base: Option<&DeltaSnapshot>, metadata: &mut Metadata, columns: &Columns) {
    let (new, mut ids) = (&mut metadata.configuration, Some(FieldIds::fresh(columns, 1)));
    new.remove(ids::PROPERTY);
    if let Some(DeltaSnapshot { metadata: old, description, .. }) = base {
        new.remove(CATALOG_PROPERTY);
        new.extend(
            old.property(CATALOG_PROPERTY).map(|format| (CATALOG_PROPERTY.into(), format.into())),
        );
        match FieldIds::of(old, &description.columns) {
            Some(old) => ids = Some(old.evolved(&description.columns.all, columns)),
            // One that has done without them is not redefined just to get them.
            None if is_iceberg(old) && old.schema_string == metadata.schema_string => ids = None,
            None => {}
        }
    }
    let ids = ids.filter(|_| asks(new)).and_then(|ids| serde_json::to_string(&ids).ok());
    new.extend(ids.map(|ids| (ids::PROPERTY.into(), ids)));
}

/// Fails if the table asks for Iceberg metadata that it cannot have.
pub(crate) fn check(metadata: &Metadata, columns: &Columns) -> Result<()> {
    if !is_iceberg(metadata) {
        return Ok(());
    }
    if metadata.enables("delta.enableDeletionVectors")
        && !allows_deletion_vectors(&metadata.configuration)
    {
        return Err(Error::Invalid(
            "an Iceberg table can have deletion vectors only with the property 'format-version' = '3'".into(),
        ));
    }
    let (ids, nothing) = (FieldIds::fresh(columns, 1), &Json::Null);
    Shape::new(columns, &metadata.partition_columns, ids, nothing, nothing).map(drop)
}
