//! The work before a model call with ten TypeScript resolvers, beside ten calls of a bare engine.
#![allow(missing_docs, reason = "criterion's macros make a public function")]

use std::{
    fs,
    path::Path,
    sync::{Arc, mpsc},
    thread,
};

use criterion::{BenchmarkId, Criterion, criterion_group, criterion_main};
use eve_instr_loader::Loader;
use eve_instr_model::{Agent, Caller, MessageRole, Utterance};
use eve_instr_runtime::{Delivery, ModelStep, Runtime, Step};
use eve_instr_store::MemoryStore;
use rquickjs::{AsyncContext, AsyncRuntime, Ctx, Function, Object, Promise};
use tokio::runtime::Runtime as Executor;

const MESSAGES: [usize; 3] = [10, 1_000, 100_000];
const RESOLVERS: usize = 10;
/// Half of the resolvers give user text, and the input follows it.
const ADDED: usize = RESOLVERS / 2 + 1;

/// Three of the ten read a memo, and the others read the caller.
fn resolver(index: usize) -> String {
    let fact = match index % 3 {
        1 => r#"(await ctx.memo("orders", () => ["A-1", "B-2"])).join(", ")"#,
        _ => "ctx.session.auth.current.attributes.region",
    };
    let role = if index < RESOLVERS / 2 { "system" } else { "user" };
    format!("async (ctx) => ({{ content: `Depot {index} serves ${{{fact}}}.`, role: '{role}' }})")
}

fn agent(project: &Path) -> Agent {
    fs::create_dir(project.join("instructions")).expect("a scratch folder");
    for index in 0..RESOLVERS {
        let import = "import { defineDynamic } from 'eve/instructions';";
        let source = format!("{import} export default defineDynamic({});", resolver(index));
        fs::write(project.join(format!("instructions/{index}.ts")), source).expect("a file");
    }
    Loader::new(project).build().and_then(|build| build.agent()).expect("a valid agent")
}

fn caller() -> Caller {
    Caller::new("c-17").with("region", "EU")
}

/// The call whose prompt has `messages` messages.
async fn call_with(agent: Agent, messages: usize) -> ModelStep {
    let said = |index| Utterance {
        role: if index % 2 == 0 { MessageRole::User } else { MessageRole::Assistant },
        text: format!("Order {index} left on Monday.").into(),
    };
    let runtime = Runtime::builder(agent, Arc::new(MemoryStore::default()));
    let session = runtime.context_window(u64::MAX).build().session("s".parse().expect("an id"));
    let history = (0..messages - ADDED).map(said);
    let delivery = Delivery::new("Where is mine?").caller(caller()).imported(history);
    let Ok(Step::Model(call)) = session.begin(delivery).await else { panic!("no call was made") };
    call
}

fn executor() -> Executor {
    tokio::runtime::Builder::new_current_thread().enable_time().build().expect("an executor")
}

fn typescript_resolvers(criterion: &mut Criterion) {
    let (executor, project) = (executor(), tempfile::tempdir().expect("a scratch folder"));
    let agent = agent(project.path());
    let mut group = criterion.benchmark_group("typescript_resolvers");
    for count in MESSAGES {
        let mut call = executor.block_on(call_with(agent.clone(), count));
        let mut next = || executor.block_on(call.resolve_again()).expect("a prompt");
        assert_eq!(next().messages.len(), count);
        group.bench_function(BenchmarkId::from_parameter(count), |bench| bench.iter(&mut next));
    }
    group.finish();
}

/// The least that a host must do for a call: hand over a context, and read the result.
async fn bare_call(ctx: Ctx<'_>, index: usize, facts: &str) -> rquickjs::Result<(String, String)> {
    let context: Object = ctx.json_parse(facts)?.get()?;
    context.set("memo", ctx.globals().get::<_, Function>("memo")?)?;
    let resolver: Function = ctx.globals().get::<_, Object>("resolvers")?.get(index as u32)?;
    let result: Object = resolver.call::<_, Promise>((context,))?.into_future().await?;
    Ok((result.get("role")?, result.get("content")?))
}

/// The same ten functions, with no deadlines, checks or runtime. Each call of the result runs all.
fn bare_ten_calls() -> impl Fn() -> Vec<(String, String)> {
    let executor = executor();
    let engine = AsyncRuntime::new().expect("an engine");
    let engine = executor.block_on(AsyncContext::full(&engine)).expect("a context");
    let resolvers: Vec<_> = (0..RESOLVERS).map(resolver).collect();
    let script = format!(
        "var resolvers = [{}], saved = {{}}, memo = async (key, run) => (saved[key] ??= run());",
        resolvers.join(",")
    );
    executor.block_on(engine.with(|ctx| ctx.eval::<(), _>(script).expect("a valid script")));
    let auth = serde_json::json!({ "current": caller(), "initiator": caller() });
    let facts = serde_json::json!({ "session": { "id": "s", "auth": auth } }).to_string();
    move || {
        executor.block_on(async {
            let mut results = Vec::with_capacity(RESOLVERS);
            for index in 0..RESOLVERS {
                let call = engine.async_with(async |ctx| bare_call(ctx, index, &facts).await);
                results.push(call.await.expect("no stray error").expect("a result"));
            }
            results
        })
    }
}

fn bare_engine(criterion: &mut Criterion) {
    let ten_calls = bare_ten_calls();
    assert_eq!(ten_calls()[9], ("user".into(), "Depot 9 serves EU.".into()));
    let mut group = criterion.benchmark_group("bare_engine");
    group.bench_function("ten_calls", |bench| bench.iter(&ten_calls));

    // A real engine has a thread of its own. This shows what waking it costs on this machine.
    let ((ask, asked), (answer, answered)) = (mpsc::channel(), mpsc::channel());
    thread::spawn(move || {
        let ten_calls = bare_ten_calls();
        asked.iter().try_for_each(|()| answer.send(ten_calls()))
    });
    group.bench_function("ten_calls_on_another_thread", |bench| {
        bench.iter(|| ask.send(()).map(|()| answered.recv()).expect("a live thread"));
    });
    group.finish();
}

criterion_group!(benches, typescript_resolvers, bare_engine);
criterion_main!(benches);
