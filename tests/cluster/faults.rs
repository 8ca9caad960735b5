//! What can go wrong, with `required` and with `optional`. The cluster must be healthy afterwards.

use test_support::cluster::{Cluster, PLUGIN, Setup};
use test_support::{Outcome, nodes_by_rank};
use topo_order_core::job::{Action, JobOrder, Message, Packed, StepPlan};
use topo_order_core::launch::plan_json;
use topo_order_core::placement::{self, Pattern, Plan, Request};
use topo_order_core::topology::{Start, Tree};
use topo_order_formats::topology::parse_topology;

use crate::environment::AWAIT_NO_FOLDERS;
use crate::ordering::{NODE_IDS, assert_ordered, assert_untouched};

fn each_mode(arguments: &str, configure: impl Fn(Setup) -> Setup, fault: impl Fn(&Cluster)) {
    for mode in ["required", "optional"] {
        let setup =
            Cluster::setup().keep_name_order().etc("plugstack.conf", &format!("{mode} {PLUGIN} {arguments}"));
        let cluster = configure(setup).start();
        fault(&cluster);
        let settled =
            "for try in {1..300}; do [[ $(squeue -h; squeue -hs) ]] || exit 0; sleep 0.1; done; exit 1";
        cluster.sh(settled).ok();
        assert_eq!(cluster.sh("sinfo -h --list-reasons").ok(), "", "{mode}");
        cluster.sh(AWAIT_NO_FOLDERS).ok();
        assert_eq!(cluster.batch("-N8", "srun whereami | wc -l").ok(), "8\n", "{mode}");
    }
}

fn ordinary(fault: impl Fn(&Cluster)) {
    each_mode("", |setup| setup, fault);
}

fn ordered_srun(cluster: &Cluster) -> Outcome {
    cluster.sh(&format!("srun -N8 --topo-order {NODE_IDS}"))
}

#[test]
#[cfg(debug_assertions)]
fn a_panic_in_any_hook_is_contained() {
    ordinary(|cluster| {
        for hook in ["Init", "InitPostOpt", "LocalUserInit", "TaskInit", "Exit"] {
            let script = format!(
                "export TOPO_ORDER_PANIC_IN={hook}
                sbatch -N8 --topo-order -o {hook}.out -e {hook}.err --wrap 'srun whereami' 2>>{hook}.err
                while [[ $(squeue -h) ]]; do sleep 0.1; done"
            );
            cluster.sh(&script).ok();
            assert_ordered(&cluster.read(&format!("{hook}.out")));
            assert!(cluster.read(&format!("{hook}.err")).contains(&format!("a bug stopped the {hook} hook")));
        }
    });
}

#[test]
fn a_slow_or_failing_controller_leaves_the_step_unordered() {
    // srun and slurmstepd use the scontrol beside them, so that is where the stand-in goes.
    let stand_in =
        "real=$(command -v scontrol); cp $real /run/scontrol; mount --bind /etc/slurm/scontrol $real";
    let scontrol =
        "#!/bin/bash\n[[ $* != *topo* || ! -e /run/fault ]] || . /run/fault\nexec /run/scontrol \"$@\"";
    each_mode(
        "timeout=1",
        |setup| setup.etc("scontrol", scontrol).etc("prepare.sh", stand_in),
        |cluster| {
            for (fault, cause) in [
                ("exec sleep 100", "timed out after 1 s"),
                ("echo 'slurm_load_topo error: Socket timed out' >&2; exit 0", "Socket timed out"),
                ("echo SwitchName=leaf0 Level=0 Nodes=n01,n08; kill -9 $$", "SIGKILL"),
            ] {
                cluster.write("fault", fault).sh("cp fault /run").ok();
                assert_untouched(&ordered_srun(cluster).ok_saying(cause));
                assert_eq!(
                    cluster.batch("--topo-order", "echo ran$TOPO_ORDER_DIR").ok_saying(cause),
                    "ran\n"
                );
            }
        },
    );
}

#[test]
fn without_a_topology_a_ring_stays_and_a_grid_is_tiled_into_nodes() {
    each_mode(
        "",
        |setup| setup.etc("extra.conf", &format!("TopologyPlugin={}", flat_topology_plugin())),
        |cluster| {
            assert_untouched(&ordered_srun(cluster).ok_saying("o topology"));
            let tiled =
                cluster.sh("srun -N2 -n8 -O --topo-pattern=grid:2x4 whereami").ok_saying("o topology");
            assert_eq!(nodes_by_rank(&tiled), "n01 n01 n02 n02 n01 n01 n02 n02");
        },
    );
}

fn flat_topology_plugin() -> &'static str {
    match test_support::cluster::release() {
        (..23, _) | (23, ..11) => "topology/none",
        (..25, _) => "topology/default",
        _ => "topology/flat",
    }
}

#[test]
fn nodes_that_the_topology_lacks_come_last() {
    let partial = "SwitchName=a Nodes=n01,n08\nSwitchName=b Nodes=n02,n03,n04,n06";
    each_mode(
        "topology=/etc/slurm/partial.conf",
        |setup| setup.etc("partial.conf", partial),
        |cluster| {
            let placed = nodes_by_rank(&ordered_srun(cluster).ok_saying("n[05,07]"));
            assert_eq!(placed, "n01 n08 n02 n03 n04 n06 n05 n07");
        },
    );
}

#[test]
fn a_wrong_plugstack_argument_is_named() {
    each_mode(
        "defualt=on",
        |setup| setup,
        |cluster| {
            assert_untouched(&ordered_srun(cluster).ok_saying("defualt=on"));
            cluster.batch("--topo-order", "true").ok_saying("defualt=on");
            cluster.sh("srun true").ok_in_silence();
        },
    );
}

#[test]
fn a_full_or_read_only_temporary_folder_costs_only_the_files() {
    let small = "mkdir /run/small; mount -t tmpfs -o size=12k tmpfs /run/small";
    each_mode(
        "tmpdir=/run/small",
        |setup| setup.etc("prepare.sh", small),
        |cluster| {
            let show = "sh -c 'echo $TOPO_ORDER_NODELIST $TOPO_ORDER_DIR $MUSCLE_RANKFILE'";
            for (prepare, cause) in
                [("true", "No space left"), ("mount -o remount,ro /run/small", "Read-only")]
            {
                cluster.sh(prepare).ok();
                assert_eq!(
                    cluster.sh(&format!("srun -w n02 -n2 --topo-order {show}")).ok_saying(cause),
                    "n02\nn02\n"
                );
                assert_eq!(cluster.batch("-w n02 --topo-order", show).ok_saying(cause), "n02\n");
                cluster
                    .sh("for try in {1..50}; do [[ $(ls /run/small) ]] || exit 0; sleep 0.1; done; exit 1")
                    .ok();
            }
        },
    );
}

#[test]
fn a_mistake_in_the_users_options_stops_the_command_before_the_program() {
    ordinary(|cluster| {
        cluster.write("program", "#!/bin/sh\ntouch ran");
        cluster.sh("mkdir -m 700 root; printf '0 1\\n1 0\\n' >root/matrix").ok();
        for (option, cause) in [
            ("--topo-pattern=cube", "cube"),
            ("--topo-pattern=traffic:root/matrix", "Permission denied"),
            ("--topo-dir=root/kept", "Permission denied"),
            ("--topo-dir=root", "Permission denied"),
        ] {
            for command in ["srun -N2", "salloc -N2", "sbatch -N2"] {
                cluster.sh(&format!("runuser -u user1 -- {command} {option} ./program")).fails_with(cause);
            }
        }
        assert_eq!(cluster.sh("squeue -h --states=all").ok(), "");

        // This one shows only once there is a step, which must not block the next.
        let misfit = "srun --topo-pattern=grid:3x3 touch ran";
        cluster.sh(&format!("SLURM_NNODES=8 {misfit}")).fails_with("9");
        assert_ordered(
            &cluster.sh(&format!("salloc -N8 sh -c '! {misfit} && srun --topo-order whereami'")).ok(),
        );
        assert_eq!(cluster.sh("ls . root").ok(), ".:\nprogram\nroot\n\nroot:\nmatrix\n");
    });
}

#[test]
fn root_never_uses_what_a_user_names() {
    ordinary(|cluster| {
        cluster.write("bin/scontrol", "#!/bin/sh\ntouch $HOME/ran; exit 1");
        cluster
            .sh("mkdir -m 777 kept; printf '0 1\\n1 0\\n' >matrix; mkdir -m 700 secret; touch secret/file")
            .ok();
        let as_user = |user, command: &str| {
            cluster.sh(&format!("runuser -u {user} -- env PATH=$PWD/bin:$PATH {command}"))
        };

        // The checks at submission pass, and the paths are root's by the time that the job starts.
        as_user("user1", "sbatch -N2 --hold --topo-pattern=traffic:matrix -o 1.out --wrap 'srun true'").ok();
        as_user("user1", "sbatch -N2 --hold --topo-dir=kept -o 2.out --wrap 'srun true'").ok();
        cluster.sh("chmod 600 matrix; chmod 700 kept; scontrol release 1,2; while [[ $(squeue -h) ]]; do sleep 0.1; done").ok();
        for output in ["1.out", "2.out"] {
            assert_eq!(
                cluster.read(output).matches("Permission denied").count(),
                2,
                "{}",
                cluster.read(output)
            );
        }

        let plant =
            "ln -s $HOME/secret $TOPO_ORDER_DIR/inside; ln -sf $HOME/secret/file $TOPO_ORDER_DIR/hosts";
        as_user("user1", &format!("srun -N8 --topo-order sh -c '{plant}'")).ok();
        as_user(
            "user1",
            "srun -N8 --topo-order sh -c 'rm -r $TOPO_ORDER_DIR; ln -s $HOME/secret $TOPO_ORDER_DIR'",
        )
        .ok();
        let move_in =
            "mv theirs $TOPO_ORDER_DIR; cd $TOPO_ORDER_DIR; mkdir -p $(printf a/%.0s $(seq 1000)); echo $PWD";
        let prepare = "mkdir -m 777 /tmp/theirs; mkdir /tmp/theirs/roots; touch /tmp/theirs/roots/file; chown user1 /tmp/theirs";
        cluster.sh(&format!("srun -w n01 sh -c '{prepare}'")).ok();
        let folder = as_user("user1", &format!("srun -w n01 -D /tmp --topo-order sh -c '{move_in}'")).ok();
        let only_roots_file_is_left =
            "until [ $(find . | wc -l) = 4 ]; do sleep 0.1; done; rm theirs/roots/file; rm -rf $PWD";
        cluster
            .sh(&format!("srun -w n01 -D {} timeout 20 sh -ec '{only_roots_file_is_left}'", folder.trim()))
            .ok();
        assert_eq!(cluster.sh("ls kept secret; ls ran 2>/dev/null || true").ok(), "kept:\n\nsecret:\nfile\n");

        as_user(
            "user1",
            "sbatch -w n01 --topo-order -o /dev/null --wrap 'echo $TOPO_ORDER_DIR >folder; sleep 60'",
        )
        .ok();
        cluster.sh("until [[ -s folder ]]; do sleep 0.1; done").ok();
        as_user("user2", "srun -w n01 cat $(cat folder)/hosts").fails_with("Permission denied");
        cluster.sh("scancel --user user1").ok();
    });
}

#[test]
fn cancelled_killed_and_requeued_jobs_leave_nothing() {
    ordinary(|cluster| {
        cluster.write(
            "wait",
            "#!/bin/sh\ntest -s $TOPO_ORDER_DIR/plan.json && touch started.$SLURM_PROCID\nexec sleep 100",
        );
        let script = r#"started() { until [[ $(ls | grep -c started) == 8 ]]; do sleep 0.1; done; rm started.*; }
            srun -N8 --topo-order ./wait & started; scancel --me; wait
            srun -N8 --topo-order ./wait & started; kill -9 $!; wait
            job=$(sbatch --parsable -N8 --topo-order --wrap 'srun ./wait'); started
            scontrol requeue $job
            sleep 3; scontrol update job $job StartTime=now || true; started
            scancel --signal=KILL $job"#;
        cluster.sh(script).ok();
    });
}

#[test]
fn two_hundred_steps_each_have_their_own_files() {
    ordinary(|cluster| {
        cluster.write(
            "step",
            "#!/bin/sh\n[ $SLURM_PROCID != 0 ] || echo $1 $TOPO_ORDER_DIR $(cat $TOPO_ORDER_DIR/hosts)",
        );
        let script = "for step in {0..199}; do echo n0$((step % 4 + 1)),n0$((step / 4 % 4 + 5)); done |
            xargs -P 20 -I {} srun --overlap -N2 -n2 -w {} ./step {}";
        let output = cluster.batch("-N8 --topo-order", script).ok();
        let mut folders = std::collections::BTreeSet::new();
        for words in output.lines().map(|line| line.split(' ').collect::<Vec<_>>()) {
            let mut hosts = words[2..].to_vec();
            hosts.sort();
            assert_eq!(words[0], hosts.join(","));
            folders.insert(words[1].to_owned());
        }
        assert_eq!(folders.len(), 200);
    });
}

fn plan_for(nodes: &str) -> Plan {
    let job = Request::in_blocks(nodes.parse().unwrap(), &[1, 1]).unwrap();
    let tree =
        Tree::new(&parse_topology("SwitchName=s Nodes=n[01-08]").unwrap(), job.hosts(), Start::FirstNode);
    placement::place_ranks(&job, &tree, &Pattern::default()).unwrap()
}

#[test]
fn a_large_plan_arrives_whole_and_a_damaged_one_is_not_used() {
    let (small, mut random) = (plan_for("n01,n02"), fastrand::Rng::with_seed(1));
    let notes = vec![(0..500_000).map(|_| random.alphanumeric()).collect()];
    let large = Plan::new("ring".into(), small.score(), notes, small.nodes().into(), vec![0, 1]).unwrap();
    ordinary(|cluster| {
        let send = |plan: &Plan, damage: &str| {
            let job_order = JobOrder {
                job_id: 0,
                original_nodelist: plan.nodelist(),
                nodelist: plan.nodelist(),
                directory: None,
            };
            let plan = Packed::new(&StepPlan {
                job_cores: None,
                plan: plan.clone(),
                job_order,
                local_traffic: Default::default(),
            })
            .unwrap();
            let action = Action::Order { plan, process_map: None };
            let variables =
                Message { is_explicit: true, action, ..Message::default() }.encode_variables().unwrap();
            let exports: String =
                variables.iter().map(|(name, value)| format!("export {name}='{value}'\n")).collect();
            let show = "sh -c 'env | grep ^SLURM_TOPO_ORDER; [ -z $TOPO_ORDER_DIR ] || cp $TOPO_ORDER_DIR/plan.json .'";
            cluster
                .sh(&format!("rm -f plan.json\n{exports}{damage}\nsrun -w n01,n02 --export=NONE /bin/{show}"))
        };
        assert_eq!(send(&large, "").ok(), "");
        assert_eq!(
            plan_json::read(cluster.read("plan.json").as_bytes()).unwrap().0.warnings(),
            large.warnings()
        );
        for (plan, damage, cause) in [
            (&large, "unset SLURM_TOPO_ORDER_MESSAGE_{2..9}", "cannot use the plan"),
            (&large, "SLURM_TOPO_ORDER_MESSAGE_1=$SLURM_TOPO_ORDER_MESSAGE_2", "cannot use the plan"),
            (&large, "SLURM_TOPO_ORDER_MESSAGE_0='$(reboot)'", "Invalid"),
            (&plan_for("n02,n01"), "", "the plan has rank 0 on n02"),
        ] {
            let outcome = send(plan, damage);
            assert!(outcome.stderr.contains(cause), "{damage}: {}", outcome.stderr);
            assert_eq!(outcome.ok(), "");
            assert!(!cluster.path("plan.json").exists());
        }
    });
}

#[test]
fn a_failed_layout_check_changes_nothing_and_says_so() {
    let build = "for name in spoil mend; do cc -shared -fPIC -DNAME=$name -o /run/$name.so /run/stage/spank-spoiler.c; done";
    let stack = format!("required /run/spoil.so\nrequired {PLUGIN}\nrequired /run/mend.so mend");
    let cluster =
        Cluster::setup().keep_name_order().etc("plugstack.conf", &stack).etc("prepare.sh", build).start();
    assert_untouched(
        &ordered_srun(&cluster).ok_saying("layout failed a check: the ranks are not a permutation"),
    );
}
