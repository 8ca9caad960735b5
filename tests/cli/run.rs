//! `topo-order run` outside an allocation.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use itertools::Itertools;
use rustix::process::{Pid, Signal, kill_process};
use test_support::{Outcome, Scratch};
use topo_order_core::machine::CpuSet;

const AWKWARD: [&str; 9] = ["a b", "", ":", "$HOME", "`id`", "it's \"so\"", "two\nlines", "--mca", "*"];

/// What a shell that has run Environment Modules' own start-up file passes on.
fn with_modules(scratch: &Scratch, line: &str) -> Outcome {
    let command = scratch.command(line);
    scratch.write("modules/old", "#%Module\nsetenv OLD 1").write("modules/new/2", "#%Module\nsetenv NEW 2");
    let start =
        "source /usr/share/modules/init/bash; module use \"$PWD/modules\"; module load old; exec \"$@\"";
    let mut shell = Command::new("bash");
    shell.args(["-c", start, "-"]).arg(command.get_program()).args(command.get_args());
    Outcome::of(shell.current_dir(scratch.path("")).env_clear().env("PATH", "/usr/bin:/bin"), b"")
}

#[test]
fn direct_runs_unpinned_with_the_variables() {
    let show = "echo $MUSCLE_MPI_PROCESSES $MUSCLE_BIND_LIST $MUSCLE_BIND_MASK $OMP_NUM_THREADS $(wc -l <$MUSCLE_RANKFILE)";
    let output = Scratch::new().run(&format!("run --launcher direct --threads 64 -- sh -c '{show}'")).ok();
    let all = CpuSet::allowed().unwrap();
    assert_eq!(output, format!("1 {} {} 64 1\n", all.list(), all.mask()));
}

#[test]
fn mpi_launchers_start_more_ranks_than_cores_here() {
    let all = CpuSet::allowed().unwrap();
    let ranks = all.len().min(8) + 1;
    for launcher in ["openmpi", "mpich"] {
        let show = "sh -c 'echo $MUSCLE_MPI_PROCESSES $MUSCLE_BIND_LIST'";
        let scratch = Scratch::new();
        let mut command = scratch.command(&format!("run --launcher {launcher} --ntasks {ranks} -- {show}"));
        command.envs(["OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"].map(|name| (name, "1")));
        assert_eq!(Outcome::of(&mut command, b"").ok(), format!("{ranks} {}\n", all.list()).repeat(ranks));
    }
}

#[test]
fn the_scripts_variables_hide_none_of_the_users() {
    let (scratch, names) = (Scratch::new(), ["ranks", "verbose", "launcher", "version", "hostfile"]);
    let mut command = scratch.command(&format!("run --launcher mpich -- printenv {}", names.join(" ")));
    assert_eq!(Outcome::of(command.envs(names.map(|name| (name, "own"))), b"").ok(), "own\n".repeat(5));
}

#[test]
fn arguments_and_folders_stay_text_in_a_run_and_in_a_script() {
    let scratch = Scratch::new();
    scratch.write("a $b'c/show", "#!/bin/sh\nprintf '[%s]' \"$@\" | cat -v");
    let command = |option| {
        let mut command =
            scratch.command(&format!("run --launcher direct {option} --chdir \"a \\$b'c\" -- ./show"));
        command.args(AWKWARD).arg(OsStr::from_bytes(b"\xE9")).args(["é'".repeat(30_000), "x".repeat(99_999)]);
        command
    };
    let long = format!("[M-i][{}][{}]", "M-CM-)'".repeat(30_000), "x".repeat(99_999));
    let expected = AWKWARD.map(|word| format!("[{word}]")).concat() + &long;
    assert!(Outcome::of(&mut command(""), b"").ok() == expected);
    scratch.write("script", command("--script").output().unwrap().stdout);
    assert!(Outcome::of(Command::new("bash").arg(scratch.path("script")), b"").ok() == expected);
}

#[test]
fn input_status_and_signals_pass_through() {
    let scratch = Scratch::new();
    let outcome = Outcome::of(&mut scratch.command("run --launcher direct -- sh -c 'cat; exit 7'"), b"hello");
    assert_eq!((outcome.status, &*outcome.stdout), (7, "hello"));
    assert_eq!(
        scratch.run("run --launcher direct -- ./missing").fails_with("cannot run ./missing").status,
        127
    );

    let mut command = scratch.command("run --launcher direct -- sh -c 'echo up; exec sleep 60'");
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stdout.take().unwrap()).lines().next();
    kill_process(Pid::from_child(&child), Signal::USR1).unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(Signal::USR1.as_raw()));
}

#[test]
fn they_also_pass_through_a_recorded_run() {
    let scratch = Scratch::new();
    let run = |program| {
        scratch.command(&format!("run --launcher direct --record traffic.mtx -- sh -c '{program}'"))
    };
    let outcome = Outcome::of(run("cat; exit 7").env("TOPO_ORDER_STORE", scratch.path("store")), b"hello");
    assert_eq!((outcome.status, &*outcome.stdout), (7, "hello"));

    for signal in [Signal::TERM, Signal::USR1] {
        let mut command = run("trap \"exit 9\" TERM USR1; echo up; while sleep 0.05; do :; done");
        command.env("TOPO_ORDER_STORE", scratch.path("store")).stdin(Stdio::null()).stderr(Stdio::null());
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        BufReader::new(child.stdout.take().unwrap()).lines().next();
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(9));
    }
}

#[test]
fn modules_are_loaded_and_clean_purges_them_first() {
    let run = |options: &str| {
        with_modules(&Scratch::new(), &format!("run --launcher direct {options} -- sh -c 'echo $OLD/$NEW'"))
    };
    assert_eq!(run("--module new/2").ok(), "1/2\n");
    assert_eq!(run("--base-env clean --module new/2").ok(), "/2\n");
    assert_eq!(run("--base-env clean --module new --module old").ok(), "1/2\n");
    assert_eq!(run("--module absent").fails_with("absent").stdout, "");
    assert_eq!(Scratch::new().run("run --launcher direct --base-env clean -- echo none").ok(), "none\n");
}

#[test]
fn login_reads_the_first_profile_and_returns_to_the_work_folder() {
    let scratch = Scratch::new();
    scratch.write("home/.bash_login", "export FROM=login; cd /; read -r _");
    scratch.write("home/.profile", "export FROM=profile").write("here", "work\n");
    let mut command =
        scratch.command("run --launcher direct --base-env login -- sh -c 'echo $FROM; cat here -'");
    assert_eq!(
        Outcome::of(command.env("HOME", scratch.path("home")), b"input\n").ok(),
        "login\nwork\ninput\n"
    );
}

#[test]
fn a_venv_provides_the_program() {
    let scratch = Scratch::new();
    let mut venv = Command::new("python3");
    Outcome::of(venv.args(["-m", "venv", "--without-pip"]).arg(scratch.path("my env")), b"").ok();
    let output = scratch
        .run("run --launcher direct --venv 'my env' --chdir / -- python -c 'import sys; print(sys.prefix)'");
    assert_eq!(output.ok().lines().collect_vec(), [scratch.path("my env").to_str().unwrap()]);
}

#[test]
fn mistakes_stop_it_before_the_program_starts() {
    for (options, cause) in [
        ("srun", "only inside a Slurm allocation"),
        ("mpirun", "similar value exists: 'openmpi'"),
        ("direct --ntasks 2", "one process only"),
        ("direct --threads 0", "--threads"),
        ("direct --cpus 3-1", "--cpus"),
        ("direct --chdir missing", "missing"),
        ("direct --venv missing", "missing"),
        ("direct --record missing/traffic.mtx", "--record"),
        ("direct --bind far", "use near or own"),
        ("intelmpi", "Intel MPI is not on PATH"),
        ("mpich --ntasks 4 --tasks-per-node 2", "cannot be used with"),
        ("mpich --ntasks 4000000000", "the limit"),
    ] {
        let outcome = Scratch::new().run(&format!("run --launcher {options} -- echo started"));
        assert_eq!(outcome.fails_with(cause).stdout, "");
    }
}

#[test]
fn srun_keeps_slurms_order_where_the_new_one_would_overflow_pmis_map() {
    let scratch = Scratch::new();
    let leaf = |first| (first..=200).step_by(2).map(|node| format!("n{node}")).join(",");
    let leaves = format!("SwitchName=odd Nodes={}\nSwitchName=even Nodes={}", leaf(1), leaf(2));
    let probe = "#!/bin/bash\nfor i in {1..200}; do SLURMD_NODENAME=n$i \"${@: -3}\"; done";
    scratch.write("topology.conf", leaves).write("bin/srun", probe);
    for (default, start) in [("pmi2", "\nn1\nn2\nn3\n"), ("pmix", "\nn1\nn3\nn5\n")] {
        scratch.write("bin/scontrol", format!("#!/bin/sh\necho 'MpiDefault = {default}'"));
        let mut command = scratch.command("run --launcher srun --topology topology.conf --script app");
        let outcome = Outcome::of(command.env("SLURM_JOB_NODELIST", "n[1-200]"), b"");
        assert_eq!(outcome.stderr.contains("too scattered for PMI-2"), default == "pmi2");
        assert!(outcome.ok().contains(start), "{default}");
    }
}
