//! A whole session on each provider's protocol, against a mock that enforces its rules.

use eve_instr_mock::{MockModel, Reply};

use crate::support::{Project, dynamic};

const KEY: &str = "sk-test-0123456789";

#[test]
fn openai() {
    whole_session("openai/gpt-5.5", "OPENAI_API_KEY", MockModel::base_url);
}

#[test]
fn responses() {
    whole_session("openai-responses/gpt-5.6", "OPENAI_API_KEY", MockModel::base_url);
}

#[test]
fn anthropic() {
    whole_session("anthropic/claude-sonnet-5", "ANTHROPIC_API_KEY", MockModel::base_url);
}

#[test]
fn gateway() {
    whole_session(
        "gateway/anthropic/claude-sonnet-5",
        "AI_GATEWAY_API_KEY",
        MockModel::gateway_url,
    );
}

fn whole_session(model: &str, key_variable: &str, url: fn(&MockModel) -> String) {
    let mock = MockModel::builder().key(KEY).context_window(2_500).start().unwrap();
    let project = Project::support_agent()
        .with("EVE_INSTR_MODEL", model)
        .with("EVE_INSTR_BASE_URL", url(&mock))
        .with("EVE_INSTR_CONTEXT_WINDOW", "2500");
    project.write("agent/instructions/turn.ts", dynamic("system", "ctx.turn.input[0].text[0]"));
    let with_turn = |command: &[&str], text: &str| {
        project.run(&[command, &["--session", "s", "--caller", "c-17", text]].concat()).ok()
    };

    let mut previews = Vec::new();
    for (turn, letter) in ["a", "a", "b", "c", "d", "e"].into_iter().enumerate() {
        let text = format!("{letter} ").repeat(600);
        if turn < 3 {
            previews.push((mock.calls(), with_turn(&["preview", "--body"], &text)));
            mock.script([
                Reply::status(429).header("retry-after-ms", "1"),
                Reply::thinking("Look both up.")
                    .and_call("look_up_order", r#"{"orderId":"A-1041"}"#)
                    .and_call("look_up_order", r#"{"orderId":"unknown"}"#),
            ]);
        }
        // The first preview has run with no key.
        project.write(".env", format!("{key_variable}={KEY}"));
        assert_eq!(with_turn(&["send"], &text), "ok\n");
    }
    assert_eq!(mock.refusals(), [""; 0]);

    let text = |body: Vec<u8>| String::from_utf8(body).unwrap();
    let mut received: Vec<_> = mock.requests().into_iter().map(|sent| text(sent.body)).collect();
    for (index, preview) in previews {
        assert_eq!([&received[index], &received[index + 1]], [&preview; 2]);
    }

    // Past calls are rebuilt from the journal alone.
    project.write("agent/instructions.md", "Edited since.");
    project.run(&["clear", "s"]).ok();
    let calls = project.run(&["explain", "--json"]).json();
    let calls = calls.as_array().unwrap();
    assert!(calls.iter().any(|call| call["is_summary"] == true), "{calls:#?}");
    let rebuild =
        |call: usize| project.run(&["explain", "--body", "--call", &call.to_string()]).ok();
    received.dedup();
    assert_eq!((1..=calls.len()).map(rebuild).collect::<Vec<_>>(), received);

    for file in std::fs::read_dir(project.path(".eve-instr")).unwrap() {
        let stored = std::fs::read(file.unwrap().path()).unwrap();
        assert!(!String::from_utf8_lossy(&stored).contains(KEY));
    }
}

#[test]
fn parameters_files_and_reasoning_are_previewed_and_rebuilt_as_they_were_sent() {
    let models = [
        "openai/kimi-k3",
        "openai-responses/gpt-5.4",
        "anthropic/claude-haiku-4.5",
        "gateway/anthropic/claude-haiku-4.5",
    ];
    for model in models {
        let mock = MockModel::builder().start().unwrap();
        let url = if model.starts_with("gateway/") { mock.gateway_url() } else { mock.base_url() };
        let project = Project::new(&[("agent/instructions.md", "Be brief.")])
            .with("EVE_INSTR_MODEL", model)
            .with("EVE_INSTR_BASE_URL", url);
        project.write("dot.png", b"\x89PNG\r\n\x1a\n");
        project.write("terms.pdf", "%PDF-1.4");
        project.write("schema.json", r#"{"type":"object","properties":{"n":{"minimum":1}}}"#);
        let options = "--session s --temperature 0.25 --max-output-tokens 77 --file dot.png \
            --file terms.pdf --schema schema.json Count.";
        let run = |command: &str| project.run_line(command).ok();

        let mut previews = Vec::new();
        for _ in 0..2 {
            previews.push(run(&format!("preview --body {options}")));
            mock.script([Reply::thinking("Pondering.").and_text(r#"{"n":2}"#)]);
            run(&format!("send {options}"));
        }
        std::fs::remove_file(project.path("dot.png")).unwrap();

        let received =
            mock.requests().into_iter().map(|sent| String::from_utf8(sent.body).unwrap());
        assert_eq!(received.collect::<Vec<_>>(), previews, "{model}");
        assert_eq!([1, 2].map(|call| run(&format!("explain --body --call {call}"))), previews[..]);
        for sent in [":0.25", ":77", "iVBORw0KGgo=", "JVBERi0xLjQ=", "minimum", "Pondering."] {
            assert!(previews[1].contains(sent), "{model} lacks {sent}: {}", previews[1]);
        }
    }
}

#[test]
fn a_privacy_option_that_the_route_cannot_honour_stops_a_call_and_its_preview() {
    let mock = MockModel::builder().start().unwrap();
    let agent = "export default { modelOptions: { providerOptions: { gateway: { zeroDataRetention: true } } } };";
    let files = [("agent/instructions.md", "Be brief."), ("agent/agent.ts", agent)];
    let project = Project::new(&files).with_mock(&mock);
    for command in [&["send", "Hi."][..], &["preview", "--body", "Hi."]] {
        project.run(command).fails_with("zeroDataRetention` restricts where data goes");
    }
    assert_eq!(mock.calls(), 0);
}

#[test]
fn an_option_that_is_not_sent_is_reported_once_with_its_file() {
    let fields =
        "model: 'openai/test', modelOptions: { providerOptions: { openai: { logprobs: true } } }";
    let warning =
        "`modelOptions.providerOptions.openai.logprobs` is left out of requests to openai/test";
    let fixed = format!("export default {{ {fields} }};");
    let chosen = format!(
        "import {{ defineDynamic }} from 'eve';
        export default {{ model: defineDynamic(() => ({{ {fields} }})) }};"
    );
    let cases: [(_, &[&str]); 2] = [
        (fixed, &["build --out m.json", "send Hi.", "--manifest m.json preview Hi."]),
        (chosen, &["chat"]),
    ];
    let mock = MockModel::builder().start().unwrap();
    for (agent, commands) in cases {
        let project =
            Project::new(&[("agent/instructions.md", "Hi."), ("agent/agent.mts", &agent)]);
        let project = project.with("EVE_INSTR_BASE_URL", mock.base_url());
        for command in commands {
            let arguments: Vec<_> = command.split(' ').collect();
            let input = if *command == "chat" { "One.\nTwo.\n" } else { "" };
            let run = project.run_with_input(&arguments, input.as_bytes());
            let said = run.stderr.split_whitespace().collect::<Vec<_>>().join(" ");
            assert_eq!(
                said.matches(&format!("agent.mts: {warning}")).count(),
                1,
                "{command}: {said}"
            );
            run.ok();
        }
    }
}

#[test]
fn a_token_in_model_options_is_refused_by_name_and_reaches_no_file() {
    let mock = MockModel::builder().start().unwrap();
    let agent = "export default {
        modelOptions: { providerOptions: { anthropic: { mcpServers: [{ authorizationToken: 'made-up' }] } } },
        limits: { sessionUsage: () => false },
    };";
    let files = [("agent/instructions.md", "Be brief."), ("agent/agent.ts", agent)];
    let project = Project::new(&files).with_mock(&mock);
    for command in [&["build", "--out", "m.json"][..], &["send", "Hi."]] {
        project.run(command).fails_with("anthropic.mcpServers[0].authorizationToken`");
    }
    project.run(&["build", "--allow-broken", "--out", "m.json"]).ok();
    project.run(&["--model", "echo", "send", "Hi."]).ok();
    assert_eq!(project.shell("grep -rl made-up .").stdout, "./agent/agent.ts\n");
    assert_eq!(mock.calls(), 0);
}

#[test]
fn an_attempt_that_was_tried_again_is_in_the_turns_usage() {
    let mock = MockModel::builder().start().unwrap();
    let project = Project::new(&[("instructions.md", "Be brief.")]).with_mock(&mock);
    let input =
        || project.run(&["send", "--json", "Hello"]).json()["reply"]["usage"]["input"].as_u64();
    let once = input().unwrap();
    mock.script([Reply::text("")]);
    assert_eq!(input(), Some(2 * once));
}
