//! No stalled file system, dead task or large /tmp blocks a job.

use itertools::Itertools;
use test_support::cluster::{Cluster, PLUGIN};
use test_support::nodes_by_rank;

/// Mounts a FUSE file system on `$1` that is never initialized, so each access waits, but can be killed.
/// The connection is aborted when `sleep` ends with the cluster's PID namespace.
const MOUNT_STALLED: &str = r#"#!/bin/sh -e
exec 9<>/dev/fuse
mount -i -t fuse -o fd=9,rootmode=40000,user_id=0,group_id=0,allow_other stalled "$1"
sleep infinity </dev/null >/dev/null 2>&1 &"#;

/// Each reads or writes below /run/archive.
const ARCHIVE_OPTIONS: [&str; 5] = [
    "--topo-pattern=auto",
    "--topo-dir=/run/archive/plans",
    "--topo-topology=/run/archive/topology.conf",
    "--topo-pattern=traffic:/run/archive/traffic.mtx",
    "--topo-record=/run/archive/recorded.mtx",
];

/// A plugin whose `task_init` ends each node's first task.
const EXIT_EARLY: &str = r#"#include <slurm/spank.h>
#include <stdint.h>
#include <unistd.h>
SPANK_PLUGIN(exit_early, 1);
int slurm_spank_task_init(spank_t spank, int count, char **arguments) {
    int index;
    spank_get_item(spank, S_TASK_ID, &index);
    if (index == 0) _exit(3);
    return 0;
}"#;

fn start_cluster(arguments: &str) -> Cluster {
    let plugstack_line = format!("required {PLUGIN} {arguments}");
    let nodes_conf = "NodeName=n[01-04] CPUs=16\nPartitionName=all Nodes=ALL Default=YES";
    let setup = Cluster::setup().rig("NODES", 4).etc("nodes.conf", nodes_conf);
    setup.etc("plugstack.conf", &plugstack_line).etc("extra.conf", "TaskPlugin=task/none").start()
}

/// /run/archive has valid files on the login host, and is stalled on the nodes.
fn start_cluster_with_stalled_nodes() -> Cluster {
    let cluster = start_cluster("default=on timeout=2");
    cluster.write("mount-stalled", MOUNT_STALLED).write("traffic.mtx", &test_support::far_apart(4, 1));
    let script = r#"mkdir /run/archive; cp /etc/slurm/topology.conf traffic.mtx /run/archive
        for pid_file in /run/slurmd-*.pid; do nsenter -m -t "$(cat $pid_file)" "$PWD/mount-stalled" /run/archive; done
        srun -N1 sh -c 'timeout 0.2 ls /run/archive; echo $?'"#;
    assert_eq!(cluster.sh(script).ok(), "124\n");
    cluster
}

/// Runs `command` concurrently with each of `ARCHIVE_OPTIONS` in `$option`, and with the store in /run/archive.
/// Each must print the nodes of 4 ranks, and report a timeout if it `reports_timeout`.
fn assert_each_option_completes(cluster: &Cluster, command: &str, reports_timeout: bool) {
    cluster.write("command", &format!("#!/bin/bash -e\noption=$1 index=$2\n{command}"));
    let launch =
        |(index, option)| format!("timeout 200 ./command {option} {index} >{index}.out 2>{index}.err &");
    let launches = ARCHIVE_OPTIONS.iter().enumerate().map(launch).join("\n");
    let script = format!(
        "export TOPO_ORDER_STORE=/run/archive/store\n{launches}\nfor pid in $(jobs -p); do wait $pid || echo $?; done"
    );
    let failed_statuses = cluster.sh(&script).ok();
    for (index, option) in ARCHIVE_OPTIONS.iter().enumerate() {
        let [stdout, stderr] = ["out", "err"].map(|stream| cluster.read(&format!("{index}.{stream}")));
        let nodes = nodes_by_rank(&stdout).split(' ').sorted().join(" ");
        assert_eq!(nodes, "n01 n02 n03 n04", "{option}: {stderr}");
        assert!(!reports_timeout || stderr.contains("timed out after 2 s"), "{option}: {stderr}");
    }
    assert_eq!(failed_statuses, "");
    assert_nodes_become_idle(cluster);
}

fn assert_nodes_become_idle(cluster: &Cluster) {
    assert_eq!(cluster.sh("while [[ $(squeue -h) ]]; do sleep 0.1; done; sinfo -h -o %T").ok(), "idle\n");
}

#[test]
fn srun_and_batch_scripts_complete_with_their_files_on_a_stalled_file_system() {
    let cluster = start_cluster_with_stalled_nodes();
    cluster.write("job", "#!/bin/sh\nsrun whereami");
    let srun = "srun -N4 $option whereami";
    let sbatch = r#"job=$(sbatch --parsable -N4 $option -o $index.job-out -e $index.job-err job)
        while [[ $(squeue -h -j $job) ]]; do sleep 0.3; done
        cat $index.job-out; cat $index.job-err >&2
        [[ $(scontrol show job $job) == *JobState=COMPLETED* ]]"#;
    assert_each_option_completes(&cluster, sbatch, true);
    // srun opens its files on the login host, where they are still accessible.
    assert_each_option_completes(&cluster, srun, false);

    cluster.sh("./mount-stalled /run/archive").ok();
    assert_each_option_completes(&cluster, srun, true);
    assert_each_option_completes(&cluster, sbatch, true);
}

#[test]
fn a_stalled_path_that_a_job_only_names_is_not_accessed() {
    let cluster = start_cluster_with_stalled_nodes();
    let script = "echo /run/archive/x; srun -n1 -N1 echo /run/archive/y";
    let output = cluster.batch("-N4 --topo-order", script).ok_in_silence();
    assert_eq!(output, "/run/archive/x\n/run/archive/y\n");
    assert_nodes_become_idle(&cluster);
}

#[test]
fn a_job_that_is_cancelled_while_the_plugin_waits_drains_no_node() {
    let cluster = start_cluster_with_stalled_nodes();
    let script = r#"sed -i s/timeout=2/timeout=4/ /etc/slurm/plugstack.conf
        job=$(sbatch --parsable -N4 --topo-topology=/run/archive/topology.conf --wrap 'touch started')
        until grep -qs fuse /proc/[0-9]*/wchan || [[ -e started ]]; do sleep 0.1; done
        scancel $job"#;
    cluster.sh(script).ok();
    assert_nodes_become_idle(&cluster);
}

#[test]
fn a_pipe_that_the_user_names_may_exceed_the_timeout() {
    let cluster = start_cluster("timeout=2");
    // The delay starts when srun opens the pipe.
    let script = "mkfifo pipe; { sleep 3; cat /etc/slurm/topology.conf; } >pipe &
        srun -N4 -m cyclic --topo-topology=pipe whereami";
    assert_eq!(nodes_by_rank(&cluster.sh(script).ok_in_silence()), "n01 n03 n02 n04");
}

#[test]
fn a_task_that_dies_before_binding_does_not_delay_the_others() {
    let cluster = start_cluster("");
    cluster.write("exit-early.c", EXIT_EARLY).sh("gcc -shared -fPIC -o exit-early.so exit-early.c").ok();
    cluster.sh(r#"sed -i "1i required $PWD/exit-early.so" /etc/slurm/plugstack.conf"#).ok();
    // The barrier's own timeout is 20 s.
    let outcome = cluster.sh("timeout 19 srun -N1 -n2 --topo-bind printenv SLURM_PROCID");
    assert_eq!((outcome.status, &*outcome.stdout), (3, "1\n"), "{outcome:?}");
}

#[test]
fn jobs_and_steps_do_not_list_tmp() {
    let cluster = start_cluster("default=on");
    // Listing a directory updates its access time, and creating an entry in it does not.
    let script = "touch -a -d @0 /tmp; srun sh -c 'test -d \"$TOPO_ORDER_DIR\"'; stat -c %X /tmp
        ls /tmp >/dev/null; test $(stat -c %X /tmp) != 0";
    assert_eq!(cluster.batch("-N4", script).ok_in_silence(), "0\n");
    let script = "srun -w n01 touch -a -d @0 /tmp; sbatch -Q -N4 --wrap 'stat -c %X /tmp >time'
        until [[ -s time ]]; do sleep 0.1; done; cat time";
    assert_eq!(cluster.sh(script).ok(), "0\n");
}
