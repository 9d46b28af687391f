//! Scenarios and diffs of an agent whose tools, model and memory change as it runs.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use eve_instr_model::{
    Agent, AgentBuilder, BoxError, Caller, Context, Dynamic, FnTool, ToolSpec, Tools, async_trait,
    memory::{Capture, FileMemory, Memory, MemoryProvider, MemorySlot, Record},
};
use eve_instr_runtime::{Delivery, Diff, Runtime, Step};
use eve_instr_store::MemoryStore;
use serde_json::{Value, json};

use crate::scenarios::Scenario;

fn is_gold(ctx: &Context) -> bool {
    ctx.caller().is_some_and(|caller| caller.principal_id == "gold")
}

/// The caller `gold` gets `refund` and another model. `audit` is deferred. Both count their runs.
fn agent(runs: &Arc<AtomicUsize>, about: &'static str) -> AgentBuilder {
    let tool = |spec: ToolSpec, runs: Arc<AtomicUsize>| {
        FnTool::new(spec, async move |_: Value, _| Ok(runs.fetch_add(1, Ordering::Relaxed)))
    };
    let spec = move |name| ToolSpec::new(name, about, json!({}));
    let counted = runs.clone();
    let tools = Dynamic::new("perks.ts").on_turn_start(async move |ctx: Context| {
        let refund: Tools = vec![Arc::new(tool(spec("refund"), counted.clone()))];
        Ok(if is_gold(&ctx) { refund } else { Vec::new() })
    });
    let model = Dynamic::new("agent.ts").on_turn_start(async move |ctx: Context| {
        Ok(Some(if is_gold(&ctx) { about } else { "small" }.into()))
    });
    Agent::builder()
        .tools_from(tools)
        .model_from(model)
        .tool(tool(spec("audit").deferred(), runs.clone()))
        .memory(MemorySlot::per_caller("notes", FileMemory::default()))
}

#[tokio::test]
async fn dynamic_deferred_and_memory_tools_run_only_if_live() {
    let runs = Arc::default();
    for (call, name) in [
        ("tool = 'refund'", "refund"),
        ("tool = 'eve__tool', input = { name = 'audit' }", "audit"),
        ("tool = 'notes__save_memory', input = { text = 'Likes tea.' }", "notes__save_memory"),
    ] {
        let step =
            format!("[[step]]\nsend = 'Go'\ncaller = {{ id = 'gold' }}\nreplies = [{{ {call}");
        let verdict = Scenario::new(format!("{step} }}]")).update(agent(&runs, "large")).await;
        assert!(verdict.problems[0].message.contains(&format!("`{name}` is not pinned")));
        let pinned = Scenario::new(format!("{step}, result = 'Pinned.' }}]"));
        assert!(pinned.update(agent(&runs, "large")).await.passed());
        assert!(pinned.snapshot().contains("    Pinned."));
    }
    assert_eq!(runs.load(Ordering::Relaxed), 0);
}

#[tokio::test]
async fn a_memory_is_carried_to_another_session_of_the_scenario() {
    let scenario = Scenario::new(
        "[[step]]\nsend = 'I like tea.'\ncaller = { id = 'ann' }\nabsent = ['0: Likes tea.']\n\
         replies = [{ tool = 'notes__save_memory', input = { text = 'Likes tea.' }, live = true }]\n\
         [[step]]\nsend = 'Hello'\ncaller = { id = 'ann' }\nsession = 'b'\ncontains = ['0: Likes tea.']",
    );
    for _ in 0..2 {
        let verdict = scenario.update(agent(&Arc::default(), "large")).await;
        assert!(verdict.passed() && verdict.changes.is_empty(), "{verdict:#?}");
    }
    assert!(scenario.snapshot().contains("[user] memory notes"));
}

#[tokio::test]
async fn a_live_scenario_captures_no_turn_for_a_provider_that_declines_turns() {
    struct Declining(Arc<AtomicUsize>);

    #[async_trait]
    impl MemoryProvider for Declining {
        async fn recall(&self, _: &Memory, _: Context) -> Result<Vec<Record>, BoxError> {
            Ok(Vec::new())
        }

        fn captures_turns(&self) -> bool {
            false
        }

        async fn capture(&self, _: Capture, _: &Memory, _: Context) -> Result<(), BoxError> {
            self.0.fetch_add(1, Ordering::Relaxed);
            Ok(())
        }
    }

    let captures = Arc::new(AtomicUsize::new(0));
    let slot = MemorySlot::per_caller("notes", Declining(captures.clone()));
    let step = "[[step]]\nsend = 'Hello'\ncaller = { id = 'ann' }\n";
    let scenario = Scenario::new(format!("live = true\n{step}{step}"));
    assert!(scenario.update(Agent::builder().memory(slot)).await.passed());
    assert_eq!(captures.load(Ordering::Relaxed), 0);
}

#[tokio::test]
async fn the_prefix_gate_names_what_chose_the_tools_and_the_model() {
    let scenario = Scenario::new(
        "keep_prefix = true\n[[step]]\nsend = 'One'\ncaller = { id = 'ann' }\n\
         [[step]]\nsend = 'Two'\ncaller = { id = 'gold' }",
    );
    let verdict = scenario.update(agent(&Arc::default(), "large")).await;
    let blamed = verdict.problems.iter().map(|it| it.message.rsplit(" by ").next().unwrap());
    assert_eq!(blamed.collect::<Vec<_>>(), ["model from agent.ts", "tools from perks.ts"]);
}

#[tokio::test]
async fn a_diff_has_dynamic_and_deferred_tools_and_the_model() {
    let runs = Arc::default();
    let [old, new] = ["large", "larger"].map(|about| agent(&runs, about).build().unwrap());
    let names = |diff: Diff| -> Vec<_> {
        diff.changes.iter().map(|it| format!("{} {}", it.kind, it.source)).collect()
    };
    assert_eq!(names(Diff::between(&old, &new)), ["tool audit (deferred)"]);

    let runtime = Runtime::builder(old, Arc::new(MemoryStore::default())).build();
    let session = runtime.session("s".parse().unwrap());
    let delivery = Delivery::new("Hello").caller(Caller::new("gold"));
    let Step::Model(call) = session.begin(delivery).await.unwrap() else { panic!("no call") };
    drop(call.reply(eve_instr_runtime::Reply::text("Hello.")).await.unwrap());
    assert!(session.diff().await.unwrap().is_empty());
    runtime.deploy(new);
    let changed = names(session.diff().await.unwrap());
    assert_eq!(changed, ["setting model", "tool refund", "tool audit (deferred)"]);
}
