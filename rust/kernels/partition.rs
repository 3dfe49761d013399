//! Dividing a node's rows between its children.

/// Moves the rows that go left to the front, keeping both sides in order, and counts them.
///
/// Every row is written to both sides and only one cursor advances, so nothing branches.
/// Afterwards `scratch` begins with the rows that go right.
#[inline]
pub fn partition(
    rows: &mut [u32],
    scratch: &mut Vec<u32>,
    mut goes_right: impl FnMut(u32) -> bool,
) -> usize {
    if scratch.len() < rows.len() {
        scratch.resize(rows.len(), 0);
    }
    let mut n_right = 0;
    for position in 0..rows.len() {
        let row = rows[position];
        // SAFETY: `n_right <= position < rows.len() <= scratch.len()`.
        unsafe {
            *rows.get_unchecked_mut(position - n_right) = row;
            *scratch.get_unchecked_mut(n_right) = row;
        }
        n_right += usize::from(goes_right(row));
    }
    let n_left = rows.len() - n_right;
    rows[n_left..].copy_from_slice(&scratch[..n_right]);
    n_left
}
