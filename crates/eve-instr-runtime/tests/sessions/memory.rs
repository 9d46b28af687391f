//! Memory slots: where records stand, whom they reach, and what is captured.

use std::sync::Arc;

use eve_instr_model::{
    Agent, AgentBuilder, BoxError, Caller, Context, Instruction, Origin, StateKey, async_trait,
    memory::{Capture, FileMemory, Memory, MemoryProvider, MemoryScope, MemorySlot, Record},
};
use eve_instr_runtime::{
    BreakCause, CompactionError, Delivery, Error, ImportError, Prune, Reply, Runtime, Session,
    TurnEvent, Warning,
};
use eve_instr_store::{DocumentKey, DocumentStore, HistoryStore, MemoryStore, SessionKey};
use futures_util::FutureExt;
use parking_lot::Mutex;

use crate::support::*;

/// Recalls what the input lists after `recall`, as `id=text` or `text`.
#[derive(Clone, Default)]
struct Parrot {
    captured: Arc<Mutex<Vec<(Capture, usize)>>>,
}

#[async_trait]
impl MemoryProvider for Parrot {
    async fn recall(&self, _: &Memory, ctx: Context) -> Result<Vec<Record>, BoxError> {
        let record = |word: &str| match word.split_once('=') {
            Some((id, text)) => Record::keyed(id, text),
            None if word == "long" => Record::new(words(300)),
            None => Record::new(word.to_uppercase()),
        };
        Ok(ctx.input().split(' ').skip(1).map(record).collect())
    }

    async fn capture(&self, when: Capture, _: &Memory, ctx: Context) -> Result<(), BoxError> {
        self.captured.lock().push((when, ctx.messages().len()));
        if ctx.input() == "jam" { Err("jammed".into()) } else { Ok(()) }
    }
}

fn remembering(provider: impl MemoryProvider) -> AgentBuilder {
    Agent::builder().memory(MemorySlot::per_caller("notes", provider))
}

fn from(caller: &str, text: &str) -> Delivery {
    Delivery::new(text).caller(Caller::new(caller))
}

async fn records(session: &Session) -> Vec<String> {
    let messages = session.view().await.unwrap().prompt.messages;
    messages.iter().filter(|message| message.is_recalled()).map(|m| m.text().into()).collect()
}

#[tokio::test]
async fn a_record_stands_next_to_its_input_until_it_changes_and_no_resolver_sees_it() {
    let count =
        async |ctx: Context| Ok(Some(Instruction::user(format!("{} said", ctx.messages().len()))));
    let model = Model::saying("ok");
    let session = session(
        in_memory(remembering(Parrot::default()).dynamic("count", count)).model(model.clone()),
    );
    session.send(from("ann", "recall a=tea b=oslo")).await.unwrap();
    let preview = session.preview(from("ann", "recall a=tea b=rome")).await.unwrap();
    session.send(from("ann", "recall a=tea b=rome")).await.unwrap();
    let expected =
        ["1 said", "tea", "recall a=tea b=oslo", "ok", "4 said", "rome", "recall a=tea b=rome"];
    let prompt = model.prompts().pop().unwrap();
    assert_eq!(prompt.messages.iter().map(|message| message.text()).collect::<Vec<_>>(), expected);
    assert_eq!((&preview.prompt, preview.added), (&prompt, vec![4, 5, 6]));
    let origin = Origin::Memory { slot: "notes".into(), id: Some("b".into()) };
    assert_eq!(prompt.messages.get(5).unwrap().origin, origin);
    let cause = &session.explain().await.unwrap()[1].breaks[0].cause;
    assert_eq!(*cause, BreakCause::Memory { slot: "notes".into() });
    assert_eq!(session.past_call(2).await.unwrap().prompt, prompt);
    assert!(matches!(
        session.send(from("ann", "recall a=1 a=2")).await,
        Err(Error::Resolver { .. })
    ));
}

#[tokio::test]
async fn records_reach_no_summary_no_other_scope_and_no_deployment_without_their_slot() {
    let model = Model::saying("ok");
    let runtime = in_memory(remembering(Parrot::default())).model(model.clone()).build();
    let session = runtime.session("s".parse().unwrap());
    session.send(from("ann", "recall secret")).await.unwrap();
    session.compact().await.unwrap();
    assert!(!model.latest()[0].contains("SECRET"));
    assert_eq!(history(&session).await[1..], ["user: SECRET"]);
    session.send(from("bob", "recall own")).await.unwrap();
    assert_eq!(records(&session).await, ["OWN"]);
    runtime.deploy(Agent::builder().build().unwrap());
    session.send(from("bob", "hello")).await.unwrap();
    assert_eq!(records(&session).await, [""; 0]);
}

#[tokio::test]
async fn capture_follows_completed_turns_and_precedes_a_summary() {
    let parrot = Parrot::default();
    let session = session(in_memory(remembering(parrot.clone())).model(Model::saying("ok")));
    session.send(from("ann", "recall tea")).await.unwrap();
    session.preview(from("ann", "two")).await.unwrap();
    session.clone().with_model(Model::failing()).send(from("ann", "lost")).await.unwrap_err();
    let mut turn = session.send(from("ann", "jam"));
    let warning = Warning::CaptureFailed { slot: "notes".into() };
    assert!(events(&mut turn).await.contains(&TurnEvent::Warning(warning)));
    assert_eq!(turn.await.unwrap().text(), Some("ok"));
    let refusal = session.compact().await;
    assert!(matches!(refusal, Err(Error::Compaction(CompactionError::Capture { .. }))));
    assert_eq!(history(&session).await.len(), 5);
    let requested = Capture::CompactionRequested { tokens: None };
    assert_eq!(
        *parrot.captured.lock(),
        [(Capture::TurnCompleted, 2), (Capture::TurnCompleted, 4), (requested, 4)]
    );
}

#[tokio::test]
async fn a_capture_that_is_cut_off_runs_again_before_anything_else() {
    /// Its first capture never ends.
    #[derive(Clone, Default)]
    struct Stalling(Arc<Mutex<Vec<(String, usize)>>>);
    #[async_trait]
    impl MemoryProvider for Stalling {
        async fn recall(&self, _: &Memory, _: Context) -> Result<Vec<Record>, BoxError> {
            Ok(Vec::new())
        }

        async fn capture(&self, _: Capture, memory: &Memory, ctx: Context) -> Result<(), BoxError> {
            self.0.lock().push((memory.operation_id.clone(), ctx.messages().len()));
            if self.0.lock().len() == 1 { std::future::pending().await } else { Ok(()) }
        }
    }
    for next in ["repeat", "send", "clear"] {
        let provider = Stalling::default();
        let session = session(in_memory(remembering(provider.clone())).model(Model::saying("new")));
        let delivery = || from("ann", "hello").id("d".parse().unwrap());
        let call = model_step(session.begin(delivery()).await.unwrap());
        let mut replying = Box::pin(call.reply(Reply::text("ok")));
        while provider.0.lock().is_empty() {
            assert!((&mut replying).now_or_never().is_none());
            tokio::task::yield_now().await;
        }
        drop(replying);

        session.preview(from("ann", "more")).await.unwrap();
        session.fork("fork".parse().unwrap(), None).await.unwrap().clear().await.unwrap();
        assert_eq!(provider.0.lock().len(), 1);
        match next {
            "send" => drop(session.begin(from("bob", "more")).await.unwrap()),
            "clear" => session.clear().await.unwrap(),
            _ => {}
        }
        for _ in 0..2 {
            assert_eq!(session.send(delivery()).await.unwrap().text(), Some("ok"), "{next}");
        }
        let captures = provider.0.lock();
        assert_eq!(captures[..], vec![(captures[0].0.clone(), 2); 2], "{next}");
    }
}

#[tokio::test]
async fn records_that_pile_up_never_fill_the_window_or_push_out_a_current_one() {
    let model = Model::saying("ok");
    let session = session(
        in_memory(remembering(Parrot::default())).model(model.clone()).context_window(2000),
    );
    for _ in 0..30 {
        session.send(from("ann", "recall a=tea long")).await.unwrap();
        let sent = model.latest();
        assert_eq!(sent.iter().filter(|line| *line == "user: tea").count(), 1);
        assert!(sent[sent.len() - 2].starts_with("user: bike"));
    }
    assert!(model.prompts().iter().all(|prompt| prompt.tokens() <= 2000));
    let too_much = from("ann", &format!("recall{}", " long".repeat(7)));
    let Err(Error::DoesNotFit(misfit)) = session.send(too_much).await else { panic!("it fits") };
    assert_eq!(misfit.largest[0].source, "memory notes");
}

#[tokio::test]
async fn a_file_memory_belongs_to_one_caller_of_one_tenant_until_it_is_deleted() {
    let model = Model::new(|prompt| {
        Ok(match &*prompt.messages.last().unwrap().text() {
            "save" => calls(&[
                ("notes__save_memory", r#"{"text":"likes\n tea"}"#),
                ("notes__save_memory", r#"{"text":"in Oslo"}"#),
                ("notes__save_memory", r#"{"text":"likes tea"}"#),
            ]),
            "remove" => calls(&[("notes__remove_memory", r#"{"index":0}"#)]),
            _ => Reply::text("ok"),
        })
    });
    let runtime = in_memory(remembering(FileMemory::default())).model(model).build();
    let [acme, rival] = ["acme", "rival"].map(|id| runtime.tenant(id.parse().unwrap()));
    acme.session("a".parse().unwrap()).send(from("ann", "save")).await.unwrap();
    let id = || "b".parse().unwrap();
    for (session, caller) in
        [(rival.session(id()), "ann"), (runtime.session(id()), "ann"), (acme.session(id()), "bob")]
    {
        session.send(from(caller, "remove")).await.unwrap();
        assert_eq!(records(&session).await, [""; 0]);
    }
    let session = acme.session(id());
    session.send(from("ann", "remove")).await.unwrap();
    assert!(records(&session).await[0].ends_with("\n0: likes tea\n1: in Oslo"));
    session.send(from("ann", "hello")).await.unwrap();
    assert!(matches!(&records(&session).await[..], [only] if only.ends_with("\n\n1: in Oslo")));

    assert_eq!(rival.memories().await.unwrap(), []);
    let [stored] = &acme.memories().await.unwrap()[..] else { panic!("not one memory") };
    assert_eq!((&*stored.namespace, stored.owner.as_deref()), ("notes", Some("ann")));
    assert!(
        !rival.delete_memory(stored).await.unwrap() && acme.delete_memory(stored).await.unwrap()
    );
    session.send(from("ann", "hello")).await.unwrap();
    assert_eq!(records(&session).await, [""; 0]);
}

#[tokio::test]
async fn a_full_file_memory_refuses_a_save() {
    let model = calling("notes__save_memory", r#"{"text":"likes tea"}"#);
    let runtime = in_memory(remembering(FileMemory::default().max_characters(20)))
        .model(model.clone())
        .build();
    runtime.session("s".parse().unwrap()).send(from("ann", "hi")).await.unwrap();
    assert!(model.latest()[2].starts_with("tool: The memory is full."));
    assert_eq!(runtime.no_tenant().memories().await.unwrap(), []);
}

#[tokio::test]
async fn pruning_takes_a_memory_only_by_its_scope_and_names_the_others_that_the_caller_wrote() {
    const ANN: &str = r#"["user","app",null,"ann"]"#;
    // A scope, who writes it in which session, and whether pruning `ann` removes it or names it.
    let cases: [(_, &[_], _); 8] = [
        (["org", ANN], &[("a", "ann")], [true, false]),
        (["org", ANN], &[("a", "staff")], [true, false]),
        (["org", r#"["user","app",null,"ann-marie"]"#], &[("a", "ann-marie")], [false, false]),
        (["team", "ann"], &[("a", "ann")], [false, true]),
        (["team", "ann"], &[("a", "bob")], [false, false]),
        (["team", "7"], &[("a", "ann"), ("b", "bob")], [false, true]),
        (["team", "7"], &[("b", "bob"), ("b", "ann"), ("c", "eva")], [false, true]),
        (["team", "7"], &[("b", "bob"), ("c", "eva")], [false, false]),
    ];
    for (scope, writers, expected) in cases {
        let model = Model::new(|prompt| {
            let last = prompt.messages.last().unwrap();
            let note = serde_json::json!({ "text": last.text() }).to_string();
            let is_done = last.tool_result().is_some();
            Ok(if is_done { Reply::text("ok") } else { calls(&[("notes__save_memory", &note)]) })
        });
        let slot =
            MemorySlot::new("notes", async move |_| Ok(Some(scope.into())), FileMemory::default());
        let (agent, store) =
            (Agent::builder().memory(slot).build().unwrap(), Arc::new(MemoryStore::default()));
        let runtime = Runtime::builder(agent, store.clone()).model(model).build();
        for (session, caller) in writers {
            runtime.session(session.parse().unwrap()).send(from(caller, caller)).await.unwrap();
        }
        let stored = runtime.no_tenant().memories().await.unwrap().remove(0);
        let pruned = runtime.no_tenant().prune(&Prune::caller("ann")).await.unwrap();
        let is_gone = runtime.no_tenant().memories().await.unwrap().is_empty();
        assert_eq!(is_gone, expected[0], "{scope:?} {writers:?}");
        let kept = store.get(&DocumentKey { tenant: None, name: stored.name() }).await.unwrap();
        assert_eq!(kept.and_then(|it| it.owner), None, "{scope:?} keeps a writer's id");
        assert_eq!(stored.owner.as_deref() == Some("ann"), is_gone, "{scope:?}");
        let named = [pruned.memories, pruned.kept_memories].map(|named| named == [stored.clone()]);
        assert_eq!(named, expected, "{scope:?} {writers:?}");
    }
}

#[tokio::test]
async fn a_compaction_captures_as_a_caller_whose_scope_it_is() {
    let fails_for_bob =
        async |ctx: Context| if ctx.input() == "jam" { Err("no".into()) } else { Ok(None) };
    let agent = remembering(Parrot::default()).dynamic("gate", fails_for_bob);
    let session = session(in_memory(agent).model(Model::saying("ok")));
    session.send(from("ann", "hello")).await.unwrap();
    session.send(from("bob", "jam")).await.unwrap_err();
    // The provider fails if it is given bob's turn.
    assert!(session.compact().await.unwrap().is_some());
}

#[tokio::test]
async fn a_fork_keeps_the_state_that_capturing_its_last_turn_set() {
    static MARK: StateKey<u32> = StateKey::new("mark", || 0);
    struct Marking;
    #[async_trait]
    impl MemoryProvider for Marking {
        async fn recall(&self, _: &Memory, ctx: Context) -> Result<Vec<Record>, BoxError> {
            Ok(vec![Record::keyed("mark", MARK.get(&ctx)?.to_string())])
        }

        async fn capture(&self, _: Capture, _: &Memory, ctx: Context) -> Result<(), BoxError> {
            Ok(MARK.update(&ctx, |mark| *mark += 1)?)
        }
    }
    let runtime = in_memory(remembering(Marking)).model(Model::saying("ok")).build();
    let [first, fork] = ["a", "b"].map(|id| runtime.session(id.parse().unwrap()));
    for _ in 0..2 {
        first.send(from("ann", "hello")).await.unwrap();
    }
    first.fork(fork.id().clone(), Some(1)).await.unwrap();
    fork.send(from("ann", "hello")).await.unwrap();
    assert_eq!(records(&fork).await, ["1"]);
}

#[tokio::test]
async fn callers_with_a_blank_id_have_no_memory_to_share() {
    let session = session(in_memory(remembering(Parrot::default())).model(Model::saying("ok")));
    session.send(from("", "recall tea")).await.unwrap();
    assert_eq!(records(&session).await, [""; 0]);
}

/// An agent whose model saves each input that starts with `save`.
fn noting(
    store: &Arc<MemoryStore>,
    name: Option<&str>,
    namespace: Option<&'static str>,
) -> Runtime {
    let scope = async move |_| {
        Ok(Some(namespace.into_iter().fold(MemoryScope::from("all"), MemoryScope::namespace)))
    };
    let agent = Agent::builder().memory(MemorySlot::new("notes", scope, FileMemory::default()));
    let model = Model::new(|prompt| {
        let note = prompt.messages.last().unwrap().text();
        let arguments = serde_json::json!({ "text": note }).to_string();
        Ok(if note.starts_with("save") {
            calls(&[("notes__save_memory", &arguments)])
        } else {
            Reply::text("ok")
        })
    });
    let agent = name.into_iter().fold(agent, AgentBuilder::name).build().unwrap();
    Runtime::builder(agent, store.clone()).model(model).build()
}

#[tokio::test]
async fn the_first_agent_claims_a_default_namespace_and_another_must_share_or_part() {
    let store = Arc::default();
    let recall = async |name, namespace, id: &str| {
        let session = noting(&store, name, namespace).session(id.parse().unwrap());
        session.send("hello").await?;
        Ok::<_, Error>(records(&session).await.concat())
    };
    let shop = noting(&store, Some("shop"), None);
    // A preview stores nothing, so it claims nothing.
    shop.session("preview".parse().unwrap()).preview("hello").await.unwrap();
    noting(&store, Some("clinic"), None)
        .session("a".parse().unwrap())
        .send("save pills")
        .await
        .unwrap();

    for other in [Some("shop"), None] {
        let refusal = recall(other, None, "b").await.unwrap_err();
        assert!(matches!(refusal, Error::MemoryClaimed { .. }), "{refusal:?}");
        assert!(refusal.to_string().contains("`clinic`"), "{refusal}");
    }
    let preview = shop.session("preview".parse().unwrap()).preview("hello").await;
    assert!(matches!(preview, Err(Error::MemoryClaimed { .. })));
    assert!(recall(Some("clinic"), None, "c").await.unwrap().contains("pills"));
    assert!(recall(Some("shop"), Some("notes"), "d").await.unwrap().contains("pills"));
    assert!(!recall(Some("shop"), Some("shop"), "e").await.unwrap().contains("pills"));
    let elsewhere = shop.tenant("north".parse().unwrap());
    elsewhere.session("f".parse().unwrap()).send("hello").await.unwrap();
}

#[tokio::test]
async fn a_claim_moves_with_its_notes() {
    let [from, fresh, own, other] = [(); 4].map(|()| Arc::default());
    let send = async |store, name, input: &str| {
        noting(store, Some(name), None).session(input.parse().unwrap()).send(input).await
    };
    send(&from, "clinic", "save pills").await.unwrap();
    let mut lines = Vec::new();
    let exported =
        Runtime::for_store(from.clone()).no_tenant().export_all(&mut lines).await.unwrap();
    assert_eq!(exported.documents, 1, "a claim is no memory");
    let import = async |store: &Arc<MemoryStore>| {
        Runtime::for_store(store.clone())
            .no_tenant()
            .import(std::io::Cursor::new(lines.clone()))
            .await
    };
    assert_eq!(import(&fresh).await.unwrap(), exported);
    assert!(matches!(send(&fresh, "shop", "hello").await, Err(Error::MemoryClaimed { .. })));
    send(&own, "clinic", "hello").await.unwrap();
    import(&own).await.unwrap();
    send(&other, "shop", "hello").await.unwrap();
    assert!(matches!(import(&other).await, Err(ImportError::MemoryClaimed(_))));
}

#[tokio::test]
async fn a_turn_takes_a_commit_for_its_capture_only_if_a_provider_captures() {
    for (agent, commits) in
        [(remembering(FileMemory::default()), 2), (remembering(Parrot::default()), 3)]
    {
        let store = Arc::new(MemoryStore::default());
        let session = session(
            Runtime::builder(agent.build().unwrap(), store.clone()).model(Model::saying("ok")),
        );
        let key = SessionKey { tenant: None, session: session.id().clone() };
        for turn in 1..=2 {
            session.send(from("ann", "hello")).await.unwrap();
            assert_eq!(store.revision(&key).await.unwrap().number, turn * commits);
        }
    }
}
