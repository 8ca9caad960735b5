//! Reading sacct's output.

use itertools::Itertools;

use super::{Entry, PastJob, read};

fn read_jobs(listing: impl AsRef<[u8]>) -> anyhow::Result<Vec<String>> {
    let mut jobs = Vec::new();
    read(listing.as_ref(), |entry| {
        jobs.push(match entry {
            Entry::Job(job) if !job.has_run() => format!("{} never ran", job.id),
            Entry::Job(PastJob { id, user, partition, nodelist, seconds, .. }) => {
                format!("{id} {user} {partition} {nodelist} {seconds:?}")
            }
            Entry::Unreadable(line) => format!("line {line}"),
        });
        Ok(())
    })?;
    Ok(jobs)
}

#[test]
fn every_form_of_listing_gives_the_same_jobs() {
    let expected = ["7_1 ann gpu n[1,3],m2 Some(900000)", "8+1 bob cpu n4 Some(61)", "9 never ran"];
    let parsable = "JobID|User|Partition|ElapsedRaw|NodeList\n7_1|ann|gpu|900000|n[1,3],m2\n7_1.batch|||5|n1\n\
                    8+1|bob|cpu|61|n4\n9|bob|cpu,gpu|0|None assigned\n";
    let with_names = "NodeList|JobName|JobID|Elapsed|Partition|SubmitLine|User\n\
                      n[1,3],m2|a|b|7_1|10-10:00:00|gpu|cat x|sbatch|ann\nn1|a|b|7_1.0|00:01||srun|\n\
                      n4|\"x|8+1|00:01:01|cpu||bob\nNone assigned||9|00:00:00|cpu|a||b|bob\n";
    let aligned = "\
JobID           JobName      User  Partition    Elapsed        NodeList
------------ ---------- --------- ---------- ---------- ---------------
7_1           caf\u{e9} a b       ann        gpu 10-10:00:00       n[1,3],m2
12345678_12+      batch                        00:00:05              n1
8+1          a_long_na+       bob        cpu   00:01:01              n4
9                             bob        cpu   00:00:00   None assigned
";
    let dates = "JobID;User;Partition;Start;End;NodeList\n7_1;ann;gpu;2026-02-25T12:00:00;2026-03-07T22:00:00;n[1,3],m2\n\
                 8+1;bob;cpu;1767000000;1767000061;n4\n9;bob;cpu;None;Unknown;None assigned";
    let sheet = "Job ID,User,Partition,ElapsedRaw,Node List\r\n7_1,ann,gpu,900000,\"n[1,3],m2\"\r\n,,,,\r\n\
                 8+1,bob,cpu,61,n4\r\n9,bob,\"cpu,gpu\",0,None assigned";
    let json = r#"{"meta": {"jobs": 3}, "jobs": [
        {"job_id": 12, "user": "ann", "partition": "gpu", "nodes": "n[1,3],m2", "time": {"elapsed": 900000},
         "array": {"job_id": 7, "task_id": {"set": true, "infinite": false, "number": 1}}, "steps": [{}]},
        {"job_id": 13, "user": null, "association": {"user": "bob"}, "partition": "cpu", "nodes": "n4",
         "time": {"elapsed": 61, "start": 5}, "array": {"job_id": 0, "task_id": null}, "het": {"job_id": 8, "job_offset": 1}}]}
        {"jobs": [{"job_id": 9, "nodes": "None assigned", "time": {},
         "het": {"job_id": 0, "job_offset": {"set": false, "number": 0}}}], "errors": []}
    "#;
    let forms = [
        parsable,
        &parsable.replace('\n', "|\n"),
        &parsable.replace('|', ","),
        &parsable.replace('|', "\t"),
        &parsable.replace('|', "^|^"),
        &parsable.replace('\n', "\r"),
        &parsable.replace("8+1", "\nJobID|User|Partition|ElapsedRaw|NodeList\n8+1"),
        with_names,
        aligned,
        dates,
        sheet,
        json,
    ];
    for form in forms {
        let untidy =
            format!("\u{feff}Jobs in May\n$ sacct -o jobid,nodelist\nsacct: warning: slow\n\n{form}");
        let utf16 = untidy.encode_utf16().flat_map(u16::to_le_bytes).collect_vec();
        for bytes in [form.as_bytes(), untidy.as_bytes(), &utf16] {
            assert_eq!(
                read_jobs(bytes).unwrap_or_else(|error| panic!("{form}: {error:#}")),
                expected,
                "{form}"
            );
        }
    }
}

#[test]
fn a_line_that_free_text_has_broken_is_not_guessed_at() {
    let listing =
        "JobID|Elapsed|JobName|NodeList|Comment\n1|01:00|a|b|n1|\n2|01:00|two\nlines|n1|\n3|01:00|c|n2|";
    assert_eq!(read_jobs(listing).unwrap(), ["line 2", "line 3", "line 4", "3   n2 Some(60)"]);
}

#[test]
fn a_listing_that_lacks_something_is_refused_with_the_fix() {
    for (listing, cause) in [
        ("1|n1|60\n", "without --noheader"),
        ("JobID|JobName|State\n1|a|FAILED", "no column NodeList: save with sacct -P --format=JobID,"),
        ("JobID|NodeList\n1|n1", "no column ElapsedRaw or Elapsed"),
        ("JobID|NodeList|Elapsed\n1|n1|01:00\n2|n[1-", "line 3: \"2|n[1-\": the row has 2 cells"),
        ("JobID|NodeList|Elapsed\n1|n1|0.04", "\"0.04\" is not a time"),
        ("JobID|NodeList|Start|End\n1|n1|02/03/26|03/03/26", "is not a time as sacct writes it"),
        ("JobID NodeList Elapsed\n----- -------- -------\n1     n[1,3,5+   01:00", "truncated \"n[1,3,5+\""),
        ("JobID NodeList Elapsed\n1 n1 01:00", "line of dashes"),
        ("{\"nodes\": []}", "expected the output of sacct --json"),
        ("{\"jobs\": [", "EOF"),
    ] {
        let error = format!("{:#}", read_jobs(listing).expect_err(listing));
        assert!(error.contains(cause), "{listing}: {error}");
    }
}

#[test]
fn ids_that_pandas_saved_as_floats_are_jobs_or_an_error() {
    let listing = "JobID,User,ElapsedRaw,NodeList\n101.0,ann,60.0,n1\n101.0,,5.0,n1\n102.0,bob,60.0,n2";
    assert_eq!(read_jobs(listing).unwrap(), ["101 ann  n1 Some(60)", "102 bob  n2 Some(60)"]);
    let [floats, integers] = ["101.0", "7"].map(|id| format!("JobID,ElapsedRaw,NodeList\n{id},60,n1\n"));
    for listing in [floats.clone(), format!("{integers}{floats}"), format!("{floats}{integers}")] {
        let error = format!("{:#}", read_jobs(&listing).unwrap_err());
        assert!(error.contains("only ids of steps such as \"101.0\""), "{error}");
    }
}

#[test]
fn a_utc_offset_counts() {
    for (start, end) in [
        ("2026-03-08T01:00:00-0700", "2026-03-08T04:00:00-0600"),
        ("2026-05-01 15:30:00+05:30", "2026-05-01T12:00:00Z"),
        ("2026-05-01T10:00:00+02", "2026-05-01 09:30:00 -0030"),
    ] {
        let listing = format!("JobID|Start|End|NodeList\n1|{start}|{end}|n1");
        assert_eq!(read_jobs(listing).unwrap(), ["1   n1 Some(7200)"], "{start}");
    }
}

#[test]
fn runs_without_a_start_differ_within_a_listing_and_match_across_listings() {
    let listing = "JobID|Elapsed|NodeList\n77|01:00:00|n1\n77|01:00:00|n1\n77|03:00:00|n1\n";
    let mut starts = Vec::new();
    read(listing.repeat(2).as_bytes(), |entry| {
        if let Entry::Job(job) = entry {
            starts.push(job.start.to_owned());
        }
        Ok(())
    })
    .unwrap();
    assert!(starts[..3].iter().all_unique() && starts[..3] == starts[3..], "{starts:?}");
}

#[test]
fn undecodable_bytes_are_an_error_only_in_a_name() {
    let header = b"JobID|JobName|User|ElapsedRaw|NodeList\n";
    assert_eq!(read_jobs([header, &b"1|caf\xc3|ann|5|n1"[..]].concat()).unwrap(), ["1 ann  n1 Some(5)"]);
    let error = format!("{:#}", read_jobs([header, &b"1|a|ren\xe9|5|n1"[..]].concat()).unwrap_err());
    assert!(error.starts_with("line 2: ") && error.ends_with("save the file as UTF-8"), "{error}");
}
