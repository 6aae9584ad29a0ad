//! Names that an earlier release exported, for programs that still use them.

use sqlparser::ast::Expr;

use crate::{Result, Scalar, Scope, Session, bind_expression};

#[deprecated = "use `bind_expression`"]
#[expect(deprecated)]
pub fn bind(expr: &Expr, scope: &mut dyn Scope) -> Result<Scalar> {
    bind_expression(expr, &Session::new(scope.dialect()), scope)
}

impl crate::Column {
    #[deprecated = "renamed to `fresh_copy`"]
    pub fn twin(&self) -> Self {
        self.fresh_copy()
    }
}
