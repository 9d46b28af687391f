//! What earlier releases stored opens whole.
//!
//! The folder of each format holds an agent, the same sessions in SQLite and in PostgreSQL, and each
//! request as its server received it. That format's release wrote them, and they never change.

mod format_1;
mod format_2;

use std::{collections::BTreeMap, fs};

use eve_instr_mock::{Api, MockModel};
use serde_json::json;

use crate::support::{Project, postgres, repository};

const FOLDER: &str = "crates/eve-instr-cli/tests/cli/released";

/// The fixtures in the folder with this name.
struct Release(&'static str);

impl Release {
    fn read(&self, file: &str) -> Vec<u8> {
        fs::read(repository().join(FOLDER).join(self.0).join(file)).unwrap()
    }

    fn agent(&self) -> Project {
        let project = Project::new(&[]);
        project.copy(&format!("{FOLDER}/{}/agent", self.0), "agent");
        project
    }

    fn on_sqlite(&self, project: Project) -> Project {
        project.write("sessions.db", self.read("sessions.db"));
        project.with("EVE_INSTR_STORE", "sessions.db")
    }

    fn on_postgres(&self, project: Project, test: impl FnOnce(Project)) {
        let (server, schema) = (postgres(), format!("test_{:x}", fastrand::u64(..)));
        let run = |sql: String| {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            runtime.unwrap().block_on(async {
                let (client, driver) =
                    tokio_postgres::connect(&server, tokio_postgres::NoTls).await.unwrap();
                tokio::spawn(driver);
                client.batch_execute(&sql).await.unwrap();
            });
        };
        let dump = String::from_utf8(self.read("postgres.sql")).unwrap();
        run(format!("CREATE SCHEMA {schema}; SET search_path = {schema}; {dump}"));
        let joint = if server.contains('?') { '&' } else { '?' };
        let url = format!("{server}{joint}options=-csearch_path%3D{schema}");
        test(project.with("EVE_INSTR_STORE", url));
        run(format!("DROP SCHEMA {schema} CASCADE"));
    }

    /// A replay finds no change until a file is edited, and then sends the same prompts with that edit.
    fn assert_replays(&self, project: Project) {
        let report = project.run(&["replay", "--latest=50", "--json"]).json();
        assert!(report["calls"] == json!([]) && report["skipped"]["unchanged"] != 0, "{report}");

        let policy = fs::read_to_string(project.path("agent/instructions.md")).unwrap();
        project.write("agent/instructions.md", format!("{} Edited.", policy.trim()));
        project.run(&["replay", "--latest=50"]).fails_with("base URL");
        let mock = MockModel::builder().start().unwrap();
        let project = project.with("EVE_INSTR_BASE_URL", mock.base_url());
        let report = project.run(&["replay", "--latest=50", "--yes"]).stdout;
        // The mock serves the gateway at another URL, so it refuses the call that went there.
        assert!(mock.refusals().iter().all(|why| why.contains("providerOptions")));
        assert!(
            report.contains("instructions.md changed") && !report.contains("earlier.ts"),
            "{report}"
        );
        let stored: BTreeMap<String, Vec<String>> =
            serde_json::from_slice(&self.read("requests.json")).unwrap();
        assert!(mock.calls() > 5);
        for request in mock.requests() {
            let body = String::from_utf8(request.body).unwrap();
            let unedited = body.replace(" Edited.", "");
            let is_stored = stored.values().flatten().any(|stored| *stored == unedited);
            assert!(unedited != body && (is_stored || request.api != Api::Chat), "{body}");
        }

        let resolver = "agent/instructions/earlier.ts";
        let code = fs::read_to_string(project.path(resolver)).unwrap();
        project.write(resolver, code.replace("Said earlier", "Before"));
        let report = project.run(&["replay", "--latest=50", "--json"]).json();
        assert_eq!(report["caveats"][0], json!({ "unknown_edit": "instructions/earlier.ts" }));
    }

    fn assert_requests_rebuild(&self, project: &Project) {
        let requests: BTreeMap<String, Vec<String>> =
            serde_json::from_slice(&self.read("requests.json")).unwrap();
        for (session, bodies) in &requests {
            for (number, body) in (1..).zip(bodies) {
                let rebuilt =
                    project.run(&["explain", session, "--body", &format!("--call={number}")]);
                assert_eq!(rebuilt.ok(), *body, "call {number} of {session}");
            }
        }
    }
}
