//! Large results stay in the store until something needs them.

use std::{
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use eve_instr_model::{Agent, DeliveryId, Instruction};
use eve_instr_runtime::{Delivery, Runtime, Session, Step};
use eve_instr_store::{
    Checkpoint, Deletion, DocumentStore, HistoryStore, IndexQuery, ListedSession, ListedTenant,
    MemoryStore, Record, Revision, SessionKey, SessionLock, SessionSummary, StoreError, Write,
    async_trait,
};

use crate::{
    chat::{calling, dynamic, finish, tool_result},
    support::Project,
};

const RESULT_BYTES: usize = 100_000;

/// Counts the bytes of the commits and checkpoints that are read.
#[derive(Default)]
struct CountingStore {
    inner: MemoryStore,
    bytes_read: AtomicUsize,
}

#[async_trait]
impl HistoryStore for CountingStore {
    async fn read(&self, key: &SessionKey, numbers: Range<u64>) -> Result<Vec<Record>, StoreError> {
        let records = self.inner.read(key, numbers).await?;
        self.bytes_read.fetch_add(records.iter().map(|it| it.entries.len()).sum(), Relaxed);
        Ok(records)
    }

    async fn checkpoint(&self, key: &SessionKey) -> Result<Option<Checkpoint>, StoreError> {
        let checkpoint = self.inner.checkpoint(key).await?;
        self.bytes_read.fetch_add(checkpoint.as_ref().map_or(0, |it| it.state.len()), Relaxed);
        Ok(checkpoint)
    }

    async fn append(&self, write: Write) -> Result<(), StoreError> {
        self.inner.append(write).await
    }

    async fn revision(&self, key: &SessionKey) -> Result<Revision, StoreError> {
        self.inner.revision(key).await
    }

    async fn find_delivery(
        &self,
        key: &SessionKey,
        id: &DeliveryId,
    ) -> Result<Option<u64>, StoreError> {
        self.inner.find_delivery(key, id).await
    }

    async fn summary(&self, key: &SessionKey) -> Result<Option<SessionSummary>, StoreError> {
        self.inner.summary(key).await
    }

    async fn find(&self, query: &IndexQuery) -> Result<Vec<ListedSession>, StoreError> {
        self.inner.find(query).await
    }

    async fn tenants(
        &self,
        after: Option<&ListedTenant>,
        limit: usize,
    ) -> Result<Vec<ListedTenant>, StoreError> {
        self.inner.tenants(after, limit).await
    }

    async fn delete(&self, deletions: &[Deletion]) -> Result<Vec<bool>, StoreError> {
        self.inner.delete(deletions).await
    }

    fn documents(&self) -> Option<&dyn DocumentStore> {
        self.inner.documents()
    }

    async fn lock(&self, key: &SessionKey, wait: Duration) -> Result<SessionLock, StoreError> {
        self.inner.lock(key, wait).await
    }
}

/// An agent whose tool repeats a letter, and whose resolver reads the view only when it is asked to.
struct World {
    agent: Agent,
    store: Arc<CountingStore>,
    _project: Project,
}

impl World {
    fn new() -> Self {
        let tool = format!(
            "export default {{ description: 'T.', execute: ({{ of }}) => ({{ text: `${{of}} `.repeat({}) }}), \
             toModelOutput: ({{ text }}) => ({{ type: 'text', value: text }}) }}",
            RESULT_BYTES / 2
        );
        let viewer = "import { calls } from 'eve/events';".to_owned()
            + &dynamic(
                "(ctx) => ({ content: ctx.turn.input[0].text !== 'Look.' ? 'Hello.' : \
                 calls(ctx.view).map(({ output: { text } }) => text[0] + text.length).join() })",
            );
        let project = Project::new(&[("instructions.ts", &viewer), ("tools/page.ts", &tool)]);
        let agent = project.loader().load().unwrap().agent().unwrap();
        Self { agent, store: Arc::default(), _project: project }
    }

    /// A runtime that has only the store, as a new process has.
    fn restart(&self, agent: &Agent) -> Runtime {
        let runtime = Runtime::builder(agent.clone(), self.store.clone());
        runtime.context_window(8000).result_budget(1000).build()
    }

    fn open(&self, id: &str) -> Session {
        self.restart(&self.agent).tenant("acme".parse().unwrap()).session(id.parse().unwrap())
    }

    async fn bytes_read_by_a_turn(&self, id: &str) -> usize {
        self.store.bytes_read.store(0, Relaxed);
        finish(self.open(id).begin("Hi.").await.unwrap()).await;
        self.store.bytes_read.load(Relaxed)
    }
}

/// Runs one turn in which the model asks for a page of each letter, one after another.
async fn read_pages(session: &Session, letters: &str) {
    // The ids of calls follow from the turn's id.
    let delivery = Delivery::new("Read.").id(letters.parse().unwrap());
    let mut step = session.begin(delivery).await.unwrap();
    for letter in letters.chars() {
        let arguments = format!(r#"{{"of":"{letter}"}}"#);
        let Step::Tools(tools) = calling(step, &[("page", &arguments)]).await else {
            panic!("the tool did not run")
        };
        step = tools.run().await.unwrap();
    }
    finish(step).await;
}

#[tokio::test]
async fn a_turn_reads_no_shortened_result_also_in_a_fork_and_an_import() {
    let world = World::new();
    read_pages(&world.open("s"), "abcdefghijklmnopqrst").await;
    world.open("s").fork("fork".parse().unwrap(), None).await.unwrap();
    let (mut export, moved) = (Vec::new(), World::new());
    let tenant = |world: &World| world.restart(&world.agent).tenant("acme".parse().unwrap());
    tenant(&world).export_all(&mut export).await.unwrap();
    tenant(&moved).import(std::io::Cursor::new(export)).await.unwrap();

    for (world, id) in [(&world, "s"), (&world, "fork"), (&moved, "s")] {
        let bytes = world.bytes_read_by_a_turn(id).await;
        assert!(bytes < RESULT_BYTES, "{id}: {bytes}");
    }
}

#[tokio::test]
async fn the_view_and_a_page_have_each_whole_result_after_a_restart() {
    let world = World::new();
    read_pages(&world.open("s"), "aba").await;
    let prompt = finish(world.open("s").begin("Look.").await.unwrap()).await;
    assert_eq!(prompt.system.as_str(), "a100000,b100000,a100000");
    let (call, output) = prompt.messages.get(4).unwrap().tool_result().unwrap();
    assert_eq!(output.shortened_from(), Some(RESULT_BYTES));

    let page = format!(r#"{{"call":"{call}","offset":{}}}"#, RESULT_BYTES - 6);
    let step = world.open("s").begin("Go on.").await.unwrap();
    assert_eq!(tool_result(calling(step, &[("eve__result", &page)]).await).await, "b b b ");
}

#[tokio::test]
async fn rust_code_that_is_added_to_the_agent_sees_each_whole_result() {
    let world = World::new();
    read_pages(&world.open("s"), "ab").await;
    let mixed = world.agent.to_builder().dynamic("sizes", async |ctx| {
        let viewed = ctx.view().calls().filter_map(|call| Some(call.result.as_ref()?.text.len()));
        let shortened = ctx.messages().iter().filter_map(|it| it.tool_result()?.1.whole.as_ref());
        let sizes: Vec<_> = viewed.chain(shortened.map(|whole| whole.len())).collect();
        Ok(Some(Instruction::system(format!("{sizes:?}"))))
    });
    let tenant = world.restart(&mixed.build().unwrap()).tenant("acme".parse().unwrap());
    let prompt = finish(tenant.session("s".parse().unwrap()).begin("Hi.").await.unwrap()).await;
    assert!(prompt.system.as_str().ends_with(&format!("{:?}", [RESULT_BYTES; 4])));
}

#[tokio::test]
async fn results_are_shortened_again_as_if_they_had_never_been_left_out() {
    let (world, whole) = (World::new(), World::new());
    let keeping = whole.restart(&whole.agent.to_builder().build().unwrap());
    let keeping = keeping.tenant("acme".parse().unwrap());
    // Two processes take turns, so that each also folds the other's cuts.
    let processes = [world.open("s"), world.open("s")];
    for (turn, letters) in ["abc", "def", "ghi", "jkl", "mno"].into_iter().enumerate() {
        read_pages(&processes[turn % 2], letters).await;
        read_pages(&keeping.session("s".parse().unwrap()), letters).await;
    }
    let expected = keeping.session("s".parse().unwrap()).view().await.unwrap().prompt;
    let oldest = expected.messages.get(2).unwrap().text();
    assert!(oldest.len() < 200, "{oldest}");
    for session in processes.into_iter().chain([world.open("s")]) {
        assert_eq!(session.view().await.unwrap().prompt.digest(), expected.digest());
        // This checks each rebuilt prompt against its stored digest.
        session.explain().await.unwrap();
    }
}
