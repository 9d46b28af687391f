//! The one source of models, and what must stay with each model.

use std::sync::Arc;

use eve_instr_model::{
    Agent, AgentBuilder, Approval, Caller, Dynamic, JsonText, ModelProfile, Reply, Settings,
    TenantId,
};
use eve_instr_runtime::{
    Answer, CallOptions, Error, Model as Configured, Runtime, Session, providers::Scripted,
};
use serde_json::json;

use crate::support::{Model, history, in_memory, session, summarized, tool, waiting_call};

fn of(runtime: &Runtime, tenant: &str) -> Session {
    runtime.tenant(tenant.parse().unwrap()).session("s".parse().unwrap())
}

fn secret(value: &str) -> CallOptions {
    CallOptions::default().header("x-secret", value)
}

/// The secret header of each call that `model` got.
fn secrets(model: &Model) -> Vec<Option<String>> {
    let secret = |options: CallOptions| options.headers.iter().next().map(|(_, it)| it.into());
    model.prompts().into_iter().map(|prompt| secret(prompt.options)).collect()
}

fn summarizing_with(id: &str) -> AgentBuilder {
    Agent::builder().settings(Settings { compaction_model: Some(id.into()), ..Settings::default() })
}

async fn talk_and_compact(session: &Session) {
    session.send("hi").await.unwrap();
    session.compact().await.unwrap().unwrap();
}

#[tokio::test]
async fn a_sessions_own_model_shares_no_header_and_no_summariser_with_the_runtimes() {
    let [platform, summarizer, own] = ["ok", "short", "mine"].map(Model::saying);
    let runtime = in_memory(summarizing_with("small"))
        .model(summarized(platform.clone(), summarizer.clone()))
        .call_options(secret("platform"))
        .build();
    talk_and_compact(&of(&runtime, "north").with_model(own.clone())).await;
    assert_eq!(secrets(&own), [None, None]);
    assert!(platform.prompts().is_empty() && summarizer.prompts().is_empty());

    talk_and_compact(&of(&runtime, "south")).await;
    assert_eq!(
        (secrets(&platform), secrets(&summarizer)),
        (vec![Some("platform".into())], vec![None])
    );
}

#[tokio::test]
async fn each_tenant_gets_its_models_for_turns_and_summaries_and_never_anothers() {
    let (platform, own) = (Model::saying("ok"), Model::saying("mine"));
    let clients = (platform.clone(), own.clone());
    let runtime = in_memory(summarizing_with("small")).models(async move |tenant, chosen| {
        tokio::task::yield_now().await;
        match tenant.as_ref().map(TenantId::as_str) {
            Some("north") => Ok(Configured::from(clients.1)),
            Some("lapsed") => Err("the key is revoked".into()),
            _ => Ok(Configured::from(clients.0).options(secret(&chosen.id))),
        }
    });
    let runtime = runtime.build();
    talk_and_compact(&of(&runtime, "north")).await;
    let refused = of(&runtime, "lapsed").send("hi").await;
    assert!(matches!(refused, Err(Error::ModelUnavailable { .. })), "{refused:?}");
    assert!(matches!(of(&runtime, "lapsed").view().await, Err(Error::NotFound(_))));
    assert_eq!((secrets(&own), secrets(&platform)), (vec![None, None], vec![]));

    talk_and_compact(&of(&runtime, "south")).await;
    assert_eq!(secrets(&platform), [Some("unnamed".into()), Some("small".into())]);
}

#[tokio::test]
async fn the_agents_model_for_summaries_comes_from_the_same_source() {
    let runtime = in_memory(summarizing_with("small"))
        .models(async |_, chosen| Ok(Arc::new(Scripted::new().text(format!("by {}", chosen.id)))));
    let session = session(runtime);
    talk_and_compact(&session).await;
    assert!(history(&session).await[0].ends_with("by small"));
}

#[tokio::test]
async fn headers_for_every_model_are_refused() {
    let runtime = in_memory(Agent::builder()).models(async |_, _| Ok(Model::saying("ok")));
    let refused = session(runtime.call_options(secret("platform"))).send("hi").await;
    assert!(matches!(refused, Err(Error::InvalidOption(_))), "{refused:?}");
}

#[tokio::test]
async fn a_turn_with_a_model_of_its_own_never_falls_back_on_the_runtimes() {
    let (platform, own) = (Model::obedient(), Model::obedient());
    let agent = Agent::builder().tool(tool("pay").approval(|_, _| Approval::Ask));
    let session = session(in_memory(agent).model(platform.clone()));
    session.clone().with_model(own.clone()).send("use pay").await.unwrap();
    let call = waiting_call(&session).await;
    let approval = vec![Answer::Approve { call, by: Caller::new("boss") }];
    assert!(matches!(session.resume(approval.clone()).await, Err(Error::OwnModelMissing(_))));
    session.with_model(own.clone()).resume(approval).await.unwrap();
    assert_eq!((platform.prompts().len(), own.prompts().len()), (0, 2));
}

#[tokio::test]
async fn a_summary_has_the_agents_model_options_before_a_dynamic_model_has_chosen() {
    let model = Model::saying("ok");
    let client = model.clone();
    let runtime = in_memory(Agent::builder()).models(async move |_, _| Ok(client)).build();
    of(&runtime, "north").send("hi").await.unwrap();

    let private = serde_json::json!({ "openai": { "store": false } });
    let settings = Settings { model_options: Some(private.into()), ..Settings::default() };
    let agent = Agent::builder().settings(settings.clone());
    runtime.deploy(agent.dynamic_model(async |_| Ok(Some("large".into()))).build().unwrap());
    of(&runtime, "north").compact().await.unwrap().unwrap();
    assert_eq!(model.prompts()[1].options.model_options, settings.model_options);
}

fn retaining(is_allowed: bool) -> Option<JsonText> {
    Some(json!({ "providerOptions": { "gateway": { "zeroDataRetention": !is_allowed } } }).into())
}

#[tokio::test]
async fn a_summariser_keeps_its_own_restrictions() {
    let (summarizer, mut options) = (Model::saying("short"), CallOptions::default());
    options.model_options = retaining(false);
    let model =
        summarized(Model::saying("ok"), Configured::from(summarizer.clone()).options(options));
    talk_and_compact(&session(in_memory(Agent::builder()).model(model))).await;
    assert_eq!(summarizer.prompts()[0].options.model_options, retaining(false));
}

#[tokio::test]
async fn a_diff_and_a_replay_follow_an_edit_to_the_options_under_a_dynamic_model() {
    let agent = |is_allowed| {
        let settings = Settings { model_options: retaining(is_allowed), ..Settings::default() };
        let choice = Dynamic::new("choice").on_turn_start(async |_| Ok(Some("echo".into())));
        Agent::builder().settings(settings).model_from(choice)
    };
    let runtime = in_memory(agent(true))
        .models(async |_, chosen| {
            Ok(Model::with_profile(ModelProfile::new(&chosen.id), |_| Ok(Reply::text("ok"))))
        })
        .build();
    let session = of(&runtime, "north");
    session.send("hi").await.unwrap();
    runtime.deploy(agent(false).build().unwrap());

    let mut calls = Vec::new();
    session.replay_calls(&Default::default(), |call| calls.push(call)).await.unwrap();
    assert!(calls[0].stored.chosen_by.is_some());
    assert_eq!(calls[0].edited.options.model_options, retaining(false));
    assert_eq!(calls[0].changes[0].source, "model options");
    assert_eq!(session.diff().await.unwrap().changes, calls[0].changes);
}

fn at_effort(effort: &str) -> CallOptions {
    let mut options = CallOptions::default();
    options.model_options =
        Some(json!({ "providerOptions": { "openai": { "reasoningEffort": effort } } }).into());
    options
}

fn agent_at_high_effort() -> AgentBuilder {
    let model_options = at_effort("high").model_options;
    Agent::builder().settings(Settings { model_options, ..Settings::default() })
}

#[tokio::test]
async fn a_summariser_on_the_models_own_client_keeps_its_options() {
    let (client, own) = (Model::saying("short"), at_effort("low").body_field("seed", 1));
    let model = summarized(client.clone(), Configured::from(client.clone()).options(own.clone()));
    talk_and_compact(&session(in_memory(agent_at_high_effort()).model(model))).await;
    let sent = client.prompts().pop().unwrap().options;
    assert_eq!((sent.model_options, sent.extra_body), (own.model_options, own.extra_body));
}

#[tokio::test]
async fn a_replay_sees_no_edit_where_the_model_overrules_the_agents_options() {
    let model = Configured::from(Model::saying("ok")).options(at_effort("low"));
    let session = session(in_memory(agent_at_high_effort()).model(model));
    session.send("hi").await.unwrap();
    let mut calls = Vec::new();
    session.replay_calls(&Default::default(), |call| calls.push(call)).await.unwrap();
    assert_eq!(calls[0].changes, []);
}

#[tokio::test]
async fn only_a_summarizer_of_its_own_samples_and_limits_a_summary() {
    let (model, options) = (Model::saying("ok"), CallOptions::default().temperature(0.0));
    let configured = Configured::from(model.clone()).options(options.max_output_tokens(800));
    let with_summarizer = summarized(Model::saying("ok"), configured.clone());
    for (source, expected) in
        [(with_summarizer, (Some(0.0), Some(800))), (configured, (None, None))]
    {
        let session = session(in_memory(Agent::builder()).model(source));
        session.send("Hi").await.unwrap();
        session.compact().await.unwrap();
        let sent = model.prompts().pop().unwrap();
        assert_eq!((sent.options.temperature, sent.options.max_output_tokens), expected);
        assert_eq!(session.past_call(2).await.unwrap().prompt, sent);
    }
}

#[tokio::test]
async fn compact_refuses_headers_that_belong_to_no_model() {
    let store = Arc::new(eve_instr_store::MemoryStore::default());
    let open = |options| {
        let runtime = Runtime::builder(Agent::builder().build().unwrap(), store.clone());
        session(runtime.models(async |_, _| Ok(Model::saying("ok"))).call_options(options))
    };
    open(CallOptions::default()).send("Hi").await.unwrap();
    assert!(matches!(open(secret("a")).compact().await, Err(Error::InvalidOption(_))));
}

#[tokio::test]
async fn a_limit_in_the_options_of_a_provider_cuts_off_no_summary() {
    let options = |own| Some(JsonText::from(json!({ "providerOptions": { "openai": own } })));
    let model_options = options(json!({ "maxCompletionTokens": 50, "store": false }));
    let (agent, model) = (Settings { model_options, ..Settings::default() }, Model::saying("ok"));
    let runtime = in_memory(Agent::builder().settings(agent)).model(model.clone());
    let session =
        session(runtime.call_options(CallOptions::default().body_field("max_tokens", 50)));
    session.send("Hi").await.unwrap();
    session.compact().await.unwrap();
    let sent = model.prompts().pop().unwrap().options;
    assert_eq!(
        (sent.model_options, sent.extra_body.len()),
        (options(json!({ "store": false })), 0)
    );
}
