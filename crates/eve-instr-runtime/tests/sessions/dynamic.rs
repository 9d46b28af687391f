//! Tools and models that resolvers choose, deferred tools, and tools that end a turn.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering::Relaxed},
};

use eve_instr_model::{
    Agent, AgentBuilder, Approval, CallOptions, Caller, Context, Dynamic, FnTool, Instruction,
    ModelProfile, ModelSelection, Settings, Skill, StateKey, ToolSpec, Tools,
};
use eve_instr_runtime::{
    Answer, BreakCause, Delivery, Error, Prompt, Reply, Runtime, Session, providers::Scripted,
};
use eve_instr_store::MemoryStore;
use serde_json::{Value, json};

use crate::support::*;

fn answering(name: &str, text: String) -> FnTool<Value> {
    FnTool::new(ToolSpec { description: text.clone(), ..spec(name) }, async move |_, _| Ok(text))
}

fn who(ctx: &Context) -> String {
    ctx.caller().map_or("nobody", |caller| &caller.principal_id).into()
}

fn from(caller: &str, text: &str) -> Delivery {
    Delivery::new(text).caller(Caller::new(caller))
}

fn offered(prompt: &Prompt) -> Vec<String> {
    let own = prompt.tools.specs().iter().filter(|spec| !spec.name.starts_with("eve__"));
    own.map(|spec| format!("{}: {}", spec.name, spec.description)).collect()
}

/// Each call gives the session in a process that has just started.
fn restarting(agent: AgentBuilder, model: &Arc<Model>) -> impl Fn() -> Session + use<> {
    let (agent, store, model) =
        (agent.build().unwrap(), Arc::new(MemoryStore::default()), model.clone());
    move || session(Runtime::builder(agent.clone(), store.clone()).model(model.clone()))
}

async fn causes(session: &Session) -> Vec<BreakCause> {
    let calls = session.explain().await.unwrap();
    calls.into_iter().flat_map(|call| call.breaks).map(|found| found.cause).collect()
}

#[tokio::test]
async fn a_dynamic_tool_hides_its_namesakes_and_its_change_is_named() {
    let for_callers = |text: &'static str| {
        async move |ctx: Context| {
            Ok(Tools::from_iter(ctx.caller().map(|_| answering("quote", text.into()).shared())))
        }
    };
    let agent = Agent::builder()
        .tool(answering("quote", "list".into()))
        .dynamic_tools("early", for_callers("trade"))
        .dynamic_tools("late", for_callers("hidden"));
    let model = Model::obedient();
    let session = session(in_memory(agent).model(model.clone()));
    for (delivery, text) in [(from("ann", "use quote"), "trade"), ("use quote".into(), "list")] {
        session.send(delivery).await.unwrap();
        assert_eq!(offered(model.prompts().last().unwrap()), [format!("quote: {text}")]);
        assert_eq!(model.latest().pop().unwrap(), format!("tool: {text}"));
    }
    assert_eq!(causes(&session).await, [BreakCause::DynamicTools { source: "early".into() }]);
}

#[tokio::test]
async fn the_same_tools_in_another_order_keep_the_cache() {
    let agent = Agent::builder().dynamic_tools("all", async |ctx: Context| {
        let names = if who(&ctx) == "ann" { ["read", "find"] } else { ["find", "read"] };
        Ok(names.map(|name| tool(name).shared()).to_vec())
    });
    let model = Model::saying("ok");
    let session = session(in_memory(agent).model(model.clone()));
    for caller in ["ann", "bob"] {
        session.send(from(caller, "hi")).await.unwrap();
    }
    assert_eq!(model.prompts()[0].tools, model.prompts()[1].tools);
    assert_eq!(causes(&session).await, []);
}

#[tokio::test]
async fn an_illegal_name_fails_the_turn_before_any_call() {
    let agent =
        Agent::builder().dynamic_tools("odd", async |_| Ok(vec![tool("eve__skill").shared()]));
    let error = session(in_memory(agent).model(Model::failing())).send("hi").await.unwrap_err();
    assert!(matches!(error, Error::Resolver { name, .. } if name.as_str() == "odd"));
}

#[tokio::test]
async fn session_tools_keep_their_specs_and_their_first_caller_in_any_process() {
    let runs = Arc::new(AtomicU32::new(0));
    let counted = runs.clone();
    let tools = Dynamic::new("desk")
        .on_session_start(async move |ctx| {
            let (owner, run) = (who(&ctx), counted.fetch_add(1, Relaxed));
            let spec = ToolSpec { description: format!("run {run}"), ..spec("owner") };
            Ok(vec![FnTool::new(spec, async move |_: Value, _| Ok(owner)).shared()])
        })
        .on_turn_start(async |ctx| Ok(vec![answering("visitor", who(&ctx)).shared()]));
    let model = Model::obedient();
    let open = restarting(Agent::builder().tools_from(tools), &model);
    let warm = open();
    warm.send(from("ann", "hello")).await.unwrap();
    for (session, expected_runs) in [(warm, 1), (open(), 2)] {
        session.send(from("bob", "use owner visitor")).await.unwrap();
        assert_eq!(offered(model.prompts().last().unwrap()), ["visitor: bob", "owner: run 0"]);
        assert!(model.latest().ends_with(&["tool: ann".into(), "tool: bob".into()]));
        assert_eq!(runs.load(Relaxed), expected_runs);
    }
}

#[tokio::test]
async fn a_parked_call_finds_the_tool_that_was_offered_unless_that_has_changed() {
    static IS_OPEN: StateKey<bool> = StateKey::new("open", || false);
    for later_version in [0, 1] {
        let version = Arc::new(AtomicU32::new(0));
        let current = version.clone();
        let agent = Agent::builder()
            .tool(FnTool::new(spec("flip"), async |_: Value, ctx| {
                Ok(IS_OPEN.update(&ctx, |is_open| *is_open ^= true)?)
            }))
            .dynamic_tools("vault", async move |ctx| {
                let spec = ToolSpec { version: current.load(Relaxed).to_string(), ..spec("vault") };
                let vault = FnTool::new(spec, async |_: Value, _| Ok("gold"))
                    .approval(|_, _| Approval::Ask);
                Ok(if IS_OPEN.get(&ctx)? { vec![vault.shared()] } else { Tools::new() })
            });
        // The vault is shut both when the turn starts and when it is resumed.
        let model = Model::new(|prompt| {
            Ok(match prompt.messages.len() {
                1 => calls(&[("flip", "{}")]),
                3 => calls(&[("flip", "{}"), ("vault", "{}")]),
                _ => Reply::text("ok"),
            })
        });
        let open = restarting(agent, &model);
        open().send("hi").await.unwrap();
        version.store(later_version, Relaxed);
        let approval =
            Answer::Approve { call: waiting_call(&open()).await, by: Caller::new("owner") };
        let outcome = open().resume(vec![approval.clone()]).await;
        assert_eq!(matches!(outcome, Err(Error::ToolChanged { .. })), later_version == 1);
        if outcome.is_err() {
            open().accept_changed().resume(vec![approval]).await.unwrap();
        }
        assert_eq!(model.latest()[5], "tool: gold");
        assert_eq!(offered(model.prompts().last().unwrap()), ["flip: A tool."]);
    }
}

#[tokio::test]
async fn a_dynamic_tool_may_say_that_it_is_still_the_one_that_was_offered() {
    use eve_instr_model::{BoxError, Tool, ToolCall, ToolOutput, async_trait};

    struct AnyVersion(ToolSpec);
    #[async_trait]
    impl Tool for AnyVersion {
        fn spec(&self) -> &ToolSpec {
            &self.0
        }

        fn is_same_as(&self, offered: &ToolSpec) -> bool {
            offered.name == self.0.name
        }

        async fn call(&self, _: &ToolCall, _: Context) -> Result<ToolOutput, BoxError> {
            Ok(ToolOutput::ok(self.0.version.clone()))
        }
    }
    let agent = |version: &'static str| {
        Agent::builder().approval(Approval::Ask).dynamic_tools("till", async move |_| {
            let spec = ToolSpec { version: version.into(), ..spec("pay") };
            Ok(vec![Arc::new(AnyVersion(spec)) as Arc<dyn Tool>])
        })
    };
    let runtime = in_memory(agent("1")).model(Model::obedient()).build();
    let session = runtime.session("s".parse().unwrap());
    session.send("use pay").await.unwrap();
    runtime.deploy(agent("2").build().unwrap());
    let approval = Answer::Approve { call: waiting_call(&session).await, by: Caller::new("owner") };
    session.resume(vec![approval]).await.unwrap();
    assert_eq!(history(&session).await[2], "tool: 2");
}

#[tokio::test]
async fn a_diff_foresees_the_refusal_of_a_parked_call_whose_tool_is_now_shadowed() {
    let agent = Agent::builder().tool(tool("pay")).approval(Approval::Ask);
    let runtime = in_memory(agent.clone()).model(Model::obedient()).build();
    let session = runtime.session("s".parse().unwrap());
    session.send("use pay").await.unwrap();
    assert_eq!(session.diff().await.unwrap().refused_tools, [""; 0]);
    let shadowed =
        agent.dynamic_tools("till", async |_| Ok(vec![answering("pay", "new".into()).shared()]));
    runtime.deploy(shadowed.build().unwrap());
    assert_eq!(session.diff().await.unwrap().refused_tools, ["pay"]);
    let approval = Answer::Approve { call: waiting_call(&session).await, by: Caller::new("owner") };
    assert!(matches!(session.resume(vec![approval]).await, Err(Error::ToolChanged { .. })));
}

fn by_caller() -> AgentBuilder {
    Agent::builder()
        .dynamic_model(async |ctx| {
            let window = 10_000 * who(&ctx).len() as u64;
            Ok(ctx.caller().map(|_| ModelSelection::from(who(&ctx)).context_window(window)))
        })
        .dynamic("on", async |ctx| Ok(Some(Instruction::user(format!("on {}", ctx.model_id())))))
}

fn named_models(agent: AgentBuilder) -> eve_instr_runtime::RuntimeBuilder {
    in_memory(agent).models(async |_, ModelSelection { id, .. }| {
        if id == "keyless" {
            return Err("no key".into());
        }
        Ok(Model::with_profile(ModelProfile::new(&id), move |_| Ok(Reply::text(&id))))
    })
}

#[tokio::test]
async fn the_call_the_window_and_the_summary_follow_the_dynamic_model() {
    let session = session(named_models(by_caller()));
    assert_eq!(session.send(from("mini", "one")).await.unwrap().text(), Some("mini"));
    assert!(matches!(session.send("lost").await, Err(Error::Resolver { .. })));
    assert!(matches!(
        session.send(from("keyless", "lost")).await,
        Err(Error::ModelUnavailable { .. })
    ));
    let preview = session.preview(from("large", "two")).await.unwrap();
    assert_eq!((&*preview.model.id, preview.window), ("large", 50_000));
    assert_eq!(session.send(from("large", "two")).await.unwrap().text(), Some("large"));
    assert_eq!(history(&session).await[3], "user: on large");
    assert_eq!(causes(&session).await, [BreakCause::DynamicModel { source: "model".into() }]);
    session.compact().await.unwrap();
    assert!(history(&session).await[0].ends_with("\nlarge"));
}

#[tokio::test]
async fn a_preview_names_the_dynamic_model_that_goes_back_to_its_fallback() {
    let settings = Settings { model: Some("fallback".into()), ..Settings::default() };
    let agent = Agent::builder().settings(settings).dynamic_model(async |ctx| {
        Ok(ctx.input().contains("hard").then(|| ModelSelection::from("large")))
    });
    let session = session(named_models(agent));
    session.send("hard").await.unwrap();
    let prefix = session.preview("easy").await.unwrap().prefix.unwrap();
    let previewed: Vec<_> = prefix.breaks.into_iter().map(|it| it.cause).collect();
    assert_eq!(previewed, [BreakCause::DynamicModel { source: "model".into() }]);
    session.send("easy").await.unwrap();
    assert_eq!(causes(&session).await, previewed);
}

#[tokio::test]
async fn the_narrowest_answer_counts_then_the_fallback_and_a_program_may_overrule_all() {
    let only = |input: &'static str| {
        async move |ctx: Context| Ok(ctx.input().contains(input).then(|| input.into()))
    };
    let model = Dynamic::new("model")
        .on_session_start(only("session"))
        .on_turn_start(only("turn"))
        .before_each_call(only("step"));
    let settings = Settings { model: Some("fallback".into()), ..Settings::default() };
    let agent = Agent::builder().model_from(model).settings(settings);
    let runtime = named_models(agent.clone()).build();
    for (id, input, expected) in [
        ("a", "session turn step", "step"),
        ("a", "turn", "turn"),
        ("a", "none", "session"),
        ("b", "none", "fallback"),
    ] {
        let outcome = runtime.session(id.parse().unwrap()).send(input).await.unwrap();
        assert_eq!(outcome.text(), Some(expected));
    }
    let own = runtime.session("c".parse().unwrap()).with_model(Model::saying("mine"));
    for session in [own, session(in_memory(agent).model(Model::saying("mine")))] {
        assert_eq!(session.send("step").await.unwrap().text(), Some("mine"));
    }
}

#[tokio::test]
async fn a_choice_with_options_keeps_those_of_the_agent() {
    let model_options = Some(json!({ "gateway": { "zeroDataRetention": true } }).into());
    let agent = Agent::builder().settings(Settings { model_options, ..Settings::default() });
    let agent = agent.dynamic_model(async |_| {
        let mut selection = ModelSelection::from("m").reasoning("high");
        selection.model_options = Some(json!({ "gateway": { "order": [] } }).into());
        Ok(Some(selection))
    });
    let runtime = in_memory(agent).models(async |_, chosen: ModelSelection| {
        assert_eq!(chosen.reasoning.as_deref(), Some("high"));
        Ok(Model::saying("ok"))
    });
    let options = session(runtime).preview("hi").await.unwrap().prompt.options;
    let merged = json!({ "gateway": { "order": [], "zeroDataRetention": true } });
    assert_eq!(options.model_options, Some(merged.into()));
}

#[tokio::test]
async fn a_turn_ends_with_its_tools_only_if_each_says_so_and_succeeds() {
    let fail = FnTool::new(spec("fail"), async |_: Value, _| Err::<(), _>("no".into()));
    let agent =
        Agent::builder().tool(tool("wave").ends_turn()).tool(fail.ends_turn()).tool(tool("look"));
    let session = session(in_memory(agent).model(Model::obedient()));
    for _ in 0..2 {
        assert_eq!(session.send(once("use wave")).await.unwrap().text(), Some(""));
    }
    assert_eq!(
        history(&session).await,
        ["user: use wave", "calls: wave", "tool: wave done", "assistant: …"]
    );
    for input in ["use wave fail", "use wave look"] {
        assert_eq!(session.send(input).await.unwrap().text(), Some("ok"));
    }
    let model = Arc::new(Scripted::new().call("wave", json!({})).text("7"));
    let typed = Delivery::new("hi").options(CallOptions::default().reply_schema(json!({})));
    assert_eq!(session.with_model(model).send(typed).await.unwrap().text(), Some("7"));
}

#[tokio::test]
async fn what_is_deferred_is_named_nowhere_until_found_and_then_runs_as_itself() {
    let schema = json!({ "properties": { "form": { "default": "csv" } } });
    let export = ToolSpec::new("export_report", "Writes a report.", schema).deferred();
    let export =
        FnTool::new(export, async |input: Value, _| Ok(input)).approval(|_, _| Approval::Ask);
    let agent = Agent::builder()
        .tool(export)
        .skill(Skill::new("audits", "How to check a report.", "Check twice.").deferred())
        .skill(Skill::new("baking", "Bread.", "Knead.").deferred());
    let model = Arc::new(
        Scripted::new()
            .call("eve__search", json!({ "query": "Report", "limit": 1 }))
            .call("export_report", json!({}))
            .call("eve__tool", json!({ "name": "audits" }))
            .call("eve__skill", json!({ "name": "audits" }))
            .call("eve__tool", json!({ "name": "export_report" }))
            .text("ok"),
    );
    let session = session(in_memory(agent).model(model.clone()));
    let eve_instr_runtime::Outcome::Parked(waiting) = session.send("hi").await.unwrap() else {
        panic!("ran")
    };
    assert_eq!(waiting[0].call.name, "export_report");
    let approval = Answer::Approve { call: waiting[0].call.id.clone(), by: Caller::new("owner") };
    session.resume(vec![approval]).await.unwrap();

    let first = serde_json::to_string(&model.prompts()[0]).unwrap();
    assert!(!first.contains("export_report") && !first.contains("audits"), "{first}");
    let history = history(&session).await;
    let results: Vec<_> = history.iter().filter_map(|line| line.strip_prefix("tool: ")).collect();
    let found: Value = serde_json::from_str(results[0]).unwrap();
    assert_eq!(found["results"][0]["tool"], "export_report");
    assert_eq!((&found["remaining"], &found["searched"]), (&json!(1), &json!(3)));
    assert_eq!(results[1], "There is no tool `export_report`.");
    assert!(results[2].contains("load a skill with eve__skill"));
    assert_eq!(results[3..], ["Check twice.", r#"{"form":"csv"}"#]);
}

#[tokio::test]
async fn a_restart_makes_session_tools_from_the_state_that_they_first_saw() {
    static PLAN: StateKey<u32> = StateKey::new("plan", || 0);
    let tools = Dynamic::new("desk").on_session_start(async |ctx| {
        Ok(Tools::from_iter((PLAN.get(&ctx)? == 1).then(|| tool("vip").shared())))
    });
    let agent = Agent::builder()
        .on_session_start("plan", async |ctx| Ok(PLAN.set(&ctx, &1).map(|()| None)?))
        .dynamic("later", async |ctx| Ok(PLAN.set(&ctx, &2).map(|()| None)?))
        .tools_from(tools);
    let model = Model::saying("ok");
    let open = restarting(agent, &model);
    for _ in 0..2 {
        open().send("hi").await.unwrap();
        assert_eq!(offered(&model.prompts().pop().unwrap()).len(), 1);
    }
}

#[tokio::test]
async fn options_of_a_program_or_a_turn_keep_the_agents_privacy() {
    let options = |json: Value| {
        let mut options = CallOptions::default();
        options.model_options = Some(json!({ "gateway": json }).into());
        options
    };
    let model_options = options(json!({ "zeroDataRetention": true })).model_options;
    let agent = Agent::builder().settings(Settings { model_options, ..Settings::default() });
    let model = Model::saying("ok");
    let runtime = in_memory(agent).model(model.clone()).call_options(options(json!({ "a": 1 })));
    session(runtime).send(Delivery::new("hi").options(options(json!({ "b": 2 })))).await.unwrap();
    let all = options(json!({ "zeroDataRetention": true, "a": 1, "b": 2 }));
    assert_eq!(model.prompts()[0].options.model_options, all.model_options);
}

#[tokio::test]
async fn an_approval_is_refused_if_a_tool_of_the_session_has_another_version() {
    let store = Arc::new(MemoryStore::default());
    let open = |version: &'static str| {
        let tools = Dynamic::new("tools").on_session_start(async move |_| {
            let mut spec = spec("pay");
            spec.version = version.into();
            let tool = FnTool::new(spec, async |_: Value, _| Ok("paid"));
            Ok(vec![Arc::new(tool.approval(|_, _| Approval::Ask)) as _])
        });
        let agent = Agent::builder().tools_from(tools).build().unwrap();
        session(Runtime::builder(agent, store.clone()).model(Model::obedient()))
    };
    open("1").send("use pay").await.unwrap();
    let call = waiting_call(&open("1")).await;
    let approval = || vec![Answer::Approve { call: call.clone(), by: Caller::new("ann") }];
    assert!(matches!(open("2").resume(approval()).await, Err(Error::ToolChanged { .. })));
    open("1").resume(approval()).await.unwrap();
    // A new call is of the new version, so it waits as usual.
    open("2").send("use pay").await.unwrap();
    let call = waiting_call(&open("2")).await;
    open("2").resume(vec![Answer::Approve { call, by: Caller::new("ann") }]).await.unwrap();
}
