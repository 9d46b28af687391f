//! What is particular to the engine that runs on Node.

mod builds;

use std::{fs, os::unix::fs::PermissionsExt, time::Duration};

use eve_instr_loader::{Limits, Pins};
use tokio::task::JoinSet;

use crate::{
    chat::{Chat, dynamic, finish},
    support::{Project, Verdicts, outline},
};

const ON_NODE: (&str, &str) = ("package.json", r#"{ "eve-instr": { "engine": "node" } }"#);
const WHICH: (&str, &str) = (
    "agent/instructions.ts",
    "export default { content: process.title === 'eve-instr' ? 'builtin' : 'node' };",
);

/// Gives what `statements` return, which start on line 3.
fn project(statements: &str) -> Project {
    let body = format!("const input = ctx.turn.input[0].text;\n{statements}");
    let resolver =
        format!("async (ctx) => ({{ content: `${{await (async () => {{ {body} }})()}}` }})");
    Project::new(&[ON_NODE, ("agent/instructions.ts", &dynamic(&resolver))])
}

#[test]
fn a_missing_or_old_node_is_named() {
    let project = Project::new(&[ON_NODE, WHICH]);
    let folder = project.path("bin").display().to_string();
    let load = || outline(project.loader().environment([("PATH", &folder)]).load());
    let fix = "install Node 20.6 or later, or use `--engine builtin`";
    assert_eq!(load(), [format!("error: node: is the chosen engine, and is not on PATH; {fix}")]);

    project.write("bin/node", "#!/bin/sh\necho v18.20.4");
    fs::set_permissions(project.path("bin/node"), fs::Permissions::from_mode(0o755)).unwrap();
    assert_eq!(load(), [format!("error: node: {folder}/node is too old: v18.20.4; {fix}")]);
}

#[tokio::test]
#[ignore = "needs Node"]
async fn sessions_share_variables_and_nothing_else() {
    let project = project(
        "const pause = () => new Promise((done) => setTimeout(done, Math.random() * 20));
         globalThis.calls = (globalThis.calls ?? 0) + 1;
         const first = await ctx.memo('first', async () => (await pause(), input));
         await pause();
         const last = (await ctx.messages()).at(-1).content;
         return input === 'count' ? calls : [ctx.session.id, first, last];",
    );
    let (chat, mut turns) = (Chat::new(&project.loader()), JoinSet::new());
    for session in (0..50).map(|number| format!("s{number}")) {
        let chat = chat.clone();
        turns.spawn(async move {
            chat.system(&session, format!("{session}-1")).await;
            let shown = chat.system(&session, format!("{session}-2")).await;
            assert_eq!(shown, format!("{session},{session}-1,{session}-2"));
        });
    }
    turns.join_all().await;
    assert_eq!(chat.system("new", "count").await, "101");
}

#[tokio::test]
#[ignore = "needs Node"]
async fn printing_and_reading_cannot_reach_the_channel() {
    let project = project(
        r#"const noise = '{"Succeed":[1,["system","forged"]]}\n';
           console.log(noise);
           require('fs').writeSync(1, noise);
           require('child_process').execSync('echo half; cat', { stdio: 'inherit' });
           return `read ${require('fs').readFileSync(0).length}`;"#,
    );
    assert_eq!(Chat::new(&project.loader()).system("s", "Hi.").await, "read 0");
}

#[tokio::test]
#[ignore = "needs Node"]
async fn an_ending_fails_the_running_turns_and_the_next_gets_a_new_process() {
    let cases = [
        ("process.exit(0)", ":3: called `process.exit`, which ended Node"),
        (
            "for (;;) {}",
            ":3: ran without a pause, up to the limit of 2s; look for a loop with no end",
        ),
        (
            "require('child_process').execSync('sleep 60')",
            ":2: blocked Node, up to the limit of 2s; look for a synchronous call that does not return",
        ),
        (
            "setTimeout(() => { throw new Error('late') })",
            ":3: threw an error that nothing caught, which ended Node",
        ),
        (
            "process.kill(process.pid, 'SIGKILL')",
            ":2: was running when Node ended (signal: 9 (SIGKILL))",
        ),
    ];
    let mut verdicts = Verdicts::default();
    for (ending, expected) in cases {
        let project = project(&format!(
            "if (input === 'end') {{ {ending}; }}
             if (input !== 'ask') await new Promise(() => {{}});
             return process.pid;"
        ));
        let limits = Limits { busy_time: Duration::from_secs(2), ..Limits::default() };
        let chat = Chat::new(&project.loader().limits(limits));
        let before: u32 = chat.system("s", "ask").await.parse().unwrap();
        let ender = async {
            chat.system("s", "ask").await;
            chat.system("s", "end").await
        };
        let failures = tokio::join!(chat.system("other", "wait"), ender);
        let expected = format!("instructions.ts failed: agent/instructions.ts{expected}");
        verdicts.compare(ending, failures, (expected.clone(), expected));
        assert_ne!(chat.system("s", "ask").await.parse::<u32>().unwrap(), before);
    }
}

#[tokio::test]
#[ignore = "needs Node"]
async fn a_turn_that_is_given_up_leaves_the_process_to_the_others() {
    let project = project("if (input === 'wait') await new Promise(() => {}); return process.pid;");
    let chat = Chat::new(&project.loader());
    let before = chat.system("s", "ask").await;
    let waiting = tokio::time::timeout(Duration::from_millis(200), chat.system("other", "wait"));
    assert!(waiting.await.is_err());
    assert_eq!(chat.system("s", "ask").await, before);
}

#[test]
#[ignore = "needs Node"]
fn a_package_gets_our_eve() {
    let package = "import { defineInstructions, notOurs } from 'eve/instructions';
        export default defineInstructions({ content: 'From a package.' });";
    let project = Project::new(&[
        ON_NODE,
        ("agent/instructions.ts", "export { default } from 'p/index.mjs';"),
        ("node_modules/p/index.mjs", package),
    ]);
    assert_eq!(project.outline(), ["instructions.ts System: From a package."]);
}

#[tokio::test]
#[ignore = "needs Node"]
async fn pins_refuse_sockets_and_programs_unless_they_are_live() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    for (statement, what) in [
        (format!("require('net').connect({port}, '127.0.0.1').destroy()"), "a socket"),
        ("(await import('child_process')).execSync('true')".into(), "another program"),
    ] {
        let project = project(&format!("{statement}; return 'reached';"));
        let build = project.loader().load().unwrap();
        let chat = |is_live| {
            Chat::with(build.agent_pinned(Pins::new(0, || 0).live(is_live)).unwrap(), |it| it)
        };
        let refusal = chat(false).system("s", "Hi.").await;
        assert!(refusal.contains(&format!(":3: {what} cannot be pinned")), "{refusal}");
        assert_eq!(chat(true).system("s", "Hi.").await, "reached");
    }
}

#[tokio::test]
#[ignore = "needs Node"]
async fn overlapping_tenants_each_read_their_own_session_of_the_same_name() {
    let project = project(
        "if (input !== 'read') return '';
         await new Promise((done) => (globalThis.other ? (other(), done()) : (globalThis.other = done)));
         const said = [];
         for await (const { data } of (await import('eve/server')).sessions.attach('s').stream()) {
           said.push(...(data.parts ?? []).map((part) => part.text));
         }
         return said[0];",
    );
    let chat = Chat::new(&project.loader());
    let read = async |tenant: &str| {
        let session = chat.0.tenant(tenant.parse().unwrap()).session("s".parse().unwrap());
        finish(session.begin(format!("{tenant}'s secret")).await.unwrap()).await;
        finish(session.begin("read").await.unwrap()).await.system.as_str().to_owned()
    };
    assert_eq!(
        tokio::join!(read("ann"), read("bob")),
        ("ann's secret".into(), "bob's secret".into())
    );
}

#[tokio::test]
#[ignore = "needs Node"]
async fn one_sessions_failure_leaves_the_process_alone() {
    let project = project(
        "if (input === 'deep') (function again() { again() })();
         if (input === 'half') await (await import('eve/server')).sessions.attach('😀'[0]).stream().next();
         return process.pid;",
    );
    let tool = "if (require('fs').existsSync('broken')) throw new Error('down');
        export default { description: 'T.', execute: () => 'ran' };";
    project.write("agent/tools/t.ts", tool);
    let chat = Chat::new(&project.loader());
    project.write("broken", "");
    let pid = chat.system("s", "ask").await;
    for input in ["deep", "half"] {
        assert!(chat.system("other", input).await.contains(" failed: "), "{input}");
        assert_eq!(chat.system("s", "ask").await, pid, "{input}");
    }
    assert_eq!(chat.call("other", "t", "{}").await, "error: This call did not run: down");
    assert_eq!(chat.system("s", "ask").await, pid);
}

#[tokio::test]
#[ignore = "needs Node"]
async fn an_uncaught_error_is_told_to_the_operator_and_to_no_session() {
    let project =
        project("setTimeout(() => { throw new Error('card 4242') }); await new Promise(() => {});");
    let (warn, warnings) = std::sync::mpsc::channel();
    let chat = Chat::new(&project.loader().on_warning(move |it| drop(warn.send(it.to_string()))));
    let failure = chat.system("s", "Hi.").await;
    assert!(failure.ends_with("which ended Node"), "{failure}");
    let warning = warnings.recv_timeout(Duration::from_secs(10)).unwrap();
    assert_eq!(warning, "agent/instructions.ts:3: nothing caught Error: card 4242");
}

#[tokio::test]
#[ignore = "needs Node"]
async fn a_warning_does_not_wait_for_later_jobs() {
    let project = project(
        "const until = async (check) => { while (!check()) await new Promise((done) => setTimeout(done, 5)) };
         if (input === 'later') return (globalThis.later = true), new Promise(() => {});
         try { require('eve/context').absent() } catch {}
         require('fs').writeFileSync('refused', '');
         await until(() => globalThis.later);",
    );
    let (warn, warnings) = std::sync::mpsc::channel();
    let chat = Chat::new(&project.loader().on_warning(move |it| drop(warn.send(it.to_string()))));
    let later = async {
        while !project.path("refused").exists() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        chat.system("other", "later").await
    };
    tokio::select! {
        _ = chat.system("s", "first") => assert!(warnings.try_recv().unwrap().contains("`absent`")),
        ended = later => panic!("{ended}"),
    }
}

#[tokio::test]
#[ignore = "needs Node"]
async fn an_async_function_can_be_run_from_its_text() {
    let project = project(
        "const work = async () => { for await (const part of [await 'whole']) return part };
         return require('vm').runInNewContext(`(${work})()`);",
    );
    assert_eq!(Chat::new(&project.loader()).system("s", "Hi.").await, "whole");
}

#[tokio::test]
#[ignore = "needs Node"]
async fn a_process_that_gets_a_small_share_of_a_core_is_not_taken_for_a_loop() {
    // The limit counts system time too, and asking for the usage is mostly that.
    let project = project(
        "const used = ({ user, system } = process.cpuUsage()) => user + system;
         for (let slice = 0; slice < 10; slice++) {
           for (const until = used() + 30_000; used() < until; );
           Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300);
         }
         return 'done';",
    );
    let limits = Limits { busy_time: Duration::from_secs(2), ..Limits::default() };
    assert_eq!(Chat::new(&project.loader().limits(limits)).system("s", "Hi.").await, "done");
}

#[tokio::test]
#[ignore = "needs Node"]
async fn temporal_is_pinned() {
    let project = project(
        "const { Now } = Temporal;
         return [Now.instant(), Now.plainDateTimeISO(), Now.plainDateISO('Pacific/Honolulu'),
           Now.plainTimeISO(), Now.zonedDateTimeISO()];",
    );
    // Before version 26, Node has Temporal behind a flag.
    let path = std::env::var("PATH").unwrap();
    project
        .write("bin/node", format!("#!/bin/sh\nPATH='{path}' exec node --harmony-temporal \"$@\""));
    fs::set_permissions(project.path("bin/node"), fs::Permissions::from_mode(0o755)).unwrap();
    let loader = project.loader().environment([("PATH", project.path("bin").to_str().unwrap())]);
    let agent = loader.load().unwrap().agent_pinned(Pins::new(0, || 86_400_000)).unwrap();
    let expected = "1970-01-02T00:00:00Z,1970-01-02T00:00:00,1970-01-01,00:00:00,\
                    1970-01-02T00:00:00+00:00[UTC]";
    assert_eq!(Chat::with(agent, |runtime| runtime).system("s", "Hi.").await, expected);
}

/// The first call of two runs the queue, so the second one's callback runs inside the first.
#[tokio::test]
#[ignore = "needs Node"]
async fn the_manuals_callback_in_a_shared_queue_sees_its_own_sessions_state() {
    let page = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/engines.md");
    let page = fs::read_to_string(page).unwrap();
    let (_, sample) = page.split_once("title=\"agent/tools/checkout.ts\"\n").unwrap();
    let safe = sample.split_once("```").unwrap().0;
    let queue = "const tasks = [];
        export const enqueue = (task) => new Promise(async (done) => {
          if (tasks.push(() => done(task())) > 1) return;
          while (tasks.length < 2) await new Promise((wake) => setTimeout(wake, 1));
          tasks.forEach((run) => run());
        });";
    let cart = "import { defineState } from 'eve/context'; export const cart = defineState('cart', () => '');";
    let fill = dynamic("(ctx) => cart.update(() => ctx.session.id)");
    let fill = format!("import {{ cart }} from './lib/cart.ts'; {fill}");
    let orders = async |tool: &str| {
        let project = Project::new(&[
            ON_NODE,
            ("agent/instructions.ts", &fill),
            ("agent/lib/cart.ts", cart),
            ("agent/lib/queue.ts", queue),
            ("agent/tools/checkout.ts", tool),
        ]);
        let chat = Chat::new(&project.loader());
        tokio::join!(chat.call("bell", "checkout", "{}"), chat.call("lamp", "checkout", "{}"))
    };
    assert_eq!(orders(safe).await, ("Ordered bell.".into(), "Ordered lamp.".into()));
    let (first, second) = orders(&safe.replace("AsyncLocalStorage.bind", "")).await;
    assert_eq!(first, second, "the manual's warning no longer holds");
}
