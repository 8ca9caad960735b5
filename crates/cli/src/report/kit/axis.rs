//! A plot's scale, from one round value to another.

use itertools::Itertools;

const MOST_STEPS: f64 = 10.0;

pub(crate) struct Axis {
    low: f64,
    step: f64,
    steps: f64,
    /// Where its ends are in the figure.
    ends: (f64, f64),
}

impl Axis {
    /// Its step is 1, 2 or 5 times a power of ten.
    pub(crate) fn decimal(values: impl Iterator<Item = f64>, ends: (f64, f64)) -> Self {
        Self::new(values, &[1.0, 2.0, 5.0], 10.0, ends)
    }

    /// Its step is a power of two, as sizes and ranks tend to be.
    pub(crate) fn binary(values: impl Iterator<Item = f64>, ends: (f64, f64)) -> Self {
        Self::new(values, &[1.0], 2.0, ends)
    }

    fn new(values: impl Iterator<Item = f64>, factors: &[f64], base: f64, ends: (f64, f64)) -> Self {
        let (low, high) = values.minmax().into_option().unwrap_or_default();
        let (low, high) = if low < high { (low, high) } else { (low * 0.9, (high * 1.1).max(1e-6)) };
        let least = (high - low) / MOST_STEPS;
        let power = base.powf(least.log(base).floor());
        let step =
            factors.iter().map(|factor| factor * power).find(|&step| step >= least).unwrap_or(base * power);
        let low = (low / step).floor() * step;
        Self { low, step, steps: ((high - low) / step).ceil().clamp(1.0, 2.0 * MOST_STEPS), ends }
    }

    pub(crate) fn place(&self, value: f64) -> f64 {
        let (from, to) = self.ends;
        from + (value - self.low) / (self.step * self.steps) * (to - from)
    }

    /// The place and the label of each.
    pub(crate) fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        let decimals = (-self.step.log10().floor()).clamp(0.0, 9.0) as usize;
        let values = (0..=self.steps as u32).map(|tick| self.low + f64::from(tick) * self.step);
        values.map(move |value| (self.place(value), format!("{value:.decimals$}")))
    }
}
