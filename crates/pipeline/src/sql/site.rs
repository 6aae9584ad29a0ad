//! Where a statement builds a table: in the name's own folder, or at its `LOCATION`.
//!
//! A table that is given a `LOCATION` takes its history along. It is copied there, then replaced
//! there, and only then does its own folder give way to a link. Until that last step the name
//! stands for the table as it was.

use atoll_ir::SqlError;
use atoll_lake::{LOG_FOLDER, Location, Salvage, Snapshot, TableHandle};
use atoll_project::entry::{ENTRY, Entry};
use atoll_statements::Target;
use sqlparser::ast::Ident;

use super::Execution;
use super::place::Place;
use crate::failure::Result;

pub(super) struct Site {
    pub(super) handle: TableHandle,
    pub(super) current: Option<Snapshot>,
    /// What is to lead there from the name's own folder.
    link: Option<Entry>,
    /// The table in the name's own folder, if it is to move here.
    moving: Option<Snapshot>,
    /// Whether all that is here is a copy of `moving` that this statement made.
    is_own_copy: bool,
}

impl Execution<'_> {
    pub(super) async fn site(
        &self,
        target: &Target,
        place: &Place,
        path: Option<&Ident>,
    ) -> Result<Site> {
        let at_home = place.table.clone().filter(|_| place.entry.is_none());
        let stays = |current| Site {
            handle: TableHandle::at(&place.home),
            current,
            link: None,
            moving: None,
            is_own_copy: false,
        };
        let Some(path) = path else { return Ok(stays(at_home)) };
        let wrong = |error: SqlError| self.problem(target, error.at(path.span));
        let location = self.project.locate_for_writing(&path.value).map_err(wrong)?;
        let (home, there) = (place.home.resolved(), location.resolved());
        match (home.holds(&there), there.holds(&home)) {
            (true, true) => return Ok(stays(at_home)),
            (false, false) => self.require_in_warehouse(target)?,
            _ => {
                return Err(wrong(SqlError::new(format!(
                    "{location} overlaps the folder of `{}`",
                    target.name
                ))));
            }
        }
        let link = Some(Entry::Link(path.value.clone()));
        let handle = TableHandle::at(&location);
        let current = match handle.salvage().await? {
            // The name's own materialized view, which its refresh repairs.
            Salvage { damage: Some(_), .. } if place.damage.is_some() && place.entry == link => {
                None
            }
            Salvage { damage: None, table: None, .. } => {
                require_no_table_around(&there).await.map_err(wrong)?;
                atoll_engine::salvage_own(&handle).await?.undamaged()?
            }
            found => found.undamaged()?,
        };
        self.require_no_model(target, current.as_ref())?;
        if let (Some(own), Some(other)) = (&at_home, &current)
            && !share_a_history(own, other).await?
        {
            let error = format!(
                "{location} holds another table, and `{}` would lose its history",
                target.name
            );
            return Err(wrong(
                SqlError::new(error)
                    .with_help("rename or drop the table first, or choose an empty folder"),
            ));
        }
        Ok(Site { handle, current, link, moving: at_home, is_own_copy: false })
    }
}

impl Site {
    /// Brings over the table that is to move here, unless an earlier attempt has.
    pub(super) async fn prepare(&mut self) -> Result<()> {
        let Some(table) = &self.moving else { return Ok(()) };
        if self.current.as_ref().is_none_or(|copy| copy.version() < table.version()) {
            self.is_own_copy = self.current.is_none();
            table.copy_to(self.handle.location()).await?;
            self.current = self.handle.open().await?;
        }
        Ok(())
    }

    /// Makes the name stand for the table here, if that was `built`.
    pub(super) async fn settle<T>(&self, place: &Place, built: Result<T>) -> Result<T> {
        if built.is_err() {
            if self.is_own_copy {
                self.handle.location().remove_all().await?;
            }
            return built;
        }
        match &self.link {
            link if *link == place.entry => {}
            None => place.home.remove(ENTRY).await?,
            Some(link) => link.write(&place.home).await?,
        }
        if let Some(table) = &self.moving {
            table.remove_all_but(ENTRY).await?;
        }
        built
    }
}

/// Whether one is a copy of the other, at the same version or an earlier one.
async fn share_a_history(one: &Snapshot, other: &Snapshot) -> Result<bool> {
    let (older, newer) = if one.version() <= other.version() { (one, other) } else { (other, one) };
    let Some(content) = older.content_id().filter(|_| one.id() == other.id()) else {
        return Ok(false);
    };
    Ok(!newer.has_forked_from(older.version(), content).await?)
}

/// The outer table's VACUUM would take the inner one's files. A folder that may not be read is
/// taken to be no table.
async fn require_no_table_around(location: &Location) -> Result<(), SqlError> {
    let mut above = location.parent();
    while let Some(folder) = above {
        if folder.join(LOG_FOLDER).children().await.is_ok_and(|commits| !commits.is_empty()) {
            return Err(SqlError::new(format!(
                "{location} lies inside the folder of the table at {folder}"
            )));
        }
        above = folder.parent();
    }
    Ok(())
}
