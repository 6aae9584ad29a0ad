//! Which corrections a call, an operator or a stored table has had.

use atoll_scalar::{Call, Scalar};

use super::corrections::{CORRECTIONS, Correction, Fix, Touches};
use crate::Rel;

/// The number of a correction. Of a function, a cast or an operator, it is the last one that
/// changed its values; of a stored table, the last one that its writer knew.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Revision(pub usize);

impl Revision {
    pub const LATEST: Self = Self(CORRECTIONS.len());

    /// What the corrections after this one have changed in a plan.
    pub fn corrected_since(self, plan: &Rel) -> Vec<&'static str> {
        let operators = plan.nodes();
        let is_touched = |correction: &&Correction| match correction.touches {
            Touches::Operator(test) => operators.iter().any(test),
            Touches::Call(test) => {
                let mut scalars = operators.iter().flat_map(|operator| operator.scalars());
                scalars.any(|scalar| {
                    scalar.any(&mut |part| matches!(part, Scalar::Call(call) if test(call)))
                })
            }
        };
        CORRECTIONS
            .iter()
            .skip(self.0)
            .filter(is_touched)
            .map(|correction| correction.subject)
            .collect()
    }

    pub(super) fn of_call(call: &Call) -> Self {
        Self::last(|touches| matches!(touches, Touches::Call(test) if test(call)))
    }

    pub(super) fn of_operator(operator: &Rel) -> Self {
        Self::last(|touches| matches!(touches, Touches::Operator(test) if test(operator)))
    }

    fn last(applies: impl Fn(&Touches) -> bool) -> Self {
        let changes_it =
            |correction: &Correction| correction.fix == Fix::Values && applies(&correction.touches);
        Self(CORRECTIONS.iter().rposition(changes_it).map_or(0, |position| position + 1))
    }

    /// What follows a tag in the text that is hashed.
    pub(super) fn suffix(self) -> String {
        if self.0 == 0 { String::new() } else { format!("@{}", self.0) }
    }
}
