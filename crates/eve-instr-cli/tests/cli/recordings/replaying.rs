//! Replaying recorded sessions under an edited agent.

use std::fs;

use eve_instr_mock::MockModel;
use serde_json::json;

use super::{Lines, TOOL, conversation, import, imported, system, user};
use crate::support::{Project, Run, SEED};

/// The recording's description of this tool is not the file's.
fn write_tool_as_recorded(project: &Project) {
    let find = TOOL.replace("Finds.", &"word ".repeat(100)).replace(r#"type: "object""#, "");
    project.write("agent/tools/find.ts", find);
}

#[test]
fn a_replay_swaps_the_text_of_edited_files_and_guesses_no_host() {
    let project = imported(conversation().text());
    write_tool_as_recorded(&project);
    let replay =
        |project: &Project, more: &[&str]| project.run(&[&["replay", "--latest=9"], more].concat());
    let report = replay(&project, &["--json"]).json();
    assert_eq!(report["calls"], json!([]), "{report}");
    assert_eq!(
        report["caveats"],
        json!(["recording", { "untried_resolver": "instructions/clock.ts" }, { "other_agent": "helper" }])
    );

    project.write("agent/instructions.md", "Be curt.");
    project.write("agent/instructions/seed.ts", SEED.1.replace(r#""seed""#, r#""sprout""#));
    project.write("agent/instructions/new.md", "Be new.");
    replay(&project, &[]).fails_with("not stored which server");

    let mock = MockModel::builder().start().unwrap();
    let project = project.with("EVE_INSTR_BASE_URL", mock.base_url());
    let run = replay(&project, &["--turn=1", "--without=instructions/clock.ts", "--yes"]);
    assert!(run.stdout.contains("no text of instructions/new.md"), "{run}");
    let system =
        system("").replace("kind.\n\nBe brief.", "curt.\n\nBe new.").replace("Today is \n\n", "");
    assert_eq!(mock.calls(), 2);
    for request in mock.requests() {
        let texts = Vec::from_iter(request.messages().into_iter().map(|message| message.text));
        assert_eq!(texts[..3], [&system, "sprout", "Where is 7?"]);
        assert_eq!(request.json["tools"].as_array().unwrap().len(), 4);
    }
}

#[test]
fn a_replay_swaps_the_text_of_an_instruction_under_any_file_name() {
    for file in ["agent/system.md", "agent/instructions/rule #1.md"] {
        let mock = MockModel::builder().start().unwrap();
        let project = Project::new(&[(file, "Be kind.\n\nBe brief.\n")]);
        let project = project.with("EVE_INSTR_BASE_URL", mock.base_url());
        let mut lines = Lines::default();
        let call = json!({ "turn": "t1", "tools": [], "messages": [user("user", "Hi")] });
        import(&project, lines.call("a", "a1", call).reply("a", "a1", "Hello").text()).ok();
        project.write(file, "Be curt.");
        project.run(&["replay", "--session=a", "--yes"]).ok();
        let expected = system("Monday").replace("kind.\n\nBe brief.", "curt.");
        assert_eq!(mock.requests()[0].messages()[0].text, expected, "{file}");
    }
}

#[test]
fn a_replay_sends_the_recorded_name_and_no_key_of_the_gateway() {
    for provider in ["inhouse.chat", "groq.chat"] {
        let mock = MockModel::builder().start().unwrap();
        let project = imported(conversation().text().replace("openai.chat", provider));
        let project =
            project.with("EVE_INSTR_BASE_URL", mock.base_url()).with("VERCEL_OIDC_TOKEN", "secret");
        project.write("agent/instructions.md", "Be curt.");
        project.run(&["replay", "--session=a", "--turn=3", "--yes"]).ok();
        let request = mock.requests().remove(0);
        assert_eq!(
            (&request.json["model"], request.headers.get("authorization")),
            (&json!("test"), None)
        );
    }
}

#[test]
fn a_replay_swaps_the_body_of_an_edited_skill() {
    let load = json!({ "type": "tool-call", "toolCallId": "c1", "toolName": "eve__skill", "input": { "name": "repair" } });
    let messages = |text: &str| {
        let output = json!({ "type": "text", "value": text });
        let result = json!({ "type": "tool-result", "toolCallId": "c1", "toolName": "eve__skill", "output": output });
        let asked = json!({ "role": "assistant", "content": [load] });
        json!([user("context.instruction", "seed"), user("user", "Help"), asked, { "role": "tool", "content": [result] }])
    };
    let mut lines = Lines::default();
    for (key, text) in [("whole", "True it.\r\n"), ("shortened", "True…")] {
        lines
            .call("a", key, json!({ "turn": "t1", "tools": [], "messages": messages(text) }))
            .reply("a", key, "Done");
    }
    let project = imported(lines.text());
    let edits = || {
        let report = project
            .run(&["replay", "--session=a", "--without=find", "--model=echo", "--json"])
            .json();
        let edits = report["edits"].as_array().unwrap().iter().filter(|it| it["kind"] == "skill");
        Vec::from_iter(edits.map(|it| format!("{} {}", it["source"], it["after"])))
    };
    assert_eq!(edits(), [""; 0]);
    project.write("agent/skills/repair.md", "---\ndescription: Mends a wheel.\n---\nSell it.");
    assert_eq!(edits(), [r#""repair" "Sell it.""#]);
    let without =
        project.run(&["replay", "--session=a", "--without=repair", "--model=echo", "--json"]).ok();
    assert!(without.contains("There is no skill") && !without.contains("Sell it"), "{without}");
    // That result came before the recording began, so only the recorded history has it.
    assert_eq!(project.run(&["sessions", "--search=true it", "--json"]).json()[0]["session"], "a");
}

#[test]
fn a_gate_fails_an_edit_that_it_cannot_try_and_names_what_it_cannot_see() {
    let mock = MockModel::builder().start().unwrap();
    for rest in ["", r" (path: skills/repair/SKILL.md)\n- crm__sell: Sells."] {
        let recording = conversation().text().replace("a wheel.", &format!("a wheel.{rest}"));
        let project = imported(recording).with("EVE_INSTR_BASE_URL", mock.base_url());
        let gate = || project.run(&["replay", "--session=a", "--yes", "--fail-on=any"]);
        let fails = |run: Run| {
            assert!(run.stdout.contains("The entry of repair"), "{run}");
            run.fails_with("cannot pass an edit to the list of skills");
        };
        write_tool_as_recorded(&project);
        let run = gate();
        assert!(run.stderr.ends_with("before the import to instructions/clock.ts\n"), "{run}");
        run.ok();
        for description in ["Mends a tyre.", "Mends a"] {
            let skill = format!("---\ndescription: {description}\n---\nTrue it.");
            project.write("agent/skills/repair.md", skill);
            fails(gate());
        }
        fs::remove_file(project.path("agent/skills/repair.md")).unwrap();
        fails(gate());
    }
}

#[test]
fn a_gate_fails_a_resolver_that_was_edited_added_or_removed_after_the_import() {
    let mock = MockModel::builder().start().unwrap();
    let project = imported(conversation().text()).with("EVE_INSTR_BASE_URL", mock.base_url());
    write_tool_as_recorded(&project);
    let gate = || project.run(&["replay", "--session=a", "--yes", "--fail-on=action"]);
    let fails_for = |file: &str, why: &str| {
        let run = gate();
        assert!(run.stdout.contains(&format!("instructions/{file} has changed")), "{run}");
        run.fails_with(why);
    };
    let clock = "agent/instructions/clock.ts";
    let code = fs::read_to_string(project.path(clock)).unwrap();
    project.write(clock, code.replace("Today is", "Tomorrow is"));
    fails_for("clock.ts", "cannot pass an edit to a resolver");
    project.write(clock, &code);
    gate().ok();
    project.write("agent/instructions/watch.ts", &code);
    fails_for("watch.ts", "cannot pass an edit to a resolver");
    fs::remove_file(project.path(clock)).unwrap();
    fails_for("clock.ts", "an action changes");
}

#[test]
fn a_file_with_mixed_line_ends_is_no_edit() {
    let text = system("Monday").replace("Be kind.\n", "Be kind.\r\n");
    let mut lines = Lines::default();
    let messages = json!([user("context.instruction", "seed"), user("user", "Hi")]);
    lines
        .call("a", "a1", json!({ "turn": "t1", "system": text, "messages": messages }))
        .reply("a", "a1", "Hi");
    let project = imported(lines.text());
    write_tool_as_recorded(&project);
    assert_eq!(project.run(&["replay", "--latest=9", "--json"]).json()["calls"], json!([]));
}
