//! A manifest leaves out what an agent cannot reach of a package, and nothing else.

use crate::{
    chat::{Chat, dynamic},
    support::{Files, Project, Verdicts},
};

const UNUSED: &str = "export const unused = () => 'LEFT OUT';";

#[tokio::test]
async fn a_pruned_package_does_what_the_whole_one_did() {
    let word = format!("export const word = 'kept'; {UNUSED}");
    let word = word.as_str();
    let log = |text| format!("(globalThis.log ??= []).push('{text}'); {UNUSED}");
    let cases: [(&str, Files<'_>, &str); 13] = [
        (
            "a namespace that is exported again",
            &[("index", "import * as z from './a.mjs'; export { z };"), ("a", word)],
            "p.z.word",
        ),
        (
            "stars in a cycle, and a new name",
            &[
                ("index", "export * from './a.mjs'; export * as other from './c.mjs';"),
                ("a", "export * from './index.mjs'; export { word as 'text' } from './b.mjs';"),
                ("b", word),
                ("c", UNUSED),
            ],
            "p.text",
        ),
        (
            "a namespace that is passed on",
            &[
                ("index", &format!("export * as all from './a.mjs'; {UNUSED}")),
                ("a", "export let kept;"),
            ],
            "Object.keys(p.all)",
        ),
        (
            "effects, in order, behind a module that is left out",
            &[
                ("index", "import './a.mjs'; import './c.mjs'; export { word } from './d.mjs';"),
                ("a", &format!("import './b.mjs'; {UNUSED}")),
                ("b", &log("ke")),
                ("c", &log("pt")),
                ("d", word),
            ],
            "p.word && log.join('')",
        ),
        (
            "a cycle that is entered at the same place",
            &[
                ("index", "export * from './enters.mjs'; export * from './b.mjs';"),
                ("enters", &format!("import './a.mjs'; {UNUSED}")),
                ("a", "import { first } from './b.mjs'; export const second = first;"),
                (
                    "b",
                    "import { second } from './a.mjs'; export const first = 'kept', get = () => second;",
                ),
            ],
            "p.get()",
        ),
        (
            "a call whose result is unused, unless it is marked as pure",
            &[(
                "index",
                "export const all = []; const a = all.push('kept');
                 const b = /* @__PURE__ */ all.push('LEFT OUT');",
            )],
            "p.all",
        ),
        (
            "a static block, and not a field",
            &[(
                "index",
                "export let word; class A { static { word = 'kept' } } class B { b = print('LEFT OUT') }",
            )],
            "p.word",
        ),
        (
            "a variable that is declared twice",
            &[("index", &format!("export var word = 'first'; var word = 'kept'; {UNUSED}"))],
            "p.word",
        ),
        (
            "a name that is shadowed",
            &[
                ("index", "import * as a from './a.mjs'; export default ((a) => a)(a.word);"),
                ("a", word),
            ],
            "p.default",
        ),
        (
            "a dynamic import",
            &[
                ("index", &format!("export const get = () => import('./a.mjs'); {UNUSED}")),
                ("a", "export const word = 'kept';"),
            ],
            "(await p.get())['wo' + 'rd']",
        ),
        (
            "a method that a factory of arrow functions made",
            &[
                (
                    "index",
                    &format!(
                        "import * as a from './a.mjs'; export const get = a.make('kept'); {UNUSED}"
                    ),
                ),
                ("a", "export const make = (word) => () => word;"),
            ],
            "p.get()",
        ),
        (
            "an eval",
            &[("index", "const word = 'kept'; export const get = () => eval('word');")],
            "p.get()",
        ),
        (
            "statements with no semicolons",
            &[("index", "export let word = 'kept'\nfunction f() { 'LEFT OUT' }\n[word] = [word]")],
            "p.word",
        ),
    ];
    let mut verdicts = Verdicts::default();
    for (case, files, expression) in cases {
        let resolver = dynamic(&format!("async () => ({{ content: `${{{expression}}}` }})"));
        let source = format!("import * as p from 'p/index.mjs'; {resolver}");
        let project = Project::new(&[("agent/instructions.ts", &source)]);
        for (name, source) in files {
            project.write(&format!("node_modules/p/{name}.mjs"), source);
        }
        let manifest = project.loader().load().unwrap().manifest().to_bytes();
        verdicts.compare(case, String::from_utf8(manifest).unwrap().contains("LEFT OUT"), false);
        // The second session gets the bytecode that the first left.
        let chat = Chat::new(&project.loader());
        let shown = [chat.system("first", "Hi.").await, chat.system("second", "Hi.").await];
        verdicts.compare(case, shown, ["kept"; 2]);
    }
}

#[tokio::test]
async fn a_package_may_import_as_a_module_and_export_as_a_script() {
    let source = format!("import p from 'p/index.js'; {}", dynamic("() => ({ content: p.word })"));
    let project = Project::new(&[
        ("agent/instructions.ts", &source),
        ("node_modules/p/index.js", "import { word } from './a.mjs'; module.exports = { word };"),
        ("node_modules/p/a.mjs", "export const word = 'kept';"),
    ]);
    assert_eq!(Chat::new(&project.loader()).system("s", "Hi.").await, "kept");
}

#[tokio::test]
async fn a_later_session_links_a_cycle_through_commonjs_and_names_the_right_line() {
    let resolver =
        dynamic("(ctx) => {\nthrow new Error(`${all.word} ${import.meta.url.slice(-3)}`) }");
    let project = Project::new(&[
        ("agent/instructions.ts", &format!("import {{ all }} from 'p/a.mjs'; {resolver}")),
        ("node_modules/p/a.mjs", "import './b.mjs'; export * as all from './c.cjs';"),
        ("node_modules/p/b.mjs", "import './a.mjs'; globalThis.b = 1;"),
        ("node_modules/p/c.cjs", "exports.word = require('./d.mjs').word;"),
        ("node_modules/p/d.mjs", "export const word = 'kept';"),
    ]);
    let chat = Chat::new(&project.loader());
    for session in ["first", "second"] {
        let failure = chat.system(session, "Hi.").await;
        assert_eq!(failure, "instructions.ts failed: agent/instructions.ts:3: kept .ts");
    }
}

/// Statements for generated modules. `#` becomes a number that no other statement has, and `next`
/// is the namespace of a later module. Each `f#` is an export that the agent may call.
const STATEMENTS: &[&str] = &[
    "export const k# = #; export function f#() { return this?.k#; }",
    "export const k# = #; export function f#(a = () => this?.k#) { return a(); }",
    "export const k# = #; export const f# = function () { return this?.k#; };",
    "export const k# = #; export let f# = () => 0; f# = function () { return this?.k#; };",
    "export const k# = #; function g#() { return this?.k#; } export { g# as f# };",
    "export const k# = #; const m# = () => function () { return this?.k#; }; export const f# = m#();",
    "export const k# = #; export const f# = next.method('k#');",
    "export const f# = () => next.size();",
    "export const f# = () => (next.size)();",
    "export const f# = () => next?.size?.();",
    "export const f# = () => next.size``;",
    "export const f# = () => next.shared;",
    "export { size as f# } from NEXT;",
    "export * from NEXT;",
    "import ANY;",
    "import { shared as unused# } from ANY;",
    "const a# = spy(#).member;",
    "const a# = spy(#)['member'];",
    "const s# = spy(#); const a# = s#.member;",
    "const a# = { get b() { return log(#); } }.b;",
    "const s# = spy(#); const { member: a# } = s#;",
    "const s# = spy(#); export const [a#, b#] = s#;",
    "const s# = spy(#); const a# = [...s#];",
    "const s# = spy(#); const a# = { ...s# };",
    "const s# = spy(#); const a# = `${s#}`;",
    "const s# = spy(#); const a# = s# + 1, b# = 2;",
    "const s# = spy(#); const a# = -s#;",
    "const s# = spy(#); const a# = s# == 1;",
    "const s# = spy(#); const a# = { [s#]: 1 };",
    "const s# = spy(#); const a# = 'member' in s#;",
    "const s# = spy(#); const a# = {} instanceof s#;",
    "const s# = spy(#); const a# = new Set(s#);",
    "const s# = spy(#); const a# = new Map([s#]);",
    "const s# = spy(#); const a# = Symbol(s#);",
    "const s# = spy(#); const a# = new RegExp('a', s#.flags);",
    "const s# = spy(#); class A# extends s# {}",
    "const s# = spy(#); class A# { [s#]() {} }",
    "const s# = spy(#); class A# { static a = s#.member; }",
    "let s# = 1; s# = spy(#); const a# = `${s#}`;",
    "var s# = spy(#); const a# = `${s#}`; var s# = 1;",
    "Object.defineProperty(globalThis, 'g#', { get: () => log(#) }); const a# = g#;",
    "const a# = /* @__PURE__ */ String(log(#));",
    "const a# = await log(#);",
    "const a# = [`${'LEFT OUT' + 1}`, new Set([Number.MAX_VALUE]), next.shared];",
];

/// `spy(n)` logs whatever is done to it.
const SPY: &str = "const lines = (globalThis.lines = []);
    globalThis.log = (line) => lines.push(line);
    globalThis.spy = (name) => new Proxy(function () {}, {
      has: (_, key) => Boolean(log(`${name} has ${key}`)),
      ownKeys: (target) => (log(`${name} keys`), Reflect.ownKeys(target)),
      get(target, key) {
        log(`${name}.${String(key)}`);
        if (key === Symbol.iterator) return () => [1, 2].values();
        return key === Symbol.toPrimitive ? () => 1 : target[key];
      },
    });";

/// The modules of a package, and an expression that calls some of their exports.
fn generated_package(seed: u64) -> (Vec<String>, String) {
    const MODULES: usize = 5;
    const METHOD: &str =
        "export function method(key) { return function () { return this?.[key]; }; }\n";
    let mut random = fastrand::Rng::with_seed(seed);
    let (mut modules, mut calls, mut number) = (Vec::new(), Vec::new(), 0);
    for index in 0..MODULES {
        let next = format!("'./{}.mjs'", random.usize(index + 1..=MODULES));
        let mut source = format!("import * as next from {next}; export var shared = {index};\n");
        source += "export function size() { return Object.keys(this ?? {}).length; }\n";
        source += METHOD;
        for _ in 0..random.usize(..5) {
            number += 1;
            let any = format!("'./{}.mjs'", random.usize(..MODULES));
            let statement = STATEMENTS[random.usize(..STATEMENTS.len())];
            if statement.contains("f#") && random.bool() {
                calls.push(format!("p.f{number}?.()"));
            }
            let statement = statement.replace("NEXT", &next).replace("ANY", &any);
            source += &(statement.replace('#', &number.to_string()) + "\n");
        }
        modules.push(source);
    }
    modules.push(format!("export var shared = 'last'; export const size = () => 0; {METHOD}"));
    (modules, format!("[[{}], lines].join(' | ')", calls.join(", ")))
}

/// The agent's own files are never pruned, so they show what a package must do.
#[tokio::test]
async fn a_generated_package_does_what_the_same_code_does_in_the_agent() {
    let (mut verdicts, mut were_pruned) = (Verdicts::default(), 0);
    for seed in 0..150 {
        let (modules, expression) = generated_package(seed);
        let resolver = dynamic(&format!("() => ({{ content: {expression} }})"));
        let mut results = Vec::new();
        for folder in ["lib", "node_modules/p"] {
            let imports = format!("import './spy.js'; import * as p from './{folder}/0.mjs';");
            let project = Project::new(&[("spy.js", SPY)]);
            project.write("instructions.ts", imports + &resolver);
            for (index, source) in modules.iter().enumerate() {
                project.write(&format!("{folder}/{index}.mjs"), source);
            }
            let build = project.loader().load().unwrap();
            let code = build.manifest().modules.values().map(|module| &*module.code);
            let has_unused = code.collect::<String>().contains("LEFT OUT");
            let chat = Chat::with(build.agent().unwrap(), |runtime| runtime);
            results.push((chat.system("s", "Hi.").await, has_unused));
        }
        were_pruned += usize::from(results[0].1 && !results[1].1);
        verdicts.compare(&format!("seed {seed}: {modules:#?}"), &results[1].0, &results[0].0);
    }
    assert!(were_pruned > 0);
}

#[tokio::test]
async fn a_module_in_a_cycle_and_one_that_cannot_load_behave_as_before() {
    let cases: [(Files<'_>, &str); 3] = [
        (
            &[
                ("index", "import './barrel.mjs';"),
                ("barrel", "import './a.mjs'; import './b.mjs';"),
                ("a", "import './barrel.mjs'; globalThis.order = 'a';"),
                ("b", "globalThis.order += 'b';"),
            ],
            "ab",
        ),
        (&[("index", "import { unused } from 'not-installed';")], "failed"),
        (&[("index", "const unused = window;")], "failed"),
    ];
    for (files, expected) in cases {
        let outcome = "await import('p/index.mjs').then(() => globalThis.order, () => 'failed')";
        let resolver = dynamic(&format!("async () => ({{ content: `${{{outcome}}}` }})"));
        let project = Project::new(&[("instructions.ts", &resolver)]);
        for (name, source) in files {
            project.write(&format!("node_modules/p/{name}.mjs"), source);
        }
        assert_eq!(Chat::new(&project.loader()).system("s", "Hi.").await, expected, "{files:?}");
    }
}

/// A static instruction runs in the build, before any pruning.
#[cfg(unix)]
#[tokio::test]
#[ignore = "needs `npm install`"]
async fn real_packages_give_what_they_gave_unpruned() {
    let cases = [
        (
            "import { z } from 'zod'",
            "[z.toJSONSchema(z.object({ a: z.iso.date(), b: z.enum(['x']).optional() })),
              z.safeParse(z.email(), 'no'), z.coerce.number().parse('7')]",
        ),
        (
            "import * as z from 'zod/mini'",
            "[z.config(z.locales.de()) && z.safeParse(z.array(z.int()), [1.5]).error.issues]",
        ),
        ("import { z } from 'zod/v3'", "z.object({ a: z.string().uuid() }).safeParse({ a: '' })"),
        (
            "import * as mcp from '@modelcontextprotocol/sdk/types.js'",
            "[mcp.ToolSchema.safeParse({ name: 1 }), mcp.isJSONRPCRequest({})]",
        ),
    ];
    for (import, expression) in cases {
        let instruction = format!("{{ content: JSON.stringify({expression}) }}");
        let project = Project::new(&[
            ("instructions/a.ts", &format!("{import}; export default {instruction}")),
            (
                "instructions/b.ts",
                &format!("{import}; {}", dynamic(&format!("() => ({instruction})"))),
            ),
        ]);
        project.link("node_modules", concat!(env!("CARGO_MANIFEST_DIR"), "/../../node_modules"));
        let shown = Chat::new(&project.loader()).system("s", "Hi.").await;
        let (whole, pruned) = shown.split_once("\n\n").unwrap();
        assert_eq!(pruned, whole, "{import}");
    }
}
