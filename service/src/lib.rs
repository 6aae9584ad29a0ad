//! The HTTP service. `docs/http.md` describes its API.
//!
//! - [`rewrite`] turns one query into its delta query. `atoll rewrite` calls it too.
//! - [`translate`] writes one query in another dialect, and [`pictures`] draws it.
//! - [`serve`] offers it over HTTP, within limits on size, time and concurrency.

mod failure;
mod rewrite;
mod routes;
mod server;
mod translate;

pub use failure::{Failure, FailureKind, Field};
pub use rewrite::{Answer, Request, rewrite};
pub use server::serve;
pub use translate::{Drawn, Pictures, Rewrite, pictures, translate};
