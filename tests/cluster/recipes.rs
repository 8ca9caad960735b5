//! The scripts of the manual's pages on launchers, files and `run`, as they are written.

use std::env;
use std::process::Command;

use serde_json::Value;
use test_support::cluster::{Cluster, Setup, release};
use test_support::{Outcome, by_rank, manual, nodes_by_rank, repository};

use crate::sites::with_gpus;

pub const ORDERED: &str = "n01 n01 n03 n03 n02 n02 n04 n04";

/// Eight ranks in four pairs, of which only one is consecutive.
pub const PAIRS: &str =
    "%%MatrixMarket matrix coordinate integer general\n8 8 4\n1 6 9\n2 7 9\n3 8 9\n4 5 9\n";

/// Makes a folder for each MPI, with what `module load` would put on `PATH`. No launcher may ssh.
pub fn install_launchers(cluster: &Cluster) {
    let intel = Outcome::of(&mut Command::new(repository("rig/launchers")), b"").ok();
    let in_tree = env::var("TOPO_ORDER_TEST_ROOT").is_ok_and(|root| !root.is_empty());
    let intel = format!("{}{}", if in_tree { "/.host" } else { "" }, intel.trim());
    for (name, command) in [
        ("openmpi/mpirun", "exec mpirun.openmpi".into()),
        ("mpich/mpiexec", "exec mpiexec.mpich".into()),
        ("mpich/mpirun", "exec mpiexec.mpich".into()),
        ("intelmpi/mpirun", format!("I_MPI_ROOT={intel} PATH={intel}/bin:$PATH exec mpirun")),
        // Intel's runtime has no headers, and MPICH's fit it.
        (
            "intelmpi/mpicc",
            format!(
                "exec cc -I/usr/include/$(cc -dumpmachine)/mpich -Wl,--no-as-needed,-rpath,{intel}/lib -L{intel}/lib -lmpi"
            ),
        ),
        ("intelmpi/mpiexec.hydra", format!("I_MPI_ROOT={intel} exec {intel}/bin/mpiexec.hydra")),
    ] {
        cluster.write(name, &format!("#!/bin/sh\n{command} \"$@\""));
    }
    for folder in ["openmpi", "mpich", "intelmpi"] {
        cluster.write(&format!("{folder}/ssh"), "#!/bin/sh\necho 'ssh was called' >&2; exit 255");
    }
}

fn four_nodes() -> Cluster {
    prepared(Cluster::setup().rig("NODES", 4))
}

fn prepared(setup: Setup) -> Cluster {
    let cluster = setup.start();
    install_launchers(&cluster);
    cluster.write("pairs.mtx", PAIRS).write("app", "#!/bin/sh\nexec whereami");
    cluster
}

/// sbatch's option that puts this MPI on `PATH`.
fn with(mpi: &str) -> String {
    format!("--export=\"ALL,PATH=$PWD/{mpi}:$PATH\"")
}

/// Runs `script` as it is and with ranks scattered by their traffic. Returns the first's output.
fn check(cluster: &Cluster, script: &str, mpi: &str) -> String {
    let script = format!("{script}cp \"$TOPO_ORDER_DIR/hostfile.srun\" planned");
    let output = cluster.batch(&with(mpi), &script).ok_in_silence();
    assert_eq!(nodes_by_rank(&output), ORDERED);

    let scattered = cluster.batch(&format!("{} --topo-pattern=traffic:pairs.mtx", with(mpi)), &script);
    let scattered = nodes_by_rank(&scattered.ok_in_silence());
    assert_eq!(scattered, cluster.read("planned").trim().replace('\n', " "));
    assert_eq!(scattered.split(' ').nth(5), Some("n01"));
    output
}

#[test]
fn a_plain_mpirun_needs_one_option() {
    let (cluster, script) = (four_nodes(), manual::script("docs/launchers.md", "mpirun"));
    for mpi in ["openmpi", "mpich", "intelmpi"] {
        assert_eq!(nodes_by_rank(&cluster.batch(&with(mpi), &script).ok_in_silence()), ORDERED, "{mpi}");
    }
}

#[test]
fn open_mpi_follows_the_rankfile() {
    let cluster = four_nodes();
    let script = match cluster.sh("mpirun.openmpi --version").ok().contains(") 4.") {
        true => manual::script("docs/launchers.md", "Open MPI 4"),
        false => manual::script("docs/launchers.md", "Open MPI 5 and later"),
    };
    let output = check(&cluster, &script, "openmpi");
    assert_eq!(by_rank(&output).iter().map(|words| words[1]).collect::<String>(), "01010101");
}

#[test]
fn the_other_launchers_follow_their_files() {
    let cluster = four_nodes();
    check(&cluster, &manual::script("docs/launchers.md", "MPICH"), "mpich");
    check(&cluster, &manual::script("docs/launchers.md", "Intel MPI"), "intelmpi");
    check(&cluster, &manual::script("docs/launchers.md", "srun with a hostfile"), "none");
}

#[test]
fn hydra_srun_keeps_the_order_and_all_gpus_with_or_without_the_plugin() {
    let script = manual::script("docs/launchers.md", "A machinefile without the plugin");
    let intel = r#"export I_MPI_JOB_RESPECT_PROCESS_PLACEMENT=off
        mpirun -bootstrap slurm -bootstrap-exec "$TOPO_ORDER_DIR/hydra-srun" -n 8 \
          -machinefile "$TOPO_ORDER_DIR/machinefile.intel" ./app"#;
    let (setup, full) = (|| with_gpus("PrologFlags=Alloc"), "-N4 --ntasks-per-node=2 --topo-order");
    for (setup, options, script) in [
        (setup().etc("plugstack.conf", ""), format!("{} --gpus=8", with("mpich")), script.as_str()),
        (setup(), format!("{} {full} --gpus-per-task=1", with("intelmpi")), intel),
    ] {
        let cluster = prepared(setup);
        cluster.write("app", "#!/bin/sh\necho $(whereami) $SLURM_STEP_GPUS");
        let output = cluster.batch(&format!("-w n0[1-4] {options}"), script).ok_in_silence();
        assert_eq!(nodes_by_rank(&output), ORDERED);
        assert!(by_rank(&output).iter().all(|words| words[2] == "0,1"), "{output}");
    }
}

#[test]
fn plan_and_hostlist_do_as_the_page_on_files_says() {
    let cluster = four_nodes();
    let inside = manual::script("docs/files.md", "topo-order plan") + "cat $TOPO_ORDER_DIR/machinefile.mpich";
    let output = cluster.batch("-N4 --ntasks-per-node=2", &inside).ok_in_silence();
    assert_eq!(output, "n01\nn03\nn02\nn04\nn01:2\nn03:2\nn02:2\nn04:2\n");

    let shown = &manual::blocks("docs/files.md", "plan.json")[0];
    let mut written: Value = serde_json::from_str(&cluster.read("plan/plan.json")).unwrap();
    written["nodes"].as_array_mut().unwrap().truncate(1);
    let mut expected: Value = serde_json::from_str(shown).unwrap();
    // From 26.05, Slurm's own order is as good here.
    if release() >= (26, 5) {
        expected["score"]["before"] = expected["score"]["after"].clone();
    }
    assert_eq!(written, expected);

    cluster
        .sh(&format!("cp /etc/slurm/topology.conf .\n{}", manual::script("docs/files.md", "Outside a job")))
        .ok();
    assert_eq!(cluster.read("plan/machinefile.intel"), "n01:8\nn03:8\nn02:8\nn04:8\n");
    assert_eq!(cluster.sh(&manual::script("docs/files.md", "topo-order hostlist")).ok(), "n[08-10]\n");
}

#[test]
fn run_does_as_its_page_says() {
    let cluster = prepared(with_gpus("PrologFlags=Alloc").etc("plugstack.conf", ""));
    let run = |script: String| cluster.batch("-w n0[1-4]", &script).ok_in_silence();
    assert_eq!(nodes_by_rank(&run(manual::script("docs/run.md", "topo-order run"))), ORDERED);
    assert_eq!(nodes_by_rank(&run(manual::script("docs/run.md", "GPUs"))), ORDERED);

    let programs = ["ocean", "atmosphere"];
    programs.iter().for_each(|name| _ = cluster.write(name, &format!("#!/bin/sh\nwhereami >>{name}.out")));
    run(manual::script("docs/run.md", "Two programs side by side"));
    for (cpu, name) in programs.iter().enumerate() {
        let places = by_rank(&cluster.read(&format!("{name}.out"))).concat().join(" ");
        assert_eq!(places, format!("n01 {cpu} n03 {cpu} n02 {cpu} n04 {cpu}"));
    }

    cluster.sh("mpicc.openmpi -o pairs /run/stage/record-pairs.c").ok();
    cluster.write("app", "#!/bin/sh\nexec ./pairs 5");
    let [first, second] =
        [(); 2].map(|()| nodes_by_rank(&run(manual::script("docs/run.md", "Learning the traffic"))));
    let plan =
        "topo-order plan --nodelist n0[1-4] --tasks-per-node 2 --pattern traffic:traffic.mtx --format srun";
    assert_eq!(first, ORDERED);
    assert_ne!(second, ORDERED);
    assert_eq!(second, cluster.sh(plan).ok().trim().replace('\n', " "));
}
