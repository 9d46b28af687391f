//! Headless Chromium, driven through its DevTools pipe.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Command, Stdio},
};

use serde_json::{Value, json};
use tempfile::TempDir;

/// Chromium reads commands from descriptor 3, and answers on 4. As root it has no sandbox to offer.
const START: &str = r#"[ "$(id -u)" = 0 ] && root=--no-sandbox
exec "${EVE_INSTR_TEST_CHROMIUM:-chromium}" $root --headless --disable-gpu --disable-quic \
  --no-first-run --disable-background-networking --disable-component-update --disable-sync \
  --user-data-dir="$0/profile" --remote-debugging-pipe 3<&0 4>&1 >/dev/null 2>&1"#;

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
        while browser.value("location.protocol + document.readyState") != "file:complete" {}
        browser.wait_until_drawn();
        browser
    }

    pub(crate) fn wait_until_drawn(&mut self) {
        self.value("new Promise((end) => requestAnimationFrame(() => requestAnimationFrame(end)))");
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

    pub(crate) fn press(&mut self, key: &str) {
        let (code, text) = match key {
            "Tab" => (9, ""),
            "Enter" => (13, "\r"),
            _ => (0, ""),
        };
        for kind in ["keyDown", "keyUp"] {
            let event =
                json!({ "type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text });
            self.ask("Input.dispatchKeyEvent", event);
        }
    }

    /// The parameters of each event of this kind so far.
    pub(crate) fn events(&self, method: &str) -> Vec<&Value> {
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
