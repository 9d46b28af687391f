//! Each session has an engine of its own, from a bounded pool.

use std::{sync::Arc, time::Duration};

use eve_instr_loader::{Limits, StandIn};
use tokio::{sync::mpsc, time::timeout};

use crate::{
    chat::{Chat, dynamic, finish},
    support::Project,
};

/// Shows how many turns this engine has seen, by a module's variable and by a global.
fn counting() -> Project {
    let resolver =
        dynamic("() => ({ content: `${count()} ${globalThis.n = (globalThis.n ?? 0) + 1}` })");
    Project::new(&[
        ("instructions.ts", &format!("import {{ count }} from './count.ts'; {resolver}")),
        ("count.ts", "let n = 0; export const count = () => ++n"),
    ])
}

#[tokio::test]
async fn module_state_stays_in_its_session_while_there_is_room() {
    let cases = [
        ("room for all", Limits::default(), [1, 1, 2, 1, 3, 2]),
        (
            "the longest idle goes",
            Limits { idle_engines: 2, ..Limits::default() },
            [1, 1, 2, 1, 3, 1],
        ),
        ("none is kept", Limits { idle_engines: 0, ..Limits::default() }, [1; 6]),
        ("idle engines count too", Limits { engines: 1, ..Limits::default() }, [1; 6]),
    ];
    let project = counting();
    for (case, limits, counts) in cases {
        let chat = Chat::new(&project.loader().limits(limits));
        let mut shown = Vec::new();
        for session in ["a", "b", "a", "c", "a", "b"] {
            shown.push(chat.system(session, "Hi.").await);
        }
        assert_eq!(shown, counts.map(|count| format!("{count} {count}")), "{case}");
    }
}

#[tokio::test]
async fn tenants_and_previews_share_no_engine_with_a_session_of_the_same_id() {
    let project = counting();
    let chat = Chat::new(&project.loader());
    chat.system("s", "Hi.").await;
    let id = || "s".parse().unwrap();
    let tenant = chat.0.tenant("acme".parse().unwrap()).session(id());
    assert_eq!(finish(tenant.begin("Hi.").await.unwrap()).await.system.as_str(), "1 1");
    assert_eq!(chat.0.session(id()).preview("Hi.").await.unwrap().prompt.system.as_str(), "1 1");
    assert_eq!(chat.system("s", "Hi.").await, "2 2");
}

#[tokio::test]
async fn a_full_pool_queues_and_the_wait_counts_against_no_deadline() {
    let project = counting();
    let loader = project.loader().limits(Limits { engines: 2, ..Limits::default() });
    let deadline = Duration::from_secs(1);
    let agent = loader.load().unwrap().agent().unwrap();
    let chat = Chat::with(agent, |runtime| runtime.resolver_timeout(deadline));
    let first = chat.begin("a", "Hi.").await.unwrap();
    let _second = chat.begin("b", "Hi.").await.unwrap();

    let mut third = Box::pin(chat.system("c", "Hi."));
    assert!(timeout(deadline * 3 / 2, &mut third).await.is_err());
    finish(first).await;
    assert_eq!(third.await, "1 1");
}

#[tokio::test(flavor = "multi_thread")]
async fn many_sessions_get_through_a_small_pool() {
    let source = dynamic("(ctx) => ({ content: (globalThis.owner ??= ctx.session.id) })");
    let project = Project::new(&[("instructions.ts", &source)]);
    let chat = Chat::new(&project.loader().limits(Limits { engines: 3, ..Limits::default() }));
    let mut sessions = tokio::task::JoinSet::new();
    for session in (0..30).map(|number| number.to_string()) {
        let chat = chat.clone();
        sessions.spawn(async move {
            for _ in 0..3 {
                assert_eq!(chat.system(&session, "Hi.").await, session);
            }
        });
    }
    sessions.join_all().await;
}

#[tokio::test]
async fn a_cancelled_turn_stops_its_engine_whatever_that_is_doing() {
    for rest in
        ["for (;;) {}", "for (;;) await null", "await new Promise(() => setInterval(() => {}, 1))"]
    {
        let resolver = dynamic(&format!("async () => {{ await started(); {rest} }}"));
        let source = format!("import {{ started }} from 'probe'; {resolver}");
        let project = Project::new(&[("instructions.ts", &source)]);
        // An engine holds its stand-ins, so this channel closes only when the last has gone.
        let (sender, mut probe) = mpsc::unbounded_channel();
        let sender = Arc::new(sender);
        let started = StandIn::new().function("started", async move |()| Ok(sender.send(())?));
        let limits = Limits { busy_time: Duration::MAX, ..Limits::default() };
        let chat = Chat::new(&project.loader().limits(limits).stand_in("probe", started));
        tokio::select! {
            shown = chat.system("s", "Hi.") => panic!("{rest}: {shown}"),
            _ = probe.recv() => {}
        }
        drop(chat);
        assert_eq!(timeout(Duration::from_secs(30), probe.recv()).await, Ok(None), "{rest}");
    }
}

#[tokio::test]
async fn a_module_that_failed_to_load_is_tried_again() {
    let resolver = dynamic("() => ({ content })");
    let source =
        format!("const content = require('node:fs').readFileSync('text', 'utf8'); {resolver}");
    let project = Project::new(&[("instructions.ts", &source), ("text", "First.")]);
    let chat = Chat::new(&project.loader());
    std::fs::remove_file(project.path("text")).unwrap();
    let failure =
        "instructions.ts failed: instructions.ts:1: ENOENT: no such file or directory, open 'text'";
    assert_eq!(chat.system("s", "Hi.").await, failure);
    project.write("text", "Second.");
    assert_eq!(chat.system("s", "Hi.").await, "Second.");
}

#[tokio::test]
async fn a_rejection_that_nobody_awaits_fails_no_turn() {
    let source = dynamic("() => (Promise.reject(new Error('stray')), { content: 'Fine.' })");
    let project = Project::new(&[("instructions.ts", &source)]);
    let chat = Chat::new(&project.loader());
    assert_eq!([chat.system("s", "Hi.").await, chat.system("s", "Hi.").await], ["Fine."; 2]);
}

#[tokio::test]
async fn a_reused_engine_stays_with_its_tenant() {
    let resolver = dynamic("() => ({ content: `${++count}` })");
    let project = Project::new(&[("instructions.ts", &format!("let count = 0; {resolver}"))]);
    let chat = Chat::new(&project.loader().reuse_engines(true));
    let mut counts = Vec::new();
    for (tenant, session) in [("a", "1"), ("a", "2"), ("b", "1"), ("a", "3"), ("b", "2")] {
        let session = chat.0.tenant(tenant.parse().unwrap()).session(session.parse().unwrap());
        counts.push(finish(session.begin("Hi.").await.unwrap()).await.system.as_str().to_owned());
    }
    assert_eq!(counts, ["1", "2", "1", "3", "2"]);
    assert_eq!(chat.system("no-tenant", "Hi.").await, "1");
}

#[tokio::test]
async fn code_left_in_a_reused_engine_has_none_of_the_next_sessions_rights() {
    let resolver = dynamic(
        "async (ctx) => {
          if (ctx.session.id === 'second') return { content: await (globalThis.wake(), left) };
          globalThis.left = new Promise((done) => (globalThis.wake = done))
            .then(() => sessions.attach('second').stream().next())
            .then(() => 'read', (error) => error.message);
        }",
    );
    let source = format!("import {{ sessions }} from 'eve/server'; {resolver}");
    let project = Project::new(&[("instructions.ts", &source)]);
    let chat = Chat::new(&project.loader().reuse_engines(true));
    chat.system("first", "Hi.").await;
    let refusal = "sessions can be read only while a dynamic definition or a tool runs";
    assert_eq!(chat.system("second", "Hi.").await, refusal);
}

#[tokio::test]
async fn a_timer_left_in_a_reused_engine_cannot_reach_the_next_sessions_state() {
    let resolver = dynamic(
        "async (ctx) => {
          if (ctx.session.id === 'first') {
            const timer = setInterval(() => {
              if (!globalThis.wake) return;
              clearInterval(timer);
              try { owner.update(() => 'first') } catch {}
              wake();
            }, 1);
          } else await new Promise((done) => (globalThis.wake = done));
          return { content: owner.get() };
        }",
    );
    let state = "import { defineState } from 'eve/context'; const owner = defineState('owner', () => 'nobody');";
    let project = Project::new(&[("instructions.ts", &format!("{state} {resolver}"))]);
    let chat = Chat::new(&project.loader().reuse_engines(true));
    assert_eq!(
        [chat.system("first", "Hi.").await, chat.system("second", "Hi.").await],
        ["nobody"; 2]
    );
}
