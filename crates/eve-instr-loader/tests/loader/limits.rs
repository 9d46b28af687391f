//! Code that runs away fails by name, and takes nothing else with it.

use std::time::Duration;

use eve_instr_loader::{Limits, limits::NESTING};

use crate::{
    chat::{Chat, dynamic},
    support::{Project, Verdicts, outline},
};

const SHORT: Duration = Duration::from_millis(500);

/// `a.ts` waits for a timer while `b.ts`, given the input `bad`, runs `mistake` on line 3.
fn project(mistake: &str) -> Project {
    let waits = "async () => void await new Promise((done) => setTimeout(done, 1))";
    let errs = format!(
        "async (ctx) => {{ if (ctx.turn.input[0].text === 'bad') {{\n{mistake}\n}} \
         return {{ content: 'Fine.' }} }}"
    );
    Project::new(&[("instructions/a.ts", &dynamic(waits)), ("instructions/b.ts", &dynamic(&errs))])
}

/// Gives the failure of a bad turn, and checks that its session and another go on.
async fn failure_of(chat: &Chat) -> String {
    let (failure, other) = tokio::join!(chat.system("s", "bad"), chat.system("other", "good"));
    assert_eq!([other, chat.system("s", "good").await], ["Fine."; 2], "after {failure}");
    failure
}

#[tokio::test]
async fn a_loop_with_no_end_is_named_even_if_it_holds_up_an_earlier_resolver() {
    let cases = [
        "for (;;) {}",
        "for (;;) try { for (;;) {} } catch {}",
        "for (;;) await null",
        "/(a+)+$/.test('a'.repeat(64) + '!')",
        "await new Promise(() => setTimeout(() => { for (;;) {} }))",
    ];
    let mut verdicts = Verdicts::default();
    for mistake in cases {
        let project = project(mistake);
        let chat =
            Chat::new(&project.loader().limits(Limits { busy_time: SHORT, ..Limits::default() }));
        let failure = failure_of(&chat).await.replace(" (for instructions/a.ts)", "");
        let (place, what) = failure.split_once(" failed: ").unwrap().1.split_once(": ").unwrap();
        let expected = "ran without a pause, up to the limit of 500ms; look for a loop with no end";
        verdicts.compare(
            mistake,
            (place.split(':').next(), what),
            (Some("instructions/b.ts"), expected),
        );
    }
}

#[tokio::test]
async fn waiting_is_not_running() {
    let project = project(
        "await new Promise((done) => setTimeout(done, 700)); for (let i = 0; i < 3e4; i++);",
    );
    let chat =
        Chat::new(&project.loader().limits(Limits { busy_time: SHORT, ..Limits::default() }));
    assert_eq!(chat.system("s", "bad").await, "Fine.");
}

/// Opening a pipe takes the thread off its core, as a busy machine does.
#[cfg(unix)]
#[tokio::test]
async fn time_without_a_core_is_not_running() {
    let compute = "for (let i = 0; i < 3e4; i++);";
    let project = project(&format!("{compute} require('fs').writeFileSync('pipe', ''); {compute}"));
    let pipe = project.path("pipe");
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let chat =
        Chat::new(&project.loader().limits(Limits { busy_time: SHORT, ..Limits::default() }));
    std::thread::spawn(move || {
        std::thread::sleep(SHORT * 3);
        std::fs::read(pipe)
    });
    assert_eq!(chat.system("s", "bad").await, "Fine.");
}

#[tokio::test]
async fn a_resolver_that_hangs_fails_at_the_runtimes_deadline() {
    let project = project("await new Promise(() => {})");
    let agent = project.loader().load().unwrap().agent().unwrap();
    let chat = Chat::with(agent, |runtime| runtime.resolver_timeout(Duration::from_secs(2)));
    let expected =
        "`instructions/b.ts` did not finish within 2s; make it faster, or raise the limit";
    assert_eq!(failure_of(&chat).await, expected);
}

#[tokio::test]
async fn stack_and_memory_have_limits() {
    let stack = "ran out of stack, up to the limit of 0.5 MiB";
    let memory = "ran out of memory, up to the limit of 8 MiB";
    let cases = [
        ("const f = () => f() + 1; f()", stack),
        ("const a = { get b() { return JSON.stringify(a) } }; a.b", stack),
        ("const f = () => (require('node:os'), f() + 1); f()", stack),
        ("JSON.parse('['.repeat(1e6))", stack),
        ("let a = []; for (let i = 0; i < 2e4; i++) a = [a]; await ctx.memo('k', () => a)", stack),
        ("'a'.repeat(1e8)", memory),
        ("new Uint8Array(1e8)", memory),
        ("for (const all = []; ; ) all.push('a'.repeat(1e4))", memory),
        ("for (;;) globalThis.kept = { next: globalThis.kept }", memory),
    ];
    let limits = Limits { memory_bytes: 8 << 20, stack_bytes: 512 << 10, ..Limits::default() };
    let mut verdicts = Verdicts::default();
    for (mistake, expected) in cases {
        let project = project(mistake);
        let failure = failure_of(&Chat::new(&project.loader().limits(limits))).await;
        let is_named = failure.contains("instructions/b.ts:") && failure.contains(expected);
        verdicts.compare(&format!("{mistake}: {failure}"), is_named, true);
    }
}

#[test]
fn a_build_names_each_module_that_runs_away() {
    let project = Project::new(&[
        ("instructions/a.ts", "\nfor (;;) Math.abs(1);\nexport default {}"),
        ("instructions/b.ts", "export default await new Promise(() => {})"),
        ("instructions/c.ts", "export default (function f() { return f() })()"),
        ("instructions/d.ts", "export default { content: 'Fine.' }"),
    ]);
    let module_deadline = Duration::from_secs(2);
    let limits = Limits { busy_time: SHORT / 5, module_deadline, ..Limits::default() };
    let expected = [
        "error: instructions/a.ts:2: ran without a pause, up to the limit of 100ms; \
         look for a loop with no end",
        "error: instructions/b.ts:1: did not finish loading within 2s; \
         look for an `await` that gets no answer, or build again if the machine was busy",
        "error: instructions/c.ts:1: ran out of stack, up to the limit of 1 MiB; \
         look for a recursion with no end",
    ];
    assert_eq!(outline(project.loader().limits(limits).load()), expected);
}

#[test]
fn a_tool_that_was_too_slow_to_load_is_tried_again() {
    let tool = "await new Promise((done) => setTimeout(done, 300));\n\
                export default { description: 'T.', execute() {} }";
    let project = Project::new(&[("instructions.md", ""), ("tools/t.ts", tool)]);
    let hasty = Limits { module_deadline: Duration::from_millis(1), ..Limits::default() };
    assert!(
        project
            .loader()
            .limits(hasty)
            .allow_broken(true)
            .load()
            .unwrap()
            .manifest()
            .tools
            .is_empty()
    );
    assert_eq!(project.outline(), ["tool t"]);
}

#[test]
fn deep_nesting_is_refused_before_it_can_overflow_a_stack() {
    let shapes = [
        ("parentheses", "const a = ", "(", "1", ")"),
        ("arrays", "const a = ", "[", "", "]"),
        ("blocks", "", "{", "", "}"),
        ("signs", "const a = ", "!", "1", ""),
        ("a sum", "const a = ", "", "1", "+1"),
        ("calls", "f", "", "", ".f()"),
        ("arrows", "const a = ", "a=>", "1", ""),
        ("templates", "const a = ", "`${", "1", "}`"),
        ("conditions", "", "if(a);else ", ";", ""),
        ("patterns", "const ", "[", "a", "]"),
        ("targets", "", "[", "a", "]"),
        ("types", "type A = ", "A<", "1", ">"),
        ("namespaces", "namespace a", ".a", "{ export const a = 1 }", ""),
    ];
    let refusal =
        "error: instructions.ts:1: nests deeper than the limit of 2000 levels; flatten it";
    let mut verdicts = Verdicts::default();
    for (case, start, open, middle, close) in shapes {
        for depth in [NESTING + 1, 15 * NESTING] {
            let end = if matches!(case, "patterns" | "targets") { " = a" } else { "" };
            let source = [start, &open.repeat(depth), middle, &close.repeat(depth), end].concat();
            let outline = Project::new(&[("instructions.ts", &source)]).outline();
            verdicts.compare(&format!("{depth} {case}"), outline, [refusal]);
        }
    }
}

#[test]
fn deep_data_and_long_chains_of_imports_end_at_the_stack_limit() {
    let json = Project::new(&[("instructions.ts", "import './0.json'")]);
    json.write("0.json", "[".repeat(100_000) + &"]".repeat(100_000));
    let chain = Project::new(&[("instructions.ts", "import './0.js'"), ("1000.js", "export {}")]);
    (0..1000).for_each(|n| chain.write(&format!("{n}.js"), format!("import './{}.js'", n + 1)));
    for project in [json, chain] {
        let limits = Limits { stack_bytes: 256 << 10, ..Limits::default() };
        let refusal = "error: instructions.ts: ran out of stack, up to the limit of 0.25 MiB; \
                       look for a recursion with no end";
        assert_eq!(outline(project.loader().limits(limits).load()), [refusal]);
    }
}

#[tokio::test]
async fn a_file_larger_than_the_memory_limit_is_not_read() {
    let project = project("await require('fs/promises').readFile('big');");
    project.write("big", vec![0; 9 << 20]);
    let limits = Limits { memory_bytes: 8 << 20, ..Limits::default() };
    let failure = failure_of(&Chat::new(&project.loader().limits(limits))).await;
    assert!(failure.contains("the file is over the limit of 8 MiB"), "{failure}");
}
