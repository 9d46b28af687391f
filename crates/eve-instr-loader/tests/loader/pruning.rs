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
    let cases: [(&str, Files<'_>, &str); 12] = [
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
