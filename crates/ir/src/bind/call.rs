//! The syntax of an aggregate, window or generator call, taken apart.

use atoll_scalar::{Result, Scalar, SqlError};
use sqlparser::ast::{
    self, DuplicateTreatment, Expr, FunctionArg, FunctionArgumentClause, FunctionArguments,
    NullTreatment, ObjectName, OrderByExpr,
};

use super::unsupported;

pub(super) struct Call<'q> {
    pub(super) name: String,
    pub(super) args: &'q [FunctionArg],
    pub(super) distinct: bool,
    pub(super) filter: Option<&'q Expr>,
    pub(super) ignore_nulls: bool,
    /// From WITHIN GROUP, or from an ORDER BY among the arguments.
    pub(super) order: &'q [OrderByExpr],
}

impl<'q> Call<'q> {
    pub(super) fn name_of(name: &ObjectName) -> Option<String> {
        let [only] = name.0.as_slice() else { return None };
        Some(only.as_ident()?.value.to_lowercase())
    }

    pub(super) fn new(function: &'q ast::Function) -> Result<Self> {
        let name = Self::name_of(&function.name).unwrap_or_default();
        let FunctionArguments::List(list) = &function.args else {
            return Err(SqlError::new(format!("`{name}` needs a list of arguments")));
        };
        let (mut nulls, mut order) = (function.null_treatment, function.within_group.as_slice());
        for clause in &list.clauses {
            match clause {
                FunctionArgumentClause::IgnoreOrRespectNulls(treatment) => nulls = Some(*treatment),
                FunctionArgumentClause::OrderBy(keys) => order = keys,
                other => return Err(unsupported(format!("`{other}` in a call of `{name}`"))),
            }
        }
        // The exact count is within any error that the second argument may allow.
        let is_estimate = matches!(&*name, "approx_count_distinct" | "approx_distinct")
            && matches!(list.args.len(), 1 | 2);
        Ok(Self {
            name: if is_estimate { "count".into() } else { name },
            args: if is_estimate { &list.args[..1] } else { &list.args },
            distinct: is_estimate || list.duplicate_treatment == Some(DuplicateTreatment::Distinct),
            filter: function.filter.as_deref(),
            ignore_nulls: nulls == Some(NullTreatment::IgnoreNulls),
            order,
        })
    }
}

pub(super) fn wrong_arguments(name: &str, expected: &str, args: &[Scalar]) -> SqlError {
    let given: Vec<_> = args
        .iter()
        .map(|arg| atoll_scalar::type_name(&arg.data_type(), Default::default()))
        .collect();
    SqlError::new(format!("`{name}` takes {expected}, but was given ({})", given.join(", ")))
}
