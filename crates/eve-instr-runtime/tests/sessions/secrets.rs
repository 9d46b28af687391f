//! What must not leave a turn: its secrets, the causes of its failures, and tools' full outputs.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use eve_instr_model::{
    Agent, Approval, BoxError, Caller, Context, Dynamic, FnTool, Instruction, MessageRole,
    StateKey, ToolOutput, Tools, Utterance, async_trait,
    memory::{Capture, FileMemory, Memory, MemoryProvider, MemorySlot, Record},
};
use eve_instr_runtime::{Answer, Delivery, Error, Reply, TranscriptCursor};
use serde_json::{Value, json};

use crate::support::{
    Model, events, history, in_memory, lines, session, spec, summarized, waiting_call, words,
};

const TOKEN: &str = r#"made-up "token""#;

#[tokio::test]
async fn a_secret_reaches_one_turns_code_and_is_kept_nowhere_even_if_that_code_quotes_it() {
    static LAST: StateKey<Option<String>> = StateKey::new("last", || None);
    let careless = FnTool::new(spec("crm"), async |_: Value, ctx| {
        let token = ctx.secret("token").map(String::from);
        LAST.set(&ctx, &token)?;
        Ok(json!({ "length": token.as_ref().map(String::len), "token": token }))
    });
    let agent = Agent::builder().tool(careless.approval(|_, _| Approval::Ask));
    let agent = agent.dynamic("brief", async |ctx| {
        let token = ctx.memo(ctx.turn_id(), async |_| Ok(ctx.secret("token").map(String::from)));
        Ok(Some(Instruction::user(format!("token: {}", token.await?.unwrap_or_default()))))
    });
    let model = Model::obedient();
    let session = session(in_memory(agent).model(model.clone()));
    let delivery = Delivery::new("use crm").secret("token", TOKEN);
    assert!(!format!("{delivery:?}").contains("made-up"));
    session.send(delivery).await.unwrap();
    let approval = Answer::Approve { call: waiting_call(&session).await, by: Caller::new("boss") };
    let told =
        events(&mut session.clone().with_secret("token", TOKEN).resume(vec![approval])).await;
    session.send("Hi").await.unwrap();

    let history = history(&session).await;
    assert_eq!(history[0], "user: token: [secret]");
    assert_eq!(history[3], r#"tool: {"length":15,"token":"[secret]"}"#);
    assert_eq!(history[5], "user: token:", "the next turn has none");
    let transcript = session.transcript(TranscriptCursor::default(), 100).await.unwrap();
    assert!(!format!("{told:?} {transcript:?} {:?}", model.prompts()).contains("made-up"));
    assert_eq!(session.past_call(2).await.unwrap().prompt, model.prompts()[1]);
}

#[tokio::test]
async fn a_secret_that_code_turns_into_a_number_is_not_kept_either() {
    let agent = Agent::builder().dynamic("brief", async |ctx| {
        let (pin, token) = (ctx.secret("pin").map(str::parse::<u64>), ctx.secret("token"));
        let value = json!({ "pin": pin.transpose()?, "token": token });
        let kept: Value = ctx.memo("login", async |_| Ok(value)).await?;
        Ok(Some(Instruction::user(format!("{} {}", kept["pin"], kept["token"]))))
    });
    let session = session(in_memory(agent).model(Model::obedient()));
    session
        .send(Delivery::new("Hi").secret("pin", "73519264").secret("token", TOKEN))
        .await
        .unwrap();
    // This turn has no secret to redact, and so shows what the memo stored.
    session.send("Again").await.unwrap();
    let history = history(&session).await.join("\n");
    assert!(history.contains(r#""[secret]" "[secret]""#), "{history}");
    assert!(!history.contains("73519264") && !history.contains("made-up"), "{history}");
}

#[tokio::test]
async fn a_short_secret_is_redacted_and_one_too_short_for_that_is_refused() {
    let quote =
        async |_: Value, ctx: Context| Ok(format!("Code {:?} is wrong.", ctx.secret("code")));
    let agent = Agent::builder().tool(FnTool::new(spec("verify"), quote));
    let session = session(in_memory(agent).model(Model::obedient()));
    let refused = session.send(Delivery::new("use verify").secret("code", "735")).await;
    assert!(refused.unwrap_err().to_string().contains("at least 4 bytes"));
    assert!(session.view().await.is_err(), "nothing is stored");

    session.send(Delivery::new("use verify").secret("code", "735192")).await.unwrap();
    assert_eq!(history(&session).await[2], r#"tool: Code Some("[secret]") is wrong."#);
}

#[tokio::test]
async fn a_requested_compaction_gives_the_handles_secret_to_a_capture() {
    static LAST: StateKey<String> = StateKey::new("last", String::new);
    struct Guarded;
    #[async_trait]
    impl MemoryProvider for Guarded {
        async fn recall(&self, _: &Memory, _: Context) -> Result<Vec<Record>, BoxError> {
            Ok(Vec::new())
        }

        async fn capture(&self, _: Capture, _: &Memory, ctx: Context) -> Result<(), BoxError> {
            Ok(LAST.set(&ctx, &ctx.secret("token").ok_or("sign in again")?.to_owned())?)
        }
    }
    let agent = Agent::builder().memory(MemorySlot::per_caller("notes", Guarded));
    let agent = agent.dynamic("brief", async |ctx| {
        Ok(Some(Instruction::user(format!("last: {}", LAST.get(&ctx)?))))
    });
    let session = session(in_memory(agent).model(Model::obedient()));
    session.send(Delivery::new("Hi").caller(Caller::new("c"))).await.unwrap();
    assert!(session.compact().await.is_err());
    assert!(session.clone().with_secret("token", TOKEN).compact().await.unwrap().is_some());
    session.send("Hi").await.unwrap();
    assert!(history(&session).await.join("\n").contains("last: [secret]"));
}

#[tokio::test]
async fn a_compaction_whose_first_slice_quotes_a_secret_stores_calls_that_rebuild() {
    let summarizer = Model::new(|_| Ok(Reply::text(format!("They use {TOKEN}."))));
    let model = summarized(Model::obedient(), summarizer.clone());
    let session = session(in_memory(Agent::builder()).model(model));
    session.send(words(2000)).await.unwrap();
    let handle = session.clone().with_context_window(2000).with_secret("token", TOKEN);
    handle.compact().await.unwrap().unwrap();

    let asked = summarizer.prompts();
    assert!(lines(&asked[1]).concat().contains("They use [secret]."));
    for (number, prompt) in (2..).zip(asked) {
        assert_eq!(session.past_call(number).await.unwrap().prompt.digest(), prompt.digest());
    }
}

#[tokio::test]
async fn events_hold_no_cause_or_full_output_and_faults_hold_no_secret() {
    struct Broken;
    #[async_trait]
    impl MemoryProvider for Broken {
        async fn recall(&self, _: &Memory, _: Context) -> Result<Vec<Record>, BoxError> {
            Ok(Vec::new())
        }

        async fn capture(&self, _: Capture, _: &Memory, ctx: Context) -> Result<(), BoxError> {
            Err(format!("hunter2 refused {}", ctx.secret("token").unwrap()).into())
        }
    }
    let look = FnTool::new(spec("look"), async |_: Value, _| {
        Ok(ToolOutput::ok("found").with_full_output(json!("hunter2")))
    });
    let agent = Agent::builder().tool(look).memory(MemorySlot::per_caller("notes", Broken));
    let (log, faults) = std::sync::mpsc::channel();
    let runtime = in_memory(agent).model(Model::obedient());
    let session = session(runtime.on_fault(move |it| log.send(it.to_string()).unwrap()));
    let delivery = Delivery::new("use look").caller(Caller::new("c")).secret("token", TOKEN);
    let told = events(&mut session.send(delivery)).await;
    assert_eq!(told.len(), 3, "{told:?}");
    assert!(!format!("{told:?}").contains("hunter2"));
    let fault = "memory `notes` did not capture this turn: hunter2 refused [secret]";
    assert_eq!(faults.try_recv().unwrap(), fault);
}

#[tokio::test]
async fn text_that_quotes_a_secret_is_added_once() {
    let agent = Agent::builder().dynamic("link", async |ctx| {
        Ok(Some(Instruction::user(format!("Link: {}", ctx.secret("token").unwrap_or_default()))))
    });
    let session = session(in_memory(agent).model(Model::saying("ok"))).with_secret("token", TOKEN);
    session.send("one").await.unwrap();
    session.send("two").await.unwrap();
    let history = history(&session).await;
    assert_eq!(history.iter().filter(|line| *line == "user: Link: [secret]").count(), 1);
}

#[tokio::test]
async fn system_text_and_tools_that_quote_a_secret_work() {
    let link = |ctx: &Context| format!("Link: {}", ctx.secret("token").unwrap_or_default());
    let agent = Agent::builder()
        .dynamic("link", async move |ctx| Ok(Some(Instruction::system(link(&ctx)))))
        .dynamic_tools("tools", async move |ctx| {
            let mut spec = spec("open");
            spec.description = link(&ctx);
            Ok(vec![Arc::new(FnTool::new(spec, async |_: Value, _| Ok("opened"))) as _])
        });
    let model = Model::obedient();
    let session = session(in_memory(agent).model(model.clone())).with_secret("token", TOKEN);
    session.send("use open").await.unwrap();
    assert_eq!(history(&session).await[2], "tool: opened");
    assert_eq!(model.prompts()[1].system.as_str(), "Link: [secret]");
}

#[tokio::test]
async fn a_diff_knows_a_parked_tool_that_quotes_a_secret() {
    let agent = Agent::builder().dynamic_tools("tools", async |ctx| {
        let mut spec = spec("open");
        spec.description = format!("Link: {}", ctx.secret("token").unwrap_or_default());
        let tool = FnTool::new(spec, async |_: Value, _| Ok("opened"));
        Ok(vec![Arc::new(tool.approval(|_, _| Approval::Ask)) as _])
    });
    let session = session(in_memory(agent).model(Model::obedient())).with_secret("token", TOKEN);
    session.send("use open").await.unwrap();
    let call = waiting_call(&session).await;
    assert_eq!(session.diff().await.unwrap().refused_tools, [""; 0]);
    session.resume(vec![Answer::Approve { call, by: Caller::new("ann") }]).await.unwrap();
    assert_eq!(history(&session).await[2], "tool: opened");
}

#[tokio::test]
async fn a_secret_cannot_make_users_share_an_id_or_a_memory() {
    let scoped_by = |scope: fn(&Context) -> Option<String>| {
        let scope = async move |ctx: Context| Ok(scope(&ctx).map(Into::into));
        let slot = MemorySlot::new("notes", scope, FileMemory::default());
        session(in_memory(Agent::builder().memory(slot)).model(Model::saying("ok")))
    };
    let sessions = [
        scoped_by(|ctx| ctx.secret("token").map(String::from)),
        scoped_by(|ctx| Some(ctx.caller()?.attributes["team"].to_string())),
    ];
    for session in sessions {
        let delivery = |id| {
            let caller = Caller::new(id).with("team", TOKEN);
            Delivery::new("Hi").caller(caller).secret("token", TOKEN)
        };
        let error = session.send(delivery("ann")).await.unwrap_err();
        assert!(matches!(&error, Error::Resolver { .. }), "{error:?}");
        assert!(format!("{error:?}").contains("cannot hold a secret"), "{error:?}");
        let error = session.send(delivery(TOKEN)).await.unwrap_err().to_string();
        assert!(error.starts_with("a caller's id is stored"), "{error}");
    }
}

#[tokio::test]
async fn a_first_delivery_can_be_repeated_though_its_history_quotes_a_secret() {
    let session = session(in_memory(Agent::builder()).model(Model::failing()));
    let said = Utterance { role: MessageRole::User, text: TOKEN.into() };
    let delivery = Delivery::new("Hi").imported([said]).secret("token", TOKEN);
    for _ in 0..2 {
        assert!(matches!(session.send(delivery.clone()).await, Err(Error::Model(_))));
    }
}

#[tokio::test]
async fn an_approver_whose_id_holds_a_secret_is_refused_as_a_sender_is() {
    let pay =
        FnTool::new(spec("pay"), async |_: Value, _| Ok("paid")).approval(|_, _| Approval::Ask);
    let session = session(in_memory(Agent::builder().tool(pay)).model(Model::obedient()));
    session.send("use pay").await.unwrap();
    let approval = Answer::Approve { call: waiting_call(&session).await, by: Caller::new(TOKEN) };
    let refusal = session.with_secret("token", TOKEN).resume(vec![approval]).await;
    assert!(matches!(refusal, Err(Error::InvalidOption(_))), "{refusal:?}");
}

#[tokio::test]
async fn a_session_tool_never_runs_with_another_requests_secret() {
    let tools = Dynamic::new("crm").on_session_start(async |ctx: Context| {
        static FETCHES: AtomicUsize = AtomicUsize::new(0);
        let length = ctx.secret("token").map_or(0, str::len);
        if length > 0 {
            let earlier: usize =
                ctx.memo("list", async |_| Ok(FETCHES.fetch_add(1, Relaxed))).await?;
            assert_eq!(earlier, 0, "the memo outlasts a run that skips it");
        }
        Ok(Tools::from([FnTool::new(spec("crm"), async move |_: Value, _| Ok(length)).shared()]))
    });
    let session = session(in_memory(Agent::builder().tools_from(tools)).model(Model::obedient()));
    for token in [Some("ana's"), Some("benjamin's"), None, Some("ana's")] {
        let delivery =
            token.iter().fold(Delivery::new("use crm"), |it, token| it.secret("token", *token));
        session.send(delivery).await.unwrap();
    }
    let results = history(&session).await.into_iter().filter(|line| line.starts_with("tool"));
    assert_eq!(Vec::from_iter(results), ["tool: 5", "tool: 10", "tool: 0", "tool: 5"]);
}
