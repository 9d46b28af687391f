//! The samples of docs/engines.md, run against real servers with the repository's own packages.

mod mcp;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use tokio::task::JoinSet;

use crate::{
    chat::{Chat, finish},
    support::Project,
};

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// A project with the page's `package.json`, and its file at `path`.
fn sample(path: &str) -> Project {
    let page = fs::read_to_string(repository().join("docs/engines.md")).unwrap();
    let project = Project::new(&[("agent/instructions.md", "")]);
    for path in ["package.json", path] {
        let (_, rest) = page.split_once(&format!(" title=\"{path}\"\n")).unwrap();
        project.write(path, rest.split_once("```").unwrap().0);
    }
    project.link("node_modules", repository().join("node_modules").to_str().unwrap());
    project
}

fn node(script: &str) -> Command {
    let mut command = Command::new("node");
    command.current_dir(repository()).args(["--input-type=module", "--eval", script]);
    command
}

/// Runs `statements`, and gives the first value of the last.
fn sql(url: &str, statements: &str) -> String {
    let script = "import pg from 'pg';
        const client = new pg.Client(process.argv[1]);
        await client.connect();
        const results = [await client.query(process.argv[2])].flat();
        console.log(...Object.values(results.at(-1).rows[0] ?? {}));
        await client.end();";
    let output = node(script).args([url, statements]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().into()
}

#[tokio::test]
#[ignore = "needs Node, `npm install` and EVE_INSTR_TEST_POSTGRES"]
async fn a_hundred_sessions_of_two_tenants_read_postgres_through_one_pool() {
    let url = env::var("EVE_INSTR_TEST_POSTGRES").unwrap();
    let name = format!("briefs_{}", std::process::id());
    sql(
        &url,
        &format!(
            "create schema {name};
         create table {name}.briefs as select tenant, 'About ' || tenant as text
         from unnest(array['acme', 'globex']) as tenant"
        ),
    );
    let project = sample("agent/instructions/brief.ts");
    let chat = Chat::new(&project.loader().environment([
        ("DATABASE_URL", url.clone()),
        ("PGAPPNAME", name.clone()),
        ("PGOPTIONS", format!("-c search_path={name}")),
    ]));
    let mut turns = JoinSet::new();
    for number in 0..100 {
        let tenant = ["acme", "globex"][number % 2];
        // Each tenant has sessions of the same names.
        let id = format!("s{}", number / 2).parse().unwrap();
        let session = chat.0.tenant(tenant.parse().unwrap()).session(id);
        turns.spawn(async move {
            for _ in 0..2 {
                let prompt = finish(session.begin("Hi.").await.unwrap()).await;
                assert_eq!(prompt.system.as_str(), format!("About {tenant}"));
            }
        });
    }
    turns.join_all().await;
    let connections = sql(
        &url,
        &format!(
            "drop schema {name} cascade;
         select count(*) from pg_stat_activity where application_name = '{name}'"
        ),
    );
    assert!((1..=10).contains(&connections.parse::<u32>().unwrap()), "{connections} connections");
}
