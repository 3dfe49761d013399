//! Running the pass of out-of-bag gains for each tree of a forest.

use super::contract::ForestTask;
use super::oob_gains::GainPass;
use super::oob_tree::RowInLeaf;
use crate::data::{Targets, select};
use crate::kernels::Cpu;
use crate::sampling::Sampling;
use crate::tree::Member;
use crate::util::error::Result;
use crate::util::rng::{Rng, Stream};

/// Tree `t` uses the set of random signs number `t % SIGN_SETS`.
pub const SIGN_SETS: usize = u16::BITS as usize;

/// What one tree's splits on one feature gain on its out-of-bag rows.
#[derive(Clone, Copy)]
pub struct FeatureGain {
    /// The feature.
    pub feature: u32,
    /// The gain.
    pub gain: f64,
    /// The same with a random sign on each row's part in it, which shows its noise.
    pub signed_gain: f64,
}

/// Works out the gains of a forest's trees.
pub(crate) struct GainScorer<'a> {
    task: &'a dyn ForestTask,
    targets: &'a Targets,
    /// For each row, a bit for each set of signs.
    signs: Vec<u16>,
    cpu: Cpu,
}

impl<'a> GainScorer<'a> {
    /// The rows of a group go in or out of a bag together, so they also share their signs.
    pub fn new(
        task: &'a dyn ForestTask,
        targets: &'a Targets,
        sampling: Option<&Sampling>,
    ) -> Result<Self> {
        let mut rng = Rng::new(0, 0, Stream::Shuffles);
        let mut signs = Vec::from_iter((0..targets.n_rows()).map(|_| rng.bits() as u16));
        if let Some(groups) = sampling.and_then(|sampling| sampling.groups.as_ref()) {
            signs = select(&signs, groups);
        }
        Ok(Self { task, targets, signs, cpu: Cpu::current()? })
    }

    /// The gains of tree `index`, for the features that have any. They are scaled to the weight of
    /// its bag, so that they can be compared with the gains in the bag.
    pub fn gains(
        &self,
        index: usize,
        member: &Member,
        out_of_bag: &[RowInLeaf],
    ) -> Vec<FeatureGain> {
        let mut pass = GainPass {
            targets: self.targets,
            member,
            out_of_bag,
            signs: &self.signs,
            sign_bit: 1 << (index % SIGN_SETS),
            cpu: self.cpu,
            by_feature: vec![[0.0; 2]; member.tree.n_features_needed()],
            root_weights: [0.0; 3],
        };
        self.task.add_oob_gains(&mut pass);
        let [bag_weight, out_of_bag_weight, _] = pass.root_weights;
        let scaled = |(feature, gains): (u32, [f64; 2])| {
            let [gain, signed_gain] = gains.map(|gain| gain * bag_weight / out_of_bag_weight);
            FeatureGain { feature, gain, signed_gain }
        };
        (0..).zip(pass.by_feature).filter(|&(_, gains)| gains != [0.0; 2]).map(scaled).collect()
    }
}
