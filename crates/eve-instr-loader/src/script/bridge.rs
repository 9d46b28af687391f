//! The jobs that an engine is running, and the Rust functions that `js/` calls for them.
//!
//! `js/native.d.ts` declares the other side.

use std::{
    collections::BTreeMap,
    fmt::Display,
    future::poll_fn,
    panic::{AssertUnwindSafe, catch_unwind},
    pin::pin,
    sync::Arc,
    task::{Poll, Waker},
};

use eve_instr_model::{BoxError, Context, Digest, JsonText, SessionId, memo::MemoError};
use parking_lot::Mutex;
use rquickjs::{Ctx, Exception, Function, Object, Promise, Result, function::IntoJsFunc};
use tokio::runtime::Handle;

use super::{
    StandIns,
    engine::Blueprint,
    failure::Failure,
    reply::{Outcome, Responder},
};
use crate::{Limits, host::Observer};

/// A job that has no result yet.
pub(super) struct Running {
    responder: Responder,
    context: Option<Context>,
    /// The caller's runtime, which its store and its stand-ins may need.
    runtime: Option<Handle>,
    /// The keys of the memos that it has claimed, by number.
    memos: Vec<Digest>,
}

impl Running {
    /// Call this on the caller's thread.
    pub(super) fn new(responder: Responder, context: Option<Context>) -> Self {
        Self { responder, context, runtime: Handle::try_current().ok(), memos: Vec::new() }
    }
}

pub(super) struct Bridge {
    state: Mutex<State>,
    stand_ins: StandIns,
    observer: Option<Arc<dyn Observer>>,
    limits: Limits,
}

#[derive(Default)]
struct State {
    jobs: BTreeMap<u32, Running>,
    last_id: u32,
    /// That of the latest job.
    runtime: Option<Handle>,
    answered: Vec<Waker>,
}

type Fallible<T> = std::result::Result<T, BoxError>;

impl Bridge {
    pub(super) fn new(blueprint: &Blueprint) -> Arc<Self> {
        Arc::new(Self {
            state: Mutex::default(),
            stand_ins: blueprint.stand_ins.clone(),
            observer: blueprint.host.observer.clone(),
            limits: blueprint.limits,
        })
    }

    /// Takes on a job, and returns its id.
    pub(super) fn admit(&self, mut running: Running) -> u32 {
        let mut state = self.state.lock();
        let id = state.last_id.wrapping_add(1);
        (state.last_id, state.runtime) = (id, running.runtime.take());
        state.jobs.insert(id, running);
        id
    }

    pub(super) fn wake_callers(&self) {
        self.state.lock().answered.drain(..).for_each(Waker::wake);
    }

    /// Ends every job, with `failure` if that is why the engine has stopped.
    pub(super) fn close(&self, failure: Option<Failure>) {
        let ids: Vec<_> = self.state.lock().jobs.keys().copied().collect();
        for id in ids {
            match &failure {
                Some(failure) => self.finish(id, Err(failure.clone())),
                None => drop(self.state.lock().jobs.remove(&id)),
            }
        }
        self.wake_callers();
    }

    fn finish(&self, id: u32, outcome: Outcome) {
        let outcome = outcome.map_err(|failure| failure.naming(&self.limits));
        let mut state = self.state.lock();
        if let Some(mut job) = state.jobs.remove(&id) {
            state.answered.extend(job.responder.answer(outcome));
        }
    }

    fn with_memos<T>(
        &self,
        id: u32,
        act: impl FnOnce(&Context, &mut Vec<Digest>) -> Fallible<T>,
    ) -> Fallible<T> {
        match self.state.lock().jobs.get_mut(&id) {
            Some(Running { context: Some(context), memos, .. }) => act(context, memos),
            _ => Err("a memo outlived its evaluation; await every `ctx.memo`".into()),
        }
    }

    /// Gives the memo's number, its idempotency key if it must run, and else its saved result.
    fn claim(&self, id: u32, key: &str) -> Fallible<String> {
        self.with_memos(id, |context, memos| {
            let (key, saved) = context.memos().claim(serde_json::from_str(key)?)?;
            memos.push(key);
            Ok(match saved {
                Some(saved) => format!(r#"{{"saved":{}}}"#, saved.as_str()),
                None => {
                    let (number, key) = (memos.len() - 1, context.idempotency_key(key));
                    format!(r#"{{"number":{number},"idempotencyKey":"{key}"}}"#)
                }
            })
        })
    }

    fn save(&self, id: u32, number: usize, result: String) -> Fallible<()> {
        self.with_memos(id, |context, memos| {
            let key = memos.get(number).ok_or("no such memo was claimed")?;
            Ok(context.memos().save(*key, JsonText::parse(result)?)?)
        })
    }

    /// An engine serves one session, so the context of any of its jobs will do.
    async fn events(self: Arc<Self>, session: String) -> Fallible<String> {
        let context = self.state.lock().jobs.values().find_map(|job| job.context.clone());
        let context =
            context.ok_or("sessions can be read only by a dynamic definition or a tool")?;
        let events = context.events_of(&session.parse::<SessionId>()?).await?;
        Ok(serde_json::to_string(&events)?)
    }

    async fn stand_in(
        self: Arc<Self>,
        module: String,
        name: String,
        json: String,
    ) -> Fallible<String> {
        self.observer.iter().for_each(|observer| observer.network_used());
        let answer = self.stand_ins.get(&module).and_then(|module| module.call(&name, json));
        answer.ok_or("there is no such stand-in")?.await
    }

    /// A promise of `future`, which is polled here but within the caller's runtime.
    fn promise<'js>(
        &self,
        ctx: &Ctx<'js>,
        future: impl Future<Output = Fallible<String>> + 'js,
    ) -> Result<Promise<'js>> {
        let (runtime, owner) = (self.state.lock().runtime.clone(), ctx.clone());
        Promise::wrap_future(ctx, async move {
            let mut future = pin!(future);
            let within_runtime = poll_fn(|task| {
                let _entered = runtime.as_ref().map(Handle::enter);
                catch_unwind(AssertUnwindSafe(|| future.as_mut().poll(task)))
                    .unwrap_or_else(|_| Poll::Ready(Err("it panicked".into())))
            });
            within_runtime.await.map_err(|error| throw(&owner, error))
        })
    }
}

/// Makes the object that the modules in `js/` know as `import.meta.native`.
pub(super) fn install<'js>(ctx: &Ctx<'js>, shared: &Arc<Bridge>) -> Result<Object<'js>> {
    let native = Object::new(ctx.clone())?;
    ctx.globals().prop(NATIVE, native.clone())?;
    native.set("nestedMemo", MemoError::Nested.to_string())?;

    let bridge = shared.clone();
    define(&native, "succeed", move |id: u32, result: String| bridge.finish(id, Ok(result)))?;
    let bridge = shared.clone();
    define(&native, "fail", move |id: u32, json: String| {
        let failure = serde_json::from_str(&json);
        bridge.finish(id, Err(failure.unwrap_or_else(|error| Failure::new(error.to_string()))));
    })?;
    let bridge = shared.clone();
    define(&native, "claim", move |ctx: Ctx<'js>, id: u32, key: String| {
        bridge.claim(id, &key).map_err(|error| throw(&ctx, error))
    })?;
    let bridge = shared.clone();
    define(&native, "save", move |ctx: Ctx<'js>, id: u32, number: usize, result: String| {
        bridge.save(id, number, result).map_err(|error| throw(&ctx, error))
    })?;
    let bridge = shared.clone();
    define(&native, "cancelled", move |ctx: Ctx<'js>, id: u32| {
        let token = bridge.with_memos(id, |context, _| Ok(context.cancellation().clone()));
        Promise::wrap_future(&ctx, async move {
            if let Ok(token) = token {
                token.cancelled().await;
            }
        })
    })?;
    let bridge = shared.clone();
    define(&native, "events", move |ctx: Ctx<'js>, session: String| {
        bridge.promise(&ctx, bridge.clone().events(session))
    })?;
    let bridge = shared.clone();
    define(&native, "standInNames", move |module: String| {
        bridge.stand_ins.get(&module).map(|module| module.names()).unwrap_or_default()
    })?;
    let bridge = shared.clone();
    define(&native, "callStandIn", move |ctx: Ctx<'js>, module, name, json| {
        bridge.promise(&ctx, bridge.clone().stand_in(module, name, json))
    })?;
    Ok(native)
}

/// The hidden global that keeps the object alive, and lets Rust find it again.
const NATIVE: &str = "__eveInstr";

pub(super) fn native<'js>(ctx: &Ctx<'js>) -> Result<Object<'js>> {
    ctx.globals().get(NATIVE)
}

pub(super) fn define<'js, Parameters>(
    native: &Object<'js>,
    name: &str,
    function: impl IntoJsFunc<'js, Parameters> + 'js,
) -> Result<()> {
    native.set(name, Function::new(native.ctx().clone(), function)?)
}

pub(super) fn throw(ctx: &Ctx<'_>, error: impl Display) -> rquickjs::Error {
    Exception::throw_message(ctx, &error.to_string())
}
