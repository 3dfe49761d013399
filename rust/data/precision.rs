//! How closely a column's values lie together, as far as a sample of its rows shows.
//!
//! Two things depend on it. The sine of 2 o'clock and that of 10 differ only by rounding, and a
//! split between them would route new rows by accident. And an export for 32-bit inputs has to know
//! which value each 32-bit float stands for.

use rayon::prelude::*;

use super::table::Table;

const SAMPLE_ROWS: usize = 1024;
/// A column of up to this many values, each seen twice on average, is taken to have no others.
const MAX_GRID_VALUES: usize = 256;
/// As shares of a column's largest value: a gap below the first is rounding error, provided that
/// all its other gaps are above the second.
const NOISE: f64 = 1e-10;
const LEAST_REAL_GAP: f64 = 1e-6;
/// In a column with no more values than this, a single pair of adjacent floats may be meant to
/// differ, so it takes two pairs to show rounding errors.
const FEWEST_VALUES_FOR_ONE_PAIR: usize = 8;
/// With this many pairs too close for 32-bit floats in the sample, a column has them all over.
const FEWEST_PAIRS_IF_CROWDED: usize = 4;

/// What the sample shows of one column.
#[derive(Default, PartialEq)]
pub struct Precision {
    /// If some values differ only by rounding, the decimal places at which they agree.
    pub decimals: Option<i32>,
    /// Values that an export for 32-bit inputs must tell apart, ascending. For a column of few
    /// values these are all of them, unless all are short decimals. For any other column they are
    /// the values that 32-bit floats would merge with a neighbour.
    pub values: Vec<f64>,
    /// Whether 32-bit floats would merge so many values that they are not listed.
    pub is_crowded: bool,
}

impl Table<'_> {
    /// The features whose [`Precision`] is not the default. It uses threads only within a pool.
    pub fn precisions(&self) -> Vec<(usize, Precision)> {
        let step = self.n_rows().div_ceil(SAMPLE_ROWS).max(1);
        let survey = |feature: usize| {
            let rows = self.rows_to_sample(feature, step);
            let sample = rows.into_iter().map(|row| self.key(row, feature).number());
            let finite = sample.filter(|value| value.is_finite()).collect();
            let precision = Precision::of(finite, step == 1);
            (precision != Precision::default()).then_some((feature, precision))
        };
        let features =
            Vec::from_iter((0..self.kinds().len()).filter(|&f| self.is_wider_than_f32(f)));
        if rayon::current_thread_index().is_some() {
            features.into_par_iter().filter_map(survey).collect()
        } else {
            features.into_iter().filter_map(survey).collect()
        }
    }
}

impl Precision {
    fn of(mut values: Vec<f64>, is_whole_column: bool) -> Self {
        if values.iter().all(|&value| f64::from(value as f32) == value) {
            return Self::default();
        }
        let n_sampled = values.len();
        values.sort_unstable_by(f64::total_cmp);
        values.dedup();
        let decimals = rounding_decimals(&values);
        let merged = values.array_windows().filter(|&&[low, high]| {
            let spacing = (high as f32).abs().next_up() - (high as f32).abs();
            let is_too_close = low as f32 == high as f32 || high - low < spacing.into();
            is_too_close && high - low > 1e-3 * NOISE * high.abs()
        });
        let merged = Vec::from_iter(merged.filter(|_| decimals.is_none()).copied());
        if values.len() <= MAX_GRID_VALUES.min(n_sampled / 2) {
            let is_plain = merged.is_empty() && values.iter().all(|&value| is_short_decimal(value));
            values.retain(|_| !is_plain);
            return Self { decimals, values, is_crowded: false };
        }
        let is_crowded = !is_whole_column && merged.len() >= FEWEST_PAIRS_IF_CROWDED;
        let mut values = if is_crowded { Vec::new() } else { merged.into_flattened() };
        values.dedup();
        Self { decimals, values, is_crowded }
    }
}

/// The places at which to round these ascending `values`, if some differ only by rounding.
fn rounding_decimals(values: &[f64]) -> Option<i32> {
    let largest = values.first()?.abs().max(values.last()?.abs());
    let is_noise = |&[low, high]: &[f64; 2]| high - low <= NOISE * largest;
    let is_real = |&[low, high]: &[f64; 2]| high - low >= LEAST_REAL_GAP * largest;
    // Beyond this size, timestamps and ids have real gaps that are as small a share.
    if !(1e-6..1e6).contains(&largest) || !values.array_windows().all(|p| is_noise(p) || is_real(p))
    {
        return None;
    }
    let noisy = || values.array_windows().filter(|pair| is_noise(pair));
    // Near 0, as for 0 and 1e-12, a small gap may well be real.
    let n_pairs = noisy().filter(|&&[low, high]| low as f32 == high as f32).count();
    if n_pairs < if values.len() > FEWEST_VALUES_FOR_ONE_PAIR { 1 } else { 2 } {
        return None;
    }
    // A pair may straddle the midpoint between two decimals, but hardly at every number of places.
    let most = 8 - libm::log10(largest).floor() as i32;
    (most - 1..=most).rev().find(|&places| {
        let rounded = |value: f64| (value * libm::exp10(places.into())).round_ties_even();
        noisy().all(|&[low, high]| rounded(low) == rounded(high))
    })
}

/// Whether it has at most six digits, and so is the shortest decimal for its 32-bit float.
fn is_short_decimal(value: f64) -> bool {
    let places = 5.0 - libm::log10(value.abs()).floor();
    let factor = libm::exp10(places.clamp(0.0, 22.0));
    value == 0.0 || (places >= 0.0 && (value * factor).round() / factor == value)
}
