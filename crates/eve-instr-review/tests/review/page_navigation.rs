//! Finding one's way through the pages, in Chromium.

use std::sync::Arc;

use eve_instr_model::{
    Agent, Approval, Caller, FailureKind, FnTool, Instruction, ModelError, ToolSpec,
};
use eve_instr_review::{bill_page, page};
use eve_instr_runtime::{Answer, Delivery, Runtime, Session, providers::Scripted};
use eve_instr_store::MemoryStore;
use serde_json::{Value, json};

use crate::{
    browser::Browser,
    cost::{bill_of, counted, usage},
};

/// | Call | Turn | |
/// |---|---|---|
/// | 1, 2 | 1 | A payment that bo denies, and the answer |
/// | 3 | 2 | A failure |
/// | 4 to 23 | 3 to 22 | Long inputs. The window is 6,000 tokens until call 23, which fills 90% of 5,000 |
/// | 24, 25 | 23 | A summary, which removes the seed, and the call after it |
async fn long_session() -> Session {
    let pay =
        FnTool::new(ToolSpec::new("pay", "Pays.", json!({})), async |_: Value, _| Ok("Paid."));
    let agent = Agent::builder()
        .instruction("seed.md", Instruction::user("Never promise a date."))
        .tool(pay.approval(|_, _| Approval::Ask));
    let model = Scripted::from_fn(|prompt| {
        let is_full = prompt.messages.last().is_some_and(|last| last.text().contains("order 22"));
        Ok(counted(usage(if is_full { 4500 } else { prompt.tokens() * 4 / 3 }, 0, 0, 1)))
    });
    let model = model.with_id("priced").call("pay", json!({})).text("Done.");
    let model = model.fail(ModelError::new(FailureKind::Unavailable, "down"));
    let runtime = Runtime::builder(agent.build().unwrap(), Arc::new(MemoryStore::default()));
    let session = runtime.model(Arc::new(model)).build().session("s".parse().unwrap());
    let wide = session.clone().with_context_window(6000);
    wide.send(Delivery::new("Pay.").caller(Caller::new("<img src=x>"))).await.unwrap();
    let (call, by, note) = ("call_1".into(), Caller::new("bo"), "Too much.".into());
    wide.resume(vec![Answer::Deny { call, by, note }]).await.unwrap();
    wide.send("Why?").await.unwrap_err();
    for turn in 3..=21 {
        wide.send(format!("Where is order {turn}? {}", "Please. ".repeat(60))).await.unwrap();
    }
    let narrow = session.with_context_window(5000);
    narrow.send("Where is order 22?").await.unwrap();
    narrow.send("Thanks.").await.unwrap();
    narrow
}

async fn open() -> Browser {
    Browser::open(&page(&long_session().await).await.unwrap())
}

fn call(browser: &mut Browser) -> String {
    browser.text_of("#call-title").replace("Call ", "")
}

fn go_to(browser: &mut Browser, call: u32) {
    browser.value(&format!("location.hash = '#call-{call}'"));
    browser.wait_until(&format!("document.querySelector('#number').value == {call}"));
}

/// Whether the element is wholly on screen, and below the bar of controls.
fn is_in_view(browser: &mut Browser, element: &str) -> bool {
    let check = format!(
        "{{ const box = {element}.getBoundingClientRect();
            const bar = document.querySelector('nav').getBoundingClientRect();
            box.top >= Math.max(bar.bottom, 0) - 1 && box.bottom <= innerHeight + 1 }}"
    );
    browser.value(&check) == true
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn in_chromium_the_address_follows_the_call_through_a_reload_and_back() {
    let mut browser = open().await;
    browser.press("ArrowLeft");
    browser.click("#previous");
    assert_eq!(browser.value("location.hash"), "#call-23");
    browser.value("window.isOld = true; location.reload()");
    browser.wait_until("!window.isOld && document.querySelector('#number')?.value == 23");
    for (hash, number) in [("#call-24", 24), ("", 25)] {
        browser.value("history.back()");
        browser.wait_until(&format!("document.querySelector('#number').value == {number}"));
        assert_eq!(browser.value("location.hash"), hash);
    }
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn in_chromium_a_compaction_shows_what_left_and_lists_no_kept_message_as_new() {
    let mut browser = open().await;
    assert!(browser.text_of("#changes").contains("seed.md has left the prompt"));
    assert!(browser.text_of("#changes .removed").contains("Never promise a date."));
    assert!(browser.text_of("#prompt").contains("Where is order 22?"), "the summary kept it");
    let new = browser.texts_of("#changes .part:not(.removed):has(> pre) .label");
    assert_eq!(new, ["summary", "model", "input"]);
    assert!(!browser.text_of("#changes").contains("Where is order 22?"));

    go_to(&mut browser, 4);
    assert_eq!(browser.texts_of("#changes .removed pre"), ["Why?"], "the input that got no reply");
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn in_chromium_denials_and_failures_are_marked_and_a_denial_says_who() {
    let mut browser = open().await;
    for (mark, number) in [("denial", "1"), ("failure", "3")] {
        browser.click(&format!("#chart .{mark}"));
        assert_eq!(call(&mut browser), number);
    }
    go_to(&mut browser, 1);
    assert_eq!(browser.text_of("#reply .alert"), "bo denied payToo much.");
    go_to(&mut browser, 2);
    assert!(browser.text_of("#changes").contains("pay (error, denied by bo)"));
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn in_chromium_a_bar_is_as_tall_as_its_count_under_the_window_of_its_own_call() {
    let mut browser = open().await;
    go_to(&mut browser, 23);
    assert!(browser.text_of("#window").contains("90% full"));
    // The heights above the floor of the bars, and of the window's line at calls 22 and 23.
    let heights = browser.value(
        "{ const all = (name) => [...document.querySelectorAll('#chart ' + name)];
           const floor = all('.grid')[0].getBBox().y, [line] = all('.limit');
           const { x, width } = all('.chosen')[0].getBBox(), slot = line.getBBox().width / 25;
           const lineAt = (x) => [...Array(4000).keys()].map((at) => line.getPointAtLength(at))
               .find((point) => Math.abs(point.x - x) < 1).y;
           const top = Math.min(...all('.area:not(.series-summary)').map((area) => area.getBBox().y));
           [top, lineAt(x + width / 2 - slot), lineAt(x + width / 2)].map((y) => floor - y) }",
    );
    let [bar, earlier, own] = [0, 1, 2].map(|index| heights[index].as_f64().unwrap());
    assert!((bar / own - 0.9).abs() < 0.005 && (earlier / own - 1.2).abs() < 0.005, "{heights}");
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn in_chromium_a_search_and_a_turns_number_lead_to_their_call() {
    let mut browser = open().await;
    browser.press("/");
    browser.ask("Input.insertText", json!({ "text": "ORDER 7?" }));
    assert_eq!(browser.text_of("#found"), "Found in 1 part");
    browser.press("ArrowLeft");
    assert_eq!(call(&mut browser), "25", "an arrow in a field moves its caret");
    browser.press("Enter");
    assert_eq!((call(&mut browser), browser.text_of(".hit mark")), ("8".into(), "order 7?".into()));
    assert!(is_in_view(&mut browser, "document.querySelector('.hit mark')"));

    browser
        .value("document.querySelector('#turn').focus(); document.querySelector('#turn').select()");
    browser.ask("Input.insertText", json!({ "text": "1" }));
    browser.press("Enter");
    assert_eq!(browser.value("location.hash"), "#call-1");
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn in_chromium_a_scroll_that_starts_on_the_chart_keeps_the_call_and_a_tap_chooses() {
    let mut browser = open().await;
    browser.use_phone();
    let (x, y) = browser.middle_of("#chart");
    browser.touch(&[(x, y), (x, y - 30.0), (x, y - 60.0), (x, y - 120.0)]);
    browser.wait_until("scrollY > 0");
    assert_eq!(call(&mut browser), "25");
    let tap = browser.middle_of("#chart .failure");
    browser.touch(&[tap]);
    browser.wait_until("location.hash == '#call-3'");
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn in_chromium_focus_and_the_next_break_stay_in_view_and_shift_keeps_the_call() {
    let mut browser = open().await;
    go_to(&mut browser, 23);
    browser.press_with_shift("ArrowLeft");
    assert_eq!(call(&mut browser), "23");

    assert_eq!(browser.value("getComputedStyle(document.querySelector('nav')).position"), "sticky");
    browser.value("[...document.querySelectorAll('summary')].at(-1).focus()");
    for _ in 0..30 {
        browser.press_with_shift("Tab");
        assert!(is_in_view(&mut browser, "document.activeElement"));
    }
    let alert = "document.querySelector('#changes .alert')";
    browser.value("scrollTo(0, 100000)");
    browser.click("#next-break");
    assert!(call(&mut browser) == "25" && is_in_view(&mut browser, alert));
    browser.use_phone();
    browser.value("scrollTo(0, 0)");
    browser.press("b");
    assert!(call(&mut browser) == "4" && is_in_view(&mut browser, alert));
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn in_chromium_a_bill_keeps_its_split_in_the_address_and_fits_a_phone() {
    let mut browser = Browser::open(&bill_page(&bill_of(&[&long_session().await]).await));
    assert_eq!(browser.texts_of("tbody th")[0], "inputs");
    assert!(browser.text_of("#notes").contains("Shares by source are estimates"));
    for key in ["Tab", "Tab", "Tab", "Tab", "Tab", "Enter"] {
        browser.press(key);
    }
    browser.wait_until("document.querySelector('#key').textContent == 'caller'");
    assert_eq!(browser.texts_of("tbody th"), ["(none)", "<img src=x>"]);
    browser.click("#search");
    browser.ask("Input.insertText", json!({ "text": "(NONE" }));
    assert_eq!(browser.texts_of("tbody th"), ["(none)"]);
    browser.value("history.back()");
    browser.wait_until("document.querySelector('#key').textContent == 'source'");

    browser.use_phone();
    browser.value("search.value = ''; search.dispatchEvent(new Event('input'))");
    assert!(browser.value("document.documentElement.scrollWidth").as_u64().unwrap() <= 360);
    browser.assert_nothing_loaded_or_failed();
}
