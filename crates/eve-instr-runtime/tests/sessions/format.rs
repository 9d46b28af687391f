//! What each released format stored still opens, whole.
//!
//! `formats/N.db` was written by `write_the_fixture_of_this_format`, and `formats/N.txt` is what it
//! was read as then. Neither is ever written again.

use std::{
    collections::HashSet,
    fmt::Write,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use eve_instr_model::{
    Agent, Approval, Caller, Channel, Instruction, JsonText, MessageRole, Part, Skill, Timestamp,
    ToolOutput, Usage, Utterance,
    journal::{self, FORMAT},
};
use eve_instr_runtime::{
    Answer, Delivery, Error, FailureKind, ModelError, Outcome, Reply, Runtime, Tenant,
};
use eve_instr_store::{HistoryStore, SessionKey, SqliteStore};

use crate::support::{Model, history, lines, obey, once, spec, tool, waiting_call};

/// Each released format, with how many kinds of entry it has.
const RELEASED: [(u32, usize); 1] = [(1, 19)];

fn fixture(format: u32, extension: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join(format!("tests/sessions/formats/{format}.{extension}"))
}

fn tenant(store: Arc<SqliteStore>, memo: &'static str) -> Tenant {
    let agent = Agent::builder()
        .instruction("policy", Instruction::system("Be brief."))
        .instruction("seed", Instruction::user("A seed with \0, \"quotes\" and 🚲."))
        .on_session_start("session", async |_| Ok(Some(Instruction::system("Session text."))))
        .on_turn_start("turn", async |ctx| Ok(Some(Instruction::system(ctx.input()))))
        .dynamic("plan", async move |ctx| {
            let plan: String = ctx.memo("plan", async |_| Ok(memo.into())).await?;
            Ok((ctx.input() != "use a").then(|| Instruction::user(plan)))
        })
        .skill(Skill::new("repair", "Repairs a brake.", "Tighten the cable."))
        .tool(tool("a"))
        .tool(tool("pay").approval(|_, _| Approval::AskOnce))
        .external_tool(spec("far"));
    let model = Model::new(|prompt| {
        let usage = Some(Usage { input: 90, output: 2, cache_read: Some(60), cache_write: None });
        let mut reply = Reply { usage, ..obey(prompt) };
        reply.parts.insert(
            0,
            Part::Reasoning { block: JsonText::parse("{}").unwrap(), prompt: prompt.digest() },
        );
        Ok(reply)
    });
    let runtime = Runtime::builder(agent.build().unwrap(), store).model(model);
    runtime
        .restore_context(true)
        .clock(|| Timestamp(1_798_675_200_000))
        .build()
        .tenant("north".parse().unwrap())
}

async fn describe(tenant: &Tenant) -> String {
    let mut text = String::new();
    for id in ["first", "second"] {
        let session = tenant.session(id.parse().unwrap());
        for call in session.explain().await.unwrap() {
            let prompt = session.past_call(call.number).await.unwrap().prompt;
            let (system, cached) =
                (prompt.system.as_str(), call.usage.and_then(|usage| usage.cache_read));
            writeln!(text, "{id} {} {cached:?} {:?} {system:?}", call.number, call.failure)
                .unwrap();
            lines(&prompt).iter().for_each(|line| writeln!(text, "  {line:?}").unwrap());
        }
        writeln!(text, "{id} now {:?}", history(&session).await).unwrap();
    }
    text
}

#[tokio::test]
async fn every_released_format_opens_whole() {
    for (format, kinds_of_entry) in RELEASED {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("copy.db");
        fs::write(&path, fs::read(fixture(format, "db")).unwrap()).unwrap();
        let store = Arc::new(SqliteStore::open(&path).unwrap());
        let tenant = tenant(store.clone(), "not the stored memo");
        assert_eq!(describe(&tenant).await, fs::read_to_string(fixture(format, "txt")).unwrap());

        let key = SessionKey { tenant: "north".parse().ok(), session: "first".parse().unwrap() };
        let records = store.read(&key, 1..u64::MAX).await.unwrap();
        let entries = records
            .iter()
            .flat_map(|record| journal::decode(&record.entries, record.revision).unwrap().entries);
        let kinds: HashSet<_> = entries.map(|entry| std::mem::discriminant(&entry)).collect();
        assert_eq!(kinds.len(), kinds_of_entry, "each kind of entry is in the fixture");

        let session = tenant.session(key.session);
        let Ok(Outcome::Replied(stored)) = session.send(once("use a")).await else {
            panic!("lost")
        };
        assert!(stored.repeated);
        let (call, output) = (waiting_call(&session).await, ToolOutput::ok("far done"));
        session.resume(vec![Answer::Result { call, output }]).await.unwrap();
        session.send("use pay").await.unwrap();
        let end = [
            "tool: far done",
            "assistant: ok",
            "user: use pay",
            "calls: pay",
            "tool: pay done",
            "assistant: ok",
        ];
        assert!(history(&session).await.ends_with(&end.map(String::from)), "memo or approval lost");
    }
}

#[tokio::test]
#[ignore = "run once, when a format is released"]
async fn write_the_fixture_of_this_format() -> Result<(), Error> {
    let path = fixture(FORMAT, "db");
    assert!(!path.exists(), "the fixture of a format is never replaced");
    let tenant = tenant(Arc::new(SqliteStore::open(&path)?), "Plan: gold.");
    let session = tenant.session("first".parse().unwrap());
    let caller = Caller::new("c-17").with("orders", serde_json::json!([1, { "total": 0.1 }]));
    let channel =
        Channel { kind: Some("mail".into()), metadata: [("to".into(), "help".into())].into() };
    let said = Utterance { role: MessageRole::Assistant, text: "Imported.".into() };
    session
        .send(Delivery::new("hello").caller(caller.clone()).channel(channel).imported([said]))
        .await?;

    let fails_after_tools = Model::new(|prompt| match obey(prompt) {
        reply if reply == Reply::text("ok") => Err(ModelError::new(FailureKind::Other, "down")),
        calls => Ok(calls),
    });
    session.clone().with_model(fails_after_tools).send(once("use a")).await.unwrap_err();
    session.clone().with_model(Model::obedient()).send(once("use a")).await?;
    session.send("use pay").await?;
    session
        .resume(vec![Answer::Approve { call: waiting_call(&session).await, by: caller }])
        .await?;
    session.compact().await?;
    let overflows = Model::new(|_| Err(ModelError::overflow("too long", None)));
    session.clone().with_model(overflows).send("long ".repeat(200)).await.unwrap_err();
    session.clear().await?;
    session.send("use far").await?;

    let successor = Delivery::new("again").predecessor(session.id().clone());
    tenant.session("second".parse().unwrap()).send(successor).await?;
    fs::write(fixture(FORMAT, "txt"), describe(&tenant).await).unwrap();
    Ok(())
}
