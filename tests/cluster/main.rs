//! The plugin and the command on a real Slurm.

mod binding;
mod check;
mod clouds;
mod differential;
mod environment;
mod fabric;
mod faults;
mod guides;
mod hostlist;
mod hpl;
mod launchers;
mod load;
mod mpi;
mod nccl;
mod options;
mod ordering;
mod patterns;
mod recipes;
mod recording;
mod run;
mod scripts;
mod sites;
mod sources;
mod stalls;
