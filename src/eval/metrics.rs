//! Ranking metrics of one list against one user's relevant items.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum MetricKind {
    /// Average precision, divided by the number of all relevant items, as in the paper.
    Map,
    /// The reciprocal rank of the first relevant item.
    Mrr,
    /// Normalized discounted cumulative gain.
    Ndcg,
    /// The fraction of the relevant items that are listed.
    Recall,
}

/// A metric of the first `cutoff` items of a list. It prints as `ndcg@10`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Metric {
    pub kind: MetricKind,
    pub cutoff: usize,
}

impl Metric {
    /// The metric of paired comparisons and of the results by activity.
    pub const PRIMARY: Self = Self { kind: MetricKind::Ndcg, cutoff: 10 };

    /// Returns the four default metrics, followed by each kind at `extra_cutoff` unless that repeats a default.
    pub fn list_reported(extra_cutoff: Option<usize>) -> Vec<Self> {
        let defaults = [(MetricKind::Map, 5), (MetricKind::Mrr, 5), (MetricKind::Ndcg, 10), (MetricKind::Recall, 10)];
        let extras = defaults.into_iter().filter_map(|(kind, default_cutoff)| {
            Some((kind, extra_cutoff.filter(|&cutoff| cutoff != default_cutoff)?))
        });
        defaults.into_iter().chain(extras).map(|(kind, cutoff)| Self { kind, cutoff }).collect()
    }

    /// `hit_ranks` holds the ascending 1-based ranks of the relevant items in the list.
    pub fn compute_value(self, hit_ranks: &[usize], relevant_count: usize) -> f64 {
        let hit_ranks = &hit_ranks[..hit_ranks.partition_point(|&rank| rank <= self.cutoff)];
        let compute_gain = |rank: usize| 1.0 / (rank as f64 + 1.0).log2();
        let value = match self.kind {
            MetricKind::Map => {
                let precisions = (1..).zip(hit_ranks).map(|(hit_count, &rank)| f64::from(hit_count) / rank as f64);
                precisions.sum::<f64>() / relevant_count as f64
            }
            MetricKind::Mrr => hit_ranks.first().map_or(0.0, |&rank| 1.0 / rank as f64),
            MetricKind::Ndcg => {
                let ideal_dcg = (1..=relevant_count.min(self.cutoff)).map(compute_gain).sum::<f64>();
                hit_ranks.iter().copied().map(compute_gain).sum::<f64>() / ideal_dcg
            }
            MetricKind::Recall => hit_ranks.len() as f64 / relevant_count as f64,
        };
        // An empty sum of floats is -0.0, and this turns it into 0.0.
        value + 0.0
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.kind, self.cutoff)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn metrics_match_reference_values() {
        let compute_all = |hit_ranks: &[usize], relevant_count| {
            Vec::from_iter(
                Metric::list_reported(None).iter().map(|metric| metric.compute_value(hit_ranks, relevant_count)),
            )
        };
        // Hits at ranks 2, 4 and 7, with 4 relevant items: AP@5 = (1/2 + 2/4) / 4, RR = 1/2,
        // DCG = 1/log2(3) + 1/log2(5) + 1/3 = 1.39494, and the ideal DCG is 1 + 0.63093 + 0.5 + 0.43068 = 2.56161.
        for (actual, expected) in compute_all(&[2, 4, 7], 4).into_iter().zip([0.25, 0.5, 1.39494 / 2.56161, 0.75]) {
            assert!((actual - expected).abs() < 1e-5, "{actual} != {expected}");
        }
        assert_eq!(compute_all(&[1], 1), [1.0; 4]);
        assert_eq!(compute_all(&[11], 3), [0.0; 4]);
        // 20 relevant items exceed the cutoff. AP is divided by all 20, while the ideal DCG has only 10.
        assert_eq!(compute_all(&[1, 2, 3, 4, 5, 6, 7, 8, 9, 10], 20), [0.25, 1.0, 1.0, 0.5]);
    }
}
