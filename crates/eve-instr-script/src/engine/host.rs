//! The Rust side of an instance: its running jobs, and the calls that their code makes into Rust.

use std::{
    collections::BTreeMap,
    future::poll_fn,
    io::{self, Write},
    panic::{AssertUnwindSafe, catch_unwind},
    pin::pin,
    sync::Arc,
    task::{Poll, Waker},
};

use eve_instr_model::{
    BoxError, Context, Digest, JsonText, SessionId, Skill, escape_for_terminal, host::Evaluation,
    memo::MemoError, memory::MemoryScope, transcript_of,
};
use eve_instr_node_apis::{ConsoleSink, OutsideRead};
use eve_instr_providers::sdk_provider;
use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::{
    config::InstanceConfig,
    facts::{SessionFacts, read_state, skill_file, to_json},
    failure::Failure,
    host_calls::{AsyncCall, SyncCall},
    offer_ids::released,
    pins::Pins,
    refusals::UnsupportedUses,
    result_slot::JobResponder,
    stand_in::StandIn,
};
use crate::{diagnostic::Diagnostic, fetch_response::without_query, modules::imported_channels};

const NULL: &str = "null";

/// One request to one definition, until it has a result. Dropping the job fails it.
pub(crate) struct Job {
    /// The module whose default export is the definition.
    pub(crate) module: Arc<str>,
    responder: JobResponder,
    context: Option<Context>,
    /// The caller's Tokio runtime, which the store and stand-ins may need.
    runtime: Option<Handle>,
    /// The keys of the memos that the job has claimed. A memo's number is its index here.
    memos: Vec<Digest>,
}

impl Job {
    /// Must be called on the caller's thread, to capture the caller's Tokio runtime.
    pub(super) fn new(module: Arc<str>, responder: JobResponder, context: Option<Context>) -> Self {
        Self { module, responder, context, runtime: Handle::try_current().ok(), memos: Vec::new() }
    }

    /// The data behind `ctx`, which stays readable after the job has ended. A build's jobs have
    /// none.
    pub(crate) fn facts(&self) -> Option<SessionFacts> {
        Some(SessionFacts { context: self.context.clone()?, runtime: self.runtime.clone() })
    }
}

pub(crate) struct EngineHost {
    state: Mutex<HostState>,
    config: Arc<InstanceConfig>,
}

#[derive(Default)]
struct HostState {
    jobs: BTreeMap<u32, Job>,
    last_id: u32,
    /// The latest job's module. It is blamed for a refusal whose stack has no frame in the author's code.
    last_module: Arc<str>,
    /// The Tokio runtime of the latest job's caller, for code that belongs to no job.
    runtime: Option<Handle>,
    /// The wakers of callers whose results are stored, and who have not been woken yet.
    answered: Vec<Waker>,
    refusals: UnsupportedUses,
}

impl EngineHost {
    pub(crate) fn new(config: Arc<InstanceConfig>) -> Arc<Self> {
        Arc::new(Self { state: Mutex::default(), config })
    }

    pub(crate) fn admit(&self, job: Job) -> u32 {
        let mut state = self.state.lock();
        let id = state.last_id.wrapping_add(1);
        (state.last_id, state.runtime) = (id, job.runtime.clone());
        state.last_module = job.module.clone();
        state.jobs.insert(id, job);
        id
    }

    /// Ends a job with its response as JSON, or its failure. [`EngineHost::wake_callers`] delivers the
    /// result.
    pub(crate) fn finish(&self, id: u32, result: Result<String, Failure>) {
        let mut state = self.state.lock();
        let Some(mut job) = state.jobs.remove(&id) else { return };
        if let Err(failure) = &result {
            state.refusals.drop_those_in(failure);
        }
        drop(state);
        self.report_refusals();
        let caller = job.responder.answer(result);
        self.state.lock().answered.extend(caller);
    }

    /// Wakes the callers of all finished jobs. Calling this once for a batch of jobs is cheapest.
    pub(crate) fn wake_callers(&self) {
        self.state.lock().answered.drain(..).for_each(Waker::wake);
    }

    /// Fails every job. `failure` is the reason why the instance stopped, if that is known.
    pub(crate) fn close(&self, failure: Option<Failure>) {
        let ids: Vec<_> = self.state.lock().jobs.keys().copied().collect();
        for id in ids {
            match &failure {
                Some(failure) => self.finish(id, Err(failure.clone())),
                None => drop(self.state.lock().jobs.remove(&id)),
            }
        }
        self.report_refusals();
        self.wake_callers();
    }

    /// Drops the jobs whose callers have stopped waiting.
    pub(crate) fn forget_abandoned(&self) {
        self.state.lock().jobs.retain(|_, job| !job.responder.is_abandoned());
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.state.lock().jobs.is_empty()
    }

    /// The session data of the job `id`, while the job runs.
    pub(crate) fn facts(&self, id: u32) -> Option<SessionFacts> {
        self.state.lock().jobs.get(&id)?.facts()
    }

    /// Handles a synchronous call. An error is thrown in the calling JavaScript.
    pub(crate) fn answer(&self, query: SyncCall) -> Result<String, BoxError> {
        let (config, done) = (&self.config, || Ok(NULL.into()));
        match query {
            SyncCall::ClaimMemo { job, key } => self.claim(job, &key),
            SyncCall::SaveMemo { job, number, result } => {
                self.save(job, number, result).and(done())
            }
            SyncCall::NestMemo => Err(MemoError::Nested.into()),
            SyncCall::ReadState { job, name } => Ok(read_state(&self.context(job)?, &name)),
            SyncCall::WriteState { job, name, json } => {
                self.context(job)?.set_state(&name, JsonText::parse(json)?)?;
                done()
            }
            SyncCall::SkillFile { job, name, path } => {
                skill_file(&self.context(job)?, &name, &path)
            }
            SyncCall::MisplacedFile { paths } => to_json(paths.iter().find(|it| is_misplaced(it))),
            SyncCall::SkillNameError { names } => {
                let error = names.iter().find_map(|name| Skill::new(name, "", "").validate().err());
                to_json(error.map(|it| it.to_string()))
            }
            SyncCall::Released { offers } => to_json(released(offers)),
            SyncCall::StandInNames { module } => {
                to_json(config.stand_ins.get(&module).map(StandIn::names).unwrap_or_default())
            }
            SyncCall::Channels { module } => to_json(imported_channels(&*config.modules, &module)),
            SyncCall::ScopeOf { caller } => to_json(MemoryScope::of(&caller).map(|it| it.value)),
            SyncCall::Transcript { events, most } => {
                to_json(transcript_of(&events, most.unwrap_or(usize::MAX)))
            }
            SyncCall::Nearest { name, names } => to_json(nearest(&name, &names)),
            SyncCall::SdkProvider { url } => to_json(sdk_provider(&url)),
            SyncCall::RefusalCode => to_json(eve_instr_node_apis::REFUSAL_CODE),
            SyncCall::Refused { message, stack } => {
                self.refused(&message, &stack, false);
                done()
            }
            SyncCall::Observe { read } => {
                config.observe(read);
                done()
            }
            SyncCall::Loading { module, finished } => {
                config.events.loading(&module, finished);
                done()
            }
            SyncCall::Rules => to_json(config.rules),
            SyncCall::Pins => {
                let Pins { seed, is_live, .. } = self.pins()?;
                Ok(format!(r#"{{"seed":{seed},"isLive":{is_live}}}"#))
            }
            SyncCall::PinnedTime => to_json((self.pins()?.clock)()),
            SyncCall::ZoneOffset { time } => {
                let zone = config.environment.get("TZ").unwrap_or_default();
                // The zones' rules end at the year 9999. As in Node, an unknown zone is UTC.
                to_json(
                    eve_instr_node_apis::offset_at(zone, time.clamp(-2.53e14, 2.53e14))
                        .unwrap_or(0),
                )
            }
            SyncCall::WithoutQuery { url } => to_json(without_query(&url)),
            SyncCall::PinnedFetch { request } => to_json((self.pins()?.fetch)(&request)),
        }
    }

    /// Handles an asynchronous call. The future enters the caller's Tokio runtime, so any thread
    /// may poll it.
    pub(crate) fn wait(
        self: Arc<Self>,
        wait: AsyncCall,
    ) -> impl Future<Output = Result<String, BoxError>> {
        let state = self.state.lock();
        let id = match &wait {
            AsyncCall::Cancelled { job } => Some(job),
            AsyncCall::Events { job, .. } | AsyncCall::StandIn { job, .. } => job.as_ref(),
        };
        let (runtime, context) = match id.and_then(|id| state.jobs.get(id)) {
            Some(job) => (job.runtime.clone(), job.context.clone()),
            None => (state.runtime.clone(), None),
        };
        drop(state);
        async move {
            let mut answer = pin!(self.answer_later(wait, context));
            poll_fn(|task| {
                let _entered = runtime.as_ref().map(Handle::enter);
                catch_unwind(AssertUnwindSafe(|| answer.as_mut().poll(task)))
                    .unwrap_or_else(|_| Poll::Ready(Err("it panicked".into())))
            })
            .await
        }
    }

    async fn answer_later(
        &self,
        wait: AsyncCall,
        context: Option<Context>,
    ) -> Result<String, BoxError> {
        match wait {
            AsyncCall::Cancelled { .. } => {
                if let Some(token) = context.map(|context| context.cancellation().clone()) {
                    token.cancelled().await;
                }
                Ok(NULL.into())
            }
            AsyncCall::Events { session, .. } => {
                let context = context
                    .ok_or("sessions can be read only while a dynamic definition or a tool runs")?;
                to_json(context.events_of(&session.parse::<SessionId>()?).await?)
            }
            AsyncCall::StandIn { module, name, values, .. } => {
                drop(context);
                self.config.observe(OutsideRead::Network);
                let stand_in = self.config.stand_ins.get(&module);
                let answer = stand_in.and_then(|module| module.call(&name, values));
                answer.ok_or("there is no such stand-in")?.await
            }
        }
    }

    fn pins(&self) -> Result<&Pins, BoxError> {
        Ok(self.config.pins.as_ref().ok_or("nothing is pinned")?)
    }

    fn report_refusals(&self) {
        let mut state = self.state.lock();
        let oldest = state.jobs.keys().next().copied();
        let due = state.refusals.take_due(oldest);
        drop(state);
        for refusal in due {
            self.config.events.warn(refusal);
        }
    }

    fn context(&self, job: u32) -> Result<Context, BoxError> {
        let context = self.state.lock().jobs.get(&job).and_then(|job| job.context.clone());
        context
            .ok_or_else(|| "the session is used after its call has ended; await that work".into())
    }

    fn with_memos<T>(
        &self,
        id: u32,
        act: impl FnOnce(&Context, &mut Vec<Digest>) -> Result<T, BoxError>,
    ) -> Result<T, BoxError> {
        match self.state.lock().jobs.get_mut(&id) {
            Some(Job { context: Some(context), memos, .. }) => act(context, memos),
            _ => Err("a memo outlived its evaluation; await every `ctx.memo`".into()),
        }
    }

    fn claim(&self, id: u32, key: &str) -> Result<String, BoxError> {
        self.with_memos(id, |context, memos| {
            let (key, saved) = Evaluation::of(context).memos.claim(serde_json::from_str(key)?)?;
            memos.push(key);
            Ok(match saved {
                Some(saved) => format!(r#"{{"saved":{}}}"#, saved.as_str()),
                None => {
                    let (number, key) =
                        (memos.len() - 1, Evaluation::of(context).idempotency_key(key));
                    format!(r#"{{"number":{number},"idempotencyKey":"{key}"}}"#)
                }
            })
        })
    }

    fn save(&self, id: u32, number: usize, result: String) -> Result<(), BoxError> {
        self.with_memos(id, |context, memos| {
            let key = memos.get(number).ok_or("no such memo was claimed")?;
            Ok(Evaluation::of(context).memos.save(*key, JsonText::parse(result)?)?)
        })
    }
}

/// Whether `path` lies outside a module's skill, or names its body.
///
/// Not in `Skill::validate`: skills from Rust programs and from folders may have any path, which is
/// only a key.
fn is_misplaced(path: &str) -> bool {
    path.split('/').any(|part| matches!(part, "" | "." | ".."))
        || path.contains('\\')
        || matches!(path.as_bytes(), [drive, b':', ..] if drive.is_ascii_alphabetic())
        || Skill::supporting_path(path).is_none()
}

fn nearest<'n>(name: &str, names: &'n [String]) -> Option<&'n String> {
    let gap = |known: &str| strsim::levenshtein(&name.to_lowercase(), &known.to_lowercase());
    let nearest = names.iter().min_by_key(|known| gap(known))?;
    (gap(nearest) <= (name.chars().count() / 2).max(2)).then_some(nearest)
}

impl ConsoleSink for EngineHost {
    fn print(&self, text: &str) {
        // A closed stderr is no reason to fail the agent's code.
        io::stderr().write_all(escape_for_terminal(text).as_bytes()).ok();
    }

    fn refused(&self, message: &str, stack: &str, is_fatal: bool) {
        let mut thrown = Failure::thrown(message, stack);
        if is_fatal {
            thrown.is_unsupported = true;
            return self.close(Some(thrown));
        }
        let mut state = self.state.lock();
        let (file, line) = thrown.place(&state.last_module, &*self.config.modules);
        let refusal = Diagnostic::new(file, message).at(line);
        let latest = state.last_id;
        state.refusals.hold(refusal, latest);
        drop(state);
        self.report_refusals();
    }
}
