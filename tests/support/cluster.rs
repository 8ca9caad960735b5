//! A throwaway, real Slurm cluster: `rig/cluster`, with a shell in it that runs the tests' scripts.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::{env, fs, thread};

use itertools::Itertools;
use tempfile::TempDir;

use super::{Outcome, get_artifact, repository, write_file};

/// Where the cluster has the plugin under test.
pub const PLUGIN: &str = "/run/stage/libtopo_order.so";

/// Runs `$LAB/script` for each line on stdin, and answers with the exit status. After a timeout,
/// stderr also shows what was still running. A job that is still completing would keep the script's
/// own off the first nodes, so it waits for that.
const SERVER: &str = r#"echo ready
while read -r _; do
  for try in {1..200}; do [[ $(timeout 1 squeue -h -t completing 2>/dev/null) ]] || break; sleep 0.05; done
  rm -f "$LAB"/stdout "$LAB"/stderr
  timeout --kill-after 5 240 bash -eo pipefail "$LAB/script" </dev/null >"$LAB/stdout" 2>"$LAB/stderr"
  status=$?
  ((status != 124)) || { tail batch.*; ps -e --forest -o pid,stat,wchan:20,args | cut -c -200; } >>"$LAB/stderr" 2>&1
  echo $status
done"#;

/// By default: nodes n01 to n08 of 2 CPUs, the odd ones on leaf0 and the even ones on leaf1, with
/// the plugin `required`, and `topo-order` and the files of `rig/programs` in /run/stage, on `PATH`.
pub struct Setup {
    lab: TempDir,
    rig: Command,
    staged_paths: Vec<PathBuf>,
}

impl Setup {
    /// Sets one of the variables that `rig/cluster` documents.
    pub fn rig(mut self, name: &str, value: impl ToString) -> Self {
        self.rig.env(name, value.to_string());
        self
    }

    /// Makes Slurm list a job's nodes by name. From 26.11 it lists them by their lowest switches, so each
    /// node then gets a switch of its own.
    pub fn keep_name_order(self) -> Self {
        if release() < (26, 11) { self } else { self.rig("NODE_SWITCHES", 1) }
    }

    /// Puts a file in /etc/slurm, such as `extra.conf`, `nodes.conf` or `plugstack.conf`.
    pub fn etc(self, name: &str, content: &str) -> Self {
        write_file(&self.lab.path().join("etc").join(name), format!("{content}\n").as_bytes());
        self
    }

    /// Copies one more file or directory to /run/stage.
    pub fn stage(mut self, path: PathBuf) -> Self {
        self.staged_paths.push(path);
        self
    }

    /// No slurmd runs, and the controller knows `nodes`, a hostlist.
    pub fn controller_only(self, nodes: &str) -> Self {
        let conf = format!("NodeName={nodes} CPUs=8 State=FUTURE\nPartitionName=all Nodes=ALL Default=YES");
        self.rig("NODES", 0).etc("nodes.conf", &conf)
    }

    pub fn start(mut self) -> Cluster {
        self.rig.env("STAGE", self.staged_paths.iter().map(|path| path.display()).join("\n"));
        let mut rig = self.rig.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(rig.stdout.take().unwrap());
        let cluster = Cluster { rig, answers: RefCell::new(answers), lab: self.lab };
        assert_eq!(cluster.answer(), "ready", "the cluster did not start; it needs root and `make setup`");
        cluster
    }
}

pub struct Cluster {
    rig: Child,
    answers: RefCell<BufReader<ChildStdout>>,
    lab: TempDir,
}

impl Cluster {
    pub fn start() -> Self {
        Self::setup().start()
    }

    pub fn setup() -> Setup {
        let lab = tempfile::Builder::new().prefix("topo-order.").tempdir_in("/var/tmp").unwrap();
        let [command, built, recorder] =
            ["topo-order", "libtopo_order.so", "libtopo_order_record.so"].map(get_artifact);
        let plugin = env::var_os("TOPO_ORDER_TEST_PLUGIN").map_or(built, PathBuf::from);
        let staged_paths = vec![command, plugin, recorder, repository("rig/programs/.")];
        let mut rig = Command::new(repository("rig/cluster"));
        rig.args(["bash", "-c", SERVER]).env("LAB", lab.path());
        rig.env("ROOT", env::var_os("TOPO_ORDER_TEST_ROOT").unwrap_or_default());
        rig.env("INSTALL_PREFIX", env::var_os("TOPO_ORDER_TEST_PREFIX").unwrap_or_default());
        env::vars()
            .filter(|(name, _)| name.starts_with("TOPO_ORDER_"))
            .for_each(|(name, _)| _ = rig.env_remove(name));
        // Every slurmstepd and MPI rank would load hwloc's plugins, with 15 libraries, for devices that no test has.
        rig.env("HWLOC_PLUGINS_PATH", "/nonexistent");
        rig.env("TOPO_ORDER_STORE", lab.path().join("work/store"));
        Setup { lab, rig, staged_paths }.etc("plugstack.conf", &format!("required {PLUGIN}"))
    }

    /// Runs a bash script as root on the login host, in the shared folder, until a command fails.
    pub fn sh(&self, script: &str) -> Outcome {
        crate::manual::log_execution(script);
        fs::write(self.lab.path().join("script"), script).unwrap();
        writeln!(self.rig.stdin.as_ref().unwrap()).unwrap();
        let status = self.answer().parse().expect("the cluster has ended");
        let [stdout, stderr] = ["stdout", "stderr"]
            .map(|name| String::from_utf8_lossy(&fs::read(self.lab.path().join(name)).unwrap()).into_owned());
        Outcome { status, stdout, stderr }
    }

    /// Runs `script`, which may start with `#SBATCH` lines, as a batch job.
    pub fn batch(&self, options: &str, script: &str) -> Outcome {
        crate::manual::log_execution(script);
        self.write("batch.sh", &format!("#!/bin/bash -e\n{script}\n"));
        // `sbatch --wait` looks only every few seconds.
        self.sh(&format!(
            r#"rm -f batch.out batch.err
            job=$(sbatch --parsable -o batch.out -e batch.err {options} batch.sh)
            while [[ $(squeue -h -j "$job") ]]; do sleep 0.1; done
            cat batch.out; cat batch.err >&2
            [[ $(scontrol show job "$job") == *JobState=COMPLETED* ]]"#
        ))
    }

    /// Builds one of `rig/programs` for srun to launch, and returns srun's option for it. That is
    /// Open MPI over PMIx, but Debian builds Slurm 26.05 without PMIx, so there it is MPICH over PMI-2.
    pub fn compile_for_srun(&self, program: &str) -> &'static str {
        let has_pmix = release() < (26, 5) || self.sh("srun --mpi=list 2>&1").ok().contains("pmix");
        let (library, option) = if has_pmix { ("openmpi", "--mpi=pmix") } else { ("mpich", "--mpi=pmi2") };
        self.sh(&format!("mpicc.{library} -O2 -o {program} /run/stage/{program}.c")).ok();
        option
    }

    /// A path in the shared folder, the same inside the cluster and out.
    pub fn path(&self, name: &str) -> PathBuf {
        self.lab.path().join("work").join(name)
    }

    pub fn write(&self, name: &str, content: &str) -> &Self {
        write_file(&self.path(name), content.as_bytes());
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn answer(&self) -> String {
        let mut line = String::new();
        self.answers.borrow_mut().read_line(&mut line).unwrap();
        line.trim().to_owned()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        drop(self.rig.stdin.take());
        self.rig.wait().unwrap();
        if thread::panicking() {
            let mut errors = Command::new("grep");
            errors
                .args(["-rP", "--include=*.log", "error(?!.*(MailProg|state (save )?file))"])
                .arg(self.lab.path().join("log"));
            eprintln!("The daemons' errors:\n{}", Outcome::of(&mut errors, b"").stdout);
        }
    }
}

/// The release of Slurm under test, such as `(22, 5)`.
pub fn release() -> (u32, u32) {
    let root = env::var("TOPO_ORDER_TEST_ROOT").unwrap_or_default();
    let prefix = env::var("TOPO_ORDER_TEST_PREFIX").unwrap_or(format!("{root}/usr"));
    let header = fs::read_to_string(format!("{prefix}/include/slurm/slurm_version.h")).unwrap();
    let number = header.split("define SLURM_VERSION_NUMBER 0x").nth(1).unwrap();
    let byte = |at: usize| u32::from_str_radix(&number[at..at + 2], 16).unwrap();
    (byte(0), byte(2))
}
