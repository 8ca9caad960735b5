//! Large inputs are read or refused with the limit, and never exhaust the memory.

use std::process::Command;

use itertools::Itertools;
use test_support::{Outcome, Scratch, get_artifact};

const TWO_GIB: u64 = 2 << 20;

/// Runs the command under `ulimit -v kibibytes`, beside a file named `input`.
fn run_with_limit(kibibytes: u64, arguments: &str, input: &str) -> Outcome {
    let scratch = Scratch::new();
    scratch.write("input", input);
    let mut shell = Command::new("sh");
    shell.arg("-c").arg(format!("ulimit -v {kibibytes} && exec \"$0\" {arguments}"));
    shell.arg(get_artifact("topo-order")).current_dir(scratch.path("")).env_clear();
    Outcome::of(shell.env("SLURM_CONF", "/dev/null"), b"")
}

#[test]
fn a_dense_matrix_is_refused_before_it_exhausts_the_address_space() {
    let matrix = ("1,".repeat(6475) + "1\n").repeat(6476);
    run_with_limit(TWO_GIB, "traffic input", &matrix).fails_with("pairs of ranks for this address space");
}

#[test]
fn a_line_of_100_mb_is_refused_by_every_reader() {
    let line = "1,".repeat(50_000_000);
    run_with_limit(TWO_GIB, "traffic input", &line).fails_with("limit of 2000000 cells in a row");
    run_with_limit(TWO_GIB, "plan --nodelist n1 --topology input", &line).fails_with("cells in a row");
    run_with_limit(TWO_GIB, "plan --topology flat --hostfile input", &line).fails_with("line 1: ");
}

#[test]
fn too_many_links_are_refused_before_any_hostlist_is_expanded() {
    let create_hostlist = |index| format!("{}{index}-[1-2000000]", "n".repeat(20));
    let conf = (0..9).map(|index| format!("SwitchName=s{index} Nodes={}\n", create_hostlist(index))).join("");
    let table = (0..9).map(|index| format!("{},s{index}\n", create_hostlist(index))).join("");
    for input in [conf, table] {
        run_with_limit(TWO_GIB / 16, "plan --nodelist n1 --topology input", &input)
            .fails_with("line 9: more than 16000000 links");
    }
}
