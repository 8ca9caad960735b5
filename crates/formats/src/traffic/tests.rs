//! The files that hold a traffic matrix.

use itertools::{Itertools, iproduct};
use proptest::prelude::*;
use test_support::{Scratch, public_data, seeded};
use topo_order_core::hostlist::Hosts;
use topo_order_core::placement::{Pattern, Plan, Request, place_ranks};
use topo_order_core::topology::{Start, Tree};
use topo_order_core::traffic::Traffic;

use crate::load_pattern;
use crate::traffic::parse_traffic;
use crate::traffic::read_traffic;

const FLOWS: [(u32, u32, u64); 3] = [(0, 1, 5), (1, 2, 1200), (2, 0, 70)];
const COORDINATE: &str = "%%MatrixMarket matrix coordinate integer general\n";

fn flows(traffic: &Traffic) -> Vec<(u32, u32, u64)> {
    traffic.flows().iter().copied().sorted().collect()
}

/// What Open MPI writes for a rank of `ranks` that sends 100 bytes to the next.
fn profile(rank: usize, ranks: usize) -> String {
    let next = (rank + 1) % ranks;
    format!(
        "# POINT TO POINT\nE\t{rank}\t{next}\t90 bytes\t3 msgs sent\t0,1,2\nI\t{rank}\t{next}\t7 bytes\t1 msgs sent\n\
         # OSC\nS\t{rank}\t{next}\t2 bytes\t1 msgs sent\nR\t{rank}\t{next}\t1 bytes\t1 msgs sent\n\
         # COLLECTIVES\nC\t{rank}\t{next}\t7 bytes\t1 msgs sent\nD\tMPI_COMM_WORLD\tprocs: {}\nA2A\t{rank}\t7 bytes\t1 msgs sent\n",
        (0..ranks).join(",")
    )
}

#[test]
fn every_form_of_a_matrix_reads_the_same() {
    for text in [
        &format!("{COORDINATE}% bytes\n3 3 5\n1 2 5\n2 3 1200\n3 1 70\n2 2 9\n1 3 0\n"),
        "warning: stray\r\n%%matrixmarket Matrix Coordinate Real General\r\n\r\n 3 3 3\r\n1 2 5.0\r\n2\t3 1.2e3\r\n3 1 70",
        "%%MatrixMarket matrix array integer general\n3 3\n0\n0\n70\n5\n0\n0\n0\n1200\n0\n",
        "0 5 0\n0 0 1200\n70 0 0\n",
        "# bytes\n  0.0e0   5   0\n\n  0   0   1.2e+03\n 70   0   0\n",
        "0,5,0\r0,0,1200\r70,0,0\r",
        "0, 5, 0,\n0, 0, 1200,\n70, 0, 0,\n,,,\n",
        ",5,\n,,1200\n70,,\n",
        "\t5\t\n\t\t1200\n70\t\t\n",
        "Run of 3 May\n\n\"0\";\"5\";\"0\"\n0;0;1200\n70;0;0\n",
        "0;5,0;0\n0;0;1,2e3\n70;0;0\n",
        "a\tb\tc\n0\t5\t0\n0\t0\t1200\n70\t0\t0\n",
        "0,1,2\n0,5,0\n0,0,1200\n70,0,0\n",
        ",0,1,2\n0,0,5,0\n1,0,0,1200\n2,70,0,0\n",
        "0,0,5,0\n1,0,0,1200\n2,70,0,0\n",
        "from/to,1,2,3\n1,0,5,0\n2,0,0,1200\n3,70,0,0\n",
        ",r0,r1,r2\nr0,0,5,0\nr1,0,0,1200\nr2,70,0,0\n",
        "   0  1  2\n0  0  5  0\n1  0  0  1200\n2  70 0  0\n",
    ] {
        let traffic = parse_traffic(&topo_order_core::text::decode(text.as_bytes()))
            .unwrap_or_else(|error| panic!("{text:?}: {error:#}"));
        assert_eq!((traffic.ranks(), flows(&traffic)), (3, FLOWS.into()), "{text:?}");
    }
}

/// Twelve ranks, so that their labels sort otherwise as text. No two amounts are alike.
fn bytes(from: usize, to: usize) -> usize {
    if from == to { 0 } else { 100 * from + to + 20 }
}

fn twelve(is_kept: impl Fn(usize, usize) -> bool) -> Traffic {
    let pairs = iproduct!(0..12, 0..12).filter(|&(from, to)| is_kept(from, to));
    Traffic::new(12, pairs.map(|(from, to)| (from as u32, to as u32, bytes(from, to) as u64)).collect())
        .unwrap()
}

#[track_caller]
fn assert_reads(text: &str, expected: &Traffic) {
    let traffic = parse_traffic(text).unwrap_or_else(|error| panic!("{text}\n{error:#}"));
    assert_eq!(&traffic, expected, "\n{text}");
}

#[test]
fn labels_decide_for_rows_and_columns() {
    let (rising, falling) = ((0..12).collect_vec(), (0..12).rev().collect_vec());
    let as_text = (0..12).sorted_by_key(usize::to_string).collect_vec();
    let names: [fn(usize) -> String; 7] = [
        |rank| format!("rank{rank}"),
        |rank| format!("{rank}"),
        |rank| format!("{}", rank + 1),
        |rank| format!("\"Rank {}\"", rank + 1),
        |rank| format!("P{rank:03}"),
        |rank| format!("{rank}.0"),
        |rank| format!("n{:02}:{rank}", rank / 4),
    ];
    let orders = [(&as_text, &as_text), (&as_text, &rising), (&rising, &as_text), (&falling, &as_text)];
    for (name, (rows, columns), corner, separator) in
        iproduct!(names, orders, ["", "from/to"], [",", ";", "\t"])
    {
        let header = columns.iter().map(|&to| name(to)).join(separator);
        let cells = |from| columns.iter().map(|&to| bytes(from, to)).join(separator);
        let body = rows.iter().map(|&from| format!("{}{separator}{}\n", name(from), cells(from))).join("");
        assert_reads(&format!("{corner}{separator}{header}\n{body}"), &twelve(|_, _| true));
    }
}

#[test]
fn labels_on_one_side_serve_for_both() {
    let order = (0..12).sorted_by_key(usize::to_string).collect_vec();
    let cells = |from| order.iter().map(|&to| bytes(from, to)).join(",");
    let above = order.iter().map(|rank| format!("rank{rank}")).join(",");
    let all = twelve(|_, _| true);
    assert_reads(&format!("{above}\n{}", order.iter().map(|&from| cells(from)).join("\n")), &all);
    assert_reads(&order.iter().map(|&from| format!("rank{from},{}", cells(from))).join("\n"), &all);
}

#[test]
fn rows_and_columns_may_count_from_different_numbers() {
    let (rising, as_text) = ((0..12).collect_vec(), (0..12).sorted_by_key(usize::to_string).collect_vec());
    for (first_row, name, order) in iproduct!([0, 1], ["rank", "V"], [rising, as_text]) {
        let header = order.iter().map(|rank| format!("{name}{}", rank + 1 - first_row)).join(",");
        let cells = |from| order.iter().map(|&to| bytes(from, to)).join(",");
        let body =
            order.iter().zip(first_row..).map(|(&from, row)| format!("{row},{}\n", cells(from))).join("");
        assert_reads(&format!(",{header}\n{body}"), &twelve(|_, _| true));
    }
    let two = Traffic::new(2, vec![(0, 1, 5), (1, 0, 7)]).unwrap();
    assert_reads(",0,1\nrank1,0,5\nrank2,7,0", &two);
    // A triangle without its empty row and column has such labels too.
    for name in ["rank", "r"] {
        let header = (1..12).map(|to| format!("{name}{to}")).join(",");
        let cells = |from| (1..12).map(|to| if from < to { bytes(from, to) } else { 0 }).join(",");
        let body = (0..11).map(|from| format!("{name}{from},{}\n", cells(from))).join("");
        assert_reads(&format!(",{header}\n{body}"), &twelve(|from, to| from < to));
    }
}

#[test]
fn names_match_columns_to_rows_and_totals_are_left_out() {
    let expected = Traffic::new(3, FLOWS.into()).unwrap();
    assert_reads(",cow,ant,bee\nant,0,0,5\nbee,1200,0,0\ncow,0,70,0", &expected);
    assert_reads(
        ",r0,r1,r2,Total\nr0,0,5,0,5\nr1,0,0,1200,1200\nr2,70,0,0,70\nTotal,70,5,1200,1275",
        &expected,
    );
}

#[test]
fn a_triangle_is_read_with_or_without_its_empty_row() {
    let (upper, lower) = (twelve(|from, to| from < to), twelve(|from, to| from > to));
    for (separator, blank) in [(",", ""), ("\t", ""), (";", "-"), (" ", "0")] {
        let row = |from: usize, is_upper: bool| {
            let cell = |to| {
                if to != from && (to > from) == is_upper { bytes(from, to).to_string() } else { blank.into() }
            };
            (0..12).map(cell).join(separator) + "\n"
        };
        assert_reads(&(0..12).map(|from| row(from, true)).join(""), &upper);
        assert_reads(&(0..11).map(|from| row(from, true)).join(""), &upper);
        assert_reads(&(0..12).map(|from| row(from, false)).join(""), &lower);
        let header = (0..12).map(|rank| format!("r{rank}")).join(separator);
        let labelled = (0..12).map(|from| format!("r{from}{separator}{}", row(from, true))).join("");
        assert_reads(&format!("{separator}{header}\n{labelled}"), &upper);
    }
    // Rows that leave out their empty cells, with the diagonal and without.
    for (skip, separator) in iproduct!([0, 1], [",", " "]) {
        let above = |from| (from + skip..12).map(|to| bytes(from, to)).join(separator);
        let below = |from| (0..from + 1 - skip).map(|to| bytes(from, to)).join(separator);
        assert_reads(&(0..12).map(above).join("\n"), &upper);
        assert_reads(&(0..12).map(below).join("\n"), &lower);
    }
}

#[test]
fn labelled_rows_and_columns_of_silent_ranks_may_be_left_out() {
    assert_reads(",r0,r1,r2\nr1,5,0,0\nr2,0,7,0", &Traffic::new(3, vec![(1, 0, 5), (2, 1, 7)]).unwrap());
    assert_reads(",r0,r1\nr0,0,5\nr1,0,0\nr2,7,0", &Traffic::new(3, vec![(0, 1, 5), (2, 0, 7)]).unwrap());
}

#[test]
fn a_silent_rank_keeps_its_row() {
    for silent in [0, 5, 11] {
        let cell =
            |from, to| if from == silent || from == to { String::new() } else { bytes(from, to).to_string() };
        let text = (0..12).map(|from| (0..12).map(|to| cell(from, to)).join(",")).join("\n");
        assert_reads(&text, &twelve(|from, _| from != silent));
    }
}

#[test]
fn every_form_of_a_list_reads_the_same() {
    type Row = fn(usize, usize, usize) -> String;
    let forms: [(&str, Row); 22] = [
        ("SrcRank,DstRank,TotalBytes,Count\n", |from, to, bytes| format!("{from},{to},{bytes},2")),
        ("src,dst,count,avg_bytes,totalbytes\n", |from, to, bytes| format!("{from},{to},2,8,{bytes}")),
        ("src,dst,min_bytes,max_bytes,bytes_sent\n", |from, to, bytes| format!("{from},{to},1,8,{bytes}")),
        ("rank,peer,recv_bytes,sent_bytes\n", |from, to, bytes| format!("{from},{to},9,{bytes}")),
        ("rank,peer,recv_bytes\n", |from, to, bytes| format!("{to},{from},{bytes}")),
        ("source target bytes\n", |from, to, bytes| format!("{from} {to} {bytes} kB")),
        ("source,target,bytes\n", |from, to, bytes| format!("gpu{from},gpu{to},{bytes}")),
        ("source,target,bytes\n", |from, to, bytes| format!("{from},{to},{bytes},checked")),
        ("source,target,bytes\n", |from, to, bytes| format!("{from},{to},{bytes}")),
        ("", |from, to, bytes| format!("{from},{to},{bytes}")),
        ("", |from, to, bytes| format!("{} {} {bytes}.0", from + 1, to + 1)),
        ("# src dst bytes\n", |from, to, bytes| format!("{from}\t{to}\t{bytes}")),
        ("Run of 3 May\n\nFrom;To;Volume\n", |from, to, bytes| format!("{from};{to};{bytes},0\r")),
        ("bytes,receiver,sender\n", |from, to, bytes| format!("{bytes},{to},{from}")),
        ("dst_gpu,src_gpu,bytes\n", |from, to, bytes| format!("{to},{from},{bytes}")),
        ("rank1,rank2,bytes\n", |from, to, bytes| format!("{from},{to},{bytes}")),
        ("target,source,weight\n", |from, to, bytes| format!("{to},{from},{bytes}")),
        (",src_rank,dst_rank,messages,total_bytes\n", |from, to, bytes| format!("7,{from},{to},3,{bytes}")),
        ("src_host,src_rank,dst_host,dst_rank,bytes\n", |from, to, bytes| {
            format!("n1,{from},n2,{to},{bytes}")
        }),
        ("source,target,bytes,note\n", |from, to, bytes| format!("{from},{to},{bytes},checked")),
        ("\"source\",\"target\",\"bytes\"\n", |from, to, bytes| {
            format!("\"rank{from}\",\"rank{to}\",\"{bytes}\"")
        }),
        ("source,target,bytes\n", |from, to, bytes| format!("{from},{to},1\n{from},{to},{}", bytes - 1)),
    ];
    for (header, row) in forms {
        let rows =
            (0..12).permutations(2).map(|ends| row(ends[0], ends[1], bytes(ends[0], ends[1]))).join("\n");
        assert_reads(&format!("{header}{rows}\n"), &twelve(|_, _| true));
    }
    let expected = Traffic::new(3, FLOWS.into()).unwrap();
    assert_reads("source,target,bytes\n0,1,5\n1,2,1200\n,,\n2,0,70\nTotal,,1275", &expected);
    assert_reads("source,target,bytes\n0,1,5\n1,2,1200\ntarget,source,bytes\n0,2,70", &expected);
}

#[test]
fn profiles_that_lost_their_tabs_keep_their_bytes() {
    let joined = (0..3).map(|rank| profile(rank, 3)).join("");
    let expected = Traffic::new(3, vec![(0, 1, 100), (1, 2, 100), (2, 0, 100)]).unwrap();
    ["\t", " ", ",", ";"]
        .iter()
        .for_each(|separator| assert_reads(&joined.replace('\t', separator), &expected));
}

#[test]
fn a_first_row_that_counts_is_data_if_the_matrix_needs_it() {
    let traffic = parse_traffic("0,1,2\n1,0,0\n2,0,0\n").unwrap();
    assert_eq!(flows(&traffic), [(0, 1, 1), (0, 2, 2), (1, 0, 1), (2, 0, 2)]);
}

#[test]
fn a_symmetric_matrix_counts_both_ways() {
    for text in ["coordinate pattern symmetric\n3 3 1\n3 2", "array real symmetric\n3 3\n0\n0\n0\n0\n1\n0"] {
        let traffic = parse_traffic(&format!("%%MatrixMarket matrix {text}")).unwrap();
        assert_eq!(flows(&traffic), [(1, 2, 1), (2, 1, 1)]);
    }
}

#[test]
fn fractions_and_huge_amounts_keep_their_ratios() {
    assert_eq!(flows(&parse_traffic("0 0.25\n0.5 0").unwrap()), [(0, 1, 25), (1, 0, 50)]);
    let huge = parse_traffic("0 2e30\n6e30 0").unwrap();
    let to_12_digits = |amount: u64| (amount + 5000) / 10_000;
    assert_eq!(
        huge.flows().iter().map(|flow| to_12_digits(flow.2)).collect_vec(),
        [2, 6].map(|digit| digit * 10u64.pow(12))
    );
    let plan = plan_interleaved(2, 2, 1, &Pattern::Traffic("huge".into(), huge.into()));
    assert_eq!(to_12_digits(plan.score().after), 32 * 10u64.pow(12));
}

#[test]
fn mistakes_in_a_matrix_are_named_with_their_place() {
    for (text, cause) in [
        ("", "no rows of numbers; the formats are Matrix Market, a square table, a list of"),
        ("source,target,bytes\n0,1,5\n#N/A,2,7\n2,0,1", "line 3: column 1: \"#N/A\" is not a rank"),
        ("0 1 5\n1 2 5\n2 3 5\n3 4 5\n4 5 5\n#REF! 0 5", "line 6: column 1: \"#REF!\" is not a rank"),
        ("#DIV/0!,1,2\n3,0,4\n5,6,0", "line 1: column 1: \"#DIV/0!\" is not a"),
        ("source,target,bytes\n0,1,5\n1,2", "line 3: column 3: \"\" is not an amount"),
        (
            "source,target,count,time\n0,1,5,2",
            "line 1: none of the columns \"count\", \"time\" is named bytes",
        ),
        (
            "source,target,bytes\n0,20000000,5",
            "line 2: rank 20000000 needs more than the limit of 20000000 ranks",
        ),
        (
            "source,target,bytes\ncpu1,cpu2,1\ncpu2,gpu1,2",
            "line 3: column 2: \"gpu1\" lacks the first rank's prefix",
        ),
        ("source,target,bytes\n0,1,1,500,000", "line 2: column 4: \"500\" is beyond the list's 3 columns"),
        ("source target bytes\n0 1 10 MB\n1 2 20 KB", "line 3: column 4: the unit is \"KB\" here and \"MB\""),
        ("unit,src,dst,size\nMB,0,1,10\nKB,1,2,20", "line 3: column 1: the unit is"),
        ("src,dst,op,bytes\n0,1,send,1\n1,2,sum,x", "line 3: column 4: \"x\" is not an amount"),
        ("src,dst,avg_bytes,count\n0,1,8,100", "is named bytes or total_bytes"),
        ("src,dst,msg_size,count\n0,1,8,100", "is named bytes or total_bytes"),
        ("src,dst,p2p_bytes,coll_bytes\n0,1,8,9", "\"p2p_bytes\", \"coll_bytes\" is named bytes"),
        ("src,dst,bytes\n0,1,6\nfoo,bar,9", "line 3: column 1: \"foo\" is not a rank"),
        ("nach,von,bytes\n0,1,5\n1,2,6\n2,3,7\n3,4,8", "line 1: unknown columns"),
        (",rank0,rank1\n1,9,5\n2,7,9", "numbered one from 0 and one from 1"),
        (",1,2\n0,9,5\n1,7,9", "numbered one from 0 and one from 1"),
        ("0,2,500\n2,4,100\n4,0,30", "rows of three numbers may be a matrix or a list"),
        ("0,0,0\n0,1,500\n1,0,100", "rows of three numbers may be a matrix or a list"),
        ("0,1,5\n1,2,9\n2,0,7", "rows of three numbers may be a matrix or a list"),
        (",rank0,rank1,rank1\nrank0,0,1,2\nrank1,3,0,4\nrank2,5,6,0", "the label \"rank1\" occurs twice"),
        (",rank2,rank4\nrank2,0,1\nrank4,3,0", "the labels start at 2 and have gaps"),
        ("0 1 2 5\n3 0 4 6\n", "line 1: the matrix must be square, and has 2 rows and 4 columns"),
        ("0,1,0\r\n3,0\r\n1,1,0\r\n", "line 2: the matrix must be square"),
        ("0,1\n-3,0\n", "line 2: column 1: \"-3\" is not an amount"),
        ("0,5,1O,1\n3,0,1,1\n1,1,0,1\n1,1,1,0", "line 1: column 3: \"1O\" is not an amount"),
        ("0,1\nn/a,0\n", "line 2: column 1: \"n/a\" is not an amount"),
        ("NaN,1,2\n0,0,4\n1,6,0", "line 1: column 1: \"NaN\" is not a"),
        ("inf,33,46,59\n7,0,4,1\n5,6,0,1\n1,1,1,0", "line 1: column 1: \"inf\" is not an amount"),
        ("0,1,\n1,2,5\n2,3,5\n3,4,5\n4,5,5", "line 1: column 3: \"\" is not an amount"),
        ("1,0,0,0\n2,5,0,0\n3,6,7,0", "line 1: column 1 may hold labels or a lower triangle's amounts"),
        ("0 1\n2 NaN\n", "line 2: column 2: \"NaN\" is not an amount"),
        ("0;1.234\n1;0\n", "line 1: column 2: \"1.234\" may have decimals or thousands"),
        ("0,1\n\"1,234\",0\n", "line 2: column 1: \"1,234\" is not an amount"),
        (&format!("{COORDINATE}3 4 0"), "line 2: the matrix must be square"),
        (&format!("{COORDINATE}3 3 2\n1 2 5"), "line 2 declares 2 entries, but the file has 1"),
        (&format!("{COORDINATE}3 3 1\n0 2 5"), "line 3: the index 0 is not from 1 to 3"),
        (&format!("{COORDINATE}3 3 1\n1 2"), "line 3: the amount is missing"),
        (&format!("{COORDINATE}99999999999 99999999999 0"), "99999999999 ranks are not from 1 to 20000000"),
        ("%%MatrixMarket matrix coordinate complex general\n1 1 0", "is not a general or symmetric matrix"),
        ("# POINT TO POINT\nE\t0\t1\t12", "line 2: \"E\\t0\\t1\\t12\" is truncated"),
        (&profile(0, 2), "the run had 2 ranks, but the profile count is 1"),
    ] {
        let error = format!("{:#}", parse_traffic(text).unwrap_err());
        assert!(error.contains(cause), "{text:?}: {error}");
    }
}

#[test]
fn open_mpis_files_are_found_by_prefix_directory_or_member_or_joined() {
    let scratch = Scratch::new();
    (0..12).for_each(|rank| _ = scratch.write(&format!("run/app.v2.{rank}.prof"), profile(rank, 12)));
    scratch.write("joined", (0..12).map(|rank| profile(rank, 12)).join("")).write("run/app.v2", b"\x7fELF");
    for path in ["run/app.v2", "run", "run/app.v2.3.prof", "joined"] {
        let traffic = read_traffic(&scratch.path(path)).unwrap();
        let totals =
            traffic.flows().iter().map(|&(from, to, amount)| ((from, to), amount)).into_grouping_map().sum();
        assert_eq!(
            (traffic.ranks(), totals),
            (12, (0..12).map(|rank| ((rank, (rank + 1) % 12), 100)).collect())
        );
    }
}

#[test]
fn an_incomplete_or_mixed_set_of_profiles_is_refused() {
    for (files, cause) in [
        (&[("a", 0, 3), ("a", 2, 3)][..], "a.1.prof is missing"),
        (&[("a", 0, 3), ("a", 1, 3)], "the run had 3 ranks, but the profile count is 2"),
        (&[("a", 0, 2), ("a", 1, 2), ("a", 2, 3)], "a.2.prof: line 9: MPI_COMM_WORLD has 3 ranks"),
        (&[("a", 0, 1), ("b", 0, 1)], "the directory has several runs; add a prefix: a, b"),
        (&[], "the directory has no files named PREFIX.RANK.prof"),
    ] {
        let scratch = Scratch::new();
        for &(prefix, rank, ranks) in files {
            scratch.write(&format!("{prefix}.{rank}.prof"), profile(rank, ranks));
        }
        let error = format!("{:#}", read_traffic(&scratch.path("")).unwrap_err());
        assert!(error.contains(cause), "{error}");
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn any_text_is_a_sound_matrix_or_an_error(
        start in prop::sample::select(vec!["", COORDINATE, "%%MatrixMarket matrix array real symmetric\n", "# POINT TO POINT\nE "]),
        rest in "[0-3 ,;\n\"a.]{0,16}",
    ) {
        if let Ok(traffic) = parse_traffic(&format!("{start}{rest}")) {
            let is_sound = |&(from, to, amount): &(u32, u32, u64)| from != to && amount > 0 && (from.max(to) as usize) < traffic.ranks();
            prop_assert!(traffic.flows().iter().all(is_sound));
        }
    }
}

#[test]
#[ignore = "needs the public data"]
fn real_traces_are_read_whole_and_placed_well() {
    let hpcc = read_traffic(&public_data("ompi-monitoring")).unwrap();
    let sent: u64 = hpcc.flows().iter().filter(|flow| (flow.0, flow.1) == (3, 0)).map(|flow| flow.2).sum();
    assert_eq!((hpcc.ranks(), sent), (16, 124_143_344 + 3072));

    let spec = format!("traffic:{}", public_data("traffic/openfoam-cavity-160.mtx").display());
    let score = plan_interleaved(20, 4, 8, &load_pattern(&spec).unwrap()).score();
    assert!(score.after < score.before / 4, "{score:?}");
}

/// Plans on nodes that are assigned to the leaves in turn.
fn plan_interleaved(node_count: usize, leaf_count: usize, task_count: u32, pattern: &Pattern) -> Plan {
    let hosts: Hosts = (0..node_count).map(|node| format!("n{node}")).collect();
    let table = (0..node_count).map(|node| format!("n{node},leaf{},top\n", node % leaf_count)).join("");
    let tree = Tree::new(&crate::topology::parse_topology(&table).unwrap(), &hosts, Start::FirstNode);
    place_ranks(&Request::in_blocks(hosts, &vec![task_count; node_count]).unwrap(), &tree, pattern).unwrap()
}

#[test]
#[ignore = "needs the public data"]
fn monitored_all_to_all_traffic_gets_no_pattern() {
    let traffic = crate::traffic::read_traffic(&public_data("ompi-monitoring")).unwrap();
    assert!(topo_order_core::placement::pattern::recognise(&traffic).is_none());
}
