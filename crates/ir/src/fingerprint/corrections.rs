//! The corrections that have changed what a query returns, so that the views which they touch are rebuilt.
//!
//! To correct a value that a release could have stored, add an entry at the end of [`CORRECTIONS`]. Its place in the
//! list, from 1, is its revision, so entries are never removed or moved. Make its test as narrow as the fault: whatever
//! passes a [`Fix::Values`] is rebuilt. If a hash in `fixtures/fingerprints.txt` changes with it, note the cause there.
//!
//! ```text
//! Correction {
//!     subject: "`lpad` of BINARY",
//!     fix: Fix::Values,
//!     touches: Touches::Call(|call| is_one_of(call, &["lpad"]) && call.data_type == DataType::Binary),
//! }
//! ```

#![allow(dead_code)]

use atoll_scalar::{Call, Op, Scalar};

use crate::Rel;

struct Correction {
    /// What was wrong, to end the sentence "this version of Atoll corrects …".
    subject: &'static str,
    fix: Fix,
    touches: Touches,
}

#[derive(PartialEq)]
enum Fix {
    /// The same plan now gives other values. What the correction touches gets a new revision, and so a new hash.
    Values,
    /// The query now has another plan, and so another hash already. The test finds the new plan, only to tell the user
    /// why; it rebuilds nothing if it finds more.
    Plan,
}

enum Touches {
    /// A function, a cast or any other call in an expression.
    Call(fn(&Call) -> bool),
    /// An operator of the plan, with its aggregate and window calls.
    Operator(fn(&Rel) -> bool),
}

const CORRECTIONS: &[Correction] = &[];

/// Whether it calls one of these functions, each by the first name of its entry in the function table.
fn is_one_of(call: &Call, names: &[&str]) -> bool {
    matches!(call.op, Op::Function(function) if names.contains(&function.name()))
}

/// The number of a correction. Of a function, a cast or an operator, it is the last one that changed its values; of a
/// stored table, the last one that its writer knew.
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
                scalars.any(|scalar| scalar.any(&mut |part| matches!(part, Scalar::Call(call) if test(call))))
            }
        };
        CORRECTIONS.iter().skip(self.0).filter(is_touched).map(|correction| correction.subject).collect()
    }

    pub(super) fn of_call(call: &Call) -> Self {
        Self::last(|touches| matches!(touches, Touches::Call(test) if test(call)))
    }

    pub(super) fn of_operator(operator: &Rel) -> Self {
        Self::last(|touches| matches!(touches, Touches::Operator(test) if test(operator)))
    }

    fn last(applies: impl Fn(&Touches) -> bool) -> Self {
        let changes_it = |correction: &Correction| correction.fix == Fix::Values && applies(&correction.touches);
        Self(CORRECTIONS.iter().rposition(changes_it).map_or(0, |position| position + 1))
    }

    /// What follows a tag in the text that is hashed.
    pub(super) fn suffix(self) -> String {
        if self.0 == 0 { String::new() } else { format!("@{}", self.0) }
    }
}
