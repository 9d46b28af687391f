//! An engine needs only the public messages, all of which are JSON.

#![cfg(feature = "engine")]
#![allow(clippy::unwrap_used, reason = "test helpers fail by panicking")]

use std::{collections::BTreeMap, io, sync::Arc};

use eve_instr_model::{Instruction, Scope};
use eve_instr_script::{
    Diagnostic, Environment,
    engine::{
        Engine, Host, Instance, Job, Monitor, Runner, Setup, block_on, requests::ResolveInstruction,
    },
};
use parking_lot::Mutex;
use serde_json::json;

/// Runs no code. It reports a refusal, and answers with an instruction that holds the request.
struct Mirror;

struct MirrorInstance(Arc<Host>);

impl Engine for Mirror {
    fn start(&self, setup: Arc<Setup>) -> io::Result<Box<dyn Instance>> {
        Ok(Box::new(MirrorInstance(Host::new(setup))))
    }
}

impl Instance for MirrorInstance {
    fn submit(&self, job: Job) {
        let id = self.0.admit(job.pending);
        let query = json!({ "kind": "Refused", "message": "no sockets", "stack": "" });
        self.0.answer(serde_json::from_value(query).unwrap()).unwrap();
        self.0.finish(id, Ok(json!(["user", job.request]).to_string()));
        self.0.wake_callers();
    }

    fn is_alive(&self) -> bool {
        true
    }

    fn stop(&self) {}
}

#[derive(Default)]
struct Heard(Mutex<Vec<String>>);

impl Monitor for Heard {
    fn refused(&self, refusal: Diagnostic) {
        self.0.lock().push(refusal.to_string());
    }
}

#[test]
fn another_engine_takes_requests_and_asks_its_host() {
    let (heard, environment) =
        (Arc::new(Heard::default()), Environment::from_variables(&[], []).unwrap());
    let setup = Setup::new(Arc::new(BTreeMap::new()), ".".into(), environment, heard.clone());
    let runner = Runner::start(&Mirror, Arc::new(setup)).unwrap();

    let request = ResolveInstruction { scope: Scope::Turn };
    let answer = block_on(runner.run("a.ts".into(), &request, None), None).unwrap().unwrap();
    let sent = Instruction::user(r#"{"kind":"ResolveInstruction","scope":"turn"}"#);
    assert_eq!(answer.map(Instruction::from), Some(sent));
    assert_eq!(*heard.0.lock(), ["a.ts: no sockets"]);
}
