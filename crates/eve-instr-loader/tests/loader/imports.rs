//! What a module can import, at build time and from a manifest alike.

use crate::{
    chat::Chat,
    support::{Files, Project, Verdicts},
};

#[tokio::test]
async fn each_kind_of_import_works_in_a_build_and_in_a_session() {
    let cases: &[(&str, &str, Files<'_>)] = &[
        ("TypeScript as .js", "import { a } from '../a.js'", &[("a.ts", "export const a = 'ok'")]),
        ("a folder", "import a from '../lib'", &[("lib/index.ts", "export default 'ok'")]),
        ("a field of JSON", "import { a } from '../a.json'", &[("a.json", r#"{"a": "ok"}"#)]),
        ("a module as text", "import a from '../a.ts?raw'", &[("a.ts", "ok")]),
        ("import()", "const { a } = await import('../a.ts')", &[("a.ts", "export const a = 'ok'")]),
        ("require", "const a = require('../a.cjs')", &[("a.cjs", "module.exports = 'ok'")]),
        ("types alone", "import type { T } from 'absent'; const a: T = 'ok'", &[]),
        ("a part of eve that is not used", "import 'eve/sandbox'; const a = 'ok'", &[]),
        ("an optional package", "const a = await import('absent').catch(() => 'ok')", &[]),
        (
            "a cycle",
            "import { a } from '../a.ts'",
            &[
                (
                    "a.ts",
                    "import { b } from './b.ts'; export function k() { return 'k' } export const a = b()",
                ),
                ("b.ts", "import { k } from './a.ts'; export const b = () => 'o' + k()"),
            ],
        ),
        (
            "a # import",
            "import a from '#lib/a'",
            &[
                ("package.json", r##"{"imports": {"#lib/*": "./lib/*.ts"}}"##),
                ("lib/a.ts", "export default 'ok'"),
            ],
        ),
        (
            "a package's exports",
            "import a from 'p'",
            &[
                (
                    "node_modules/p/package.json",
                    r#"{"exports": {"require": "./r.js", "import": "./i.mjs"}}"#,
                ),
                ("node_modules/p/i.mjs", "export default 'ok'"),
            ],
        ),
        (
            "names from CommonJS",
            "import { a } from 'p'",
            &[
                ("node_modules/p/index.js", "exports.a = require('./inner').a"),
                ("node_modules/p/inner.js", "exports.a = 'ok'"),
            ],
        ),
        (
            "a package that reads the machine's name as it loads",
            "import a from 'p'",
            &[("node_modules/p/index.js", "module.exports = require('os').hostname() && 'ok'")],
        ),
        (
            "a package that fetches through undici",
            "import a from 'p'",
            &[
                ("node_modules/undici/index.js", "require('net').connect()"),
                (
                    "node_modules/p/index.js",
                    "module.exports = require('undici').fetch === fetch && 'ok'",
                ),
            ],
        ),
        (
            "a subclass of what undici and node:module lack",
            "import { Agent } from 'undici'; import { SourceMap } from 'node:module'; \
             class A extends Agent {} class B extends SourceMap {} const a = A && B && 'ok'",
            &[("node_modules/undici/index.js", "exports.Agent = class {}")],
        ),
        (
            "a NUL in each kind of literal",
            r"import { all } from '../a.ts'; const a = all === '\0\0true' && 'ok'",
            &[("a.ts", "export const all = '\0' + `\0${/^\0$/.test('\\0')}` // \0")],
        ),
        (
            "under a tsconfig whose base is not installed",
            "import a from '../a'",
            &[("tsconfig.json", r#"{"extends": "absent/base"}"#), ("a.ts", "export default 'ok'")],
        ),
    ];
    let mut verdicts = Verdicts::default();
    for (case, import, files) in cases {
        let project = Project::new(files);
        project.write("instructions/a.ts", format!("{import};\nexport default {{ content: a }}"));
        let dynamic = crate::chat::dynamic("() => ({ content: a })");
        project.write("instructions/b.ts", format!("{import};\n{dynamic}"));
        verdicts.compare(case, Chat::new(&project.loader()).system("s", "Hi.").await, "ok\n\nok");
    }
}

#[tokio::test]
async fn a_computed_import_in_a_session_says_why_it_fails() {
    let source = crate::chat::dynamic("(ctx) => import(`./${ctx.session.id}.ts`)");
    let project = Project::new(&[("instructions.ts", &source), ("s.ts", "export {}")]);
    let expected = "instructions.ts failed: instructions.ts:2: `./s.ts` is not in the manifest; \
                    import it by a literal string, so that a build can find it";
    assert_eq!(Chat::new(&project.loader()).system("s", "Hi.").await, expected);
}

#[cfg(unix)]
#[tokio::test]
async fn a_linked_workspace_package_may_be_typescript_that_imports_eve() {
    let source = crate::chat::dynamic("(): object => ({ content: 'ok' })");
    let project = Project::new(&[
        ("agent/instructions.ts", "export { default } from 'shared/brief'"),
        ("packages/shared/package.json", r#"{"exports": {"./brief": "./brief.ts"}}"#),
        ("packages/shared/brief.ts", &source),
        ("node_modules/.keep", ""),
    ]);
    project.link("node_modules/shared", "../packages/shared");
    assert_eq!(Chat::new(&project.loader()).system("s", "Hi.").await, "ok");
}
