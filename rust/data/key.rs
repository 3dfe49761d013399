//! One integer form for every cell of a table.

const SIGN: u64 = 1 << 63;

/// A cell: missing, a number, or a factor's level. Numbers compare as their keys do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(pub u64);

impl Key {
    /// A missing cell. It sorts below every other key.
    pub const MISSING: Self = Self(0);

    /// The key of a number. NaN is missing, and the two zeros are one value.
    #[inline]
    pub fn of_number(number: f64) -> Self {
        let bits = (number + 0.0).to_bits();
        let flipped = bits ^ (((bits as i64) >> 63) as u64 | SIGN);
        if number.is_nan() { Self::MISSING } else { Self(flipped) }
    }

    /// The key of level `index` out of `n_levels`. The index `n_levels` stands for a level that the
    /// model never saw, which no split lists. Any other value is missing.
    #[inline]
    pub fn of_level(index: f64, n_levels: u32) -> Self {
        let is_level = index >= 0.0 && index <= f64::from(n_levels);
        if is_level { Self(index as u64 + 1) } else { Self::MISSING }
    }

    /// The inverse of [`Key::of_number`].
    #[inline]
    pub fn number(self) -> f64 {
        f64::from_bits(if self.0 & SIGN == 0 { !self.0 } else { self.0 ^ SIGN })
    }
}

/// A threshold `t` with `low <= t < high`: midway, or as near to that as floats allow.
pub fn threshold_between(low: f64, high: f64) -> f64 {
    let middle = low.max(f64::MIN) / 2.0 + high.min(f64::MAX) / 2.0;
    if low <= middle && middle < high { middle } else { low }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_keep_the_order_of_numbers() {
        let infinity = f64::INFINITY;
        let numbers = [-infinity, f64::MIN, -1.0, -5e-324, 0.0, 5e-324, 1.0, f64::MAX, infinity];
        let keys = numbers.map(Key::of_number);
        assert!(Key::MISSING < keys[0] && keys.is_sorted_by(|a, b| a < b));
        assert_eq!(keys.map(Key::number), numbers);
        assert_eq!(Key::of_number(-0.0), Key::of_number(0.0));
        assert_eq!(Key::of_number(-f64::NAN), Key::MISSING);
    }
}
