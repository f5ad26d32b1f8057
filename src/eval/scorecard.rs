//! A variant's score, cost and regressions.

use std::collections::BTreeMap;

use super::statistics::{Estimate, Tallies};
use super::{CaseResult, VariantResult, verdict::Grade};
use crate::domain::budget::Spend;

impl VariantResult {
    pub fn count(&self, grade: Grade) -> usize {
        self.cases.iter().filter(|case| case.verdict.status == grade).count()
    }

    pub fn estimate(&self) -> Estimate {
        self.estimate_of(self.cases.iter())
    }

    fn estimate_of<'a>(&self, cases: impl Iterator<Item = &'a CaseResult>) -> Estimate {
        Estimate::of(&tallies(
            cases.filter(|case| self.counts_errors || case.verdict.status.is_judged()).map(CaseResult::mark),
        ))
    }

    /// With the number of cases that have the tag.
    pub fn estimates_by_tag(&self) -> BTreeMap<&str, (usize, Estimate)> {
        let mut tagged: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for case in &self.cases {
            case.tags.iter().for_each(|tag| tagged.entry(tag.as_str()).or_default().push(case));
        }
        let estimate = |cases: Vec<&CaseResult>| {
            (cases.iter().filter(|case| case.repeat == 1).count(), self.estimate_of(cases.into_iter()))
        };
        tagged.into_iter().map(|(tag, cases)| (tag, estimate(cases))).collect()
    }

    /// The score if every case without a grade were to fail, and if every one were to pass.
    pub fn range(&self) -> [f64; 2] {
        let points: f64 = self.cases.iter().map(|case| case.verdict.points()).sum();
        let open = self.cases.iter().filter(|case| !case.verdict.status.is_judged()).count();
        [points, points + open as f64].map(|points| points / self.cases.len().max(1) as f64)
    }

    /// Of the replies that were judged.
    pub fn tallies(&self) -> Tallies<'_> {
        judged(self.cases.iter().map(CaseResult::mark))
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

/// One reply's grade.
pub struct Mark<'a> {
    pub case: &'a str,
    pub grade: Grade,
    pub points: f64,
}

impl CaseResult {
    fn mark(&self) -> Mark<'_> {
        Mark { case: &self.id, grade: self.verdict.status, points: self.verdict.points() }
    }
}

pub fn judged<'a>(marks: impl Iterator<Item = Mark<'a>>) -> Tallies<'a> {
    tallies(marks.filter(|mark| mark.grade.is_judged()))
}

fn tallies<'a>(marks: impl Iterator<Item = Mark<'a>>) -> Tallies<'a> {
    let mut tallies = Tallies::new();
    for Mark { case, grade, points } in marks {
        let tally = tallies.entry(case).or_default();
        tally.counted += 1;
        tally.passed += u32::from(grade == Grade::Passed);
        tally.points += points;
    }
    tallies
}
