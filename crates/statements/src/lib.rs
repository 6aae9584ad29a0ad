//! Model files and the statements of `atoll sql`, as typed commands. No I/O.
//!
//! [`parse`] reads a model file, and [`parse_script`] a script. The queries and expressions within
//! them are left to `atoll_ir`.
//!
//! | Module | Job |
//! |---|---|
//! | `model` | `CREATE MATERIALIZED VIEW`, streaming tables and their flows |
//! | `command` | what `atoll sql` runs: DDL, writes, and `SHOW` |
//! | `function`, `setting` | `CREATE FUNCTION`, `SET` and `USE`, which may stand in either |
//! | `names`, `scope` | how names are spelled, and made whole |
//! | `lacking` | the statements that are refused |
//! | `words` | the tokens of one statement, with its [`Feed`]s taken out |
//! | `select` | a query that is put together from parsed parts |

mod command;
mod feed;
mod function;
mod lacking;
mod model;
mod names;
mod scope;
mod select;
mod setting;
mod words;

pub use command::alter::{Alteration, ColumnChange};
pub use command::change::{Action, Change, Edit, Insert, Merge, When};
pub use command::define::{Create, IfExists, Made, NewFunction, Object};
pub use command::show::{Show, TableList};
pub use command::{Command, Target, parse_script};
pub use feed::{Feed, FeedKind, FileFeed, Past, WhichVersion};
pub use model::column::{ColumnSpec, Generated, Identity};
pub use model::flow::{Changes, Flow, Picked, Snapshots};
pub use model::timing::{CronSchedule, Timing};
pub use model::{
    Body, COMMENT, Clauses, Expectation, Heading, Statement, Violation, parse, parse_function,
    parse_view,
};
pub use names::{DEFAULT_CATALOGS, WAREHOUSE, is_default_catalog, plain, same_name};
pub use scope::{Namespace, Scope};
pub use select::Select;
pub use setting::{Setting, TIME_ZONE_SETTING};
pub use words::files::columns;

type Result<T> = std::result::Result<T, atoll_ir::SqlError>;
