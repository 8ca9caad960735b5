//! Judges past jobs one by one, and keeps only their sums.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use anyhow::{Context, Result, ensure};
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use topo_order_core::placement::SlurmOrder;
use topo_order_core::text::quoted;
use topo_order_core::{limits, topology};
use topo_order_formats::accounting::{Entry, PastJob};

use super::findings::{Findings, Gainer, Group, Kind, Named};
use super::network::{Network, Visit};
use super::ring::Verdict;
use super::totals::Totals;

/// Scores past jobs one at a time, and accumulates their totals.
pub struct Replay<'a> {
    network_of: &'a dyn Fn(&str) -> &'a Network,
    slurm_order: SlurmOrder,
    most_gainers: usize,
    partitions: IndexMap<String, Partition<'a>, FxBuildHasher>,
    users: IndexSet<String, FxBuildHasher>,
    /// By the index of the partition, that of the user, and the number of nodes.
    totals: IndexMap<[u32; 3], Totals, FxBuildHasher>,
    gainers: Vec<Gainer>,
    /// The weighted gain that a job must beat to be among the gainers.
    least_gain: f64,
    named: BTreeMap<Kind, Named>,
    gone: FxHashSet<String>,
    cluster: String,
    /// The hash of each run so far.
    seen: FxHashSet<u64>,
    visit: Visit,
}

struct Partition<'a> {
    network: &'a Network,
    /// Those that its jobs have run on.
    leaves: FxHashSet<u32>,
}

impl<'a> Replay<'a> {
    /// `network_of` takes the name of a partition.
    pub fn new(network_of: &'a dyn Fn(&str) -> &'a Network, most_gainers: usize) -> Self {
        let (partitions, users, totals, gainers, named, gone, cluster, seen, visit) = Default::default();
        Self {
            network_of,
            slurm_order: SlurmOrder::Listed,
            most_gainers,
            partitions,
            users,
            totals,
            gainers,
            least_gain: 0.0,
            named,
            gone,
            cluster,
            seen,
            visit,
        }
    }

    /// Measures the gains from `slurm_order` instead of from the order of the node lists.
    pub(crate) fn with_slurm_order(self, slurm_order: SlurmOrder) -> Self {
        Self { slurm_order, ..self }
    }

    /// Scores one entry of a listing, or records why it is skipped.
    pub fn add(&mut self, entry: Entry) -> Result<()> {
        match entry {
            Entry::Job(job) => self.add_job(&job).with_context(|| format!("job {}", quoted(job.id))),
            Entry::Unreadable(line) => self.name(Kind::Unreadable, &line.to_string(), 0.0),
        }
    }

    fn name(&mut self, kind: Kind, name: &str, node_hours: f64) -> Result<()> {
        self.named.entry(kind).or_default().add(name, node_hours);
        Ok(())
    }

    fn add_job(&mut self, job: &PastJob) -> Result<()> {
        self.ensure_one_cluster(job.cluster)?;
        if !job.has_run() {
            return self.name(Kind::NeverRan, job.id, 0.0);
        }
        let Some(seconds) = job.seconds else { return self.name(Kind::NoRunTime, job.id, 0.0) };
        // Listings of periods that follow each other both have the jobs that ran in both.
        let run = BuildHasherDefault::<DefaultHasher>::new().hash_one((job.id, job.start, job.nodelist));
        if job.has_whole_id() && !self.seen.insert(run) {
            return self.name(Kind::Repeated, job.id, 0.0);
        }

        let (nodes, verdict) = (self.network_of)(job.partition).judge(job.nodelist, &mut self.visit)?;
        // Slurm counts whole seconds, and a job that ran took some time.
        let node_hours = f64::from(nodes) * f64::from(seconds.max(1)) / 3600.0;
        for node in self.visit.gone.iter() {
            if !self.gone.contains(node) {
                ensure!(
                    self.gone.len() < limits::HOSTS,
                    "more than the limit of {} nodes are missing from the topology",
                    limits::HOSTS
                );
                self.gone.insert(node.to_owned());
            }
        }
        match (job.heterogeneous_job(), verdict) {
            (Some(whole), _) => self.name(Kind::Heterogeneous, whole, node_hours),
            (None, None) => self.name(Kind::OnGoneNodes, job.id, node_hours),
            (None, Some(verdict)) => {
                let verdict = verdict.with_slurm_order(self.slurm_order);
                self.count(job, verdict, Totals::of_job(&verdict, node_hours));
                job.array().map_or(Ok(()), |array| self.name(Kind::ArrayTask, array, node_hours))
            }
        }
    }

    /// Another cluster's nodes may have the same names.
    fn ensure_one_cluster(&mut self, cluster: &str) -> Result<()> {
        if self.cluster.is_empty() {
            cluster.clone_into(&mut self.cluster);
        }
        ensure!(
            cluster.is_empty() || cluster == self.cluster,
            "the job ran on the cluster {}, and earlier jobs on {}: save one cluster's jobs, with sacct -M",
            quoted(cluster),
            quoted(&self.cluster)
        );
        Ok(())
    }

    fn count(&mut self, job: &PastJob, verdict: Verdict, totals: Totals) {
        let partition = self.partitions.get_index_of(job.partition).unwrap_or_else(|| {
            let partition =
                Partition { network: (self.network_of)(job.partition), leaves: FxHashSet::default() };
            self.partitions.insert_full(job.partition.to_owned(), partition).0
        });
        self.partitions[partition].leaves.extend(self.visit.stops.iter().map(|stop| stop.leaf));
        let user =
            self.users.get_index_of(job.user).unwrap_or_else(|| self.users.insert_full(job.user.into()).0);
        *self.totals.entry([partition as u32, user as u32, verdict.nodes]).or_default() += totals;

        if totals.from_original.weighted_gain > self.least_gain {
            let [id, user, partition, nodelist] =
                [job.id, job.user, job.partition, job.nodelist].map(str::to_owned);
            self.gainers.push(Gainer { id, user, partition, nodelist, verdict, totals });
            if self.gainers.len() / 2 > self.most_gainers {
                self.keep_the_best_gainers();
                self.least_gain =
                    self.gainers.last().map_or(0.0, |last| last.totals.from_original.weighted_gain);
            }
        }
    }

    fn keep_the_best_gainers(&mut self) {
        let gain = |gainer: &Gainer| gainer.totals.from_original.weighted_gain;
        self.gainers.sort_by(|one, other| gain(other).total_cmp(&gain(one)));
        self.gainers.truncate(self.most_gainers);
    }

    /// Returns the results for all added entries.
    pub fn finish(mut self) -> Findings {
        self.keep_the_best_gainers();
        let rooms = self.partitions.values().map(Partition::rooms).collect_vec();
        let fewest =
            |partition: usize, nodes: u32| rooms[partition].partition_point(|&room| room < nodes) + 1;
        let group = |name: &String| Group { name: name.clone(), ..Group::default() };
        let mut partitions = self.partitions.keys().map(group).collect_vec();
        let mut users = self.users.iter().map(group).collect_vec();
        let (mut total, mut sizes) = (Totals::default(), FxHashMap::<u32, Totals>::default());
        for ([partition, user, nodes], totals) in self.totals {
            let totals = totals.with_fewest_leaves(fewest(partition as usize, nodes));
            total += totals;
            partitions[partition as usize].totals += totals;
            users[user as usize].totals += totals;
            *sizes.entry(nodes.next_power_of_two()).or_default() += totals;
        }
        for Gainer { partition, verdict, totals, .. } in &mut self.gainers {
            let partition = self.partitions.get_index_of(partition).unwrap_or_default();
            *totals = totals.with_fewest_leaves(fewest(partition, verdict.nodes));
        }
        let sizes = sizes.into_iter().sorted_by_key(|&(most, _)| most).map(|(most, totals)| {
            let name = if most <= 2 { most.to_string() } else { format!("{}-{most}", most / 2 + 1) };
            Group { name, totals }
        });
        Findings {
            slurm_order: self.slurm_order,
            total,
            partitions: largest_first(partitions),
            users: largest_first(users),
            sizes: sizes.collect(),
            gainers: self.gainers,
            named: self.named,
            gone: topology::sorted(self.gone.iter().map(String::as_str)),
        }
    }
}

impl Partition<'_> {
    /// The nodes on its largest leaf, those on its two largest, and so on.
    fn rooms(&self) -> Vec<u32> {
        let sizes =
            self.leaves.iter().map(|&leaf| self.network.size(leaf)).sorted_by_key(|&size| Reverse(size));
        let sums = sizes.scan(0, |sum, size| {
            *sum += size;
            Some(*sum)
        });
        sums.collect()
    }
}

fn largest_first(mut groups: Vec<Group>) -> Vec<Group> {
    if groups.iter().all(|group| group.name.is_empty()) {
        return Vec::new();
    }
    groups.sort_by(|one, other| {
        other.totals.node_hours.total_cmp(&one.totals.node_hours).then(one.name.cmp(&other.name))
    });
    groups
}
