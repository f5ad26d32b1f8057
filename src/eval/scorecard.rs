//! A variant's score, cost and regressions.

use super::{CaseResult, VariantResult, grading::Grade};
use crate::domain::budget::Spend;

impl VariantResult {
    pub fn count(&self, grade: Grade) -> usize {
        self.cases.iter().filter(|case| case.verdict.status == grade).count()
    }

    pub fn score(&self) -> f64 {
        self.count(Grade::Passed) as f64 / self.cases.len().max(1) as f64
    }

    /// Wrong answers do not make an error of a variant, unless it has no right one.
    pub fn status(&self) -> Grade {
        let unjudged = [Grade::Error, Grade::Abstained, Grade::Ungraded].into_iter().any(|grade| self.count(grade) > 0);
        match (self.count(Grade::Passed), self.count(Grade::Failed)) {
            _ if unjudged => Grade::Error,
            (0, 0) => Grade::Skipped,
            (0, _) => Grade::Error,
            _ => Grade::Passed,
        }
    }

    /// The cases that the baseline passed and this variant did not.
    pub fn regressions(&self, baseline: &Self) -> Vec<&str> {
        let regressed = |(ours, theirs): &(&CaseResult, &CaseResult)| {
            theirs.verdict.status == Grade::Passed && !matches!(ours.verdict.status, Grade::Passed | Grade::Skipped)
        };
        self.cases.iter().zip(&baseline.cases).filter(regressed).map(|(ours, _)| ours.id.as_str()).collect()
    }

    pub fn spend(&self) -> Spend {
        self.cases.iter().map(|case| case.spend).fold(Spend::NOTHING, Spend::plus)
    }
}
