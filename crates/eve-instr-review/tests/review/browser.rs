//! Headless Chromium, driven through its DevTools pipe.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Command, Stdio},
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use tempfile::TempDir;

/// Chromium reads commands from descriptor 3, and answers on 4. As root it has no sandbox to offer.
const START: &str = r#"[ "$(id -u)" = 0 ] && root=--no-sandbox
exec "${EVE_INSTR_TEST_CHROMIUM:-chromium}" $root --headless --disable-gpu --disable-quic \
  --window-size=1200,700 --no-first-run --disable-background-networking --disable-component-update \
  --disable-sync --user-data-dir="$0/profile" --remote-debugging-pipe 3<&0 4>&1 >/dev/null 2>&1"#;

pub(crate) struct Browser {
    process: Child,
    answers: BufReader<ChildStdout>,
    folder: TempDir,
    /// The id under which the tab is driven.
    tab: Option<Value>,
    sent: u64,
    events: Vec<Value>,
}

impl Browser {
    /// Returns once the page has loaded.
    pub(crate) fn open(page: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("page.html");
        fs::write(&file, page).unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", START]).arg(folder.path()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = command.spawn().unwrap();
        let answers = BufReader::new(process.stdout.take().unwrap());
        let mut browser = Self { process, answers, folder, tab: None, sent: 0, events: Vec::new() };

        let target = browser.ask("Target.createTarget", json!({ "url": "about:blank" }));
        let target = json!({ "targetId": target["targetId"], "flatten": true });
        browser.tab = Some(browser.ask("Target.attachToTarget", target)["sessionId"].clone());
        for domain in ["Page", "Runtime", "Network", "Log"] {
            browser.ask(&format!("{domain}.enable"), json!({}));
        }
        browser.ask("Page.navigate", json!({ "url": format!("file://{}", file.display()) }));
        browser.wait_until("location.protocol + document.readyState == 'file:complete'");
        browser.wait_until_drawn();
        browser
    }

    pub(crate) fn wait_until_drawn(&mut self) {
        self.value("new Promise((end) => requestAnimationFrame(() => requestAnimationFrame(end)))");
    }

    #[track_caller]
    pub(crate) fn wait_until(&mut self, condition: &str) {
        let deadline = Instant::now() + Duration::from_secs(60);
        while self.value(condition) != true {
            assert!(Instant::now() < deadline, "it never became true that {condition}");
        }
    }

    pub(crate) fn ask(&mut self, method: &str, parameters: Value) -> Value {
        self.sent += 1;
        let mut command = json!({ "id": self.sent, "method": method, "params": parameters });
        if let Some(tab) = &self.tab {
            command["sessionId"] = tab.clone();
        }
        write!(self.process.stdin.as_ref().unwrap(), "{command}\0").unwrap();
        loop {
            let mut bytes = Vec::new();
            self.answers.read_until(0, &mut bytes).unwrap();
            assert!(bytes.pop().is_some(), "Chromium is not installed, or has stopped");
            let message: Value = serde_json::from_slice(&bytes).unwrap();
            if message["id"] == self.sent {
                return message["result"].clone();
            }
            self.events.push(message);
        }
    }

    pub(crate) fn value(&mut self, expression: &str) -> Value {
        let request =
            json!({ "expression": expression, "returnByValue": true, "awaitPromise": true });
        let result = self.ask("Runtime.evaluate", request);
        assert!(result.get("exceptionDetails").is_none(), "{result}");
        result["result"]["value"].clone()
    }

    pub(crate) fn text_of(&mut self, selector: &str) -> String {
        let text = self.value(&format!("document.querySelector({selector:?}).textContent"));
        text.as_str().unwrap().into()
    }

    pub(crate) fn texts_of(&mut self, selector: &str) -> Vec<String> {
        let texts =
            format!("[...document.querySelectorAll({selector:?})].map((it) => it.textContent)");
        serde_json::from_value(self.value(&texts)).unwrap()
    }

    /// A narrow screen that takes touches.
    pub(crate) fn use_phone(&mut self) {
        let phone = json!({ "width": 360, "height": 640, "deviceScaleFactor": 2, "mobile": false });
        self.ask("Emulation.setDeviceMetricsOverride", phone);
        self.ask("Emulation.setTouchEmulationEnabled", json!({ "enabled": true }));
        self.wait_until("innerWidth == 360");
        self.wait_until_drawn();
    }

    /// The middle of an element, on the screen.
    pub(crate) fn middle_of(&mut self, selector: &str) -> (f64, f64) {
        let middle = format!(
            "{{ const box = document.querySelector({selector:?}).getBoundingClientRect();
                [box.x + box.width / 2, box.y + box.height / 2] }}"
        );
        serde_json::from_value(self.value(&middle)).unwrap()
    }

    pub(crate) fn click(&mut self, selector: &str) {
        self.value(&format!("document.querySelector({selector:?}).scrollIntoViewIfNeeded()"));
        let (x, y) = self.middle_of(selector);
        for (kind, buttons) in [("mousePressed", 1), ("mouseReleased", 0)] {
            let event = json!({ "type": kind, "x": x, "y": y, "button": "left", "buttons": buttons, "clickCount": 1 });
            self.ask("Input.dispatchMouseEvent", event);
        }
    }

    /// Puts a finger down on the first point, moves it through the others, rests it and lifts it.
    pub(crate) fn touch(&mut self, points: &[(f64, f64)]) {
        for (index, (x, y)) in points.iter().enumerate() {
            let kind = if index == 0 { "touchStart" } else { "touchMove" };
            let event = json!({ "type": kind, "touchPoints": [{ "x": x, "y": y }] });
            self.ask("Input.dispatchTouchEvent", event);
        }
        if points.len() > 1 {
            // A finger that is lifted as it moves leaves the page scrolling.
            self.value("new Promise((end) => setTimeout(end, 300))");
        }
        self.ask("Input.dispatchTouchEvent", json!({ "type": "touchEnd", "touchPoints": [] }));
    }

    pub(crate) fn press(&mut self, key: &str) {
        self.press_with(key, 0);
    }

    pub(crate) fn press_with_shift(&mut self, key: &str) {
        self.press_with(key, 8);
    }

    fn press_with(&mut self, key: &str, modifiers: u8) {
        let (code, text) = match key {
            "Tab" => (9, ""),
            "Enter" => (13, "\r"),
            _ => (0, ""),
        };
        for kind in ["keyDown", "keyUp"] {
            let event = json!({ "type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text, "modifiers": modifiers });
            self.ask("Input.dispatchKeyEvent", event);
        }
    }

    /// Checks that the page has asked for no other file, and has had no error.
    #[track_caller]
    pub(crate) fn assert_nothing_loaded_or_failed(&self) {
        let requests = self.events("Network.requestWillBeSent");
        let urls = requests.iter().map(|event| event["request"]["url"].as_str().unwrap());
        assert_eq!(urls.filter(|url| *url != "data:,").count(), 1, "{requests:?}");
        for trouble in ["Runtime.exceptionThrown", "Log.entryAdded"] {
            assert_eq!(self.events(trouble), Vec::<&Value>::new());
        }
    }

    /// The parameters of each event of this kind so far.
    fn events(&self, method: &str) -> Vec<&Value> {
        let events = self.events.iter().filter(|event| event["method"] == method);
        events.map(|event| &event["params"]).collect()
    }
}

impl Drop for Browser {
    /// Chromium ends when its pipe closes, and must have done so before its folder goes.
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        if self.process.wait().is_err() {
            self.folder.disable_cleanup(true);
        }
    }
}
