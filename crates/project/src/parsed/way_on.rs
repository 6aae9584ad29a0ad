//! What to tell a user whose table is damaged. The way on depends on whether its rows can be
//! computed again.

use atoll_ir::{Dialect, SqlError, TableName};
use atoll_lake::{HIDDEN_FOLDER, LOG_FOLDER};
use atoll_scalar::quote_identifier;
use atoll_statements::Body;
use itertools::Itertools;

use super::ParsedProject;
use crate::{EVENT_LOG, EVENTS, event_log_location};

impl ParsedProject {
    /// The error for a table that could not be opened.
    pub fn unreadable(&self, name: &TableName, error: &atoll_lake::Error) -> SqlError {
        let unreadable = SqlError::new(format!("cannot read `{name}`: {error}"));
        let in_a_log =
            |path: &str| path.split(std::path::is_separator).any(|name| name == LOG_FOLDER);
        let way_on = error.damaged_file().and_then(|path| {
            self.way_on(path).or_else(|| {
                (in_a_log(path) && name.path().is_none()).then(|| self.way_on_for(name, &[]))
            })
        });
        way_on.into_iter().fold(unreadable, SqlError::with_help)
    }

    /// For a missing or unreadable file. None if it is not known to belong to a table that has a
    /// name here.
    pub fn way_on(&self, path: &str) -> Option<String> {
        self.table_around(path).map(|(name, within)| self.way_on_for(&name, &within))
    }

    /// `within` leads from the table's folder to what is damaged.
    fn way_on_for(&self, name: &TableName, within: &[String]) -> String {
        let sql_name =
            name.parts().iter().map(|part| quote_identifier(part, Dialect::Spark)).join(".");
        let restore = format!(
            "`RESTORE TABLE {sql_name}` in atoll sql takes it back to its last whole version"
        );
        let refresh = |flag| format!("`atoll refresh --select {name} {flag}`");
        let way = match self.definitions().get(name).map(|model| &model.body) {
            Some(Ok(Body::Materialized { .. })) => {
                format!("{} rebuilds it", refresh("--full-refresh"))
            }
            Some(Ok(Body::Streaming { flows, .. }))
                if flows.iter().any(|flow| flow.changes.is_some())
                    && !within.iter().any(|name| name == EVENTS) =>
            {
                format!("{} rebuilds it from its events", refresh("--strategy full"))
            }
            Some(Ok(Body::Streaming { .. })) => format!(
                "{restore}, and the next refresh takes the later rows again; or {} starts it over",
                refresh("--full-refresh")
            ),
            _ => format!(
                "put the file back from a backup; or {restore}; or `DROP TABLE {sql_name}` removes it"
            ),
        };
        format!("if `{name}` is damaged, {way}")
    }

    /// The table in whose folder a path lies, and the names that lead from that folder to the path.
    fn table_around(&self, path: &str) -> Option<(TableName, Vec<String>)> {
        let below = |folder: &atoll_lake::Location| -> Option<Vec<String>> {
            let rest =
                path.strip_prefix(&folder.to_string())?.strip_prefix(std::path::is_separator)?;
            Some(rest.split(std::path::is_separator).map(str::to_owned).collect())
        };
        let event_log = (TableName::dotted(EVENT_LOG), event_log_location(self.warehouse()));
        let mut named = self.listed_tables().clone().into_iter().chain([event_log]);
        if let Some(found) = named.find_map(|(name, folder)| Some((name, below(&folder)?))) {
            return Some(found);
        }
        let mut names = below(self.warehouse())?;
        let is_in_a_table = |name: &String| {
            [LOG_FOLDER, HIDDEN_FOLDER].contains(&name.as_str()) || name.contains(['=', '.'])
        };
        let within = names.split_off(names.iter().position(is_in_a_table).unwrap_or(names.len()));
        (!names.is_empty()).then(|| (TableName::new(names), within))
    }
}
