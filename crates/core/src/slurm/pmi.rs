//! Which PMI srun offers MPI.

use super::environment::Environment;
use crate::placement::Pmi;

/// `site_default` gives Slurm's `MpiDefault`, and is called only if the user has not chosen. Inside
/// srun, the environment also holds its `--mpi`.
pub fn in_use(environment: Environment, site_default: impl FnOnce() -> Option<String>) -> Pmi {
    match environment("SLURM_MPI_TYPE").or_else(site_default).as_deref() {
        None | Some("" | "none" | "cray_shasta") => Pmi::None,
        Some(kind) if kind.starts_with("pmix") => Pmi::Pmix,
        // PMI-2 has the least room, so it is the safe guess for a kind that is new.
        Some(_) => Pmi::Pmi2,
    }
}
