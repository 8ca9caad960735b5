//! An unchanged c10d line follows the plan, and its workers are bound.

use test_support::{by_rank, manual, nodes_by_rank};

use crate::{run_as_user, start_cluster};

#[test]
fn c10d_follows_the_plan_and_each_worker_is_bound() {
    let cluster = start_cluster();
    let output = run_as_user(
        &cluster,
        "PYTHONPATH=/own srun -N4 -c2 --topo-bind torchrun --nnodes=4 --nproc-per-node=2 --rdzv-backend=c10d \\
           --rdzv-endpoint=n02 --no-python torchrun-worker AFFINITY OMP_NUM_THREADS MASTER_ADDR PYTHONPATH",
    );
    assert!(output.notes().is_empty(), "{output:#?}");
    let output = output.ok();
    assert_eq!(nodes_by_rank(&output), "n01 n01 n03 n03 n02 n02 n04 n04");
    for workers in by_rank(&output).chunks(2) {
        assert_ne!(workers[0][1], workers[1][1], "{output}");
        for words in workers {
            assert!(words[1].parse::<u32>().is_ok() && words[4].starts_with("/own:"), "{output}");
            assert_eq!(words[2..4], ["1", "n01"], "{output}");
        }
    }
}

#[test]
fn c10d_trains_in_plan_order_inside_apptainer() {
    let cluster = start_cluster();
    cluster.write("train.py", include_str!("../frameworks/train.py"));
    let script = manual::script("docs/containers.md", "Apptainer");
    manual::log_execution(&script);
    cluster.write("job.sh", &script.replace("pytorch.sif", "/mnt"));
    let outcome = run_as_user(&cluster, "sbatch --wait --quiet -o job.out job.sh || cat job.out >&2");
    let workers = std::fs::read_to_string(cluster.path("workers")).unwrap_or_else(|_| panic!("{outcome:#?}"));
    assert_eq!(nodes_by_rank(&workers), "n01 n03 n02 n04");
    // The mean of the four ranks.
    assert!(by_rank(&workers).iter().all(|words| words[1] == "1.5"), "{workers}");
}
