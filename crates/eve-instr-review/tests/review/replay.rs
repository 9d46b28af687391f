//! A replay from Rust, and its page.

use std::{num::NonZeroUsize, sync::Arc};

use eve_instr_model::{Agent, CallOptions, FailureKind, Instruction, LanguageModel, ModelError};
use eve_instr_review::{EffectOnAnswer, Replay, replay_page};
use eve_instr_runtime::{
    ReplayOptions, Reply, Runtime,
    providers::{Prices, Scripted},
};
use eve_instr_store::MemoryStore;
use serde_json::json;

use crate::browser::Browser;

const HOSTILE: &str = "</script><script>window.ran=1</script><!--<img src=x onerror='ran=1'>";

/// A session of `turns` turns, each answered with `Yes.`, after an edit to its only instruction.
async fn edited(turns: usize) -> Replay {
    let store = Arc::new(MemoryStore::default());
    let session = |policy: &str| {
        let agent = Agent::builder().instruction(HOSTILE, Instruction::system(policy));
        let model = Arc::new(Scripted::from_fn(|_| Ok(Reply::text("Yes."))));
        let runtime = Runtime::builder(agent.build().unwrap(), store.clone()).model(model);
        runtime.build().session(HOSTILE.parse().unwrap())
    };
    for turn in 1..=turns {
        session("Agree.").send(format!("Question {turn}? {HOSTILE}")).await.unwrap();
    }
    let mut replay = Replay::new(ReplayOptions::default());
    replay.add(&session(HOSTILE)).await.unwrap();
    replay
}

async fn ask(replay: &mut Replay, model: Scripted) -> Result<(), String> {
    let model: Arc<dyn LanguageModel> = Arc::new(model);
    let asked = replay.ask(|_| Ok(model.clone()), &Prices::default(), || ()).await;
    asked.map_err(|error| error.to_string())
}

#[tokio::test]
async fn a_client_of_another_model_is_sent_nothing() {
    let mut replay = edited(1).await;
    let refusal = ask(&mut replay, Scripted::new().with_id("other").text("No.")).await.unwrap_err();
    assert!(refusal.contains("not sent to other"), "{refusal}");
    assert_eq!((replay.spent.calls, replay.calls[0].effect), (0, EffectOnAnswer::Unknown));
}

#[tokio::test]
async fn a_fenced_answer_is_the_same_answer() {
    let (store, fenced) =
        (Arc::new(MemoryStore::default()), || Scripted::new().text("```json\n1\n```"));
    let session = |policy: &str| {
        let agent = Agent::builder().instruction("policy", Instruction::system(policy));
        let runtime =
            Runtime::builder(agent.build().unwrap(), store.clone()).model(Arc::new(fenced()));
        let options = CallOptions::default().reply_schema(json!({ "type": "number" }));
        runtime.call_options(options).build().session("s".parse().unwrap())
    };
    session("Count.").send("How many?").await.unwrap();
    let mut replay = Replay::new(ReplayOptions::default());
    replay.add(&session("Count well.")).await.unwrap();
    ask(&mut replay, fenced()).await.unwrap();
    assert_eq!(replay.calls[0].effect, EffectOnAnswer::Same);
}

#[tokio::test]
async fn the_page_names_no_server() {
    let mut replay = edited(1).await;
    let failure = || ModelError::new(FailureKind::Rejected, "m at http://inner.example/v1 failed");
    ask(&mut replay, Scripted::from_fn(move |_| Err(failure()))).await.unwrap();
    assert!(replay_page(&replay).contains("m at [URL] failed"));
}

#[tokio::test]
async fn samples_show_that_a_changed_answer_was_chance() {
    let mut replay = edited(1).await;
    ask(&mut replay, Scripted::new().text("No.")).await.unwrap();
    assert_eq!(replay.calls[0].effect, EffectOnAnswer::Words);

    let mut replay = replay.samples(NonZeroUsize::new(2).unwrap());
    assert_eq!(replay.estimate(&Prices::default()).0[0].1.calls, 3, "one answer is in");
    ask(&mut replay, Scripted::new().text("Yes.").text("No.").text("Yes.")).await.unwrap();
    assert_eq!(replay.calls[0].effect, EffectOnAnswer::Chance);
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn the_page_keeps_text_as_text_and_works_by_keyboard_on_a_phone() {
    let mut replay = edited(61).await;
    let model =
        (0..60).fold(Scripted::new(), |model, _| model.text(HOSTILE.repeat(3).replace(' ', "")));
    ask(&mut replay, model.call("refund", json!({ "why": HOSTILE }))).await.unwrap();
    let mut browser = Browser::open(&replay_page(&replay));
    browser.use_phone();
    let cards = "document.querySelectorAll('article').length";

    assert_eq!(browser.text_of("[aria-current=true]"), "Changed actions: 1");
    assert_eq!(browser.text_of(".before pre"), "Yes.");
    assert!(browser.text_of(".after pre").starts_with("→ refund({\"why\":\"</script>"));
    assert_eq!(browser.text_of(".part .label"), HOSTILE);

    ["Tab", "Tab", "Enter"].into_iter().for_each(|key| browser.press(key));
    browser.wait_until_drawn();
    assert_eq!(
        (browser.value("location.hash"), browser.value(cards)),
        (json!("#effect-words"), json!(50))
    );
    browser.value("document.querySelector('#more').focus()");
    browser.press("Enter");
    assert!(browser.text_of(":focus").ends_with("turn 51, call 51"));
    assert_eq!(browser.value("document.documentElement.scrollWidth <= screen.width"), true);

    browser.value("location.hash = '#call-58'");
    browser.wait_until_drawn();
    assert!(browser.text_of(":focus").ends_with("turn 58, call 58"));
    let top = browser.value("document.activeElement.getBoundingClientRect().top").as_f64().unwrap();
    assert!((0.0..100.0).contains(&top), "{top}");

    browser.value("document.querySelector('#search').focus()");
    browser.ask("Input.insertText", json!({ "text": "question 7? " }));
    assert_eq!(
        (browser.value(cards), browser.text_of("article mark")),
        (json!(1), "Question 7?".into())
    );
    assert_eq!(browser.value("[window.ran ?? 0, document.images.length]"), json!([0, 0]));
    browser.assert_nothing_loaded_or_failed();
}
