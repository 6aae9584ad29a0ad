//! Taking a table back to an earlier version, in a commit that removes the files which came and
//! adds those which went.

use super::Transaction;
use super::delete::Replacement;
use crate::delta::actions::{Metadata, Protocol};
use crate::{Result, Snapshot};

impl Transaction {
    /// Gives `current` the rows, columns and properties of `earlier`, whose files must still be
    /// there. The protocol stays, since it never goes down.
    pub fn restore(current: &Snapshot, earlier: &Snapshot) -> Result<Self> {
        let (now, then) = (current.writable()?, earlier.writable()?);
        let (metadata, protocol) =
            (Metadata::clone(&then.metadata), Protocol::clone(&now.protocol));
        let mut transaction = Self::new(current.handle(), Some(now.clone()), metadata, protocol)?;
        for (number, file) in now.live_files().iter().enumerate() {
            if !then.state.files.contains_key(&file.key) {
                transaction.replaced.insert(number, Replacement::nothing());
            }
        }
        let gone = then.live_files().iter().filter(|file| !now.state.files.contains_key(&file.key));
        transaction.added.extend(gone.map(|file| file.add.clone()));
        Ok(transaction)
    }
}
