//! A model that the agent chooses is routed, guarded and reported as a fixed one is.

use eve_instr_mock::MockModel;

use crate::support::Project;

const AGENT: &str = r#"import { defineAgent, defineDynamic } from "eve";
    const modelOptions = { providerOptions: { gateway: { zeroDataRetention: true } } };
    export default defineAgent({
      model: defineDynamic((ctx) => {
        const id = ctx.session.auth.current.principalId;
        return id === "private" ? { model: "openai/small", modelOptions } : `openai/${id}`;
      }),
    });"#;

fn project() -> Project {
    Project::new(&[("agent/instructions.md", "Help."), ("agent/agent.ts", AGENT)])
}

#[test]
fn its_file_is_named_and_a_route_that_cannot_keep_its_privacy_is_refused() {
    let mock = MockModel::builder().start().unwrap();
    let project = project().with("EVE_INSTR_BASE_URL", mock.base_url());
    let send = |caller| project.run(&["send", "--session", "s", "--caller", caller, "Hello"]);
    send("small").ok();
    send("large").ok();
    let refused = send("private");
    assert!(refused.status == Some(1) && refused.stderr.contains("zeroDataRetention"), "{refused}");
    assert_eq!(mock.calls(), 2);
    let explained = project.run(&["explain", "s"]).ok();
    assert!(explained.contains("Broken by model from agent.ts"), "{explained}");
}

#[test]
fn a_preview_needs_no_key_a_turn_names_the_missing_one_and_the_option_overrules() {
    let project = project();
    let body = project.run(&["preview", "--body", "--caller", "small", "Hello"]).json();
    assert_eq!(body["model"], "small");
    let run = project.run(&["send", "--caller", "small", "Hello"]);
    assert!(run.status == Some(1) && run.stderr.contains("OPENAI_API_KEY"), "{run}");
    project.run(&["--model", "echo", "send", "Hello"]).ok();
}

#[test]
fn a_preview_shows_the_chosen_model_and_not_its_fallback() {
    let agent = r#"import { defineAgent, defineDynamic } from "eve";
        const events = { "turn.started": () => "openai/chosen" };
        export default defineAgent({ model: defineDynamic({ fallback: "openai/spare", events }) });"#;
    let mock = MockModel::builder().start().unwrap();
    let project = project().with("EVE_INSTR_BASE_URL", mock.base_url());
    project.write("agent/agent.ts", agent);
    let body = project.run(&["preview", "--body", "--session", "s", "Hello"]).json();
    project.run(&["send", "--session", "s", "Hello"]).ok();
    assert_eq!((&body["model"], &body), (&"chosen".into(), &mock.requests()[0].json));
}
