//! Where SQL may reach. All text that becomes a [`Location`] passes through here.
//!
//! Whoever runs `atoll` may name any file that they can read. A request to the service may not, so
//! it runs in a confined project, whose bounds are what its owner wrote down: the warehouse,
//! `[tables]`, and the paths and topics in model files.

use std::collections::HashSet;
use std::sync::Arc;

use atoll_ingest::Landing;
use atoll_ir::{SqlError, TableName};
use atoll_lake::Location;
use atoll_statements::{FeedKind, FileFeed};

use super::ParsedProject;

pub(super) struct Bounds {
    /// All that lies in these may be named.
    folders: Vec<Location>,
    /// The paths and patterns of model files, as they are written. They hold wherever their links
    /// lead.
    paths: HashSet<String>,
    /// So do the models, and the tables that they read.
    tables: HashSet<TableName>,
    /// Any other brokers could be a stranger's, who would be sent the secrets.
    topics: Vec<atoll_kafka::Options>,
}

impl ParsedProject {
    /// The same project for SQL from a stranger, which may name nothing outside its sources and its
    /// warehouse.
    pub fn confined(self) -> Self {
        let definitions = || self.definitions().values();
        let read =
            definitions().flat_map(|definition| &definition.references).map(|(name, _)| name);
        let tables: HashSet<TableName> = read.chain(self.definitions().keys()).cloned().collect();
        let (mut files, mut topics) = (Vec::new(), Vec::new());
        for feed in definitions().flat_map(|definition| &definition.feeds) {
            match &feed.kind {
                FeedKind::Files(read) | FeedKind::Listing(read) => {
                    files.push(self.landing_of(read))
                }
                FeedKind::Kafka { options, .. } => topics.push(*options.clone()),
                _ => {}
            }
        }
        // The folder of `*.csv` is the project's own, and being read by a pattern does not make all
        // of it a source.
        let whole = files
            .iter()
            .filter(|landing| !landing.is_pattern())
            .map(|landing| landing.path.as_str());
        let by_path = tables.iter().filter_map(TableName::path);
        let by_path: Vec<String> = by_path.map(|path| self.config.mounts.resolve(path)).collect();
        let named = by_path.iter().map(String::as_str).chain(whole);
        let folders = named
            .filter_map(|path| self.config.accounts.locate(path, self.root()).ok())
            .chain(self.listed_tables().values().cloned())
            .chain([self.warehouse().clone()])
            .collect();
        let paths =
            by_path.into_iter().chain(files.into_iter().map(|landing| landing.path)).collect();
        Self { bounds: Some(Arc::new(Bounds { folders, paths, tables, topics })), ..self }
    }

    /// The place that SQL names by a path or a URL.
    pub fn locate(&self, path: &str) -> Result<Location, SqlError> {
        let real = self.config.mounts.resolve(path);
        require_mapped(&real)?;
        let location = self.config.accounts.locate(&real, self.root());
        match self.bounds_on(&real) {
            Some(bounds) => {
                location.ok().filter(|location| bounds.hold(location)).ok_or_else(|| outside(path))
            }
            None => location.map_err(|error| SqlError::new(error.to_string())),
        }
    }

    /// The place where SQL asks for a table to be made. A stranger's may not be among the sources.
    pub fn locate_for_writing(&self, path: &str) -> Result<Location, SqlError> {
        let location = self.locate(path)?;
        if self.bounds.is_some() && !self.warehouse().holds(&location) {
            return Err(SqlError::new(format!(
                "`{path}` is outside the warehouse, where the service makes no table"
            )));
        }
        Ok(location)
    }

    /// The files that SQL names by a path, a URL or a pattern.
    pub async fn landing(&self, files: &FileFeed) -> Result<Landing, SqlError> {
        let landing = self.landing_of(files);
        require_mapped(&landing.path)?;
        if let Some(bounds) = self.bounds_on(&landing.path) {
            let folder = self
                .config
                .accounts
                .locate(landing.folder(), self.root())
                .ok()
                .filter(|folder| bounds.hold(folder));
            folder.ok_or_else(|| outside(&files.path))?;
            // A link further down may lead out again.
            let found = landing.list().await.map_err(|error| SqlError::new(error.to_string()))?;
            if let Some(file) = found.iter().find(|file| !bounds.hold(file.location())) {
                return Err(outside(&file.path));
            }
        }
        Ok(landing)
    }

    /// The brokers and topics that SQL names.
    pub fn kafka(&self, options: &atoll_kafka::Options) -> Result<atoll_kafka::Source, SqlError> {
        if let Some(bounds) = &self.bounds
            && !bounds.topics.iter().any(|known| known.reach_the_same_as(options))
        {
            return Err(outside(options)
                .with_help("read it in a model file, with the same brokers, login and topics"));
        }
        let locate = |path: &str| self.root().join(self.config.mounts.resolve(path));
        atoll_kafka::Source::new(options, locate).map_err(|error| SqlError::new(error.to_string()))
    }

    /// Refuses a table of the warehouse whose folder is a link that leads out of bounds.
    pub fn admit(&self, name: &TableName, location: &Location) -> Result<(), SqlError> {
        match &self.bounds {
            Some(bounds) if !bounds.tables.contains(name) && !bounds.hold(location) => {
                Err(outside(name))
            }
            _ => Ok(()),
        }
    }

    fn bounds_on(&self, path: &str) -> Option<&Bounds> {
        self.bounds.as_deref().filter(|bounds| !bounds.paths.contains(path))
    }

    fn landing_of(&self, files: &FileFeed) -> Landing {
        let mut options = files.options.clone();
        options.time_zone.get_or_insert(self.time_zone);
        let (path, accounts) =
            (self.config.mounts.resolve(&files.path), self.config.accounts.clone());
        Landing { path, root: self.root().into(), options, accounts }
    }
}

impl Bounds {
    fn hold(&self, location: &Location) -> bool {
        self.folders.iter().any(|folder| folder.holds(location))
    }
}

fn require_mapped(path: &str) -> Result<(), SqlError> {
    if path.starts_with("dbfs:/") {
        return Err(SqlError::new(format!("`{path}` is a path in Databricks")).with_help(
            r#"say where it leads here, under [paths] in atoll.toml: "dbfs:/" = "folder""#,
        ));
    }
    Ok(())
}

/// The same words whether or not anything is there, so that they tell nothing of what lies outside.
fn outside(named: impl std::fmt::Display) -> SqlError {
    SqlError::new(format!("`{named}` is outside the project's sources and warehouse"))
        .with_help("name it under [tables] in atoll.toml, or read it in a model file")
}
