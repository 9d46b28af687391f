//! Code that waits: at the top of a module, for ever, and under a paused clock.

use std::time::Duration;

use eve_instr_loader::{Limits, StandIn};

use crate::{
    chat::{Chat, dynamic},
    support::{Project, outline},
};

const USES_DB: &str =
    "import { db } from '../lib/db.ts'; export default { description: 'T.', execute: () => db }";

#[tokio::test]
async fn modules_can_share_one_that_imports_a_top_level_await() {
    for waits in ["await 0", "for await (const _ of [1]);", "{ await new Promise(setImmediate) }"] {
        let project = Project::new(&[
            ("instructions.md", ""),
            ("lib/env.ts", waits),
            ("lib/pool.ts", "import './env.ts'"),
            ("lib/db.ts", "import './pool.ts'; export const db = 'ready'"),
            ("tools/a.ts", USES_DB),
            ("tools/b.ts", USES_DB),
        ]);
        let chat = Chat::new(&project.loader());
        assert_eq!(
            [chat.call("s", "a", "{}").await, chat.call("s", "b", "{}").await],
            ["ready"; 2]
        );
    }
}

#[test]
fn a_module_that_hangs_runs_once_for_all_importers_and_loads() {
    let cases = [
        ("tools", "await new Promise(() => {}); export const db = 1"),
        ("instructions", "for (;;); export const db = 1"),
        ("tools", "for (;;); exports.db = 1"),
    ];
    for (folder, hang) in cases {
        let db = format!("require('node:fs').appendFileSync('runs', '.'); {hang}");
        let project = Project::new(&[("agent/instructions.md", ""), ("agent/lib/db.ts", &db)]);
        for name in ["a", "b"] {
            project.write(&format!("agent/{folder}/{name}.ts"), USES_DB);
        }
        let [busy_time, module_deadline] = [400, 3000].map(Duration::from_millis);
        let limits = Limits { busy_time, module_deadline, ..Limits::default() };
        let loader = project.loader().limits(limits).allow_broken(true);
        let runs = || std::fs::read_to_string(project.path("runs")).unwrap();

        let first = outline(loader.load());
        assert!(
            first.len() == 2 && first.iter().all(|line| line.contains("agent/lib/db.ts")),
            "{first:?}"
        );
        assert_eq!((outline(loader.load()), &*runs()), (first, "."));
        outline(loader.build());
        assert_eq!(runs(), "..");
    }
}

#[tokio::test(start_paused = true)]
async fn a_paused_clock_lets_code_run_and_still_ends_what_hangs() {
    let resolver = dynamic("async () => ({ content: await require('db').plan() })");
    let project = Project::new(&[
        ("instructions.ts", &resolver),
        ("tools/t.ts", "export default { description: 'T.', execute: () => 'ran' }"),
        (
            "tools/hangs.ts",
            "export default { description: 'T.', execute: () => new Promise(() => {}) }",
        ),
    ]);
    let db = StandIn::new().function("plan", async |(): ()| {
        tokio::time::sleep(Duration::from_millis(20)).await;
        Ok("gold")
    });
    let agent = project.loader().stand_in("db", db).load().unwrap().agent().unwrap();
    let chat = Chat::with(agent.clone(), |runtime| runtime);
    assert_eq!(chat.system("s", "Hi.").await, "gold");
    assert_eq!(chat.call("s", "t", "{}").await, "ran");

    let hasty = Chat::with(agent, |runtime| runtime.tool_timeout(Duration::from_millis(50)));
    assert!(hasty.call("s", "hangs", "{}").await.starts_with("error: "));
}

#[tokio::test]
async fn a_late_tool_gets_to_tidy_up() {
    let tool = "import { appendFileSync as log } from 'node:fs';
        import { setTimeout as sleep } from 'node:timers/promises';
        export default { description: 'T.', async execute(_, { abortSignal: signal }) {
          signal.addEventListener('abort', () => log('steps', 'listener '));
          try { await sleep(60_000, 0, { signal }) } finally { log('steps', 'finally') }
        } }";
    let project = Project::new(&[("instructions.md", ""), ("tools/t.ts", tool)]);
    let agent = project.loader().load().unwrap().agent().unwrap();
    let chat = Chat::with(agent, |runtime| runtime.tool_timeout(Duration::from_millis(200)));
    assert!(chat.call("s", "t", "{}").await.starts_with("error: "));
    assert_eq!(std::fs::read_to_string(project.path("steps")).unwrap(), "listener finally");
}
