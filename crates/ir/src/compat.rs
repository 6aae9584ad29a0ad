//! Names that an earlier release exported, for programs that still use them.

use atoll_scalar::Result;
use sqlparser::ast;

use crate::{Catalog, Dialect, Query, Session, bind_query};

#[deprecated = "use `bind_query`"]
pub fn bind(query: &ast::Query, dialect: Dialect, catalog: &dyn Catalog) -> Result<Query> {
    bind_query(query, &Session::new(dialect), catalog)
}

impl crate::Rel {
    #[deprecated = "renamed to `fresh_copy`"]
    pub fn twin(&self) -> Self {
        self.fresh_copy()
    }

    #[deprecated = "renamed to `consolidate`"]
    pub fn net(&self, weight: &crate::Column) -> Self {
        self.consolidate(weight)
    }
}
