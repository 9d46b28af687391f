//! What an author is told: the file, the line in their own source, and the fix.

use crate::{
    chat::{Chat, dynamic},
    support::{Project, Verdicts, check_outlines},
};

/// Three lines that compile to nothing, so that a line of compiled code would be a wrong answer.
const TYPES: &str = "interface Unused {\n  field: string;\n}\n";

#[test]
fn a_bad_definition_gets_its_line_and_its_fix() {
    let cases = [
        (
            "the retired field",
            "export default { markdown: 'A.' }",
            "4: gives an instruction with the retired field `markdown`; \
             rename it to `content`, as in `defineInstructions({ content: \"…\" })`",
        ),
        (
            "an unknown field",
            "export default { content: 'A.', cache: true }",
            "4: gives an instruction with the unknown field `cache`; \
             remove it, as the fields are content, role",
        ),
        (
            "an unknown role",
            "export default { content: 'A.', role: 'assistant' }",
            "4: gives `role` as \"assistant\"; use \"system\" or \"user\"",
        ),
        (
            "a promise",
            "export default { content: Promise.resolve('A.') }",
            "4: gives `content` as an instance of Promise; `await` it",
        ),
        (
            "bare text",
            "export default 'A.'",
            "4: gives a string, not an instruction; use `defineInstructions({ content: \"…\" })`",
        ),
        (
            "no default export",
            "export const content = 'A.'",
            " has no default export; put `export default` before its definition",
        ),
        (
            "no export at all",
            "",
            " has no default export; put `export default` before its definition",
        ),
        (
            "an unsupported event",
            &dynamic("{ events: { 'step.started'() {} } }"),
            "5: handles the unsupported event `step.started`; use `session.started` or \
             `turn.started`, or `defineDynamic((ctx) => …)` to run before each model call",
        ),
        (
            "handlers outside `events`",
            &dynamic("{ 'turn.started'() {} }"),
            "5: calls `defineDynamic` with neither a function nor just `events`; \
             give it `(ctx) => …`, or `{ events: { \"turn.started\": (event, ctx) => … } }`",
        ),
        ("bad syntax", "\nconst a = ;", "5: Unexpected token; correct the syntax there"),
        ("a throw", "enum E { A }\n\nthrow new RangeError('no')", "6: RangeError: no"),
        (
            "a slip inside a longer statement",
            "export default {\n  content:\n    missing.name,\n}",
            "6: ReferenceError: missing is not defined",
        ),
        (
            "a missing file",
            "import './gone.ts'",
            "4: cannot find `./gone.ts`; check the path, and its letter case",
        ),
        (
            "a missing package",
            "import 'left-pad'",
            "4: cannot find `left-pad`; install the package, as with `npm install`",
        ),
    ];
    let mut verdicts = Verdicts::default();
    for (case, source, expected) in cases {
        let project = Project::new(&[("agent/instructions.ts", &format!("{TYPES}{source}"))]);
        let expected = format!("error: agent/instructions.ts:{expected}");
        verdicts.compare(case, project.outline(), [expected]);
    }
}

#[test]
fn a_problem_in_an_import_is_placed_there() {
    let throws = format!("{TYPES}export function f() {{\n  throw new Error('no');\n}}");
    let calls = ("instructions.ts", "\nimport { f } from './lib/f';\nexport default f();");
    check_outlines(&[
        (
            "a throw",
            &[calls, ("lib/f.ts", &throws)],
            &["error: lib/f.ts:5: no (for instructions.ts)"],
        ),
        (
            "a missing export",
            &[calls, ("lib/f.ts", "export const g = 1;")],
            &[
                "error: instructions.ts:2: SyntaxError: Could not find export 'f' in module 'lib/f.ts'",
            ],
        ),
        (
            "a throw in a package is placed at the author's call",
            &[
                ("instructions.ts", "import { f } from 'p';\n\nf();"),
                ("node_modules/p/index.js", "export function f() { throw new Error('no') }"),
            ],
            &["error: instructions.ts:3: no"],
        ),
        (
            "bad JSON",
            &[("instructions.ts", "import './a.json'"), ("a.json", "{\n\"a\": 1,\n}")],
            &["error: a.json:3: is not JSON: key must be a string at line 3 column 1; \
               correct the syntax there"],
        ),
        (
            "text without ?raw",
            &[("instructions.ts", "import './a.md'"), ("a.md", "A.")],
            &["error: a.md: is imported, but is neither a module nor JSON; \
               end the import's path with `?raw` to get its text"],
        ),
    ]);
}

#[test]
fn every_problem_is_reported_and_each_once() {
    let project = Project::new(&[
        ("instructions/a.ts", "import '../lib/bad.ts';\nimport './gone.ts';"),
        ("instructions/b.ts", "import '../lib/bad.ts';"),
        ("instructions/c.ts", "throw new Error('first')"),
        ("instructions/d.ts", "throw new Error('second')"),
        ("instructions/e.md", "Fine."),
        ("lib/bad.ts", "const = 1"),
        ("skills/f/SKILL.md", "No header."),
    ]);
    let expected = [
        "error: instructions/a.ts:2: cannot find `./gone.ts`; check the path, and its letter case",
        "error: lib/bad.ts:1: Unexpected token; correct the syntax there",
        "error: instructions/c.ts:1: first",
        "error: instructions/d.ts:1: second",
        "error: skills/f/SKILL.md:1: has no description; \
         start it with the lines `---`, `description: When to use this.` and `---`",
    ];
    assert_eq!(project.outline(), expected);
}

#[test]
fn bad_settings_leave_the_instructions_working() {
    let cases = [
        ("a throw", "\nthrow new Error('no key')", "failed: agent.ts:2: is not loaded: no key"),
        (
            "a window that is no count",
            "export default { modelContextWindowTokens: '8k' }",
            "failed: agent.ts:1: is not loaded: gives `modelContextWindowTokens` as something \
             other than a count; make it a whole number above zero",
        ),
        (
            "a provider with an address of its own",
            "export default { model: { modelId: 'a', config: { baseURL: 'http://127.0.0.1/' } } }",
            "failed: agent.ts: has a model that has a base URL of its own, so no id can stand \
             for it; to call it, pass `--model PROVIDER/NAME`; for a server of your own, pass \
             `--model openai/NAME --base-url URL`",
        ),
    ];
    let mut verdicts = Verdicts::default();
    for (case, source, note) in cases {
        let project = Project::new(&[("instructions.md", "A."), ("agent.ts", source)]);
        verdicts.compare(case, project.outline(), ["instructions.md System: A.", note]);
    }
}

#[test]
fn a_value_that_a_build_freezes_is_pointed_out() {
    let reads = [
        "Date.now()",
        "Date(1)",
        "new Date()",
        "new Intl.DateTimeFormat('en-US').format()",
        "new Intl.DateTimeFormat('en-US').formatToParts()",
        "performance.now()",
        "performance.timeOrigin",
        "process.hrtime()",
        "fs.statSync('.').mtimeMs",
        "fs.statSync('.').mtime",
        "process.hrtime.bigint()",
    ];
    let expected = [
        "instructions/a.ts System: A.",
        "instructions/b.ts System: 1970-01-01T00:00:00.000Z",
        "frozen: instructions/a.ts: read the clock when it was built, and stays as it was; \
         use `defineDynamic` for what should be fresh",
    ];
    for read in reads {
        let source = format!("import fs from 'fs'; export default {{ content: {read} && 'A.' }}");
        let project = Project::new(&[
            ("instructions/a.ts", &source),
            ("instructions/b.ts", "export default { content: new Date(0).toISOString() }"),
        ]);
        assert_eq!(project.outline(), expected, "{read}");
    }
}

#[test]
fn a_build_watches_dates_and_random_numbers_without_changing_them() {
    let source = "class Day extends Date {}
        const day = new Day(5), isSame = new Date(0).constructor === Date;
        export default { content: `${[day instanceof Day, +day, isSame, Math.random() < 1]}` }";
    let project = Project::new(&[("instructions.ts", source)]);
    let outline = project.outline();
    assert_eq!(outline[0], "instructions.ts System: true,5,true,true");
    assert!(outline[1].starts_with("frozen: instructions.ts: read a random value"), "{outline:?}");
    let build = project.loader().build().unwrap();
    assert!(build.frozen_variables()[0].message.starts_with("read the variable TZ"));
}

#[test]
fn a_repeated_read_is_reported_once_for_each_definition() {
    let source =
        "const native = globalThis.__eveInstr ?? globalThis[Symbol.for('eve-instr.native')];
        const { ask } = native;
        let calls = 0;
        native.ask = (json) => (calls++, ask(json));
        for (let n = 0; n < 100; n++) globalThis.last = [new Date(n), Date.now(), Math.random()];
        native.ask = ask;
        export default { content: `${calls}` }";
    let project = Project::new(&[("instructions/a.ts", source), ("instructions/b.ts", source)]);
    let expected = ["instructions/a.ts System: 3", "instructions/b.ts System: 3"];
    assert_eq!(project.outline()[..2], expected);
}

#[test]
fn a_frozen_value_is_pointed_out_when_its_module_ran_for_an_earlier_definition() {
    let project = Project::new(&[
        ("lib/now.ts", "export default { content: typeof Date.now() }"),
        ("instructions/a.ts", "export { default } from '../lib/now'"),
        ("instructions/b.ts", "export { default } from '../lib/now'"),
        ("instructions/c.ts", "export default { content: 'C.' }"),
    ]);
    let notes = project.outline().split_off(3);
    let start = "frozen: instructions/b.ts: imports code that may have read the clock";
    assert!(notes.len() == 2 && notes[1].starts_with(start), "{notes:?}");
}

#[tokio::test]
async fn a_failure_in_a_session_is_placed_too() {
    let cases = [
        ("a throw after an await", "async () => {\nawait 0;\nthrow new Error('no') }", "7: no"),
        ("a thrown string", "() => { throw 'no' }", "5: no"),
        (
            "a function's result is checked",
            "() => ({ markdown: 'A.' })",
            "5: gives an instruction with the retired field `markdown`; \
             rename it to `content`, as in `defineInstructions({ content: \"…\" })`",
        ),
        (
            "so is a handler's",
            "{ events: { 'turn.started': () => [] } }",
            "5: gives an array, not an instruction; use `defineInstructions({ content: \"…\" })`",
        ),
    ];
    let mut verdicts = Verdicts::default();
    for (case, source, expected) in cases {
        let source = format!("{TYPES}{}", dynamic(source));
        let project = Project::new(&[("agent/instructions.ts", &source)]);
        let expected = format!("instructions.ts failed: agent/instructions.ts:{expected}");
        verdicts.compare(case, Chat::new(&project.loader()).system("s", "Hi.").await, expected);
    }
}
