//! The file that describes one of Spark's declarative pipelines. What `atoll.toml` sets comes first.

use std::collections::BTreeMap;
use std::path::Path;

use atoll_ir::SqlError;
use serde::Deserialize;
use serde::de::IgnoredAny;
use sqlparser::tokenizer::{Location, Span};

use crate::{Problem, read_text};

const NAMES: [&str; 2] = ["spark-pipeline.yml", "spark-pipeline.yaml"];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct SparkPipeline {
    pub(super) catalog: Option<String>,
    #[serde(alias = "schema")]
    pub(super) database: Option<String>,
    pub(super) configuration: BTreeMap<String, String>,
    libraries: Vec<Library>,
    #[serde(rename = "name")]
    _name: IgnoredAny,
    /// Where Spark keeps its checkpoints. Atoll keeps progress with each table.
    #[serde(rename = "storage")]
    _storage: IgnoredAny,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Library {
    glob: Glob,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Glob {
    include: String,
}

impl SparkPipeline {
    /// An empty one, if the folder has no such file.
    pub(super) fn read(root: &Path) -> Result<Self, Problem> {
        let Some(name) = NAMES.into_iter().find(|name| root.join(name).exists()) else {
            return Ok(Self::default());
        };
        let text = read_text(&root.join(name), name)?;
        serde_saphyr::from_str(&text).map_err(|error| {
            let place = error.location().map(|at| Location::new(at.line(), at.column()));
            let span = place.map_or(Span::empty(), |at| Span::new(at, at));
            Problem::in_text(
                SqlError::new(error.without_snippet().to_string()).at(span),
                name,
                &text,
            )
        })
    }

    pub(super) fn patterns(&self) -> impl Iterator<Item = String> {
        self.libraries.iter().map(|library| library.glob.include.clone())
    }
}
