//! A step's files, variables and recorder inside Apptainer, whatever its options.

use test_support::cluster::{Cluster, PLUGIN};
use test_support::{by_rank, nodes_by_rank};

use crate::{run_as_user, start_cluster};

/// `rootfs` is a plain root file system, and `image` is built from it with a `PYTHONPATH` of its own.
/// Both get the node's programs from the user's own mount.
const BUILD_IMAGES: &str = r#"
mkdir -p rootfs/{usr,etc/alternatives,tmp,var/tmp,proc,sys,dev} "rootfs$PWD"
ln -s usr/{bin,lib,lib64} rootfs
cp /etc/{passwd,group,hosts} rootfs/etc
touch rootfs/etc/{localtime,resolv.conf}
printf 'Bootstrap: localimage\nFrom: rootfs\n%%environment\nexport PYTHONPATH=/image\n' >image.def
apptainer --quiet build --sandbox image image.def
"#;
const USER_MOUNT: &str = "APPTAINER_BIND=/opt:/usr";

fn start_with_images() -> Cluster {
    let cluster = start_cluster();
    run_as_user(&cluster, BUILD_IMAGES).ok();
    cluster
}

#[test]
fn files_and_python_path_are_available_under_every_option() {
    let cluster = start_with_images();
    let command = r#"/bin/sh -c 'echo $(cat $TOPO_ORDER_DIR/hosts) $TOPO_ORDER_NODE_RANK "${PYTHONPATH%:*}" $APPTAINER_BIND
        test -s "${PYTHONPATH##*:}"'"#;
    for (variables, arguments, expected_python_path) in [
        (USER_MOUNT, "image", "/image"),
        (USER_MOUNT, "--containall image", "/image"),
        (USER_MOUNT, "--writable --contain image", "/image"),
        (USER_MOUNT, "--env PYTHONPATH=/option image", "/option"),
        (USER_MOUNT, "--env PYTHONPATH=/option rootfs", "/option"),
        ("PYTHONPATH=/job SINGULARITY_BIND=/opt:/usr APPTAINER_SILENT=1", "rootfs", "/job"),
        ("APPTAINER_MOUNT=type=bind,src=/opt,dst=/usr", "image", "/image"),
        ("SINGULARITY_MOUNT=type=bind,src=/opt,dst=/usr APPTAINER_SILENT=1", "image", "/image"),
    ] {
        let script = format!("{variables} srun -w n02 --topo-order apptainer exec {arguments} {command}");
        let output = run_as_user(&cluster, &script).ok_in_silence();
        assert_eq!(output, format!("n02 0 {expected_python_path} /usr\n"), "{script}");
    }
}

#[test]
fn the_site_default_adds_no_mount_to_a_writable_root_file_system() {
    let cluster = start_with_images();
    let script = format!(
        r#"{USER_MOUNT} srun -w n02 apptainer --silent exec --writable rootfs \
          /bin/sh -c 'cat $TOPO_ORDER_DIR/hosts; test -s "${{PYTHONPATH##*:}}"'"#
    );
    for arguments in ["default=on", "default=on pattern=auto"] {
        cluster.sh(&format!("echo 'required {PLUGIN} {arguments}' >/etc/slurm/plugstack.conf")).ok();
        assert_eq!(run_as_user(&cluster, &script).ok_in_silence(), "n02\n", "{arguments}");
    }
}

#[test]
fn a_job_that_a_task_submits_gets_no_stale_mount() {
    let cluster = start_with_images();
    let script = format!(
        r#"export {USER_MOUNT} PYTHONPATH=/job
        srun -w n01 --topo-order sbatch --wait --quiet -w n02 --no-topo-order -o job.out \
          --wrap 'echo $PYTHONPATH; apptainer exec image /bin/echo started' || cat job.out"#
    );
    run_as_user(&cluster, &script).ok_in_silence();
    assert_eq!(cluster.read("job.out"), "/job\nstarted\n");
}

#[test]
fn auto_records_inside_a_container() {
    let cluster = start_with_images();
    let mpi_option = cluster.compile_for_srun("record-pairs");
    // The store is outside the container's default mounts. PMIx has its socket in Slurm's spool directory.
    let script = format!(
        "export {USER_MOUNT},/run/spool,record-pairs:/pairs TOPO_ORDER_STORE=$PWD/new/store
        srun -Q -N4 {mpi_option} --topo-pattern=auto apptainer exec --no-mount home,cwd --pwd / image /pairs 2"
    );
    let run_pairs = || run_as_user(&cluster, &script).ok_in_silence();
    run_pairs();
    assert!(cluster.sh("find new/store -type f").ok().lines().count() > 0);
    // Ranks 0 and 2, and 1 and 3, exchange data. Odd and even nodes are on different leaves.
    let output = run_pairs();
    let is_odd: Vec<_> = by_rank(&output).iter().map(|words| words[0].ends_with(['1', '3'])).collect();
    assert!(is_odd[0] == is_odd[2] && is_odd[1] == is_odd[3], "{}", nodes_by_rank(&output));
}

#[test]
fn the_recorder_stays_out_of_an_image_that_cannot_load_it() {
    let cluster = start_with_images();
    // Without /bin/sh, the test of whether the recorder loads fails.
    let script = format!(
        "export {USER_MOUNT} LD_PRELOAD=libm.so.6
        srun -N1 --topo-pattern=auto apptainer exec image /usr/bin/printenv LD_PRELOAD
        rm image/bin
        srun -N1 --topo-pattern=auto apptainer exec image /usr/bin/printenv LD_PRELOAD"
    );
    let outcome = run_as_user(&cluster, &script);
    assert!(!outcome.stderr.contains("ld.so"), "{outcome:#?}");
    let output = outcome.ok();
    let preloads: Vec<_> = output.lines().map(|line| line.contains("libtopo_order_record.so")).collect();
    assert_eq!(preloads, [true, false], "{output}");
    assert!(output.lines().all(|line| line.starts_with("libm.so.6")), "{output}");
}
