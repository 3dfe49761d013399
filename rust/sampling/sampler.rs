//! Drawing how often each row is in a bag.

use super::weighted::{AliasTable, draw_systematically};
use crate::data::Targets;
use crate::util::error::{Result, ensure};
use crate::util::limits::MAX_ROWS;
use crate::util::rng::Rng;

/// How bags are drawn. The unit of a draw is a row, or a group if there are groups.
#[derive(Clone, PartialEq)]
pub struct Sampling {
    /// Whether units are drawn with replacement, as in the bootstrap.
    pub replace: bool,
    /// The number of draws from each stratum.
    pub draws: Vec<u32>,
    /// Each unit's stratum; all are in stratum 0 if absent.
    pub strata: Option<Vec<u16>>,
    /// Each row's group, numbered from 0.
    pub groups: Option<Vec<u32>>,
    /// How often each unit is drawn, as a multiple of what equal chances would give it. Its rows'
    /// weights are divided by this, so that they count as much as before on average.
    pub rates: Option<Vec<f64>>,
}

impl Sampling {
    /// The targets to grow on if rows are drawn at unequal `rates`: each weight is divided by its
    /// row's rate. The sampling must have passed [`Sampler::new`].
    pub fn correct_weights(&self, targets: &Targets) -> Option<Targets> {
        let rates = self.rates.as_ref()?;
        let unit = |row: usize| self.groups.as_ref().map_or(row, |groups| groups[row] as usize);
        let weights = (0..targets.n_rows()).map(|row| targets.weight(row) / rates[unit(row)]);
        Some(targets.with_weights(Some(weights.collect())))
    }
}

/// A checked [`Sampling`] for a table.
pub struct Sampler<'a> {
    /// What it was made from.
    pub sampling: &'a Sampling,
    units_by_stratum: Vec<Vec<u32>>,
    /// For draws with replacement at unequal rates: one for each stratum.
    aliases: Vec<AliasTable>,
    n_units: usize,
}

impl<'a> Sampler<'a> {
    /// Checks that the draws are possible on `n_rows` rows and never give an empty bag.
    pub fn new(sampling: &'a Sampling, n_rows: usize) -> Result<Self> {
        let (n_units, largest_unit) = match &sampling.groups {
            Some(groups) => measure_groups(groups, n_rows)?,
            None => (n_rows, 1),
        };
        let mut units_by_stratum = vec![Vec::new(); sampling.draws.len()];
        let strata = sampling.strata.as_deref();
        ensure!(strata.is_none_or(|strata| strata.len() == n_units), "each unit needs a stratum");
        for unit in 0..n_units {
            let stratum = strata.map_or(0, |strata| usize::from(strata[unit]));
            ensure!(stratum < units_by_stratum.len(), "stratum {stratum} has no number of draws");
            units_by_stratum[stratum].push(unit as u32);
        }
        for (units, &draws) in units_by_stratum.iter().zip(&sampling.draws) {
            let possible = draws as usize <= units.len() || (sampling.replace && !units.is_empty());
            ensure!(possible, "max_samples asks for {draws} draws from {}", units.len());
        }
        let draws: usize = sampling.draws.iter().map(|&draws| draws as usize).sum();
        ensure!(
            draws > 0 && (draws <= n_units || draws.saturating_mul(largest_unit) <= MAX_ROWS),
            "max_samples must put from 1 to {MAX_ROWS} rows in a bag"
        );
        let mut aliases = Vec::new();
        if let Some(rates) = &sampling.rates {
            let is_sound =
                rates.len() == n_units && rates.iter().all(|r| r.is_finite() && *r > 0.0);
            ensure!(is_sound, "each unit needs a positive rate");
            let strata = units_by_stratum.iter().filter(|_| sampling.replace);
            aliases.extend(strata.map(|units| AliasTable::new(units, rates)));
        }
        Ok(Self { sampling, units_by_stratum, aliases, n_units })
    }

    /// The number of times that each row is drawn.
    pub fn draw(&self, rng: &mut Rng) -> Vec<u32> {
        let mut counts = vec![0; self.n_units];
        let strata = self.units_by_stratum.iter().zip(&self.sampling.draws);
        for (stratum, (units, &draws)) in strata.enumerate() {
            if let Some(aliases) = self.aliases.get(stratum) {
                (0..draws).for_each(|_| counts[aliases.draw(rng) as usize] += 1);
            } else if let Some(rates) = &self.sampling.rates {
                draw_systematically(units, rates, draws, rng, |unit| counts[unit as usize] = 1);
            } else if self.sampling.replace && units.len() == self.n_units {
                (0..draws).for_each(|_| counts[rng.below(units.len())] += 1);
            } else if self.sampling.replace {
                (0..draws).for_each(|_| counts[units[rng.below(units.len())] as usize] += 1);
            } else {
                let mut units = units.clone();
                let chosen = rng.choose(&mut units, draws as usize);
                chosen.iter().for_each(|&unit| counts[unit as usize] = 1);
            }
        }
        match &self.sampling.groups {
            Some(groups) => groups.iter().map(|&group| counts[group as usize]).collect(),
            None => counts,
        }
    }
}

/// The number of groups and the size of the largest.
fn measure_groups(groups: &[u32], n_rows: usize) -> Result<(usize, usize)> {
    ensure!(groups.len() == n_rows, "X has {n_rows} rows but groups has {}", groups.len());
    let n_groups = groups.iter().max().map_or(0, |&last| last as usize + 1);
    ensure!(n_groups <= n_rows, "groups must be numbered without gaps");
    let mut sizes = vec![0; n_groups];
    groups.iter().for_each(|&group| sizes[group as usize] += 1);
    ensure!(!sizes.contains(&0), "groups must be numbered without gaps");
    Ok((n_groups, sizes.into_iter().max().unwrap_or(0)))
}
