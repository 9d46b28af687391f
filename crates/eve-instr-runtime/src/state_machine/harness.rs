//! Applies each action to both the runtime and the oracle, and compares their results.

use std::sync::Arc;

use eve_instr_model::{
    Caller, ModelProfile, Part, Timestamp, ToolCall, ToolOutput, Usage, journal::Entry,
};
use eve_instr_store::{Append, Commit, HistoryStore, MemoryStore, Revision};
use futures_util::FutureExt;

use super::{
    actions::{ModelBehavior, ResolverInputs, StepChoice, TestAction, ToolBehavior},
    observe,
    oracle::{ExpectedStep, Oracle},
    world::{FakeWorld, Summarizer},
};
use crate::{
    Answer, Delivery, Error, FailureKind, Model, ModelError, ModelStep, Reply, Runtime, Session,
    Step, ToolStep, WaitingFor,
    journal::{SessionLog, StoredCommit},
    rules::State,
};

pub(super) struct Harness {
    world: FakeWorld,
    oracle: Oracle,
    window: u64,
    store: Arc<MemoryStore>,
    /// The same commits, without their checkpoints.
    journal: Arc<MemoryStore>,
    copied: Revision,
    /// Two processes, of which the first is in use.
    runtimes: Vec<Runtime>,
}

impl Harness {
    pub(super) fn new(restore: bool, window: u64) -> Self {
        let mut harness = Self {
            world: FakeWorld::default(),
            oracle: Oracle::default(),
            window,
            store: Arc::default(),
            journal: Arc::default(),
            copied: Revision::NONE,
            runtimes: Vec::new(),
        };
        harness.oracle.restore = restore;
        harness.runtimes = vec![harness.open(&harness.store), harness.open(&harness.store)];
        harness
    }

    pub(super) async fn perform(&mut self, action: TestAction, inputs: ResolverInputs) {
        self.tick(inputs);
        let session = session(&self.runtimes[0]);
        match action {
            TestAction::Deliver { id, moves } => {
                let input = id.map_or(format!("input {}", self.oracle.tick), |id| format!("#{id}"));
                let mut delivery = Delivery::new(&*input);
                delivery.id = id.map(|id| id.to_string().parse().unwrap());
                let step = session.begin(delivery).await;
                self.copy_commits().await;
                assert_eq!(self.observe(Some(&step)), self.oracle.deliver(id, input));
                self.play(step, moves).await;
            }
            TestAction::Resume { approve, moves } => {
                let step = session.begin_resumed(answers(&session, approve).await).await;
                self.copy_commits().await;
                assert_eq!(self.observe(Some(&step)), self.oracle.resume(approve));
                self.play(step, moves).await;
            }
            TestAction::Deploy(version) => {
                self.oracle.version = version;
                self.runtimes.iter().for_each(|runtime| runtime.deploy(self.world.agent(version)));
            }
            TestAction::Clear => {
                assert_eq!(session.clear().await.is_ok(), self.oracle.exists);
                self.copy_commits().await;
                self.oracle.clear();
            }
            TestAction::Compact => {
                let report = session.compact().await.ok().flatten();
                self.copy_commits().await;
                assert_eq!(report.map(|report| report.messages), self.oracle.compact());
            }
            TestAction::Reopen => self.runtimes[0] = self.open(&self.store),
            TestAction::Switch => self.runtimes.swap(0, 1),
        }
    }

    pub(super) async fn check_state(&self) {
        assert!(self.oracle.cuts.is_empty(), "a compaction that no rule explains");
        assert_eq!(self.world.0.lock().runs, self.oracle.runs);
        let live = state(&self.runtimes[0]).await;
        assert_eq!(observe::lines(live.history()), self.oracle.messages());
        assert_eq!(live, state(&self.open(&self.store)).await, "from the checkpoint");
        assert_eq!(live, state(&self.open(&self.journal)).await, "from the whole journal");
    }

    pub(super) async fn check_past_calls(&self) {
        let session = session(&self.open(&self.store));
        let prompts = std::mem::take(&mut self.world.0.lock().prompts);
        assert_eq!(session.explain().await.map_or(0, |calls| calls.len()), prompts.len());
        for (number, prompt) in (1..).zip(prompts) {
            assert_eq!(session.past_call(number).await.unwrap().prompt, prompt, "call {number}");
        }
    }

    fn observe(&mut self, step: Option<&Result<Step, Error>>) -> ExpectedStep {
        self.oracle.is_too_large = matches!(step, Some(Err(Error::DoesNotFit(_))));
        observe::next(step)
    }

    async fn play(&mut self, first: Result<Step, Error>, moves: Vec<StepChoice>) {
        let (mut step, mut moves) = (Some(first), moves.into_iter());
        loop {
            if let Some(Ok(Step::Model(call))) = &step {
                self.world.0.lock().prompts.push(call.prompt().clone());
            }
            let Some(StepChoice { model, tools, inputs }) = moves.next() else { return };
            self.tick(inputs);
            let (seen, expected);
            match step {
                Some(Ok(Step::Model(call))) => {
                    step = Some(answer_call(call, &model, self.oracle.tick).await);
                    self.copy_commits().await;
                    (seen, expected) =
                        (self.observe(step.as_ref()), self.oracle.model_step(&model));
                }
                Some(Ok(Step::Tools(calls))) => {
                    step = answer_tools(calls, tools, &self.world).await;
                    self.copy_commits().await;
                    (seen, expected) = (self.observe(step.as_ref()), self.oracle.tool_step(tools));
                }
                _ => return,
            }
            assert_eq!(seen, expected);
        }
    }

    fn tick(&mut self, inputs: ResolverInputs) {
        let mut facts = self.world.0.lock();
        (facts.inputs, facts.tick) = (inputs, facts.tick + 1);
        (self.oracle.inputs, self.oracle.tick) = (inputs, facts.tick);
    }

    /// Copies new commits to `journal`, without checkpoints, and tells the oracle of any compaction.
    async fn copy_commits(&mut self) {
        let key = session(&self.runtimes[0]).key;
        for record in self.store.read(&key, self.copied.number + 1..u64::MAX).await.unwrap() {
            for entry in StoredCommit::decode(record.clone()).unwrap().entries {
                if let Entry::Compacted { replaced, .. } = entry {
                    self.oracle.cuts.push_back(replaced);
                }
            }
            let commit =
                Commit { key: record.revision.key, ..Commit::new(Timestamp(0), record.entries) };
            self.journal.append(Append::new(&key, self.copied, commit).into()).await.unwrap();
            self.copied = record.revision;
        }
    }

    fn open(&self, store: &Arc<MemoryStore>) -> Runtime {
        let summarizer = Arc::new(Summarizer(self.world.clone(), ModelProfile::new("summarizer")));
        Runtime::builder(self.world.agent(self.oracle.version), store.clone())
            .model(Model::from(ModelProfile::new(ModelProfile::UNNAMED)).summarizer(summarizer))
            .restore_context(self.oracle.restore)
            .context_window(self.window)
            .build()
    }
}

fn session(runtime: &Runtime) -> Session {
    runtime.session("s".parse().unwrap())
}

async fn state(runtime: &Runtime) -> State {
    SessionLog::open(&session(runtime)).await.unwrap().state().clone()
}

async fn answers(session: &Session, approve: Option<bool>) -> Vec<Answer> {
    let calls = session.view().await.map(|view| view.waiting).unwrap_or_default();
    let Some(approve) = approve.filter(|_| !calls.is_empty()) else {
        return Vec::new();
    };
    let (call, by) = (calls[0].call.id.clone(), Caller::new("owner"));
    vec![match calls[0].waiting_for {
        WaitingFor::Result => Answer::Result { call, output: ToolOutput::ok("elsewhere") },
        WaitingFor::Approval if approve => Answer::Approve { call, by },
        WaitingFor::Approval => Answer::Deny { call, by, note: String::new() },
    }]
}

async fn answer_call(step: ModelStep, how: &ModelBehavior, tick: u32) -> Result<Step, Error> {
    let usage = Some(Usage { input: step.prompt().tokens() + 7, ..Usage::default() });
    match how {
        ModelBehavior::Reply => {
            step.reply(Reply { usage, ..Reply::text(format!("reply {tick}")) }).await
        }
        ModelBehavior::Call(names) => {
            let parts = names.iter().enumerate().map(|(index, name)| {
                let id = format!("c{tick}.{index}");
                Part::ToolCall(ToolCall { arguments: format!("{id:?}"), id, name: (*name).into() })
            });
            step.reply(Reply { parts: parts.collect(), usage, ..Reply::default() }).await
        }
        ModelBehavior::Fail => step.fail(ModelError::new(FailureKind::Other, "down")).await,
        ModelBehavior::Overflow => step.fail(ModelError::overflow("too long", None)).await,
        ModelBehavior::Cancel => step.cancel().await.and(Err(Error::Cancelled)),
    }
}

async fn answer_tools(
    step: ToolStep,
    how: ToolBehavior,
    world: &FakeWorld,
) -> Option<Result<Step, Error>> {
    match how {
        ToolBehavior::Run => Some(step.run().await),
        ToolBehavior::RunInReverse => {
            let calls = step.calls().to_vec();
            let run = async |call| {
                for _ in calls.iter().skip_while(|other| **other != call) {
                    tokio::task::yield_now().await;
                }
                ToolOutput::ok("elsewhere")
            };
            Some(step.run_with(&run).await)
        }
        ToolBehavior::CrashWhileRunning => {
            world.0.lock().only_finisher = Some(step.calls()[0].id.clone());
            let next = step.run().now_or_never();
            world.0.lock().only_finisher = None;
            next
        }
        ToolBehavior::Delegate => Some(step.park().await),
        ToolBehavior::Cancel => Some(step.cancel().await.and(Err(Error::Cancelled))),
        ToolBehavior::CrashAfterOneResult => {
            let [first, _, ..] = &step.calls().to_vec()[..] else { return None };
            let run = async |call| {
                if call != *first {
                    std::future::pending::<()>().await;
                }
                ToolOutput::ok("elsewhere")
            };
            step.run_with(&run).now_or_never()
        }
    }
}
