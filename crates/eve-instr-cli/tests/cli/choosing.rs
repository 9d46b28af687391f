//! The options that choose sessions, in every command that takes them.

use eve_instr_mock::{MockModel, Reply};
use serde_json::{Value, json};

use crate::{
    prompt_tests::edit,
    support::{Project, dynamic},
};

fn ids(sessions: &Value) -> Vec<&str> {
    let sessions = sessions.as_array().unwrap().iter();
    sessions.map(|it| it.as_str().or(it["session"].as_str()).unwrap()).collect()
}

/// From oldest to latest: `gold`, the tenant north's `gold`, `asks`, and `reads`, which loads a skill.
fn shop() -> Project {
    let mock = MockModel::builder().start().unwrap();
    let plan = dynamic("user", "`Plan ${ctx.session.auth.current.attributes.plan}.`");
    let project = Project::new(&[
        ("agent/instructions.md", "Be kind."),
        ("agent/instructions/plan.ts", &plan),
        ("agent/skills/wheels.md", "---\ndescription: Truing.\n---\nTurn the nipple."),
    ])
    .with_mock(&mock);
    project.transcript(&[
        "send --session=gold --caller=ann --attr=plan=gold Hi",
        "clear gold",
        "--tenant=north send --session=gold --caller=ann --attr=plan=gold Hi",
    ]);
    project.run(&["send", "--session=asks", "--caller=ben", "Plan gold. Turn the nipple."]).ok();
    mock.script([Reply::call("eve__skill", r#"{"name":"wheels"}"#)]);
    project.run(&["send", "--session=reads", "--caller=ben", "Hi"]).ok();
    project
}

#[test]
fn every_command_chooses_the_same_sessions() {
    let project = shop();
    let cases: [(&[&str], &[&str]); 10] = [
        (&["--told=plan GOLD"], &["gold"]),
        (&["--told=the nipple"], &["reads"]),
        (&["--told=truing", "--latest=2"], &["reads", "asks"]),
        (&["--told=be kind", "--caller=ann"], &["gold"]),
        (&["--search=plan gold"], &["asks"]),
        (&["--session=asks", "--session=gold"], &["asks", "gold"]),
        (&["--session=asks", "--session=gold", "--caller=ben"], &["asks"]),
        (&["--since=1h", "--status=idle"], &["reads", "asks", "gold"]),
        (&["--since=0s"], &[]),
        (&["--older-than=1h"], &[]),
    ];
    for (options, expected) in cases {
        let run = |command: &[&str]| project.run(&[command, options].concat());
        assert_eq!(ids(&run(&["sessions", "--json"]).json()), expected, "{options:?}");
        for command in ["diff", "prune"] {
            assert_eq!(ids(&run(&[command, "--json"]).json()["sessions"]), expected, "{options:?}");
        }
        let export = run(&["export"]);
        let lines = export.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let mut exported: Vec<_> =
            lines.filter_map(|line| line["session"].get("id").cloned()).collect();
        exported.sort_by_key(|id| expected.iter().position(|it| id == it));
        assert_eq!(exported, expected, "{export}");
        for command in
            ["sessions", "diff", "prune", "export"].iter().filter(|_| expected.is_empty())
        {
            assert!(run(&[command]).stderr.contains("other tenants have sessions"), "{command}");
        }
    }
}

#[test]
fn what_a_memory_recalled_was_told() {
    let memory = "export default { scope: 'all', provider: { recall: { 'turn.started': () => ({ messages: [{ content: 'Rides a tandem.' }] }) } } }";
    let project = Project::new(&[("instructions.md", "Help."), ("memory.ts", memory)]);
    project.run(&["--model=echo", "send", "--session=s", "Hi"]).ok();
    assert_eq!(ids(&project.run(&["sessions", "--told=tandem", "--json"]).json()), ["s"]);
}

#[test]
fn prune_goes_across_tenants_but_not_for_one_caller() {
    let project = shop();
    for refused in [
        "export --all-tenants",
        "prune --all-tenants",
        "prune --told=",
        "prune --caller=ann --all-tenants",
    ] {
        assert!(project.transcript(&[refused]).ends_with("exit 2\n"), "{refused}");
    }
    let pruned =
        project.run(&["prune", "--told=plan gold", "--all-tenants", "--yes", "--json"]).json();
    let both =
        json!([{ "tenant": null, "session": "gold" }, { "tenant": "north", "session": "gold" }]);
    assert_eq!(pruned["sessions"], both);
    project.run(&["prune", "--latest=1", "--yes"]).ok();
    assert_eq!(ids(&project.run(&["sessions", "--all-tenants", "--json"]).json()), ["asks"]);
}

#[test]
fn a_gate_finds_an_old_parked_call_in_another_tenant() {
    let mock = MockModel::builder().start().unwrap();
    mock.script([Reply::call("refund_order", r#"{"orderId":"A-1041"}"#)]);
    let project = Project::support_agent().with_mock(&mock);
    project.transcript(&["--tenant=north send --session=old Refund", "send --session=new Hi"]);
    project.run(&["build", "--out=old.json"]).ok();
    let diff = |options: &str| project.run_line(&format!("diff {options}"));
    diff("--all-tenants --fail-on=any").ok();
    diff("old.json --fail-on=any").ok();
    for command in ["diff --fail-on=any", "replay --yes --fail-on=any", "export", "cost"] {
        project
            .run_line(&format!("{command} --session=typo --since=1d"))
            .fails_with("no session `typo`");
    }

    edit(&project, "agent/tools/refund_order.ts", ".cents }", ".cents - 100 }");
    for options in ["--status=parked", "--latest=1", "--since=1h"] {
        let run = diff(&format!("{options} --all-tenants --fail-on=parked"));
        assert!(run.stdout.contains("north/old"), "{run}");
        run.fails_with("a parked call would be refused");
    }
    assert!(diff("--latest=1 --all-tenants").stderr.contains("leaves out 1 older parked session"));
    assert!(diff("--fail-on=parked").stderr.contains("other tenants have sessions"));
    diff("--latest=1 --tenant=south").fails_with("other tenants have sessions");
    diff("--fail-on=any --tenant=nroth").fails_with("check --tenant");
    diff("--fail-on=parked --store=typo.db").fails_with("there is no store");
    diff("old.json --fail-on=parked").fails_with("a parked call would be refused");
    diff("--all-tenants --fail-on=cache").ok();

    edit(&project, "agent/instructions.md", "a few plain sentences", "one sentence");
    diff("--session=new --fail-on=cache").fails_with("a cached prefix breaks");
    diff("--session=new --fail-on=parked").ok();
}

#[test]
fn a_session_that_does_not_exist_is_named_before_any_work() {
    let project = Project::new(&[("instructions.md", "Be brief.")]);
    project.run(&["--model=echo", "send", "--session=a", "Hi"]).ok();
    for line in
        ["export a typo", "cost --session a --session typo", "diff --session typo --latest 1"]
    {
        let run = project.run_line(line);
        assert_eq!(run.stdout, "", "{line}");
        run.fails_with("there is no session `typo`");
    }
    let pruned = project.run_line("prune --session typo --yes");
    assert!(pruned.stderr.contains("there is no session `typo`"), "{pruned}");
    pruned.ok();
}
