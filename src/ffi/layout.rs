//! Reads the layout that srun is about to launch, and changes which ranks each node runs.
//!
//! The layout's type is public, but the way to it leads through two of Slurm's private structures,
//! whose first fields are the same from 22.05 to 26.11. Nothing else in the plugin knows of them.

use std::ffi::{c_int, c_void};
use std::slice;

use anyhow::{Context, Result, ensure};
use slurm_spank::SpankHandle;
use topo_order_core::hostlist::Hosts;
use topo_order_core::limits;
use topo_order_core::placement::Distribution;

use super::handle::RawHandle;
use super::slurm::copy_string;
use super::sys::{self, slurm_step_layout_t};

const HANDLE_MAGIC: c_int = 0x00a5_a500;

#[repr(C)]
struct PrivateHandle {
    magic: c_int,
    plugin: *const c_void,
    phase: c_int,
    job: *const PrivateJob,
}

#[repr(C)]
struct PrivateJob {
    uid: libc::uid_t,
    gid: libc::gid_t,
    job_id: u32,
    step_id: u32,
    layout: *mut slurm_step_layout_t,
}

/// A layout that has passed every check.
pub struct Layout<'hook> {
    raw: &'hook mut slurm_step_layout_t,
    pub hosts: Hosts,
    /// Each rank's index into `hosts`.
    pub node_of_rank: Vec<u32>,
}

impl<'hook> Layout<'hook> {
    /// Checks all that it has against the public interface before it follows the next pointer.
    pub fn find(handle: RawHandle, spank: &'hook SpankHandle) -> Result<Self> {
        // SAFETY: the handle is live, and larger than this prefix in every release.
        let handle = unsafe { &*handle.0.cast::<PrivateHandle>() };
        ensure!(
            handle.magic == HANDLE_MAGIC,
            "the SPANK handle has magic {:#x}, expected {HANDLE_MAGIC:#x}",
            handle.magic
        );
        // SAFETY: a handle with this magic number has the job here; Slurm owns it for this hook.
        let job = unsafe { handle.job.as_ref() }.context("the SPANK handle's job pointer is null")?;
        let public = (spank.job_uid()?, spank.job_gid()?, spank.job_id()?, spank.job_stepid()?);
        let private = (job.uid, job.gid, job.job_id, job.step_id);
        ensure!(private == public, "srun's job has uid, gid, job and step {private:?}, expected {public:?}");
        // SAFETY: the ids show that this is srun's job record, whose next field is the layout. srun's
        // other threads do not use that before the launch, which waits for this hook.
        let raw = unsafe { job.layout.as_mut() }.context("the job's layout pointer is null")?;
        let public = (spank.job_nnodes()?, spank.job_total_task_count()?);
        let private = (raw.node_cnt, raw.task_cnt);
        ensure!(private == public, "step layout has node_cnt and task_cnt {private:?}, expected {public:?}");
        ensure!(
            raw.task_cnt as usize <= limits::RANKS,
            "task_cnt={} exceeds the limit of {}",
            raw.task_cnt,
            limits::RANKS
        );
        ensure!(!raw.tasks.is_null() && !raw.tids.is_null(), "step layout's tasks or tids pointer is null");

        // SAFETY: the counts show that this is the layout that slurm.h describes.
        let hosts: Hosts = unsafe { copy_string(raw.node_list) }.unwrap_or_default().parse()?;
        ensure!(
            hosts.len() == raw.node_cnt as usize,
            "step layout has {} hosts, expected node_cnt={}",
            hosts.len(),
            raw.node_cnt
        );
        let mut layout = Self { raw, hosts, node_of_rank: Vec::new() };
        layout.node_of_rank = layout.read_ranks()?;
        Ok(layout)
    }

    /// `None` for `-m arbitrary`, where the user has placed each rank.
    pub fn get_distribution(&self) -> Option<Distribution> {
        match self.raw.task_dist & sys::SLURM_DIST_STATE_BASE {
            sys::SLURM_DIST_ARBITRARY => None,
            sys::SLURM_DIST_PLANE => Some(Distribution::Plane(self.get_plane_size())),
            other if other & sys::SLURM_DIST_NODEMASK == sys::SLURM_DIST_NODECYCLIC => {
                Some(Distribution::Plane(1))
            }
            _ => Some(Distribution::Block),
        }
    }

    /// The controller does not send it. The last node's first run may hold its second too.
    fn get_plane_size(&self) -> u32 {
        let first_round = self.node_of_rank.chunk_by(|a, b| a == b).take(self.hosts.len() - 1);
        first_round.map(|run| run.len() as u32).max().unwrap_or(1)
    }

    /// Puts each rank on the node that `new_layout` holds for it. It changes all or nothing. The nodes and
    /// all that goes by their index stay, since Slurm's programs pass that index to each other.
    pub fn move_ranks(mut self, new_layout: &[u32], srun_map_fits: bool) -> Result<()> {
        // Each node's ranks ascend, or PMI-2 would loop for ever.
        let mut ranks = vec![Vec::new(); self.hosts.len()];
        new_layout.iter().zip(0..).for_each(|(&node, rank): (_, u32)| ranks[node as usize].push(rank));
        let (tasks, tids) = self.get_arrays();
        let keeps_counts = ranks.iter().map(Vec::len).eq(tasks.iter().map(|&count| usize::from(count)));
        ensure!(keeps_counts, "the plan does not keep each node's task count");
        for (&ids, ranks) in tids.iter().zip(ranks) {
            // SAFETY: `ids` is this node's own array of as many ids, which `read_ranks` has read.
            unsafe { slice::from_raw_parts_mut(ids, ranks.len()) }.copy_from_slice(&ranks);
        }
        // Only PMI-2 reads this. For a plane it maps the ranks as they really are, and for blocks it
        // spends no time on a map that the nodes will replace.
        let kind = if srun_map_fits { sys::SLURM_DIST_PLANE } else { sys::SLURM_DIST_BLOCK };
        self.raw.task_dist = self.raw.task_dist & !sys::SLURM_DIST_STATE_BASE | kind;
        Ok(())
    }

    fn read_ranks(&mut self) -> Result<Vec<u32>> {
        let mut node_of_rank = vec![None; self.raw.task_cnt as usize];
        let (tasks, tids) = self.get_arrays();
        for ((&count, &ranks), node) in tasks.iter().zip(&*tids).zip(0..) {
            ensure!(!ranks.is_null(), "tids[{node}] is null");
            // SAFETY: slurm.h gives each node `tasks[node]` ids.
            for &rank in unsafe { slice::from_raw_parts(ranks, count.into()) } {
                let free = node_of_rank.get_mut(rank as usize).filter(|slot| slot.is_none());
                *free.context("the ranks are not a permutation")? = Some(node);
            }
        }
        node_of_rank.into_iter().collect::<Option<_>>().context("the ranks are not a permutation")
    }

    fn get_arrays(&mut self) -> (&mut [u16], &mut [*mut u32]) {
        let nodes = self.raw.node_cnt as usize;
        // SAFETY: `find` saw that neither is null, and slurm.h gives both `node_cnt` items.
        unsafe {
            (
                slice::from_raw_parts_mut(self.raw.tasks, nodes),
                slice::from_raw_parts_mut(self.raw.tids, nodes),
            )
        }
    }
}
