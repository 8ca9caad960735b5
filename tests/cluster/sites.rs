//! Slurm as different sites configure it.

use test_support::by_rank;
use test_support::cluster::{Cluster, PLUGIN, Setup, release};

use crate::environment::AWAIT_NO_FOLDERS;
use crate::ordering::{NODE_IDS, assert_ordered, assert_untouched};

const SHOW_HOSTS: &str = "sh -c 'echo $SLURM_NODEID $(sed -n $((SLURM_NODEID + 1))p $TOPO_ORDER_DIR/hosts)'";

/// Wraps `script` so that it finds no configuration files, and Slurm's commands fetch them.
pub fn wrap_for_configless_login(script: &str) -> String {
    let script = format!("mount -t tmpfs tmpfs /etc/slurm; {script}");
    format!("SLURM_CONF_SERVER=login unshare --mount bash -ec {}", shlex::try_quote(&script).unwrap())
}

#[test]
fn a_configless_login_node_orders_steps_and_passes_check() {
    let cluster = Cluster::setup().rig("CONFIGLESS", 1).start();
    let run = |script: &str| cluster.sh(&wrap_for_configless_login(script)).ok_in_silence();
    // After this wait, srun repeats its request for the topology.
    assert_ordered(&run(&format!("srun -Q -N8 --begin=now+6 --topo-order {NODE_IDS}")));
    assert_ordered(&run(&format!("salloc -Q -N8 --topo-order srun {NODE_IDS}")));
    assert_ordered(&run(&format!("salloc -Q -N8 srun --topo-order {NODE_IDS}")));
    assert_eq!(run("salloc -Q -N8 topo-order run --launcher srun --bind -- echo").lines().count(), 8);
    assert!(run("topo-order check").starts_with("ok    srun loads the plugin;"));
}

#[test]
fn a_user_who_cannot_list_nodes_or_partitions_gets_ordered_jobs() {
    let nodes = "NodeName=n0[1-8] Sockets=1 CoresPerSocket=2 ThreadsPerCore=2\nPartitionName=all Nodes=ALL Default=YES";
    let conf = "PrivateData=jobs,nodes,partitions\nTaskPlugin=task/none";
    let cluster = Cluster::setup().etc("nodes.conf", nodes).etc("extra.conf", conf).start();
    let run =
        |command: &str| cluster.sh(&format!("setpriv --reuid user1 --regid user1 --clear-groups {command}"));
    let job = "-Q -N8 --ntasks-per-node=1 --exclusive";
    assert_ordered(&run(&format!("srun {job} --topo-dir=kept {NODE_IDS}")).ok_in_silence());
    assert_ordered(&run(&format!("salloc {job} --topo-order srun {NODE_IDS}")).ok_in_silence());
    let rankfile = run(&format!("salloc {job} topo-order plan --format openmpi")).ok_in_silence();
    assert!(rankfile.starts_with("rank 0=n01 slot=0-1\nrank 1=n03 slot=0-1\n"), "{rankfile}");

    assert_ordered(&run(&format!("srun -Q -N8 --topo-order {NODE_IDS}")).ok_saying("PrivateData=nodes"));
    assert_eq!(cluster.sh("grep -c 'Security violation' $LAB/log/slurmctld.log").stdout, "0\n");
}

#[test]
fn configless_nodes_need_no_files() {
    let cluster = Cluster::setup().rig("CONFIGLESS", 1).start();
    assert_ordered(
        &cluster
            .batch(
                "-N8 --topo-order",
                &format!("test ! -e /etc/slurm/slurm.conf -a -e $MUSCLE_RANKFILE; srun {SHOW_HOSTS}"),
            )
            .ok(),
    );
}

#[test]
fn the_folder_is_in_the_jobs_private_tmp_and_goes_with_the_step() {
    let (conf, file) = if release() < (25, 11) {
        ("JobContainerType=job_container/tmpfs", "job_container.conf")
    } else {
        ("NamespaceType=namespace/tmpfs", "job_container.conf")
    };
    let each_node: String = (1..=8)
        .map(|node| format!("NodeName=n0{node} AutoBasePath=true BasePath=/run/jobs{node}\n"))
        .collect();
    let cluster = Cluster::setup()
        .etc("extra.conf", &format!("{conf}\nPrologFlags=Contain"))
        .etc(file, &each_node)
        .start();
    let script = format!(
        "findmnt -n -o FSROOT /tmp | grep -q $SLURM_JOB_ID; test -e $MUSCLE_RANKFILE
        srun {SHOW_HOSTS}
        for try in {{1..50}}; do [[ $(srun --no-topo-order ls /tmp) == *topo_order.?.0.* ]] || exit 0; sleep 0.1; done; exit 1"
    );
    assert_ordered(&cluster.batch("-N8 --topo-order", &script).ok());
}

/// Two dummy GPUs on each node, and a Prolog that records which ones it is told of.
pub fn with_gpus(extra: &str) -> Setup {
    Cluster::setup()
        .etc("extra.conf", &format!("GresTypes=gpu\nProlog=/etc/slurm/prolog\n{extra}"))
        .etc("nodes.conf", "NodeName=n[01-08] CPUs=2 Gres=gpu:2\nPartitionName=all Nodes=ALL Default=YES")
        .etc("gres.conf", "Name=gpu File=/run/gpu[0-1]")
        .etc("prolog", "#!/bin/sh\necho $CUDA_VISIBLE_DEVICES >/run/prolog.$SLURM_JOB_ID.$SLURMD_NODENAME")
        .etc("prepare.sh", "mknod /run/gpu0 c 1 3; mknod /run/gpu1 c 1 5")
}

#[test]
fn tasks_and_the_prolog_get_their_own_nodes_gpus() {
    let show = "sh -c 'echo $SLURM_PROCID $SLURMD_NODENAME $SLURM_NODEID $SLURM_STEP_GPUS \
                $(cat /run/prolog.$SLURM_JOB_ID.$SLURMD_NODENAME)'";
    for flags in ["", "PrologFlags=Alloc"] {
        let cluster = with_gpus(flags).start();
        assert_ordered(&cluster.sh(&format!("srun -N8 --gres=gpu:2 --topo-order {NODE_IDS}")).ok());
        let workers =
            cluster.batch("-w n01 -n1 --gres=gpu:2 --topo-order", "cat $TOPO_ORDER_DIR/hostfile.deepspeed");
        assert_eq!(workers.ok(), "n01 slots=2\n");
        let workers = cluster
            .sh("srun -w n01 -n1 --gres=gpu:2 --topo-order sh -c 'cat $TOPO_ORDER_DIR/hostfile.deepspeed'");
        assert_eq!(workers.ok(), "n01 slots=2\n");

        cluster.sh("salloc --no-shell -w n02 --gres=gpu:1").ok();
        let output = cluster.sh(&format!("srun -N8 --gres=gpu:1 --topo-order {show}")).ok_in_silence();
        assert_ordered(&output);
        for (rank, words) in by_rank(&output).iter().enumerate() {
            let gpu = if words[0] == "n02" { "1" } else { "0" };
            assert_eq!(words[1..], [&rank.to_string(), gpu, gpu], "{flags}: {}", words[0]);
        }
    }
}

#[test]
fn cpus_for_each_gpu_follow_their_node() {
    let nodes = "NodeName=n[01,02,04] CPUs=2 Gres=gpu:1\nNodeName=n[03,05-08] CPUs=2 Gres=gpu:2\nPartitionName=all Nodes=ALL Default=YES";
    let gres =
        "NodeName=n[01,02,04] Name=gpu File=/run/gpu0\nNodeName=n[03,05-08] Name=gpu File=/run/gpu[0-1]";
    let cluster = with_gpus("PrologFlags=Alloc").etc("nodes.conf", nodes).etc("gres.conf", gres).start();
    let job = "-w n0[1-4] -N4 -n4 --gpus=5 --cpus-per-gpu=1 --cpu-bind=threads";
    let show = "sh -c 'echo $SLURMD_NODENAME $(nproc)' | sort";
    let [plain, ordered] =
        ["", "--topo-order"].map(|option| cluster.sh(&format!("srun {job} {option} {show}")).ok());
    assert_eq!(plain, ordered);
    assert!(release() < (23, 11) || plain.contains("n02 1\nn03 2\n"), "{plain}");
}

#[test]
fn steps_are_ordered_under_a_step_manager_and_asynchronous_ones_say_that_they_are_not() {
    // Releases before 24.05 have no step manager, and run the same steps through the controller.
    let manager = if release() >= (24, 5) { "SlurmctldParameters=enable_stepmgr" } else { "" };
    let cluster = Cluster::setup()
        .keep_name_order()
        .etc("extra.conf", &format!("PrologFlags=Contain\n{manager}"))
        .start();
    let job = if manager.is_empty() { "-N8 --topo-order" } else { "-N8 --topo-order --stepmgr" };
    assert_ordered(&cluster.batch(job, &format!("srun true; srun {SHOW_HOSTS}")).ok());
    if release() >= (26, 5) {
        let script = format!(
            "srun -Q --async -o out.%t -e err.%t {NODE_IDS}
            for try in {{1..300}}; do [[ $(cat out.* 2>/dev/null | wc -l) == 8 ]] && break; sleep 0.1; done
            cat out.*; cat err.* >&2"
        );
        assert_untouched(&cluster.batch(job, &script).ok_saying("--async"));
    }
    cluster.sh(AWAIT_NO_FOLDERS).ok();
}

#[test]
fn sallocs_interactive_step_gets_the_whole_jobs_plan() {
    let conf = "LaunchParameters=use_interactive_step\nInteractiveStepOptions=\"--interactive --preserve-env ./shell\"";
    let cluster = Cluster::setup().etc("extra.conf", conf).start();
    cluster.write("shell", &format!("#!/bin/sh\necho $TOPO_ORDER_NODELIST >&2; srun {NODE_IDS}"));
    let outcome = cluster.sh("salloc -Q -N8 --topo-order");
    assert_eq!(outcome.stderr, "n[01,03,05,07,02,04,06,08]\n");
    assert_ordered(&outcome.ok());

    let mpi_option = cluster.compile_for_srun("record-pairs");
    cluster.write("shell", &format!("#!/bin/sh\nsrun {mpi_option} ./record-pairs 1"));
    cluster.sh("salloc -Q -N2 --topo-pattern=auto").ok_in_silence();
}

#[test]
fn the_topology_is_asked_of_the_jobs_own_cluster() {
    let cluster = Cluster::setup().keep_name_order().start();
    // This is how `salloc -M` tells srun where the job is. The stand-in is on the login host only.
    let address = match release() {
        (22, 5) => "login:6817:9728:101",
        (24, 11) => "login:6817:10752",
        (26, 5) => "login:6817:11520",
        _ => "[login]:6817:11776",
    };
    cluster.write("scontrol", "#!/bin/sh\necho \"$@\" >&2; exit 1");
    let outcome = cluster.sh(&format!(
        "mount --bind scontrol $(command -v scontrol)
        salloc -N8 env SLURM_WORKING_CLUSTER=far:{address} srun --topo-order {NODE_IDS}"
    ));
    assert!(outcome.stderr.contains("--clusters=far"), "{outcome:#?}");
    assert_untouched(&outcome.ok());
}

#[test]
fn srun_with_the_plugin_is_clean_under_valgrind() {
    let cluster = Cluster::start();
    let valgrind =
        "valgrind -q --leak-check=full --show-leak-kinds=definite --num-callers=40 --log-file=valgrind.%p";
    assert_ordered(
        &cluster.sh(&format!("{valgrind} srun -N8 --topo-report --topo-dir=kept {NODE_IDS}")).ok(),
    );
    // srun has leaks of its own; no report may lead through the plugin.
    let reports = cluster.sh("cat valgrind.*").ok();
    assert!(!reports.contains("topo_order") && !reports.contains("Invalid"), "{reports}");
}

#[test]
fn the_library_exports_only_what_slurm_needs() {
    let symbols =
        Cluster::start().sh(&format!("nm -D --defined-only --format=just-symbols {PLUGIN} | xargs")).ok();
    let hooks = "slurm_spank_exit slurm_spank_init slurm_spank_init_post_opt slurm_spank_local_user_init \
                 slurm_spank_task_exit slurm_spank_task_init slurm_spank_task_post_fork";
    assert_eq!(symbols, format!("plugin_name plugin_type plugin_version {hooks}\n"));
}
