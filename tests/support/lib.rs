//! What the test suites share.

pub mod cabling;
pub mod cluster;
pub mod hwloc;
pub mod manual;
pub mod vendors;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use itertools::Itertools;
use proptest::test_runner::{Config, RngSeed};

/// What a command did.
#[derive(Debug)]
pub struct Outcome {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn of(command: &mut Command, stdin: &[u8]) -> Self {
        manual::log_execution(&command.get_args().map(|argument| argument.to_string_lossy()).join(" "));
        let mut input = tempfile::NamedTempFile::new().unwrap();
        input.write_all(stdin).unwrap();
        let output = command.stdin(Stdio::from(input.reopen().unwrap())).output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            status: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    /// The lines on stderr that come from topo-order.
    pub fn notes(&self) -> Vec<&str> {
        self.stderr.lines().filter(|line| line.contains("topo-order:")).collect()
    }

    /// Asserts success with no line of ours, and returns stdout.
    #[track_caller]
    pub fn ok_in_silence(self) -> String {
        assert_eq!(self.notes(), [""; 0]);
        self.ok()
    }

    /// Asserts success with one line of ours, which has `cause` in it, and returns stdout.
    #[track_caller]
    pub fn ok_saying(self, cause: &str) -> String {
        assert!(
            matches!(self.notes()[..], [line] if line.contains(cause)),
            "expected {cause:?} from {self:#?}"
        );
        self.ok()
    }

    /// Asserts success, and returns stdout.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, 0, "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self.stdout
    }

    /// Asserts a failure whose message has `cause` in it.
    #[track_caller]
    pub fn fails_with(self, cause: &str) -> Self {
        assert!(self.status != 0 && self.stderr.contains(cause), "expected {cause:?} from {self:#?}");
        self
    }
}

/// A folder in which to run `topo-order`, away from any Slurm.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    #[expect(clippy::new_without_default, reason = "it creates a directory")]
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        write_file(&self.path(name), content.as_ref());
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// `topo-order` with the arguments in `line`, split as a shell would. Only stand-ins in this
    /// folder's `bin` and the system's own programs are on `PATH`.
    pub fn command(&self, line: &str) -> Command {
        manual::log_execution(&format!("topo-order {line}"));
        let mut command = Command::new(get_artifact("topo-order"));
        command.args(shlex::split(line).unwrap()).current_dir(self.0.path()).env_clear();
        command.env("PATH", format!("{}:/usr/bin:/bin", self.path("bin").display()));
        // Without this, Slurm's commands would look for a controller in the DNS.
        command.env("SLURM_CONF", "/dev/null");
        command
    }

    pub fn run(&self, line: &str) -> Outcome {
        Outcome::of(&mut self.command(line), b"")
    }
}

/// Makes the folders above `path`, and makes it executable if it is a script.
fn write_file(path: &Path, content: &[u8]) {
    use std::os::unix::fs::PermissionsExt;
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
    if content.starts_with(b"#!") {
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
}

/// The command or a library, from the build that `rig/cargo-test` has just made.
pub fn get_artifact(name: &str) -> PathBuf {
    let directory = std::env::var_os("TOPO_ORDER_TEST_BUILD").expect("run the tests with rig/cargo-test");
    Path::new(&directory).join(name)
}

/// A path in this repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().join(path)
}

/// A file of public data, which is not in this repository. Tests that read one are `#[ignore]`d,
/// and `make test DATA=DIR` runs them.
pub fn public_data(path: &str) -> PathBuf {
    let folder =
        std::env::var_os("TOPO_ORDER_TEST_DATA").expect("TOPO_ORDER_TEST_DATA names the data folder");
    let path = Path::new(&folder).join(path);
    assert!(path.exists(), "{} is missing", path.display());
    path
}

/// The same cases on every run.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// The second word of each line, in the order of the ranks that the lines start with.
#[track_caller]
pub fn nodes_by_rank(output: &str) -> String {
    by_rank(output).iter().map(|words| words[0]).collect::<Vec<_>>().join(" ")
}

/// The words after the rank on each line, by rank. Every rank must have one line.
#[track_caller]
pub fn by_rank(output: &str) -> Vec<Vec<&str>> {
    let mut lines: Vec<Vec<&str>> = output.lines().map(|line| line.split_whitespace().collect()).collect();
    lines.sort_by_key(|words| words[0].parse::<usize>().ok());
    for (rank, words) in lines.iter_mut().enumerate() {
        assert_eq!(words.remove(0), rank.to_string(), "in:\n{output}");
    }
    lines
}

/// Traffic that is best served by scattering: each rank talks to the one after its `step`-fold.
pub fn far_apart(ranks: usize, step: usize) -> String {
    let entries =
        (0..ranks).map(|rank| format!("{} {} 1\n", rank + 1, (rank * step + 1) % ranks + 1)).join("");
    format!("%%MatrixMarket matrix coordinate integer general\n{ranks} {ranks} {ranks}\n{entries}")
}
