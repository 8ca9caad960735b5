//! torchrun's c10d rendezvous, on the oldest PyTorch that is served and on the newest.

use test_support::cluster::Cluster;
use test_support::{Outcome, by_rank, manual, nodes_by_rank};

use crate::{ORDERED, VERSIONS, start_cluster, train};

const PLAN_ORDER: &str = "n01 n03 n02 n04";
const NAME_ORDER: &str = "n01 n02 n03 n04";
const C10D: &str = "--rdzv-backend=c10d --rdzv-endpoint=n02";
/// srun's `--export=ALL,PATH=...` would keep the caller's `PATH`.
const SRUN: &str = ". ./environment.sh; srun";
const WORKER: &str = "--no-python torchrun-worker";

/// Runs `task_script` on each of the four nodes.
fn run_step(cluster: &Cluster, task_script: &str) -> Outcome {
    cluster.write("task.sh", task_script);
    cluster.sh(&format!("{SRUN} -N4 -c2 --topo-order bash -e task.sh"))
}

/// Runs `task_script` in an ordered step, on each version. Checks that topo-order printed nothing.
fn check_step(task_script: &str, check_output: impl Fn(&str)) {
    for version in VERSIONS {
        let (cluster, _) = start_cluster(version);
        let outcome = run_step(&cluster, task_script);
        assert!(outcome.notes().is_empty(), "{version}: {outcome:#?}");
        check_output(&outcome.ok());
    }
}

fn sort_lines(output: &str) -> Vec<&str> {
    let mut lines: Vec<_> = output.lines().collect();
    lines.sort_unstable();
    lines
}

#[test]
fn the_manuals_script_trains_in_plan_order() {
    for version in VERSIONS {
        assert_eq!(train(version, "", &manual::script("docs/training.md", "torchrun with c10d")).0, ORDERED);
    }
}

#[test]
fn accelerate_follows_the_plan() {
    // `--multi_gpu` selects torchrun's launcher, and needs no GPU.
    let script = "srun accelerate launch --multi_gpu --num_machines=4 --num_processes=8 --machine_rank=0 \\
                  --rdzv_backend=c10d --main_process_ip=n01 --main_process_port=29500 train.py";
    assert_eq!(train("newest", "-N4 --exclusive --topo-order", script).0, ORDERED);
}

#[test]
fn the_module_form_keeps_the_users_python_path_and_local_address() {
    let script = format!(
        "PYTHONPATH=/own:$PYTHONPATH python -m torch.distributed.run --nnodes=4 {C10D} \\
           --local-addr=$(hostname -i) {WORKER} MASTER_ADDR PYTHONPATH"
    );
    check_step(&script, |output| {
        assert_eq!(nodes_by_rank(output), PLAN_ORDER);
        assert!(by_rank(output).iter().all(|words| words[1] == "10.77.0.1" && words[2].starts_with("/own:")));
    });
}

#[test]
fn standalone_runs_on_each_node() {
    check_step(&format!("torchrun --standalone {WORKER} WORLD_SIZE"), |output| {
        assert_eq!(sort_lines(output), ["0 n01 1", "0 n02 1", "0 n03 1", "0 n04 1"]);
    });
}

#[test]
fn two_rendezvous_in_one_step_each_follow_the_plan() {
    let script = format!(
        "case $(hostname) in n01 | n04) host=n04 ;; *) host=n02 ;; esac
        torchrun --nnodes=2 --rdzv-backend=c10d --rdzv-endpoint=$host {WORKER} MASTER_ADDR"
    );
    check_step(&script, |output| {
        assert_eq!(sort_lines(output), ["0 n01 n01", "0 n03 n03", "1 n02 n03", "1 n04 n01"]);
    });
}

#[test]
fn the_first_node_need_not_take_part() {
    check_step(&format!("[[ $(hostname) == n01 ]] || torchrun --nnodes=3 {C10D} {WORKER}"), |output| {
        assert_eq!(nodes_by_rank(output), "n03 n02 n04");
    });
}

#[test]
fn an_elastic_restart_after_a_lost_node_follows_the_plan() {
    let script = format!(
        r#"worker='[ $WORLD_SIZE = 3 ] && exec torchrun-worker; [ $(hostname) = n04 ] && kill -KILL $PPID; sleep 3; exit 1'
        torchrun --nnodes=3:4 --max-restarts=3 {C10D} --no-python sh -c "$worker" || [[ $(hostname) == n04 ]]"#
    );
    check_step(&script, |output| assert_eq!(nodes_by_rank(output), "n01 n03 n02"));
}

#[test]
fn a_static_node_rank_is_kept() {
    let script = format!(
        "name=$(hostname); torchrun --nnodes=4 --node-rank=$((4 - ${{name#n0}})) --master-addr=n04 {WORKER}"
    );
    check_step(&script, |output| assert_eq!(nodes_by_rank(output), "n04 n03 n02 n01"));
}

#[test]
fn a_run_that_cannot_follow_the_plan_says_so_once() {
    let rename_private_method = r#"import inspect, torch.distributed.run
from torch.distributed.elastic.rendezvous import dynamic_rendezvous as module
exec(inspect.getsource(module).replace("_mark_rendezvous_complete", "_complete_round"), vars(module))
torch.distributed.run.main()"#;
    for version in VERSIONS {
        let (cluster, _) = start_cluster(version);
        cluster.write("renamed.py", rename_private_method);
        for (launcher, cause) in [
            ("python renamed.py", "_mark_rendezvous_complete"),
            ("[[ $(hostname) != n03 ]] || unset PYTHONPATH; torchrun", "not all started by one step"),
        ] {
            let script = format!("{launcher} --nnodes=4 {C10D} {WORKER}");
            let outcome = run_step(&cluster, &script);
            assert!(matches!(outcome.notes()[..], [line] if line.contains(cause)), "{version}: {outcome:#?}");
            assert_eq!(nodes_by_rank(&outcome.ok()), NAME_ORDER);
        }
    }
}

#[test]
fn run_follows_the_plan_without_the_plugin() {
    let (cluster, export) = start_cluster("oldest");
    let script = format!(
        ": >/etc/slurm/plugstack.conf
        topo-order run --launcher=srun torchrun --nnodes=4 {C10D} {WORKER}"
    );
    let output = cluster.batch(&format!("{export} -N4 --ntasks-per-node=1"), &script).ok();
    assert_eq!(nodes_by_rank(&output), PLAN_ORDER);
}

#[test]
fn workers_are_bound_unless_the_user_decides() {
    // Without a GPU, PyTorch's own binding fails, so it is replaced by one that changes nothing.
    let numa_binding = r#"python -c 'import torch.distributed.run
import torch.distributed.elastic.multiprocessing.subprocess_handler.subprocess_handler as module
module._maybe_wrap_command_args_with_numa_binding = lambda args, **_: args
torch.distributed.run.main()' --numa-binding=node"#;
    for (version, launcher, expected) in [
        ("oldest", "torchrun", ["0 1", "1 1"]),
        ("newest", "torchrun", ["0 1", "1 1"]),
        ("newest", "env OMP_NUM_THREADS=3 torchrun", ["0 3", "1 3"]),
        ("newest", "taskset -c 1 torchrun", ["1 1", "1 1"]),
        ("newest", numa_binding, ["0-1 1", "0-1 1"]),
    ] {
        let (cluster, _) = start_cluster(version);
        let workers = format!("--standalone --nproc-per-node=2 {WORKER} AFFINITY OMP_NUM_THREADS");
        let output = cluster.sh(&format!("{SRUN} -N1 -c2 --topo-bind {launcher} {workers}")).ok();
        let actual: Vec<_> = by_rank(&output).iter().map(|words| words[1..].join(" ")).collect();
        assert_eq!(actual, expected, "{version} {launcher}");
    }
}

#[test]
fn data_loaders_share_their_workers_cores_and_where_shows_them() {
    let (cluster, _) = start_cluster("newest");
    let load_data = r#"import os, torch
loader = torch.utils.data.DataLoader([0], num_workers=1, collate_fn=lambda _: os.sched_getaffinity(0))
os.write(1, f"{os.environ['RANK']} {next(iter(loader))} {torch.get_num_threads()}\n".encode())"#;
    cluster.write("load_data.py", load_data);
    let torchrun = format!("{SRUN} -N1 -c2 --topo-bind torchrun --standalone --nproc-per-node=2");
    assert_eq!(sort_lines(&cluster.sh(&format!("{torchrun} load_data.py")).ok()), ["0 {0} 1", "1 {1} 1"]);
    let output = cluster.sh(&format!("{torchrun} --no-python topo-order where")).ok();
    assert!(output.contains("cpus 0 ") && output.contains("cpus 1 "), "{output}");
}
