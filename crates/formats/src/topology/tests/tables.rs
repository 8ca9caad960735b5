//! Tables of hosts and switches.

use itertools::Itertools;
use test_support::manual;
use topo_order_core::text::decode;

use super::{assert_reads, assert_refused, notes};

const TREE: &str = "top(a(n[1,3]) b(n[2,4]))";
const RACKS: &str = "a(n[1-3]) b(n[4-6])";

#[test]
fn every_saved_form_gives_the_same_tree() {
    for table in [
        "n1,a,top\nn2,b,top\nn3,a,top\nn4,b,top",
        "My cluster nodes\nn[1,3] a top\nn[2,4] b top",
        "n1 a top\nn2  b top # spare\nn3 a top\nn4 b top",
        "Racks of hall 2\nhost   leaf spine\nn[1,3] a    top\nn[2,4] b    top",
        "Racks of hall 2\r\n\r\nHost name;Note;Leaf;Spine\r\nn1;;a;top;\r\n;;\r\n\"n2\"; ;\"b\";top\r\n# spare\r\nn3;;A;TOP\r\nn4;;b ;top",
        "host,note,leaf,spine\nn[1,3],\"two\nlines\",a,top\nn[2,4],,b,top\nExported on Monday",
        "n[1,3]\ta\ttop\nn2,n4\tb\ttop",
        "n1,a,top\nn2,b,top\nn3,a\nn4,b",
        "n1,a\nn3,a\nn2,b\nn4,b\na,top\nb,top",
        "zone,rack,instance_id\ntop,a,n1\ntop,b,n2\ntop,a,n3\ntop,b,n4",
        "# spine leaf host\ntop,a,n1\ntop,b,n2\ntop,a,n3\ntop,b,n4",
        "host,leaf,spine\nn[1,3],a,top\nn[2, 4],b,top",
        "Racks, hall 2\nn1,a,top\nn2,b,top\nn3,a,top\nn4,b,top",
        "ann@head1:~$ cat racks\nn[1,3],a,top\nn[2,4],b,top\nann@head1:~$",
        "Exported,2026-01-01\nServer,ToR,Pod\nn1,a,top\nn2,b,top\nn3,a,top\nn4,b,top",
        "| node | leaf | spine |\n|---|---|---|\n| n[1,3] | a | top |\n| n[2,4] | b | top |",
        "host,model,leaf,owner,spine\nn1,x,a,ann,top\nn2,x,b,bob,top\nn3,y,a,bob,top\nn4,y,b,ann,top",
        ",host,leaf,spine\n0,n1,a,top\n1,n2,b,top\n2,n3,a,top\n3,n4,b,top",
    ] {
        assert_reads(table, TREE);
    }
}

#[test]
fn named_columns_may_come_in_any_order() {
    let create_row = |host: usize| {
        let (leaf, port) = (host % 4, host / 4);
        let levels = [format!("n{host}"), format!("l{leaf}"), format!("s{}", leaf % 2), "top".into()];
        [&levels[..], &[format!("{port}")]].concat()
    };
    let header = ["InstanceId", "Layer3", "Layer2", "Layer1", "Port"].map(str::to_owned).to_vec();
    let rows = [header].into_iter().chain((0..8).map(create_row)).collect_vec();
    for order in (0..5).permutations(5) {
        let table = rows.iter().map(|row| order.iter().map(|&column| &row[column]).join(", ")).join("\n");
        assert_reads(&table, "top(s0(l0(n[0,4]) l2(n[2,6])) s1(l1(n[1,5]) l3(n[3,7])))");
    }
}

#[test]
fn a_table_without_a_header_must_have_the_positional_form() {
    assert_reads("n1,a\nn2,b", "a(n1) b(n2)");
    for table in [
        "n1,top,a\nn2,top,b\nn3,top,a\nn4,top,b",
        "top,a,n1\ntop,b,n2\ntop,a,n3\ntop,b,n4",
        "a,n1\nb,n2\na,n3\nb,n4",
        "a\tn[1,3]\nb\tn[2,4]",
        "n1,a,SN1\nn2,b,SN2\nn3,a,SN3\nn4,b,SN4",
        "1,n1,a\n2,n2,b\n3,n3,a",
        "10.0.0.1,n1,a\n10.0.0.2,n2,b\n10.0.0.3,n3,a",
        "n1,10.0.0.1\nn2,10.0.0.2",
        "Knoten;Schrank\nn[1-3];a\nn[4-6];b",
    ] {
        assert_refused(table, "add a header that names each column");
    }
}

/// Six hosts in two racks, and a third column.
fn create_racks(header: &str) -> String {
    let create_row = |host| format!("n{host},{},x{}", if host < 4 { "a" } else { "b" }, host / 4);
    format!("{header}\n{}", (1..=6).map(create_row).join("\n"))
}

#[test]
fn only_names_decide_the_role_of_a_column() {
    for (header, ignored) in [
        ("node,leaf,leaf_port", "leaf_port"),
        ("host,rack,accelerator", "accelerator"),
        ("Name,Rack No,deviceType", "deviceType"),
        ("host,ib_switch,GroupName", "GroupName"),
        ("host,location,gpu_type", "gpu_type"),
        ("hostname,switch_guid,InstanceId", "InstanceId"),
    ] {
        assert_reads(&create_racks(header), RACKS);
        assert!(notes(&create_racks(header)).starts_with(&format!("ignored the columns {ignored:?};")));
    }
    assert_reads(&create_racks("host,rack,level"), "x0(a(n[1-3])) x1(b(n[4-6]))");
    assert_reads("ID,Name,Rack\n1,n1,a\n2,n2,a", "a(n[1-2])");
    assert_reads("Rack,Knoten\na,n1\na,n2", "a(n[1-2])");
    for (header, cause) in [
        (
            "host,location,accelerator",
            r#"none of the columns "host", "location", "accelerator" names a level"#,
        ),
        ("host,serial,asset", "names a level"),
        ("Knoten,rack,sticker", "is named host or node"),
        ("Node,rack,Node Name", r#"the columns "Node", "Node Name" have the same role"#),
    ] {
        assert_refused(&create_racks(header), cause);
    }
}

#[test]
fn no_host_is_lost_or_invented() {
    for table in [
        "host rack\nn[1-3] a\nn[4-6] b",
        "switch,nodes\na,n1,n2,n3\nb,n4,n5,n6",
        "Hall 2\nnodes,switch\nn1,n2,n3,a\nn[4-5],n6,b",
        "host,rack\nn[1-2],a\nRack,Note,Node\na,new,n3\nb,,n4\nhost,rack\nn[5-6],b",
        "Computer,Location\nn[1-3],a\nComputer,Location\nn[4-6],b",
        "rack,host\na,n[1-3]\nSubtotal,3\nb,n[4-6]\nGrand Total,6",
        &"host,rack\nn[1-3],a\nn[4-6],b\n".repeat(100),
    ] {
        assert_reads(table, RACKS);
    }
    assert_reads("host,role,rack\nann,server,edge\nnode,vm2,edge2", "edge(ann) edge2(node)");
    assert_eq!(notes("n1,a\nn2,#N/A\nn3,a"), "rows without a switch left out: 1, from line 2");
}

#[test]
fn a_name_may_be_reused_or_have_two_parents() {
    assert_reads("host,rack,row\nn1,1,1\nn2,1,2\nn3,2,1\nn4,1,1", "1(1/1(n[1,4]) 1/2(n3)) 2(2/1(n2))");
    assert_reads("n1,a,s1\nn1,a,s2\nn2,a,s1\nn2,a,s2", "s1(a(n[1-2])) s2(a(n[1-2]))");
    let expected = "east(east/rack1(gpu[01-16]) rack2(gpu17)) west(west/rack1(gpu18))";
    let table = manual::blocks("docs/topology.md", "Tables").remove(0);
    assert_reads(&table, expected);
    let rows = table.lines().map(|line| line.split(',').collect_vec());
    assert_reads(&rows.map(|row| [row[0], row[2], row[1]].join(",")).join("\n"), expected);
    assert_refused(&table.replace("rack,row", "level1,level2"), "form no tree in any order");
}

#[test]
fn errors_name_the_line() {
    for (table, cause) in [
        ("n1,a,top\nn2,,top\nn3,a,top", "line 2: column 2 is empty"),
        ("host,rack\n", "no rows below the header in line 1"),
        ("n1,a\nn[2,b", "line 2: hostlist"),
        ("n 1,a\nn2,a", "line 1: \"n 1\" is not a host's name"),
        ("n1!,b\nn2,a\nn3,a", "line 1: \"n1!\" is not a host's name"),
        ("n1;b\nn2,a\nn3,a", "line 1: \"n1;b\" is not a host's name"),
        ("switch,nodes\na,n1,gpu1", "line 2: \"a,n1,gpu1\" has more cells than the header"),
        ("host,rack\nn1,a\nhost,row\nn2,b", "line 3: the header has the levels row"),
        ("n1,a\nn2,a\nrack,host\nb,n3", "line 3: \"rack,host\" is a header"),
        ("host,rack\nn1,a\nTotal,a", "line 3: \"Total\" is not a host's name"),
        ("host,rack\n\nn2,#REF!", "line 3: #REF! in column 2"),
        ("host,rack\nn1,a\n#VALUE!,a", "line 3: #VALUE! in column 1"),
        ("host,rack,note\nn1,a,\"open\nn2,b,", "line 2: a quoted cell has no closing quote"),
        ("INSTANCES\tus-west-2a\ti-1\tp5\nNETWORKNODES\tnn-1", "--output json"),
    ] {
        assert_refused(table, cause);
    }
}

#[test]
fn undecodable_bytes_are_an_error_only_in_a_name() {
    let cp1251_racks = decode(b"host,rack\nn1,\xd1\xf2\xe0\nn2,\xd1\xf2\xe1");
    assert_refused(&cp1251_racks, "line 2: the name");
    assert_refused(&cp1251_racks, "save the file as UTF-8");
    assert_refused(&decode(b"SwitchName=\xe0 Nodes=n1"), "line 1: the name");
    assert_reads(&decode(b"host,rack,note\nn1,a,caf\xe9"), "a(n1)");
}

#[test]
fn xnames_give_the_levels_of_a_table_that_names_none() {
    let rows = "x1c0s0b0n0,n1,1,Compute\nx1c1s0b0n0,n2,2,Compute\nx1c0s0b0n1,n3,3,Compute";
    assert_reads(&format!("xname,Aliases,NID,Role\n{rows}"), "x1(x1c0(n[1,3]) x1c1(n2))");
    assert_reads(&format!("xname,host,NID,checked\n{rows}"), "x1(x1c0(n[1,3]) x1c1(n2))");
    assert_reads(&format!("xname,host,NID,leaf\n{rows}"), "Compute(n[1-3])");
}
