//! A fixed clock, seeded random values and a stand-in for `fetch`.

use eve_instr_loader::{FetchResponse, Pins};

use crate::{
    chat::{Chat, dynamic},
    support::{Project, outline},
};

const NEW_YEAR: u64 = 1_767_225_600_000;

fn project(expression: &str) -> Project {
    let resolver = dynamic(&format!("async () => ({{ content: `${{await {expression}}}` }})"));
    let imports = "import { getRandomValues, randomBytes, randomInt, randomUUID } from 'crypto';";
    Project::new(&[("agent/instructions.ts", &format!("{imports} {resolver}"))])
}

async fn system(project: &Project, pins: Pins) -> String {
    let agent = project.loader().load().unwrap().agent_pinned(pins).unwrap();
    Chat::with(agent, |runtime| runtime).system("s", "Hi.").await
}

#[test]
fn a_build_sees_the_pins_and_leaves_the_cache_alone() {
    let source = "export default { content: new Date().toISOString() };";
    let project = Project::new(&[("agent/instructions.ts", source)]);
    let real = project.outline();
    let pinned = outline(project.loader().pinned(Pins::new(0, || NEW_YEAR)).load());
    assert_eq!(pinned, ["instructions.ts System: 2026-01-01T00:00:00.000Z"]);
    assert_eq!(project.outline(), real);
}

#[tokio::test]
async fn every_way_to_read_the_clock_is_pinned() {
    let year = "new Intl.DateTimeFormat('en-US', { year: 'numeric', timeZone: 'UTC' }).format()";
    let project = project(&format!("[Date.now(), +new Date(), Date.parse(Date()), {year}]"));
    let shown = system(&project, Pins::new(0, || NEW_YEAR)).await;
    assert_eq!(shown, format!("{NEW_YEAR},{NEW_YEAR},{NEW_YEAR},2026"));
}

/// `cargo xtask ci` runs this again in another zone and locale.
#[tokio::test]
async fn local_time_is_utc() {
    let project = project(
        "[new Date(), new Date().getHours(), +new Date(2026, 0, 1), +new Date('2026-01-01T00:00'), \
         Date.parse('2026-01-01T01:00+01:00'), new Date().toLocaleDateString()].join('|')",
    );
    let written = "Thu Jan 01 2026 00:00:00 GMT+0000 (Coordinated Universal Time)";
    let expected = format!("{written}|0|{NEW_YEAR}|{NEW_YEAR}|{NEW_YEAR}|1/1/2026");
    assert_eq!(system(&project, Pins::new(0, || NEW_YEAR)).await, expected);
}

/// The expected values are those of Node 24.
#[tokio::test]
async fn without_pins_local_time_follows_the_agents_own_zone() {
    let project = project(
        "[new Date(0).getHours(), new Date(0).toLocaleTimeString(), new Date(0).toString().slice(0, 33), \
         new Date(0).getTimezoneOffset(), new Date(2026, 2, 8, 2, 30).toJSON(), \
         new Date('2026-11-01T01:30').toJSON(), new Date(new Date(2026, 0, 1, 9).setMonth(6)).toJSON(), \
         new Date(NaN).getHours(), new Date('no'), new Date(1e16), new Date(1850, 0, 1).toJSON(), \
         new Date('9999-12-31T23:59:59').getFullYear(), new Date(0).getYear(), \
         new Date('2020-07-01 ').toJSON(), new Date('Jul 1 (a (b) c) 2020').toJSON()].join('|')",
    );
    project.write(".env", "TZ=America/St_Johns");
    let path = std::env::var("PATH").map(|path| ("PATH", path));
    let shown = Chat::new(&project.loader().environment(path)).system("s", "Hi.").await;
    let expected = "20|8:30:00 PM|Wed Dec 31 1969 20:30:00 GMT-0330|210|2026-03-08T06:00:00.000Z|\
        2026-11-01T04:00:00.000Z|2026-07-01T11:30:00.000Z|NaN|Invalid Date|Invalid Date|\
        1850-01-01T03:30:52.000Z|9999|69|2020-07-01T02:30:00.000Z|2020-07-01T02:30:00.000Z";
    assert_eq!(shown, expected);
}

#[tokio::test]
async fn date_text_keeps_its_own_offset() {
    let project = project(
        "['10:00 PM +0100', '4:00 PM -0500', '9:00 PM Z', '4:00 PM EST', '22:00 +0100', '21:00 (a (b) CET)']\
         .map((time) => new Date(`Jan 15 2024 ${time}`).getUTCHours()).join('|')",
    );
    assert_eq!(system(&project, Pins::new(0, || NEW_YEAR)).await, "21|21|21|21|21|21");
}

#[tokio::test]
async fn random_values_follow_the_seed() {
    let project = project(
        "[Math.random(), crypto.randomUUID(), randomUUID(), randomBytes(8).toString('hex'), \
         randomInt(1e9), getRandomValues(new Uint32Array(1)), \
         crypto.getRandomValues(new Uint32Array(1))]",
    );
    let first = system(&project, Pins::new(1, || 0)).await;
    assert_eq!(system(&project, Pins::new(1, || 0)).await, first);
    let other = system(&project, Pins::new(2, || 0)).await;
    let differing = first.split(',').zip(other.split(',')).filter(|(a, b)| a != b);
    assert_eq!(differing.count(), 7, "{first}\n{other}");
}

#[tokio::test]
async fn a_seeded_function_refuses_what_the_real_one_does() {
    for call in ["randomInt(5, 5)", "getRandomValues(new Float64Array(1))"] {
        let shown = system(&project(call), Pins::new(1, || 0)).await;
        assert!(shown.starts_with("instructions.ts failed"), "{call}: {shown}");
    }
}

#[tokio::test]
async fn fetch_is_answered_or_refused() {
    let project = project(
        "fetch('http://127.0.0.1:1/plan?key=1', { method: 'POST', body: 'c-1' })\
         .then(async (got) => [got.status, got.headers.get('via'), await got.text()])",
    );
    let pins = Pins::new(0, || 0);
    let echo = pins.clone().fetch(|request| {
        let body = format!("{} {} {}", request.method, request.url, request.body);
        Some(FetchResponse::new(201, body).header("via", "pin"))
    });
    assert_eq!(system(&project, echo).await, "201,pin,POST http://127.0.0.1:1/plan?key=1 c-1");
    let refusal = "instructions.ts failed: agent/instructions.ts:2: \
                   TypeError: POST http://127.0.0.1:1/plan is not pinned";
    assert_eq!(system(&project, pins).await, refusal);
}
