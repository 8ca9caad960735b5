//! The command, without Slurm.

mod audit;
mod bind;
mod clouds;
mod fabric;
mod hostlist;
mod hpl;
mod limits;
mod nccl;
mod plan;
mod racks;
mod recording;
mod report;
mod run;
mod sources;
mod traffic;
