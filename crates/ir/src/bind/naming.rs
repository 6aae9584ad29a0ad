//! The name of a column that has no alias.

use sqlparser::ast::{self, Expr};

use super::same_name;

/// What Spark calls a column that has no alias.
pub(super) fn default_name(expr: &Expr) -> String {
    match expr {
        Expr::Identifier(name) => name.value.clone(),
        Expr::CompoundIdentifier(parts) => {
            parts.last().map(|part| part.value.clone()).unwrap_or_default()
        }
        Expr::Nested(inner) => default_name(inner),
        Expr::Cast { expr: inner, .. }
            if matches!(
                **inner,
                Expr::Identifier(_) | Expr::CompoundIdentifier(_) | Expr::JsonAccess { .. }
            ) =>
        {
            default_name(inner)
        }
        Expr::CompoundFieldAccess { access_chain, .. }
            if let Some(ast::AccessExpr::Dot(field)) = access_chain.last() =>
        {
            default_name(field)
        }
        Expr::JsonAccess { value, path } => {
            let key = |step: &ast::JsonPathElem| match step {
                ast::JsonPathElem::Dot { key, .. } => Some(key.clone()),
                ast::JsonPathElem::Bracket { key: Expr::Value(key) } => key.clone().into_string(),
                _ => None,
            };
            path.path.iter().rev().find_map(key).unwrap_or_else(|| default_name(value))
        }
        Expr::Subquery(_) => "scalarsubquery()".into(),
        Expr::BinaryOp { .. } => format!("({expr})"),
        Expr::Function(function)
            if let Some(name) = ["window", "session_window"]
                .into_iter()
                .find(|name| same_name(&function.name.to_string(), name)) =>
        {
            name.into()
        }
        Expr::Function(function) => {
            let name = function.name.to_string();
            let text = format!("{}{}", name.to_lowercase(), &expr.to_string()[name.len()..]);
            if text == "count(*)" { "count(1)".into() } else { text }
        }
        Expr::Value(value) => value.clone().into_string().unwrap_or_else(|| value.to_string()),
        _ => expr.to_string(),
    }
}

/// Whether Trino names a column after this expression. It numbers all others.
pub(super) fn is_name(expr: &Expr) -> bool {
    match expr {
        Expr::Identifier(_) | Expr::CompoundIdentifier(_) => true,
        Expr::Nested(inner) => is_name(inner),
        Expr::CompoundFieldAccess { access_chain, .. } => {
            matches!(access_chain.last(), Some(ast::AccessExpr::Dot(_)))
        }
        _ => false,
    }
}
