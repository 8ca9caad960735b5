//! Xnames and Oracle's metadata, as they come from many hosts.

use super::{assert_reads, assert_refused, notes};

#[test]
fn xnames_beside_the_nodes_names() {
    let dashes = "---------------";
    for line in [
        "HOST: XNAME".to_owned(),
        "HOST,XNAME".to_owned(),
        "XNAME Ready HOST".to_owned(),
        "\"XNAME\";\"HOST\"".to_owned(),
        "10.100.0.1\tXNAME HOST HOST-hsn0 # compute".to_owned(),
        format!("{dashes}\nHOST\n{dashes}\nXNAME"),
    ] {
        let nodes = [
            ("n1", "x1000c0s0b0n0"),
            ("n2", "x1000c1s0b0n0"),
            ("n3", "X1000C0S7B1N1"),
            ("n4", "x1001c0s0b0n0"),
        ];
        let text = nodes.map(|(host, xname)| line.replace("HOST", host).replace("XNAME", xname)).join("\n");
        assert_reads(&format!("node,xname\n{text}"), "x1000(x1000c0(n[1,3]) x1000c1(n2)) x1001(x1001c0(n4))");
    }
}

#[test]
fn xnames_as_the_nodes_names() {
    let expected = "x9(x9c0(x9c0s1b0n[0-1]) x9c2(x9c2s1b0n[0-1]))";
    assert_reads("x9c[0,2]s1b0n[0-1]", expected);
    assert_reads("x9c0s1b0n[0-1],x9c2s1b0n0\nx9c2s1b0n1.hsn.example.org", expected);
    assert_reads("x9c0s1b0n0,a\nx9c2s1b0n0,a\nx9c0s1b0n1,b", "a(x9c0s1b0n0,x9c2s1b0n0) b(x9c0s1b0n1)");
}

#[test]
fn what_is_no_xname_is_named() {
    assert_refused("n1: x1c0s0b0n0\nn2: x1c0s0b0", "line 2: expected a node's xname");
    assert_refused("n1: x1c0s0b0n0\nn1: x1c1s0b0n0", "n1 is listed below two different switches");
    assert_refused("n[1-2]: x1c0s0b0n0", "2 hosts have 1 xnames");
    assert_eq!(
        notes("n1: x1c0s0b0n0\nn2: cat: no such file"),
        "lines without an xname left out: 1, from line 2"
    );
}

#[test]
fn oracles_metadata_may_be_shared_or_missing() {
    let text = "pdsh@head: n9: ssh exited with exit code 255\nn[1,3]: {\"customerLocalBlock\": \"a\"}\n\
                n2: Welcome\nn2: {\"rackId\": \"b\"}\nn4: curl: (22) 404\nn5: {\"rackId\": null}";
    assert_reads(text, "a(n[1,3]) b(n2)");
    assert_eq!(
        notes(text),
        "left out for lack of a customerLocalBlock or a rackId: n5\nleft out: n4 printed \"curl: (22) 404\""
    );
    assert_refused("{\"rackId\": \"b\"}", "line 1: the line has no HOST: prefix");
    assert_refused("0: {\"rackId\": \"b\"}", "expected a host's name before the colon");
}
