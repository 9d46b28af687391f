//! Scenarios, played on an agent in Rust.

use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use eve_instr_model::{Agent, AgentBuilder, Approval, FnTool, Instruction, ToolSpec};
use eve_instr_review::{PromptTest, SnapshotStatus, Verdict};
use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) struct Scenario {
    folder: TempDir,
}

impl Scenario {
    pub(crate) fn new(text: impl AsRef<[u8]>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("a.toml"), text).unwrap();
        Self { folder }
    }

    fn test(&self) -> PromptTest {
        PromptTest::find(self.folder.path()).unwrap().remove(0)
    }

    pub(crate) async fn update(&self, agent: AgentBuilder) -> Verdict {
        self.test().update(|_| Ok(agent.build()?)).await
    }

    async fn run(&self, agent: AgentBuilder) -> Verdict {
        self.test().run(|_| Ok(agent.build()?)).await
    }

    /// The snapshot without its opening and its blank lines.
    pub(crate) fn snapshot(&self) -> String {
        let text = fs::read_to_string(self.test().snapshot_path()).unwrap();
        text.lines().skip(1).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
    }
}

fn policy(text: &str) -> AgentBuilder {
    Agent::builder().instruction("policy.md", Instruction::system(text))
}

/// A tool that counts its runs.
fn pay(runs: &Arc<AtomicUsize>) -> FnTool<Value> {
    let (spec, runs) = (ToolSpec::new("pay", "Pays.", json!({ "type": "object" })), runs.clone());
    FnTool::new(spec, async move |_, _| {
        Ok(format!("payment {}", runs.fetch_add(1, Ordering::Relaxed)))
    })
}

#[track_caller]
fn assert_problem(verdict: &Verdict, line: u32, text: &str) {
    let [problem] = &verdict.problems[..] else { panic!("{verdict:#?}") };
    assert!(problem.message.contains(text) && problem.line == Some(line), "{problem:#?}");
    assert!(problem.file.ends_with("a.toml"), "{problem:#?}");
    assert!(!verdict.passed() && verdict.snapshot != SnapshotStatus::Written);
    assert!(!verdict.to_string().contains("no snapshot yet"), "{verdict}");
}

#[tokio::test]
async fn a_snapshot_has_what_each_call_adds() {
    let scenario = Scenario::new(
        "keep_prefix = true\nnow = 2026-03-01T09:00:00Z\n\
         [[step]]\nsend = 'One'\nreplies = [{ text = 'First' }]\n\
         [[step]]\nsend = 'Two'\nreplies = [{ status = 500 }]\nfails = true\n\
         [[step]]\ncompact = 'In short.'\n[[step]]\nrestart = true\n[[step]]\nsend = 'Three'\n\
         [[step]]\nsend = 'Four'\nsession = 'b'",
    );
    let agent = policy("Be brief.").on_session_start("clock", async |ctx| {
        Ok(Some(Instruction::user(format!("Second {}", ctx.now().0 / 1000 - 1_772_355_600))))
    });
    assert_eq!(scenario.run(agent.clone()).await.snapshot, SnapshotStatus::Missing);
    assert_eq!(scenario.update(agent.clone()).await.snapshot, SnapshotStatus::Written);
    assert_eq!(scenario.run(agent).await.snapshot, SnapshotStatus::Matches);
    let expected = "\
## Step 1, call 1
[system] policy.md
    Be brief.
[user] clock (session)
    Second 0
[user] input
    One
[reply]
    First
## Step 2, call 1
[user] input
    Two
## Step 2: failed
## Step 3: compact
## Step 4: restart
## Step 5, call 1
[history] starts anew: compaction
[user] summary
    Summary of the conversation so far:
    In short.
[user] input
    Three
[reply]
    ok
## Step 6, session b, call 1
[system] policy.md
    Be brief.
[user] clock (session)
    Second 303
[user] input
    Four
[reply]
    ok";
    assert_eq!(scenario.snapshot(), expected);
}

#[tokio::test]
async fn a_tool_runs_only_where_the_scenario_says_live() {
    let runs = Arc::default();
    let agent = policy("Be brief.").tool(pay(&runs));
    let step = |reply: &str| format!("[[step]]\nsend = 'Pay'\nreplies = [{reply}]");
    for reply in [
        "{ tool = 'pay' }",
        "{ calls = [{ tool = 'pay', result = 'paid' }, { tool = 'pay', live = true }] }",
    ] {
        assert_problem(
            &Scenario::new(step(reply)).update(agent.clone()).await,
            1,
            "`pay` is not pinned",
        );
    }
    let pinned = Scenario::new(step("{ tool = 'pay', result = { paid = true }, times = 2 }"));
    assert!(pinned.update(agent.clone()).await.passed());
    assert_eq!(pinned.snapshot().matches("[result] pay\n    {\"paid\":true}").count(), 2);
    assert_problem(&pinned.update(policy("Be brief.")).await, 1, "There is no tool `pay`");
    assert_eq!(runs.load(Ordering::Relaxed), 0);

    for live in [
        step("{ tool = 'pay', live = true }"),
        format!("live = true\n{}", step("{ tool = 'pay' }")),
    ] {
        let live = Scenario::new(live);
        assert!(live.update(agent.clone()).await.passed() && live.snapshot().contains("payment"));
    }
    assert_eq!(runs.load(Ordering::Relaxed), 2);
}

#[tokio::test]
async fn each_gate_names_the_source_that_is_to_blame_and_outlasts_an_update() {
    let scenario = Scenario::new(
        "keep_prefix = true\nmax_tokens = 100\n\
         [[step]]\nsend = 'One'\ncontains = ['30 days']\nabsent = ['secret']\n[[step]]\nsend = 'Two'",
    );
    let sound = policy("Return it in 30 days.");
    assert!(scenario.update(sound.clone()).await.passed());
    let before = scenario.snapshot();

    let large = sound.clone().instruction("large.md", Instruction::system("word ".repeat(200)));
    let leaky = sound.clone().instruction("leak.md", Instruction::user("A secret."));
    let ticking = sound
        .dynamic("clock.ts", async |ctx| Ok(Some(Instruction::system(ctx.now().0.to_string()))));
    for (agent, line, blame) in [
        (large, 7, "the largest are large.md (200)"),
        (leaky, 3, "comes from [user] leak.md"),
        (ticking, 7, "broken by clock.ts"),
        (policy("Return it in 14 days."), 3, "which the snapshot has from [system] policy.md"),
    ] {
        assert_problem(&scenario.update(agent).await, line, blame);
        assert_eq!(scenario.snapshot(), before);
    }
}

#[tokio::test]
async fn a_mistake_in_a_scenario_is_named_with_its_line() {
    for (text, line, message) in [
        ("max_tokens\u{a0}= 1", 1, "\\u{a0}"),
        ("keep_prefx = true", 1, "unknown field `keep_prefx`"),
        ("[[step]]\nsend = 'a'\nmax_tokens = 5", 3, "unknown field `max_tokens`"),
        (
            "[[step]]\nsend = 'a'\n\n[[step]]\nsend = 'b'\nclear = true",
            4,
            "step 2: a step needs exactly one",
        ),
        ("[[step]]\nsend = 'a'\nreplies = [{ result = 'x', text = 'y' }]", 1, "beside a `tool`"),
        (
            "[[step]]\nsend = 'a'\nreplies = [{ text = 'x' }, { text = 'y' }]",
            1,
            "before all of its replies",
        ),
        ("[[step]]\nsend = 'a'\nfails = true", 1, "did not fail"),
        ("now = 2026-03-01T09:00:00\n[[step]]\nsend = 'a'", 1, "with its offset"),
    ] {
        assert_problem(&Scenario::new(text).update(policy("Be brief.")).await, line, message);
    }
}

#[tokio::test]
async fn files_are_read_as_editors_save_them() {
    let text = "[[step]]\nsend = '''Grüße,\nand more'''\n";
    let clean = Scenario::new(text);
    assert!(clean.update(policy("Be brief.")).await.passed());
    let snapshot = fs::read_to_string(clean.test().snapshot_path()).unwrap();

    let on_windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let as_utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let saved = Scenario::new(as_utf16(&on_windows(text)));
    fs::rename(saved.folder.path().join("a.toml"), saved.folder.path().join("a.TOML")).unwrap();
    fs::write(saved.folder.path().join("._a.toml"), [0, 5, 22, 7]).unwrap();
    fs::write(saved.test().snapshot_path(), on_windows(&snapshot)).unwrap();
    assert_eq!(saved.run(policy("Be brief.")).await.snapshot, SnapshotStatus::Matches);

    let latin1 = Scenario::new(b"[[step]]\nsend = 'Gr\xfc\xdfe'").run(policy("Be brief.")).await;
    assert!(latin1.problems[0].message.contains("is neither UTF-8 nor UTF-16"));
}

#[tokio::test]
async fn a_call_that_is_answered_must_have_been_asked_about() {
    for call in ["tool = 'pay', result = 'paid'", "tool = 'gone'"] {
        let pay = FnTool::new(ToolSpec::new("pay", "Pays.", json!({})), async |_: Value, _| Ok(""));
        let text = format!("[[step]]\nsend = 'Go'\nreplies = [{{ {call}, approve = false }}]");
        let verdict = Scenario::new(text).update(policy("Help.").tool(pay)).await;
        assert!(verdict.problems[0].message.contains("nobody was asked"), "{verdict:?}");
    }
}

#[tokio::test]
async fn a_step_that_parks_must_have_used_its_pinned_results() {
    let spec = ToolSpec::new("gated", "Waits.", json!({ "type": "object" }));
    let gated = FnTool::new(spec, async |_: Value, _| Ok("ran")).approval(|_, _| Approval::Ask);
    let step = "[[step]]\nsend = 'Hi'\nparks = true\n\
        replies = [{ calls = [{ tool = 'absent', result = 'r' }, { tool = 'gated' }] }]";
    let verdict = Scenario::new(step).update(Agent::builder().tool(gated)).await;
    let shown = format!("{verdict:?}");
    assert!(shown.contains("`absent` has a `result`, and its call was refused"), "{shown}");
}

#[tokio::test]
async fn a_bare_date_is_its_text() {
    let reply = "{ tool = 'pay', input = { on = [2026-03-01] }, result = 09:30:00 }";
    let scenario = Scenario::new(format!("[[step]]\nsend = 'Pay'\nreplies = [{reply}]"));
    assert!(scenario.update(policy("Be brief.").tool(pay(&Arc::default()))).await.passed());
    let snapshot = scenario.snapshot();
    assert!(
        snapshot.contains(r#"{"on":["2026-03-01"]}"#) && !snapshot.contains("toml_"),
        "{snapshot}"
    );
}
