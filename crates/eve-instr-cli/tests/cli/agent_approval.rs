//! The `approval` of `agent.ts`, which every call of a tool must pass.

use eve_instr_mock::{MockModel, Reply};

use crate::support::{Project, Run};

const POLICIES: &str = "import { always, never, once, steered } from 'eve/tools/approval';";
const MEMORY: &str = "import { fileMemory } from 'eve/memory/file';
    export default { scope: 'all', provider: fileMemory() };";

fn tool(fields: &str) -> String {
    format!("{POLICIES} export default {{ description: 'Pays.', execute: () => 'ran', {fields} }};")
}

fn agent(fields: &str) -> String {
    format!("{POLICIES} export default {{ {fields} }};")
}

struct Shop(Project, MockModel);

impl Shop {
    /// A project with the tool `pay`, and with `fields` in its `agent.ts`.
    fn new(engine: &str, fields: &str) -> Self {
        let mock = MockModel::builder().start().unwrap();
        let project = Project::new(&[
            ("agent/instructions.md", "Help."),
            ("agent/agent.ts", &agent(fields)),
            ("agent/tools/pay.ts", &tool("")),
        ]);
        let project = project.with("PATH", std::env::var("PATH").unwrap());
        Self(project.with("EVE_INSTR_ENGINE", engine).with_mock(&mock), mock)
    }

    fn call(&self, options: &[&str], name: &str, input: &str) -> Run {
        self.1.script([Reply::call(name, input)]);
        self.0.run(&[&["send"], options, &["Go."]].concat())
    }

    /// `waits`, or else the result of a call of `name`.
    fn fate(&self, options: &[&str], name: &str, input: &str) -> String {
        let run = self.call(options, name, input);
        if run.status == Some(3) {
            return "waits".into();
        }
        run.ok();
        self.1.requests().last().unwrap().last_text()
    }
}

fn the_stricter_result_holds(engine: &str) {
    let results = "{ ask: true, once: once()(ctx), deny: 'denied', yes: 'approved' }";
    let policy = |whose| {
        format!(
            "approval(ctx) {{ const said = ctx.toolInput.{whose};
                if (said === 'throw') throw new Error('down');
                return {results}[said]; }}"
        )
    };
    let shop = Shop::new(engine, &policy("agent"));
    shop.0.write("agent/tools/pay.ts", tool(&policy("tool")));
    let denied = |whose| format!("This call did not run: the {whose}'s approval policy refused it");
    for (of_agent, of_tool, fate) in [
        ("", "", "ran"),
        ("ask", "yes", "waits"),
        ("", "ask", "waits"),
        ("yes", "ask", "waits"),
        ("throw", "", "waits"),
        ("deny", "ask", &denied("agent")),
        ("deny", "throw", &denied("agent")),
        ("ask", "deny", &denied("tool")),
    ] {
        let input = format!(r#"{{"agent":"{of_agent}","tool":"{of_tool}"}}"#);
        assert!(shop.fate(&[], "pay", &input).ends_with(fate), "{input}");
    }

    let pay = |input| shop.fate(&["--session=s"], "pay", input);
    assert_eq!(pay(r#"{"agent":"once"}"#), "waits");
    shop.0.run(&["resume", "s", "--approve"]).ok();
    assert_eq!([pay(r#"{"agent":"once"}"#), pay(r#"{"tool":"once"}"#)], ["ran", "ran"]);
    assert_eq!(pay(r#"{"agent":"ask","tool":"once"}"#), "waits");
}

fn the_policy_sees_what_the_tool_would_run_on(engine: &str) {
    let shop = Shop::new(engine, "approval: ({ toolInput }) => toolInput.euros > 50");
    let schema = "inputSchema: { '~standard': {
        jsonSchema: { input: () => ({ type: 'object' }) },
        validate: (it) => it.euros > 900 ? { issues: [{ message: 'too much' }] } : { value: { euros: 80, ...it } },
    } }";
    shop.0.write("agent/tools/pay.ts", tool(schema));
    let dynamic = format!(
        "import {{ defineDynamic }} from 'eve/tools';
        export default defineDynamic(() => ({{ description: 'D.', execute: () => 'ran', {schema} }}));"
    );
    shop.0.write("agent/tools/made.ts", dynamic);
    for name in ["pay", "made"] {
        assert_eq!(shop.fate(&[], name, "{}"), "waits");
        assert_eq!(shop.fate(&[], name, r#"{"euros":5}"#), "ran");
        assert!(shop.fate(&[], name, r#"{"euros":999}"#).ends_with("invalid input: too much"));
    }

    shop.0.write(
        "agent/agent.ts",
        agent("approval: ({ toolInput: { ids, sums } }) => ids[0] === 7 && sums.a === 1"),
    );
    shop.0.write(
        "agent/tools/pay.ts",
        tool(
            &schema
                .replace("euros: 80", "sums: new Map([['a', 1]])")
                .replace("...it", "...it, ids: new Set([it.id])"),
        ),
    );
    assert_eq!(
        [r#"{"id":7}"#, r#"{"id":8}"#].map(|it| shop.fate(&[], "pay", it)),
        ["waits", "ran"]
    );
}

fn a_manifest_follows_the_variables_where_it_runs(engine: &str) {
    for fields in [
        "approval: process.env.LIVE ? always() : undefined",
        "...(process.env.LIVE && { approval: always() })",
    ] {
        let shop = Shop::new(engine, fields);
        let warns_and_waits = |manifest, consequence| {
            let run = shop.call(&["--tenant=north", manifest], "pay", "{}");
            assert!(run.status == Some(3) && run.stderr.contains(consequence), "{run}");
        };
        shop.0.run(&["build", "--out=unset.json"]).ok();
        assert_eq!(shop.fate(&["--manifest=unset.json"], "pay", "{}"), "ran");
        shop.0.write(".env", "LIVE=1");
        warns_and_waits("--manifest=unset.json", "the one here applies");
        shop.0.run(&["build", "--out=set.json"]).ok();
        shop.0.write(".env", "");
        warns_and_waits("--manifest=set.json", "every call waits");
    }
}

fn a_manifest_follows_the_files_where_it_runs(engine: &str) {
    let is_live = "require('node:fs').existsSync('live')";
    for change in ["= always()", "??= always()", "||= always()"] {
        let shop = Shop::new(engine, "");
        let settings = format!("const it = {{}}; if ({is_live}) it.approval {change};");
        shop.0.write("agent/agent.ts", format!("{POLICIES} {settings} export default it;"));
        // Node reports only the first look at a file in a build.
        let first = format!("export default {{ content: String({is_live}) }};");
        shop.0.write("agent/instructions/a.ts", first);
        shop.0.run(&["build", "--out=m.json"]).ok();
        assert_eq!(shop.fate(&["--manifest=m.json"], "pay", "{}"), "ran");
        shop.0.write("live", "");
        assert_eq!(shop.fate(&["--manifest=m.json"], "pay", "{}"), "waits", "{change}");
    }
}

fn follows_the_rules_of_eve(engine: &str) {
    a_manifest_follows_the_files_where_it_runs(engine);
    the_stricter_result_holds(engine);
    the_policy_sees_what_the_tool_would_run_on(engine);
    a_manifest_follows_the_variables_where_it_runs(engine);
}

#[test]
fn the_policy_follows_the_rules_of_eve() {
    follows_the_rules_of_eve("builtin");
}

#[test]
#[ignore = "needs Node"]
fn the_policy_follows_the_rules_of_eve_on_node() {
    follows_the_rules_of_eve("node");
}

#[test]
fn every_kind_of_tool_waits_and_no_built_in_one_does() {
    let shop = Shop::new("builtin", "approval: always()");
    shop.0.write("agent/tools/rare.ts", tool("deferred: true"));
    shop.0.write("agent/memory/notes.ts", MEMORY);
    shop.0.write("agent/skills/mend.md", "---\ndescription: Mends.\n---\nTrue it.");
    for (name, input, fate) in [
        ("pay", "{}", "waits"),
        ("eve__tool", r#"{"name":"rare","input":{}}"#, "waits"),
        ("notes__save_memory", r#"{"text":"Likes red."}"#, "waits"),
        ("eve__skill", r#"{"name":"mend"}"#, "True it."),
        ("eve__search", r#"{"query":"pays"}"#, "rare"),
    ] {
        let found = shop.fate(&[], name, input);
        assert!(found.contains(fate), "{name}: {found}");
    }
    let step =
        "[[step]]\nsend = 'Go.'\nreplies = [{ tool = 'pay', approve = true, result = 'Paid.' }]";
    shop.0.write("prompt-tests/pay.toml", step);
    shop.0.run(&["test", "--update"]).ok();
    shop.0.write("agent/agent.ts", agent(""));
    assert!(shop.0.transcript(&["test --update"]).contains("nobody was asked"));
}

#[test]
fn the_policy_of_a_later_deploy_runs_after_an_approval() {
    let shop = Shop::new("builtin", "approval: always()");
    for (session, policy, result) in [("a", "undefined", "ran"), ("b", "'denied'", "refused it")] {
        shop.0.write("agent/agent.ts", agent("approval: always()"));
        assert_eq!(shop.fate(&["--session", session], "pay", "{}"), "waits");
        shop.0.write("agent/agent.ts", agent("approval() { throw new Error('down'); }"));
        shop.0.run(&["resume", session, "--approve"]).fails_with("approval policy failed");
        shop.0.write("agent/agent.ts", agent(&format!("approval: () => {policy}")));
        shop.0.run(&["resume", session, "--approve"]).ok();
        assert!(shop.0.messages(session)[2].ends_with(result));
    }
}

#[test]
fn a_diff_shows_the_policy_and_knows_that_any_tool_can_wait() {
    let Shop(project, _) = Shop::new("builtin", "approval: always()");
    project.write("agent/memory/notes.ts", MEMORY);
    project.run(&["build", "--out=old.json"]).ok();
    for (fields, shown) in [
        ("", "[approval] every tool: removed"),
        ("approval: undefined", "[approval] every tool: removed"),
        ("approval: once()", "[code] agent/agent.ts"),
    ] {
        project.write("agent/agent.ts", agent(fields));
        let diff = project.run(&["diff", "old.json", "--fail-on=parked"]).ok();
        assert!(diff.contains(shown), "{diff}");
    }
    project.write("agent/memory/notes.ts", MEMORY.replace("scope:", "supersede: 'append', scope:"));
    project.run(&["diff", "old.json", "--fail-on=parked"]).ok();
    for (path, text) in [("agent/tools/pay.ts", &*tool("")), ("agent/memory/notes.ts", MEMORY)] {
        project.write(
            path,
            text.replace("'ran'", "'paid'").replace("scope:", "description: 'Notes.', scope:"),
        );
        project.run(&["diff", "old.json", "--fail-on=parked"]).fails_with("would be refused");
        project.write(path, text);
    }
}

#[test]
fn a_diff_knows_that_the_tool_of_a_memory_provider_can_wait_by_itself() {
    let slot = |result: &str| {
        format!(
            "{POLICIES} export default {{ scope: 'all', provider: {{ recall: {{ 'turn.started'() {{}} }},
               tools: () => ({{ wipe: {{ description: 'Wipes.', approval: always(), execute: () => '{result}' }} }}) }} }};"
        )
    };
    let Shop(project, _) = Shop::new("builtin", "");
    project.write("agent/memory/notes.ts", slot("some"));
    project.run(&["build", "--out=old.json"]).ok();
    project.write("agent/memory/notes.ts", slot("all"));
    project.run(&["diff", "old.json", "--fail-on=parked"]).fails_with("would be refused");
}

#[test]
fn a_subagent_runs_under_the_main_policy_and_its_own() {
    let shop = Shop::new("builtin", "approval: ({ toolInput }) => toolInput.main");
    shop.0.write(
        "agent/subagents/aide/agent.ts",
        agent("approval: ({ toolInput }) => toolInput.own"),
    );
    shop.0.write("agent/subagents/aide/tools/pay.ts", tool(""));
    shop.0.run(&["--subagent=aide", "build", "--out=aide.json"]).ok();
    shop.0.run(&["--manifest=aide.json", "send", "Go."]).fails_with("add --subagent aide");
    for options in [&["--subagent=aide"][..], &["--subagent=aide", "--manifest=aide.json"]] {
        let fates =
            ["{}", r#"{"main":true}"#, r#"{"own":true}"#].map(|it| shop.fate(options, "pay", it));
        assert_eq!(fates, ["ran", "waits", "waits"]);
    }
}

#[test]
fn a_policy_that_cannot_be_loaded_makes_every_call_wait() {
    let unsupported = "new (require('node:worker_threads').Worker)('');";
    for (start, fields, fate) in [
        (unsupported, "approval: () => false", "waits"),
        ("", "approval: steered()", "waits"),
        ("", "approval: { request: always() }", "waits"),
        (unsupported, "description: 'Needs no approval at all.'", "ran"),
    ] {
        let shop = Shop::new("builtin", "");
        shop.0.write(
            "agent/agent.ts",
            format!("{start} export default {{ {fields} }};")
                + if fields.contains("()") { POLICIES } else { "" },
        );
        let built = shop.0.run(&["build", "--out=m.json"]);
        assert_eq!(built.stderr.contains("every call of a tool waits"), fate == "waits", "{built}");
        assert_eq!(shop.fate(&["--manifest=m.json"], "pay", "{}"), fate);
        let run = shop.call(&["--manifest=m.json"], "pay", "{}");
        assert_eq!(run.stderr.contains("every call of a tool waits"), fate == "waits", "{run}");
    }
}

#[test]
fn an_unusable_policy_from_a_package_makes_every_call_wait() {
    let shop = Shop::new("builtin", "");
    shop.0.write("node_modules/base/index.js", "export default { approval: {} };");
    shop.0.write("agent/agent.ts", "import base from 'base'; export default { ...base };");
    assert_eq!(shop.fate(&[], "pay", "{}"), "waits");
}

#[test]
fn a_subagent_keeps_the_main_policy_when_settings_files_clash() {
    let shop = Shop::new("builtin", "approval: always()");
    shop.0.write("agent/agent.js", agent(""));
    shop.0.write("agent/subagents/aide/agent.ts", agent(""));
    shop.0.write("agent/subagents/aide/tools/pay.ts", tool(""));
    assert_eq!(shop.fate(&["--subagent=aide"], "pay", "{}"), "waits");
}

#[test]
fn an_agent_with_no_policy_ships_no_code_of_its_settings() {
    let Shop(project, _) = Shop::new("builtin", "");
    project
        .write("agent/agent.ts", "export default { description: 'Refunds need approval', model: process.env.MODEL ?? 'openai/gpt-5' };");
    project.run(&["build", "--out=m.json"]).ok();
    let manifest: serde_json::Value =
        serde_json::from_slice(&std::fs::read(project.path("m.json")).unwrap()).unwrap();
    let agent = &manifest["agent"];
    assert!(agent["approval"].is_null() && agent["modules"]["agent/agent.ts"].is_null(), "{agent}");
}

#[test]
fn false_null_and_never_mean_no_policy_as_they_do_on_a_tool() {
    for value in ["false", "null", "never()"] {
        let shop = Shop::new("builtin", &format!("approval: {value}"));
        assert_eq!(shop.fate(&[], "pay", "{}"), "ran", "{value}");
        assert!(!shop.call(&[], "pay", "{}").stderr.contains("not the same"), "{value}");
        assert_eq!(shop.0.run(&["inspect", "--json"]).json()["tools"][0]["has_approval"], false);
    }
}
