//! Dense ranks of a column's keys.

use super::key::Key;
use crate::kernels::{Cpu, MAX_SHORT};

/// Ranks in one pass through a small hash table, unless there are too many distinct keys.
pub(super) fn rank_few(cells: &[Key]) -> Option<(Vec<u32>, Vec<Key>)> {
    const TABLE_BITS: u32 = 12;
    const MAX_DISTINCT: usize = 1 << (TABLE_BITS - 2);
    const VACANT: u16 = u16::MAX;

    if cells.len() <= MAX_SHORT {
        return None;
    }
    let mut table = [VACANT; 1 << TABLE_BITS];
    let mut seen: Vec<Key> = Vec::new();
    let mut ranks = vec![0; cells.len()];
    for (rank, &key) in ranks.iter_mut().zip(cells) {
        let hash = (key.0 ^ key.0 >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let mut place = (hash >> (64 - TABLE_BITS)) as usize;
        while seen.get(usize::from(table[place])) != Some(&key) {
            if table[place] != VACANT {
                place = (place + 1) % table.len();
            } else if seen.len() < MAX_DISTINCT.min(cells.len() / 4) {
                table[place] = seen.len() as u16;
                seen.push(key);
            } else {
                return None;
            }
        }
        *rank = table[place].into();
    }
    let (rank_of_seen, keys) = rank_by_sorting(&seen);
    ranks.iter_mut().for_each(|rank| *rank = rank_of_seen[*rank as usize]);
    Some((ranks, keys))
}

/// As [`rank_by_sorting`], for up to [`MAX_SHORT`] cells, without a branch. It fills the
/// start of `keys`, and returns the ranks and the number of keys.
pub(super) fn rank_short(cells: &[Key], keys: &mut [Key], cpu: Cpu) -> (Vec<u8>, usize) {
    let mut words = [0; MAX_SHORT];
    words.iter_mut().zip(cells).for_each(|(word, key)| *word = key.0);
    let ranks = cpu.dense_ranks(&words, cells.len());
    ranks.iter().zip(cells).for_each(|(&rank, &key)| keys[usize::from(rank)] = key);
    let n_keys = ranks.iter().max().map_or(0, |&highest| usize::from(highest) + 1);
    (ranks, n_keys)
}

/// The rank of each cell among the distinct keys, and those keys in order.
pub(super) fn rank_by_sorting(cells: &[Key]) -> (Vec<u32>, Vec<Key>) {
    // Plain integers sort fastest, so each row's number replaces the lowest bits of its key. Keys
    // that then look equal are sorted again by their whole value.
    let row_mask = cells.len().next_power_of_two() as u64 - 1;
    let row_of = |entry: &u64| (entry & row_mask) as usize;
    let mut entries: Vec<u64> =
        cells.iter().zip(0..).map(|(key, row)| key.0 & !row_mask | row).collect();
    entries.sort_unstable();

    let mut ranks = vec![0; cells.len()];
    let mut keys = Vec::with_capacity(cells.len().min(1024) + 1);
    for run in entries.chunk_by_mut(|a, b| a ^ b <= row_mask) {
        if run.len() > 1 {
            run.sort_unstable_by_key(|entry| cells[row_of(entry)]);
        }
        for row in run.iter().map(row_of) {
            if keys.last() != Some(&cells[row]) {
                keys.push(cells[row]);
            }
            ranks[row] = keys.len() as u32 - 1;
        }
    }
    (ranks, keys)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::util::rng::{Rng, Stream};

    #[test]
    fn ranks_index_the_sorted_distinct_keys() {
        let mut rng = Rng::new(0, 0, Stream::Rows);
        for (n_rows, n_values, step) in
            [(1, 1, 1), (50, 9, 1), (128, 300, 1 << 55), (9000, 700, 1 << 40), (9000, 5000, 3)]
        {
            let cells: Vec<_> =
                (0..n_rows).map(|_| Key(rng.below(n_values) as u64 * step)).collect();
            let (ranks, keys) = rank_few(&cells).unwrap_or_else(|| rank_by_sorting(&cells));
            for (_, cpu) in Cpu::available().into_iter().filter(|_| n_rows <= MAX_SHORT) {
                let mut found = [Key::MISSING; MAX_SHORT];
                let (bytes, n_keys) = rank_short(&cells, &mut found, cpu);
                assert!(
                    found[..n_keys] == keys && bytes.into_iter().map(u32::from).eq(ranks.clone())
                );
            }
            let distinct: std::collections::BTreeSet<_> = cells.iter().copied().collect();
            assert_eq!(keys, Vec::from_iter(distinct));
            assert!(ranks.iter().zip(&cells).all(|(&rank, &cell)| keys[rank as usize] == cell));
        }
    }
}
