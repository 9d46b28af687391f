//! What a call is sent beside its text: parameters, files and a schema, and what it is counted as.

use std::sync::Arc;

use eve_instr_model::{
    Agent, Attachment, Dynamic, FnTool, LanguageModel, ModelProfile, ModelSelection, Prompt,
    Settings, ToolChoice, ToolOutput, Usage, async_trait,
};
use eve_instr_runtime::{
    CallOptions, Chunk, Delivery, Error, FailureKind, ModelError, OnChunk, Outcome, Reply, Runtime,
    Totals, TurnEvent, providers::Scripted,
};
use eve_instr_store::{HistoryStore, MemoryStore, SessionKey};
use futures_util::StreamExt;
use serde_json::{Value, json};

use crate::support::{
    Model, events, history, in_memory, obey, session, spec, summarized, tool, words,
};

async fn stored(store: &MemoryStore) -> String {
    let key = SessionKey { tenant: None, session: "s".parse().unwrap() };
    let records = store.read(&key, 1..u64::MAX).await.unwrap();
    records.into_iter().map(|record| String::from_utf8(record.entries).unwrap()).collect()
}

#[tokio::test]
async fn a_turns_options_lie_over_the_runtimes_and_headers_are_never_stored() {
    let (store, model) = (Arc::new(MemoryStore::default()), Model::obedient());
    let runtime =
        Runtime::builder(Agent::builder().tool(tool("a")).build().unwrap(), store.clone());
    let usual = CallOptions::default().temperature(1.0).top_p(0.5).header("X-A", "secret a");
    let session = session(runtime.model(model.clone()).call_options(usual));
    let own = CallOptions::default()
        .temperature(0.25)
        .tool_choice(ToolChoice::Required)
        .header("x-b", "secret b");
    session.send(Delivery::new("use a").options(own)).await.unwrap();
    session.send("next").await.unwrap();

    let sent = model.prompts();
    let outline = |index: usize| {
        let options = &sent[index].options;
        (
            options.temperature,
            options.top_p,
            options.tool_choice.clone(),
            options.headers.iter().count(),
        )
    };
    assert_eq!(outline(0), (Some(0.25), Some(0.5), Some(ToolChoice::Required), 2));
    assert_eq!(outline(1), (Some(0.25), Some(0.5), None, 2), "the turn can end");
    assert_eq!(outline(2), (Some(1.0), Some(0.5), None, 1));
    for (number, mut prompt) in (1..).zip(sent) {
        assert!(!format!("{prompt:?}").contains("secret"));
        prompt.options.headers = Default::default();
        assert_eq!(session.past_call(number).await.unwrap().prompt, prompt);
    }
    assert!(!stored(&store).await.contains("secret"));

    let refused =
        session.send(Delivery::new("hot").options(CallOptions::default().temperature(f64::NAN)));
    assert!(matches!(refused.await, Err(Error::InvalidOption(_))));
}

#[tokio::test]
async fn a_credential_in_options_is_refused_by_name_wherever_it_is_set() {
    let json = json!({ "servers": [{ "authorizationToken": "made-up" }] });
    let options = CallOptions::default().body_field("mcp", json.clone());
    let model_options = Some(json.into());
    for place in ["agent", "resolver", "runtime", "model", "summarizer", "delivery"] {
        let at = |name| if place == name { options.clone() } else { CallOptions::default() };
        let mut agent = Agent::builder();
        if place == "agent" {
            let model_options = model_options.clone();
            agent = agent.settings(Settings { model_options, ..Settings::default() });
        } else if place == "resolver" {
            let mut selection = ModelSelection::from("any");
            selection.model_options = model_options.clone();
            let choose = async move |_| Ok(Some(selection));
            agent = agent.model_from(Dynamic::new("model").on_turn_start(choose));
        }
        let client = || eve_instr_runtime::Model::new(Model::saying("ok"));
        let model = client().options(at("model")).summarizer(client().options(at("summarizer")));
        let store = Arc::new(MemoryStore::default());
        let runtime = Runtime::builder(agent.build().unwrap(), store.clone());
        let session =
            session(runtime.models(async move |_, _| Ok(model)).call_options(at("runtime")));
        let error = match session.send(Delivery::new("hi").options(at("delivery"))).await {
            Ok(_) if place == "summarizer" => session.compact().await.unwrap_err(),
            sent => sent.unwrap_err(),
        };
        assert!(format!("{error:?}").contains("servers[0].authorizationToken"), "{place}: {error}");
        assert!(!stored(&store).await.contains("made-up"), "{place}");
    }
}

#[tokio::test]
async fn a_failure_names_its_url_to_the_caller_and_is_stored_without_it() {
    const SAID: &str = "x at https://llm.invalid/v1 failed for url (http://proxy.invalid/?key=k)";
    let store = Arc::new(MemoryStore::default());
    let failing = || Scripted::from_fn(|_| Err(ModelError::new(FailureKind::Other, SAID)));
    let model = eve_instr_runtime::Model::new(Arc::new(failing().text("ok")))
        .summarizer(Arc::new(failing()));
    let runtime = Runtime::builder(Agent::builder().build().unwrap(), store.clone());
    let session = session(runtime.model(model));
    session.send("one").await.unwrap();
    let errors = [session.send("two").await.unwrap_err(), session.compact().await.unwrap_err()];
    assert!(errors.iter().all(|error| format!("{error:?}").contains(SAID)));
    let stored = stored(&store).await;
    assert_eq!(stored.matches("x at [URL] failed for url [URL]").count(), 2, "{stored}");
    assert!(!stored.contains(".invalid"));
}

#[tokio::test]
async fn a_file_is_stored_once_and_counts_as_an_image_whatever_its_size() {
    let image = |fill| {
        Attachment::new("a.png", &[b"\x89PNG".as_slice(), &[fill; 300_000]].concat()).unwrap()
    };
    let draws = FnTool::new(spec("draw"), async move |_: Value, _| {
        Ok(ToolOutput::ok("drawn").attach(image(2)))
    });
    let (store, model) = (Arc::new(MemoryStore::default()), Model::obedient());
    let agent = Agent::builder().tool(draws).build().unwrap();
    let session =
        session(Runtime::builder(agent, store.clone()).model(model.clone()).context_window(8000));
    session.send(Delivery::new("use draw").attach(image(1))).await.unwrap();
    session.send("again").await.unwrap();

    let sent = model.prompts().pop().unwrap();
    assert!(
        sent.messages.iter().flat_map(|message| message.attachments()).eq(&[image(1), image(2)])
    );
    assert!((3200..3600).contains(&sent.tokens()), "{}", sent.tokens());
    let stored = stored(&store).await;
    assert_eq!([1, 2].map(|fill| stored.matches(image(fill).base64()).count()), [1, 1]);
}

#[tokio::test]
async fn a_reply_that_breaks_its_schema_fails_the_turn() {
    #[derive(serde::Deserialize)]
    struct Count {
        n: u8,
    }

    let model = Model::new(|prompt| Ok(Reply::text(prompt.messages.last().unwrap().text())));
    let session = session(in_memory(Agent::builder()).model(model));
    let schema = json!({ "properties": { "n": { "type": "integer" } }, "required": ["n"] });
    let ask = |text| {
        session
            .send(Delivery::new(text).options(CallOptions::default().reply_schema(schema.clone())))
    };
    for bad in [r#"{"n":"three"}"#, "three"] {
        let failed = ask(bad).await;
        assert!(matches!(
            failed,
            Err(Error::Model(ModelError { kind: FailureKind::BadReply, .. }))
        ));
    }
    let Ok(Outcome::Replied(reply)) = ask(r#"{"n":3}"#).await else { panic!("it fits") };
    assert_eq!(reply.parse::<Count>().unwrap().n, 3);
    assert_eq!(history(&session).await.len(), 2);
    session.send("free text").await.unwrap();

    let fenced = "```json\r\n{\"n\":4}\n```\n";
    let Ok(Outcome::Replied(reply)) = ask(fenced).await else { panic!("the fence is removed") };
    assert_eq!(reply.parse::<Count>().unwrap().n, 4);
    let Ok(Outcome::Replied(reply)) = session.send(fenced).await else { panic!("it replies") };
    assert_eq!(&*reply.text, fenced, "a reply with no schema keeps its fence");
}

#[tokio::test]
async fn user_messages_are_merged_from_the_refusal_on_in_a_new_call() {
    let model = Model::new(|prompt| match prompt.options.merge_user_messages {
        true => Ok(Reply::text("ok")),
        false => Err(ModelError::new(FailureKind::RolesMustAlternate, "alternate")),
    });
    let session = session(in_memory(Agent::builder()).model(model));
    session.send("one").await.unwrap();
    session.send("two").await.unwrap();
    let failed = session.explain().await.unwrap().into_iter().map(|call| call.failure.is_some());
    assert_eq!(failed.collect::<Vec<_>>(), [true, false, false]);
}

#[tokio::test]
async fn usage_covers_summaries_and_failed_calls() {
    let used = |output| Some(Usage { output, ..Usage::default() });
    let model = Model::new(move |prompt| {
        if prompt.messages.last().unwrap().tool_result().is_none() {
            return Ok(Reply { usage: used(1), ..obey(prompt) });
        }
        let mut failure = ModelError::new(FailureKind::Declined, "no");
        failure.usage = used(10);
        Err(failure)
    });
    let summarizer = Model::new(move |_| Ok(Reply { usage: used(100), ..Reply::text("short") }));
    let session =
        session(in_memory(Agent::builder().tool(tool("a"))).model(summarized(model, summarizer)));
    let Ok(Outcome::Replied(reply)) = session.send(words(1000)).await else { panic!("no reply") };
    session.send(words(20)).await.unwrap();
    assert_eq!(reply.usage.output, 1);

    let mut turn = session.clone().with_context_window(1300).send("use a");
    let told = events(&mut turn).await.into_iter().filter_map(|event| match event {
        TurnEvent::Usage(call) => Some(call.usage.output),
        _ => None,
    });
    let (told, (outcome, total)) = (told.sum::<u64>(), turn.metered().await);
    let stored: u64 = session
        .explain()
        .await
        .unwrap()
        .iter()
        .skip(2)
        .map(|call| call.usage.unwrap().output)
        .sum();
    assert!(outcome.is_err() && total.output % 100 == 11 && total.output > 100, "{total:?}");
    assert_eq!([told, stored], [total.output; 2]);
}

#[tokio::test]
async fn the_totals_of_past_calls_cover_attempts_that_were_retried() {
    let used = |output| Some(Usage { output, ..Usage::default() });
    let reply = Reply { usage: used(1), retry_usage: used(10), ..Reply::text("ok") };
    let session =
        session(in_memory(Agent::builder()).model(Model::new(move |_| Ok(reply.clone()))));
    let (_, metered) = session.send("Hi").metered().await;
    assert_eq!(
        [metered.output, Totals::of(&session.explain().await.unwrap()).usage.output],
        [11; 2]
    );
}

#[tokio::test]
async fn a_cancelled_call_is_billed_and_stored_with_what_its_client_had_counted() {
    struct Stalling(ModelProfile);
    #[async_trait]
    impl LanguageModel for Stalling {
        fn profile(&self) -> &ModelProfile {
            &self.0
        }

        async fn complete(&self, _: &Prompt, on_chunk: OnChunk<'_>) -> Result<Reply, ModelError> {
            on_chunk(Chunk::Usage(Usage { input: 50_000, ..Usage::default() }));
            on_chunk(Chunk::Text("So"));
            std::future::pending().await
        }
    }
    let model = Arc::new(Stalling(ModelProfile::new("m")));
    let session = session(in_memory(Agent::builder()).model(model));
    let mut turn = session.send("Hi");
    assert_eq!(turn.next().await, Some(TurnEvent::Text("So".into())));
    turn.cancellation().cancel();
    let (outcome, metered) = turn.metered().await;
    assert!(matches!(outcome, Err(Error::Cancelled)), "{outcome:?}");
    let stored = Totals::of(&session.explain().await.unwrap()).usage;
    assert_eq!([metered.input, stored.input], [50_000; 2]);
}

#[tokio::test]
async fn the_largest_limit_on_live_sessions_reserves_no_memory() {
    let store = Arc::new(MemoryStore::default());
    let builder = Runtime::builder(Agent::default(), store);
    let runtime = builder.live_sessions(std::num::NonZeroUsize::MAX).build();
    assert!(runtime.no_tenant().latest_session().await.unwrap().is_none());
}
