//! Binding on a real kernel with NUMA nodes and cgroups: `rig/vm`, which describes the machine. It
//! boots once, and the tests take turns. Each asks the tasks' own kernel where they are.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{LazyLock, Mutex, PoisonError};

use base64::prelude::{BASE64_STANDARD, Engine};
use itertools::Itertools;
use test_support::cluster::PLUGIN;
use test_support::{Outcome, by_rank, manual, repository};

/// Runs each line, a script in base64, and answers with its status, stdout and stderr on one line.
const SERVER: &str = r#"echo ready
while read -r script; do
  base64 -d <<<"$script" >script
  timeout --kill-after 5 400 bash -eo pipefail script </dev/null >stdout 2>stderr
  echo "$? $(base64 -w0 stdout) $(base64 -w0 stderr)"
done"#;

const WHOLE_NODE: &str = "--exclusive --gpus=4";
const BESIDE_GPUS: &str = "12-15 | 8-11 | 4-7 | 0-3";

/// It ends when this process closes its input.
static MACHINE: LazyLock<Mutex<(Child, BufReader<ChildStdout>)>> = LazyLock::new(|| {
    let stage = [
        test_support::get_artifact("topo-order"),
        test_support::get_artifact("libtopo_order.so"),
        repository("rig/programs/bound"),
    ];
    let mut rig = Command::new(repository("rig/vm"));
    rig.args(["bash", "-c", SERVER]).env("PLUGSTACK", format!("required {PLUGIN}"));
    rig.env("STAGE", stage.iter().map(|path| path.display()).join("\n"));
    let mut rig = rig.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut answers = BufReader::new(rig.stdout.take().unwrap());
    answers.read_line(&mut String::new()).unwrap();
    Mutex::new((rig, answers))
});

fn sh(script: &str) -> Outcome {
    test_support::manual::log_execution(script);
    let (rig, answers) = &mut *MACHINE.lock().unwrap_or_else(PoisonError::into_inner);
    let mut answer = String::new();
    _ = writeln!(rig.stdin.as_ref().unwrap(), "{}", BASE64_STANDARD.encode(script));
    answers.read_line(&mut answer).unwrap();
    let words = answer.trim_end_matches('\n').split(' ').collect_tuple();
    let (status, stdout, stderr) = words.expect("the machine has ended; it needs root and `make setup`");
    let text = |word| String::from_utf8(BASE64_STANDARD.decode(word).unwrap()).unwrap();
    Outcome { status: status.parse().unwrap(), stdout: text(stdout), stderr: text(stderr) }
}

/// Runs `script` in an allocation, as a user without privileges.
fn job(options: &str, script: &str) -> Outcome {
    let script = shlex::try_quote(script).unwrap();
    sh(&format!("setpriv --reuid user1 --regid user1 --clear-groups salloc -Q {options} bash -ec {script}"))
}

fn as_batch_job(options: &str, script: &str) -> String {
    format!(
        "cat >batch.sh <<'END'\n#!/bin/bash -e\n{script}\nEND
        sbatch -Q --wait -o batch.out -e batch.err {options} batch.sh || status=$?
        cat batch.out; cat batch.err >&2; exit ${{status:-0}}"
    )
}

/// The lines that `bound` printed, by rank, as one. A line `-` parts one launch from the next.
fn launches(output: &str) -> Vec<String> {
    let line = |launch| by_rank(launch).iter().map(|words| words.join(" ")).join(" | ");
    output.split("\n-\n").map(line).collect()
}

/// Runs the commands one after another, and expects of each its line of `launches`.
#[track_caller]
fn check(run: impl FnOnce(&str) -> Outcome, cases: &[(&str, &str)]) {
    let outcome = run(&cases.iter().map(|(command, _)| command).join("\necho -\n"));
    let seen = launches(&outcome.stdout);
    let wrong = cases.iter().zip(&seen).filter(|((_, expected), seen)| seen != expected).collect_vec();
    assert!(wrong.is_empty(), "{wrong:#?}\n{}", outcome.stderr);
    assert_eq!(launches(&outcome.ok_in_silence()).len(), cases.len());
}

#[test]
fn a_task_runs_beside_its_gpu_and_without_the_option_nothing_changes() {
    check(
        |script| job(WHOLE_NODE, script),
        &[
            ("srun -n4 -c4 --topo-order bound OMP_NUM_THREADS", "0-3 - | 8-11 - | 4-7 - | 12-15 -"),
            (
                "srun -n4 --topo-bind bound TOPO_ORDER_{GPU,NIC}S gpus CUDA_VISIBLE_DEVICES UCX_NET_DEVICES",
                "12-15 0 mlx5_0 0123 0,1,2,3 - | 8-11 1 mlx5_1 0123 0,1,2,3 - | \
                 4-7 2 mlx5_2 0123 0,1,2,3 - | 0-3 3 mlx5_3 0123 0,1,2,3 -",
            ),
            (
                "srun -n2 --topo-bind bound OMP_{NUM_THREADS,PLACES,PROC_BIND} MUSCLE_{THREADS,BIND_MASK} TOPO_ORDER_GPUS",
                "8-15 4 - - 4 FF00 0,1 | 0-7 4 - - 4 FF 2,3",
            ),
            (
                "srun -n8 --topo-bind bound TOPO_ORDER_GPUS",
                "12-13 0 | 8-9 1 | 4-5 2 | 0-1 3 | 14-15 0 | 10-11 1 | 6-7 2 | 2-3 3",
            ),
            (
                "SLURM_CPUS_PER_TASK=1 srun -n4 --topo-bind bound OMP_NUM_THREADS",
                "12-13 1 | 8-9 1 | 4-5 1 | 0-1 1",
            ),
            (
                "srun -n4 -c4 --topo-bind bound OMP_{NUM_THREADS,PLACES}",
                "12-15 4 - | 8-11 4 - | 4-7 4 - | 0-3 4 -",
            ),
            ("srun -n4 --hint=nomultithread --topo-bind bound", "12,14 | 8,10 | 4,6 | 0,2"),
        ],
    );
}

#[test]
fn own_hides_the_other_devices_and_the_users_choices_win() {
    check(
        |script| job(WHOLE_NODE, script),
        &[
            (
                "srun -n4 --topo-bind=own bound CUDA_VISIBLE_DEVICES UCX_NET_DEVICES NCCL_IB_HCA",
                "12-15 0 mlx5_0:1 - | 8-11 1 mlx5_1:1 - | 4-7 2 mlx5_2:1 - | 0-3 3 mlx5_3:1 -",
            ),
            (
                "OMP_NUM_THREADS=3 UCX_NET_DEVICES=x srun -n2 --topo-bind=own bound {OMP_NUM,MUSCLE}_THREADS UCX_NET_DEVICES",
                "8-15 3 3 x | 0-7 3 3 x",
            ),
            ("srun -n2 --cpu-bind=map_cpu:1,6 --topo-bind bound", "1 | 6"),
            (
                "srun -n4 --gpu-bind=map_gpu:2,3,1,0 --topo-bind=own bound gpus TOPO_ORDER_NICS",
                "4-7 2 mlx5_2 | 0-3 3 mlx5_3 | 8-11 1 mlx5_1 | 12-15 0 mlx5_0",
            ),
            ("srun -n2 --mem-bind=local --topo-bind bound memory", "8-15 bind:2-3 | 0-7 bind:0-1"),
        ],
    );
}

#[test]
fn cores_follow_the_one_gpu_that_slurm_gave_a_task() {
    check(
        |script| job("--exclusive -n4 --gpus-per-task=1", script),
        &[(
            "srun --topo-bind bound gpus CUDA_VISIBLE_DEVICES TOPO_ORDER_NICS",
            "12-15 0 0 mlx5_0 | 8-11 1 0 mlx5_1 | 4-7 2 0 mlx5_2 | 0-3 3 0 mlx5_3",
        )],
    );
}

#[test]
fn where_flags_tasks_whose_cgroups_hide_each_others_gpus() {
    let output = job("--exclusive -n2 --gpus-per-task=1", "srun topo-order where").ok();
    assert_eq!(output.matches("! cgroup hides the GPUs of rank").count(), 2, "{output}");
}

#[test]
fn a_step_without_a_plan_is_bound_too() {
    let output = job(WHOLE_NODE, "srun -n4 -m arbitrary -w n01,n01,n01,n01 --topo-bind bound");
    assert_eq!(launches(&output.ok_saying("ranks stay in Slurm's order")), [BESIDE_GPUS]);
}

#[test]
fn cpus_per_task_takes_the_jobs_near_cores_unless_another_step_holds_cores() {
    let step = "srun -n4 -c2 --topo-bind bound";
    check(|script| job(WHOLE_NODE, script), &[(step, "12-13 | 8-9 | 4-5 | 0-1")]);
    let script = format!(
        "srun -Q --gres=none -n1 -c2 sh -c 'touch holding; until [ -e release ]; do sleep 0.2; done' &
        until [[ -e holding ]]; do sleep 0.2; done; {step}; touch release; wait"
    );
    let output =
        job(WHOLE_NODE, &format!("cd $(mktemp -d); {script}")).ok_saying("lacks the cores beside the GPUs");
    assert!(!output.contains(" 0-1"), "{output}");
}

#[test]
fn the_sites_excluded_nics_are_never_chosen() {
    let show = "bound TOPO_ORDER_NICS";
    let script =
        format!("srun -n4 --topo-bind {show}; echo -; topo-order run --launcher srun --bind -- {show}");
    let output = sh(&format!(
        "cp /etc/slurm/plugstack.conf plugstack.saved; trap 'cp plugstack.saved /etc/slurm/plugstack.conf' EXIT
        echo 'required {PLUGIN} exclude_nics=mlx5_1' >/etc/slurm/plugstack.conf
        {}",
        as_batch_job(&format!("{WHOLE_NODE} -n4"), &script)
    ));
    let expected = "12-15 mlx5_0 | 8-11 mlx5_0 | 4-7 mlx5_2 | 0-3 mlx5_3";
    assert_eq!(launches(&output.ok_in_silence()), [expected; 2]);
}

#[test]
fn slurms_binding_stays_where_locality_is_unknown() {
    let output = sh(&format!(
        "file=/sys/bus/pci/devices/0000:21:00.0/local_cpulist
        echo 0-15 >anywhere; mount --bind anywhere $file; trap 'umount $file' EXIT
        salloc -Q {WHOLE_NODE} srun -n2 -c8 --topo-bind bound"
    ));
    assert_eq!(launches(&output.ok_saying("has no NUMA node or local CPUs")), ["0-7 | 8-15"]);
}

#[test]
fn without_gpus_the_pattern_continues_into_the_node() {
    // Ranks four apart talk.
    let output = job(
        "-n16",
        "printf '%%%%MatrixMarket matrix coordinate integer general\\n8 8 4\\n1 5 9\\n2 6 9\\n3 7 9\\n4 8 9\\n' >pairs.mtx
        srun -n8 --topo-bind --topo-report --topo-pattern=traffic:pairs.mtx bound TOPO_ORDER_NICS",
    );
    assert!(output.stderr.contains("traffic between NUMA nodes 36 -> 0"), "{output:#?}");
    let stdout = output.ok();
    let numa = by_rank(&stdout)
        .iter()
        .map(|words| words[0].split('-').next().unwrap().parse::<u32>().unwrap() / 4)
        .collect_vec();
    assert_eq!(numa[..4], numa[4..]);
    assert!(numa[..4].iter().all_unique());
    assert!(by_rank(&stdout).iter().zip(numa).all(|(words, numa)| words[1] == format!("mlx5_{}", 3 - numa)));
}

#[test]
fn a_batch_job_binds_its_steps_and_its_rankfiles() {
    check(
        |script| sh(&as_batch_job(&format!("{WHOLE_NODE} -n4 --topo-bind"), script)),
        &[
            ("SLURM_PROCID=0 bound OMP_NUM_THREADS", "0-15 -"),
            ("srun bound", BESIDE_GPUS),
            ("mpirun --rankfile $TOPO_ORDER_DIR/rankfile bound", BESIDE_GPUS),
            (
                "mpirun -n $MUSCLE_MPI_PROCESSES --rankfile $MUSCLE_RANKFILE --use-hwthread-cpus --bind-to hwthread bound MUSCLE_THREADS",
                "12-15 1 | 8-11 1 | 4-7 1 | 0-3 1",
            ),
        ],
    );
}

#[test]
fn run_binds_as_the_plugin_does() {
    check(
        |script| sh(&as_batch_job(&format!("{WHOLE_NODE} -n4 -c2"), script)),
        &[
            (
                "topo-order run --launcher openmpi --bind near -- bound OMP_NUM_THREADS TOPO_ORDER_GPUS",
                "12-15 2 0 | 8-11 2 1 | 4-7 2 2 | 0-3 2 3",
            ),
            (
                "topo-order run --launcher srun --bind own --threads 1 -- bound CUDA_VISIBLE_DEVICES UCX_NET_DEVICES",
                "12-13 0 mlx5_0:1 | 8-9 1 mlx5_1:1 | 4-5 2 mlx5_2:1 | 0-1 3 mlx5_3:1",
            ),
        ],
    );
}

/// The first job has the first package and no GPU. The second has the other, and GPUs 0 and 1.
#[test]
fn jobs_that_share_the_node_keep_to_their_own_confined_or_not() {
    for (confines, open) in [("no", "0123"), ("yes", "01")] {
        let beside_another = |script: &str| {
            sh(&format!(
                "vm-slurmd {confines}; trap 'scancel --me; vm-slurmd yes' EXIT
                salloc -Q --no-shell -n2 -c4; export other=$(squeue -h -t running -o %i)
                {}",
                as_batch_job("-n2 -c4 --gpus=2 --topo-bind", script)
            ))
        };
        check(
            beside_another,
            &[
                ("srun bound gpus", &format!("12-15 {open} | 8-11 {open}")),
                ("topo-order run --launcher openmpi --bind near -- bound", "12-15 | 8-11"),
                (
                    "mpirun --rankfile $MUSCLE_RANKFILE --use-hwthread-cpus --bind-to hwthread bound",
                    "12-15 | 8-11",
                ),
                (
                    "env -i PATH=$PATH srun --jobid $other -n2 --topo-bind=own bound CUDA_VISIBLE_DEVICES",
                    "0-3 - | 4-7 -",
                ),
            ],
        );
    }
}

#[test]
fn rankfile_counts_from_0_in_a_confined_job_although_the_login_node_lacks_cgroup_conf() {
    let script = "cd $(mktemp -d); cp /etc/slurm/{slurm,plugstack}.conf .
        SLURM_CONF=$PWD/slurm.conf topo-order plan --format openmpi";
    let job = as_batch_job("-n2 -c4", script);
    let output = sh(&format!("trap 'scancel --me' EXIT; salloc -Q --no-shell -n2 -c4\n{job}"));
    assert_eq!(output.ok_in_silence(), "rank 0=n01 slot=0-1\nrank 1=n01 slot=2-3\n");
}

#[test]
fn run_leaves_other_jobs_gpus_alone_where_nothing_hides_them() {
    let script = "topo-order run --launcher srun --bind own -- bound CUDA_VISIBLE_DEVICES";
    let job = as_batch_job("-n2 -c4", script);
    let output = sh(&format!("vm-slurmd no; trap 'vm-slurmd yes' EXIT\n{job}")).ok();
    assert_eq!(launches(&output), ["0-3 - | 4-7 -"]);
}

#[test]
fn the_manuals_example_shows_what_where_sees() {
    let output = job(WHOLE_NODE, &manual::script("docs/binding.md", "Bind a job")).ok_in_silence();
    let block = manual::blocks("docs/binding.md", "Bind a job").remove(0);
    assert_eq!(
        output.lines().collect_vec(),
        block.lines().filter(|line| !line.starts_with('$')).collect_vec()
    );
}
