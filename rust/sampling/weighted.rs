//! Drawing units with unequal chances. Saved forests redraw their bags, so these must not change.

use std::hint::select_unpredictable;

use crate::data::select;
use crate::util::rng::Rng;

/// Walker's alias method: a draw picks a slot evenly, and then one of the slot's two units.
pub(super) struct AliasTable(Vec<Slot>);

struct Slot {
    /// The chance of the slot's own unit, out of 2^32.
    chance: u32,
    own: u32,
    alias: u32,
}

impl AliasTable {
    pub fn new(units: &[u32], rates: &[f64]) -> Self {
        let mut shares = select(rates, units);
        let mean = shares.iter().sum::<f64>() / shares.len() as f64;
        shares.iter_mut().for_each(|share| *share /= mean);
        let whole = |&own: &u32| Slot { chance: u32::MAX, own, alias: own };
        let mut slots = Vec::from_iter(units.iter().map(whole));

        // A unit whose share is below 1 fills only part of its slot. A unit whose share is above 1
        // fills the rest, as the slot's alias.
        let (mut light, mut heavy): (Vec<_>, Vec<_>) =
            (0..units.len()).partition(|&slot| shares[slot] < 1.0);
        while let (Some(slot), Some(&donor)) = (light.pop(), heavy.last()) {
            slots[slot].chance = (shares[slot] * f64::from(u32::MAX)) as u32;
            slots[slot].alias = units[donor];
            shares[donor] -= 1.0 - shares[slot];
            light.extend(heavy.pop_if(|donor| shares[*donor] < 1.0));
        }
        Self(slots)
    }

    #[inline]
    pub fn draw(&self, rng: &mut Rng) -> u32 {
        // The high half of the product picks the slot, and what is left of it is still uniform.
        let product = u128::from(rng.bits()) * self.0.len() as u128;
        let Slot { chance, own, alias } = self.0[(product >> 64) as usize];
        select_unpredictable(((product >> 32) as u32) < chance, own, alias)
    }
}

/// Calls `take` with `draws` of the `units`, each with a chance in proportion to its rate.
///
/// The units are laid end to end in a random order, each as long as its rate, and those under
/// evenly spaced points are taken. No rate should exceed the spacing.
pub(super) fn draw_systematically(
    units: &[u32],
    rates: &[f64],
    draws: u32,
    rng: &mut Rng,
    mut take: impl FnMut(u32),
) {
    let spacing = units.iter().map(|&unit| rates[unit as usize]).sum::<f64>() / f64::from(draws);
    let mut to_next_point = rng.unit() * spacing;
    for &unit in rng.choose(&mut units.to_vec(), units.len()) {
        to_next_point -= rates[unit as usize];
        if to_next_point < 0.0 {
            take(unit);
            to_next_point += spacing;
        }
    }
}
