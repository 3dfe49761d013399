//! What is fixed while one tree grows.

use super::buffers::HistogramBuffers;
use super::feature_group::FeatureGroup;
use super::gradient_scale::GradientScale;
use super::rules::HistogramRules;
use crate::data::CodedTable;
use crate::kernels::{Cpu, GradHess};
use crate::util::all_reduce::AllReduce;
use crate::util::parallel::Control;

/// What all searches within one tree share.
pub struct HistogramContext<'a, S: GradHess> {
    /// The features.
    pub table: &'a CodedTable,
    /// The same, in the layout that histograms are built from.
    pub feature_groups: &'a [FeatureGroup],
    /// The features that the tree may use.
    pub features: &'a [u32],
    /// Outputs × rows: each row's quantized gradient and Hessian, with its weight applied.
    pub gradients: &'a [S],
    /// Their units.
    pub scale: GradientScale,
    /// Whether every row's Hessian is 1, so that the Hessians count the rows.
    pub hessian_is_count: bool,
    /// The rows' weights, if they stand for repeated rows rather than heavier ones.
    pub repeats: Option<&'a [f64]>,
    /// The settings.
    pub rules: &'a HistogramRules,
    /// The tree's limit. A histogram is not kept for subtraction if the children will not be
    /// searched.
    pub max_depth: Option<u32>,
    /// The largest size of a leaf value.
    pub max_leaf_value: f64,
    /// Buffers that outlast the tree.
    pub buffers: &'a HistogramBuffers<S>,
    /// The way to other processes, in a distributed fit. `S` must then keep counts.
    pub all_reduce: Option<&'a AllReduce>,
    /// The instruction set.
    pub cpu: Cpu,
    /// Checked before each task.
    pub control: &'a Control,
}
