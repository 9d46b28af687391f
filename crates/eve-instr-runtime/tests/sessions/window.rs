//! The policy for the context window, rule by rule.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use eve_instr_model::{
    Agent, AgentBuilder, CallOptions, Context, Dynamic, EveRules, FnTool, Instruction,
    ModelProfile, Settings, Skill, Usage,
};
use eve_instr_runtime::{
    BreakCause, Delivery, Error, Evidence, FailureKind, ModelError, Prompt, Reply, Session,
    TooLargeCause, TurnEvent, Warning,
    providers::{Route, RouteOptions},
};
use serde_json::{Value, json};

use crate::support::{
    Model, calls, events, history, in_memory, lines, session, spec, summarized, words,
};

fn reading(result: String) -> AgentBuilder {
    Agent::builder().tool(FnTool::new(spec("read"), async move |_: Value, _| Ok(result)))
}

/// Gives these replies, and then `ok`.
fn in_turn(replies: Vec<Reply>) -> Arc<Model> {
    let next = AtomicUsize::new(0);
    Model::new(move |_| {
        Ok(replies.get(next.fetch_add(1, Relaxed)).cloned().unwrap_or(Reply::text("ok")))
    })
}

fn reads(count: usize) -> Vec<Reply> {
    vec![calls(&[("read", "{}")]); count]
}

fn refusing_over(limit: u64, stated: Option<u64>) -> Arc<Model> {
    Model::new(move |prompt| {
        if prompt.tokens() > limit {
            Err(ModelError::overflow("too long", stated))
        } else {
            Ok(Reply::text("ok"))
        }
    })
}

async fn window(session: &Session) -> u64 {
    session.preview("?").await.unwrap().window
}

async fn warnings(session: &Session, text: &str) -> Vec<Warning> {
    let mut turn = session.send(text);
    let events = events(&mut turn).await;
    turn.await.unwrap();
    let warning =
        |event| if let TurnEvent::Warning(warning) = event { Some(warning) } else { None };
    events.into_iter().filter_map(warning).collect()
}

#[tokio::test]
async fn a_large_result_is_cut_once_and_can_be_read_to_its_end() {
    let whole: String = (0..9000).map(|row| format!("строка {row}\n")).collect();
    let read = Arc::new(parking_lot::Mutex::new(String::new()));
    let pages = read.clone();
    // It follows each notice to the letter.
    let model = Model::new(move |prompt| {
        let Some((_, output)) = prompt.messages.last().unwrap().tool_result() else {
            return Ok(reads(1).remove(0));
        };
        let (page, notice) = output.text.split_once("\n[").unwrap_or((&output.text, ""));
        *pages.lock() += page;
        let request = notice.split_once("eve__result(").and_then(|(_, rest)| rest.split_once(")]"));
        Ok(request.map_or(Reply::text("ok"), |(request, _)| calls(&[("eve__result", request)])))
    });
    let session =
        session(in_memory(reading(whole.clone())).model(model.clone()).result_budget(5000));
    session.send("Read it.").await.unwrap();

    assert_eq!(*read.lock(), whole);
    let shown = model.prompts().remove(1).messages;
    assert!(
        (4500..=5000).contains(&shown.tokens_at(2))
            && shown.get(2).unwrap().text().ends_with("строка 8999\n")
    );
    assert!(session.explain().await.unwrap().iter().all(|call| call.breaks.is_empty()));
}

#[tokio::test]
async fn one_steps_results_share_what_is_free_and_small_ones_stay_whole() {
    let sized = FnTool::new(spec("read"), async |input: Value, _| {
        Ok(words(input["n"].as_u64().unwrap_or(0) as usize))
    });
    let arguments = [300, 1900, 1900, 1900, 1900, 90_000].map(|n| json!({ "n": n }).to_string());
    let model = in_turn(vec![calls(&arguments.each_ref().map(|arguments| ("read", &**arguments)))]);
    let session =
        session(in_memory(Agent::builder().tool(sized)).model(model.clone()).context_window(8000));
    session.send("Read them.").await.unwrap();

    let sent = model.prompts().remove(1);
    let is_cut =
        sent.messages.iter().filter_map(|message| Some(message.tool_result()?.1.whole.is_some()));
    assert_eq!(is_cut.collect::<Vec<_>>(), [false, true, true, true, true, true]);
    assert!((6500..=7200).contains(&sent.tokens()), "{}", sent.tokens());
}

#[tokio::test]
async fn old_results_are_shortened_before_anything_is_summarised() {
    let (model, summarizer) = (in_turn(reads(12)), Model::failing());
    let runtime =
        in_memory(reading(words(1200))).model(summarized(model.clone(), summarizer.clone()));
    let session = session(runtime.context_window(8000));
    session.send("The task.").await.unwrap();

    assert!(
        summarizer.prompts().is_empty()
            && model.prompts().iter().all(|prompt| prompt.tokens() <= 7200)
    );
    let breaks = session.explain().await.unwrap().into_iter().flat_map(|call| call.breaks);
    assert_eq!(
        breaks.map(|cache_break| cache_break.cause).collect::<Vec<_>>(),
        [const { BreakCause::Shortening }; 2]
    );
}

#[tokio::test]
async fn a_preview_counts_a_newly_shortened_result_as_added() {
    let runtime = in_memory(reading(words(1200))).model(in_turn(reads(5)));
    let session = session(runtime.context_window(8000));
    session.send("The task.").await.unwrap();
    assert_eq!(session.preview("The task.").await.unwrap().added, [12]);

    let preview = session.preview(words(1300)).await.unwrap();
    let results = preview.prompt.messages.iter().enumerate().filter_map(|(index, message)| {
        message.tool_result().and_then(|(_, output)| output.shortened_from()).map(|_| index)
    });
    let expected: Vec<_> = results.chain([12]).collect();
    assert!(expected.len() > 1, "nothing is shortened");
    assert_eq!(preview.added, expected);
}

#[tokio::test]
async fn the_task_and_its_skill_outlast_summaries_and_an_earlier_skill_is_named() {
    let agent = reading(words(100)).skill(Skill::new("old", "", "OLD STEPS")).skill(Skill::new(
        "count",
        "",
        words(400),
    ));
    let load = |name| calls(&[("eve__skill", name), ("read", "{}")]);
    let replies = [
        vec![load(r#"{"name":"old"}"#), Reply::text("ok"), load(r#"{"name":"count"}"#)],
        reads(60),
    ];
    let (model, summarizer) = (in_turn(replies.concat()), Model::saying("short"));
    let runtime = in_memory(agent).model(summarized(model.clone(), summarizer.clone()));
    let session = session(runtime.context_window(4000));
    session.send("Earlier.").await.unwrap();
    session.send("The task.").await.unwrap();

    assert!(summarizer.prompts().len() > 2);
    let sent: Vec<_> = model.prompts()[3..].iter().map(lines).collect();
    for wanted in ["user: The task.".into(), format!("tool: {}", words(400))] {
        assert!(sent.iter().all(|lines| lines.iter().filter(|line| **line == wanted).count() == 1));
    }
    let first = sent.iter().find(|lines| lines[0].starts_with("user: Summary")).unwrap();
    assert!(first[0].ends_with("no longer loaded. Load one again if need be: old"), "{first:?}");
}

#[tokio::test]
async fn an_input_that_cannot_fit_is_refused_with_history_untouched() {
    let model = in_turn(reads(1));
    let session =
        session(in_memory(reading(words(1500))).model(model.clone()).context_window(8000));
    session.send("A fact.").await.unwrap();
    let before = history(&session).await;

    assert!(session.preview(words(9000)).await.unwrap().too_large.is_some());
    let Err(Error::DoesNotFit(why)) = session.send(words(9000)).await else {
        panic!("it was sent")
    };
    assert_eq!((why.cause, why.window, model.prompts().len()), (TooLargeCause::Input, 8000, 2));
    assert_eq!(history(&session).await, before);
    // One that fits beside no history but a summary does get that.
    session.send(words(7400)).await.unwrap();
}

#[tokio::test]
async fn system_text_that_leaves_no_room_is_reported_once_with_its_sources() {
    let agent = reading(words(50))
        .instruction("small", Instruction::system("Be brief."))
        .instruction("large", Instruction::system(words(7000)));
    let summarizer = Model::saying("short");
    let session = session(
        in_memory(agent)
            .model(summarized(in_turn(reads(15)), summarizer.clone()))
            .context_window(8000),
    );
    let [Warning::Crowded { largest, .. }] = &warnings(&session, "Go.").await[..] else {
        panic!("not told once")
    };
    assert_eq!((&*largest[0].source, largest[0].tokens), ("large", 7000));
    assert!(warnings(&session, "On.").await.is_empty() && summarizer.prompts().len() <= 4);

    let Err(Error::DoesNotFit(why)) = session.with_context_window(6000).send("Hi.").await else {
        panic!("it was sent")
    };
    assert!(why.cause == TooLargeCause::Agent && why.to_string().contains("large, 7000 tokens"));
}

#[tokio::test]
async fn the_window_comes_from_the_option_the_agent_the_family_and_then_a_default() {
    let cases = [
        (Some(1000), Some(2000), "anthropic/claude-sonnet-5", 1000),
        (None, Some(2000), "anthropic/claude-sonnet-5", 2000),
        (None, None, "anthropic/claude-sonnet-5", 1_000_000),
        (None, None, "openai/my-own", 128_000),
    ];
    for (option, context_window, id, expected) in cases {
        let agent = Agent::builder().settings(Settings { context_window, ..Settings::default() });
        let session = session(in_memory(agent).model(ModelProfile::new(id)));
        let session = match option {
            Some(tokens) => session.with_context_window(tokens),
            None => session,
        };
        assert_eq!(window(&session).await, expected);
    }
}

#[tokio::test]
async fn the_agents_threshold_says_when_room_is_made() {
    for (compaction_percent, compacts) in [(None, false), (Some(50), true)] {
        let agent =
            Agent::builder().settings(Settings { compaction_percent, ..Settings::default() });
        let session = session(in_memory(agent).model(Model::saying("ok")).context_window(8000));
        session.send(words(4500)).await.unwrap();
        assert_eq!(session.preview("Next.").await.unwrap().would_compact.is_some(), compacts);
    }
}

#[tokio::test]
async fn the_limit_on_a_reply_fits_the_window_and_is_rebuilt() {
    let route = Route::choose("anthropic/local", &RouteOptions::default(), |_| None).unwrap();
    let model = Model::with_profile(route.profile().clone(), |_| Ok(Reply::text("ok")));
    let session = session(in_memory(Agent::builder()).model(model.clone()));
    session.send(words(4000)).await.unwrap();
    session.clone().with_context_window(16_000).send("Next.").await.unwrap();

    let [roomy, tight] = &model.prompts()[..] else { panic!("two calls") };
    assert_eq!(roomy.options.max_output_tokens, None);
    assert!(
        (12_000..16_000).contains(&(tight.tokens() + tight.options.max_output_tokens.unwrap()))
    );
    assert_eq!(session.past_call(2).await.unwrap().prompt, *tight);
}

#[tokio::test]
async fn a_limit_in_the_model_options_fits_the_window() {
    let base_url = Some("http://localhost/v1".into());
    let route = Route::openai("x", "", &RouteOptions { base_url, ..Default::default() }).unwrap();
    let limit = json!({ "providerOptions": { "openai": { "maxCompletionTokens": 50_000 } } });
    let mut options = CallOptions::default();
    options.model_options = Some(limit.into());
    let of_agent = Settings { model_options: options.model_options.clone(), ..Settings::default() };
    for (settings, of_turn) in [(of_agent, CallOptions::default()), (Settings::default(), options)]
    {
        let model = Model::with_profile(route.profile().clone(), |_| Ok(Reply::text("ok")));
        let session = session(in_memory(Agent::builder().settings(settings)).model(model.clone()));
        let delivery = || Delivery::new("Hi.").options(of_turn.clone());
        session.send(delivery()).await.unwrap();
        session.with_context_window(16_000).send(delivery()).await.unwrap();

        let [roomy, tight] = &model.prompts()[..] else { panic!("two calls") };
        assert_eq!(roomy.options.max_output_tokens, None);
        assert!((12_000..16_000).contains(&tight.options.max_output_tokens.unwrap()));
    }
}

#[tokio::test]
async fn a_refusal_lowers_the_window_until_a_clear_another_model_or_a_stated_window() {
    for (stated, lowered) in [(Some(4000), 4000..4001), (None, 3000..4001)] {
        for reset in ["clear", "model", "window"] {
            let session = session(in_memory(Agent::builder()).model(refusing_over(4000, stated)));
            for _ in 0..20 {
                session.send(words(600)).await.unwrap();
            }
            let calls = session.explain().await.unwrap();
            assert_eq!(calls.iter().filter(|call| call.failure.is_some()).count(), 1);
            assert!(lowered.contains(&window(&session).await));

            let another =
                Model::with_profile(ModelProfile::new("another"), |_| Ok(Reply::text("ok")));
            match reset {
                "clear" => session.clear().await.unwrap(),
                "model" => drop(session.clone().with_model(another).send("Hi.").await.unwrap()),
                _ => drop(session.clone().with_context_window(9000).send("Hi.").await.unwrap()),
            }
            assert_eq!(window(&session).await, 128_000, "{reset}");
        }
    }
}

#[tokio::test]
async fn a_refusal_that_makes_no_sense_teaches_nothing() {
    for stated in [None, Some(32)] {
        let agent = Agent::builder().instruction("policy", Instruction::system(words(5000)));
        let session = session(in_memory(agent).model(refusing_over(0, stated)));
        assert!(matches!(
            session.send("Hi.").await,
            Err(Error::Model(ModelError { kind: FailureKind::Overflow, .. }))
        ));
        assert_eq!((window(&session).await, session.explain().await.unwrap().len()), (128_000, 1));
    }
}

#[tokio::test]
async fn a_cache_that_is_counted_apart_is_not_taken_for_dropped_input() {
    let model = Model::new(|prompt| {
        let input = prompt.tokens() % 2048;
        let usage = Usage { input, cache_read: Some(prompt.tokens() - input), ..Usage::default() };
        Ok(Reply { usage: Some(usage), ..Reply::text("ok") })
    });
    let session = session(in_memory(Agent::builder()).model(model));
    for _ in 0..30 {
        assert_eq!(warnings(&session, &words(400)).await, []);
    }
}

#[tokio::test]
async fn a_server_that_drops_input_in_silence_is_noticed() {
    let counted = |prompt: &Prompt| prompt.tokens() * 5 / 4;
    let model = Model::new(move |prompt| {
        Ok(Reply {
            usage: Some(Usage { input: counted(prompt).min(4096), ..Usage::default() }),
            ..Reply::text("ok")
        })
    });
    let session = session(in_memory(Agent::builder()).model(model.clone()));
    let mut told = Vec::new();
    for _ in 0..30 {
        told.extend(warnings(&session, &words(400)).await);
    }
    assert_eq!(told, [Warning::WindowLowered { tokens: 4096, evidence: Evidence::CountStopped }]);
    assert!(model.prompts().iter().filter(|prompt| counted(prompt) > 4096).count() <= 3);
}

#[tokio::test]
async fn a_list_of_skills_that_was_withdrawn_takes_no_room_from_an_input() {
    let settings = Settings { rules: EveRules::EVE_1, ..Settings::default() };
    let skills = Dynamic::new("many").before_each_call(async |ctx: Context| {
        let skill = |number| Skill::new(format!("s{number}"), words(200), "");
        Ok(Vec::from_iter((0..10).map(skill).filter(|_| ctx.input() == "Offer")))
    });
    let agent = Agent::builder()
        .settings(settings)
        .skill(Skill::new("own", "Own.", ""))
        .skills_from(skills);
    let session = session(in_memory(agent).model(Model::saying("ok")).context_window(4000));
    for input in ["Offer".into(), "Withdraw".into(), words(2200)] {
        session.send(input).await.unwrap();
    }
}

#[tokio::test]
async fn a_refusal_counts_only_the_latest_text_of_a_function() {
    let agent = Agent::builder().instruction("large", Instruction::system(words(3300)));
    let agent =
        agent.dynamic("clock", async |ctx| Ok(Some(Instruction::user(words(600) + ctx.input()))));
    let session = session(in_memory(agent).model(Model::saying("ok")).restore_context(true));
    for turn in 0..8 {
        session.send(turn.to_string()).await.unwrap();
    }
    let refusal = session.with_context_window(3000).send("More").await.unwrap_err().to_string();
    assert!(refusal.contains("largest (large,"), "{refusal}");
}
