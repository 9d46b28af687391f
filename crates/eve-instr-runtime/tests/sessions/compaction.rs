//! Compaction, and the faults that other frameworks have shipped with it.

use std::{collections::BTreeSet, sync::Arc};

use eve_instr_model::{Agent, AgentBuilder, EveRules, Instruction, Origin, Settings, Skill, Usage};
use eve_instr_runtime::{Delivery, Error, Prompt, Reply, Runtime, TurnEvent};
use eve_instr_store::MemoryStore;

use crate::support::{
    Model, events, history, in_memory, lines, obey, session, summarized, tool, words,
};

const SUMMARY: &str = "user: Summary of the conversation so far:\n\nshort";

fn count(lines: &[String], wanted: &str) -> usize {
    lines.iter().filter(|line| *line == wanted).count()
}

#[tokio::test]
async fn no_cut_parts_a_call_from_its_results() {
    let mut cuts = BTreeSet::new();
    // The window decides how much is kept.
    for window in (40..3800).step_by(24) {
        let agent = Agent::builder().tool(tool("a")).tool(tool("b")).tool(tool("c"));
        let session =
            session(in_memory(agent).model(summarized(Model::obedient(), Model::saying("s"))));
        for input in [&words(3000), "use a b c", "use b a", "use c", "plain"] {
            session.send(input).await.unwrap();
        }
        let before = history(&session).await;
        let model = Model::saying("ok");
        let mut turn = session.with_model(model.clone()).with_context_window(window).send("last");
        let [_, TurnEvent::Compacted(report)] = events(&mut turn).await[..] else { continue };
        turn.await.unwrap();
        let sent = model.latest();
        assert_eq!(sent[1..sent.len() - 1], before[report.messages..]);
        cuts.insert(report.messages);
    }
    // Every place was tried, except those before a tool result.
    assert_eq!(Vec::from_iter(cuts), [1, 2, 3, 7, 8, 9, 12, 13, 14, 16, 17, 18, 19]);
}

#[tokio::test]
async fn a_summary_of_no_use_leaves_history_whole() {
    let cases = [
        (Model::failing(), "the model is down"),
        (Model::saying(" \n"), "the summary was blank"),
        (
            Model::new(|_| Ok(Reply { truncated: true, ..Reply::text("The user wan") })),
            "the summary was cut off",
        ),
        (Model::new(|_| Ok(Reply::text(words(2000)))), "the summary was no shorter"),
    ];
    for (summarizer, reason) in cases {
        let settings = Settings { compaction_percent: Some(50), ..Settings::default() };
        let (model, agent) =
            (Model::obedient(), Agent::builder().settings(settings).tool(tool("a")));
        let runtime = in_memory(agent).model(summarized(model.clone(), summarizer.clone()));
        let (log, faults) = std::sync::mpsc::channel();
        let session = session(runtime.on_fault(move |it| log.send(it.error.to_string()).unwrap()));
        session.send(words(400)).await.unwrap();
        let before = history(&session).await;

        let mut turn = session.clone().with_context_window(800).send("use a");
        let events = events(&mut turn).await;
        assert_eq!(events[1], TurnEvent::Warning(eve_instr_runtime::Warning::CompactionFailed));
        let told = faults.try_recv().unwrap();
        assert!(told.starts_with(reason), "{told}");
        assert!(!events.iter().any(|event| matches!(event, TurnEvent::Compacted(_))));
        assert_eq!(turn.await.unwrap().text(), Some("ok"));
        assert_eq!(model.latest()[..2], before);
        assert_eq!(summarizer.prompts().len(), 1, "it is not asked again within the turn");
        let failures = session.explain().await.unwrap().into_iter().filter_map(|call| call.failure);
        assert_eq!(failures.collect::<Vec<_>>(), [told.as_str()]);
    }
}

#[tokio::test]
async fn a_brief_outlives_a_turn_that_compacts_and_then_fails() {
    let agent = Agent::builder().dynamic("brief", async |ctx| {
        Ok((ctx.input() != words(400)).then(|| Instruction::user("brief")))
    });
    let model = Model::saying("ok");
    let session =
        session(in_memory(agent).model(summarized(model.clone(), Model::saying("short"))));
    session.send(words(400)).await.unwrap();

    let failing = summarized(Model::failing(), Model::saying("short"));
    let mut turn = session.clone().with_context_window(400).with_model(failing).send("lost");
    assert!(matches!(events(&mut turn).await[..], [_, TurnEvent::Compacted(_)]));
    assert!(matches!(turn.await, Err(Error::Model(_))));
    session.send("next").await.unwrap();
    assert_eq!(model.latest(), [SUMMARY, "assistant: ok", "user: brief", "user: next"]);
    session.send("later").await.unwrap();
    assert_eq!(count(&model.latest(), "user: brief"), 1);
}

#[tokio::test]
async fn restoring_brings_back_the_pinned_brief_once_even_after_an_edit() {
    let agent = |seed: &str| {
        let agent = Agent::builder()
            .instruction("brief", Instruction::user(seed))
            .on_session_start("start", async |_| Ok(Some(Instruction::user("start"))))
            .dynamic("plan", async |_| Ok(Some(Instruction::user("plan"))));
        agent.build().unwrap()
    };
    let model = Model::saying("ok");
    let runtime = Runtime::builder(agent("pinned"), Arc::new(MemoryStore::default()));
    let runtime = runtime.model(summarized(model.clone(), Model::saying("short")));
    let runtime = runtime.restore_context(true).build();
    let session = runtime.session("s".parse().unwrap());
    session.send("first").await.unwrap();
    runtime.deploy(agent("edited"));

    for _ in 0..2 {
        session.compact().await.unwrap().unwrap();
        session.send("next").await.unwrap();
        let expected = ["user: pinned", "user: start", SUMMARY, "user: plan", "user: next"];
        assert_eq!(model.latest(), expected);
    }
    session.clear().await.unwrap();
    session.send("next").await.unwrap();
    assert_eq!(model.latest(), ["user: pinned", "user: start", "user: plan", "user: next"]);
}

#[tokio::test]
async fn a_history_too_large_for_one_summary_call_is_taken_in_slices() {
    let summarizer = Model::saying("short");
    let agent = Agent::builder().instruction("policy", Instruction::system("authored"));
    let session =
        session(in_memory(agent).model(summarized(Model::obedient(), summarizer.clone())));
    session.send(format!("{} the end", words(10_000))).await.unwrap();
    session.clone().with_context_window(2000).compact().await.unwrap().unwrap();

    assert_eq!(history(&session).await, [SUMMARY]);
    let calls = summarizer.prompts();
    assert!(
        calls.iter().all(|call| call.tokens() < 2000 && !call.system.as_str().contains("authored"))
    );
    let texts: Vec<_> = calls.iter().flat_map(lines).collect();
    let slices =
        texts.iter().map(|text| text.split_once("continues:\n\n").map_or(&**text, |cut| cut.1));
    assert!(slices.collect::<String>().contains(&format!("{} the end", words(10_000))));
}

#[tokio::test]
async fn two_thousand_turns_never_pass_a_window_of_8000_tokens() {
    /// This provider counts a third more than we estimate.
    fn counted(prompt: &Prompt) -> u64 {
        prompt.tokens() * 4 / 3
    }
    let model = Model::new(|prompt| {
        let usage = Some(Usage { input: counted(prompt), ..Usage::default() });
        let is_summary = prompt.tools.specs().is_empty();
        Ok(Reply { usage, ..if is_summary { Reply::text(words(300)) } else { obey(prompt) } })
    });
    let agent = Agent::builder()
        .instruction("policy", Instruction::system(words(800)))
        .instruction("seed", Instruction::user(words(100)))
        .dynamic("size", async |ctx| Ok(Some(Instruction::user(ctx.input().len().to_string()))))
        .skill(Skill::new("repair", "Repairs a brake.", "Tighten the cable."))
        .tool(tool("a"))
        .tool(tool("b"));
    let session =
        session(in_memory(agent).model(model.clone()).context_window(8000).restore_context(true));
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let input =
            if random.u8(..4) == 0 { "use a b".into() } else { words(random.usize(1..600)) };
        session.send(Delivery::new(input)).await.unwrap();
    }
    let prompts = model.prompts();
    let largest = prompts.iter().map(counted).max().unwrap();
    assert!((7000..=8000).contains(&largest), "{largest}");
    assert!(prompts.iter().filter(|prompt| prompt.tools.specs().is_empty()).count() > 100);
}

#[tokio::test]
async fn the_turn_after_a_clear_decides_on_restoring() {
    let agent = Agent::builder()
        .instruction("brief", Instruction::user("brief"))
        .dynamic("plan", async |_| Ok(Some(Instruction::user("plan"))));
    for (at_clear, at_turn) in [(false, true), (true, false)] {
        let (store, model) = (Arc::new(MemoryStore::default()), Model::saying("ok"));
        let start = |restore_context| {
            let agent = agent.clone().settings(Settings { restore_context, ..Settings::default() });
            session(Runtime::builder(agent.build().unwrap(), store.clone()).model(model.clone()))
        };
        start(at_clear).send("first").await.unwrap();
        start(at_clear).clear().await.unwrap();

        let names = |origins: &[Origin]| origins.iter().map(Origin::to_string).collect::<Vec<_>>();
        let removed = ["brief (static)", "plan (function)"];
        assert_eq!(names(&start(at_turn).view().await.unwrap().removed_instructions), removed);
        let preview = start(at_turn).preview("next").await.unwrap();
        assert_eq!(names(&preview.removed_instructions), removed[..if at_turn { 0 } else { 2 }]);
        let changes = start(at_turn).diff().await.unwrap().changes;
        assert_eq!(changes.iter().any(|it| it.source.starts_with("brief")), at_turn, "{changes:?}");
        start(at_turn).send("next").await.unwrap();
        let expected = ["user: brief", "user: plan", "user: next"];
        assert_eq!(model.latest(), expected[if at_turn { 0 } else { 2 }..]);
        assert_eq!(lines(&preview.prompt), model.latest());
    }
}

#[tokio::test]
async fn text_that_nothing_gives_any_more_leaves_room_for_an_input() {
    let brief = || Instruction::user(words(2500));
    let once =
        Agent::builder().dynamic("brief", async move |ctx| Ok((ctx.input() == "One").then(brief)));
    let deploys = [
        (once.clone(), once),
        (Agent::builder().dynamic("brief", async move |_| Ok(Some(brief()))), Agent::builder()),
        (Agent::builder().instruction("brief", brief()), Agent::builder()),
    ];
    for (before, after) in deploys {
        let store = Arc::new(MemoryStore::default());
        let open = |agent: AgentBuilder| {
            let agent = agent.settings(Settings { rules: EveRules::EVE_1, ..Settings::default() });
            let runtime = Runtime::builder(agent.build().unwrap(), store.clone());
            session(runtime.model(Model::saying("short")).context_window(4000))
        };
        open(before).send("One").await.unwrap();
        let session = open(after);
        session.send("Two").await.unwrap();
        session.send(words(2000)).await.unwrap();
        assert_eq!(history(&session).await[0], SUMMARY);
    }
}

#[tokio::test]
async fn the_text_of_a_function_that_is_gone_is_not_said_to_be_restorable() {
    let store = Arc::new(MemoryStore::default());
    let open = |agent: AgentBuilder| {
        session(Runtime::builder(agent.build().unwrap(), store.clone()).model(Model::saying("ok")))
    };
    let before =
        open(Agent::builder().dynamic("plan", async |_| Ok(Some(Instruction::user("Gold.")))));
    before.send("One").await.unwrap();
    before.clear().await.unwrap();
    assert_eq!(before.view().await.unwrap().removed_instructions.len(), 1);
    let after = open(Agent::builder());
    after.send("Two").await.unwrap();
    assert_eq!(after.view().await.unwrap().removed_instructions, []);
}
