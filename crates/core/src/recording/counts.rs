//! Reads the counts that a run's ranks have written to its directory.

use std::fs::{self, DirEntry};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::protocol::{self, COUNTS_FILE_PREFIX, FORMAT_VERSION, Record};
use crate::limits;
use crate::traffic::Traffic;

/// Allows for the clocks of other hosts, and for NFS's attribute cache.
const CLOCK_TOLERANCE: Duration = Duration::from_secs(180);

/// The sum over all launches with one world size.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Counts {
    /// All bytes, exact and modelled.
    pub traffic: Traffic,
    /// The modelled part of `traffic`. Format 1 does not have it.
    pub modelled: Option<Traffic>,
    /// Indexed by rank.
    pub hostnames: Vec<String>,
    /// Whether every rank reached `MPI_Finalize`.
    pub is_finished: bool,
}

struct CountsFile {
    path: PathBuf,
    version: u32,
    world_size: usize,
    hostname: String,
}

/// The sizes of `MPI_COMM_WORLD` that have counts in `directory`, in ascending order.
pub fn list_world_sizes(directory: &Path) -> Result<Vec<usize>> {
    Ok(list_counts_files(directory)?.iter().map(|file| file.world_size).sorted().dedup().collect())
}

/// Fails with the cause unless every rank below `world_size` has written all its records.
pub fn read_counts(directory: &Path, world_size: usize) -> Result<Counts> {
    let (mut flows, mut modelled_flows, mut hostnames) = (Vec::new(), Vec::new(), vec![None; world_size]);
    let (mut expected_flow_count, mut is_finished, mut marks_modelled) = (0u64, true, true);
    let files = list_counts_files(directory)?;
    for file in files.iter().filter(|file| file.world_size == world_size) {
        let path = file.path.display();
        let check_rank = |rank: u32| {
            ensure!((rank as usize) < world_size, "{path} is corrupt: rank {rank}, world size {world_size}");
            Ok(())
        };
        marks_modelled &= file.version > 1;
        let content = fs::read(&file.path).with_context(|| format!("cannot read {path}"))?;
        for &bytes in content.as_chunks().0 {
            match Record::from_bytes(bytes) {
                Record::Status { rank, is_finished: is_rank_finished, flow_count } => {
                    check_rank(rank)?;
                    hostnames[rank as usize] = Some(&file.hostname);
                    expected_flow_count = expected_flow_count.saturating_add(flow_count);
                    is_finished &= is_rank_finished;
                }
                Record::Bypassed { rank } => bail!(
                    "rank {rank} called MPI without passing through the recorder; run it without other MPI profiling tools"
                ),
                Record::Flow { from, to, bytes, is_modelled } => {
                    check_rank(from.max(to))?;
                    flows.push((from, to, bytes));
                    modelled_flows.extend(is_modelled.then_some((from, to, bytes)));
                }
            }
        }
    }

    let store = directory.parent().unwrap_or(directory).display();
    if let Some(missing_rank) = hostnames.iter().position(Option::is_none) {
        let writers = match hostnames.iter().flatten().count() {
            0 => "no rank".into(),
            count => format!("only {count} of {world_size} ranks (not rank {missing_rank})"),
        };
        bail!(
            "{writers} left counts; each must load MPI and the recorder as shared libraries, and be able to write in {store}"
        );
    }
    ensure!(
        flows.len() as u64 >= expected_flow_count,
        "only {} of {expected_flow_count} counts were written; check the free space in {store}",
        flows.len()
    );
    Ok(Counts {
        traffic: Traffic::new(world_size, flows)?,
        modelled: marks_modelled.then(|| Traffic::new(world_size, modelled_flows)).transpose()?,
        hostnames: hostnames.into_iter().flatten().cloned().collect(),
        is_finished,
    })
}

/// Whether the ranks, which write periodically while they run, have stopped writing.
pub fn is_abandoned(directory: &Path) -> bool {
    let (Ok(entries), Ok(world_sizes)) = (list_entries(directory), list_world_sizes(directory)) else {
        return false;
    };
    let interval = protocol::get_write_interval(Duration::MAX, world_sizes.last().copied().unwrap_or(0));
    let is_stale = |metadata: fs::Metadata| {
        let age = metadata.modified().ok().and_then(|time| time.elapsed().ok());
        age.is_some_and(|age| age > CLOCK_TOLERANCE + 2 * interval)
    };
    fs::metadata(directory).is_ok_and(is_stale)
        && entries.iter().all(|entry| entry.metadata().is_ok_and(is_stale))
}

/// Skips files with other names, and those of a later format.
fn list_counts_files(directory: &Path) -> Result<Vec<CountsFile>> {
    let parse_name = |entry: &DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        let (version, world_size, hostname) =
            name.strip_prefix(COUNTS_FILE_PREFIX)?.splitn(3, '.').collect_tuple()?;
        Some(CountsFile {
            path: entry.path(),
            version: version.parse().ok().filter(|version| (1..=FORMAT_VERSION).contains(version))?,
            world_size: world_size.parse().ok().filter(|size| (1..=limits::RANKS).contains(size))?,
            hostname: hostname.into(),
        })
    };
    Ok(list_entries(directory)?.iter().filter_map(parse_name).collect())
}

/// A directory that no rank has created is empty.
fn list_entries(directory: &Path) -> Result<Vec<DirEntry>> {
    match fs::read_dir(directory) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        entries => entries
            .and_then(Iterator::collect)
            .with_context(|| format!("cannot list {}", directory.display())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn make_status(rank: u32, flow_count: u64) -> Record {
        Record::Status { rank, is_finished: true, flow_count }
    }

    fn make_flow(from: u32, to: u32, bytes: u64, is_modelled: bool) -> Record {
        Record::Flow { from, to, bytes, is_modelled }
    }

    fn create_directory(files: &[(&str, &[Record])]) -> tempfile::TempDir {
        let directory = tempfile::tempdir().unwrap();
        for (name, records) in files {
            let bytes = records.iter().flat_map(|record| record.to_bytes()).collect_vec();
            fs::write(directory.path().join(name), bytes).unwrap();
        }
        directory
    }

    #[test]
    fn counts_are_grouped_by_world_size() {
        let directory = create_directory(&[
            ("counts2.2.a.org", &[make_status(0, 2), make_flow(0, 1, 5, false), make_flow(0, 1, 7, true)]),
            ("counts2.2.b", &[make_status(1, 0)]),
            ("counts2.1.b", &[make_status(0, 0)]),
            ("counts3.4.b", &[]),
            ("about", &[]),
        ]);
        assert_eq!(list_world_sizes(directory.path()).unwrap(), [1, 2]);
        let expected = Counts {
            traffic: Traffic::new(2, vec![(0, 1, 12)]).unwrap(),
            modelled: Traffic::new(2, vec![(0, 1, 7)]).ok(),
            hostnames: vec!["a.org".into(), "b".into()],
            is_finished: true,
        };
        assert_eq!(read_counts(directory.path(), 2).unwrap(), expected);
    }

    #[test]
    fn format_1_has_no_modelled_part() {
        let directory = create_directory(&[]);
        let words = [[0, u32::MAX, 1, 0], [0, 1, 9, 0], [1, u32::MAX - 1, 0, 0]];
        let bytes = words.into_iter().flatten().flat_map(u32::to_le_bytes).collect_vec();
        fs::write(directory.path().join("counts1.2.a"), bytes).unwrap();
        let counts = read_counts(directory.path(), 2).unwrap();
        assert_eq!(
            (counts.traffic.flows(), counts.modelled, counts.is_finished),
            (&[(0, 1, 9)][..], None, false)
        );
    }

    #[test]
    fn incomplete_counts_are_rejected_with_the_cause() {
        let cases: [(&[Record], &str); 5] = [
            (&[Record::Bypassed { rank: 1 }], "rank 1 called MPI without passing through the recorder"),
            (&[], "no rank left counts"),
            (&[make_status(0, 0)], "only 1 of 2 ranks (not rank 1)"),
            (&[make_status(0, 1), make_status(1, 0)], "only 0 of 1 counts were written"),
            (&[make_flow(0, 2, 1, false)], "is corrupt: rank 2, world size 2"),
        ];
        for (records, expected) in cases {
            let directory = create_directory(&[("counts2.2.a", records)]);
            let error = read_counts(directory.path(), 2).unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }
}
