//! Out-of-bag results, added up tree by tree.

use serde::{Deserialize, Serialize};

use super::Settings;
use super::quantiles::add_to_spread;
use crate::data::Labels;
use crate::error::Result;
use crate::memory::try_buffer;
use crate::model::{Member, Voting};
use crate::tree::Leaves;

/// What the trees that left a row out say about it.
#[derive(Clone, Serialize, Deserialize)]
pub struct OutOfBag {
    /// The training labels.
    pub labels: Labels,
    /// The number of trees that left each row out.
    pub counts: Vec<u32>,
    /// Rows × classes: the sum of those trees' class shares. For regression, of their predictions.
    pub sums: Vec<f64>,
    /// Rows × classes: their votes. Empty for regression.
    pub votes: Vec<u32>,
    /// For regression: the sum of squares within and between those trees' leaves.
    pub squares: Vec<f64>,
    /// After each tree: the error rate and then each class's, or the mean squared error.
    /// Rows not yet left out count in none of them.
    pub curve: Vec<f64>,
    /// Each row's present error.
    errors: Vec<f64>,
}

impl OutOfBag {
    pub(super) fn new(labels: Labels) -> Result<Self> {
        let (n_rows, n_classes) = (labels.n_rows(), labels.n_classes());
        Ok(Self {
            labels,
            counts: vec![0; n_rows],
            sums: try_buffer(n_rows, n_classes.unwrap_or(1))?,
            votes: try_buffer(n_rows, n_classes.unwrap_or(0))?,
            squares: try_buffer(n_rows, usize::from(n_classes.is_none()))?,
            curve: Vec::new(),
            errors: vec![0.0; n_rows],
        })
    }

    /// Whether every buffer has the length that the forest implies.
    pub(crate) fn fits(&self, n_rows: usize, n_classes: Option<usize>, n_trees: usize) -> bool {
        self.labels.validate().is_ok()
            && self.labels.n_classes() == n_classes
            && [self.labels.n_rows(), self.counts.len(), self.errors.len()] == [n_rows; 3]
            && self.counts.iter().all(|&count| count as usize <= n_trees)
            && self.votes.iter().all(|&votes| votes as usize <= n_trees)
            && self.sums.len() == n_rows * n_classes.unwrap_or(1)
            && self.votes.len() == n_rows * n_classes.unwrap_or(0)
            && self.squares.len() == n_rows * usize::from(n_classes.is_none())
            && self.curve.len() == n_trees * (1 + n_classes.unwrap_or(0))
    }

    /// Adds the next tree's opinion of the rows that it left out, each given with its leaf.
    pub(super) fn add(&mut self, member: &Member, left_out: &[(u32, u32)], settings: &Settings) {
        let width = self.labels.n_classes().unwrap_or(1);
        let mut proba = vec![0.0; width];
        for &(row, leaf) in left_out {
            let (row, leaf) = (row as usize, leaf as usize);
            self.counts[row] += 1;
            let count = f64::from(self.counts[row]);
            let sums = &mut self.sums[row * width..][..width];
            if let Leaves::Means(leaves) = &member.leaves {
                let earlier = [sums[0] / (count - 1.0).max(1.0), count - 1.0];
                self.squares[row] += add_to_spread(leaves, leaf, earlier);
            }
            member.leaves.add_prediction(leaf, sums);
            self.errors[row] = match &self.labels {
                Labels::Numbers(numbers) => {
                    let residual = numbers[row] - sums[0] / count;
                    residual * residual
                }
                Labels::Classes { classes, .. } => {
                    let votes = &mut self.votes[row * width..][..width];
                    votes[member.prediction(leaf) as usize] += 1;
                    for ((proba, &sum), &votes) in proba.iter_mut().zip(&*sums).zip(&*votes) {
                        *proba = if settings.voting == Voting::Soft { sum } else { votes.into() }
                            / count;
                    }
                    u8::from(settings.decision.decide(&proba) != classes[row]).into()
                }
            };
        }
        self.extend_curve();
    }

    fn extend_curve(&mut self) {
        let Labels::Classes { classes, n_classes } = &self.labels else {
            let n_seen = self.counts.iter().filter(|&&count| count > 0).count();
            return self.curve.push(self.errors.iter().sum::<f64>() / n_seen as f64);
        };
        // By class, the rows seen and the rows wrong.
        let mut tallies = vec![[0u32; 2]; *n_classes];
        for ((&class, &count), &error) in classes.iter().zip(&self.counts).zip(&self.errors) {
            let [seen, wrong] = &mut tallies[usize::from(class)];
            *seen += u32::from(count > 0);
            *wrong += u32::from(error > 0.0);
        }
        let overall = tallies.iter().fold([0, 0], |sum, part| [sum[0] + part[0], sum[1] + part[1]]);
        let rate = |[seen, wrong]: [u32; 2]| f64::from(wrong) / f64::from(seen);
        self.curve.extend(std::iter::once(overall).chain(tallies).map(rate));
    }
}
