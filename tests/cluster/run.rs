//! `topo-order run`, judged by asking each real rank for its node and its CPUs.

use itertools::Itertools;
use test_support::cluster::{Cluster, Setup};
use test_support::hwloc::{Emulated, INTERLEAVED};
use test_support::{by_rank, nodes_by_rank};
use topo_order_cli::run::probe::Report;
use topo_order_core::binding::{self, Tasks};
use topo_order_core::machine::CpuSet;

use crate::recipes::{ORDERED, PAIRS, install_launchers};
use crate::sites::with_gpus;

const PARALLEL: [&str; 4] = ["srun", "openmpi", "mpich", "intelmpi"];
const FULL: &str = "-N4 --ntasks-per-node=2";

/// `./run LAUNCHER OPTIONS...` has that MPI on `PATH`.
fn start(setup: Setup) -> Cluster {
    let cluster = setup.start();
    install_launchers(&cluster);
    cluster.write("run", "#!/bin/sh\nPATH=$PWD/$1:$PATH exec topo-order run --launcher \"$@\"");
    cluster
}

fn without_plugin() -> Setup {
    Cluster::setup().rig("NODES", 4).etc("plugstack.conf", "")
}

/// Runs `script` in one job for each of `launchers`, as `$l`, and returns what each printed.
fn for_each(cluster: &Cluster, options: &str, launchers: &[&str], script: &str) -> Vec<String> {
    cluster
        .batch(options, &format!("for l in {}; do {{\n{script}\n}} >$l.out; done", launchers.join(" ")))
        .ok();
    launchers.iter().map(|launcher| cluster.read(&format!("{launcher}.out"))).collect()
}

/// `NODE:CPUS` for each rank.
fn places(output: &str) -> String {
    by_rank(output).iter().map(|words| words.join(":")).join(" ")
}

/// The node of each rank in the plan of a full job with this traffic.
fn planned(cluster: &Cluster, traffic: &str) -> String {
    let plan = format!("topo-order plan --nodelist n0[1-4] --tasks-per-node 2 --pattern traffic:{traffic}");
    cluster.sh(&format!("{plan} --format srun")).ok().lines().join(" ")
}

fn assert_places(outputs: &[String], expected: &str) {
    assert_eq!(outputs.iter().map(|output| places(output)).collect_vec(), vec![expected; outputs.len()]);
}

#[test]
fn every_launcher_orders_and_binds_by_itself_from_a_users_salloc() {
    let cluster = start(without_plugin());
    for launcher in PARALLEL {
        let run = format!("./run {launcher} --verbose -- sh -c 'whereami >>{launcher}.out'");
        let outcome =
            cluster.sh(&format!("setpriv --reuid=user1 --regid=user1 --clear-groups salloc {FULL} {run}"));
        let output = cluster.read(&format!("{launcher}.out"));
        assert_eq!(places(&output), "n01:0 n01:1 n03:0 n03:1 n02:0 n02:1 n04:0 n04:1", "{outcome:?}");
        // No rank had to correct its launcher.
        assert!(outcome.stderr.contains("rank 3 runs on n03, CPUs 1\n"), "{outcome:?}");
        assert!(!outcome.stderr.contains("started on"), "{outcome:?}");
        outcome.ok();
    }
    let direct = cluster.sh(&format!("salloc {FULL} ./run direct --nodelist n03 --cpus 1 whereami"));
    assert_eq!(direct.ok(), "0 n03 1\n");
    assert_eq!(cluster.sh("./run intelmpi --ntasks 3 whereami").ok().matches(" login 0-").count(), 3);
}

#[test]
fn ranks_get_their_variables_and_arguments_under_the_plugin() {
    let cluster = start(Cluster::setup().rig("NODES", 4));
    let show = r#"#!/bin/bash
        [[ $(printf '[%s]' "$@") == $'[a b][][:][$x][\'"][\n][--mca]' ]]  && grep -q n04 "$MUSCLE_RANKFILE" &&
        echo $(whereami) $MUSCLE_BIND_LIST $MUSCLE_BIND_MASK $MUSCLE_MPI_PROCESSES $SLURM_CPUS_PER_TASK \
            $OMP_NUM_THREADS $MUSCLE_THREADS \
            $TOPO_ORDER_NODE_RANK $SLURM_NODEID $TOPO_ORDER_SWITCH $TOPO_ORDER_DIR $TOPO_ORDER_STEP ${!TOPO_ORDER_RUN@}"#;
    cluster.write("show", show);
    let script = r#"./run $l -- ./show 'a b' '' : '$x' \'\" $'\n' --mca"#;
    let expected = [("n01", 0), ("n03", 0), ("n02", 1), ("n04", 1)].iter().enumerate();
    let expected = expected
        .map(|(index, (node, leaf))| format!("{node}:0-1:0,1:3:4:2:2:2:{index}:{index}:leaf{leaf}"))
        .join(" ");
    assert_places(
        &for_each(
            &cluster,
            "-N4 -n4 -c2 --export=PATH,OMPI_ALLOW_RUN_AS_ROOT,OMPI_ALLOW_RUN_AS_ROOT_CONFIRM --topo-order",
            &PARALLEL,
            script,
        ),
        &expected,
    );
}

#[test]
fn scattered_ranks_land_where_planned_on_nodes_shared_with_another_job() {
    let cluster = start(without_plugin());
    cluster
        .write("pairs.mtx", "%%MatrixMarket matrix coordinate integer general\n6 6 3\n1 5 9\n2 6 9\n1 3 1\n");
    cluster
        .sh("sbatch -w n0[2-3] -n2 --wrap 'sleep 200'; until [[ $(squeue -h -t R) ]]; do sleep 0.1; done")
        .ok();
    let outputs = for_each(&cluster, "-N4 -n6", &PARALLEL, "./run $l --pattern traffic:pairs.mtx whereami");
    assert_places(&outputs, "n01:0 n04:0 n03:1 n02:1 n01:1 n04:1");
}

#[test]
fn each_node_is_divided_by_its_own_cores() {
    let cluster = start(without_plugin());
    // The CPUs of n02 become siblings, and n03 numbers its one CPU otherwise than the rest.
    let change = r#"echo 0-1 >both; echo 1 >one; cpu=/sys/devices/system/cpu
        for i in 0 1; do srun -w n02 mount --bind both $cpu/cpu$i/topology/thread_siblings_list; done
        for i in 0 1; do srun -w n01,n04 sh -c "echo $i >/tmp/$i; mount --bind /tmp/$i $cpu/cpu$i/topology/thread_siblings_list"; done
        srun -w n03 -c2 mount --bind one $cpu/online"#;
    cluster.sh(change).ok();
    let outputs = for_each(&cluster, "-N4 --exclusive", &["srun", "openmpi"], "./run $l --ntasks 6 whereami");
    assert_eq!(nodes_by_rank(&outputs[0]), "n01 n01 n03 n02 n04 n04");
    assert_eq!(by_rank(&outputs[0])[3][1], "0-1");
    assert_eq!(places(&outputs[0]), places(&outputs[1]));
}

#[test]
fn a_real_mpi_program_sees_true_neighbours() {
    let cluster = start(without_plugin());
    let pmi = cluster.write("pairs.mtx", PAIRS).compile_for_srun("mpi-check").trim_start_matches("--mpi=");
    // Where Slurm lacks PMIx, the program is MPICH's.
    let launchers = if pmi == "pmix" { &PARALLEL[..2] } else { &PARALLEL[..1] };
    let script = format!("SLURM_MPI_TYPE={pmi} ./run $l --pattern traffic:pairs.mtx ./mpi-check");
    for output in for_each(&cluster, FULL, launchers, &script) {
        assert_eq!(nodes_by_rank(&output), planned(&cluster, "pairs.mtx"));
        let shared = by_rank(&output).iter().map(|words| words[2].trim_start_matches("shared=")).join(" ");
        // Debian's MPICH 5 shares no memory, however it is started.
        assert_eq!(shared, if pmi == "pmix" { "0,5 1,6 2,7 3,4 3,4 0,5 1,6 2,7" } else { "0 1 2 3 4 5 6 7" });
    }
}

#[test]
fn coupled_programs_run_side_by_side() {
    let cluster = start(without_plugin());
    // Each waits until all seven ranks of the five programs are running.
    cluster.write("meet", "#!/bin/sh\nwhereami >>$1; until [ $(cat ?.met | wc -l) = 7 ]; do sleep 0.2; done");
    let parts = [
        ("direct --cpus 1", "n01:1"),
        ("srun --nodelist n0[1-2] --cpus 0", "n01:0 n02:0"),
        ("openmpi --nodelist n0[3,2] --cpus 1", "n03:1 n02:1"),
        ("mpich --nodelist n03 --cpus 0", "n03:0"),
        ("intelmpi --nodelist n04 --ntasks 1 --threads 2", "n04:0-1"),
    ];
    let mut runs =
        parts.iter().enumerate().map(|(index, (options, _))| format!("./run {options} ./meet {index}.met &"));
    cluster.batch(FULL, &format!("set -f\n{}\nwait", runs.join("\n"))).ok();
    for (index, (options, expected)) in parts.iter().enumerate() {
        assert_eq!(places(&cluster.read(&format!("{index}.met"))), *expected, "{options}");
    }
}

#[test]
fn ranks_get_the_jobs_gpus_however_it_asked_for_them() {
    let cluster = start(with_gpus("PrologFlags=Alloc"));
    // Open MPI starts the first node's ranks in no step.
    cluster.write(
        "show",
        "#!/bin/sh\nset -- $(whereami)\necho $1 ${SLURM_STEP_GPUS:-$SLURM_JOB_GPUS}/$SLURM_GPUS$SLURM_GPUS_PER_SOCKET",
    );
    for (request, total, srun_binds) in [
        ("--ntasks-per-node=2 --gres=gpu:2", "", false),
        ("--ntasks-per-node=2 --gpus=6", "6", false),
        ("--ntasks-per-node=2 --gpus-per-task=1", "", true),
        ("--gpus=6 --ntasks-per-gpu=1", "6", true),
    ] {
        for (part, nodes) in [("", 3), ("--nodelist n0[2-3]", 2)] {
            let script = format!("./run $l {part} ./show");
            let outputs = for_each(&cluster, &format!("-w n0[1-3] -N3 {request}"), &PARALLEL, &script);
            for (output, launcher) in outputs.iter().zip(PARALLEL) {
                let on_a_node = if srun_binds && launcher == "srun" { ["0", "1"] } else { ["0,1"; 2] };
                let expected = on_a_node.repeat(nodes).iter().map(|gpus| format!("{gpus}/{total}")).join(" ");
                assert_eq!(places(output), expected, "{launcher} {part} in a job with {request}");
            }
        }
    }
}

#[test]
fn ranks_get_the_jobs_cpus_however_it_asked_for_them() {
    let cluster = start(with_gpus("PrologFlags=Alloc").keep_name_order());
    for (request, expected) in [
        ("-n5", "n01:0 n01:1 n02:0 n02:1 n03:0"),
        ("-n3 --gpus-per-task=1 --cpus-per-gpu=2", "n01:0-1 n02:0-1 n03:0-1"),
    ] {
        let options = format!("-w n0[1-3] -N3 {request}");
        assert_places(&for_each(&cluster, &options, &PARALLEL, "./run $l whereami"), expected);
    }
}

#[test]
fn sizes_choose_near_nodes_and_oversized_requests_start_nothing() {
    let cluster = start(without_plugin());
    let script = "./run srun --nodes 2 --tasks-per-node 1 --threads 2 whereami >nodes; ./run srun --ntasks 3 whereami >ntasks
        for options in '--ntasks 9' '--threads 2' '--tasks-per-node 3' '--nodes 5' '--nodelist n07' '--cpus 900'; do
          if ./run srun $options touch started; then exit 1; fi
        done";
    let outcome = cluster.batch(FULL, script);
    assert_eq!(places(&cluster.read("nodes")), "n01:0-1 n03:0-1");
    assert_eq!(places(&cluster.read("ntasks")), "n01:0 n01:1 n03:0");
    let causes =
        ["hold only 8", "has 2, and needs 4", "needs 3", "only 4", "lacks n07", "has 0 within --cpus"];
    assert!(outcome.stderr.lines().zip_eq(causes).all(|(line, cause)| line.contains(cause)), "{outcome:?}");
    assert!(!cluster.path("started").exists());
}

#[test]
fn racks_asks_the_controller() {
    let output =
        start(without_plugin()).sh("printf '%s\\n' n01 n04 n02 >hosts; topo-order racks --input_file hosts");
    assert_eq!(output.ok(), "# rack 1\nn04\nn02\n# rack 2\nn01\n");
}

#[test]
fn without_a_topology_ranks_are_still_pinned() {
    let cluster = start(without_plugin().etc("extra.conf", "TopologyPlugin=topology/none"));
    let outcome = cluster.batch("-N3 --ntasks-per-node=2", "./run srun whereami");
    assert!(outcome.stderr.contains("equally near"), "{outcome:?}");
    assert_eq!(places(&outcome.ok()), "n01:0 n01:1 n02:0 n02:1 n03:0 n03:1");
}

#[test]
fn nested_commands_inherit_nothing_of_the_layout() {
    let cluster = start(Cluster::setup().rig("NODES", 4));
    let nested = "#!/bin/bash -e\n[[ -z $SLURM_HOSTFILE$SLURM_DISTRIBUTION$SLURM_CPU_BIND$SLURM_OVERLAP ]]
        sbatch --test-only -N2 --wrap true; srun --overlap -N4 -n8 whereami";
    cluster.write("nested", nested);
    let outcome = cluster.batch(&format!("{FULL} --topo-order"), "./run srun --ntasks 1 --cpus 1 ./nested");
    assert_eq!(nodes_by_rank(&outcome.ok()), ORDERED);
}

#[test]
fn status_and_signals_pass_through_and_no_file_stays() {
    let cluster = start(without_plugin());
    let script = r#"export TMPDIR=$PWD/tmp; mkdir -p tmp
        ./run $l --nodes 2 sh -c 'whereami; exit 7' >&2 || echo $?
        ./run $l --ntasks 1 sh -c 'echo $$ >up; exec sleep 200' >&2 &
        until [[ -s up ]]; do sleep 0.1; done
        kill $!; wait $! || true
        while kill -0 "$(<up)" 2>/dev/null; do sleep 0.1; done
        rm up; (shopt -s nullglob; printf %s {.,tmp}/.topo-order*)"#;
    assert_eq!(for_each(&cluster, FULL, &PARALLEL, script), ["7\n"; 4]);
}

#[test]
fn a_rank_on_the_wrong_node_does_not_start() {
    let cluster = start(without_plugin());
    let script = "./run srun --nodelist n0[1-2] --tasks-per-node 1 --script hostname | sed 's/^n02$/n04/' >script; bash script";
    let outcome = cluster.batch(FULL, script).fails_with("rank 1: started on n04, but planned for n02");
    assert!(!outcome.stdout.contains("n04"));
}

#[test]
fn the_job_is_read_as_srun_reads_it() {
    let cluster = start(without_plugin().keep_name_order());
    let cyclic = for_each(&cluster, &format!("{FULL} -m cyclic"), &PARALLEL, "./run $l whereami");
    assert_places(&cyclic, "n01:0 n03:0 n02:0 n04:0 n01:1 n03:1 n02:1 n04:1");

    let heterogeneous =
        cluster.batch("", "#SBATCH -N3 -w n0[1-3]\n#SBATCH hetjob\n#SBATCH -N1\n./run srun whereami");
    assert_eq!(nodes_by_rank(&heterogeneous.ok_saying("heterogeneous")), "n01 n02 n03");

    // The job inherits the variables of the step that submits it.
    let submit = "srun -n1 sbatch -N4 -n8 -o nested --wrap './run srun whereami'";
    cluster.sh(&format!("{submit}; while [[ $(squeue -h) ]]; do sleep 0.1; done")).ok();
    assert_eq!(nodes_by_rank(&cluster.read("nested")), ORDERED);
}

#[test]
fn two_jobs_on_a_node_that_confines_neither_keep_to_their_own_cores() {
    let cluster = start(without_plugin().etc("extra.conf", "TaskPlugin=task/none"));
    let script = "for l in direct srun openmpi mpich intelmpi; do ./run $l whereami; done >$1; touch $1.done
        until [ -e a.done -a -e b.done ]; do sleep 0.1; done";
    cluster.write("job", &format!("#!/bin/sh -e\n{script}"));
    cluster.sh("for job in a b; do sbatch -w n02 -n1 job $job; done; while [[ $(squeue -h) ]]; do sleep 0.1; done").ok();
    assert_eq!(["a", "b"].map(|job| cluster.read(job)), ["0 n02 0\n".repeat(5), "0 n02 1\n".repeat(5)]);
}

#[test]
fn each_node_has_its_own_list_of_gpus_unless_the_user_gives_one() {
    let cluster = start(with_gpus("PrologFlags=Alloc"));
    let other_job = "sbatch -w n02 --gres=gpu:1 --wrap 'sleep 200'";
    cluster.sh(&format!("{other_job}; until [[ $(squeue -h -t R) ]]; do sleep 0.1; done")).ok();
    cluster.write("show", "#!/bin/sh\necho $(whereami | cut -d ' ' -f 1,2) $CUDA_VISIBLE_DEVICES");
    let job = "-w n0[1-2] -N2 --gres=gpu:1";
    assert_places(&for_each(&cluster, job, &PARALLEL, "./run $l ./show"), "n01:0 n02:1");
    let users = for_each(&cluster, job, &["mpich"], "CUDA_VISIBLE_DEVICES=5,6 ./run $l ./show");
    assert_places(&users, "n01:5,6 n02:5,6");
}

#[test]
fn bind_shares_out_the_cores_and_keeps_the_users_variables() {
    let cluster = start(without_plugin());
    cluster.write("show", "#!/bin/sh\necho $(whereami) $OMP_NUM_THREADS $OMP_PLACES $OMP_PROC_BIND");
    let outputs = for_each(
        &cluster,
        "-w n0[1-2] -n2 --exclusive",
        &PARALLEL,
        "OMP_PROC_BIND=close ./run $l --bind -- ./show",
    );
    assert_places(&outputs, "n01:0-1:2:close n02:0-1:2:close");
}

/// The real launchers on two nodes that hwloc emulates. Each rank prints the CPUs that its launcher
/// asked the kernel for. Only `--verbose` puts the binding in MPICH's machinefile.
fn check_emulated(emulated: &Emulated, ranks: usize, threads: usize) {
    let (machine, count) = (emulated.machine(), emulated.order.len());
    let nodes = format!("NodeName=n0[1-2] CPUs={count}\nPartitionName=all Nodes=ALL Default=YES");
    let setup =
        without_plugin().rig("NODES", 2).etc("nodes.conf", &nodes).etc("extra.conf", "TaskPlugin=task/none");
    let cluster = start(setup);
    let report = Report { machine: machine.clone(), ..Report::default() };
    let reports = ["n01", "n02"].map(|node| report.lines(node, node).unwrap());
    cluster.write("probe/srun", &format!("#!/bin/sh\necho '{}'", str::from_utf8(&reports.concat()).unwrap()));
    cluster.write("machine.xml", &emulated.xml);
    cluster.write("asked", "#!/bin/sh\necho $(whereami | cut -d ' ' -f 1,2) $(cat /tmp/affinity.$$)");
    let script = format!(
        r#"[[ -e fake.so ]] || cc -shared -fPIC -o fake.so /run/stage/fake-affinity.c
        PATH=$PWD/probe:$PATH ./run $l --script --verbose --tasks-per-node {ranks} --threads {threads} true |
          sed "s|^_topo_order=/.*|_topo_order=./asked|; s/ _verbose=yes / /" >script
        HWLOC_XMLFILE=$PWD/machine.xml HWLOC_THISSYSTEM=1 LD_PRELOAD=$PWD/fake.so \
          PATH=$PWD/$l:$PATH bash script"#
    );
    let mut cpus_alone = machine;
    cpus_alone.forget_devices();
    let tasks = Tasks { count: ranks, cpus: Some(threads), ..Tasks::default() };
    let shares =
        binding::bind(&cpus_alone, &tasks).unwrap().into_iter().map(|binding| binding.cpus).collect_vec();
    let expected = ["n01", "n02"]
        .iter()
        .cartesian_product(&shares)
        .map(|(node, cpus)| format!("{node}:{cpus}"))
        .join(" ");
    for (output, launcher) in
        for_each(&cluster, "-N2 --exclusive", &PARALLEL[1..], &script).iter().zip(&PARALLEL[1..])
    {
        let asked = by_rank(output)
            .into_iter()
            .map(|words| format!("{}:{}", words[0], words[1].parse::<CpuSet>().unwrap()));
        assert_eq!(asked.collect_vec().join(" "), expected, "{launcher}");
    }
}

#[test]
fn launchers_bind_as_planned_where_logical_ids_are_not_the_systems() {
    check_emulated(&Emulated::synthetic(INTERLEAVED), 5, 3);
}

#[test]
#[ignore = "needs the public data"]
fn launchers_bind_as_planned_on_real_machines() {
    Emulated::public().iter().for_each(|emulated| check_emulated(emulated, 9, 4));
}
