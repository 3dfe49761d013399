//! Growing one tree of a forest on its bag, pruning it, and following its out-of-bag rows.

use super::leaf_rows::LeafRows;
use super::pruning::Pruning;
use super::settings::{Bagging, ForestKind, ForestSettings};
use super::subtrees::{SubtreeGrower, row_major_if_it_pays};
use crate::data::{CodedTable, RowMajorCodes, Table, Targets};
use crate::grow::{GrowthOrder, grow_tree};
use crate::kernels::partition;
use crate::predict::{Path, traverse_table};
use crate::sampling::Bag;
use crate::search::ranked::{
    FeatureDraw, OpenNode, RankedSplitter, SearchBuffers, SearchContext, ThreadedSearch,
};
use crate::search::{BagRows, NodeRows};
use crate::task::{ForestTask, RowInLeaf};
use crate::tree::{Member, Tree, TreeBuilder};
use crate::util::error::Result;
use crate::util::parallel::{Control, PerThread};
use crate::util::rng::{Rng, Stream};

/// The cells of this many out-of-bag rows fit the first-level cache.
const PATHS_PER_RUN: usize = 256;

/// How a tree goes through its features.
pub(crate) enum FeatureOrder {
    /// It draws them as member `index` of a bagged ensemble, and grows on one thread.
    Drawn { bagging: Bagging, index: usize },
    /// It tries all of these at every node, and grows on all threads.
    Fixed(Vec<u32>),
}

/// A new tree.
pub(crate) struct TrainedTree {
    pub member: Member,
    /// Its out-of-bag rows, if they were asked for.
    pub out_of_bag: Vec<RowInLeaf>,
    /// Empty unless it is one of a bagged ensemble that keeps them.
    pub leaf_rows: LeafRows,
}

/// The training rows of a forest.
#[derive(Clone, Copy)]
pub(crate) struct TrainingRows<'a> {
    pub table: &'a CodedTable,
    pub targets: &'a Targets,
    /// Whether a row of weight 3 may count as much evidence as three rows. That does not hold where
    /// trees draw their rows, or where an algorithm sets the weights.
    pub weights_may_be_repeats: bool,
}

/// Grows trees on the bags of one table.
pub(crate) struct ForestTrainer<'a> {
    rows: TrainingRows<'a>,
    row_major: Option<RowMajorCodes>,
    task: &'a dyn ForestTask,
    /// The targets that splits are chosen on, if the task gives those other weights.
    reweighted: Option<Targets>,
    settings: &'a ForestSettings,
    weights_are_repeats: bool,
    buffers: PerThread<SearchBuffers>,
    control: &'a Control,
}

impl<'a> ForestTrainer<'a> {
    pub fn new(
        rows: TrainingRows<'a>,
        task: &'a dyn ForestTask,
        settings: &'a ForestSettings,
        control: &'a Control,
    ) -> Self {
        let TrainingRows { table, targets, weights_may_be_repeats } = rows;
        let reweighted = task.split_weights(targets).map(|own| targets.with_weights(Some(own)));
        Self {
            weights_are_repeats: weights_may_be_repeats
                && reweighted.is_none()
                && targets.has_whole_weights(),
            row_major: row_major_if_it_pays(table, settings),
            buffers: PerThread::new(|| SearchBuffers::new(task.new_criteria())),
            rows,
            task,
            reweighted,
            settings,
            control,
        }
    }

    /// The tree for the rows that were drawn `counts` times. Given the table's `cells`, it also
    /// finds the leaves of the out-of-bag rows.
    pub fn train(
        &self,
        counts: &[u32],
        order: FeatureOrder,
        cells: Option<&Table>,
    ) -> Result<TrainedTree> {
        self.control.check()?;
        let (mut rows, out_of_bag) = self.divide_by_bag(counts, cells.is_some());
        let tree = self.grow(counts, &order, &mut rows)?;
        let follow = |cells| leaves_of(cells, &tree, &rows.out_of_bag, out_of_bag);
        let mut out_of_bag = cells.map(follow).unwrap_or_default();

        // Each leaf's id in the tree as it was grown, which is how `rows` knows it.
        let mut ids = tree.leaf_ids();
        let bag = Bag { targets: self.rows.targets, counts };
        let mut member = self.task.summarise_leaves(tree, bag, &rows.in_bag);
        if let Some(cp) = self.settings.cp {
            let pruned = Pruning::new(&member, self.task)?.prune(cp);
            out_of_bag.iter_mut().for_each(|own| own.leaf = pruned.new_leaves[own.leaf as usize]);
            (member, ids) = (pruned.member, pruned.old_ids);
        }
        let leaf_rows = match order {
            FeatureOrder::Drawn { index, .. } if self.task.keeps_leaf_rows() => LeafRows::new(
                member.leaves.as_means(),
                |leaf| rows.in_bag.of(ids[leaf]),
                counts,
                index,
            ),
            _ => LeafRows::default(),
        };
        Ok(TrainedTree { member, out_of_bag, leaf_rows })
    }

    /// The root's rows, and an ascending list of those out of the bag if they are to be followed.
    fn divide_by_bag(&self, counts: &[u32], follows_out_of_bag: bool) -> (BagRows, Vec<u32>) {
        let (mut rows, mut out_of_bag, cpu) = (BagRows::default(), Vec::new(), self.rows.table.cpu);
        rows.in_bag.restart(|all| {
            all.extend(0..counts.len() as u32);
            let n_in_bag = cpu.partition_by(all, &mut Vec::new(), counts, |count| count == 0);
            out_of_bag.extend(if follows_out_of_bag { &all[n_in_bag..] } else { &[] });
            all.truncate(n_in_bag);
        });
        rows.out_of_bag.restart(|rows| rows.extend(&out_of_bag));
        (rows, out_of_bag)
    }

    fn grow(&self, counts: &[u32], order: &FeatureOrder, rows: &mut BagRows) -> Result<Tree> {
        let (context, limits) = (self.search_context(counts), self.settings.size);
        match *order {
            FeatureOrder::Drawn { bagging, index } => {
                let mut rng = Rng::new(bagging.seed, index, Stream::Splits);
                let mut features = Vec::from_iter(0..context.table.columns.len() as u32);
                rng.keep(&mut features, bagging.features_per_tree);
                let draw = FeatureDraw::random(features, bagging.features_per_split);
                let (root, buffers) = (OpenNode::root(rows, rng.bits()), &mut *self.buffers.own());
                let grower =
                    SubtreeGrower { builder: TreeBuilder::default(), draw, buffers, limits };
                grower.grow(context, self.row_major.as_ref(), rows, root)
            }
            FeatureOrder::Fixed(ref features) => {
                let (search, root) = (
                    ThreadedSearch::new(context, features.clone(), &self.buffers),
                    OpenNode::root(rows, 0),
                );
                let mut splitter =
                    RankedSplitter::new(context.table, search, std::mem::take(rows), root);
                let tree = grow_tree(&mut splitter, limits, GrowthOrder::ByLevel)?;
                *rows = splitter.rows;
                Ok(tree)
            }
        }
    }

    fn search_context<'c>(&'c self, counts: &'c [u32]) -> SearchContext<'c> {
        let Self { rows: TrainingRows { table, targets, .. }, weights_are_repeats, .. } = *self;
        let bag = Bag { targets: self.reweighted.as_ref().unwrap_or(targets), counts };
        let bag_weight = bag.total_weight(table.cpu);
        SearchContext {
            table,
            bag,
            bag_weight,
            weights_are_repeats,
            n_training_rows: if weights_are_repeats { bag_weight } else { table.n_rows as f64 },
            min_impurity: self.min_impurity(),
            rules: &self.settings.rules,
            cpu: table.cpu,
            control: self.control,
        }
    }

    /// A node with less risk than pruning demands of a split need not be searched. Skipping it
    /// would change the draws of a bagged ensemble, or what a limit on leaves is spent on, so those
    /// trees are grown in full.
    fn min_impurity(&self) -> f64 {
        let ForestSettings { kind, cp, size, .. } = self.settings;
        let cp = cp.filter(|_| *kind == ForestKind::Tree && size.max_leaf_nodes.is_none());
        // Taking only half leaves room for rounding.
        cp.and_then(|cp| Some(0.5 * cp * self.task.root_risk(self.rows.targets)?)).unwrap_or(0.0)
    }
}

/// Pairs the ascending `rows` with their leaves. They have gone down with the tree as it grew, as
/// far as `partition_so_far` says, and those that stopped early finish their paths here.
fn leaves_of(
    cells: &Table,
    tree: &Tree,
    partition_so_far: &NodeRows,
    mut rows: Vec<u32>,
) -> Vec<RowInLeaf> {
    let (mut last_nodes, all) = (partition_so_far.last_nodes(0..cells.n_rows()), rows.clone());
    let node = |id: u32| tree.nodes()[id as usize];
    let has_arrived = |row: u32| node(last_nodes[row as usize]).is_leaf();
    let mut ids = vec![0; partition(&mut rows, &mut Vec::new(), has_arrived)];
    for (ids, rows) in ids.chunks_mut(PATHS_PER_RUN).zip(rows.chunks(PATHS_PER_RUN)) {
        cells.prefetch_rows(&rows[..ids.len()]);
        let path = |index: usize| Path {
            row: rows[index] as usize,
            node: last_nodes[rows[index] as usize],
        };
        traverse_table(cells, tree, path, ids);
    }
    rows.iter().zip(ids).for_each(|(&row, id)| last_nodes[row as usize] = id);
    let in_leaf =
        |row: u32| RowInLeaf { row, leaf: node(last_nodes[row as usize]).leaf_number() as u32 };
    all.into_iter().map(in_leaf).collect()
}
