//! Failures of a call or of a summary, where they meet the window, usage and files.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use eve_instr_model::{
    Agent, Attachment, FnTool, Message, ModelProfile, Part, ToolCall, ToolOutput, Usage,
    async_trait,
};
use eve_instr_runtime::{
    Chunk, Error, FailureKind, LanguageModel, ModelError, OnChunk, Outcome, Prompt, Reply,
    TooLargeCause, TurnEvent, providers::Scripted,
};
use serde_json::{Value, json};

use crate::support::{Model, events, history, in_memory, obey, session, spec, summarized, words};

#[tokio::test]
async fn a_result_can_be_paged_after_a_summary_and_not_after_a_clear() {
    let report = FnTool::new(spec("report"), async |_: Value, _| Ok(words(9000) + " the end"));
    let read_on = json!({ "call": "call_1", "offset": 45_000 });
    let model = Scripted::new().call("report", json!({})).text("ok");
    let model = model.call("eve__result", read_on.clone()).text("ok");
    let model = Arc::new(model.call("eve__result", read_on).text("ok"));
    let runtime = in_memory(Agent::builder().tool(report)).result_budget(500);
    let session = session(runtime.model(summarized(model, Model::saying("short"))));
    session.send("Report.").await.unwrap();
    session.compact().await.unwrap().unwrap();
    session.send("Read on.").await.unwrap();
    assert_eq!(history(&session).await[3], "tool: the end");
    session.clear().await.unwrap();
    session.send("Read on.").await.unwrap();
    assert!(history(&session).await[2].contains("no longer holds"));
}

#[tokio::test]
async fn a_server_that_gives_every_call_one_id_does_not_hide_a_summarised_result() {
    for (summary, between) in
        [("short", "page"), ("call_0 gave a report", "clock"), ("Call 0 gave a report", "clock")]
    {
        let report = FnTool::new(spec("report"), async |_: Value, _| Ok(words(9000) + " the end"));
        let clock = FnTool::new(spec("clock"), async |_: Value, _| Ok("noon"));
        let model = Model::new(|prompt| {
            let last = prompt.messages.last().unwrap();
            let (name, arguments) = match &*last.text() {
                "page" => ("eve__result", r#"{"call":"call_0","offset":45000}"#),
                "report" => ("report", "{}"),
                "clock" => ("clock", "{}"),
                _ => return Ok(Reply::text("ok")),
            };
            let mut reply = Reply::text("");
            let call =
                ToolCall { id: "call_0".into(), name: name.into(), arguments: arguments.into() };
            reply.parts = vec![Part::ToolCall(call)];
            Ok(reply)
        });
        let runtime = in_memory(Agent::builder().tool(report).tool(clock)).result_budget(500);
        let session = session(runtime.model(summarized(model, Model::saying(summary))));
        session.send("report").await.unwrap();
        session.compact().await.unwrap().unwrap();
        session.send(between).await.unwrap();
        session.send("page").await.unwrap();
        let history = history(&session).await;
        assert_eq!(history[history.len() - 2], "tool: the end", "after {between}");
    }
}

#[tokio::test]
async fn no_prompt_passes_a_stated_window_while_the_summariser_fails() {
    let model = Model::saying("ok");
    let runtime = in_memory(Agent::builder()).context_window(8000);
    let session = session(runtime.model(summarized(model.clone(), Model::failing())));
    for turn in 0..8 {
        match session.send(words(2500)).await {
            Ok(_) => assert!(turn < 3),
            Err(Error::DoesNotFit(why)) => assert_eq!(why.cause, TooLargeCause::History),
            Err(other) => panic!("{other}"),
        }
    }
    assert_eq!(model.prompts().len(), 3);
    assert!(model.prompts().iter().all(|prompt| prompt.tokens() <= 8000));
}

/// Overflows in its third call, after `text` and 500 tokens of output.
struct Overflowing {
    profile: ModelProfile,
    calls: AtomicUsize,
    text: &'static str,
}

#[async_trait]
impl LanguageModel for Overflowing {
    fn profile(&self) -> &ModelProfile {
        &self.profile
    }

    async fn complete(&self, _: &Prompt, on_chunk: OnChunk<'_>) -> Result<Reply, ModelError> {
        if self.calls.fetch_add(1, Relaxed) != 2 {
            on_chunk(Chunk::Text("ok"));
            return Ok(Reply::text("ok"));
        }
        on_chunk(Chunk::Text(self.text));
        on_chunk(Chunk::Usage(Usage { output: 500, ..Usage::default() }));
        Err(ModelError::overflow("too long", Some(2500)))
    }
}

#[tokio::test]
async fn a_reply_that_overflows_part_way_is_streamed_once_and_counts_against_the_limit() {
    for text in ["Your refund is ", ""] {
        let agent = Agent::builder().usage_limit(async |ctx| Ok(ctx.view().usage.output >= 500));
        let model = Overflowing { profile: ModelProfile::new("m"), calls: 0.into(), text };
        let session = session(in_memory(agent).model(Arc::new(model)));
        for _ in 0..2 {
            session.send(words(1000)).await.unwrap();
        }
        let mut turn = session.send(words(1000));
        let texts = events(&mut turn).await.into_iter().filter_map(|event| match event {
            TurnEvent::Text(text) => Some(text),
            _ => None,
        });
        assert_eq!(texts.collect::<String>(), text);
        let (mut outcome, usage) = turn.metered().await;
        assert_eq!(usage.output, 500);
        if !text.is_empty() {
            assert!(matches!(outcome, Err(Error::Model(_))), "{outcome:?}");
            outcome = session.send("Again.").await;
        }
        assert!(matches!(outcome, Ok(Outcome::Parked(_))), "{outcome:?}");
    }
}

#[tokio::test]
async fn a_tools_image_outlasts_a_rate_limit_and_not_a_refusal() {
    let has_image =
        |prompt: &Prompt| prompt.messages.iter().flat_map(Message::attachments).count() > 0;
    for (kind, is_kept) in [(FailureKind::RateLimited, true), (FailureKind::Rejected, false)] {
        let draw = FnTool::new(spec("draw"), async |_: Value, _| {
            Ok(ToolOutput::ok("drawn").attach(Attachment::new("a.png", b"\x89PNG....")?))
        });
        let model = Model::new(move |prompt| {
            let is_result = prompt.messages.last().is_some_and(|last| last.tool_result().is_some());
            match is_result || (!is_kept && has_image(prompt)) {
                true => Err(ModelError::new(kind, "no")),
                false => Ok(obey(prompt)),
            }
        });
        let session = session(in_memory(Agent::builder().tool(draw)).model(model.clone()));
        session.send("use draw").await.unwrap_err();
        session.send("What is it?").await.unwrap();
        assert_eq!(has_image(model.prompts().last().unwrap()), is_kept);
        assert!(history(&session).await[2].starts_with("tool: drawn"));
    }
}
