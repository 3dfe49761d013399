//! What is fixed while one tree grows.

use super::{HistogramRules, Panel, Quantum, Workspace};
use crate::data::CodedTable;
use crate::kernels::{Cpu, Sums};
use crate::parallel::Control;
use crate::peers::Peers;

/// What all searches within one tree share.
pub struct TreeProblem<'a, S: Sums> {
    /// The features.
    pub table: &'a CodedTable,
    /// The same by rows.
    pub panels: &'a [Panel],
    /// The features that the tree may use.
    pub features: &'a [u32],
    /// Outputs × rows.
    pub items: &'a [S],
    /// Their units.
    pub quantum: Quantum,
    /// Whether every row's Hessian is 1, so that the Hessians count the rows.
    pub hessian_is_count: bool,
    /// The rows' weights, if they stand for repeated rows rather than heavier ones.
    pub repeats: Option<&'a [f64]>,
    /// The settings.
    pub rules: &'a HistogramRules,
    /// No histogram is kept for leaves whose children will not be searched.
    pub max_depth: Option<u32>,
    /// The largest size of a step.
    pub max_step: f64,
    /// Buffers that outlast the tree.
    pub workspace: &'a Workspace<S>,
    /// Processes with other rows. The sums must then keep counts.
    pub peers: Option<&'a Peers>,
    /// The instruction set.
    pub cpu: Cpu,
    /// Checked before each task.
    pub control: &'a Control,
}
