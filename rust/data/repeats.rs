//! Finding the rows that are copies of one another, as a join or oversampling leaves them.
//!
//! Rows of a discrete table also coincide by chance, and are then separate evidence. To tell the
//! two apart, each row is hashed in parts: some runs of its features, and its label. Rows that
//! coincide by chance are outnumbered by rows that share only some of their parts. Copies are not.

use std::hash::Hash;
use std::ops::Range;

use foldhash::{HashMap, HashMapExt};

use super::key::Key;
use super::table::Table;
use crate::util::error::{Result, ensure};
use crate::util::parallel::{Control, fill_by_rows};

/// A row that is less likely than this to have a twin by chance is taken for a copy if it has one.
const UNLIKELY: f64 = 0.05;
/// Features predict the label, so rows with equal features agree on it more often than others do.
/// This is the most that the odds of agreeing are taken to rise.
const AGREEMENT_ODDS_FACTOR: f64 = 10.0;
/// Fewer sets of equal rows than this are a coincidence, or a common value such as all zeros.
const MIN_SETS: f64 = 5.0;
/// If this share of all sets have the same size, the table was multiplied.
const EVEN_SHARE: f64 = 0.8;
/// A handful of distinct rows cannot show that a value is rare, so each counts this much extra.
const PRIOR_MATCHES: f64 = 5.0;

const MAX_PARTS: usize = 8;

/// The hashes of consecutive runs of a row's features. Any run's hash is the sum of its parts'.
type Parts = [u64; MAX_PARTS];

/// A hash of each row's features, whatever type or layout the table has.
pub fn row_hashes(table: &Table, control: &Control) -> Result<Vec<u64>> {
    Ok(hash_parts(table, control)?.iter().map(|parts| joined(parts)).collect())
}

/// Each row's set of copies, numbered from 0, if equal rows clearly exceed chance.
/// `labels` tell apart the rows' targets.
pub fn find_copies(table: &Table, labels: &[u64], control: &Control) -> Result<Option<Vec<u32>>> {
    ensure!(labels.len() == table.n_rows(), "each row needs a label");
    let parts = hash_parts(table, control)?;
    let sets = EqualItems::new(parts.iter().zip(labels).map(|(own, &y)| mix(y, joined(own))));
    if ((labels.len() - sets.sizes.len()) as f64) < MIN_SETS {
        return Ok(None);
    }
    control.check()?;
    let largest = largest_if_even(&sets.sizes).or_else(|| {
        let distinct = Vec::from_iter(sets.firsts.iter().map(|&row| (&parts[row], labels[row])));
        largest_unexplained(&sets.sizes, &chances_of_a_twin(&distinct))
    });
    let Some(largest) = largest else { return Ok(None) };
    // A set that is larger than any set of copies is a common row, which chance explains.
    let unit = |(row, &set): (usize, &u32)| {
        if sets.sizes[set as usize] <= largest { sets.firsts[set as usize] } else { row }
    };
    Ok(Some(EqualItems::new(sets.numbers.iter().enumerate().map(unit)).numbers))
}

/// The size of the largest set, if nearly all sets have one size above 1. That shows that the table
/// was multiplied, since chance is never so even.
fn largest_if_even(sizes: &[u32]) -> Option<u32> {
    let middle = *sizes.to_vec().select_nth_unstable(sizes.len() / 2).1;
    let n_alike = sizes.iter().filter(|&&size| size == middle).count() as f64;
    let is_even = middle > 1 && n_alike >= (EVEN_SHARE * sizes.len() as f64).max(4.0 * MIN_SETS);
    sizes.iter().copied().max().filter(|_| is_even)
}

/// The size of the largest set of equal rows that chance does not explain. It is `None` unless
/// there are clearly more such sets than chance would make in the whole table.
fn largest_unexplained(sizes: &[u32], chances: &[f64]) -> Option<u32> {
    let sets = sizes.iter().zip(chances).filter(|&(&size, &chance)| size > 1 && chance < UNLIKELY);
    let is_clear = sets.clone().count() as f64 >= MIN_SETS + 2.0 * chances.iter().sum::<f64>();
    sets.map(|(&size, _)| size).max().filter(|_| is_clear)
}

/// For each distinct row, about how likely a table of independent rows is to hold it twice.
fn chances_of_a_twin(rows: &[(&Parts, u64)]) -> Vec<f64> {
    let by =
        |run: Range<usize>| EqualItems::new(rows.iter().map(|row| joined(&row.0[run.clone()])));
    let (features, label) = (&by(0..MAX_PARTS), &EqualItems::new(rows.iter().map(|row| row.1)));
    // Later columns that add nothing to the earlier ones are left out, since they would make a
    // match look rarer than it is.
    let tells_all_apart = |&end: &usize| by(0..end).sizes.len() == features.sizes.len();
    let end = (2..MAX_PARTS).find(tells_all_apart).unwrap_or(MAX_PARTS);
    let (first, second) = (&by(0..end / 2), &by(end / 2..end));
    let n_rows = rows.len() as f64;
    let share =
        |part: &EqualItems, row| ((part.n_others(row) + PRIOR_MATCHES / n_rows) / n_rows).min(1.0);
    let equal_features = |row| n_rows * share(first, row) * share(second, row);

    // If rows with equal features were to be expected and yet none differ in their labels, then
    // the features fix the label, and equal labels are no further evidence of copying.
    let expected: f64 = (0..rows.len()).map(|row| equal_features(row).min(1.0)).sum();
    let observed = (0..rows.len()).filter(|&row| features.n_others(row) > 0.0).count() as f64;
    let least_agreement = 1.0 - 2.0 * observed / expected;

    let chance = |row: usize| {
        let if_independent = equal_features(row) * share(label, row).max(least_agreement);
        let odds = AGREEMENT_ODDS_FACTOR * label.n_others(row) / (n_rows - label.n_others(row));
        if_independent.max(features.n_others(row) * odds).min(1.0)
    };
    (0..rows.len()).map(chance).collect()
}

fn joined(parts: &[u64]) -> u64 {
    parts.iter().fold(0, |sum, &part| sum.wrapping_add(part))
}

fn hash_parts(table: &Table, control: &Control) -> Result<Vec<Parts>> {
    let (n_features, length) = (table.kinds().len(), table.rows_per_visit());
    let n_parts = n_features.min(MAX_PARTS);
    fill_by_rows(table.n_rows(), 1, length, |(): &mut (), rows, hashes: &mut [Parts]| {
        for feature in 0..n_features {
            control.check()?;
            let (part, salt) = (n_parts * feature / n_features, mix(feature as u64, 1));
            // A cell of 0 adds nothing, so a sparse matrix hashes as its dense form does.
            let hash = |cell: f64| mix(Key::of_number(cell).0, salt);
            let zero = hash(0.0);
            table.visit(feature, rows.clone(), |place, cell| {
                let sum = &mut hashes[place][part];
                *sum = sum.wrapping_add(hash(cell).wrapping_sub(zero));
            });
        }
        Ok(())
    })
}

/// Two rounds, so that sums of these hashes are as unlikely to collide as the hashes are.
#[inline(always)]
fn mix(value: u64, salt: u64) -> u64 {
    let fold = |word: u64, factor: u64| {
        let product = u128::from(word) * u128::from(factor);
        product as u64 ^ (product >> 64) as u64
    };
    fold(fold(value ^ 0x2D35_8DCC_AA6C_78A5, 0x9E37_79B9_7F4A_7C15) ^ salt, 0xD6E8_FEB8_6659_FD93)
}

/// The sets of equal items in a list, numbered as they first appear.
struct EqualItems {
    /// Each item's set.
    numbers: Vec<u32>,
    /// The position of each set's first item.
    firsts: Vec<usize>,
    sizes: Vec<u32>,
}

impl EqualItems {
    fn new<T: Hash + Eq>(items: impl ExactSizeIterator<Item = T>) -> Self {
        let mut number_of = HashMap::with_capacity(items.len());
        let (mut firsts, mut sizes) = (Vec::new(), Vec::new());
        let number = |(position, item)| {
            let number = *number_of.entry(item).or_insert_with(|| {
                firsts.push(position);
                sizes.push(0);
                sizes.len() as u32 - 1
            });
            sizes[number as usize] += 1;
            number
        };
        Self { numbers: items.enumerate().map(number).collect(), firsts, sizes }
    }

    /// How many other items equal the one at `position`.
    fn n_others(&self, position: usize) -> f64 {
        f64::from(self.sizes[self.numbers[position] as usize] - 1)
    }
}
