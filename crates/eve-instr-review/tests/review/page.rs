//! The page of a session.

use std::sync::Arc;

use eve_instr_model::{
    Agent, AgentBuilder, FailureKind, FnTool, Instruction, ModelError, SessionId, ToolSpec,
};
use eve_instr_review::page;
use eve_instr_runtime::{Reply, Runtime, Session, providers::Scripted};
use eve_instr_store::MemoryStore;
use serde_json::{Value, json};

use crate::browser::Browser;

/// Text that would run, load or restyle something if it were taken for markup.
fn hostile(field: &str) -> String {
    format!(
        "</script><script>window.ran=1</script><!--<img src=x onerror='ran=1'>\"&amp;${{{field}}}"
    )
}

fn session_of(agent: AgentBuilder, model: Scripted, id: SessionId) -> Session {
    let runtime = Runtime::builder(agent.build().unwrap(), Arc::new(MemoryStore::default()));
    runtime.model(Arc::new(model)).build().session(id)
}

/// Five calls: a tool call, its answer, a failure after a break, a summary, and one after that.
async fn hostile_page() -> String {
    let schema = json!({ "type": "object", "title": hostile("schema") });
    let spec = ToolSpec::new("look", hostile("description"), schema);
    let agent = Agent::builder()
        .instruction(
            hostile("source"),
            Instruction::system(hostile("system") + &"long".repeat(200)),
        )
        .instruction("seed", Instruction::user(hostile("seed") + "\u{202e}"))
        .on_turn_start(hostile("cause"), async |ctx| Ok(Some(Instruction::system(ctx.input()))))
        .tool(FnTool::new(spec, async |_: Value, _| Ok(hostile("result"))));
    let model = Scripted::new()
        .with_id(hostile("model"))
        .call("look", json!({ "for": hostile("arguments") }))
        .text(hostile("reply"))
        .fail(ModelError::new(FailureKind::Unavailable, hostile("failure")))
        .text(hostile("summary"))
        .text("Bye.");
    let session = session_of(agent, model, hostile("session").parse().unwrap());
    session.send(hostile("input")).await.unwrap();
    session.send(hostile("change")).await.unwrap_err();
    session.compact().await.unwrap();
    session.send("Thanks.").await.unwrap();
    page(&session).await.unwrap()
}

#[tokio::test]
async fn the_page_grows_with_the_journal_and_not_with_the_sum_of_its_prompts() {
    let policy = Instruction::system("Refunds are possible for 30 days. ".repeat(100));
    let agent = Agent::builder().instruction("policy", policy);
    let model = Scripted::from_fn(|_| Ok(Reply::text("It left on Monday.")));
    let session = session_of(agent, model, "s".parse().unwrap());
    let mut sizes = Vec::new();
    for turn in 1..=300 {
        session.send(format!("Where is order {turn}?")).await.unwrap();
        if turn % 100 == 0 {
            sizes.push(page(&session).await.unwrap().len());
        }
    }
    let (second, third) = (sizes[1] - sizes[0], sizes[2] - sizes[1]);
    assert!(third < second + second / 20 && third < 100 * 600, "{sizes:?}");
}

/// These are the cases of `percent` in the command's `ui/text.rs`.
#[test]
#[ignore = "needs Chromium"]
fn in_chromium_only_all_is_100_percent_and_only_none_is_0() {
    let script = include_str!("../../src/page/js/elements.js");
    let page = format!("<script type=module>{script}\nwindow.percent = percent;</script>");
    let shown = Browser::open(&page).value("[0, 0.004, 0.29, 0.999, 1].map(percent).join(' ')");
    assert_eq!(shown, "0% <1% 29% 99% 100%");
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn in_chromium_text_stays_text_and_nothing_is_loaded() {
    let mut browser = Browser::open(&hostile_page().await);
    let mut shown = String::new();
    for _ in 0..5 {
        for part in ["header", "main"] {
            shown += &browser.text_of(part);
        }
        assert_eq!(browser.value("document.querySelectorAll('img, body script').length"), 2);
        browser.press("ArrowLeft");
    }
    let plain = "session source system seed cause description result model reply failure summary input change";
    for field in plain.split(' ') {
        assert!(shown.contains(&hostile(field)), "{field} is not in {shown}");
    }
    for field in ["schema", "arguments"] {
        assert!(shown.contains(&json!(hostile(field)).to_string()), "{field} is not in {shown}");
    }
    assert!(shown.contains(r"\u202e") && !shown.contains('\u{202e}'));
    assert_eq!(browser.value("window.ran"), Value::Null);
    browser.assert_nothing_loaded_or_failed();
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn in_chromium_it_works_by_keyboard_in_the_dark_and_on_a_phone() {
    let mut browser = Browser::open(&hostile_page().await);
    assert_eq!(browser.text_of("#call-title"), "Call 5");
    browser.press("Tab");
    let keys = [
        ("Home", "1"),
        ("ArrowRight", "2"),
        ("b", "3"),
        ("ArrowUp", "4, for a summary"),
        ("End", "5"),
    ];
    for (key, call) in keys {
        browser.press(key);
        assert_eq!(browser.text_of("#call-title"), format!("Call {call}"));
    }
    assert!(browser.text_of("#changes").contains("Cache broken by compaction"));
    let marks = "['.break', '.compaction'].map((mark) => \
        document.querySelector('#chart ' + mark).getAttribute('d').split('M').length - 1)";
    assert_eq!(browser.value(marks), json!([2, 1]));
    for key in ["Tab", "Tab", "Enter", "Enter"] {
        browser.press(key);
    }
    assert_eq!(browser.text_of("#call-title"), "Call 3");
    assert_eq!(browser.text_of("#changes .added"), hostile("change"));

    let mut background = |scheme: &str| {
        let features = json!([{ "name": "prefers-color-scheme", "value": scheme }]);
        browser.ask("Emulation.setEmulatedMedia", json!({ "features": features }));
        browser.value("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] > 128")
    };
    assert_eq!((background("light"), background("dark")), (json!(true), json!(false)));

    browser.use_phone();
    browser.value("for (const part of document.querySelectorAll('details')) part.open = true");
    browser.wait_until_drawn();
    assert!(browser.value("document.documentElement.scrollWidth").as_u64().unwrap() <= 360);
}
