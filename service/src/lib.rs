//! The HTTP service and its page. `docs/http.md` describes both.
//!
//! [`serve`] runs it. [`rewrite`] and [`translate`] work on one query, and the command line calls
//! them too.
//!
//! | Module | Job |
//! |---|---|
//! | `server`, `connections`, `guard` | starting, stopping, and who may ask |
//! | `routes` | the endpoints, and the OpenAPI that is made of them |
//! | `pool`, `recent`, `spool` | the limits on work and on what is kept in memory |
//! | `refreshes` | refreshes that outlive their request, and the process |
//! | `resident` | the refreshes that models ask for themselves |
//! | `rewrite`, `translate`, `known` | one query, and where its tables are declared |
//! | `failure`, `refusal` | errors, and their statuses |
//! | `telemetry` | metrics and the log |

mod connections;
mod failure;
mod guard;
mod known;
mod pool;
mod recent;
mod refreshes;
mod refusal;
mod resident;
mod rewrite;
mod routes;
mod server;
mod service;
mod spool;
mod telemetry;
mod translate;

pub use failure::{Failure, Field};
pub use rewrite::{Answer, Request, rewrite};
pub use server::serve;
pub use service::Settings;
pub use translate::{delta_sql, translate};
