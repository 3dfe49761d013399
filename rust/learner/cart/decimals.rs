//! Thresholds for a tree that people read. Midway between 8.8 and 9.0 lies 8.899999999999999 in
//! floats, but the rule should say 8.9, and then send 8.9 where it says.

use crate::data::{CodedColumn, CodedTable, Key};
use crate::tree::Tree;

/// A threshold is moved by no more than this share of its size.
const TOLERANCE: f64 = 1e-14;
const POWERS_OF_TEN: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16,
    1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
];

/// Moves each threshold to a short decimal that it misses only by rounding. No training row that
/// reaches a split changes its side.
pub(crate) fn shorten_thresholds(tree: &mut Tree, table: &CodedTable) {
    tree.move_thresholds(|feature, threshold| {
        short_decimal_near(threshold).filter(|&near| stands_alone(&table.columns[feature], near))
    });
}

/// Another number of up to 11 digits within the tolerance, if there is one.
fn short_decimal_near(number: f64) -> Option<f64> {
    // The places that fit in 36 bits beside the whole part; a bit is about 0.3 of a digit.
    let exponent = (number.abs().to_bits() >> 52) as i32 - 1023;
    let factor = POWERS_OF_TEN.get(((36 - exponent) * 3 / 10) as usize)?;
    let near = (number * factor).round() / factor;
    (near != number && (near - number).abs() <= TOLERANCE * number.abs()).then_some(near)
}

/// Whether at most one of a column's values is this close to a number. With two, the threshold may
/// be there to part them, and must not move.
fn stands_alone(column: &CodedColumn, number: f64) -> bool {
    let margin = 4.0 * TOLERANCE * number.abs();
    let first = column.keys.partition_point(|&key| key < Key::of_number(number - margin));
    column.keys.get(first + 1).is_none_or(|&key| key > Key::of_number(number + margin))
}
