//! The order in which Slurm gives ranks to a job's nodes without the plugin.

use anyhow::{Context, Result};

use crate::text::quoted;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum SlurmOrder {
    /// The order of the node list.
    #[default]
    Listed,
    /// Grouped by leaf switch or block, and those in the topology's order. Upper levels are ignored.
    ByLeaf,
}

impl SlurmOrder {
    /// The order of a block distribution in `release`, such as `26.05` or `24.11.5`.
    pub fn of_release(release: &str) -> Result<Self> {
        let mut numbers = release.split('.').map(|number| number.parse::<u32>().ok());
        let version = (numbers.next().flatten().zip(numbers.next().flatten())).with_context(|| {
            format!("invalid Slurm release {}, expected a form like 26.05", quoted(release))
        })?;
        Ok(Self::from_version(version))
    }

    /// `version` is the release's year and month.
    pub fn from_version(version: (u32, u32)) -> Self {
        if version >= (26, 5) { Self::ByLeaf } else { Self::Listed }
    }
}

#[cfg(test)]
mod tests {
    use super::SlurmOrder::{self, ByLeaf, Listed};

    #[test]
    fn releases_group_by_leaf_from_26_05() {
        let orders =
            ["22.05.8", "25.11", "26.05.0-0rc1", "26.11"].map(|text| SlurmOrder::of_release(text).unwrap());
        assert_eq!(orders, [Listed, Listed, ByLeaf, ByLeaf]);
        assert!(
            SlurmOrder::of_release("26").unwrap_err().to_string().contains("invalid Slurm release \"26\"")
        );
    }
}
