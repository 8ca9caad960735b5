//! The code blocks of the manual, so that tests run them as they are written.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::sync::LazyLock;

use super::repository;

/// The text of each fenced block below `heading`, of any level, in a page such as `docs/run.md`.
#[track_caller]
pub fn blocks(page: &str, heading: &str) -> Vec<String> {
    let text = fs::read_to_string(repository(page)).unwrap();
    let found: Vec<_> =
        all_blocks(&text).filter(|block| block.heading == heading).map(|block| block.text).collect();
    assert!(!found.is_empty(), "{page} has no block below {heading:?}");
    found
}

/// The commands of the first block below `heading`. Of a `console` block, those are the lines after a `$ `.
#[track_caller]
pub fn script(page: &str, heading: &str) -> String {
    get_commands(&blocks(page, heading)[0])
}

fn get_commands(block: &str) -> String {
    let typed: Vec<_> = block.lines().filter_map(|line| line.strip_prefix("$ ")).collect();
    if typed.is_empty() { block.into() } else { typed.join("\n") }
}

/// The path and the text of the README, the changelog and each page in `docs`.
pub fn read_pages() -> Vec<(PathBuf, String)> {
    let entries = ["", "docs"].into_iter().flat_map(|directory| fs::read_dir(repository(directory)).unwrap());
    let paths =
        entries.map(|entry| entry.unwrap().path()).filter(|path| path.extension() == Some("md".as_ref()));
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// Each line of commands that a test must run, with its page.
pub static COMMAND_LINES: LazyLock<Vec<(PathBuf, String)>> = LazyLock::new(|| {
    let mut lines = Vec::new();
    for (path, text) in read_pages() {
        for block in
            all_blocks(&text).filter(|block| ["sh", "console"].contains(&block.language) && !block.is_marked)
        {
            let commands = get_commands(&block.text);
            let trimmed = commands.lines().map(str::trim).filter(|line| !line.is_empty());
            lines.extend(trimmed.map(|line| (path.clone(), line.to_owned())));
        }
    }
    lines
});

/// Lists the manual's lines that tests have run. `make test` removes it first.
pub fn get_execution_log() -> PathBuf {
    repository("target/manual-lines.log")
}

/// Logs the manual's lines in a script that is about to run.
pub fn log_execution(script: &str) {
    let lines = COMMAND_LINES.iter().filter(|(_, line)| script.contains(line));
    let text: String = lines.flat_map(|(_, line)| [line, "\n"]).collect();
    if !text.is_empty() {
        fs::create_dir_all(repository("target")).unwrap();
        let mut log = fs::File::options().append(true).create(true).open(get_execution_log()).unwrap();
        log.write_all(text.as_bytes()).unwrap();
    }
}

pub struct Block<'a> {
    pub heading: &'a str,
    pub language: &'a str,
    pub text: String,
    /// Whether `<!-- not run: REASON -->` comes before it.
    pub is_marked: bool,
}

pub fn all_blocks(page: &str) -> impl Iterator<Item = Block<'_>> {
    let (mut lines, mut heading) = (page.lines(), "");
    std::iter::from_fn(move || {
        let mut is_marked = false;
        while let Some(line) = lines.next() {
            if let Some(language) = line.strip_prefix("```") {
                let text =
                    lines.by_ref().take_while(|line| *line != "```").flat_map(|line| [line, "\n"]).collect();
                return Some(Block { heading, language, text, is_marked });
            } else if line.starts_with('#') {
                heading = line.trim_start_matches(['#', ' ']);
            }
            is_marked = line.starts_with("<!-- not run: ") || is_marked && line.is_empty();
        }
        None
    })
}
