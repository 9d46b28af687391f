//! A store that fails at each of its calls in turn, and one whose lock holds nobody back.

use std::{
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use eve_instr_model::{
    Agent, Approval, Caller, DeliveryId, FnTool, Instruction,
    memory::{FileMemory, MemorySlot},
};
use eve_instr_runtime::{Answer, Error, Reply, Runtime, Session, SessionStatus, WaitingCall};
use eve_instr_store::{
    Checkpoint, Deletion, DocumentStore, HistoryStore, IndexQuery, ListedSession, ListedTenant,
    MemoryStore, Record, Revision, SessionKey, SessionLock, SessionSummary, StoreError, Write,
    async_trait,
};
use serde_json::Value;

use crate::support::{Model, history, lines, model_step, once, session, spec};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Fault {
    /// The call is refused, as on a full disk.
    Refused,
    /// The call never arrives.
    Unreachable,
    /// The call takes effect, and its answer is lost.
    AnswerLost,
    /// Another process deletes the oldest session just before the call.
    Pruned,
    /// The same, and a longer session then takes its id.
    Replaced,
}

/// Its `failing` calls, counted from 0, have the `fault`.
struct FaultyStore {
    inner: Arc<MemoryStore>,
    calls: AtomicUsize,
    failing: Range<usize>,
    fault: Fault,
}

impl FaultyStore {
    fn new(failing: Range<usize>, fault: Fault) -> Arc<Self> {
        Arc::new(Self { inner: Arc::default(), calls: AtomicUsize::new(0), failing, fault })
    }

    async fn pass<T>(
        &self,
        call: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, StoreError> {
        let away = || StoreError::Unavailable("injected".into());
        match self.fault {
            _ if !self.failing.contains(&self.calls.fetch_add(1, Relaxed)) => call.await,
            Fault::Refused => Err(StoreError::Failed("injected".into())),
            Fault::Unreachable => Err(away()),
            Fault::AnswerLost => call.await.and(Err(away())),
            Fault::Pruned | Fault::Replaced => {
                let other = Runtime::builder(Agent::default(), self.inner.clone());
                let other = other.model(Model::obedient()).build();
                let oldest = other.session(other.sessions().await.unwrap().pop().unwrap().session);
                oldest.delete().await.unwrap();
                for _ in 0..if self.fault == Fault::Replaced { 7 } else { 0 } {
                    oldest.send("anew").await.unwrap();
                }
                call.await
            }
        }
    }
}

#[async_trait]
impl HistoryStore for FaultyStore {
    async fn append(&self, write: Write) -> Result<(), StoreError> {
        self.pass(self.inner.append(write)).await
    }

    async fn revision(&self, key: &SessionKey) -> Result<Revision, StoreError> {
        self.pass(self.inner.revision(key)).await
    }

    async fn read(&self, key: &SessionKey, numbers: Range<u64>) -> Result<Vec<Record>, StoreError> {
        self.pass(self.inner.read(key, numbers)).await
    }

    async fn checkpoint(&self, key: &SessionKey) -> Result<Option<Checkpoint>, StoreError> {
        self.pass(self.inner.checkpoint(key)).await
    }

    async fn find_delivery(
        &self,
        key: &SessionKey,
        id: &DeliveryId,
    ) -> Result<Option<u64>, StoreError> {
        self.pass(self.inner.find_delivery(key, id)).await
    }

    async fn summary(&self, key: &SessionKey) -> Result<Option<SessionSummary>, StoreError> {
        self.pass(self.inner.summary(key)).await
    }

    async fn find(&self, query: &IndexQuery) -> Result<Vec<ListedSession>, StoreError> {
        self.pass(self.inner.find(query)).await
    }

    async fn tenants(
        &self,
        after: Option<&ListedTenant>,
        limit: usize,
    ) -> Result<Vec<ListedTenant>, StoreError> {
        self.pass(self.inner.tenants(after, limit)).await
    }

    async fn delete(&self, deletions: &[Deletion]) -> Result<Vec<bool>, StoreError> {
        self.pass(self.inner.delete(deletions)).await
    }

    fn documents(&self) -> Option<&dyn DocumentStore> {
        None
    }

    /// Always given, as if the last holder's lease had run out.
    async fn lock(&self, _: &SessionKey, _: Duration) -> Result<SessionLock, StoreError> {
        self.pass(async { Ok(SessionLock::new(())) }).await
    }
}

/// A program that repeats each request until the store takes it.
struct Client {
    session: Session,
    errors: usize,
}

impl Client {
    async fn insist<T>(&mut self, request: impl AsyncFn(&Session) -> Result<T, Error>) -> T {
        loop {
            match request(&self.session).await {
                Ok(value) => return value,
                Err(Error::Store(_)) => self.errors += 1,
                Err(other) => panic!("{other:?}"),
            }
        }
    }
}

struct Life {
    before_compaction: Vec<String>,
    at_the_end: Vec<String>,
    errors: usize,
}

async fn live(store: &Arc<FaultyStore>) -> Life {
    let runs = Arc::new([const { AtomicUsize::new(0) }; 3]);
    let counted = |index: usize, name| {
        let runs = runs.clone();
        FnTool::new(spec(name), async move |_: Value, _| Ok(runs[index].fetch_add(1, Relaxed) + 1))
    };
    let agent = Agent::builder()
        .instruction("seed", Instruction::user("seed"))
        .on_turn_start("turn", async |_| Ok(Some(Instruction::user("turn"))))
        .dynamic("plan", async |_| Ok(Some(Instruction::user("plan"))))
        .tool(counted(0, "a"))
        .tool(counted(1, "b"))
        .tool(counted(2, "pay").approval(|_, _| Approval::Ask));
    let agent = agent.build().unwrap();
    let start = || session(Runtime::builder(agent.clone(), store.clone()).model(Model::obedient()));
    let mut client = Client { session: start(), errors: 0 };

    for input in ["hello", "use a b", "use pay"] {
        client.insist(async |session| session.send(once(input)).await).await;
    }
    client.session = start();
    client.insist(approve).await;
    let view = client.insist(Session::view).await;
    client.insist(Session::compact).await;
    client.session = start();
    client.insist(async |session| session.send(once("goodbye")).await).await;
    for call in client.insist(Session::explain).await {
        client.insist(async |session| session.past_call(call.number).await).await;
    }
    assert!(runs.iter().all(|runs| runs.load(Relaxed) <= 1), "a tool ran twice");
    Life {
        before_compaction: lines(&view.prompt),
        at_the_end: lines(&client.insist(Session::view).await.prompt),
        errors: client.errors,
    }
}

async fn approve(session: &Session) -> Result<(), Error> {
    let view = session.view().await?;
    if view.status == SessionStatus::Idle {
        return Ok(());
    }
    let approve = |waiting: WaitingCall| Answer::Approve {
        call: waiting.call.id,
        by: Caller::new("manager"),
    };
    let answers = view.waiting.into_iter().map(approve).collect();
    session.resume(answers).await.map(drop)
}

#[tokio::test(start_paused = true)]
async fn a_fault_at_any_store_call_loses_and_doubles_nothing() {
    let sound = FaultyStore::new(0..0, Fault::Refused);
    let expected = live(&sound).await;
    assert_eq!(expected.before_compaction.len(), 16);
    // One failed call is ridden out, and thirty in a row are more than the runtime waits for.
    for (fault, length, is_reported) in [
        (Fault::Refused, 1, true),
        (Fault::Unreachable, 1, false),
        (Fault::AnswerLost, 1, false),
        (Fault::Unreachable, 30, true),
        (Fault::AnswerLost, 30, true),
    ] {
        for first in 0..sound.calls.load(Relaxed) {
            let case = format!("{length} × {fault:?} from call {first}");
            let life = live(&FaultyStore::new(first..first + length, fault)).await;
            assert_eq!(life.errors > 0, is_reported, "{case}");
            assert_eq!(life.at_the_end, expected.at_the_end, "{case}");
            // A result that could not be stored is replaced by one that says so.
            let is_lost = |line: &str| is_reported && line.contains("its outcome is unknown");
            let known = |line: &String| if is_lost(line) { "tool: 1".into() } else { line.clone() };
            let history: Vec<String> = life.before_compaction.iter().map(known).collect();
            assert_eq!(history, expected.before_compaction, "{case}");
        }
    }
}

#[tokio::test]
async fn a_holder_that_stalls_and_comes_back_writes_nothing() {
    let store = FaultyStore::new(0..0, Fault::Refused);
    let agent = Agent::builder().build().unwrap();
    let start = || session(Runtime::builder(agent.clone(), store.clone()).model(Model::obedient()));
    let stalled = model_step(start().begin("stalled").await.unwrap());
    start().send("taken over").await.unwrap();

    let refusal = stalled.reply(Reply::text("late")).await.err();
    assert!(matches!(refusal, Some(Error::Store(StoreError::Conflict { .. }))), "{refusal:?}");
    assert_eq!(history(&start()).await, ["user: taken over", "assistant: ok"]);
}

#[tokio::test]
async fn a_store_without_documents_refuses_an_agent_with_memory_before_it_stores_anything() {
    let store = FaultyStore::new(0..0, Fault::Refused);
    let agent = Agent::builder().memory(MemorySlot::per_caller("notes", FileMemory::default()));
    let session = session(Runtime::builder(agent.build().unwrap(), store).model(Model::obedient()));
    let refusal = session.send("hello").await;
    assert!(
        matches!(refusal, Err(Error::Store(StoreError::Unsupported("documents")))),
        "{refusal:?}"
    );
    assert!(matches!(session.view().await, Err(Error::NotFound(_))));
}

#[tokio::test]
async fn an_export_of_all_survives_a_deletion_at_any_of_its_calls() {
    for (fault, call) in [Fault::Pruned, Fault::Replaced]
        .into_iter()
        .flat_map(|fault| (0..8).map(move |call| (fault, call)))
    {
        let store = FaultyStore::new(call..call + 1, fault);
        let writer = Runtime::builder(Agent::default(), store.inner.clone());
        let writer = writer.model(Model::obedient()).build();
        // More commits than the first page of a reader holds.
        for id in ["gone"; 6].into_iter().chain(["kept"]) {
            writer.session(id.parse().unwrap()).send("hello").await.unwrap();
        }
        let mut lines = Vec::new();
        let exported = Runtime::for_store(store).no_tenant().export_all(&mut lines).await.unwrap();
        assert!(exported.damaged.is_empty(), "{fault:?} at call {call}");
        assert!(exported.sessions.contains(&"kept".parse().unwrap()), "{fault:?} at call {call}");
        let target = Runtime::for_store(Arc::new(MemoryStore::default())).no_tenant();
        assert_eq!(target.import(std::io::Cursor::new(lines)).await.unwrap(), exported);
    }
}
