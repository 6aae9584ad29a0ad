//! What no delta rule covers.

use atoll_ir::SqlError;

/// Why a plan has no delta plan.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("`{0}()` is not deterministic")]
    Volatile(&'static str),
    #[error("`{0}` is a recursive query")]
    Recursive(String),
    #[error(transparent)]
    Sql(#[from] SqlError),
}

pub(crate) type Result<T> = std::result::Result<T, Obstacle>;
