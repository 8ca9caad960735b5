//! Hostlists against Slurm's own.

use itertools::Itertools;
use test_support::cluster::{Cluster, release};
use topo_order_core::hostlist::Hosts;

fn expression(random: &mut fastrand::Rng) -> String {
    let span = |random: &mut fastrand::Rng| {
        let (low, width) = (random.choice([0, 7, 97, 998]).unwrap() + random.u32(..3), random.usize(1..5));
        if random.bool() {
            format!("{low:0width$}")
        } else {
            format!("{low:0width$}-{}", low + random.u32(..4))
        }
    };
    let mut expression = String::new();
    for _ in 0..random.usize(1..5) {
        for _ in 0..random.usize(..4) {
            expression += random.choice(["n", "gpu-", "r1n", "a.b", "n0"]).unwrap();
            expression += &format!("[{}]", (0..random.usize(1..3)).map(|_| span(random)).join(","));
        }
        if !expression.ends_with(']') || release() >= (23, 11) && random.bool() {
            expression += random.choice(["login", "n7", "n08", "-ib.lan"]).unwrap();
        }
        expression.push(random.choice([',', ' ']).unwrap());
    }
    format!("x,{expression}")
}

#[test]
fn slurm_expands_expressions_and_their_folds_as_we_do() {
    let cluster =
        Cluster::setup().controller_only("n1").etc("topology.conf", "SwitchName=s Nodes=n1").start();
    let mut random = fastrand::Rng::with_seed(1);
    let expressions =
        (0..150).map(|_| expression(&mut random)).chain(["n[1-60000],n[60001-70000]".into()]).collect_vec();
    let ours = expressions.iter().map(|expression| expression.parse::<Hosts>().unwrap()).collect_vec();
    let both = expressions.iter().zip(&ours).map(|(expression, hosts)| format!("{expression}\n{hosts}\n"));
    cluster.write("expressions", &both.collect::<String>());
    let output = cluster
        .sh("while read -r line; do scontrol show hostnames \"$line\"; echo ==; done <expressions")
        .ok();
    let answers = output.split_terminator("==\n").tuples();
    for ((expression, hosts), (expanded, refolded)) in expressions.iter().zip(&ours).zip_eq(answers) {
        assert_eq!(expanded, hosts.lines(), "{expression}");
        assert_eq!(refolded, hosts.lines(), "{hosts}");
    }
}
