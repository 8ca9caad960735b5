//! How Megatron and torchtitan lay their groups over the ranks.
//!
//! Each has two grids over the same ranks: one for the dense layers, and one for the experts.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::flows::{Axis, Links, nest};
use crate::text::quoted;

#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Framework {
    Megatron,
    /// With `--use-tp-pp-dp-mapping`.
    MegatronDataLast,
    Torchtitan,
}

/// Our name for each size, and the framework's option without its `_size` or `_degree`.
const MEGATRON: &[(&str, &str)] = &[
    ("tp", "tensor_model_parallel"),
    ("cp", "context_parallel"),
    ("dp", "data_parallel"),
    ("pp", "pipeline_model_parallel"),
    ("etp", "expert_tensor_parallel"),
    ("ep", "expert_model_parallel"),
    ("edp", "expert_data_parallel"),
    ("gtp_remat", "gtp_weight_remat"),
    ("egtp_remat", "expert_gtp_weight_remat"),
];
const TORCHTITAN: &[(&str, &str)] = &[
    ("tp", "tensor_parallel"),
    ("cp", "context_parallel"),
    ("dp_shard", "data_parallel_shard"),
    ("dp_replicate", "data_parallel_replicate"),
    ("pp", "pipeline_parallel"),
    ("etp", "expert_tensor_parallel"),
    ("ep", "expert_parallel"),
];
/// Pairs of workers that exchange tokens; as many as a matrix may have.
const MOST_EXPERT_LINKS: usize = 100_000_000;

impl Framework {
    pub fn name(self) -> &'static str {
        if self == Self::Torchtitan { "torchtitan" } else { "megatron" }
    }

    /// Our name for one of its sizes.
    pub fn group(self, typed: &str) -> Result<&'static str> {
        let names = if self == Self::Torchtitan { TORCHTITAN } else { MEGATRON };
        let plain = typed.trim_start_matches('-').replace('-', "_");
        let option = plain.trim_end_matches("_size").trim_end_matches("_degree");
        let found = names.iter().find(|&&(short, long)| option == short || option == long);
        found.map(|&(short, _)| short).with_context(|| {
            let known = names.iter().map(|(short, _)| short).join(", ");
            format!("{} has no size {}; expected one of {known}", self.name(), quoted(typed))
        })
    }

    /// The size that takes the rest unless it is given.
    pub fn open_group(self) -> &'static str {
        if self == Self::Torchtitan { "dp_shard" } else { "dp" }
    }

    /// The sizes of the expert grid alone, which do not add to the number of workers.
    pub fn is_of_experts(name: &str) -> bool {
        matches!(name, "etp" | "ep" | "egtp_remat" | "edp")
    }

    /// The axes of both grids. `given` tells a group's size, if it has one, and `weight` its weight.
    pub fn axes(
        self,
        given: impl Fn(&str) -> Option<usize>,
        weight: impl Fn(&str) -> u64,
    ) -> Result<Vec<Axis>> {
        let size = |name: &str| given(name).unwrap_or(1);
        let ring = |name: &str, size: usize| (size, weight(name), Links::Ring);
        let (tp, cp, ep, data) = (size("tp"), size("cp"), size("ep"), self.open_group());
        let (gtp, egtp) = (size("gtp_remat"), size("egtp_remat"));
        let (pipeline, replicas) =
            ((size("pp"), weight("pp"), Links::Chain), ring("dp_replicate", size("dp_replicate")));

        // Gradients are reduced over the context group and the data group together.
        let mut axes = nest([ring("tp", tp), ring("cp", cp), ring("gtp_remat", gtp)]);
        if self == Self::MegatronDataLast {
            axes.extend(&nest([ring("tp", tp * cp * gtp), pipeline, ring(data, size(data))])[1..]);
        } else if gtp > 1 {
            // The weight shards lie between the two groups, which then form no single axis.
            axes.extend(&nest([ring("tp", tp * cp * gtp), ring(data, size(data)), pipeline])[1..]);
        } else {
            axes.extend(&nest([ring("tp", tp), ring(data, cp * size(data)), replicas, pipeline])[1..]);
        }

        let etp = given("etp").unwrap_or(if self == Self::Torchtitan { 1 } else { tp });
        let (stage, model) = (tp * cp * gtp * size(data), etp.saturating_mul(ep).saturating_mul(egtp));
        let [dense_factor, expert_factor] = [(gtp, " x gtp_remat"), (egtp, " x egtp_remat")]
            .map(|(size, text)| if size > 1 { text } else { "" });
        ensure!(
            stage.is_multiple_of(model),
            "etp x ep{expert_factor} is {model}, which does not divide tp x cp{dense_factor} x {data}, which is {stage}"
        );
        let edp = stage / model;
        ensure!(given("edp").is_none_or(|given| given == edp), "the other sizes leave {edp} for edp");
        let stages = if self == Self::MegatronDataLast { size("pp") } else { 1 };
        ensure!(stages == 1 || edp == size(data), "the order tp-pp-dp needs edp and dp to be equal");
        if ep == 1 && egtp == 1 {
            return Ok(axes);
        }
        let workers = stage * size("dp_replicate") * size("pp");
        ensure!(
            workers * ep / 2 <= MOST_EXPERT_LINKS,
            "more than the limit of {MOST_EXPERT_LINKS} pairs of ranks"
        );

        // A worker shares its tokens among the others of its expert group. For whole numbers, all
        // other weights are multiplied instead.
        axes.extend(nest([ring("etp", etp)]));
        axes.push(Axis { size: egtp, stride: etp * ep, weight: weight("egtp_remat"), links: Links::Ring });
        axes.push(Axis { size: edp, stride: model * stages, weight: weight("edp"), links: Links::Ring });
        axes.iter_mut().for_each(|axis| axis.weight *= (ep as u64 - 1).max(1));
        axes.push(Axis { size: ep, stride: etp, weight: 2 * weight("ep"), links: Links::AllToAll });
        Ok(axes)
    }
}
