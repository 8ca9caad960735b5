mod plan;
mod report;
mod submit;
mod versions;

use itertools::Itertools;
use serde_json::{Value, json};
use test_support::Scratch;

const SWEEP: &str = "test_runs/2_nodes_4_cores_tests";
/// N is 14,400 in each of its four cases.
const PLAN: &str = "-n 2 -p 2 -m 829440000B --mem-fraction 1 --nb 100,120,160,200";

/// A planned sweep, with stand-ins for Slurm: sbatch notes its arguments, and squeue prints `queue`.
fn planned() -> Scratch {
    let scratch = Scratch::new();
    scratch
        .write("bin/sbatch", "#!/bin/sh\nprintf '%s\\n' \"$@\" >sbatch.args\necho 7")
        .write("bin/squeue", "#!/bin/sh\ncat queue")
        .write("bin/scontrol", "#!/bin/sh\nexit 1")
        .write("bin/srun", "#!/bin/sh\necho '  --topo-order'")
        .write("bin/xhpl", "#!/bin/sh")
        .write("queue", "");
    scratch.run(&format!("hpl plan {PLAN}")).ok();
    scratch
}

/// Tasks of job 7: their indexes, states and reasons.
fn set_queue(scratch: &Scratch, tasks: &[(u32, &str, &str)]) {
    let script = scratch.path(SWEEP).canonicalize().unwrap().join("hpl.sbatch");
    let line =
        |(index, state, reason): &_| format!("7\t{index}\t{state}\t{reason}\t/\t{}\n", script.display());
    scratch.write(
        "queue",
        tasks.iter().map(line).collect::<String>() + "8\t3\tRUNNING\tNone\t/another\t/another/hpl.sbatch\n",
    );
}

/// What HPL prints of one solve.
fn solve(n: u32, nb: u32, gflops: f64, verdict: &str) -> String {
    format!(
        "T/V N NB P Q Time Gflops\nWR00R2L4 {n} {nb} 2 2 20.00 {gflops:e}\n\
         ||Ax-b||_oo/(eps*(||A||_oo*||x||_oo+||b||_oo)*N)= 4.0e-03 ...... {verdict}\n"
    )
}

/// Leaves a log and its record as the batch script does. `run` is such as `1/ring`.
fn leave_log(scratch: &Scratch, nb: u32, run: &str, output: &str, status: Option<u8>) {
    let index = [100, 120, 160, 200].iter().position(|&size| size == nb).unwrap();
    let record =
        json!({"job": format!("7_{index}"), "nodes": "n[1-2]", "status": status, "unordered": false});
    let stem = format!("{SWEEP}/output/NB{nb}_N14400_P2_Q2.{run}");
    scratch.write(&format!("{stem}.log"), output).write(&format!("{stem}.json"), record.to_string());
}

fn leave_pass(scratch: &Scratch, nb: u32, run: &str, gflops: f64) {
    leave_log(scratch, nb, run, &solve(14400, nb, gflops, "PASSED"), Some(0));
}

/// The given fields of each result in the JSON report, leaving out those that are null.
fn reported(scratch: &Scratch, arguments: &str, fields: &str) -> Vec<String> {
    let json = scratch.run(&format!("hpl report --format json {arguments}")).ok();
    let report: Value = serde_json::from_str(&json).unwrap();
    let row = |result: &Value| {
        let values =
            fields.split(' ').map(|field| result.get(field).unwrap()).filter(|value| !value.is_null());
        values.map(|value| value.as_str().map_or(value.to_string(), str::to_owned)).join(" ")
    };
    report["results"].as_array().unwrap().iter().map(row).collect()
}
