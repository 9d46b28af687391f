//! Choosing rules by the project's eve, and the rules that apply to modules.

use eve_instr_loader::Loader;
use eve_instr_model::{Caller, EveRule, EveRules};
use eve_instr_runtime::Answer;
use serde_json::{Value, json};

use crate::{
    chat::{Chat, dynamic, tool_result},
    support::{Project, Verdicts},
};

const EARLY: EveRules = NONE.with(EveRule::MarkdownField);
const NONE: EveRules = EveRules::NONE;
const V1: EveRules = EveRules::EVE_1;

fn depending_on(range: &str) -> String {
    json!({ "dependencies": { "eve": range } }).to_string()
}

fn on(range: &str, files: &[(&str, &str)]) -> Project {
    let project = Project::new(&[&[("agent/instructions.md", "Help.")], files].concat());
    project.write("package.json", depending_on(range));
    project
}

fn rules_of(loader: &Loader) -> EveRules {
    loader.load().unwrap().manifest().settings.rules
}

fn warnings(project: &Project) -> Vec<String> {
    let lines = project.outline().into_iter();
    lines.filter_map(|line| Some(line.strip_prefix("incompatible: agent/")?.into())).collect()
}

#[test]
fn a_range_chooses_rules_only_if_all_of_its_versions_agree() {
    let workspace = "catalog:\n  eve: ^1.2.0\ncatalogs:\n  old:\n    eve: 0.44.0\n";
    let cases: [(EveRules, &[&str]); 3] = [
        (
            V1,
            &[
                "1.9.0",
                "^1.9.0",
                ">=1",
                ">= 1.0.0",
                "~1.2",
                "1.x",
                "1",
                "v1.9.0",
                "1.0.0-beta.1",
                "^1 || ^2",
                "1.0.0 - 1.9.0",
                "npm:eve@^1.9.0",
                "workspace:^1.9.0",
                "catalog:",
                "catalog:default",
            ],
        ),
        (
            EARLY,
            &[
                "0.37.1",
                "^0.37.1",
                "0.83.3",
                "0.44.x",
                "<0.84.0",
                ">=0.37 <0.50",
                ">0.37.1 <0.37.3",
                "catalog:old",
            ],
        ),
        (
            NONE,
            &[
                "^0.84.0",
                "*",
                "",
                "latest",
                ">=0.37.1",
                "0.x",
                "<1",
                "^0.37.1 || ^1",
                "workspace:*",
                "workspace:^",
                "catalog:gone",
                "file:../eve",
                "github:a/eve#1.9.0",
                "99999999999999999999",
            ],
        ),
    ];
    let (project, mut verdicts) =
        (on("*", &[("pnpm-workspace.yaml", workspace)]), Verdicts::default());
    for (rules, ranges) in cases {
        for range in ranges {
            project.write("package.json", depending_on(range));
            verdicts.compare(range, rules_of(&project.loader()), rules);
        }
    }
}

#[test]
fn the_nearest_install_wins_and_the_cache_notices_each() {
    let project = Project::new(&[
        ("app/agent/instructions.md", "Help."),
        ("app/package.json", &depending_on("^0.84.0")),
    ]);
    let loader = Loader::new(project.path("app"));
    assert_eq!(rules_of(&loader), NONE);
    for (folder, version, rules) in
        [("", "0.5.4", NONE), ("", "1.9.0", V1), ("app/", "0.37.1", EARLY), ("app/", "1.2.0", V1)]
    {
        let build = loader.load().unwrap();
        project.write(
            &format!("{folder}node_modules/eve/package.json"),
            json!({ "version": version }).to_string(),
        );
        assert!(!build.is_current());
        assert_eq!(rules_of(&loader), rules, "{folder}{version}");
    }
}

#[test]
fn package_json_overrules_the_version_and_single_rules() {
    let project = on("*", &[("node_modules/eve/package.json", r#"{"version":"0.37.1"}"#)]);
    let state =
        |options: Value| project.write("package.json", json!({ "eve-instr": options }).to_string());
    state(json!({ "eve": "1.9.0", "rules": { "closedSchemas": false, "markdownField": true } }));
    assert_eq!(
        rules_of(&project.loader()),
        V1.without(EveRule::ClosedSchemas).with(EveRule::MarkdownField)
    );
    state(json!({ "eve": "latest" }));
    assert!(project.outline()[0].contains("`eve` must name one version"));
    state(json!({ "rules": { "closed": true } }));
    assert!(project.outline()[0].contains("`closedSchemas`"));
}

#[test]
fn only_other_rules_change_the_deployment() {
    let deployment =
        |project: Project| project.loader().load().unwrap().agent().unwrap().deployment();
    let with_no_eve = deployment(Project::new(&[("agent/instructions.md", "Help.")]));
    assert_eq!(deployment(on("0.84.0", &[])), with_no_eve);
    assert_eq!(deployment(on("1.9.0", &[])), deployment(on("^1.2.0", &[])));
    assert_ne!(deployment(on("1.9.0", &[])), with_no_eve);
}

#[test]
fn markdown_is_taken_with_a_warning_until_eve_retired_it() {
    let files = [
        ("agent/instructions/tone.ts", "export default { markdown: 'Be kind.' };"),
        ("agent/skills/fit.ts", "export default { description: 'Sizes.', markdown: 'Measure.' };"),
    ];
    let project = on("0.80.1", &files);
    assert_eq!(
        project.outline()[1..3],
        ["instructions/tone.ts System: Be kind.", "skill fit: Sizes."]
    );
    assert_eq!(warnings(&project).iter().filter(|it| it.contains("`markdown`")).count(), 2);
    project.write("package.json", depending_on("0.84.0"));
    assert_eq!(project.outline().iter().filter(|it| it.contains("retired field")).count(), 2);
}

#[test]
fn a_form_that_the_projects_eve_would_refuse_builds_with_a_warning() {
    let (events, function) =
        (dynamic("{ events: { 'turn.started': () => null } }"), dynamic("() => null"));
    let durable = "import { defineDurableCallback } from 'eve/tools';
        export default { description: 'T.', execute: defineDurableCallback({ callback: () => 1 }) };";
    let memory = "export default { scope: 'a', visibility: 'scope', provider: { recall: { 'turn.started': () => null } } };";
    let project = on(
        "*",
        &[
            ("agent/instructions/events.ts", &events),
            ("agent/skills/function.ts", &function),
            ("agent/agent.ts", "export default { compaction: { thresholdPercent: 0.5 } };"),
            ("agent/tools/durable.ts", durable),
            ("agent/memory/notes.ts", memory),
        ],
    );
    let cases: [(_, &[&str]); 4] = [
        ("*", &[]),
        ("0.44.0", &["defineDynamic(function)"]),
        ("0.84.0", &["defineDynamic({ events })", "defineDurableCallback", "visibility"]),
        (
            "1.9.0",
            &[
                "defineDynamic({ events })",
                "compaction.thresholdPercent",
                "defineDurableCallback",
                "visibility",
            ],
        ),
    ];
    for (version, expected) in cases {
        project.write("package.json", depending_on(version));
        let warnings = warnings(&project);
        let forms: Vec<_> = warnings.iter().map(|it| it.split('`').nth(1).unwrap()).collect();
        assert_eq!(forms, expected, "{version}");
    }
}

#[test]
fn a_retired_call_is_blamed_on_the_file_that_made_it() {
    let call = "import { defineDurableCallback } from 'eve/tools';
        defineDurableCallback({ callback: () => 1 });";
    let project = on(
        "1.9.0",
        &[
            ("agent/instructions.md", "Help."),
            ("agent/agent.ts", &format!("{call} export default {{}};")),
            ("agent/tools/a.ts", &format!("{call} throw new Error('no');")),
            ("agent/tools/b.ts", "export default { description: 'B.', execute: () => 1 };"),
        ],
    );
    let build = project.loader().allow_broken(true).load().unwrap();
    let notes = build.notes().iter().map(|note| format!("{note:?}"));
    let blamed: Vec<_> = notes.filter(|it| it.contains("defineDurableCallback")).collect();
    assert!(matches!(&blamed[..], [only] if only.contains("agent/agent.ts")), "{blamed:?}");
}

#[tokio::test]
async fn closed_schemas_trip_neither_a_parked_call_nor_the_check_of_a_manifest() {
    let pay = "const to = { type: 'object', properties: { items: { type: 'string' } } };
        const schema = { type: 'object', properties: { to, all: { type: 'array', items: to },
          tags: { type: 'object', additionalProperties: { type: 'string' } } } };
        export default { description: 'Pays.', approval: () => true, execute: () => 'paid',
          inputSchema: { '~standard': { validate: (value) => ({ value }), jsonSchema: { input: () => schema } } } };";
    let plain =
        "export default { description: 'P.', inputSchema: { type: 'object' }, execute() {} };";
    let project = on("0.84.0", &[("agent/tools/pay.ts", pay), ("agent/tools/plain.ts", plain)]);
    let chat = Chat::new(&project.loader());
    assert_eq!(chat.call("s", "pay", "{}").await, "parked");

    project.write("package.json", depending_on("1.9.0"));
    project.write("agent.json", project.loader().build().unwrap().manifest().to_bytes());
    // A manifest keeps the rules of its build.
    project.write("package.json", "{}");
    let loader = project.loader().on_warning(|warning| panic!("{warning}"));
    chat.0.deploy(loader.load_manifest(project.path("agent.json")).unwrap().agent().unwrap());
    let approval = Answer::Approve { call: "call-1".into(), by: Caller::new("bo") };
    let step = chat.0.session("s".parse().unwrap()).begin_resumed(vec![approval]).await.unwrap();
    assert_eq!(tool_result(step).await, "paid");

    let tools = chat.prompt("s", "Again.").await.tools;
    let schema = |index: usize| {
        serde_json::from_str::<Value>(tools.specs()[index].input_schema.as_str()).unwrap()
    };
    let to = json!({ "type": "object", "properties": { "items": { "type": "string" } }, "additionalProperties": false });
    let tags = json!({ "type": "object", "additionalProperties": { "type": "string" } });
    let properties = json!({ "to": to, "all": { "type": "array", "items": to }, "tags": tags });
    assert_eq!(
        schema(0),
        json!({ "type": "object", "properties": properties, "additionalProperties": false })
    );
    assert_eq!(schema(1), json!({ "type": "object" }));
}
