//! Trees' nodes as columns for Python.

use std::sync::Arc;

use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::explain::CsrMatrix;
use crate::learner::model::Model;
use crate::model::Ensemble;
use crate::tree::{Member, NodeImpurities, NodeStats, SplitCondition};
use crate::util::error::Result;
use crate::util::memory::{ensure_room, try_reserve};

/// The bytes that a node takes in the columns, allowing for the spare capacity of vectors.
const BYTES_PER_NODE: usize = 180;

/// The nodes of one tree after another; see `Nodes` in `_fitted/nodes.py`.
#[derive(Default)]
pub struct NodeColumns {
    left: Vec<i64>,
    feature: Vec<i64>,
    depth: Vec<u32>,
    threshold: Vec<f64>,
    missing_goes_right: Vec<bool>,
    level_starts: Vec<i64>,
    levels: Vec<u32>,
    count: Vec<u32>,
    weight: Vec<f64>,
    value_starts: Vec<i64>,
    outputs: Vec<u16>,
    values: Vec<f64>,
    impurity: Vec<f64>,
    gain: Vec<f64>,
}

impl NodeColumns {
    pub fn new(model: &Model, members: &[Arc<Member>]) -> Result<Self> {
        let n_nodes: usize = members.iter().map(|member| member.tree.nodes().len()).sum();
        ensure_room(n_nodes * BYTES_PER_NODE)?;
        let mut nodes = Self { level_starts: vec![0], value_starts: vec![0], ..Self::default() };
        for member in members {
            nodes.add_conditions(member)?;
            let stats = NodeStats::new(member)?;
            let NodeImpurities { impurity, gain } = model.impurities(member, &stats);
            nodes.impurity.extend(impurity);
            nodes.gain.extend(gain);
            nodes.add_stats(stats)?;
        }
        Ok(nodes)
    }

    fn add_conditions(&mut self, Member { tree, .. }: &Member) -> Result<()> {
        for &node in tree.nodes() {
            let (threshold, missing_goes_right) =
                match (!node.is_leaf()).then(|| tree.condition(node)) {
                    None => (f64::NAN, false),
                    Some(SplitCondition::Threshold { threshold, missing_goes_right }) => {
                        (threshold, missing_goes_right)
                    }
                    Some(SplitCondition::Levels(keys)) => {
                        try_reserve(&mut self.levels, keys.len())?;
                        self.levels.extend(keys.iter().filter_map(|key| key.checked_sub(1)));
                        (f64::NAN, keys.first() == Some(&0))
                    }
                };
            self.left.push(if node.is_leaf() { -1 } else { node.left().into() });
            self.feature.push(if node.is_leaf() { -1 } else { node.feature() as i64 });
            self.threshold.push(threshold);
            self.missing_goes_right.push(missing_goes_right);
            self.level_starts.push(self.levels.len() as i64);
        }
        self.depth.extend(tree.depths());
        Ok(())
    }

    fn add_stats(&mut self, stats: NodeStats) -> Result<()> {
        for (outputs, values) in (0..stats.count.len()).map(|id| stats.value.of(id)) {
            try_reserve(&mut self.outputs, outputs.len())?;
            try_reserve(&mut self.values, values.len())?;
            self.outputs.extend(outputs);
            self.values.extend(values);
            self.value_starts.push(self.values.len() as i64);
        }
        self.count.extend(stats.count);
        self.weight.extend(stats.weight);

        Ok(())
    }

    pub fn into_dict(self, py: Python<'_>) -> PyResult<Bound<'_, PyDict>> {
        let columns = PyDict::new(py);
        macro_rules! add {
            ($($name:ident),+) => {
                $(columns.set_item(stringify!($name), PyArray1::from_vec(py, self.$name))?;)+
            };
        }
        add!(left, feature, depth, threshold, missing_goes_right, level_starts, levels);
        add!(count, weight, value_starts, outputs, values, impurity, gain);
        Ok(columns)
    }
}

/// Nodes × outputs: what each leaf adds to the ensemble's sums. A split's row is empty.
pub fn leaf_value_rows(ensemble: &Ensemble, members: &[Arc<Member>]) -> Result<CsrMatrix> {
    let (mut rows, mut zeros) = (CsrMatrix::default(), vec![0.0; ensemble.n_outputs()]);
    for member in members {
        for node in member.tree.nodes() {
            if node.is_leaf() {
                let entries =
                    member.leaf_entries(node.leaf_number(), ensemble.voting(), &mut zeros);
                rows.push_row(entries.map(|(output, value)| (output.into(), value)))?;
            } else {
                rows.push_row(std::iter::empty())?;
            }
        }
    }
    Ok(rows)
}
