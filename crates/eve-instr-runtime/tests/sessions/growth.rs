//! Storage follows the conversation, and not its square.

use std::sync::Arc;

use eve_instr_model::{Agent, FnTool, Instruction, StateKey};
use eve_instr_runtime::{Delivery, Runtime, Session, TranscriptCursor};
use eve_instr_store::SqliteStore;
use serde_json::{Value, json};

use crate::support::{Model, in_memory, once, session, spec};

static VALUE: StateKey<Value> = StateKey::new("value", || Value::Null);

/// The value after this many updates.
type Shape = fn(usize) -> Value;

fn item(number: usize) -> String {
    let mut random = fastrand::Rng::with_seed(number as u64);
    std::iter::repeat_with(|| random.char('а'..='я')).take(400).collect()
}

fn items(count: usize) -> Vec<String> {
    (0..count).map(item).collect()
}

/// A runtime whose tool `grow` gives the value its next shape, and whose system text is the value.
fn growing(shape: Shape) -> Runtime {
    static COUNT: StateKey<usize> = StateKey::new("count", || 0);
    let grow = FnTool::new(spec("grow"), async move |_: Value, ctx| {
        let count = COUNT.get(&ctx)? + 1;
        COUNT.set(&ctx, &count)?;
        Ok(VALUE.set(&ctx, &shape(count))?)
    });
    let agent = Agent::builder().tool(grow).dynamic("value", async |ctx| {
        let is_asked = ctx.input() == "?";
        Ok(is_asked.then_some(Instruction::system(VALUE.get(&ctx)?.to_string())))
    });
    in_memory(agent).model(Model::obedient()).build()
}

async fn value(session: &Session) -> Value {
    serde_json::from_str(session.preview("?").await.unwrap().prompt.system.as_str()).unwrap()
}

async fn export(runtime: &Runtime) -> Vec<u8> {
    let mut export = Vec::new();
    runtime.no_tenant().export_all(&mut export).await.unwrap();
    export
}

#[tokio::test]
async fn a_value_that_grows_is_stored_in_proportion_whatever_its_shape() {
    let shapes: [(&str, Shape); 6] = [
        ("a list", |count| json!(vec!["x".repeat(800); count])),
        ("a list, newest first", |count| items(count).into_iter().rev().collect()),
        ("a map", |count| items(count).into_iter().map(|it| (it, true)).collect()),
        ("a string", |count| json!({ "log": items(count).concat(), "size": count })),
        ("nested lists", |count| json!([count, { "a": items(count), "b": [items(count)] }, count])),
        ("nested lists of equal items", |count| {
            let list = |letter: &str| vec![letter.repeat(401); count];
            json!([count, list("x"), count, list("y"), count])
        }),
    ];
    for (name, shape) in shapes {
        let (runtime, mut sizes) = (growing(shape), Vec::new());
        let session = runtime.session("s".parse().unwrap());
        for turns in [6, 54] {
            for _ in 0..turns {
                session.send("use grow").await.unwrap();
            }
            sizes.push(export(&runtime).await.len());
        }
        assert!(sizes[1] < 11 * sizes[0], "{name}: {sizes:?}");
        assert_eq!(value(&session).await, shape(60), "{name}");
    }
}

#[tokio::test]
async fn an_edited_value_is_whole_in_a_fork_an_import_and_each_page_of_a_transcript() {
    let shape: Shape = |count| json!(items(count));
    let (runtime, other) = (growing(shape), growing(shape));
    let session = runtime.session("s".parse().unwrap());
    for _ in 0..6 {
        session.send("use grow").await.unwrap();
    }
    let export = export(&runtime).await;
    assert!(String::from_utf8_lossy(&export).contains("state_edited"));
    other.no_tenant().import(std::io::Cursor::new(export)).await.unwrap();
    assert_eq!(value(&other.session("s".parse().unwrap())).await, shape(6));
    let fork = session.fork("f".parse().unwrap(), Some(5)).await.unwrap();
    assert_eq!(value(&fork).await, shape(5));

    for (session, turns, limit) in [(&session, 6, 1), (&session, 6, 100), (&fork, 5, 1)] {
        let (mut cursor, mut values) = (Some(TranscriptCursor::default()), Vec::<Value>::new());
        while let Some(from) = cursor {
            let page = session.transcript(from, limit).await.unwrap();
            let set = page.items.iter().filter_map(|item| item.state.get("value"));
            values.extend(set.map(|json| serde_json::from_str(json.as_str()).unwrap()));
            cursor = page.next;
        }
        assert_eq!(values, Vec::from_iter((1..=turns).map(shape)));
    }
}

#[tokio::test]
async fn a_secret_is_taken_out_of_a_value_before_the_value_is_cut_into_pieces() {
    let runtime = growing(|count| json!(item(0) + &"hunter2-hunter2"[..count * 5]));
    let session = runtime.session("s".parse().unwrap());
    for _ in 0..3 {
        session.send(Delivery::new("use grow").secret("key", "hunter2-hunter2")).await.unwrap();
    }
    assert_eq!(value(&session).await, json!(item(0) + "[secret]"));
}

#[tokio::test]
#[ignore = "slow; `cargo xtask ci --all` runs it"]
async fn ten_times_the_turns_store_at_most_eleven_times_the_bytes() {
    let agent = Agent::builder()
        .instruction(
            "policy",
            Instruction::system("Refunds are possible for 30 days. ".repeat(100)),
        )
        .on_turn_start("turn", async |ctx| Ok(Some(Instruction::system(ctx.input()))))
        .dynamic("order", async |ctx| {
            let order: String = ctx.memo(ctx.input(), async |_| Ok(ctx.input().into())).await?;
            Ok(Some(Instruction::user(order)))
        });
    let (agent, folder) = (agent.build().unwrap(), tempfile::tempdir().unwrap());
    let path = folder.path().join("sessions.db");
    let mut sizes = Vec::new();
    for turns in [0..2_000, 2_000..20_000] {
        let store = Arc::new(SqliteStore::open(&path).unwrap());
        let runtime = Runtime::builder(agent.clone(), store).context_window(4000);
        let session = session(runtime.model(Model::saying("It left on Monday.")));
        for turn in turns {
            session.send(once(&format!("Where is order {turn:05}?"))).await.unwrap();
        }
        // Closing the store moves its log into the file.
        drop(session);
        sizes.push(std::fs::metadata(&path).unwrap().len());
    }
    println!("{sizes:?}");
    assert!((9 * sizes[0]..=11 * sizes[0]).contains(&sizes[1]), "{sizes:?}");
}
