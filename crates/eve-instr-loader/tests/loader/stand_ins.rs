//! Rust functions in the place of one module.

use std::time::Duration;

use eve_instr_loader::StandIn;

use crate::{
    chat::{Chat, dynamic},
    support::{Project, Verdicts, outline},
};

/// It could never load: its driver is not installed.
const REAL: (&str, &str) = ("agent/lib/db.ts", "import 'pg'; export const planOf = 1;");

fn database() -> StandIn {
    StandIn::new()
        .function("planOf", async |(customer,): (String,)| {
            // This needs the caller's runtime.
            tokio::time::sleep(Duration::from_millis(1)).await;
            Ok(format!("{customer}: gold"))
        })
        .function("db.count", async |()| Ok(3))
        .function("down", async |()| Err::<(), _>("no connection".into()))
}

fn project(specifier: &str, expression: &str) -> Project {
    let resolver = dynamic(&format!("async () => ({{ content: `${{await {expression}}}` }})"));
    let source = format!("import {{ planOf, db, down, other }} from '{specifier}'; {resolver}");
    Project::new(&[REAL, ("agent/instructions.ts", &source)])
}

#[tokio::test]
async fn a_module_calls_rust() {
    let cases = [
        ("with arguments", "planOf('c-1')", "c-1: gold"),
        ("a method with none", "db.count()", "3"),
        ("an error", "down()", "error: `down` of lib/db.ts: no connection"),
        (
            "wrong arguments",
            "planOf(1)",
            "error: `planOf` of lib/db.ts: invalid arguments: \
             invalid type: integer `1`, expected a string at line 1 column 2",
        ),
        (
            "an export that it lacks",
            "other()",
            "error: `other` of the stand-in for lib/db.ts is not available in eve-instr",
        ),
    ];
    let mut verdicts = Verdicts::default();
    for (case, expression, expected) in cases {
        let project = project("./lib/db", expression);
        let chat = Chat::new(&project.loader().stand_in("lib/db.ts", database()));
        let shown = chat.system("s", "Hi.").await;
        let shown = shown.replace("instructions.ts failed: agent/instructions.ts:2", "error");
        verdicts.compare(case, shown, expected);
    }
}

#[test]
fn an_export_that_it_lacks_decides_nothing_at_load() {
    for condition in ["isSandbox()", "isSandbox.now"] {
        let source = format!(
            "import {{ isSandbox }} from 'db'; export default {{ content: {condition} ? 'A.' : 'B.' }}"
        );
        let project = Project::new(&[("instructions.ts", &source)]);
        let refusal = "error: instructions.ts:1: `isSandbox` of the stand-in for db is not available in eve-instr";
        assert_eq!(outline(project.loader().stand_in("db", database()).load()), [refusal]);
    }
}

#[tokio::test]
async fn a_package_need_not_be_installed() {
    for expression in ["db.count()", "(await import(['@shop', 'db'].join('/'))).db.count()"] {
        let project = project("@shop/db", expression);
        let chat = Chat::new(&project.loader().stand_in("@shop/db", database()));
        assert_eq!(chat.system("s", "Hi.").await, "3", "{expression}");
    }
}

#[test]
fn a_build_with_a_stand_in_is_of_no_use_without_it() {
    let project = project("./lib/db.ts", "db.count()");
    let build = project.loader().stand_in("lib/db.ts", database()).load().unwrap();
    let uncached =
        "error: agent/lib/db.ts:1: cannot find `pg`; install the package, as with `npm install`";
    assert_eq!(project.outline(), [uncached]);

    project.write("agent.json", build.manifest().to_bytes());
    let shipped = project.loader().load_manifest(project.path("agent.json")).unwrap();
    let refusal = "agent/instructions.ts: was built with a stand-in for `lib/db.ts`, and has none; \
                   add it with `Loader::stand_in`";
    assert_eq!(shipped.agent().err().unwrap().to_string(), refusal);
}

#[test]
fn a_stand_in_that_nothing_imports_is_pointed_out() {
    let project = Project::new(&[("instructions.md", "")]);
    let note = "failed: lib/bd.ts: has a stand-in, but no module imports it; \
                name a package, or a file by its path from the agent folder";
    assert_eq!(outline(project.loader().stand_in("lib/bd.ts", database()).load()), [note]);
}

#[tokio::test]
async fn a_panic_fails_only_its_turn() {
    let project = Project::new(&[]);
    let source = dynamic("async (ctx) => ({ content: await planOf(ctx.turn.input[0].text) })");
    project.write("agent/instructions.ts", format!("import {{ planOf }} from 'db'; {source}"));
    let fussy = StandIn::new().function("planOf", async |(input,): (String,)| {
        assert_eq!(input, "good");
        Ok(input)
    });
    let chat = Chat::new(&project.loader().stand_in("db", fussy));
    let failure = "instructions.ts failed: agent/instructions.ts:2: `planOf` of db: it panicked";
    assert_eq!(chat.system("s", "bad").await, failure);
    assert_eq!(chat.system("s", "good").await, "good");
}
