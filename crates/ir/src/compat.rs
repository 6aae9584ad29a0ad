//! Names that an earlier release exported, for programs that still use them.

use atoll_scalar::Result;
use sqlparser::ast;

use crate::{Catalog, Dialect, Query, Session, bind_query};

#[deprecated = "use `bind_query`"]
pub fn bind(query: &ast::Query, dialect: Dialect, catalog: &dyn Catalog) -> Result<Query> {
    bind_query(query, &Session::new(dialect), catalog)
}
