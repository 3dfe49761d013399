//! Each kernel, on every instruction set, against a plain loop.

use fearless_simd::{Simd, f64x8};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::cpu::Cpu;
use super::cuts::{Cut, Cuts, Gain};
use super::gather::{CodeRange, RowSet};
use super::grad_hess::{GradHess, PackedGradHess, WideGradHess};
use super::histogram::DenseBins;
use super::lanes::Lanes;
use super::leaf_indices::{LeafIndices, WORD_ROWS};
use super::math::{exp, ln};
use super::partition::partition;
use super::route::{BLOCK_ROWS, ByteCondition, ByteSplit, ByteTree, Bytes};
use super::row_list::RowList;
use super::screen::Screen;
use super::search::SortedNumbers;
use super::small_nodes::{NODE_LANES, SmallNodeBatch, SmallNodeCriterion};

fn cpus() -> impl Iterator<Item = Cpu> {
    Cpu::available().into_iter().map(|(_, cpu)| cpu)
}

fn gathered(cpu: Cpu, column: &[u16], rows: &[u32]) -> (Lanes, CodeRange) {
    let (mut set, mut codes) = (RowSet::default(), Lanes::default());
    cpu.load_rows(rows, &mut set);
    let range = cpu.gather(column, 0, &set, &mut codes);
    (codes, range)
}

fn any_number() -> impl Strategy<Value = f64> {
    use proptest::num::f64::{INFINITE, NEGATIVE, NORMAL, POSITIVE, SUBNORMAL, ZERO};
    let extreme = POSITIVE | NEGATIVE | NORMAL | SUBNORMAL | ZERO | INFINITE;
    prop_oneof![9 => -9.0..9.0f64, 1 => extreme, 1 => prop_oneof![Just(f64::MAX), Just(f64::MIN)]]
}

/// Takes each cut's value as its gain, in a node of weight 10.
struct AsGiven;

impl Gain for AsGiven {
    fn weight(&self) -> f64 {
        10.0
    }

    fn impurity(&self) -> f64 {
        1.0 / 1024.0
    }

    fn gains<S: Simd>(&self, _: f64x8<S>, _: f64x8<S>, value: f64x8<S>) -> f64x8<S> {
        value
    }
}

fn check_rough_gains<S: GradHess>(bins: &[(i32, i32)]) {
    let add = |sum: &mut S, &(gradient, hessian): &(i32, i32)| {
        *sum = *sum + S::of_row(gradient.into(), hessian.into(), 8);
        Some(*sum)
    };
    let running: Vec<S> = bins.iter().scan(S::default(), add).collect();
    let total = running[running.len() - 1];
    let screen =
        Screen { total, scale: 1.0, shift: 2.0, factor: 3.0, min_hessian: 40.0, count_bits: 8 };
    for cpu in cpus() {
        let mut gains = vec![0.0; running.len()];
        let peak = cpu.add_rough_gains(&screen, &running, running[0], &mut gains);
        assert_eq!(peak, gains.iter().copied().fold(f32::NEG_INFINITY, f32::max));
        assert_eq!(cpu.next_at_least(&gains, 0, peak), gains.iter().position(|&gain| gain == peak));
        for (&gain, left) in gains.iter().zip(running.iter().map(|&sums| sums - running[0])) {
            let [[gl, hl], [gr, hr]] =
                [left, total - left].map(|s| [s.gradient(), s.hessian(8) + 2].map(|x| x as f64));
            let expected = 3.0 * (gl * hr - gr * hl).powi(2) / (hl * hr);
            let is_close = (f64::from(gain) - expected).abs() <= 1e-5 * (expected + 1.0);
            assert!(if hl.min(hr) < 42.0 { gain == f32::NEG_INFINITY } else { is_close });
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn gather_finds_the_codes_and_their_range(column in vec(0..9u16, 30), rows in vec(0..30u32, 1..40)) {
        let expected: Vec<u32> = rows.iter().map(|&row| column[row as usize].into()).collect();
        for cpu in cpus() {
            let (codes, range) = gathered(cpu, &column, &rows);
            prop_assert_eq!(codes.as_slice(), &expected);
            prop_assert_eq!(range, CodeRange {
                low: expected.iter().copied().filter(|&code| code > 0).min().unwrap_or(0),
                high: expected.iter().copied().max().unwrap(),
                has_missing: expected.contains(&0),
            });
        }
    }

    #[test]
    fn bins_count_lower_codes_and_map_back(column in vec(0..50u16, 2..60), cut in 0..60u32) {
        let lower = |code: &u16| column.iter().filter(|&other| other < code).count() as u32;
        let expected: Vec<u32> = column.iter().map(lower).collect();
        let side = |left| column.iter().filter(move |&c| (lower(c) <= cut) == left).map(|&c| u32::from(c));
        let neighbours = (side(true).max().unwrap(), side(false).min().unwrap_or(u32::MAX));
        for cpu in cpus() {
            let (codes, _) = gathered(cpu, &column, &Vec::from_iter(0..column.len() as u32));
            let mut bin_indices = Lanes::default();
            prop_assert_eq!(cpu.count_lower(&codes, &mut bin_indices), *expected.iter().max().unwrap());
            prop_assert_eq!(bin_indices.as_slice(), &expected);
            prop_assert_eq!(cpu.neighbours(&codes, &bin_indices, cut), neighbours);
        }
    }

    #[test]
    fn best_cut_is_the_first_allowed_maximum(pairs in vec((0..=10u8, 0..6u8), 0..23), to_beat in -1..6i8) {
        let mut cuts = Cuts::default();
        for (cut, &(weight, gain)) in cuts.resize(pairs.len()).iter_mut().zip(&pairs) {
            // Noise below the rounder's precision must not break ties.
            *cut = [weight.into(), f64::from(gain) + f64::from(weight) * 1e-15];
        }
        let allowed = pairs.iter().enumerate().filter(|(_, (w, gain))| (2..=8).contains(w) && *gain as i8 > to_beat);
        let expected = allowed.rev().max_by_key(|(_, (_, gain))| *gain).map(|(position, &(weight, gain))| {
            Cut { position, gain: gain.into(), left_weight: weight.into() }
        });
        for cpu in cpus() {
            prop_assert_eq!(cpu.best_cut(&cuts, &AsGiven, 2.0, to_beat.into()), expected);
        }
    }

    #[test]
    fn small_nodes_find_their_first_best_cuts(
        nodes in vec(vec((0..3u8, 1..4u8, 0..6i64), 2..=20), NODE_LANES),
        is_gini in any::<bool>(),
    ) {
        let impurity = |rows: &[&(u8, u8, i64)]| {
            let apart = |a: u8, b: u8| if is_gini { f64::from(a != b) } else { f64::from(a.abs_diff(b)).powi(2) / 2.0 };
            let pairs = rows.iter().flat_map(|a| rows.iter().map(|b| f64::from(a.1 * b.1) * apart(a.0, b.0)));
            pairs.sum::<f64>() / rows.iter().map(|row| f64::from(row.1)).sum::<f64>()
        };
        for cpu in cpus() {
            let mut batch = SmallNodeBatch::new(if is_gini { SmallNodeCriterion::Gini } else { SmallNodeCriterion::SquaredError(1.0) });
            batch.n_rows = nodes.iter().map(Vec::len).max().unwrap();
            for (lane, node) in nodes.iter().enumerate() {
                for (place, row) in node.iter().cycle().take(batch.n_rows).enumerate() {
                    batch.weights[place][lane] = if place < node.len() { row.1.into() } else { 0.0 };
                    (batch.labels[place][lane], batch.codes[place][lane]) = (row.0.into(), row.2);
                }
            }
            cpu.sum_small_nodes(&mut batch, 1);
            let cuts = cpu.cut_small_nodes(&mut batch, None, true);
            for (lane, node) in nodes.iter().enumerate() {
                let whole = impurity(&Vec::from_iter(node));
                let mut expected = (f64::NEG_INFINITY, 0, false);
                for (flips, code) in [false, true].into_iter().flat_map(|flips| (0..6).map(move |code| (flips, code))) {
                    let (left, right): (Vec<_>, Vec<_>) = node.iter().partition(|row| if row.2 == 0 { !flips } else { row.2 <= code });
                    let gain = whole - impurity(&left) - impurity(&right);
                    expected = if gain > expected.0 + 1e-9 { (gain, code, flips) } else { expected };
                }
                prop_assert!((batch.impurity[lane] - whole).abs() < 1e-9);
                prop_assert!(cuts.gain[lane] == expected.0 || (cuts.gain[lane] - expected.0).abs() < 1e-7);
                if expected.0 > 1e-7 {
                    prop_assert_eq!(cuts.below[lane], expected.1);
                    prop_assert!(node.iter().all(|row| row.2 > 0) || (cuts.missing_goes_right >> lane & 1 == 1) == expected.2);
                }
            }
        }
    }

    #[test]
    fn positions_are_those_within_the_range(codes in vec(0..9u32, 0..50), low in 0..5u32, high in 4..9u32) {
        let expected = Vec::from_iter((0..).zip(&codes).filter(|(_, code)| (low..=high).contains(code)).map(|pair| pair.0));
        for cpu in cpus() {
            let mut found = RowList::default();
            cpu.find_within(&codes, low..=high, &mut found);
            prop_assert_eq!(found.as_slice(), &expected);
        }
    }

    #[test]
    fn exp_and_ln_agree_with_the_library(x in -700.0..700.0f64) {
        prop_assert!((exp(x) / x.exp() - 1.0).abs() < 1e-15);
        prop_assert!((ln(x.exp()) - x.exp().ln()).abs() <= 1e-15 * x.abs());
    }

    #[test]
    fn searches_count_the_lower_numbers(mut numbers in vec(any_number(), 0..70), mut items in vec(any_number(), 0..90)) {
        numbers.sort_unstable_by(f64::total_cmp);
        items.extend(numbers.iter().chain(&[f64::NAN]));
        let mut counts = vec![0; items.len()];
        let lower = |item| numbers.iter().filter(|&number| number < item).count() as u32;
        for cpu in cpus() {
            SortedNumbers::new(numbers.clone()).count_below(cpu, &items, &mut counts);
            prop_assert_eq!(&counts, &Vec::from_iter(items.iter().map(lower)));
        }
    }

    #[test]
    fn dense_bins_add_up_the_listed_rows(width in 1..=16usize, bytes in vec(0..=255u8, 640), rows in vec(0..40u32, 0..90)) {
        let items = Vec::from_iter((0..40).map(|row| PackedGradHess::of_row(f64::from(row - 20), 1.0, 0)));
        let mut bins = DenseBins::default();
        bins.add(&bytes[..40 * width], width, &items, &rows);
        for column in 0..width {
            let found: [PackedGradHess; 256] = bins.column(column, 256).try_into().unwrap();
            let mut expected = [(0, 0); 256];
            for &row in &rows {
                let bin = &mut expected[usize::from(bytes[row as usize * width + column])];
                *bin = (bin.0 + i64::from(row) - 20, bin.1 + 1);
            }
            prop_assert_eq!(found.map(|sums| (sums.gradient(), sums.hessian(0))), expected);
        }
    }

    #[test]
    fn rough_gains_follow_their_formula(bins in vec((-900..900i32, 1..50i32), 32)) {
        check_rough_gains::<PackedGradHess>(&bins);
        check_rough_gains::<WideGradHess>(&bins);
    }

    #[test]
    fn byte_trees_route_as_a_walk_does(bytes in vec(0..128u8, 2 * BLOCK_ROWS), threshold in 0..128u8, set in any::<u128>()) {
        let columns = Vec::from_iter(bytes.as_chunks().0.iter().copied().map(Bytes));
        let splits = vec![
            ByteSplit { leaf_index: 0, column: 0, condition: ByteCondition::Above(threshold) },
            ByteSplit { leaf_index: 1, column: 1, condition: ByteCondition::Among(set.to_le_bytes()) },
        ];
        let tree = ByteTree::new(splits, vec![1.0, 3.0, 4.0]);
        let leaf = |row: usize| if bytes[row] <= threshold { 1.0 } else { 3.0 + (set >> bytes[BLOCK_ROWS + row] & 1) as f64 };
        for cpu in cpus() {
            let mut sums = [[0.5; BLOCK_ROWS]];
            cpu.add_leaf_values(&tree, &columns, BLOCK_ROWS, &mut sums, &mut Bytes([0; BLOCK_ROWS]));
            prop_assert_eq!(sums[0], std::array::from_fn(|row| 0.5 + leaf(row)));
        }
    }

    #[test]
    fn leaf_indices_follow_two_splits(rows in vec((0..128u8, any::<bool>()), 1..300), threshold in 0..128u8, set in any::<u128>()) {
        let codes = Vec::from_iter(rows.iter().map(|row| row.0));
        let leaf_index = |code: u8| if code > threshold { 1 } else { 2 * (set >> code & 1) as u8 };
        let rows_in = |own| Vec::from_iter((7..).zip(&rows).filter(|(_, row)| row.1 && leaf_index(row.0) == own).map(|pair| pair.0));
        let word = |rows: &[(u8, bool)]| rows.iter().rev().fold(0, |bits, row| 2 * bits + u64::from(row.1));
        for cpu in cpus() {
            let in_bag = Vec::from_iter(rows.chunks(WORD_ROWS).map(word));
            let mut leaf_indices = LeafIndices { bytes: vec![[0; WORD_ROWS]; in_bag.len()], in_bag };
            prop_assert_eq!(cpu.move_rows_where(&mut leaf_indices, [0, 1], &codes, |code| code > threshold) as usize, rows_in(1).len());
            prop_assert_eq!(cpu.move_rows_among(&mut leaf_indices, [0, 2], &codes, set.to_le_bytes()) as usize, rows_in(2).len());
            let mut list = RowList::default();
            (0..3).for_each(|own| cpu.list_rows_in_leaf(&leaf_indices, own, 7, rows_in(own).len(), &mut list));
            prop_assert_eq!(list.as_slice(), [0, 1, 2].map(rows_in).concat());
        }
    }

    #[test]
    fn partition_keeps_both_sides_in_order(rows in vec(0..100u32, 0..150)) {
        let (right, left): (Vec<u32>, Vec<u32>) = rows.iter().partition(|&row| row % 3 == 0);
        for (cpu, mut rows) in cpus().map(|cpu| (cpu, rows.clone())) {
            let (mut again, thirds) = (rows.clone(), Vec::from_iter((0..100u8).map(|row| row % 3)));
            prop_assert_eq!(partition(&mut rows, &mut Vec::new(), |row| row % 3 == 0), left.len());
            prop_assert_eq!(cpu.partition_by(&mut again, &mut Vec::new(), &thirds, |cell| cell == 0), left.len());
            prop_assert_eq!(&again, &rows);
            prop_assert_eq!(rows, [&left[..], &right].concat());
        }
    }
}

#[test]
#[should_panic = "column.len()"]
fn a_row_beyond_the_column_is_never_read() {
    gathered(Cpu::current().unwrap(), &[1, 2], &[0, 2, 1]);
}
