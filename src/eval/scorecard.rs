//! A variant's score, cost and regressions.

use super::statistics::{Estimate, Tallies};
use super::{CaseResult, VariantResult, grading::Grade};
use crate::domain::budget::Spend;

impl VariantResult {
    pub fn count(&self, grade: Grade) -> usize {
        self.cases.iter().filter(|case| case.verdict.status == grade).count()
    }

    pub fn estimate(&self) -> Estimate {
        let is_counted = |case: &&CaseResult| self.counts_errors || case.verdict.status.is_judged();
        Estimate::of(&tallies(self.cases.iter().filter(is_counted).map(|case| (case.id.as_str(), case.verdict.status))))
    }

    /// Of the replies that were judged.
    pub fn tallies(&self) -> Tallies<'_> {
        judged(self.cases.iter().map(|case| (case.id.as_str(), case.verdict.status)))
    }

    /// Wrong answers do not make an error of a variant, unless `sq harness eval` finds no right one.
    pub fn status(&self) -> Grade {
        if !self.counts_errors {
            return if self.cases.iter().all(|case| case.verdict.status.is_judged()) {
                Grade::Passed
            } else {
                Grade::Error
            };
        }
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
        let mut ids: Vec<_> =
            self.cases.iter().zip(&baseline.cases).filter(regressed).map(|(ours, _)| ours.id.as_str()).collect();
        ids.dedup();
        ids
    }

    pub fn spend(&self) -> Spend {
        self.cases.iter().map(|case| case.spend).fold(Spend::NOTHING, Spend::plus)
    }
}

impl Grade {
    /// Whether it says something about the reply.
    pub fn is_judged(self) -> bool {
        matches!(self, Self::Passed | Self::Failed | Self::Abstained)
    }
}

pub fn judged<'a>(grades: impl Iterator<Item = (&'a str, Grade)>) -> Tallies<'a> {
    tallies(grades.filter(|(_, grade)| grade.is_judged()))
}

fn tallies<'a>(grades: impl Iterator<Item = (&'a str, Grade)>) -> Tallies<'a> {
    let mut tallies = Tallies::new();
    for (case, grade) in grades {
        let tally = tallies.entry(case).or_default();
        tally.counted += 1;
        tally.passed += u32::from(grade == Grade::Passed);
    }
    tallies
}
