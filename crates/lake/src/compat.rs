//! Names that an earlier release exported, for programs that still use them.

#[deprecated = "renamed to `ExternalScan`"]
pub type Handout = crate::ExternalScan;

#[deprecated = "renamed to `ColumnOrigin`"]
pub use crate::ColumnOrigin as Origin;
#[deprecated = "renamed to `RowSelection`"]
pub use crate::RowSelection as Choice;

impl crate::Files {
    #[deprecated = "renamed to `external_scans`"]
    pub async fn handouts(&self, columns: &[String]) -> crate::Result<Vec<crate::ExternalScan>> {
        self.external_scans(columns).await
    }
}

impl crate::Snapshot {
    #[deprecated = "renamed to `checkpoint_and_vacuum`"]
    pub async fn tidy(&self, retention: crate::Retention) -> crate::Result<()> {
        self.checkpoint_and_vacuum(retention).await
    }
}

impl crate::Snapshot {
    #[deprecated = "use `TableHandle::open`"]
    pub async fn open(location: &crate::Location) -> crate::Result<Option<Self>> {
        crate::TableHandle::at(location).open().await
    }
}

impl crate::Transaction {
    #[deprecated = "use `TableHandle::replace`"]
    pub fn replace(
        location: &crate::Location,
        current: Option<&crate::Snapshot>,
        definition: crate::Definition,
    ) -> crate::Result<Self> {
        crate::TableHandle::at(location).replace(current, definition)
    }
}
