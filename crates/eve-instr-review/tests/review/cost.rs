//! Bills of sessions whose model states its counts.

use std::sync::{
    Arc,
    atomic::{AtomicI64, Ordering},
};

use eve_instr_model::{
    Agent, AgentBuilder, Caller, FailureKind, Instruction, ModelError, Part, Skill, Timestamp,
    ToolCall, Usage,
};
use eve_instr_review::{Bill, CostBy, Ledger, PricedTokens, bill_page};
use eve_instr_runtime::{
    Delivery, Reply, Runtime, Session,
    providers::{Prices, Scripted},
};
use eve_instr_store::MemoryStore;

/// A millionth of a dollar buys a cached token, and a tenth of a plain one.
const PRICES: &str = "[priced]\ninput = 10\ncache_read = 1\ncache_write = 20\noutput = 100";
const HOURS_12: i64 = 12 * 3_600_000;

pub(crate) fn usage(input: u64, cache_read: u64, cache_write: u64, output: u64) -> Usage {
    Usage { input, output, cache_read: Some(cache_read), cache_write: Some(cache_write) }
}

pub(crate) fn counted(usage: Usage) -> Reply {
    Reply { usage: Some(usage), ..Reply::text("Done.") }
}

fn model(counts: &[Usage]) -> Scripted {
    let model = Scripted::new().with_id("priced");
    counts.iter().fold(model, |model, usage| model.reply(counted(*usage)))
}

fn policy() -> AgentBuilder {
    Agent::builder().instruction("policy.md", Instruction::system("word ".repeat(800)))
}

fn with_clock(agent: AgentBuilder, name: &str) -> AgentBuilder {
    agent.on_turn_start(name, async |ctx| Ok(Some(Instruction::system(ctx.input()))))
}

fn runtime(agent: AgentBuilder, model: Scripted) -> Runtime {
    let builder = Runtime::builder(agent.build().unwrap(), Arc::new(MemoryStore::default()));
    builder.model(Arc::new(model)).build()
}

async fn talk(runtime: &Runtime, inputs: &[&str]) -> Session {
    let session = runtime.session("s".parse().unwrap());
    for input in inputs {
        session.send(*input).await.unwrap();
    }
    session
}

/// The bill, once it is seen that each of its tables adds up.
pub(crate) async fn bill_of(sessions: &[&Session]) -> Bill {
    let ledger = Ledger::new(Prices::from_toml(PRICES).unwrap(), &CostBy::ALL);
    for session in sessions {
        ledger.add(session).await.unwrap();
    }
    let bill = ledger.finish();
    for table in &bill.tables {
        let mut sum = PricedTokens::default();
        table.rows.iter().for_each(|row| sum += row.amount);
        assert_eq!(figures(sum), figures(bill.total), "{table:#?}");
    }
    bill
}

/// Tokens in, read, written and out, and millionths of a dollar.
type Figures = ([u64; 4], Option<u64>);

/// Reads the counts from the JSON, which must have all four even if a provider reported fewer.
fn figures(amount: PricedTokens) -> Figures {
    let json = serde_json::json!(amount);
    let counts = ["input", "cache_read", "cache_write", "output"].map(|key| json[key].as_u64());
    (counts.map(Option::unwrap), amount.usd.map(|usd| (usd * 1e6).round() as u64))
}

fn rows(bill: &Bill, by: CostBy) -> Vec<(String, Figures)> {
    let table = bill.tables.iter().find(|table| table.by == by).unwrap();
    table.rows.iter().map(|row| (row.label(), figures(row.amount))).collect()
}

fn labels(bill: &Bill, by: CostBy) -> Vec<String> {
    rows(bill, by).into_iter().map(|(label, _)| label).collect()
}

fn row(bill: &Bill, by: CostBy, label: &str) -> Figures {
    rows(bill, by).into_iter().find(|row| row.0 == label).expect(label).1
}

#[tokio::test]
async fn summaries_failures_and_retries_count_and_a_forks_copies_count_once() {
    let mut failure = ModelError::new(FailureKind::Unavailable, "down");
    failure.usage = Some(usage(200, 0, 0, 2));
    let retried = Reply { retry_usage: Some(usage(4000, 0, 0, 0)), ..counted(usage(30, 0, 0, 3)) };
    let model = model(&[usage(1000, 100, 10, 1)]).fail(failure).reply(retried);
    let model = model.reply(counted(usage(50_000, 0, 0, 5))).text("Uncounted.");
    let session = talk(&runtime(policy(), model), &["One."]).await;
    session.send("Two.").await.unwrap_err();
    session.send("word ".repeat(300)).await.unwrap();
    session.compact().await.unwrap().unwrap();
    let fork = session.fork("fork".parse().unwrap(), None).await.unwrap();
    fork.send("Four.").await.unwrap();

    let mut bill = bill_of(&[&session, &fork]).await;
    let usd = 55_120 * 10 + 100 + 10 * 20 + 11 * 100;
    assert_eq!(figures(bill.total), ([55_230, 100, 10, 11], Some(usd)));
    assert_eq!(
        (bill.sessions, bill.total.calls, bill.caveats.copied, bill.caveats.uncounted),
        (2, 5, 4, 1)
    );
    assert_eq!(row(&bill, CostBy::Source, "calls for a summary").0, [50_000, 0, 0, 5]);
    let notes = bill.notes().join(" ");
    for said in ["no count for 1 call", "copied 4 calls", "by source are estimates"] {
        assert!(notes.contains(said), "{notes}");
    }
    bill.incomplete = 1;
    assert!(bill_page(&bill).contains(r#""sessions":3"#));
}

#[tokio::test]
async fn the_start_of_a_prompt_gets_the_cached_tokens_and_a_skill_has_its_own_row() {
    let arguments = r#"{"name":"repair"}"#.into();
    let call = ToolCall { id: "1".into(), name: "eve__skill".into(), arguments };
    let load = Reply { parts: vec![Part::ToolCall(call)], ..Reply::default() };
    let model = model(&[]).reply(load).reply(counted(usage(10_000, 4000, 0, 7)));
    let agent = policy().skill(Skill::new("repair", "Repairs.", "word ".repeat(800)));
    let bill = bill_of(&[&talk(&runtime(agent, model), &["Hi."]).await]).await;

    let [policy, skill] = ["policy.md", "skill repair"].map(|it| row(&bill, CostBy::Source, it).0);
    assert!(policy[0].abs_diff(skill[0]) < 100 && policy[0] > 4000, "{policy:?} {skill:?}");
    assert!(policy[1] > 3000 && skill[1] == 0, "{policy:?} {skill:?}");
    assert_eq!(row(&bill, CostBy::Source, "output"), ([0, 0, 0, 7], Some(700)));
    assert_eq!(labels(&bill, CostBy::Source)[0], "skill repair");
}

#[tokio::test]
async fn a_cause_has_the_tokens_that_were_read_again_and_the_worst_file_is_named() {
    let counts = [usage(1000, 0, 1000, 0), usage(1500, 400, 1100, 0), usage(2000, 400, 0, 0)];
    let runtime = runtime(with_clock(policy(), "clock.ts"), model(&counts));
    let bill = bill_of(&[&talk(&runtime, &["9:00", "9:01", "9:02"]).await]).await;

    // The second call writes 600 tokens again, and the third takes 1,100 as plain input.
    assert_eq!(row(&bill, CostBy::Cause, "clock.ts"), ([1700, 0, 600, 0], Some(23_000)));
    let saving = bill.saving.unwrap();
    assert_eq!((&saving.files[..], saving.calls), (&["clock.ts".to_owned()][..], 2));
    assert_eq!((saving.tokens, saving.usd), (1700, Some(0.0213)));
}

#[tokio::test]
async fn no_saving_is_claimed_that_another_cause_would_prevent() {
    let counts = [usage(1000, 0, 0, 0); 2];
    let two_clocks = runtime(with_clock(with_clock(policy(), "a.ts"), "b.ts"), model(&counts));
    let bill = bill_of(&[&talk(&two_clocks, &["9:00", "9:01"]).await]).await;
    assert_eq!(labels(&bill, CostBy::Cause), ["a.ts + b.ts", "no break"]);
    assert_eq!(bill.saving.unwrap().files, ["a.ts", "b.ts"]);

    let cleared = runtime(with_clock(policy(), "a.ts"), model(&counts));
    let session = talk(&cleared, &["9:00"]).await;
    session.clear().await.unwrap();
    // The input is in the system text and in history, so each of the three is a third of the prompt.
    session.send("word ".repeat(800)).await.unwrap();
    let saving = bill_of(&[&session]).await.saving.unwrap();
    assert!((600..700).contains(&saving.tokens), "{saving:?}");

    let steady = talk(&runtime(policy(), model(&counts)), &["One.", "Two."]).await;
    assert_eq!(bill_of(&[&steady]).await.saving, None);
}

#[tokio::test]
async fn a_clear_is_not_blamed_for_system_text_that_the_provider_did_not_cache() {
    let counts = [usage(1000, 0, 0, 0); 2];
    let session = talk(&runtime(policy(), model(&counts)), &["word ".repeat(800).as_str()]).await;
    session.clear().await.unwrap();
    session.send("text ".repeat(800)).await.unwrap();
    let ([again, ..], _) = row(&bill_of(&[&session]).await, CostBy::Cause, "clear");
    assert!((480..520).contains(&again), "{again}");
}

#[tokio::test]
async fn each_call_has_its_own_deployment_caller_and_day() {
    let time = Arc::new(AtomicI64::new(0));
    let clock = time.clone();
    let runtime = Runtime::builder(policy().build().unwrap(), Arc::new(MemoryStore::default()))
        .model(Arc::new(model(&[1, 20, 300].map(|input| usage(input, 0, 0, 0)))))
        .clock(move || Timestamp(clock.load(Ordering::Relaxed)))
        .build();
    let [north, south] = ["north", "south"]
        .map(|tenant| runtime.tenant(tenant.parse().unwrap()).session("s".parse().unwrap()));
    for (session, caller) in [(&north, "ana"), (&north, "bo"), (&south, "ana")] {
        session.send(Delivery::new("Hi.").caller(Caller::new(caller))).await.unwrap();
        time.fetch_add(HOURS_12, Ordering::Relaxed);
        runtime.deploy(policy().version("2").build().unwrap());
    }

    let bill = bill_of(&[&south, &north]).await;
    let inputs = |by| Vec::from_iter(rows(&bill, by).into_iter().map(|(_, (tokens, _))| tokens[0]));
    assert_eq!(inputs(CostBy::Deployment), [1, 320]);
    assert_eq!(inputs(CostBy::Day), [21, 300]);
    assert_eq!(labels(&bill, CostBy::Day), ["1970-01-01", "1970-01-02"]);
    assert_eq!(labels(&bill, CostBy::Caller), ["south/ana", "north/bo", "north/ana"]);
    assert_eq!(labels(&bill, CostBy::Tenant), ["south", "north"]);
}

#[tokio::test]
async fn a_model_with_no_price_is_named_and_is_not_free() {
    let session = talk(&runtime(policy(), model(&[usage(100, 0, 0, 0)])), &["Hi."]).await;
    let other = model(&[usage(900, 0, 0, 5)]).with_id("mine");
    session.clone().with_model(Arc::new(other)).send("Hi.").await.unwrap();
    let uncounted = Scripted::new().with_id("uncounted").reply(Reply::text("Done."));
    session.clone().with_model(Arc::new(uncounted)).send("Hi.").await.unwrap();

    let bill = bill_of(&[&session]).await;
    assert_eq!(bill.caveats.unpriced, ["mine".to_owned()].into());
    assert_eq!(row(&bill, CostBy::Model, "mine"), ([900, 0, 0, 5], None));
    assert_eq!((bill.total.price().unwrap(), bill.total.unpriced_tokens), ("$0.0010+".into(), 905));
}

#[tokio::test]
async fn rows_add_up_whatever_the_provider_counts() {
    let mut random = fastrand::Rng::with_seed(26);
    let mut count = || random.u64(..1_000_000) >> random.u32(..20);
    let counts =
        Vec::from_iter((0..60).map(|_| usage(count() % 20_000, count(), count(), count())));
    let session = talk(&runtime(with_clock(policy(), "a.ts"), model(&counts)), &[]).await;
    let session = session.with_context_window(100_000_000);
    for turn in 0..counts.len() {
        session.send(format!("{}", turn / 2)).await.unwrap();
        if turn % 7 == 6 {
            session.clear().await.unwrap();
        }
    }
    let output: u64 = counts.iter().map(|usage| usage.output).sum();
    assert_eq!(bill_of(&[&session]).await.total.usage.output, output);
}
