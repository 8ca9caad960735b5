//! What a search may spend. No clock and no floating point decide anything in it, so every machine
//! finds the same placement.

/// The work that a search may still do, counted in edges looked at, and its seeded randomness.
pub struct Effort {
    pub left: i64,
    pub random: fastrand::Rng,
}

impl Effort {
    pub fn new(work: usize) -> Self {
        Self { left: work as i64, random: fastrand::Rng::with_seed(1) }
    }

    pub fn spend(&mut self, work: usize) {
        self.left -= work as i64;
    }
}
