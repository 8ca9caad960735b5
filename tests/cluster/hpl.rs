use itertools::Itertools;
use test_support::cluster::{Cluster, PLUGIN, release};
use test_support::manual;

const AS_USER: &str = "setpriv --reuid user1 --regid user1 --clear-groups env HOME=$PWD";

/// Some columns, counted from 1, of each row of the CSV report.
fn reported(cluster: &Cluster, arguments: &str, columns: &str) -> Vec<String> {
    let script =
        format!("topo-order hpl report --format csv {arguments} | tail -n +2 | cut -d , -f {columns}");
    cluster.sh(&script).ok().lines().map(str::to_owned).sorted().collect()
}

#[test]
fn the_manuals_sweep_runs() {
    let nodes = "NodeName=n[01-02] CPUs=2 RealMemory=1024\nPartitionName=all Nodes=ALL Default=YES";
    let cluster = Cluster::setup().rig("NODES", 2).etc("nodes.conf", nodes).start();
    let script = manual::script("docs/hpl.md", "Running a sweep");
    assert!(cluster.sh(&format!("cp /run/stage/pretend-hpl xhpl\n{script}")).ok().contains("\n2 passed\n"));
    assert!(cluster.read("hpl.html").contains("<svg"));
}

#[test]
fn a_sweep_of_real_hpl_survives_a_cancelled_case() {
    let cluster = Cluster::setup().rig("NODES", 2).start();
    // Open MPI needs PMIx for more than one rank, and Debian's Slurm 26.05 has none.
    let nodes = if cluster.sh("srun --mpi=list").ok().contains("pmix") { 2 } else { 1 };
    let folder = r#"--dir "my %j \"runs\" #1 it's \$here""#;
    let hpl = |arguments: &str| cluster.sh(&format!("{AS_USER} topo-order hpl {arguments}"));
    cluster.write(
        "my hpl",
        "#!/bin/bash\n[[ $PWD != *NB48* ]] || { touch ../held; exec sleep 200; }\nexec hpcc",
    );

    hpl(&format!("submit {folder} -n {nodes} -p 1 -m 0.5M --nb 32,48 --max-running 1 --xhpl './my hpl'"))
        .ok();
    cluster.sh("until [[ -e $(echo my*/*/output/held) ]]; do sleep 0.2; done").ok();
    assert_eq!(reported(&cluster, folder, "2,4"), ["passed,32", "running,48"]);
    assert!(
        hpl(&format!("submit {folder}"))
            .ok()
            .starts_with("Nothing was submitted (1 passed before, 1 already")
    );

    cluster.sh("scancel 1_1; while [[ $(squeue -h) ]]; do sleep 0.2; done").ok();
    assert_eq!(reported(&cluster, folder, "2,4"), ["killed,48", "passed,32"]);
    let again = hpl(&format!("submit {folder} --xhpl hpcc --wait"));
    assert!(again.stderr.contains("1 of 2 ended"), "{again:?}");
    let again = again.ok();
    assert!(again.starts_with("Submitted 1 of 2 cases") && again.contains("\n2 passed\n"), "{again}");
    assert_eq!(reported(&cluster, folder, "2,4,7,8"), ["passed,32,WR00R2L4,ring", "passed,48,WR00R2L4,ring"]);
    assert_eq!(cluster.sh("ls my*/*/output/*/ring.log my*/*/output/*.out | wc -l").ok(), "6\n");
}

#[test]
fn a_comparison_places_the_same_nodes_in_three_ways() {
    // A 3 x 4 grid on two leaves of three nodes, where the admin has every step ordered.
    let plugstack = format!("required {PLUGIN} default=on");
    let cluster = Cluster::setup().rig("NODES", 6).etc("plugstack.conf", &plugstack).start();
    cluster.sh("topo-order hpl submit -p 2 -m 1M --nb 50 --xhpl pretend-hpl --compare-order --wait").ok();
    assert_eq!(reported(&cluster, "", "8,12"), ["grid,0.04", "ring,0.02", "slurm,"]);

    let hosts = |script: &str| cluster.sh(&format!("{script} | sort -n | cut -d ' ' -f 2")).ok();
    let step = |step| hosts(&format!("cat test_runs/*/output/*.1/placement.{step}"));
    let srun = |option| hosts(&format!("srun -N6 -n12 --exclusive {option} whereami"));
    assert_eq!(step(0), srun("--no-topo-order"));
    assert_eq!(step(1).lines().dedup().join(" "), "n01 n03 n05 n02 n04 n06");
    assert_eq!(step(2), srun("--topo-pattern=torus:3x4"));
    assert_ne!(step(1), step(2));
    // From 26.05, Slurm groups ranks by leaf too.
    assert_eq!(step(0) == step(1), release() >= (26, 5));
}

#[test]
fn no_gain_is_claimed_where_the_plugin_could_not_order() {
    let plugstack = format!("required {PLUGIN} topology=/no/such/file");
    let cluster = Cluster::setup().rig("NODES", 4).etc("plugstack.conf", &plugstack).start();
    let table =
        cluster.sh("topo-order hpl submit -m 1M --nb 50 --xhpl pretend-hpl --compare-order --wait").ok();
    assert_eq!(table.matches("passed  ranks stay in Slurm's order: ").count(), 2, "{table}");
    assert_eq!(reported(&cluster, "", "8,12"), ["grid,", "ring,", "slurm,"]);
}

#[test]
fn what_is_left_out_comes_from_the_partition() {
    let nodes = "NodeName=n01 Sockets=2 CoresPerSocket=4 ThreadsPerCore=2 RealMemory=4096\n\
                 NodeName=n02 Sockets=1 CoresPerSocket=6 ThreadsPerCore=2 RealMemory=8192\n\
                 NodeName=n03 CPUs=1 RealMemory=512\n\
                 NodeName=n04 CPUs=2\n\
                 PartitionName=all Nodes=n[01-03] Default=YES\n\
                 PartitionName=narrow Nodes=n[01-02] MaxNodes=1 MaxTime=30 Hidden=YES\n\
                 PartitionName=bare Nodes=n04";
    let cluster = Cluster::setup().rig("NODES", 4).etc("nodes.conf", nodes).etc("plugstack.conf", "").start();
    let hpl = |arguments: &str| cluster.sh(&format!("topo-order hpl {arguments}"));
    let size =
        |options: &str| hpl(&format!("plan --dir sizes {options}")).ok().lines().nth(1).unwrap().to_owned();
    assert_eq!(size(""), "nodes: 3, ranks a node: 1, memory a node: 0.5 GiB");
    assert_eq!(size("--partition narrow"), "nodes: 1, ranks a node: 6, memory a node: 4 GiB");
    cluster.sh("scontrol update nodename=n03 state=drain reason='State=IDLE test'").ok();
    assert_eq!(size("-m 2"), "nodes: 2, ranks a node: 6, memory a node: 2 GiB");
    size("--partition narrow -n 2");
    size("");
    assert!(cluster.read("sizes/2_nodes_12_cores_tests/hpl.sbatch").contains("\n#SBATCH --partition=all\n"));
    hpl("plan --partition bare").fails_with("has no memory size for n04");
    hpl("plan --partition none").fails_with("Slurm has: all, narrow, bare");

    let submit = "submit -n 1 -p 2 -m 1 --nb 64,128 --xhpl pretend-hpl";
    hpl(&format!("{submit} --partition none")).fails_with("nvalid partition").fails_with("sbatch refused");
    hpl(&format!("{submit} --partition narrow --compare-order")).fails_with("needs the plugin");
    cluster.sh(&format!("SBATCH_PARTITION=bare topo-order hpl {submit} --account lab -- --hold")).ok();
    let job = cluster.sh("squeue --all -h -o '%P %a %l %D %K'").ok();
    assert_eq!(job, "narrow lab 30:00 1 0-1\n");
    let states = cluster.sh("SQUEUE_STATES=R topo-order hpl report").ok();
    assert!(states.contains("JobHeldUser") || states.contains("JobHeldAdmin"), "{states}");

    // The script works by hand too, on whole nodes, and without the plugin.
    cluster.sh("scancel --partition narrow; cd test_runs/*/; sbatch ./hpl.sbatch").ok();
    assert!(hpl("submit --wait").ok().starts_with("Nothing was submitted"));
    assert_eq!(reported(&cluster, "", "2,4,8"), ["passed,128,slurm", "passed,64,slurm"]);
    let jobs = cluster.sh("squeue --all -h -t completed -o '%N %C'").ok();
    assert!(jobs.lines().all(|job| ["n01 16", "n02 12"].contains(&job)) && !jobs.is_empty(), "{jobs}");
}
