//! A session's transcript, and what survives an export, an import and a fork.

use std::{
    io::Cursor,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
};

use eve_instr_model::{
    Agent, Approval, Caller, Digest, Instruction, JsonText, Timestamp, ToolSpec,
};
use eve_instr_runtime::{
    Answer, ImportError, Outcome, Runtime, Session, SessionQuery, TranscriptCursor,
    TranscriptEvent, TranscriptItem, export,
};
use eve_instr_store::{
    CommitKey, Document, DocumentKey, DocumentStore, HistoryStore, MemoryStore, SqliteStore, Write,
};
use rusqlite::Connection;

use crate::support::{Model, history, once, tool, waiting_call, words};

fn runtime(store: impl HistoryStore) -> Runtime {
    let schema = JsonText::parse("{\r\n  \"type\": \"object\"\n}").unwrap();
    let agent = Agent::builder()
        .instruction("policy", Instruction::system("POLICY ".repeat(100)))
        .instruction("seed", Instruction::user("SEED ".repeat(100)))
        .dynamic("private", async |_| Ok(Some(Instruction::system("PRIVATE ".repeat(100)))))
        .external_tool(ToolSpec::new("far", "TOOL ".repeat(100), schema))
        .tool(tool("pay").approval(|_, _| Approval::Ask));
    let ticks = AtomicI64::new(0);
    let runtime =
        Runtime::builder(agent.build().unwrap(), Arc::new(store)).model(Model::obedient());
    runtime.clock(move || Timestamp(ticks.fetch_add(1, Relaxed))).build()
}

fn named(runtime: &Runtime, id: &str) -> Session {
    runtime.session(id.parse().unwrap())
}

/// A session with an approval, a summary and a clear behind it.
async fn eventful(runtime: &Runtime, id: &str) -> Session {
    let session = named(runtime, id);
    session.send(once("hello").caller(Caller::new("ann"))).await.unwrap();
    session.send("use pay").await.unwrap();
    let call = waiting_call(&session).await;
    session.resume(vec![Answer::Approve { call, by: Caller::new("boss") }]).await.unwrap();
    session.compact().await.unwrap().unwrap();
    session.clear().await.unwrap();
    session.send("last").await.unwrap();
    session
}

async fn transcript(session: &Session, page_size: usize) -> Vec<TranscriptItem> {
    let (mut items, mut cursor) = (Vec::new(), Some(TranscriptCursor::default()));
    while let Some(from) = cursor {
        let page = session.transcript(from, page_size).await.unwrap();
        assert!((1..=page_size).contains(&page.items.len()));
        items.extend(page.items);
        cursor = page.next;
    }
    items
}

async fn exported(sessions: impl IntoIterator<Item = Session>) -> String {
    let mut lines = Vec::new();
    export(sessions, &mut lines).await.unwrap();
    String::from_utf8(lines).unwrap()
}

#[tokio::test]
async fn the_transcript_has_everything_in_pages_of_any_size() {
    let session = eventful(&runtime(MemoryStore::default()), "s").await;
    let items = transcript(&session, usize::MAX).await;
    let lines = items.iter().filter_map(|TranscriptItem { turn, event, .. }| {
        let line = match event {
            TranscriptEvent::Input(start) => format!("{} {}", start.input, start.caller.is_some()),
            TranscriptEvent::Reply { text, tool_calls, .. } => {
                format!("{text} {}", tool_calls.len())
            }
            TranscriptEvent::Decision { by, .. } => by.principal_id.clone(),
            TranscriptEvent::ToolResult { output, .. } => output.text.to_string(),
            TranscriptEvent::Deployed(_) => "deployed".into(),
            TranscriptEvent::Compacted { .. } => "compacted".into(),
            TranscriptEvent::Cleared => "cleared".into(),
            _ => return None,
        };
        Some(format!("{turn} {line}"))
    });
    let expected = "0 deployed|1 hello true|1 ok 0|2 use pay false|2  1|2 boss|2 pay done|2 ok 0|\
        2 compacted|2 cleared|3 last false|3 ok 0";
    assert_eq!(lines.collect::<Vec<_>>().join("|"), expected);
    assert!(items[0].at.is_some() && items.is_sorted_by_key(|item| item.at));
    assert!(items[0].at < items.last().unwrap().at);
    for page_size in 1..5 {
        assert_eq!(transcript(&session, page_size).await, items);
    }
    let fork = session.fork("fork".parse().unwrap(), None).await.unwrap();
    assert_eq!(
        serde_json::json!(transcript(&fork, 3).await),
        serde_json::json!(items),
        "a fork keeps the times"
    );
}

#[tokio::test]
async fn an_import_keeps_calls_deliveries_times_and_the_listing() {
    let (from, to) = (runtime(MemoryStore::default()), runtime(MemoryStore::default()));
    let original = eventful(&from, "s").await;
    // Large enough to reach the store in several appends.
    let long = named(&from, "long").with_context_window(u64::MAX);
    for text in [words(250_000), words(250_000), "use pay".into()] {
        long.send(text).await.unwrap();
    }
    let lines = exported([original.clone()]).await + &exported([long.clone()]).await;
    let mut all = Vec::new();
    from.no_tenant().export_all(&mut all).await.unwrap();
    let all = String::from_utf8(all).unwrap();
    let [all, each] =
        [&all, &lines].map(|it| it.lines().filter(|line| !line.starts_with("{\"end")));
    assert!(all.eq(each), "an export of all has each session, small or large");
    let moved = to.no_tenant().import(Cursor::new(lines.replace('\n', "\r\n"))).await.unwrap();
    assert_eq!(moved.sessions, [original.id().clone(), long.id().clone()]);

    let copy = named(&to, "s");
    assert_eq!(exported([copy.clone()]).await + &exported([named(&to, "long")]).await, lines);
    assert_eq!(copy.view().await.unwrap(), original.view().await.unwrap());
    assert_eq!(
        copy.past_call(1).await.unwrap().prompt,
        original.past_call(1).await.unwrap().prompt
    );
    let listing = async |runtime: &Runtime| {
        let found =
            runtime.no_tenant().find_sessions(&SessionQuery::default()).await.unwrap().sessions;
        let line = |it: eve_instr_runtime::FoundSession| {
            (it.session, it.status, it.turns, it.title, it.created, it.updated)
        };
        found.into_iter().map(line).collect::<Vec<_>>()
    };
    assert_eq!(listing(&to).await, listing(&from).await);
    let again = copy.send(once("hello").caller(Caller::new("ann"))).await;
    assert!(matches!(again, Ok(Outcome::Replied(reply)) if reply.repeated));
}

#[tokio::test]
async fn an_import_that_is_cut_changed_or_taken_leaves_nothing() {
    let (from, to) = (runtime(MemoryStore::default()), runtime(MemoryStore::default()));
    let whole = exported([eventful(&from, "a").await, eventful(&from, "b").await]).await;
    let lines: Vec<_> = whole.lines().collect();
    let mut broken = vec![whole.replace("last", "lost"), whole[..whole.len() - 5].into()];
    broken.push(whole.replacen("\"updated\":", "\"updated\":1", 1));
    for index in 0..lines.len() {
        broken.push(lines[..index].join("\n"));
        broken.push([&lines[..index], &lines[index + 1..]].concat().join("\n"));
    }
    for input in broken {
        let refusal = to.no_tenant().import(Cursor::new(input.clone())).await;
        assert!(matches!(refusal, Err(ImportError::Invalid { .. })), "{refusal:?} for {input}");
    }
    let newer =
        to.no_tenant().import(Cursor::new(whole.replacen("\"format\":3", "\"format\":4", 1))).await;
    assert!(newer.unwrap_err().to_string().contains("upgrade eve-instr"));

    named(&to, "b").send("mine").await.unwrap();
    let refusal = to.no_tenant().import(Cursor::new(whole)).await;
    assert!(matches!(&refusal, Err(ImportError::AlreadyExists(id)) if id.as_str() == "b"));
    assert_eq!(to.sessions().await.unwrap().len(), 1);
    assert_eq!(history(&named(&to, "b")).await[1], "user: mine");
}

#[tokio::test]
async fn an_export_of_all_takes_the_tenants_documents_and_no_others() {
    let (from, to) = (Arc::<MemoryStore>::default(), Arc::<MemoryStore>::default());
    let key =
        |tenant: &str, name: &str| DocumentKey { tenant: tenant.parse().ok(), name: name.into() };
    let document = |content: &[u8]| Document {
        version: CommitKey::random(),
        owner: Some("ann".into()),
        writers: vec![Digest::of("ann")],
        updated: Timestamp(1),
        content: content.into(),
    };
    let (text, bytes) = (document(b"likes bells"), document(b"\xff\0"));
    for (key, document) in
        [(key("north", "text"), &text), (key("north", "bytes"), &bytes), (key("", "other"), &text)]
    {
        from.append(Write::Document { key, expected: None, document: document.clone() })
            .await
            .unwrap();
    }
    let tenant = |store: &Arc<MemoryStore>, id: &str| {
        Runtime::builder(Agent::builder().build().unwrap(), store.clone())
            .build()
            .tenant(id.parse().unwrap())
    };
    let mut lines = Vec::new();
    assert_eq!(tenant(&from, "north").export_all(&mut lines).await.unwrap().documents, 2);
    let lines = String::from_utf8(lines).unwrap();

    let changed = tenant(&to, "south").import(Cursor::new(lines.replace("bells", "balls"))).await;
    assert!(matches!(changed, Err(ImportError::Invalid { .. })), "{changed:?}");
    assert_eq!(tenant(&to, "south").import(Cursor::new(lines.clone())).await.unwrap().documents, 2);
    assert_eq!(to.get(&key("south", "text")).await.unwrap().as_ref(), Some(&text));
    assert_eq!(to.get(&key("south", "bytes")).await.unwrap(), Some(bytes));

    let (key, document) = (key("south", "text"), document(b"newer"));
    to.append(Write::Document { key, expected: Some(text.version), document }).await.unwrap();
    let stale = tenant(&to, "south").import(Cursor::new(lines)).await;
    assert!(matches!(stale, Err(ImportError::DocumentExists(_))), "{stale:?}");
}

/// How many rows of `table` hold `text` in `column`.
fn rows_with(path: &Path, (table, column): (&str, &str), text: &str) -> i64 {
    let sql = format!("SELECT count(*) FROM {table} WHERE instr(CAST({column} AS TEXT), ?)");
    Connection::open(path).unwrap().query_row(&sql, [text], |row| row.get(0)).unwrap()
}

#[tokio::test]
async fn only_the_builds_text_is_shared_and_it_goes_with_its_last_session() {
    const SHARED: (&str, &str) = ("texts", "content");
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("s.db");
    let open = || runtime(SqliteStore::open(&path).unwrap());
    let first = eventful(&open(), "first").await;
    first.fork("fork".parse().unwrap(), None).await.unwrap();
    let elsewhere = exported([eventful(&runtime(MemoryStore::default()), "imported").await]).await;
    open().no_tenant().import(Cursor::new(elsewhere)).await.unwrap();
    let view = first.view().await.unwrap();
    first.delete().await.unwrap();
    drop(first);

    for built in ["POLICY ", "SEED ", "TOOL "] {
        assert!((1..=2).contains(&rows_with(&path, SHARED, built)), "{built}");
        for own in [("commits", "entries"), ("checkpoints", "state")] {
            assert_eq!(rows_with(&path, own, built), 0, "{built} in {own:?}");
        }
    }
    assert_eq!(rows_with(&path, SHARED, "PRIVATE"), 0);
    for id in ["fork", "imported"] {
        assert_eq!(named(&open(), id).view().await.unwrap().prompt.system, view.prompt.system);
        assert!(named(&open(), id).past_call(1).await.is_ok());
        named(&open(), id).delete().await.unwrap();
    }
    assert_eq!(rows_with(&path, SHARED, ""), 0);
}

#[tokio::test]
async fn a_turn_on_a_fork_reads_nothing_from_before_its_checkpoint() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("s.db");
    let open = || runtime(SqliteStore::open(&path).unwrap());
    eventful(&open(), "s").await.fork("fork".parse().unwrap(), None).await.unwrap();
    Connection::open(&path).unwrap().execute("UPDATE commits SET entries = x''", []).unwrap();
    for text in ["one", "two"] {
        named(&open(), "fork").send(text).await.unwrap();
    }
    assert_eq!(history(&named(&open(), "fork")).await.len(), 6);
}
