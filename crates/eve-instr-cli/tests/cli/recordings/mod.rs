//! Recordings from eve. The text that stands for eve's own is made up; `cargo xtask eve` runs the
//! real thing.

mod importing;
mod replaying;

use serde_json::{Value, json};

use crate::support::{Project, Run, SEED, dynamic};

const TIME: i64 = 1_700_000_000_000;
const TOOL: &str = r#"import { defineTool } from "eve/tools";
    export default defineTool({ description: "Finds.", inputSchema: { type: "object" }, execute: () => 1 });"#;

fn project() -> Project {
    Project::new(&[
        ("package.json", r#"{ "dependencies": { "eve": "1.9.0" } }"#),
        ("agent/instructions.md", "Be kind.\n\nBe brief.\n"),
        ("agent/instructions/seed.ts", SEED.1),
        ("agent/instructions/clock.ts", &dynamic("system", "`Today is ${ctx.session.id}`")),
        ("agent/skills/repair.md", "---\ndescription: Mends a wheel.\n---\nTrue it."),
        ("agent/tools/find.ts", TOOL),
        ("agent/subagents/helper/instructions.md", "Help out."),
    ])
}

fn system(day: &str) -> String {
    format!(
        "Heading\nBe kind.\n\nBe brief.\n\nMade-up preamble.\n\nSkills:\n- repair: Mends a wheel.\n\nToday is {day}\n\nStray text."
    )
}

fn user(kind: &str, text: &str) -> Value {
    json!({ "role": "user", "kind": kind, "content": text })
}

fn said(text: &str) -> Value {
    json!({ "role": "assistant", "content": [{ "type": "text", "text": text }] })
}

/// The lines of a recording, each a millisecond after the one before.
#[derive(Default)]
struct Lines(Vec<String>);

impl Lines {
    fn push(&mut self, session: &str, kind: &str, fields: Value) -> &mut Self {
        let at = TIME + self.0.len() as i64;
        self.0.push(format!(
            r#"{{"recording":1,"session":"{session}","at":{at},"{kind}":{fields}}}"#
        ));
        self
    }

    /// A call whose line has the id `key`. One with no `base` among its `fields` is written whole.
    fn call(&mut self, session: &str, key: &str, fields: Value) -> &mut Self {
        let model = json!({ "provider": "openai.chat", "modelId": "test" });
        let mut call = json!({ "id": key, "key": key, "eve": "1.9.0", "model": model });
        if fields["base"].is_null() {
            let tool = |name| json!({ "name": name, "description": "word ".repeat(100), "inputSchema": {} });
            call["system"] = json!({ "role": "system", "content": system("Monday") });
            call["tools"] = json!(["bash", "find", "helper", "crm__search"].map(tool));
        }
        call.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.push(session, "call", call)
    }

    fn answer(&mut self, session: &str, key: &str, part: Value) -> &mut Self {
        let usage = json!({ "inputTokens": 90, "outputTokens": 2, "inputTokenDetails": { "cacheReadTokens": 7 } });
        self.push(session, "answer", json!({ "key": key, "content": [part], "usage": usage }))
    }

    fn reply(&mut self, session: &str, key: &str, text: &str) -> &mut Self {
        self.answer(session, key, json!({ "type": "text", "text": text }))
    }

    fn end(&mut self, session: &str, turn: &str) -> &mut Self {
        self.push(session, "end", json!({ "turn": turn, "outcome": "completed" }))
    }

    fn text(&self) -> String {
        self.0.join("\n") + "\n"
    }
}

/// Session `a` has a tool call, new system text, a failed call, a compaction and a clear. A
/// subagent's session `b` is interleaved with it.
fn conversation() -> Lines {
    let seed = user("context.instruction", "seed");
    let call = json!({ "type": "tool-call", "toolCallId": "c1", "toolName": "find", "input": { "order": 7 } });
    let output = json!({ "type": "json", "value": { "status": "shipped" } });
    let result =
        json!({ "type": "tool-result", "toolCallId": "c1", "toolName": "find", "output": output });
    let (asked, answered) = (
        json!({ "role": "assistant", "content": [call] }),
        json!({ "role": "tool", "content": [result] }),
    );
    let mut lines = Lines::default();
    lines
        .call("a", "a1", json!({ "turn": "t1", "messages": [seed, user("user", "Where is 7?")] }))
        .call("b", "b1", json!({ "turn": "t1", "subagent": "helper", "system": "Heading\nHelp out.\n\nMade up.", "messages": [user("user", "Look")] }))
        .answer("a", "a1", json!({ "type": "tool-call", "callId": "c1", "toolName": "find", "input": { "order": 7 } }))
        .call("a", "a2", json!({ "base": "a1", "turn": "t1", "messages": [[0, 2], asked, answered] }))
        .reply("b", "b1", "Seen")
        .reply("a", "a2", "Shipped")
        .end("a", "t1")
        .end("b", "t1")
        .call("a", "a3", json!({ "base": "a2", "turn": "t2", "system": system("Tuesday"), "messages": [[0, 4], said("Shipped"), user("context.state", "No tasks."), user("user", "And 8?")] }))
        .push("a", "answer", json!({ "key": "a3", "error": "overloaded" }))
        .call("a", "a4", json!({ "base": "a3", "turn": "t2", "messages": [[0, 7]] }))
        .reply("a", "a4", "Lost")
        .end("a", "t2")
        .call("a", "a5", json!({ "system": "Sum up.", "tools": [], "messages": [user("context.compaction", "All of it")] }))
        .reply("a", "a5", "Two orders")
        .call("a", "a6", json!({ "base": "a4", "turn": "t3", "messages": [user("context.compaction", "Earlier:"), said("Two orders"), [0, 1], user("user", "Thanks")] }))
        .reply("a", "a6", "Welcome")
        .end("a", "t3")
        .call("a", "a7", json!({ "base": "a6", "turn": "t4", "messages": [[2, 3], user("user", "Hello")] }))
        .reply("a", "a7", "Hi")
        .end("a", "t4");
    lines
}

fn import(project: &Project, recording: impl AsRef<[u8]>) -> Run {
    project.write("recording.jsonl", recording);
    project.run(&["import", "recording.jsonl"])
}

fn imported(recording: impl AsRef<[u8]>) -> Project {
    let project = project();
    import(&project, recording).ok();
    project
}
