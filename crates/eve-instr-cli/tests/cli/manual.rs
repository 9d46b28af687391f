//! Runs the manual. Each page gets an empty folder, and its blocks are taken in order:
//!
//! - A block with `title="PATH"` is saved there. A page's files must make an agent that runs.
//! - In a `console` block, each `$` line is run, and must print what follows it. `…` is any text.
//! - An `sh` block needs a key or a server, so its `eve-instr` commands are only parsed.

use std::fs;

use crate::support::{Project, repository};

#[test]
fn every_page_works_as_written() {
    let pages = fs::read_dir(repository().join("docs")).unwrap().map(|page| page.unwrap().path());
    let pages = pages.filter(|page| page.extension().is_some_and(|extension| extension == "md"));
    let others =
        ["README.md", "crates/eve-instr-cli/README.md"].map(|page| repository().join(page));
    let mut checked = 0;
    // The samples of that page need Node and servers, so the loader's `node_samples` runs them.
    for page in pages.chain(others).filter(|page| !page.ends_with("engines.md")) {
        println!("{}", page.display());
        checked += follow(&fs::read_to_string(page).unwrap());
    }
    assert!(checked > 20, "only {checked} blocks were found");
}

/// Returns how many blocks it checked.
fn follow(page: &str) -> usize {
    let project = Project::new(&[]);
    for part in ["examples/support/agent", "examples/support/prompt-tests"] {
        project.copy(part, part);
    }
    let (mut checked, mut has_files) = (0, false);
    for block in page.split("\n```").skip(1).step_by(2) {
        let (info, body) = block.split_once('\n').unwrap();
        match info.split_once(" title=") {
            Some((_, title)) => {
                project.write(title.trim_matches('"'), body);
                has_files = true;
            }
            None if info == "console" => run_commands(&project, body),
            None if info == "sh" => parse_commands(&project, body),
            None => {
                assert!(info != "ts", "this sample has no title, so it is never run:\n{body}");
                continue;
            }
        }
        checked += 1;
    }
    if has_files {
        let run = project.run(&["--model=echo", "send", "--session=end", "--caller=c-17", "Hello"]);
        assert!(run.status == Some(0) && run.stderr.is_empty(), "{run}");
    }
    checked
}

fn run_commands(project: &Project, block: &str) {
    for step in format!("\n{block}").split("\n$ ").skip(1) {
        let (command, expected) = step.split_once('\n').unwrap_or((step, ""));
        let command = command.replace("cargo run -q --", "eve-instr");
        let run = project.shell(&format!("exec 2>&1; {command}"));
        assert!(matches(expected.trim_end(), run.stdout.trim_end()), "{run}\nis not:\n{expected}");
    }
}

fn parse_commands(project: &Project, block: &str) {
    for command in block.replace("\\\n", "").lines().filter(|line| line.starts_with("eve-instr ")) {
        let command = command.split(" #").next().unwrap();
        project.shell(&format!("{command} --help")).ok();
    }
}

fn matches(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('…') else { return pattern == text };
    let Some(text) = text.strip_prefix(start) else { return false };
    (0..=text.len()).any(|skipped| text.get(skipped..).is_some_and(|text| matches(rest, text)))
}
