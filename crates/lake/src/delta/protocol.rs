//! Table features: which ones can be read, which written, and which a new table needs.

use std::collections::BTreeSet;

use arrow::datatypes::DataType;
use atoll_types::SqlType;

use super::actions::{Metadata, Protocol};
use super::rules::Rules;
use super::schema::mapping_mode;
use crate::column::Column;
use crate::{Error, Location, Result};

const READER_FEATURES: [&str; 11] = [
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "typeWidening",
    "typeWidening-preview",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantType",
    "variantType-preview",
    "variantShredding",
    "variantShredding-preview",
];

/// The features that came before feature lists, each with the writer version that implies it.
const LEGACY_FEATURES: [(&str, i32); 7] = [
    ("appendOnly", 2),
    ("invariants", 2),
    ("checkConstraints", 3),
    ("changeDataFeed", 4),
    ("generatedColumns", 4),
    ("columnMapping", 5),
    ("identityColumns", 6),
];

const CATALOG_MANAGED: [&str; 2] = ["catalogManaged", "catalogOwned-preview"];

/// The further features under which rows can be changed, since the Delta kernel keeps their rules.
const KERNEL_FEATURES: [&str; 6] = [
    CATALOG_MANAGED[0],
    CATALOG_MANAGED[1],
    "clustering",
    "domainMetadata",
    "inCommitTimestamp",
    "rowTracking",
];

/// Properties that ask for one of those, and properties that ask for what no writer here does.
const KERNEL_PROPERTIES: [&str; 2] = ["delta.enableRowTracking", "delta.enableInCommitTimestamps"];
const UNWRITABLE_PROPERTIES: [&str; 2] =
    ["delta.enableIcebergCompatV1", "delta.enableIcebergCompatV2"];

/// Whether a property asks for a way of storing the same rows that has no use here. A table that
/// lacks it does not get it.
pub(crate) fn only_chooses_format(property: &str) -> bool {
    let prefixes = [
        "delta.columnmapping.",
        "delta.enablerowtracking",
        "delta.enableincommittimestamps",
        "delta.checkpointpolicy",
        "delta.feature.",
        "delta.minreaderversion",
        "delta.minwriterversion",
    ];
    prefixes.iter().any(|prefix| property.to_lowercase().starts_with(prefix))
}

pub(super) fn check_readable(
    table: &Location,
    protocol: &Protocol,
    metadata: &Metadata,
    has_catalog: bool,
) -> Result<()> {
    if is_catalog_managed(protocol) && !has_catalog {
        return Err(Error::Invalid(format!(
            "{table} has the Delta feature `catalogManaged`, so only its catalog knows its latest \
             commits; name it through [catalogs] in atoll.toml"
        )));
    }
    if protocol.min_reader_version > 3 {
        return Err(Error::unsupported(
            table,
            format!("Delta reader version {}", protocol.min_reader_version),
        ));
    }
    if let Some(feature) = protocol
        .reader_features
        .iter()
        .flatten()
        .find(|name| !READER_FEATURES.iter().chain(&CATALOG_MANAGED).any(|known| known == name))
    {
        return Err(Error::unsupported(table, format!("the Delta reader feature `{feature}`")));
    }
    if !metadata.format.provider.eq_ignore_ascii_case("parquet") {
        return Err(Error::unsupported(
            table,
            format!("the file format `{}`", metadata.format.provider),
        ));
    }
    Ok(())
}

pub(crate) fn is_catalog_managed(protocol: &Protocol) -> bool {
    protocol.reader_features.iter().flatten().any(|name| CATALOG_MANAGED.contains(&name.as_str()))
}

/// The first thing in a table that only the kernel can keep, if there is any.
pub(crate) fn kernel_feature(protocol: &Protocol, metadata: &Metadata) -> Option<String> {
    let mut features = protocol.writer_features.iter().flatten();
    let feature = features.find(|name| KERNEL_FEATURES.contains(&name.as_str()));
    let property = || KERNEL_PROPERTIES.iter().find(|name| metadata.enables(name));
    (feature.map(|name| format!("the Delta writer feature `{name}`")))
        .or_else(|| property().map(|name| format!("`{name}`")))
}

/// Whether rows can be added and deleted, by a caller that keeps the table's [rules](super::rules).
pub(crate) fn check_editable(
    table: &Location,
    protocol: &Protocol,
    metadata: &Metadata,
) -> Result<()> {
    let legacy = LEGACY_FEATURES.map(|(name, _)| name);
    let is_known =
        |name: &str| [&READER_FEATURES[..], &legacy, &KERNEL_FEATURES].concat().contains(&name);
    let obstacle = if protocol.min_writer_version > 7 {
        format!("Delta writer version {}", protocol.min_writer_version)
    } else if let Some(feature) =
        protocol.writer_features.iter().flatten().find(|name| !is_known(name))
    {
        format!("the Delta writer feature `{feature}`")
    } else if let Some(property) = UNWRITABLE_PROPERTIES.iter().find(|name| metadata.enables(name))
    {
        format!("`{property}` on writing")
    } else {
        return Ok(());
    };
    Err(Error::unsupported(table, obstacle))
}

/// Whether anything at all can be done to it. A legacy feature is no obstacle until the table puts
/// it to use.
pub(crate) fn check_writable(
    table: &Location,
    protocol: &Protocol,
    metadata: &Metadata,
) -> Result<()> {
    check_editable(table, protocol, metadata)?;
    let rules = Rules::of(metadata);
    let obstacle = match kernel_feature(protocol, metadata) {
        Some(feature) => feature,
        None if !rules.checks.is_empty() => "CHECK constraints or invariants".into(),
        None if !rules.generated.is_empty() => "generated columns".into(),
        None if mapping_mode(metadata).is_some() => "column mapping".into(),
        None => return Ok(()),
    };
    let other = "on a write other than INSERT, UPDATE, DELETE or MERGE";
    Err(Error::unsupported(table, format!("{obstacle} {other}")))
}

/// The lowest protocol that serves the table and keeps all that `current` allows.
pub(crate) fn lowest(
    current: Option<&Protocol>,
    metadata: &Metadata,
    columns: &[Column],
) -> Protocol {
    fn holds(columns: &[Column], wanted: &DataType) -> bool {
        columns.iter().any(|column| column.data_type == *wanted || holds(&column.children, wanted))
    }
    let allowed = current.map(features).unwrap_or_default();
    let needs = [
        ("timestampNtz", holds(columns, &SqlType::TimestampNtz.to_arrow())),
        (
            "variantType",
            holds(columns, &SqlType::Variant.to_arrow())
                && !allowed.contains("variantType-preview"),
        ),
        ("deletionVectors", metadata.enables("delta.enableDeletionVectors")),
        ("changeDataFeed", metadata.has_feed()),
        ("appendOnly", metadata.enables("delta.appendOnly")),
    ];
    let needed: BTreeSet<&str> =
        needs.into_iter().filter_map(|(name, is_needed)| is_needed.then_some(name)).collect();
    if let Some(current) = current.filter(|_| needed.is_subset(&allowed)) {
        return current.clone();
    }

    let all = &needed | &allowed;
    let legacy_version = |name: &&str| {
        LEGACY_FEATURES.iter().find(|(known, _)| known == name).map(|(_, version)| *version)
    };
    let versions: Option<Vec<i32>> = all.iter().map(legacy_version).collect();
    match versions.filter(|_| current.is_none_or(|current| current.min_writer_version < 7)) {
        Some(versions) => Protocol {
            min_reader_version: current.map_or(1, |current| current.min_reader_version),
            min_writer_version: versions.into_iter().max().unwrap_or(2),
            reader_features: None,
            writer_features: None,
        },
        None => {
            let for_readers: Vec<String> = all
                .iter()
                .filter(|name| READER_FEATURES.contains(name))
                .map(|&name| name.to_owned())
                .collect();
            Protocol {
                min_reader_version: if for_readers.is_empty() { 1 } else { 3 },
                min_writer_version: 7,
                reader_features: Some(for_readers).filter(|names| !names.is_empty()),
                writer_features: Some(all.into_iter().map(str::to_owned).collect()),
            }
        }
    }
}

/// All that a protocol allows writers to use.
pub(crate) fn features(protocol: &Protocol) -> BTreeSet<&str> {
    if protocol.min_writer_version >= 7 {
        return protocol.writer_features.iter().flatten().map(String::as_str).collect();
    }
    LEGACY_FEATURES
        .iter()
        .filter(|(_, version)| *version <= protocol.min_writer_version)
        .map(|(name, _)| *name)
        .collect()
}
