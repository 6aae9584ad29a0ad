//! What Atoll keeps with a model's table, and what it makes of that.

pub(crate) mod checkpoint;
mod edit;
pub(crate) mod last_refresh;
pub(crate) mod ownership;
pub(crate) mod profile;
pub(crate) mod progress;
pub(crate) mod stage_inputs;
pub(crate) mod stage_status;
pub(crate) mod stage_table;
pub(crate) mod stages;
