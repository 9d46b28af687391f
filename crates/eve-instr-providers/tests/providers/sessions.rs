//! Whole conversations, which the strict mock must accept at every step.

use eve_instr_mock::{Api, MockModel, Reply as Script};
use eve_instr_model::{Message, Origin, ToolOutput, Usage};
use eve_instr_runtime::{
    LanguageModel, Prompt,
    providers::{RouteOptions, left_out_thinking, request_body},
};
use fastrand::Rng;

use crate::{
    client::{APIS, Client, connect},
    prompts::{agent, call, reply, result, system, text, user},
};

/// Makes one call, checks its bytes, and adds the reply and results for its calls to history.
async fn step(
    mock: &MockModel,
    model: &dyn LanguageModel,
    prompt: &mut Prompt,
    script: Script,
) -> Usage {
    mock.script([script]);
    let answer = model.complete(prompt, &mut |_| {}).await;
    let answer = answer.unwrap_or_else(|error| panic!("{error}\n{prompt:?}"));
    assert_eq!(mock.requests().pop().map(|sent| sent.body), request_body(model.profile(), prompt));
    add_reply(prompt, reply(answer.parts), || ToolOutput::ok(""));
    answer.usage.unwrap()
}

fn add_reply(prompt: &mut Prompt, reply: Message, mut output: impl FnMut() -> ToolOutput) {
    prompt.messages.push(reply.clone());
    reply.tool_calls().for_each(|call| prompt.messages.push(result(&call.id, output())));
}

/// Which of the thoughts `A` to `D` the last request held.
fn thoughts(mock: &MockModel) -> String {
    let body = String::from_utf8(mock.requests().pop().unwrap().body).unwrap();
    ('A'..='D').filter(|name| body.contains(&format!("thought {name}"))).collect()
}

fn think(name: char) -> Script {
    Script::thinking(format!("thought {name}")).and_redacted_thinking().and_call("look", "{}")
}

fn reasoning() -> RouteOptions {
    RouteOptions { reasoning: Some("high".into()), ..Default::default() }
}

#[tokio::test]
async fn thinking_goes_back_only_after_its_own_prefix_and_to_its_own_model() {
    for api in [Api::Messages, Api::Gateway] {
        let Client { mock, model } = &Client::with(api, MockModel::builder(), reasoning());
        let other = connect(mock, api, "claude-opus-5", reasoning());
        let mut prompt = agent([user("Hi")]);
        let sent = async |model, prompt: &mut Prompt, script| {
            step(mock, model, prompt, script).await;
            thoughts(mock)
        };
        assert_eq!(sent(&**model, &mut prompt, think('A')).await, "");
        mock.script([Script::status(429).header("retry-after-ms", "0")]);
        assert_eq!(sent(&**model, &mut prompt, think('B')).await, "A");

        prompt.system = system("Changed in the middle of a tool loop.");
        assert_eq!(left_out_thinking(model.profile(), &prompt), 2);
        assert_eq!(sent(&**model, &mut prompt, think('C')).await, "");
        assert_eq!(sent(&*other, &mut prompt, think('D')).await, "");
        assert_eq!(sent(&**model, &mut prompt, Script::text("Done.")).await, "C");

        let summary = Message::new(Origin::Summary, "Earlier…");
        let kept = prompt.messages.iter().skip(3).cloned();
        prompt.messages = [summary].into_iter().chain(kept).chain([user("More")]).collect();
        assert_eq!(sent(&**model, &mut prompt, Script::text("Done.")).await, "");
    }
}

#[tokio::test]
async fn other_models_get_their_reasoning_back_after_system_text_has_changed() {
    let cases = [
        (Api::Responses, "gpt-5.6", r#""encrypted_content":"sealed-gpt-5.6"#),
        (Api::Responses, "gpt-5.6", r#""content":"Looking.","phase":"commentary""#),
        (Api::Chat, "deepseek-v4-pro", r#""reasoning_content":"thought A""#),
        (Api::Chat, "kimi-k3", r#""reasoning_content":"thought A""#),
        (Api::Chat, "gemini-3.5-flash", r#""thought_signature":"sealed-gemini"#),
    ];
    for (api, name, returned) in cases {
        let Client { mock, model } = &Client::of_model(api, name);
        let mut prompt = agent([user("Hi")]);
        let script = Script::thinking("thought A").and_text("Looking.").and_call("look", "{}");
        step(mock, &**model, &mut prompt, script).await;
        prompt.system = system("Changed.");
        assert_eq!(left_out_thinking(model.profile(), &prompt), 0);
        step(mock, &**model, &mut prompt, Script::text("Done.")).await;
        let body = String::from_utf8(mock.requests().pop().unwrap().body).unwrap();
        assert!(body.contains(returned), "{body}");
    }
}

#[tokio::test]
async fn a_budget_is_withheld_for_the_rest_of_a_loop_that_lost_its_thinking() {
    let mock = MockModel::builder().start().unwrap();
    let model = connect(&mock, Api::Messages, "claude-sonnet-4.5", reasoning());
    let mut prompt = agent([user("Hi")]);
    step(&mock, &*model, &mut prompt, think('A')).await;
    step(&mock, &*model, &mut prompt, Script::call("look", "{}")).await;
    prompt.system = system("Changed.");
    step(&mock, &*model, &mut prompt, Script::text("Done.")).await;
    prompt.messages.push(user("More"));
    step(&mock, &*model, &mut prompt, Script::text("Done.")).await;
    let asked = mock.requests().into_iter().map(|sent| sent.json.get("thinking").is_some());
    assert_eq!(asked.collect::<Vec<_>>(), [true, true, false, true]);
}

#[tokio::test]
async fn each_call_reads_all_of_the_last_from_the_cache_until_system_text_changes() {
    for api in APIS {
        let mock = MockModel::builder().min_cached_tokens(0);
        let Client { mock, model } = &Client::with(api, mock, Default::default());
        let mut prompt = agent([user("Hi")]);
        // More blocks than a breakpoint looks back over.
        let wide = (0..30).fold(Script::text("Looking."), |all, _| all.and_call("look", "{}"));
        let first = step(mock, &**model, &mut prompt, wide).await;
        assert_eq!((first.cache_read, first.cache_write), (Some(0), Some(first.input)));
        let second = step(mock, &**model, &mut prompt, Script::call("look", "{}")).await;
        assert_eq!(second.cache_read, Some(first.input), "{api:?}");

        prompt.system = system("Changed.");
        let only_tools = step(mock, &**model, &mut prompt, Script::text("Done.")).await.cache_read;
        assert!(Some(0) < only_tools && only_tools < Some(first.input), "{api:?}");
    }
}

#[tokio::test]
async fn any_history_makes_a_valid_request_for_any_model() {
    let (long, deep) = ("x".repeat(70), format!("{}1{}", r#"{"a":"#.repeat(200), "}".repeat(200)));
    let texts = ["", " \n", "\u{feff}", "words", "\"\0\\"];
    let ids = ["", "a", "a", "call_r1", "functions.look:0", "é", &long];
    let names = ["look", "", "no such.tool", &long];
    let arguments =
        ["", "{}", " {\"a\": \"\\u00e9\"}\n", "[]", "{oops", r#"{"a":"\ud800"}"#, &deep];
    let scripts = [
        think('A'),
        Script::text("So").and_redacted_thinking(),
        Script::thinking("thought").and_text(" ").and_redacted_thinking().and_text("So"),
    ];
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let mock = MockModel::builder().start().unwrap();
        let mut models = APIS.map(|api| connect(&mock, api, "claude-opus-5", reasoning())).to_vec();
        models.push(connect(&mock, Api::Messages, "claude-haiku-4.5", reasoning()));
        for name in ["deepseek-v4-pro", "gemini-3.5-flash", "mistral-large"] {
            models.push(connect(&mock, Api::Chat, name, RouteOptions::default()));
        }
        let mut prompt = agent([]);
        for _ in 0..30 {
            let any_text = rng.choice(texts).unwrap();
            match rng.u8(0..8) {
                0 | 1 => prompt.messages.push(user(any_text)),
                2 => prompt.system = system(any_text),
                3 | 4 => {
                    let parts: Vec<_> = (0..rng.u8(0..4))
                        .map(|_| {
                            let [id, name, arguments] = [&ids[..], &names, &arguments]
                                .map(|options| *rng.choice(options).unwrap());
                            if rng.bool() { text(any_text) } else { call(id, name, arguments) }
                        })
                        .collect();
                    let output = || [ToolOutput::ok, ToolOutput::error][rng.usize(..2)](any_text);
                    add_reply(&mut prompt, reply(parts), output);
                }
                _ => {
                    let (model, script) = (rng.choice(&models), rng.choice(&scripts));
                    step(&mock, &**model.unwrap(), &mut prompt, script.unwrap().clone()).await;
                }
            }
        }
    }
}
