//! Finding sessions, and pruning them.

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
    time::Duration,
};

use eve_instr_model::{Agent, Approval, Caller, MessageRole, Timestamp, Utterance};
use eve_instr_runtime::{Delivery, Prune, Reply, Runtime, SessionQuery, SessionStatus};
use eve_instr_store::{
    CommitKey, Document, DocumentKey, DocumentStore, HistoryStore, ListedTenant, MemoryStore,
    SessionKey, Write,
};

use crate::support::{Model, history, in_memory, model_step, tool};

const DAY: Duration = Duration::from_secs(86_400);

struct Shop {
    runtime: Runtime,
    store: Arc<MemoryStore>,
    day: Arc<AtomicI64>,
}

impl Shop {
    fn new() -> Self {
        let agent = Agent::builder().tool(tool("pay").approval(|_, _| Approval::Ask));
        let (store, day) = (Arc::<MemoryStore>::default(), Arc::<AtomicI64>::default());
        let today = day.clone();
        let runtime = Runtime::builder(agent.build().unwrap(), store.clone())
            .model(Model::obedient())
            .clock(move || Timestamp(today.load(Relaxed) * 86_400_000));
        Self { runtime: runtime.build(), store, day }
    }

    async fn send(&self, day: i64, session: &str, caller: &str, text: &str) {
        self.day.store(day, Relaxed);
        let delivery = Delivery::new(text).caller(Caller::new(caller));
        self.runtime.session(session.parse().unwrap()).send(delivery).await.unwrap();
    }

    /// The ids that `query` finds, two to a page.
    async fn find(&self, query: SessionQuery) -> String {
        let (mut next, mut ids) = (Some(query.limit(2)), Vec::new());
        while let Some(query) = next {
            let page = self.runtime.no_tenant().find_sessions(&query).await.unwrap();
            assert!(page.sessions.len() <= 2);
            ids.extend(page.sessions.iter().map(|found| found.session.to_string()));
            next = page.next.map(|cursor| query.after(cursor));
        }
        ids.join(" ")
    }

    async fn prune(&self, prune: Prune) -> (String, u64) {
        let pruned = self.runtime.no_tenant().prune(&prune).await.unwrap();
        let ids: Vec<_> = pruned.sessions.iter().map(ToString::to_string).collect();
        (ids.join(" "), pruned.documents)
    }
}

fn any() -> SessionQuery {
    SessionQuery::default()
}

#[tokio::test]
async fn sessions_are_found_by_activity_caller_age_and_text() {
    let shop = Shop::new();
    shop.send(1, "old", "ann", "  A broken\nSPOKE ").await;
    shop.send(2, "old", "bob", "And a chain").await;
    shop.runtime.session("old".parse().unwrap()).clear().await.unwrap();
    shop.send(5, "parked", "ann", "use pay").await;
    let begin = async |id: &str| shop.runtime.session(id.parse().unwrap()).begin("Hi").await;
    drop(begin("cut").await.unwrap());
    let _running = begin("running").await.unwrap();

    let cases = [
        (any(), "running cut parked old"),
        (any().statuses(SessionStatus::OPEN), "running cut parked"),
        (any().statuses([SessionStatus::Interrupted]), "cut"),
        (any().statuses([SessionStatus::Running, SessionStatus::Idle]), "running old"),
        (any().caller("ann"), "parked old"),
        (any().caller("ann").statuses([SessionStatus::Parked]), "parked"),
        (any().older_than(3 * DAY), "old"),
        (any().older_than(Duration::MAX), ""),
        (any().text("spoke"), "old"),
        (any().text("PAY"), "parked"),
        (any().text("principalId"), ""),
    ];
    for (query, expected) in cases {
        assert_eq!(shop.find(query.clone()).await, expected, "{query:?}");
    }
    let old = shop.runtime.no_tenant().find_sessions(&any()).await.unwrap().sessions.remove(3);
    assert_eq!((&*old.title, old.turns, old.caller.as_deref()), ("A broken SPOKE", 2, Some("bob")));
}

#[tokio::test]
async fn the_latest_session_is_the_last_written_when_the_clock_steps_back() {
    let shop = Shop::new();
    assert!(shop.runtime.no_tenant().latest_session().await.unwrap().is_none());
    shop.send(9, "first", "ann", "Hi").await;
    shop.send(3, "second", "ann", "Hi").await;
    assert_eq!(
        shop.runtime.no_tenant().latest_session().await.unwrap().unwrap().id().as_str(),
        "second"
    );
}

#[tokio::test]
async fn one_query_finds_the_open_turns_of_every_tenant() {
    let shop = Shop::new();
    let north = shop.runtime.tenant("north".parse().unwrap());
    north.session("theirs".parse().unwrap()).send("use pay").await.unwrap();
    shop.send(1, "ours", "ann", "use pay").await;

    let open = any().statuses(SessionStatus::OPEN);
    let found = shop.runtime.find_sessions_of_all_tenants(&open).await.unwrap().sessions;
    let tenants: Vec<_> = found.into_iter().map(|found| found.tenant).collect();
    assert_eq!(tenants, [ListedTenant::None, ListedTenant::Named("north".parse().unwrap())]);
    assert_eq!(shop.find(open).await, "ours");

    assert_eq!(north.prune(&Prune::older_than(Duration::ZERO)).await.unwrap().sessions.len(), 1);
    assert_eq!(shop.runtime.tenants(None, 9).await.unwrap(), [ListedTenant::None]);
}

#[tokio::test]
async fn pruning_by_age_spares_newer_sessions_and_running_turns() {
    let shop = Shop::new();
    shop.send(1, "idle", "ann", "Hi").await;
    shop.send(1, "parked", "ann", "use pay").await;
    let running = shop.runtime.session("running".parse().unwrap()).begin("Hi").await.unwrap();
    shop.send(1, "revived", "ann", "Hi").await;
    shop.send(40, "revived", "ann", "Again").await;

    let old = Prune::older_than(30 * DAY);
    assert_eq!(shop.prune(old.clone().dry_run()).await, ("parked idle".into(), 0));
    assert_eq!(shop.prune(old).await, ("parked idle".into(), 0));
    assert_eq!(shop.find(any()).await, "revived running");
    drop(running);

    shop.send(41, "idle", "bob", "New").await;
    let reused = shop.runtime.session("idle".parse().unwrap());
    assert_eq!(history(&reused).await, ["user: New", "assistant: ok"]);
}

#[tokio::test]
async fn pruning_by_age_spares_a_session_whose_turn_has_yet_to_commit() {
    let shop = Shop::new();
    shop.send(1, "back", "ann", "Hi").await;
    let key = SessionKey { tenant: None, session: "back".parse().unwrap() };
    let held = shop.store.lock(&key, Duration::ZERO).await.unwrap();
    assert_eq!(shop.prune(Prune::older_than(Duration::ZERO)).await.0, "");
    held.release().await;
    assert_eq!(shop.prune(Prune::older_than(Duration::ZERO)).await.0, "back");
}

#[tokio::test(start_paused = true)]
async fn pruning_a_caller_takes_a_session_that_starts_while_it_waits_for_a_turn() {
    let shop = Shop::new();
    let first = shop.runtime.session("first".parse().unwrap());
    let delivery = Delivery::new("Hi").caller(Caller::new("ann"));
    let running = model_step(first.begin(delivery).await.unwrap());
    let meanwhile = async {
        // Paused time advances only once the erasure is waiting.
        tokio::time::sleep(Duration::from_secs(1)).await;
        shop.send(1, "second", "ann", "Hi").await;
        drop(running.reply(Reply::text("ok")).await.unwrap());
    };
    let (pruned, ()) = tokio::join!(shop.prune(Prune::caller("ann")), meanwhile);
    assert_eq!(pruned.0, "first second");
    assert_eq!(shop.find(any()).await, "");
}

#[tokio::test]
async fn pruning_a_caller_takes_their_sessions_forks_and_documents() {
    let shop = Shop::new();
    for number in 0..600 {
        shop.send(1, &number.to_string(), "ann", "Hi").await;
    }
    shop.send(1, "shared", "ann", "Hi").await;
    shop.send(1, "shared", "bob", "Hi").await;
    shop.send(1, "other", "bob", "Hi").await;
    let shared = shop.runtime.session("shared".parse().unwrap());
    shared.fork("copy".parse().unwrap(), None).await.unwrap();
    let key = |name: &str| DocumentKey { tenant: None, name: name.into() };
    for owner in ["ann", "bob"] {
        let (version, updated) = (CommitKey::random(), Timestamp(0));
        let document = Document {
            version,
            owner: Some(owner.into()),
            writers: vec![],
            updated,
            content: vec![],
        };
        shop.store
            .append(Write::Document { key: key(owner), expected: None, document })
            .await
            .unwrap();
    }

    assert_eq!(shop.prune(Prune::caller("ann").and_older_than(9 * DAY)).await, (String::new(), 0));
    let would_go = shop.prune(Prune::caller("ann").dry_run()).await;
    assert_eq!((would_go.0.split(' ').count(), would_go.1), (602, 1));
    assert_eq!(shop.prune(Prune::caller("ann")).await, would_go);
    assert_eq!(shop.find(any()).await, "other");
    assert!(shop.store.get(&key("ann")).await.unwrap().is_none());
    assert!(shop.store.get(&key("bob")).await.unwrap().is_some());
}

#[tokio::test]
async fn erasing_a_caller_removes_a_fork_that_has_only_the_history_that_they_imported() {
    let runtime = in_memory(Agent::builder()).model(Model::saying("ok")).build();
    let session = runtime.session("s".parse().unwrap());
    let past = Utterance { role: MessageRole::User, text: "Before.".into() };
    session.send(Delivery::new("Hi").caller(Caller::new("ann")).imported([past])).await.unwrap();
    let fork = session.fork("f".parse().unwrap(), Some(0)).await.unwrap();
    fork.send(Delivery::new("Hi").caller(Caller::new("ben"))).await.unwrap();
    fork.fork("g".parse().unwrap(), Some(0)).await.unwrap();
    assert_eq!(
        runtime.tenant_or_none(None).prune(&Prune::caller("ann")).await.unwrap().sessions.len(),
        3
    );
}

#[test]
fn a_blank_search_is_no_condition_for_a_prune() {
    assert!(
        Prune::matching(any().text(" ")).is_none() && Prune::matching(any().told("")).is_none()
    );
    assert!(Prune::matching(any().text("a")).is_some());
}
