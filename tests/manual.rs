//! The manual's commands are run by tests, and its links lead somewhere.

use std::fs;
use std::path::Path;

use itertools::Itertools;
use test_support::manual;

#[test]
fn the_other_suites_have_run_every_command_that_is_not_marked() {
    let log = fs::read_to_string(manual::get_execution_log()).expect("run `make test test-releases` first");
    let missing = manual::COMMAND_LINES.iter().filter(|(_, line)| !log.lines().contains(&&**line));
    assert_eq!(missing.map(|(page, line)| format!("{}: {line}", page.display())).join("\n"), "");
}

/// As GitHub makes it from a heading.
fn anchor(heading: &str) -> String {
    let kept = heading.trim_start_matches('#').trim().chars();
    let kept: String = kept.filter(|letter| letter.is_alphanumeric() || " -_".contains(*letter)).collect();
    kept.to_lowercase().replace(' ', "-")
}

fn leads_somewhere(page: &Path, link: &str) -> bool {
    let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() { page.to_owned() } else { page.with_file_name(file) };
    let has_heading = |text: String| text.lines().any(|line| line.starts_with('#') && anchor(line) == wanted);
    target.exists() && (wanted.is_empty() || fs::read_to_string(target).is_ok_and(has_heading))
}

#[test]
fn every_link_leads_to_a_page_and_its_heading() {
    let mut broken = Vec::new();
    for (page, text) in manual::read_pages() {
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://") && !leads_somewhere(&page, link)) {
            broken.push(format!("{}: {link}", page.display()));
        }
    }
    assert_eq!(broken, [""; 0]);
}
