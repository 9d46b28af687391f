//! What earlier releases stored opens whole.
//!
//! The folder of each format holds an agent, the same sessions in SQLite and in PostgreSQL, and each
//! request as its server received it. That format's release wrote them, and they never change.

mod format_1;
mod format_2;

use std::{collections::BTreeMap, fs};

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
