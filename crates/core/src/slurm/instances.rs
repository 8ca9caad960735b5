//! The cloud instances that Slurm's nodes run on.

use anyhow::Result;

use super::controller::Controller;
use super::fields::field;
use crate::topology::SlurmNode;

impl Controller {
    /// Every node. `InstanceId` is there from Slurm 23.11, if the site sets it.
    pub fn instances(&self) -> Result<Vec<SlurmNode>> {
        let text = self.show(&["--all", "--oneliner", "nodes"])?;
        let node = |line: &str| {
            let value = |key| field(line, key).filter(|&value| value != "(null)").map(str::to_owned);
            let addresses = ["NodeAddr", "NodeHostName"].into_iter().filter_map(value).collect();
            Some(SlurmNode { name: value("NodeName")?, instance_id: value("InstanceId"), addresses })
        };
        Ok(text.lines().filter_map(node).collect())
    }
}
