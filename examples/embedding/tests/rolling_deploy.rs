//! Two processes on PostgreSQL through a rolling deploy, with cancellations and a kill.
//!
//! Each worker is this test program, started again. The test itself only cancels and audits.

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    io::{BufRead, Write},
    process::{Child, Command, Stdio},
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use anyhow::{Context, Result, ensure};
use eve_instr_mock::{MockModel, Reply, Request};
use eve_instr_model::{Agent, FnTool, ToolSpec, journal::Ending};
use eve_instr_runtime::{
    Runtime, Session, SessionStatus, TranscriptEvent,
    providers::{Route, RouteOptions},
};
use eve_instr_store::PostgresStore;
use serde_json::{Value, json};
use tokio::time::sleep;

/// The tokens that the mock reports for each call.
const BILLED: u64 = 1000;

/// Sends a turn for each session id on standard input, and drains when the input ends.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "is a worker that the test below starts"]
async fn worker() -> Result<()> {
    let (Ok(base_url), Ok(tenant)) = (env::var("MOCK_URL"), env::var("TENANT")) else {
        return Ok(());
    };
    let tool = |name, time| {
        FnTool::new(
            ToolSpec::new(name, "A tool.", json!({ "type": "object" })),
            async move |_: Value, _| {
                sleep(Duration::from_secs(time)).await;
                Ok(name)
            },
        )
    };
    let agent = Agent::builder().tool(tool("look", 5)).tool(tool("refund", 0)).build()?;
    let options = RouteOptions { base_url: Some(base_url), ..Default::default() };
    let model = Route::choose("openai/test", &options, |_| None)?.connect()?;
    let runtime = Runtime::builder(agent, store().await?).model(model).build();
    let recovery = tokio::spawn({
        let runtime = runtime.clone();
        async move { runtime.recover().await }
    });
    for id in std::io::stdin().lock().lines() {
        let id = id?;
        drop(runtime.tenant(tenant.parse()?).session(id.parse()?).send(id));
    }
    runtime.shutdown().await;
    recovery.await??;
    Ok(())
}

async fn store() -> Result<Arc<PostgresStore>> {
    Ok(Arc::new(PostgresStore::connect(&env::var("EVE_INSTR_TEST_POSTGRES")?).await?))
}

/// Looks, then refunds, then replies.
fn answer(request: &Request) -> Reply {
    let call = |name| json!({ "tool_calls": [{ "index": 0, "id": name, "function": { "name": name, "arguments": "{}" } }] });
    let (delta, finish) = match request.messages().iter().filter(|it| it.role == "tool").count() {
        0 => (call("look"), "tool_calls"),
        1 => (call("refund"), "tool_calls"),
        _ => (json!({ "content": "Refunded." }), "stop"),
    };
    let usage = json!({ "prompt_tokens": BILLED, "completion_tokens": 1 });
    let event = json!({ "choices": [{ "index": 0, "delta": delta, "finish_reason": finish }], "usage": usage });
    Reply::events([event.to_string(), "[DONE]".into()])
}

struct Worker(Child);

impl Worker {
    fn start(mock: &MockModel, tenant: &str) -> Result<Self> {
        let mut command = Command::new(env::current_exe()?);
        command.args(["--ignored", "--exact", "worker"]).env("MOCK_URL", mock.base_url());
        Ok(Self(command.env("TENANT", tenant).stdin(Stdio::piped()).stdout(Stdio::null()).spawn()?))
    }

    /// Sends a turn to each session, and waits until each is inside its slow tool.
    async fn serve(&mut self, sessions: &[Session]) -> Result<()> {
        for session in sessions {
            writeln!(self.0.stdin.as_mut().context("no input")?, "{}", session.id())?;
        }
        for session in sessions {
            until(async || session.view().await.is_ok_and(|view| view.prompt.messages.len() > 1))
                .await?;
        }
        Ok(())
    }

    fn drain(&mut self) -> Result<()> {
        self.0.stdin = None;
        ensure!(self.0.wait()?.success(), "a worker failed");
        Ok(())
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

async fn until(holds: impl AsyncFn() -> bool) -> Result<()> {
    let deadline = Instant::now() + Duration::from_secs(90);
    while !holds().await {
        ensure!(Instant::now() < deadline, "it never came about");
        sleep(Duration::from_millis(20)).await;
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs EVE_INSTR_TEST_POSTGRES"]
async fn on_postgres_no_cancelled_turn_goes_on_no_turn_stays_open_and_each_call_is_billed()
-> Result<()> {
    let mock = MockModel::builder().replies(answer).start()?;
    let tenant = format!("deploy-{}", SystemTime::UNIX_EPOCH.elapsed()?.as_nanos());
    let observer = Runtime::for_store(store().await?).tenant(tenant.parse()?);
    let group = |name: &str| -> Result<Vec<_>> {
        (0..4).map(|index| Ok(observer.session(format!("{name}-{index}").parse()?))).collect()
    };
    let (drained, killed) = (group("drained")?, group("killed")?);
    let mut cancelled = BTreeSet::new();

    // The new replica's recovery finds the old one's turns running, and a user then stops one.
    let mut old = Worker::start(&mock, &tenant)?;
    old.serve(&drained).await?;
    let mut new = Worker::start(&mock, &tenant)?;
    new.serve(&killed).await?;
    cancelled.extend(drained[0].cancel().await?.then(|| drained[0].id()));

    // The new replica is killed in its tools. One of its users stops a turn that nobody runs.
    drop(new);
    let mut newest = Worker::start(&mock, &tenant)?;
    cancelled.extend(killed[0].cancel().await?.then(|| killed[0].id()));
    old.drain()?;
    for session in drained.iter().chain(&killed) {
        until(async || session.view().await.is_ok_and(|it| it.status == SessionStatus::Idle))
            .await?;
    }
    newest.drain()?;
    assert_eq!(cancelled.len(), 2);

    let mut asked = BTreeMap::<_, u64>::new();
    for request in mock.requests() {
        *asked.entry(request.messages()[0].text.clone()).or_default() += 1;
    }
    for session in drained.iter().chain(&killed) {
        let events = session.transcript(Default::default(), 100).await?.items.into_iter();
        let endings = events.filter_map(|item| match item.event {
            TranscriptEvent::TurnEnded(ending) => Some(ending),
            _ => None,
        });
        let (ending, calls) = if cancelled.contains(session.id()) {
            (Ending::Cancelled, 1)
        } else {
            (Ending::Completed, 3)
        };
        assert_eq!(
            (endings.collect(), asked[session.id().as_str()]),
            (vec![ending], calls),
            "{session:?}"
        );
        let charges = session.charges(&mut Default::default()).await?;
        assert_eq!(charges.iter().map(|charge| charge.usage.input).sum::<u64>(), calls * BILLED);
        session.delete().await?;
    }
    Ok(())
}
