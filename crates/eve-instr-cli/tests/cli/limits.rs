//! Input past a limit is refused, by a process that has little memory and time to do it in.

use eve_instr_mock::{MockModel, Reply};

use crate::support::{Project, Run, SEED, dynamic};

/// Runs `script` with 512 MiB of data and 20 seconds of processor time.
fn capped(project: &Project, script: &str) -> Run {
    project.shell(&format!("ulimit -d 524288 && ulimit -t 20 && {script}"))
}

#[test]
fn a_huge_file() {
    for name in ["instructions.md", "instructions.ts", "skills/big.md"] {
        let project = Project::new(&[SEED, (name, "")]);
        std::fs::File::create(project.path(name)).unwrap().set_len(64 << 30).unwrap();
        capped(&project, "eve-instr build").fails_with("over the limit of 8 MiB");
    }
}

#[test]
fn deep_nesting() {
    let project = Project::new(&[("instructions.ts", &"(".repeat(1_000_000))]);
    capped(&project, "eve-instr build").fails_with("nest");
}

#[test]
fn endless_input() {
    let project = Project::new(&[SEED]).with("EVE_INSTR_MODEL", "echo");
    capped(&project, "yes | eve-instr send -").fails_with("over the limit");
    capped(&project, "eve-instr chat < /dev/zero").fails_with("over the limit");
}

#[test]
fn a_resolver_out_of_bounds_fails_its_turn_and_is_named() {
    for content in [
        "'x'.repeat(9 << 20)",
        "(() => { for (;;); })()",
        "(function again() { return again() + 1; })()",
        "((all) => { for (;;) all.push(new Uint8Array(1 << 20)); })([])",
    ] {
        let project = Project::new(&[("instructions/greedy.ts", &dynamic("user", content))]);
        let run = capped(&project, "eve-instr --model echo --resolver-timeout 2 send Hello");
        run.fails_with("instructions/greedy.ts");
    }
}

#[test]
fn endless_steps() {
    let mock = MockModel::builder().replies(|_| Reply::call("absent", "{}")).start().unwrap();
    let project = Project::new(&[SEED]).with_mock(&mock);
    capped(&project, "eve-instr send Hello").fails_with("--max-steps");
    assert_eq!(mock.calls(), 100);
}

#[test]
fn only_the_turn_that_was_stranded_points_to_resume() {
    let mock = MockModel::builder().replies(|_| Reply::call("absent", "{}")).start().unwrap();
    let project = Project::new(&[SEED]).with_mock(&mock);
    let hints = ["Hello", " "].map(|text| {
        project.run(&["--max-steps=1", "send", "--session=s", text]).stderr.contains("resume s")
    });
    assert_eq!(hints, [true, false]);
}

#[test]
fn a_huge_reply() {
    let mock = MockModel::builder().start().unwrap();
    let delta = serde_json::json!({ "choices": [{ "delta": { "content": "x".repeat(1 << 20) } }] });
    mock.script([Reply::events(vec![delta.to_string(); 20])]);
    capped(&Project::new(&[SEED]).with_mock(&mock), "eve-instr send Hello").fails_with("16 MiB");
}

#[test]
fn an_import_with_no_line_break() {
    let project = Project::new(&[SEED]);
    let sparse = |start: &str| {
        project.write("big", start);
        let file = std::fs::File::options().write(true).open(project.path("big")).unwrap();
        file.set_len(1 << 30).unwrap();
        capped(&project, "eve-instr import big")
    };
    sparse("").fails_with("line 1 is not a line that `export` writes");
    let commit = format!(r#"{{"commit":{{"data":"{}"#, "x".repeat(100_000));
    sparse(&commit).fails_with("line 1 is too long for the memory");
}

#[test]
fn options_set_the_limits_on_code() {
    let run = |module: &str, option: &str| {
        Project::new(&[("instructions.ts", module)]).run(&["--model=echo", option, "send", "Hi"])
    };
    let deep = dynamic("system", "`${(function down(n) { return n && down(n - 1) + 1; })(2500)}`");
    run(&deep, "--script-stack=1").fails_with("stack");
    run(&deep, "--script-stack=16").ok();
    run(&dynamic("system", "(() => { for (;;); })()"), "--script-cpu-time=0.25")
        .fails_with("250ms");
    let slow =
        "await new Promise((done) => setTimeout(done, 60_000)); export default { content: 'a' };";
    run(slow, "--module-timeout=0.25").fails_with("250ms");
}

#[test]
fn options_set_the_limits_on_model_calls_and_results() {
    let mock = MockModel::builder().start().unwrap();
    let tool = "export default { description: 'Reads.', inputSchema: { type: 'object' },
        execute: () => 'word '.repeat(2000) };";
    let files = [("agent/instructions.md", "Help."), ("agent/tools/read.ts", tool)];
    let project = Project::new(&files).with_mock(&mock);
    mock.script([Reply::hang()]);
    let run = project.run(&["--model-retries=0", "--model-stall-timeout=0.25", "send", "Hi"]);
    assert_eq!((run.status, mock.calls()), (Some(1), 1), "{run}");

    mock.script([Reply::call("read", "{}")]);
    project.run(&["--result-budget=500", "send", "Hi"]).ok();
    assert!(mock.requests().last().unwrap().last_text().contains("characters left out"));
}
