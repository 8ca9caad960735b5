//! Hostfiles.

use itertools::Itertools;

use super::Hostfile;

/// Each host as a launcher would reach it, with its slots.
fn describe_hosts(text: &str) -> String {
    let file = Hostfile::parse(text).unwrap_or_else(|error| panic!("{text:?}: {error:#}"));
    assert!(file.hosts.iter().eq(file.logins.iter().map(|login| login.rsplit('@').next().unwrap())));
    file.logins.iter().zip(file.slots).map(|(login, slots)| format!("{login}={slots}")).join(" ")
}

#[test]
fn hostfiles_of_every_launcher_are_read() {
    let srun = ["b\na\nb", "b*2\na", "b,a\nb", "b*2,a*1", "b,b,\na # last"];
    let open_mpi = [
        "b slots=2 max_slots=4\na",
        "# job\r\n\r\n b  SLOTS = 2 # big\r\na cpu=1\r\n",
        "head slots=0\nb slots=2\na",
        "b count-max=2 port=2222\na max-cpu=9 count=1",
        "// all\nb slots=2 /* c\nd */\na // or /* e\n# /home/*\nf\n^f",
        "rank 0=b slot=0:0-2\nrank 1=a slot=0,1\nrank 2 = b slot=1:*",
        "rank 1=a slot=0\nrank 2=b slot=1\nrank 0=b slot=0",
    ];
    let hydra =
        ["b:2 binding=user:0+8,1+9\na:1", "b:2 ifhn=b-ib\na:", "b:2 binding=map=0,3\na", "b:2:mlx5_0\na"];
    let deepspeed = ["b slots=2 gpu=h100 spare\na slots=1"];
    let sheets = [
        "b 2\na\t1",
        "b,2\na,1",
        "b,2E+00\na,1.0e+00",
        "host,slots\n\"b\",2\n,\na,1",
        "name,count\nb,2\na,1",
        "Our nodes in May\n\nTasks;Rack;Host name\n2;7;b\n1;;a",
        "box\tranks\nb\t2\na\t1",
        "hostname,rack\nb,r1\na,r2\nb,r1",
        "Cluster report,\n,\nhost,slots\nb,2\na,1",
        "host,slots\nb,2.0\na,1E+00\nTotal,3",
        "b 2\na 1\nTotal: 3",
        "host slots\nb 2\na 1",
        "b 2 all.q@b UNDEFINED\na 1 all.q@a 0,0:0,1",
        "Hosts:\nb\nb\na",
        "NAME\nb\nb\nNAME\na",
    ];
    for text in [&srun[..], &open_mpi, &hydra, &deepspeed, &sheets].concat() {
        assert_eq!(describe_hosts(text), "b=2 a=1", "{text}");
    }
    assert_eq!(describe_hosts("n[1,3]*2,m1\nk1 k2"), "n1=2 n3=2 m1=1 k1=1 k2=1");
    assert_eq!(describe_hosts("10.0.0.1:2\n10.0.0.2\nfd00::1 slots=4"), "10.0.0.1=2 10.0.0.2=1 fd00::1=4");
    assert_eq!(describe_hosts("server\nnode"), "server=1 node=1");
}

#[test]
fn a_hostfiles_users_are_kept() {
    let text = "user1@n1 slots=2\nn2 username=ann\nn3:2 user=bob\nn4\nrank 0=ann@n2 slot=0";
    assert_eq!(describe_hosts(text), "ann@n2=2 user1@n1=2 bob@n3=2 n4=1");
}

#[test]
fn a_hostfile_in_doubt_is_refused_by_its_line_and_word() {
    for (text, cause) in [
        ("n1\nn2 slot=8", "\"slot\" is not a hostfile setting"),
        ("n1\nn2 np=8", "\"np\" is not a hostfile setting"),
        ("n1,8\nn2,#N/A", "#N/A is a spreadsheet's error"),
        ("n1,8\n#REF!,8", "#REF! is a spreadsheet's error"),
        ("n1,8\nn2,", "\"n2,\" has none"),
        ("n1,8\nn2,NULL", "\"n2,NULL\" has none"),
        ("n1\nn2,NULL", "\"NULL\" marks a missing value"),
        ("n1\nNaN", "\"NaN\" marks a missing value"),
        ("host,slots\nn1,\"1,200\"", "\"1,200\" is not a whole number"),
        ("n1\nn2 slots=1,200", "\"200\" is not a setting"),
        ("host,rack\nTotal,r2", "\"Total\" labels a total"),
        ("n1\nTotal", "\"Total\" labels a total"),
        ("box,size\nn1,8", "\"box,size\" has none"),
        ("host,slots\nn1,", "no value in the column \"slots\""),
        ("host,rack\nn1,7", "the column \"rack\" has numbers"),
        ("a\nb c", "\"c\" is neither a count nor a setting"),
        ("a\nn1 rack1", "\"rack1\" is neither"),
        ("a\nb:x", "count \"x\" is not a whole number"),
        ("a\nb slots=-1", "\"-1\""),
        ("a\nb slots=", "not a whole number"),
        ("a\nb:2 slots=4", "two slot counts"),
        ("a\nb 2 big", "unexpected \"big\" after the slot count"),
        ("a\nb\u{fffd}", "save the file as UTF-8"),
        ("a\n2,b", "the number 2 is not a host"),
        ("a\n=3", "not a hostfile setting"),
        ("a\n+n1", "\"+n1\" has a meaning only inside an allocation"),
        ("a\n-oProxyCommand@b", "is not a valid user name"),
        ("ann@a\nbob@a", "a has two users"),
        ("a\n/* b", "has no \"*/\""),
    ] {
        let error = format!("{:#}", Hostfile::parse(text).expect_err(text));
        assert!(error.starts_with("line 2: ") && error.contains(cause), "{text:?}: {error}");
    }
}

#[test]
fn a_first_word_is_a_header_a_title_or_a_host() {
    for title in
        ["Machine", "Servers", "PrivateIpAddress", "\"PrivateDnsName\"", "My cluster nodes", "Node list"]
    {
        assert_eq!(describe_hosts(&format!("{title}\nn1\nn2")), "n1=1 n2=1");
    }
    assert_eq!(describe_hosts("My cluster nodes\nn1 slots=2\nn2 8"), "n1=2 n2=8");
    assert_eq!(describe_hosts("My cluster nodes\nn1 n2 n3"), "n1=1 n2=1 n3=1");
    for word in ["Production", "server"] {
        let error = format!("{:#}", Hostfile::parse(&format!("{word}\nn1\nn2")).unwrap_err());
        assert!(error.starts_with(&format!("line 1: {word:?} may be a title or a host")), "{error}");
    }
    assert_eq!(describe_hosts("Production*1\nn1"), "Production=1 n1=1");
    assert_eq!(describe_hosts("server\nserver\nn1"), "server=2 n1=1");
    assert_eq!(describe_hosts("master\nn1"), "master=1 n1=1");
    assert_eq!(describe_hosts("Server\nClient"), "Server=1 Client=1");
}

#[test]
fn a_table_without_a_header_is_not_read_as_lists_of_hosts() {
    for (text, names) in [
        ("n1,r1\nn2,r2", "r[1-2]"),
        ("n1,east\nn2,east", "east"),
        ("n1,10.0.0.1\nn2,10.0.0.2", "10.0.0.[1-2]"),
        ("n1,n1-ib\nn2,n2-ib", "n1-ib,n2-ib"),
    ] {
        let error = format!("{:#}", Hostfile::parse(text).unwrap_err());
        assert!(error.starts_with(&format!("line 1: {names} may be hosts or a column")), "{error}");
    }
    assert_eq!(describe_hosts("cpu1*1,gpu1*1\ncpu2*1,gpu2*1"), "cpu1=1 gpu1=1 cpu2=1 gpu2=1");
    assert_eq!(describe_hosts("n1,n10\nn2,n10"), "n1=1 n10=2 n2=1");
    assert_eq!(describe_hosts("total slots=2\nsum*2\nn1,rack1n1"), "total=2 sum=2 n1=1 rack1n1=1");
}

#[test]
fn a_header_alone_lists_no_hosts() {
    assert_eq!(Hostfile::parse("host,slots\n").unwrap_err().to_string(), "no hosts are listed");
}
