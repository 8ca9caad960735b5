//! Scripts that were written without the plugin in mind: those with a plain mpirun.

use itertools::Itertools;
use test_support::cluster::{Cluster, PLUGIN, Setup, release};
use test_support::{Outcome, by_rank, nodes_by_rank};

use crate::recipes::{ORDERED, PAIRS, install_launchers};

const MPIRUNS: [&str; 3] = ["openmpi/mpirun", "mpich/mpiexec", "intelmpi/mpirun"];
const FULL: &str = "-N4 --ntasks-per-node=2";
const UNORDERED: &str = "n01 n01 n02 n02 n03 n03 n04 n04";

/// A launcher may return before its step has ended, and the next one's srun would say that it waits.
const AWAIT_NO_STEPS: &str =
    "while [[ $(squeue -hs -o %i -j $SLURM_JOB_ID | grep '[.][0-9]') ]]; do sleep 0.1; done";

fn start(setup: Setup) -> Cluster {
    let cluster = setup.start();
    install_launchers(&cluster);
    cluster
}

fn four_nodes() -> Setup {
    Cluster::setup().keep_name_order().rig("NODES", 4)
}

/// n02 has one CPU, and the others two.
fn unequal_nodes() -> Cluster {
    let nodes = "NodeName=n01 CPUs=2\nNodeName=n02 CPUs=1\nNodeName=n0[3-4] CPUs=2\nPartitionName=all Nodes=ALL Default=YES";
    start(four_nodes().etc("nodes.conf", nodes))
}

/// Runs `commands` in turn in one job, and returns the job's outcome and what each printed.
fn run_all(cluster: &Cluster, options: &str, commands: &[impl AsRef<str>]) -> (Outcome, Vec<String>) {
    let line = |(index, command): (usize, _)| format!("{command} >{index}.out\n{AWAIT_NO_STEPS}");
    let outcome =
        cluster.batch(options, &commands.iter().map(AsRef::as_ref).enumerate().map(line).join("\n"));
    assert_eq!(outcome.status, 0, "{outcome:#?}");
    (outcome, (0..commands.len()).map(|index| cluster.read(&format!("{index}.out"))).collect())
}

/// Each command gets `whereami` to run, and must put its ranks on the nodes beside it.
#[track_caller]
fn assert_nodes(cluster: &Cluster, options: &str, cases: &[(&str, &str)]) -> Outcome {
    let commands = cases.iter().map(|(command, _)| format!("{command} whereami")).collect_vec();
    let (outcome, outputs) = run_all(cluster, options, &commands);
    for ((command, expected), output) in cases.iter().zip(outputs) {
        assert_eq!(nodes_by_rank(&output), *expected, "{command} in a job with {options}");
    }
    outcome
}

#[test]
fn a_plain_mpirun_follows_the_order_and_each_node_keeps_its_count() {
    let cluster = unequal_nodes();
    let all = "n01 n01 n03 n03 n02 n04 n04";
    let wrapped =
        "OMPI_MCA_orte_launch_agent=$PWD/wrapper PRTE_MCA_prte_launch_agent=$PWD/wrapper openmpi/mpirun";
    cluster.write("wrapper", "#!/bin/sh\nexec $(command -v prted || command -v orted) \"$@\"");
    let cases = [
        ("openmpi/mpirun", all),
        (wrapped, all),
        ("openmpi/mpirun -np 4", "n01 n01 n03 n03"),
        ("openmpi/mpirun -np 4 --map-by node", "n01 n03 n02 n04"),
        ("mpich/mpiexec", all),
        ("mpich/mpiexec -np 4", "n01 n01 n03 n03"),
        ("mpich/mpiexec -np 4 -ppn 1", "n01 n03 n02 n04"),
        ("intelmpi/mpirun -np 4", "n01 n01 n03 n03"),
        ("I_MPI_JOB_RESPECT_PROCESS_PLACEMENT=off intelmpi/mpirun -np 4 -ppn 1", "n01 n03 n02 n04"),
    ];
    assert_nodes(&cluster, "-N4 -n7 --topo-order", &cases).ok_in_silence();
}

#[test]
fn the_users_own_hosts_are_honoured() {
    let cluster = start(four_nodes());
    cluster.write("hosts", "n04:2\nn01:1\nn02:1\n").write("slots", "n02 slots=1\nn04 slots=2\n");
    cluster.write("ranks", "rank 0=n04 slot=0\nrank 1=n02 slot=0\nrank 2=n03 slot=0\n");
    cluster.write("again", "n03:1\nn01:1\nn03:1\nn02:1\n");
    let is_4 = cluster.sh("mpirun.openmpi --version").ok().contains(") 4.");
    let rankfile = if is_4 {
        "openmpi/mpirun -np 3 -rf ranks"
    } else {
        "openmpi/mpirun -np 3 --map-by rankfile:file=ranks"
    };
    let cases = [
        (rankfile, "n04 n02 n03"),
        ("openmpi/mpirun --hostfile slots", "n02 n04 n04"),
        ("mpich/mpiexec -f hosts", "n04 n04 n01 n02"),
        ("mpich/mpiexec -f again", "n03 n01 n03 n02"),
        ("mpich/mpiexec -hosts n01,n02,n03 -np 3", "n01 n02 n03"),
        ("HYDRA_HOST_FILE=hosts mpich/mpiexec", "n04 n04 n01 n02"),
        ("intelmpi/mpirun -machinefile hosts -np 4", "n04 n04 n01 n02"),
        ("intelmpi/mpirun -machinefile again -np 4", "n03 n01 n03 n02"),
    ];
    assert_nodes(&cluster, &format!("{FULL} --topo-order"), &cases).ok_in_silence();
}

#[test]
fn a_hostfile_from_slurms_list_is_in_the_plans_order() {
    let cluster = start(four_nodes());
    let hosts = "scontrol show hostnames >hosts;";
    let commands =
        ["openmpi/mpirun --hostfile hosts -N 1", "mpich/mpiexec -f hosts", "intelmpi/mpirun -f hosts"]
            .map(|mpirun| format!("{hosts} {mpirun}"));
    let cases = commands.each_ref().map(|command| (command.as_str(), "n01 n03 n02 n04"));
    assert_nodes(&cluster, "-N4 --topo-order", &cases).ok_in_silence();
}

#[test]
fn it_follows_however_the_job_and_the_daemons_are_started() {
    let cluster = start(Cluster::setup().etc("plugstack.conf", &format!("required {PLUGIN} default=on")));
    let all = "n01 n03 n05 n07 n02 n04 n06 n08";
    let tree = ("I_MPI_HYDRA_BRANCH_COUNT=2 intelmpi/mpirun", all);
    // Beside Slurm 24.11 is Open MPI 5.0.7, which crashes on this line even without the plugin.
    let mpirun = if release() == (24, 11) { "mpich/mpiexec" } else { "openmpi/mpirun" };
    let two_programs = (&*format!("{mpirun} -np 3 whereami : -np 5"), all);
    let cases = [MPIRUNS.map(|mpirun| (mpirun, all)).as_slice(), &[two_programs]].concat();
    assert_nodes(&cluster, "-N8 --ntasks-per-node=1 -m cyclic", &cases).ok_in_silence();
    // Open MPI 5 cannot start its daemons in such a job, with or without the plugin.
    assert_nodes(&cluster, "-N8 --export=PATH", &[("mpich/mpiexec", all), tree]).ok_in_silence();

    // As Open MPI 6 starts srun.
    cluster
        .write("bare/srun", "#!/bin/sh\nunset SLURM_JOB_NODELIST SLURM_NODELIST; exec /usr/bin/srun \"$@\"");
    assert_nodes(&cluster, "-N8 --topo-order", &[("PATH=$PWD/bare:$PATH openmpi/mpirun", all)])
        .ok_in_silence();
}

#[test]
fn real_mpi_programs_see_true_neighbours_under_the_admins_default() {
    let cluster = start(four_nodes().etc("plugstack.conf", &format!("required {PLUGIN} default=on")));
    cluster.sh("mpicc.openmpi -o mpi-check /run/stage/mpi-check.c; intelmpi/mpicc -o intel /run/stage/mpi-check.c").ok();
    let (outcome, outputs) = run_all(
        &cluster,
        FULL,
        &["openmpi/mpirun ./mpi-check", "FI_PROVIDER=tcp intelmpi/mpirun sh -c 'echo $(./intel)'"],
    );
    for output in outputs {
        assert_eq!(nodes_by_rank(&output), ORDERED);
        assert_eq!(by_rank(&output)[3][1..], ["sum=28", "shared=2,3"]);
    }
    outcome.ok_in_silence();
    assert_nodes(&cluster, &format!("{FULL} --no-topo-order"), &MPIRUNS.map(|mpirun| (mpirun, UNORDERED)));
}

#[test]
fn slurms_lists_pair_up_and_are_slurms_own_in_unordered_steps_and_nested_jobs() {
    let cluster = unequal_nodes();
    let lists = "$SLURM_JOB_NODELIST $SLURM_NODELIST $SLURM_JOB_CPUS_PER_NODE $SLURM_TASKS_PER_NODE";
    cluster.write("lists", &format!("#!/bin/sh\necho ${{SLURM_PROCID:-0}} $(hostname) {lists}"));
    let commands = [
        "./lists",
        "srun --no-topo-order ./lists",
        "srun --no-topo-order -N2 -n3 --relative=1 ./lists",
        "srun --no-topo-order -x n02 -N3 -n3 ./lists",
        "srun ./lists",
        "topo-order plan --format json",
        "sbatch --no-topo-order -o nested.out -N4 -n7 --wrap './lists; openmpi/mpirun whereami >nested.ranks'",
    ];
    let run = |option| {
        let outputs = run_all(&cluster, &format!("-N4 -n7 {option}"), &commands).1;
        cluster.sh("while [[ $(squeue -h) ]]; do sleep 0.1; done").ok();
        (outputs, cluster.read("nested.out"), nodes_by_rank(&cluster.read("nested.ranks")))
    };
    let (plain, ordered) = (run(""), run("--topo-order"));
    assert_eq!(ordered.0[0], "0 n01 n[01,03,02,04] n[01,03,02,04] 2(x2),1,2 2(x2),1,2\n");
    for (step, command) in commands.iter().enumerate().take(4).skip(1) {
        assert_eq!(by_rank(&plain.0[step]), by_rank(&ordered.0[step]), "{command}");
    }
    assert_eq!(nodes_by_rank(&ordered.0[4]), "n01 n01 n03 n03 n02 n04 n04");
    assert_eq!(by_rank(&ordered.0[4])[2][1..], ordered.0[0].split_whitespace().skip(2).collect_vec());
    assert_eq!((&plain.0[5], plain.1, plain.2), (&ordered.0[5], ordered.1, ordered.2));
}

#[test]
fn ranks_of_an_mpirun_in_a_second_script_get_only_what_is_true_of_them() {
    let cluster = start(four_nodes());
    let show = "echo $(whereami) $MUSCLE_MPI_PROCESSES $MUSCLE_THREADS $MUSCLE_BIND_LIST $TOPO_ORDER_NODE_RANK $TOPO_ORDER_SWITCH ${!SLURM_TOPO_ORDER@}";
    cluster.write("rank", &format!("#!/bin/bash\n{show}")).write("second", "#!/bin/sh\n\"$1\" ./rank");
    let commands = MPIRUNS.map(|mpirun| format!("./second {mpirun}"));
    for output in run_all(&cluster, &format!("{FULL} --topo-order"), &commands).1 {
        assert_eq!(nodes_by_rank(&output), ORDERED);
        assert!(by_rank(&output).iter().all(|words| words[2..] == ["8", "1"]), "{output}");
    }
}

#[test]
fn muscle3s_counts_are_kept_even_where_they_equal_the_scripts() {
    let instance = "MUSCLE_INSTANCE=micro MUSCLE_MPI_PROCESSES=8 MUSCLE_THREADS=1";
    let show = "sh -c 'echo $MUSCLE_MPI_PROCESSES $MUSCLE_THREADS'";
    let script = format!("{instance} srun --no-topo-order {show}");
    let output = four_nodes().start().batch(&format!("{FULL} --topo-order"), &script).ok_in_silence();
    assert_eq!(output, "8 1\n".repeat(8));
}

#[test]
fn mpiexecs_side_by_side_do_not_wait_for_each_other() {
    let cluster = start(four_nodes());
    cluster.write("meet", "#!/bin/sh\nwhereami >>$1; until [ $(cat ?.met | wc -l) = 8 ]; do sleep 0.2; done");
    let script = "mpich/mpiexec -np 4 ./meet a.met & until [[ -s a.met ]]; do sleep 0.1; done
        mpich/mpiexec -np 4 ./meet b.met; wait $!";
    let outcome = cluster.batch(&format!("{FULL} --topo-order"), script);
    assert_eq!(nodes_by_rank(&cluster.read("a.met")), "n01 n01 n03 n03");
    // From Slurm 23.11 both get the first nodes, with or without the plugin.
    let second = if release() < (23, 11) { "n02 n02 n04 n04" } else { "n01 n01 n03 n03" };
    assert_eq!(nodes_by_rank(&cluster.read("b.met")), second, "{outcome:#?}");
    outcome.ok_in_silence();
}

#[test]
fn the_report_claims_only_what_mpirun_gets() {
    let cluster = start(four_nodes());
    cluster.write("pairs.mtx", PAIRS);
    let options = format!("{FULL} --topo-pattern=traffic:pairs.mtx --topo-report");
    let (outcome, outputs) = run_all(&cluster, &options, &MPIRUNS.map(|mpirun| format!("{mpirun} whereami")));
    assert!(outcome.stderr.contains("that is with whole nodes, as under mpirun"), "{outcome:#?}");
    // The report's score is that of the ranks' real places.
    for output in outputs {
        cluster.write("real", &nodes_by_rank(&output).replace(' ', "\n"));
        let real =
            cluster.sh("topo-order plan --topology /etc/slurm/topology.conf --hostfile real --pattern traffic:pairs.mtx --format json").ok();
        let score = serde_json::from_str::<serde_json::Value>(&real).unwrap()["score"].clone();
        assert!(score["after"] != score["before"]);
        let line = outcome.stderr.lines().find(|line| line.starts_with("hop-bytes")).unwrap_or_default();
        assert!(
            line.split_whitespace()
                .any(|word| word.parse::<u64>().is_ok_and(|number| score["before"] == number)),
            "{score} {outcome:#?}"
        );
    }

    let in_salloc = cluster.sh(&format!("salloc {FULL} --topo-order mpich/mpiexec whereami"));
    assert_eq!(nodes_by_rank(&in_salloc.ok_in_silence()), ORDERED);
}

#[test]
fn the_order_suits_an_mpirun_that_deals_ranks_round_the_nodes() {
    let cluster = start(four_nodes());
    // In Slurm's order, these pairs share a leaf if the ranks go round, and none does if they fill the nodes.
    cluster.write("pairs.csv", "source,target,bytes\n0,6,9\n1,7,9\n2,4,9\n3,5,9\n");
    let options = format!("{FULL} --topo-pattern=traffic:pairs.csv --topo-report --distribution=cyclic");
    let cases = [("openmpi/mpirun --map-by node", "n01 n02 n03 n04 n01 n02 n03 n04")];
    let outcome = assert_nodes(&cluster, &options, &cases);
    assert!(!outcome.stderr.contains("fewer hop-bytes"), "{outcome:#?}");
}

#[test]
fn a_relative_step_counts_in_the_jobs_order_and_skips_a_full_node() {
    let script = "srun -N1 -n1 -r1 hostname; srun -N2 -n2 --relative=2 hostname | sort
        srun -N1 -n1 -w n03 sh -c 'touch busy; until [ -e done ]; do sleep 0.1; done' &
        until [[ -e busy ]]; do sleep 0.1; done
        srun -N1 -n1 -r1 --overlap hostname; srun -N1 -n1 -r1 hostname; touch done; wait";
    let output = Cluster::setup()
        .rig("NODES", 4)
        .start()
        .batch("-N4 --exclusive --topo-order", script)
        .ok_in_silence();
    assert_eq!(output.lines().join(" "), "n03 n02 n04 n03 n02");
}

#[test]
fn run_takes_the_jobs_options_where_they_fit() {
    let cluster = four_nodes().start();
    cluster.write("pairs.mtx", PAIRS);
    let options = format!("{FULL} --topo-pattern=traffic:pairs.mtx --topo-topology=flat --topo-bind");
    let run = "topo-order run --launcher srun";
    let commands = [
        "srun whereami".into(),
        format!("{run} whereami"),
        format!("{run} --pattern ring whereami"),
        format!("{run} -n 2 printenv OMP_NUM_THREADS TOPO_ORDER_NICS"),
    ];
    let (outcome, outputs) = run_all(&cluster, &options, &commands);
    assert_eq!(nodes_by_rank(&outputs[1]), nodes_by_rank(&outputs[0]));
    assert_eq!((nodes_by_rank(&outputs[2]).as_str(), outputs[3].lines().count()), (UNORDERED, 4));
    outcome.ok_saying("placing as ring");
}
