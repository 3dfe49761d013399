//! Each kernel, on every instruction set, against a plain loop.

use fearless_simd::{Simd, f64x4};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn cpus() -> impl Iterator<Item = Cpu> {
    Cpu::available().into_iter().map(|(_, cpu)| cpu)
}

fn gathered(cpu: Cpu, column: &[u16], rows: &[u32]) -> (Lanes, CodeRange) {
    let (mut set, mut codes) = (RowSet::default(), Lanes::default());
    cpu.load_rows(rows, &mut set);
    let range = cpu.gather(column, 0, &set, &mut codes);
    (codes, range)
}

/// Takes each cut's value as its gain, in a node of weight 10.
struct AsGiven;

impl Gain for AsGiven {
    fn weight(&self) -> f64 {
        10.0
    }

    fn rounder(&self) -> f64 {
        1024.0
    }

    fn gains<S: Simd>(&self, _: f64x4<S>, _: f64x4<S>, value: f64x4<S>) -> f64x4<S> {
        value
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
    fn slots_count_lower_codes_and_map_back(column in vec(0..50u16, 2..60), cut in 0..60u32) {
        let lower = |code: &u16| column.iter().filter(|&other| other < code).count() as u32;
        let expected: Vec<u32> = column.iter().map(lower).collect();
        let side = |left| column.iter().filter(move |&c| (lower(c) <= cut) == left).map(|&c| u32::from(c));
        let neighbours = (side(true).max().unwrap(), side(false).min().unwrap_or(u32::MAX));
        for cpu in cpus() {
            let (codes, _) = gathered(cpu, &column, &Vec::from_iter(0..column.len() as u32));
            let mut slots = Lanes::default();
            prop_assert_eq!(cpu.count_lower(&codes, &mut slots), *expected.iter().max().unwrap());
            prop_assert_eq!(slots.as_slice(), &expected);
            prop_assert_eq!(cpu.neighbours(&codes, &slots, cut), neighbours);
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
    fn partition_keeps_both_sides_in_order(mut rows in vec(0..100u32, 0..70)) {
        let (right, left): (Vec<u32>, Vec<u32>) = rows.iter().partition(|&row| row % 3 == 0);
        prop_assert_eq!(partition(&mut rows, &mut Vec::new(), |row| row % 3 == 0), left.len());
        prop_assert_eq!(rows, [left, right].concat());
    }
}

#[test]
#[should_panic = "column.len()"]
fn a_row_beyond_the_column_is_never_read() {
    gathered(Cpu::current().unwrap(), &[1, 2], &[0, 2, 1]);
}
