//! Parameters, headers, schemas and files, which the strict mock must accept on every protocol.

use std::sync::Arc;

use eve_instr_mock::{Api, MockModel, Reply as Script};
use eve_instr_model::{
    Attachment, CallOptions, FailureKind, Message, Origin, Part, Prompt, ToolChoice, ToolOutput,
    ToolSpec,
};
use eve_instr_providers::RouteOptions;
use serde_json::{Value, json};

use crate::{
    client::{APIS, Client, connect, failure},
    prompts::{agent, call, prompt, reply, result, text, user},
};

fn with(options: CallOptions) -> Prompt {
    Prompt { options, ..agent([user("Hi")]) }
}

fn png(height: u32, padding: usize) -> Attachment {
    let head = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01";
    Attachment::new("a.png", &[head, &height.to_be_bytes()[..], &vec![0; padding]].concat())
        .unwrap()
}

fn input(turn: u64, file: Attachment) -> Message {
    Message { origin: Origin::Delivery { turn }, parts: vec![Part::Attachment(file)] }
}

#[tokio::test]
async fn parameters_are_spelled_for_each_protocol() {
    let options = CallOptions::default().temperature(0.25).max_output_tokens(77);
    let prompt = with(options.tool_choice(ToolChoice::Named("look".into())));
    let cases = [
        (Api::Chat, "x", "max_completion_tokens", "/tool_choice/function/name"),
        (Api::Chat, "mistral-large", "max_tokens", "/tool_choice/function/name"),
        (Api::Gateway, "x", "max_tokens", "/tool_choice/function/name"),
        (Api::Responses, "gpt-4o", "max_output_tokens", "/tool_choice/name"),
        (Api::Messages, "claude-haiku-4.5", "max_tokens", "/tool_choice/name"),
    ];
    for (api, name, limit, choice) in cases {
        let body = Client::of_model(api, name).sent(&prompt).await;
        let sent = json!([body["temperature"], body[limit], body.pointer(choice)]);
        assert_eq!(sent, json!([0.25, 77, "look"]), "{api:?}");
    }
    for (api, name) in [(Api::Responses, "gpt-5.6"), (Api::Messages, "claude-opus-5")] {
        assert_eq!(Client::of_model(api, name).sent(&prompt).await.get("temperature"), None);
    }
    let client = Client::of_model(Api::Messages, "claude-opus-5.5");
    assert_eq!(failure(client.stream(&prompt).await.0).kind, FailureKind::Rejected);
    assert_eq!(client.mock.calls(), 0);
}

#[tokio::test]
async fn a_thinking_budget_fits_under_the_limit_on_the_reply() {
    let mock = MockModel::builder().start().unwrap();
    let options = RouteOptions { reasoning: Some("high".into()), ..Default::default() };
    let client = Client { model: connect(&mock, Api::Messages, "claude-haiku-4.5", options), mock };
    for (limit, budget) in [(32_000, Some(16_384)), (16_400, Some(8_200)), (1_500, None), (1, None)]
    {
        let prompt = with(CallOptions::default().temperature(0.5).max_output_tokens(limit));
        assert_eq!(client.sent(&prompt).await["thinking"]["budget_tokens"].as_u64(), budget);
    }
}

#[tokio::test]
async fn headers_are_sent_and_never_shown() {
    let client = Client::once(Api::Chat);
    client.mock.script([Script::raw(400, "no such tenant: t-secret")]);
    let prompt = with(CallOptions::default().header("X-Tenant", "t-secret"));
    let message = failure(client.stream(&prompt).await.0).message;
    assert!(message.ends_with("no such tenant: [secret]"), "{message}");
    assert_eq!(client.mock.requests()[0].headers["x-tenant"], "t-secret");

    let prompt = with(CallOptions::default().header("x-tenant", "t-secret\r\nhost: other"));
    let message = failure(client.stream(&prompt).await.0).message;
    assert!(message.contains("x-tenant") && !message.contains("secret"), "{message}");
    assert_eq!(client.mock.calls(), 1);
}

#[tokio::test]
async fn a_call_that_cannot_be_kept_private_is_not_made() {
    let mut options = CallOptions::default();
    let private = json!({ "providerOptions": { "gateway": { "disallowPromptTraining": true } } });
    options.model_options = Some(private.into());
    for api in APIS {
        let client = Client::new(api);
        assert_eq!(client.stream(&with(options.clone())).await.0.is_ok(), api == Api::Gateway);
        assert_eq!(client.mock.calls(), usize::from(api == Api::Gateway));
    }
}

#[tokio::test]
async fn a_tool_schema_is_mended_and_keeps_its_properties() {
    let branch = |kind, more: &str| {
        let properties = json!({ "kind": { "const": kind }, more: { "type": "array" } });
        json!({ "type": "object", "properties": properties, "required": ["kind", more] })
    };
    let names = json!({ "propertyNames": { "type": "string", "pattern": "^(?!_)" } });
    let schemas = [
        json!({ "oneOf": [branch("a", "x"), { "$ref": "#/$defs/b" }], "$defs": { "b": branch("b", "y") } }),
        json!({ "type": "object", "propertyNames": {}, "properties": names }),
        json!({ "$ref": "#/$defs/a", "$defs": { "a": { "anyOf": vec![json!({ "$ref": "#/$defs/a" }); 2] } } }),
        json!({}),
    ];
    let tools = schemas.into_iter().zip(["a", "b", "c", "d"]);
    let tools: Arc<[_]> =
        tools.map(|(schema, name)| ToolSpec::new(name, "Does.", schema)).collect();
    let prompt = Prompt { tools: tools.into(), ..prompt([user("Hi")]) };
    for api in APIS {
        Client::new(api).sent(&prompt).await;
    }
    let tools = &Client::new(Api::Responses).sent(&prompt).await["tools"];
    let list = json!({ "type": "array", "items": {} });
    let kind = json!({ "anyOf": [{ "const": "a" }, { "const": "b" }] });
    assert_eq!(tools[0]["parameters"]["properties"], json!({ "kind": kind, "x": list, "y": list }));
    assert_eq!(tools[0]["parameters"]["required"], json!(["kind"]));
    assert_eq!(
        tools[1]["parameters"]["properties"],
        json!({ "propertyNames": { "type": "string" } })
    );
}

#[tokio::test]
async fn a_reference_into_a_flattened_root_keeps_its_target_and_did_not_in_format_2() {
    let (id, reference) =
        (json!({ "type": "string" }), json!({ "$ref": "#/anyOf/0/properties/a" }));
    let schema =
        json!({ "anyOf": [{ "properties": { "a": id } }, { "properties": { "b": reference } }] });
    let tools: Arc<[_]> = [ToolSpec::new("t", "Does.", schema)].into();
    let prompt = Prompt { tools: tools.into(), ..prompt([user("Hi")]) };
    let client = Client::new(Api::Responses);
    let sent = &client.sent(&prompt).await["tools"][0]["parameters"];
    let pointer = sent["properties"]["b"]["$ref"].as_str().unwrap();
    assert_eq!(sent.pointer(&pointer[1..]), Some(&id));

    let mut stored = client.model.profile().clone();
    let quirks = stored.parameters.get_mut("quirks").unwrap().as_array_mut().unwrap();
    quirks.retain(|quirk| quirk != "keeps_ref_targets");
    let body = eve_instr_providers::request_body(&stored, &prompt).unwrap();
    let body: Value = serde_json::from_slice(&body).unwrap();
    assert_eq!(body["tools"][0]["parameters"]["properties"]["b"], reference);
}

#[tokio::test]
async fn a_reply_schema_goes_by_the_provider_s_own_feature_or_else_in_words() {
    let sent = async |api, name, schema: &Value| {
        let prompt = with(CallOptions::default().reply_schema(schema.clone()));
        Client::of_model(api, name).sent(&prompt).await
    };
    let properties = json!({ "n": { "type": "integer", "minimum": 1 } });
    let mut schema = json!({ "type": "object", "properties": properties });
    for strict in [false, true] {
        let format = json!({ "name": "reply", "strict": strict, "schema": schema });
        assert_eq!(sent(Api::Chat, "x", &schema).await["response_format"]["json_schema"], format);
        assert_eq!(sent(Api::Responses, "x", &schema).await["text"]["format"]["strict"], strict);
        (schema["required"], schema["additionalProperties"]) = (json!(["n"]), json!(false));
    }
    let claude = sent(Api::Messages, "claude-opus-5", &schema).await;
    let number = json!({ "type": "integer", "description": r#"Must fit: {"minimum":1}"# });
    assert_eq!(claude["output_config"]["format"]["schema"]["properties"]["n"], number);

    let deepseek = sent(Api::Chat, "deepseek-v4-pro", &schema).await;
    assert!(deepseek["messages"][0]["content"].as_str().unwrap().contains(r#""minimum":1"#));
    let list = sent(Api::Responses, "gpt-5.6", &json!({ "type": "array" })).await;
    assert!(list["text"].is_null() && list["instructions"].as_str().unwrap().contains("array"));
}

#[tokio::test]
async fn files_of_inputs_and_of_tools_reach_the_model() {
    let (image, pdf) = (png(1, 0), Attachment::new("a.pdf", b"%PDF-1.4").unwrap());
    let prompt = agent([
        input(1, pdf.clone()),
        reply([call("a", "look", "{}"), call("b", "look", "{}")]),
        result("a", ToolOutput::ok("").attach(image.clone()).attach(pdf.clone())),
        result("b", ToolOutput::ok("Here.").attach(image.clone())),
    ]);
    for api in APIS {
        let body = Client::new(api).sent(&prompt).await.to_string();
        assert_eq!(
            [&image, &pdf].map(|file| body.matches(file.base64()).count()),
            [2, 2],
            "{api:?}"
        );
    }
    let body = Client::of_model(Api::Chat, "deepseek-v4-pro").sent(&prompt).await.to_string();
    assert_eq!((body.matches("is not shown").count(), body.contains("base64")), (4, false));
}

#[tokio::test]
async fn a_refused_file_fails_its_own_turn_only() {
    let client = Client::new(Api::Messages);
    for (file, reason) in [(png(1, 4 << 20), "3.75 MiB"), (png(9_000, 0), "8,000 pixels")] {
        let mut prompt = agent([input(1, file)]);
        assert!(failure(client.stream(&prompt).await.0).message.contains(reason));
        prompt.messages.push(Message::new(Origin::Delivery { turn: 2 }, "Never mind."));
        assert!(client.sent(&prompt).await.to_string().contains(reason));
    }
}

#[tokio::test]
async fn a_file_that_got_no_reply_is_sent_again_and_was_not_in_format_2() {
    let client = Client::new(Api::Messages);
    let prompt = agent([input(1, png(1, 0)), input(2, png(2, 0))]);
    assert!(client.sent(&prompt).await.to_string().contains(png(1, 0).base64()));

    let mut stored = client.model.profile().clone();
    let quirks = stored.parameters.get_mut("quirks").unwrap().as_array_mut().unwrap();
    quirks.retain(|quirk| quirk != "resends_files");
    let body =
        String::from_utf8(eve_instr_providers::request_body(&stored, &prompt).unwrap()).unwrap();
    assert!(!body.contains(png(1, 0).base64()) && body.contains(png(2, 0).base64()));
}

#[tokio::test]
async fn earlier_files_make_room_all_at_once_and_thinking_stays_valid() {
    let client = Client::new(Api::Messages);
    let (mut prompt, mut counts) = (agent([]), Vec::new());
    for turn in 1..=23 {
        prompt.messages.push(input(turn, png(1, 0)));
        client.mock.script([Script::thinking("Hm.").and_text("Seen.")]);
        let parts = client.stream(&prompt).await.0.unwrap().parts;
        assert_eq!(parts[1], text("Seen."));
        prompt.messages.push(reply(parts));
        counts
            .push(client.mock.requests().pop().unwrap().json.to_string().matches("base64").count());
    }
    assert_eq!(counts[18..], [19, 20, 1, 2, 3]);
}

#[tokio::test]
async fn an_input_whose_files_do_not_all_fit_is_refused() {
    let mut message = input(1, png(1, 0));
    message.parts.extend((0..20).map(|_| Part::Attachment(png(2, 0))));
    let refusal = failure(Client::new(Api::Messages).stream(&agent([message])).await.0);
    assert!(refusal.message.contains("20 files and 20 MiB at most"), "{refusal}");
}
