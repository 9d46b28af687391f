//! Runs the benchmarks, and compares their ratios with the targets.

use std::{path::Path, time::Duration};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use xshell::{Shell, cmd};

/// A benchmark, another that it is measured against, and how many times as long it may take.
const TARGETS: [(&str, &str, f64); 22] = [
    ("assemble/100000", "assemble/10", 1.2),
    ("rust_resolvers/unchanged/1000", "rust_resolvers/unchanged/10", 1.5),
    ("rust_resolvers/unchanged/100000", "rust_resolvers/unchanged/10", 1.5),
    ("rust_resolvers/changing/1000", "rust_resolvers/changing/10", 1.5),
    ("rust_resolvers/changing/100000", "rust_resolvers/changing/10", 1.5),
    ("typescript_resolvers/1000", "typescript_resolvers/10", 1.5),
    ("typescript_resolvers/100000", "typescript_resolvers/10", 1.5),
    // The bare calls have no lazy context, checks, saved memos or deadlines. Those cost about as much
    // as the calls and both wake-ups together, and more where a thread wakes quickly.
    ("typescript_resolvers/100000", "bare_engine/ten_calls_on_another_thread", 3.0),
    ("encode_1000_messages/chat", "encode_1000_messages/plain_structs", 3.0),
    ("encode_1000_messages/messages", "encode_1000_messages/plain_structs", 3.0),
    ("encode_1000_messages/gateway", "encode_1000_messages/plain_structs", 3.0),
    ("open/100000", "open/1000", 2.0),
    ("open/fork/100000", "open/fork/1000", 2.0),
    ("list/sqlite/page/100000", "list/sqlite/page/1000", 2.0),
    ("list/sqlite/open/100000", "list/sqlite/open/1000", 2.0),
    ("list/sqlite/caller/100000", "list/sqlite/caller/1000", 2.0),
    ("list/sqlite/latest/100000", "list/sqlite/latest/1000", 2.0),
    ("explain/sliced/2000", "explain/sliced/200", 15.0),
    ("explain/first_call/2000", "explain/first_call/200", 1.5),
    ("service/follow/2000", "service/follow/20", 2.0),
    ("service/charges/2000", "service/charges/20", 2.0),
    ("cost/100000", "cost/10000", 12.0),
];

pub(crate) fn run(sh: &Shell) -> Result<()> {
    // A folder of its own, so that no figure is left over from another run.
    let results = sh.create_temp_dir()?;
    cmd!(sh, "cargo bench --locked --all-features --bench *")
        .env("CRITERION_HOME", results.path())
        .run()?;
    let mut missed = 0;
    for (id, baseline, target) in TARGETS {
        let (time, base) = (median(sh, results.path(), id)?, median(sh, results.path(), baseline)?);
        let ratio = time.div_duration_f64(base);
        let verdict = if ratio <= target { "ok" } else { "MISSED" };
        missed += usize::from(ratio > target);
        println!("{verdict:6} {id}, {time:.2?}, is {ratio:.2}× {baseline}, {base:.2?} ({target}×)");
    }
    ensure!(missed == 0, "{missed} of {} targets were missed", TARGETS.len());
    Ok(())
}

fn median(sh: &Shell, results: &Path, id: &str) -> Result<Duration> {
    let read = |file: &Path| Ok::<Value, anyhow::Error>(sh.read_file(file)?.parse()?);
    let mut folders = vec![results.to_owned()];
    // Criterion makes folder names from ids in its own way, and notes the id inside.
    while let Some(folder) = folders.pop() {
        if read(&folder.join("new/benchmark.json")).is_ok_and(|about| about["full_id"] == id) {
            let estimates = read(&folder.join("new/estimates.json"))?;
            let nanoseconds =
                estimates["median"]["point_estimate"].as_f64().context("no median")?;
            return Ok(Duration::from_secs_f64(nanoseconds / 1e9));
        }
        folders.extend(sh.read_dir(folder)?.into_iter().filter(|path| path.is_dir()));
    }
    anyhow::bail!("no benchmark has the id {id}")
}
