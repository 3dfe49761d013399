//! A tree's nodes as columns for Python.

use numpy::{PyArray1, PyArray2};
use pyo3::prelude::*;

use super::arrays::{Vector, matrix};
use crate::model::{Member, NodeStats, Trees};
use crate::tree::Test;

/// A dict of columns by node id; see `Nodes` in `_types.py`.
#[derive(IntoPyObject)]
pub struct Nodes<'py> {
    left: Vector<'py, i64>,
    feature: Vector<'py, i64>,
    depth: Vector<'py, u32>,
    threshold: Vector<'py, f64>,
    missing_goes_right: Vector<'py, bool>,
    right_levels: Vec<Option<Vec<u32>>>,
    count: Vector<'py, u32>,
    weight: Vector<'py, f64>,
    value: Bound<'py, PyArray2<f64>>,
    first_output: usize,
    impurity: Vector<'py, f64>,
    gain: Vector<'py, f64>,
}

impl<'py> Nodes<'py> {
    pub fn new(py: Python<'py>, trees: &Trees, member: &Member) -> PyResult<Self> {
        let stats = NodeStats::new(trees, member)?;
        let (n_nodes, outputs) = (stats.count.len(), member.outputs(trees.width()));
        let (mut left, mut feature) = (vec![-1; n_nodes], vec![-1; n_nodes]);
        let (mut thresholds, mut missing_right) = (vec![f64::NAN; n_nodes], vec![false; n_nodes]);
        let mut right_levels = vec![None; n_nodes];
        let inner = member.tree.nodes().iter().enumerate().filter(|(_, node)| !node.is_leaf());
        for (id, &node) in inner {
            (left[id], feature[id]) = (node.left().into(), node.feature() as i64);
            match member.tree.test(node) {
                Test::Threshold { threshold, missing_goes_right } => {
                    (thresholds[id], missing_right[id]) = (threshold, missing_goes_right);
                }
                Test::Levels(keys) => {
                    missing_right[id] = keys.first() == Some(&0);
                    right_levels[id] =
                        Some(keys.iter().filter_map(|key| key.checked_sub(1)).collect());
                }
            }
        }
        Ok(Self {
            left: PyArray1::from_vec(py, left),
            feature: PyArray1::from_vec(py, feature),
            depth: PyArray1::from_vec(py, member.tree.depths()),
            threshold: PyArray1::from_vec(py, thresholds),
            missing_goes_right: PyArray1::from_vec(py, missing_right),
            right_levels,
            count: PyArray1::from_vec(py, stats.count),
            weight: PyArray1::from_vec(py, stats.weight),
            value: matrix(py, stats.value, outputs.len())?,
            first_output: outputs.start,
            impurity: PyArray1::from_vec(py, stats.impurity),
            gain: PyArray1::from_vec(py, stats.gain),
        })
    }
}
