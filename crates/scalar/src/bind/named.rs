//! Arguments that are given by name, as in `mask(card, digitChar => '#')`.

use sqlparser::ast::Ident;

use crate::types::STRING;
use crate::{Result, Scalar, SqlError};

/// A value, and the parameter that it is for if the call names one.
pub type Argument = (Option<Ident>, Scalar);

/// The argument for each parameter, where the call gives one.
pub fn in_order(
    function: &str,
    parameters: &[&str],
    args: Vec<Argument>,
) -> Result<Vec<Option<Scalar>>> {
    let (mut ordered, mut has_named) = (vec![None; parameters.len()], false);
    let too_many = format!("`{function}` takes {} arguments, not {}", parameters.len(), args.len());
    for (at, (name, value)) in args.into_iter().enumerate() {
        let Some(name) = name else {
            if has_named {
                return Err(SqlError::new(format!(
                    "in a call of `{function}`, the arguments without names must come first"
                )));
            }
            *ordered.get_mut(at).ok_or_else(|| SqlError::new(&too_many))? = Some(value);
            continue;
        };
        has_named = true;
        let wrong =
            |why: &str| SqlError::new(format!("`{function}` {why} `{}`", name.value)).at(name.span);
        let at = parameters.iter().position(|own| own.to_lowercase() == name.value.to_lowercase());
        let at = at.ok_or_else(|| wrong("has no parameter").suggesting(&name.value, parameters))?;
        if ordered[at].replace(value).is_some() {
            return Err(wrong("is given two values for"));
        }
    }
    Ok(ordered)
}

/// The arguments of one of Atoll's own functions, of which some are given by name.
pub(super) fn of_builtin(function: &str, args: Vec<Argument>) -> Result<Vec<Scalar>> {
    if function != "mask" {
        return Err(SqlError::new(format!(
            "the arguments of `{function}` cannot be given by name"
        )));
    }
    let parameters = ["str", "upperChar", "lowerChar", "digitChar", "otherChar"];
    let defaults = ["X", "x", "n"].map(Scalar::string).into_iter().chain([Scalar::null(&STRING)]);
    let defaults = [None].into_iter().chain(defaults.map(Some));
    let given = in_order(function, &parameters, args)?.into_iter().zip(defaults);
    let all: Option<_> = given.map(|(given, default)| given.or(default)).collect();
    all.ok_or_else(|| SqlError::new("`mask` needs a value for `str`"))
}
