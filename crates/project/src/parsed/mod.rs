//! A project as it is written: its settings, and what its files define. Nothing here opens a table.

mod bounds;
pub(crate) mod graph;
pub(crate) mod select;
mod way_on;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use atoll_ir::{Dialect, Session, TableName};
use atoll_lake::{Catalog, HIDDEN_FOLDER, Indexes, Location, TableHandle};
use atoll_statements::Scope;
use atoll_types::datetime::Zone;
use indexmap::IndexMap;

use self::bounds::Bounds;
use crate::config::Config;
use crate::definition::Definitions;
use crate::file::MODELS;
use crate::gather::define_all;
use crate::jobs::Jobs;
use crate::{Definition, EngineConfig, File, Problem, event_log_location, file};

/// What `atoll.toml` and the model files say. Cheap to clone.
#[derive(Clone)]
pub struct ParsedProject {
    config: Arc<Config>,
    /// Each after those that it reads.
    definitions: Arc<Definitions>,
    /// For each definition, the positions of those that name it.
    readers: Arc<[Vec<usize>]>,
    /// That of `atoll.toml`, unless a statement has set another.
    time_zone: Zone,
    scope: Scope,
    /// Set once it is [confined](Self::confined).
    bounds: Option<Arc<Bounds>>,
}

impl ParsedProject {
    /// Reads a project. `vars` override those of `atoll.toml`. A mistake in a model file is not an
    /// error here: it is kept, and fails that model when it is run.
    pub fn open(
        root: &Path,
        vars: &[(String, String)],
        target: Option<&str>,
    ) -> Result<Self, Problem> {
        let unusable = |why: String| {
            Problem::new(format!("cannot open the project {}: {why}", root.display()))
        };
        let root = root.canonicalize().map_err(|error| unusable(error.to_string()))?;
        if !root.is_dir() {
            return Err(unusable("it is not a folder".into()));
        }
        let config = Config::read(&root, vars, target)?;
        let (vars, paths) = (Arc::new(config.vars.clone()), file::discover(&root, &config.models)?);
        let of_kind =
            |extension| paths.iter().filter(move |path| file::has_extension(path, extension));
        let files = of_kind("sql").map(|path| File::read(&root, path, &vars));
        let files: Vec<_> = files.map(|(file, problem)| (Arc::new(file), problem)).collect();
        let (definitions, scope) = define_all(&files, &config);
        let mut definitions = graph::sorted(definitions);

        let in_python =
            of_kind("py").filter(|path| !path.starts_with(root.join(MODELS))).map(|path| {
                let path = path.strip_prefix(&root).unwrap_or(path).display();
                format!("{path} is left out, since Atoll runs no Python")
            });
        let mut warnings: Vec<_> = config.warnings.iter().cloned().chain(in_python).collect();
        // Only a model has a report to bear them.
        for definition in definitions.values_mut() {
            warnings.append(&mut definition.warnings);
            if !definition.is_view() {
                definition.warnings = std::mem::take(&mut warnings);
            }
        }
        let readers = graph::readers(&definitions);
        Ok(Self {
            time_zone: config.time_zone,
            config: config.into(),
            definitions: definitions.into(),
            readers: readers.into(),
            scope,
            bounds: None,
        })
    }

    /// The same models, to be built in another warehouse from other sources.
    pub fn relocated(&self, warehouse: Location, tables: HashMap<TableName, Location>) -> Self {
        Self {
            config: Arc::new(Config { warehouse, tables, ..Config::clone(&self.config) }),
            ..self.clone()
        }
    }

    /// With more definitions, or others of the same names: the views of the warehouse, and what
    /// statements define. Those that it had keep their positions, so that a selection stays what it
    /// was.
    pub fn with(&self, more: impl IntoIterator<Item = Definition>) -> Self {
        let mut definitions = Definitions::clone(&self.definitions);
        definitions
            .extend(more.into_iter().map(|definition| (definition.name.clone(), definition)));
        let mut definitions = graph::sorted(definitions);
        definitions.sort_by_cached_key(|name, _| {
            self.definitions.get_index_of(name).unwrap_or(usize::MAX)
        });
        Self {
            readers: graph::readers(&definitions).into(),
            definitions: definitions.into(),
            ..self.clone()
        }
    }

    /// Like [`Self::with`], for more models. All is put in order anew, so no selection carries over.
    pub fn including(&self, more: impl IntoIterator<Item = Definition>) -> Self {
        let mut definitions = Definitions::clone(&self.definitions);
        for definition in more {
            definitions.entry(definition.name.clone()).or_insert(definition);
        }
        let definitions = graph::sorted(definitions);
        Self {
            readers: graph::readers(&definitions).into(),
            definitions: definitions.into(),
            ..self.clone()
        }
    }

    /// What the names in its SQL stand for, until a `USE`.
    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    pub fn session(&self) -> Session {
        Session::new(self.dialect()).in_zone(self.time_zone)
    }

    /// The same project after `SET TIME ZONE`. None is the zone of `atoll.toml`.
    pub fn in_zone(&self, time_zone: Option<Zone>) -> Self {
        Self { time_zone: time_zone.unwrap_or(self.config.time_zone), ..self.clone() }
    }

    pub fn dialect(&self) -> Dialect {
        self.config.dialect
    }

    pub fn engine_config(&self) -> &EngineConfig {
        &self.config.engine
    }

    pub fn keeps_event_log(&self) -> bool {
        self.config.event_log
    }

    pub fn allows_deletion_vectors(&self) -> bool {
        self.config.deletion_vectors
    }

    /// Indexes are always on a local disk: in the warehouse if that is, and else in the user's
    /// cache.
    pub fn indexes(&self) -> Indexes {
        let in_warehouse =
            || Some(self.warehouse().local_path()?.join(HIDDEN_FOLDER).join("indexes"));
        let in_cache =
            || dirs::cache_dir().unwrap_or_else(std::env::temp_dir).join("atoll/indexes");
        let folder =
            self.config.index_folder.clone().or_else(in_warehouse).unwrap_or_else(in_cache);
        Indexes::new(folder, self.config.index_budget)
    }

    pub fn event_log(&self) -> TableHandle {
        TableHandle::at(&event_log_location(self.warehouse()))
    }

    pub fn warehouse(&self) -> &Location {
        &self.config.warehouse
    }

    /// The sources that `atoll.toml` places outside the warehouse.
    pub fn listed_tables(&self) -> &HashMap<TableName, Location> {
        &self.config.tables
    }

    /// A file of SQL, which is a template as model files are.
    pub fn rendered(&self, path: &str) -> Result<File, Problem> {
        let (file, problem) =
            File::read(self.root(), &self.root().join(path), &Arc::new(self.config.vars.clone()));
        problem.map_or(Ok(file), Err)
    }

    pub fn jobs(&self) -> &Jobs {
        &self.config.jobs
    }

    pub fn root(&self) -> &Path {
        &self.config.root
    }

    /// The configured catalog of this name, with the name as it is spelled there.
    pub fn catalog_named(&self, name: &str) -> Option<(&String, &Catalog)> {
        self.config.catalogs.iter().find(|(known, _)| atoll_statements::same_name(known, name))
    }

    pub fn definitions(&self) -> &IndexMap<TableName, Definition> {
        &self.definitions
    }
}
