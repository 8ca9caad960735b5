//! `--topo-pattern=auto` and `--topo-record` on a real Slurm.

mod scripts;

use itertools::Itertools;
use test_support::cluster::Cluster;
use test_support::{by_rank, manual, nodes_by_rank};
use topo_order_core::traffic::Traffic;
use topo_order_formats::traffic::read_traffic;

use crate::recipes::install_launchers;

/// Rank r talks to rank r + 4, so that `ring` is the worst order, and pairs on one node are the best.
const PAIRS: &str = "-Q -N4 -n8 ./record-pairs 4";
const RING: &str = "n01 n01 n03 n03 n02 n02 n04 n04";

/// The leaves of four nodes, whatever the controller has.
const LEAVES_CONF: &str =
    "SwitchName=a Nodes=n01,n03\nSwitchName=b Nodes=n02,n04\nSwitchName=top Switches=a,b\n";

/// Returns srun with its option for MPI, too.
fn start() -> (Cluster, String) {
    let full_disk =
        "mkdir /run/full; mount -t tmpfs -o size=4k tmpfs /run/full; fallocate -l 4k /run/full/filler";
    let cluster = Cluster::setup().rig("NODES", 4).etc("prepare.sh", full_disk).start();
    let srun = format!("srun {}", cluster.compile_for_srun("record-pairs"));
    (cluster, srun)
}

#[track_caller]
fn assert_pairs_share_nodes(output: &str, stride: usize) {
    let nodes = by_rank(output);
    assert!(nodes.len() == 8 && (0..8).all(|rank| nodes[rank] == nodes[rank ^ stride]), "{output}");
}

/// Merged or not.
fn count_stored_runs(cluster: &Cluster) -> usize {
    cluster.sh("shopt -s nullglob; echo store/*/{runs,active}/*").ok().split_whitespace().count()
}

fn pairs(stride: u32, bytes: u64) -> Traffic {
    Traffic::new(8, (0..8).map(|rank| (rank, rank ^ stride, bytes)).collect()).unwrap()
}

#[test]
fn the_second_run_is_placed_by_the_first_and_a_change_is_followed() {
    let (cluster, srun) = start();
    let run = |variables: &str| {
        cluster.sh(&format!("{variables} {srun} --topo-pattern=auto {PAIRS}")).ok_in_silence()
    };
    assert_eq!(nodes_by_rank(&run("")), RING);
    assert_eq!(count_stored_runs(&cluster), 1);
    assert_pairs_share_nodes(&run("STRIDE=2"), 4);
    assert_pairs_share_nodes(&run("STRIDE=2"), 2);

    // The executable has had two kinds of traffic, so only its exact command matches.
    let elsewhere =
        format!("mkdir other; cp record-pairs other; {srun} --topo-pattern=auto --chdir other {PAIRS}");
    assert_eq!(nodes_by_rank(&cluster.sh(&elsewhere).ok_in_silence()), RING);
    let damage = "truncate -s 40 $(ls -t store/*/runs/* | sed -n 2p)";
    let damaged = cluster.sh(&format!("{damage}; {srun} --topo-pattern=auto {PAIRS}"));
    assert_pairs_share_nodes(&damaged.ok_saying("skipping"), 2);
}

#[test]
fn a_user_records_through_a_wrapper_with_no_environment() {
    let (cluster, srun) = start();
    cluster.write("wrapper", "#!/bin/sh\necho \"$LD_PRELOAD\" >&2\n./record-pairs 4\nexit\n");
    let export = "--export=HOME,LD_PRELOAD=libm.so.6,OMPI_MCA_pml,OMPI_MCA_btl,OMPI_MCA_mpi_yield_when_idle,SLURM_PMIX_FENCE";
    let outcome = cluster.sh(&format!(
        "runuser -u user1 -- env -u TOPO_ORDER_STORE {srun} -Q -N4 -n8 {export} --topo-record=kept.mtx ./wrapper"
    ));
    assert_eq!(
        outcome.stderr.matches("libm.so.6:/run/stage/libtopo_order_record.so\n").count(),
        8,
        "{outcome:?}"
    );
    outcome.ok_in_silence();
    assert_eq!(read_traffic(&cluster.path("kept.mtx")).unwrap(), pairs(4, 100_000));
    assert_eq!(
        cluster.sh("find .cache -type d -printf '%u %m\\n' -o -printf '%u\\n' | sort -u").ok(),
        "user1\nuser1 700\n"
    );

    assert_eq!(cluster.sh("srun -Q --topo-order printenv LD_PRELOAD || echo none").stdout, "none\n");
    cluster.sh("srun --topo-record=missing/kept.mtx true").fails_with("--topo-record: cannot write");
}

#[test]
fn what_cannot_be_recorded_runs_as_usual_and_gets_one_line() {
    let (cluster, srun) = start();
    let auto = format!("{srun} -Q -N4 -n8 --topo-pattern=auto");
    cluster.write("static.c", "int main(void) { return 0; }").sh("gcc -static -o static static.c").ok();
    for program in ["./static", "sh -c true"] {
        cluster.sh(&format!("{auto} {program}")).ok_saying("not learned: no rank left counts");
    }
    cluster
        .sh(&format!("{auto} --topo-record=empty.mtx ./record-pairs 0; rm -r store"))
        .ok_saying("counted no bytes");
    cluster.write("halves", "0-3 ./record-pairs 4\n4-7 env -u LD_PRELOAD ./record-pairs 4\n");
    assert_eq!(
        nodes_by_rank(&cluster.sh(&format!("{auto} --multi-prog halves")).ok_saying("only 4 of 8 ranks")),
        RING
    );
    // Each node has a /tmp of its own.
    for (store, cause) in [
        ("/tmp/store", "no rank left counts"),
        ("/run/full", "no rank left counts"),
        ("/proc/store", "no rank left counts"),
    ] {
        let outcome = cluster.sh(&format!("TOPO_ORDER_STORE={store} {auto} ./record-pairs 4"));
        assert_eq!(nodes_by_rank(&outcome.ok_saying(cause)), RING);
    }
    assert_eq!(count_stored_runs(&cluster), 0);
}

#[test]
fn a_run_that_is_killed_teaches_even_if_srun_dies_too() {
    let (cluster, srun) = start();
    let kill = |name: &str, how: &str| {
        cluster
            .sh(&format!(
                r#"{srun} --topo-pattern=auto:{name} {PAIRS} 200 >{name}.out 2>/dev/null &
            until [[ $(cat store/*/active/*/counts* 2>/dev/null | wc -c) == 256 ]]; do sleep 0.1; done
            {how}; wait"#
            ))
            .ok();
        let next = cluster.sh(&format!("{srun} --topo-pattern=auto:{name} {PAIRS}"));
        assert_pairs_share_nodes(&next.ok_in_silence(), 4);
    };
    kill("tasks", "scancel $(squeue -h -o %i)");
    assert_eq!(count_stored_runs(&cluster), 2);
    kill("all", "kill -KILL $!");
}

#[test]
fn the_report_says_what_was_measured_and_names_a_better_pattern() {
    // Slurm's order has each pair below one switch, and this pattern parts them.
    let (cluster, wrong) = (Cluster::setup().rig("LEAF_SIZES", "2 2").start(), "grid:2@9x2@0x2@1");
    let srun = format!("srun {} -Q -N4 -n8 --topo-report", cluster.compile_for_srun("record-pairs"));
    let run = |pattern| {
        cluster.sh(&format!("{srun} --topo-pattern={pattern} --topo-record=kept.mtx ./record-pairs 2"))
    };
    let outcome = run(wrong);
    let measured =
        outcome.stderr.split_once("Measured: 8 ranks on 4 nodes sent each other 800k bytes.").unwrap().1;
    assert!(measured.contains("Modelled from collectives: 0% of all bytes, 0% of"), "{measured}");
    let row = measured.lines().find(|line| line.starts_with("traffic leaving leaf switches")).unwrap();
    assert_eq!(row.split_whitespace().skip(4).collect::<Vec<_>>(), ["0", "(0%)", "800k", "(100%)", "new"]);
    assert!(
        measured.contains(&format!("{wrong} lost to Slurm's order: 800k bytes between switches, not 0.")),
        "{measured}"
    );
    let better =
        measured.lines().find_map(|line| line.strip_prefix("Better: ")?.split_once(", with")).unwrap().0;
    let again = run(better);
    assert!(again.stderr.contains("Measured") && !again.stderr.contains("lost"), "{again:?}");
    assert_pairs_share_nodes(&again.ok(), 2);
}

/// Open MPI 6 finds no way between the rig's nodes by itself.
fn start_for_mpirun() -> Cluster {
    Cluster::setup().keep_name_order().rig("NODES", 4).rig("OMPI_MCA_btl_tcp_if_include", "eth0").start()
}

/// Builds `record-pairs` into the folder of each MPI, and returns the variables that they need here.
fn build_for_each_mpi(cluster: &Cluster) -> String {
    install_launchers(cluster);
    cluster
        .sh(r#"gcc -shared -fPIC -o nap.so /run/stage/apps/nap.c
        for mpi in openmpi mpich; do mpicc.$mpi -o $mpi/pairs /run/stage/record-pairs.c; done
        eval "$(grep -o 'I_MPI_ROOT=[^ ]*' intelmpi/mpirun)"
        gcc -o intelmpi/pairs /run/stage/record-pairs.c $(mpicc.mpich -show | grep -o ' -I[^ ]*') \
            -L$I_MPI_ROOT/lib -Wl,-rpath,$I_MPI_ROOT/lib -lmpi
        echo "export LD_PRELOAD=$PWD/nap.so I_MPI_ROOT=$I_MPI_ROOT I_MPI_PIN=0 FI_PROVIDER=tcp""#)
        .ok()
}

#[test]
fn mpich_and_intel_mpi_learn_under_srun() {
    let cluster = Cluster::setup().rig("NODES", 4).start();
    let variables = build_for_each_mpi(&cluster);
    for mpi in ["mpich", "intelmpi"] {
        let srun = "I_MPI_PMI_LIBRARY=libpmi2.so.0 srun -Q -N4 -n8 --mpi=pmi2 --topo-pattern=auto";
        let run = || {
            cluster
                .sh(&format!("{variables}TOPO_ORDER_STORE=$PWD/{mpi} {srun} {mpi}/pairs 4"))
                .ok_in_silence()
        };
        assert_eq!(nodes_by_rank(&run()), RING);
        assert_pairs_share_nodes(&run(), 4);
    }
}

#[test]
fn mpichs_allreduce_is_modelled_between_the_leaders_of_scattered_ranks() {
    let cluster = Cluster::setup().rig("NODES", 4).start();
    cluster.write(
        "pairs.mtx",
        "%%MatrixMarket matrix coordinate integer general\n8 8 4\n1 5 9\n2 6 9\n3 7 9\n4 8 9\n",
    );
    cluster.sh("gcc -shared -fPIC -o nap.so /run/stage/apps/nap.c; mpicc.mpich -o collective /run/stage/record-collective.c").ok();
    let srun = "LD_PRELOAD=$PWD/nap.so srun -Q -N4 -n8 --mpi=pmi2 --topo-pattern=traffic:pairs.mtx --topo-record=allreduce.mtx";
    let matrix =
        cluster.sh(&format!("{srun} ./collective Allreduce 4096 1; cat allreduce.mtx")).ok_in_silence();
    let entries = matrix.lines().filter(|line| !line.starts_with('%')).skip(1);
    let pairs = entries.map(|line| line.split(' ').take(2).collect::<String>()).join(" ");
    // Ranks 1 to 4 of the matrix lead their nodes, and 5 to 8 talk only to them.
    assert_eq!(pairs, "12 13 15 21 24 26 31 34 37 42 43 48 51 62 73 84");
}

#[test]
fn a_batch_script_learns_under_a_plain_mpirun_of_each_mpi() {
    let cluster = start_for_mpirun();
    cluster.write("variables", &build_for_each_mpi(&cluster));
    for line in [
        "openmpi/mpirun --bind-to none openmpi/pairs 4",
        "mpich/mpiexec mpich/pairs 4",
        "intelmpi/mpirun intelmpi/pairs 4",
    ] {
        cluster.sh("rm -rf store kept.mtx").ok();
        let script =
            format!("preload=$LD_PRELOAD; . ./variables; LD_PRELOAD+=:$preload\n{line}\n{line} >/dev/null");
        let run = || cluster.batch("-N4 -n8 --topo-pattern=auto --topo-record=kept.mtx", &script);
        run().ok();
        assert_eq!(read_traffic(&cluster.path("kept.mtx")).unwrap(), pairs(4, 200_000), "{line}");
        assert_eq!(count_stored_runs(&cluster), 1);
        // mpirun fills each node in turn, so a pair can share no more than a switch.
        let output = run().ok();
        let leaves: Vec<_> =
            by_rank(&output).iter().map(|words| words[0][1..].parse::<u32>().unwrap() % 2).collect();
        assert_eq!(leaves[..4], leaves[4..], "{line}: {output}");
    }
}

#[test]
fn mpirun_has_merged_or_said_why_not_when_it_returns() {
    let cluster = start_for_mpirun();
    cluster.sh("mpicc.openmpi -o pairs /run/stage/record-pairs.c").ok();
    for size in ["-N4 -n8", "-N1 -n8 --overcommit"] {
        let options = format!("{size} --topo-record=kept.mtx");
        let mpirun = "mpirun.openmpi -n 8 --oversubscribe --bind-to none";
        cluster.batch(&options, &format!("{mpirun} ./pairs 4\nmv kept.mtx moved.mtx")).ok();
        assert_eq!(read_traffic(&cluster.path("moved.mtx")).unwrap(), pairs(4, 100_000));
        let outcome = cluster.batch(&options, &format!("{mpirun} whereami"));
        assert_eq!(outcome.stderr.matches("not learned: no rank left counts").count(), 1, "{outcome:?}");
    }
}

#[test]
fn an_mpirun_is_recorded_or_one_line_says_why_not() {
    let cluster = start_for_mpirun();
    cluster.sh("mpicc.openmpi -o pairs /run/stage/record-pairs.c").ok();
    let (options, mpirun) = ("-N4 -n8 --topo-record=kept.mtx", "mpirun.openmpi --bind-to none");
    cluster.write("case.sh", &format!("{mpirun} ./pairs 4"));
    cluster.batch(options, "srun -N1 -n1 --no-topo-order true; bash case.sh").ok_in_silence();
    assert_eq!(read_traffic(&cluster.path("kept.mtx")).unwrap(), pairs(4, 100_000));
    cluster.batch(options, "LD_PRELOAD=libm.so.6 bash case.sh").ok_saying("keep the recorder in LD_PRELOAD");
}

#[test]
fn mpirun_and_run_report_what_was_measured_where_the_ranks_followed_the_plan() {
    let cluster = start_for_mpirun();
    cluster.sh("mpicc.openmpi -o pairs /run/stage/record-pairs.c").ok();
    cluster.write("leaves.conf", LEAVES_CONF);
    let options =
        "-N4 -n8 --topo-topology=leaves.conf --topo-record=kept.mtx --topo-report --export=ALL,BY=node";
    for launcher in ["mpirun.openmpi --bind-to none", "topo-order run --launcher openmpi"] {
        let outcome = cluster.batch(options, &format!("{launcher} ./pairs 4"));
        let measured =
            outcome.stderr.split("Measured: 8 ranks on 4 nodes sent each other 800k bytes.").nth(1);
        let loss = "ring lost to Slurm's order: 800k bytes between switches, not 0.\nBetter: ";
        assert!(measured.is_some_and(|text| text.contains(loss)), "{outcome:#?}");
    }
    let hidden = cluster.batch(options, "mpirun.openmpi --bind-to none --map-by $BY ./pairs 4");
    assert!(!hidden.stderr.contains("Measured"), "{hidden:#?}");
    hidden.ok_saying("not where the plan has them");
}

#[test]
fn each_step_and_each_broadcast_program_has_its_own_recording() {
    let (cluster, srun) = start();
    let srun = format!("{srun} -Q --bcast=/tmp/");
    let script = format!("cp record-pairs other; {srun} ./record-pairs 4; {srun} ./other 4");
    cluster.batch("-N4 -n8 --array=7 --topo-record=%A_%a.%s.mtx", &script).ok_in_silence();
    assert_eq!(cluster.sh("echo *.mtx").ok(), "1_7.0.mtx 1_7.1.mtx\n");
    let listed = cluster.sh("topo-order traffic").ok();
    assert!(listed.contains("./record-pairs 4") && listed.contains("./other 4"), "{listed}");
}

#[test]
fn the_manuals_examples_work() {
    let (cluster, srun) = start();
    cluster.write("app", "#!/bin/sh\nexec ./record-pairs 4\n");
    let run = |heading| {
        let mpi = srun.rsplit('=').next().unwrap();
        cluster.sh(&format!("export SLURM_MPI_TYPE={mpi}\n{}", manual::script("docs/auto.md", heading)))
    };
    let last_run =
        |output: String| output.lines().skip(8).take(8).map(|line| format!("{line}\n")).collect::<String>();
    for heading in
        ["Learning a program's traffic", "Teaching a long run with a short one", "Keeping one run's traffic"]
    {
        assert_pairs_share_nodes(&last_run(run(heading).ok_in_silence()), 4);
    }
    let planned = cluster.sh("topo-order plan --nodelist 'n[01-04]' --tasks-per-node 2 --pattern auto:water");
    assert!(planned.ok_in_silence().contains("100% fewer hop-bytes"));
    assert!(run("Seeing what was measured").stderr.contains("Measured: 8 ranks"));
}
