//! The calling thread's CPU affinity, for any CPU id. A `cpu_set_t` has room for only 1,024.

#![allow(unsafe_code)]

use std::ffi::{c_int, c_ulong};
use std::{fs, io, thread};

use anyhow::{Context, Result};

use super::set::CpuSet;

const ONLINE_CPUS_PATH: &str = "/sys/devices/system/cpu/online";
const STATUS_PATH: &str = "/proc/thread-self/status";

unsafe extern "C" {
    fn sched_setaffinity(thread_id: c_int, mask_bytes: usize, mask: *const c_ulong) -> c_int;
}

impl CpuSet {
    /// The online CPUs in the calling thread's affinity mask.
    pub fn allowed() -> Result<Self> {
        let status = fs::read(STATUS_PATH).with_context(|| format!("cannot read {STATUS_PATH}"))?;
        let status = String::from_utf8_lossy(&status);
        let list = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:"));
        let mut allowed: Self =
            list.with_context(|| format!("no Cpus_allowed_list in {STATUS_PATH}"))?.parse()?;
        // An unbound process is also allowed the CPUs that could be plugged in later.
        allowed.intersect_with(&read_online_cpus()?);
        Ok(allowed)
    }

    /// The CPUs that the calling thread could bind itself to: those of its cpuset cgroup.
    pub(super) fn read_cpuset() -> Result<Self> {
        let unbound = thread::spawn(|| {
            read_online_cpus()?.bind()?;
            Self::allowed()
        });
        unbound.join().expect("binding a thread does not panic")
    }

    /// Sets the calling thread's affinity mask. The kernel leaves out the CPUs outside its cpuset cgroup.
    pub fn bind(&self) -> Result<()> {
        let mask = self.to_kernel_mask();
        // SAFETY: the call only reads `mask`, and no more than its size.
        let status = unsafe { sched_setaffinity(0, size_of_val(mask.as_slice()), mask.as_ptr()) };
        let outcome = if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) };
        outcome.with_context(|| format!("cannot bind to CPUs {self}"))
    }

    /// The bitmap that system calls take for CPUs or NUMA nodes.
    pub fn to_kernel_mask(&self) -> Vec<c_ulong> {
        let mut mask = vec![0; (self.iter().last().unwrap_or(0) / c_ulong::BITS) as usize + 1];
        self.iter().for_each(|id| mask[(id / c_ulong::BITS) as usize] |= 1 << (id % c_ulong::BITS));
        mask
    }
}

fn read_online_cpus() -> Result<CpuSet> {
    fs::read_to_string(ONLINE_CPUS_PATH).with_context(|| format!("cannot read {ONLINE_CPUS_PATH}"))?.parse()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mask_with_cpu_ids_above_1023_reaches_the_kernel() {
        let cpu = CpuSet::allowed().unwrap().lowest();
        let requested = CpuSet::from_iter([cpu, 8191]);
        assert_eq!(requested.to_kernel_mask().len() as u32, 8192 / c_ulong::BITS);
        assert_eq!(requested.to_kernel_mask().last(), Some(&(1 << (c_ulong::BITS - 1))));
        let bound = thread::spawn(move || requested.bind().and_then(|()| CpuSet::allowed()));
        assert_eq!(bound.join().unwrap().unwrap(), CpuSet::from_iter([cpu]));
    }
}
