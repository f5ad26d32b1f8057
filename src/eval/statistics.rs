//! How sure a score is. The repeats of one case are alike, so the case is the unit, and not the reply.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// For a two-sided interval of 95%.
const Z: f64 = 1.959_964;

/// One case, over its repeats.
#[derive(Debug, Clone, Copy, Default)]
pub struct Tally {
    pub passed: u32,
    pub counted: u32,
    /// Its replies' scores, added up. A pass is 1, unless a grader gave a number.
    pub points: f64,
}

pub type Tallies<'a> = BTreeMap<&'a str, Tally>;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Estimate {
    pub score: f64,
    /// It takes two cases to have one.
    pub stderr: Option<f64>,
    pub interval: [f64; 2],
    /// The chance that at least one of k replies passes.
    pub pass_at_k: BTreeMap<String, f64>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Difference {
    pub mean: f64,
    pub stderr: f64,
    pub interval: [f64; 2],
    /// Those that both sides had graded.
    pub cases: usize,
}

impl Tally {
    pub fn rate(self) -> f64 {
        self.points / f64::from(self.counted)
    }

    /// Drawing `k` of the replies without putting any back.
    fn pass_at(self, k: u32) -> f64 {
        let failed = self.counted - self.passed;
        1.0 - (0..k)
            .map(|drawn| f64::from(failed.saturating_sub(drawn)) / f64::from(self.counted - drawn))
            .product::<f64>()
    }
}

impl Estimate {
    pub fn of(tallies: &Tallies) -> Self {
        let cases = tallies.len() as f64;
        let replies: f64 = tallies.values().map(|tally| f64::from(tally.counted)).sum();
        if tallies.is_empty() {
            return Self { interval: [0.0, 1.0], ..Self::default() };
        }
        let score = tallies.values().map(|tally| tally.points).sum::<f64>() / replies;
        let squares: f64 =
            tallies.values().map(|tally| (tally.points - score * f64::from(tally.counted)).powi(2)).sum();
        let stderr = (cases > 1.0).then(|| (squares * cases / (cases - 1.0)).sqrt() / replies);
        // As many independent replies as would give that error.
        let worth =
            stderr.filter(|stderr| *stderr > 0.0).map_or(cases, |stderr| score * (1.0 - score) / stderr.powi(2));
        let most_repeats = tallies.values().map(|tally| tally.counted).max().unwrap_or(0);
        let pass_at = |k| {
            let chances: Vec<_> =
                tallies.values().filter(|tally| tally.counted >= k).map(|tally| tally.pass_at(k)).collect();
            (k.to_string(), chances.iter().sum::<f64>() / chances.len() as f64)
        };
        let is_numeric = tallies.values().any(|tally| tally.points != f64::from(tally.passed));
        let interval = match stderr {
            Some(stderr) if is_numeric && stderr > 1e-12 => {
                [-1.0, 1.0].map(|side| (score + side * student(tallies.len() - 1) * stderr).clamp(0.0, 1.0))
            }
            _ => wilson(score, worth.clamp(cases, replies)),
        };
        Self { score, stderr, interval, pass_at_k: (1..=most_repeats).map(pass_at).collect() }
    }
}

/// Unlike the score give or take its error, it stays between 0 and 1 and is never a point.
fn wilson(score: f64, size: f64) -> [f64; 2] {
    let pull = Z * Z / size;
    let margin = Z * (score * (1.0 - score) / size + pull / size / 4.0).sqrt();
    [-margin, margin].map(|margin| ((score + pull / 2.0 + margin) / (1.0 + pull)).clamp(0.0, 1.0))
}

impl Difference {
    /// `None` with fewer than two cases in common.
    pub fn paired(ours: &Tallies, baseline: &Tallies) -> Option<Self> {
        let gaps: Vec<_> =
            ours.iter().filter_map(|(case, tally)| Some(tally.rate() - baseline.get(case)?.rate())).collect();
        let cases = gaps.len() as f64;
        let freedom = gaps.len().checked_sub(1).filter(|freedom| *freedom > 0)?;
        let mean = gaps.iter().sum::<f64>() / cases;
        let squares: f64 = gaps.iter().map(|gap| (gap - mean).powi(2)).sum();
        let error_of = |squares: f64| (squares / (cases - 1.0) / cases).sqrt();
        // Widened as if one more case had flipped, or a few cases that agree would look like certainty.
        let margin = student(freedom) * error_of(squares + 1.0);
        Some(Self {
            mean,
            stderr: error_of(squares),
            interval: [(mean - margin).max(-1.0), (mean + margin).min(1.0)],
            cases: gaps.len(),
        })
    }

    /// A drop of more than `allowed`, which noise does not explain.
    pub fn is_drop_beyond(&self, allowed: f64) -> bool {
        self.mean < -allowed - 1e-9 && self.interval[1] < 0.0
    }
}

/// `Z` for a small sample. Past the table, the first terms of its series are right to three digits.
fn student(freedom: usize) -> f64 {
    let degrees = freedom as f64;
    let series = Z
        + (Z.powi(3) + Z) / (4.0 * degrees)
        + (5.0 * Z.powi(5) + 16.0 * Z.powi(3) + 3.0 * Z) / (96.0 * degrees * degrees);
    [12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365].get(freedom - 1).copied().unwrap_or(series)
}

#[cfg(test)]
mod tests {
    use proptest::{
        prelude::*,
        test_runner::{RngAlgorithm, TestRng},
    };

    use super::*;

    #[test]
    fn the_error_is_clustered_by_case() {
        let tallies = [("a", 3), ("b", 0), ("c", 3), ("d", 1)]
            .map(|(case, passed)| (case, Tally { passed, counted: 3, points: passed.into() }))
            .into();
        let estimate = Estimate::of(&tallies);
        assert!((estimate.score - 7.0 / 12.0).abs() < 1e-9 && (estimate.stderr.unwrap() - 0.25).abs() < 1e-9);
        assert!((estimate.pass_at_k["2"] - 2.0 / 3.0).abs() < 1e-9 && estimate.pass_at_k["3"] == 0.75);
        assert_eq!(wilson(0.8, 10.0).map(|end| (end * 1e3).round()), [490.0, 943.0]);
    }

    /// In how many of 1,000 evaluations the gate fails a model that passes `loss` less often.
    fn failures(cases: usize, repeats: u32, loss: f64) -> usize {
        let mut chance = TestRng::from_seed(RngAlgorithm::ChaCha, &[17; 32]);
        let names: Vec<_> = (0..cases).map(|case| case.to_string()).collect();
        let fails = |_: &u32| {
            let ease: Vec<f64> = names.iter().map(|_| chance.random()).collect();
            let [ours, baseline] = [loss, 0.0].map(|loss| {
                let tally = |ease: &f64| {
                    let passed = (0..repeats).map(|_| u32::from(chance.random::<f64>() < ease - loss)).sum::<u32>();
                    Tally { passed, counted: repeats, points: passed.into() }
                };
                names.iter().map(String::as_str).zip(ease.iter().map(tally)).collect::<Tallies>()
            });
            Difference::paired(&ours, &baseline).unwrap().is_drop_beyond(0.0)
        };
        (0..1_000).filter(fails).count()
    }

    #[test]
    fn equal_models_fail_the_gate_at_most_five_times_in_a_hundred() {
        for (cases, repeats) in [(3, 1), (10, 1), (30, 5), (100, 1), (100, 3)] {
            let failed = failures(cases, repeats, 0.0);
            assert!(failed <= 50, "{cases} cases, {repeats} repeats: {failed} in 1,000");
        }
        assert!(failures(100, 3, 0.2) > 950);
    }
}
