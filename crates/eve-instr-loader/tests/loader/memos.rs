//! The rules of `ctx.memo`, as TypeScript meets them.

use crate::{
    chat::{Chat, dynamic},
    support::{Project, Verdicts},
};

/// A project whose resolver runs `body` on line 3, and shows what that returns.
///
/// `run()` counts its calls, `input` is the turn's text, and `pause()` waits for a timer.
fn project(body: &str) -> Project {
    let resolver = dynamic(&format!(
        "async ({{ memo, turn: {{ input: [{{ text: input }}] }} }}) => {{\n\
         const shown = await (async () => {{ {body} }})();\n\
         return {{ content: JSON.stringify(shown) }} }}"
    ));
    let helpers = "let runs = 0; const run = () => ++runs; \
                   const pause = () => new Promise((done) => setTimeout(done, 1));";
    Project::new(&[("instructions.ts", &format!("{helpers}{resolver}"))])
}

const FAILED: &str = "instructions.ts failed: instructions.ts:3: ";

/// A case's name, its resolver's body, and each turn's input with what is shown.
type Case<'a> = (&'a str, &'a str, &'a [(&'a str, &'a str)]);

async fn check(cases: &[Case<'_>]) {
    let mut verdicts = Verdicts::default();
    for (case, body, turns) in cases {
        let project = project(body);
        let chat = Chat::new(&project.loader());
        for (input, expected) in *turns {
            let shown = chat.system("s", *input).await.replace(FAILED, "error: ");
            verdicts.compare(case, shown, *expected);
        }
    }
}

#[tokio::test]
async fn a_result_is_kept_while_its_key_is_used() {
    check(&[
        (
            "an unused key is dropped",
            "return memo(input, run)",
            &[("a", "1"), ("a", "1"), ("b", "2"), ("a", "3")],
        ),
        (
            "keys compare as canonical JSON",
            "return memo(JSON.parse(input), run)",
            &[(r#"{"a":1,"b":[2]}"#, "1"), (r#"{"b":[2.0],"a":1}"#, "1"), ("1", "2"), ("\"1\"", "3")],
        ),
        (
            "undefined alone is null",
            "return memo(input === 'null' ? null : undefined, () => void run()).then((r) => [r, runs])",
            &[("null", "[null,1]"), ("undefined", "[null,1]")],
        ),
        (
            "a throw saves nothing",
            "return memo('k', () => { run(); if (input === 'bad') throw new Error('no'); return runs })",
            &[("bad", "error: no"), ("good", "2"), ("bad", "2")],
        ),
        (
            "a result outlives a turn that fails",
            "const r = await memo('k', run); if (input === 'bad') throw new Error('no'); return r",
            &[("bad", "error: no"), ("good", "1")],
        ),
        (
            "changing a result changes nothing saved",
            "const r = await memo('k', () => ({ list: [], gone: undefined })); r.list.push(input); return r",
            &[("a", r#"{"list":["a"]}"#), ("b", r#"{"list":["b"]}"#)],
        ),
        (
            "half of a pair is kept",
            "const half = '😀'[0]; return await memo([half], () => half + run()) === half + 1",
            &[("a", "true"), ("b", "true")],
        ),
    ])
    .await;
}

#[tokio::test]
async fn memos_run_side_by_side_but_never_one_inside_another() {
    let nested = "error: memos cannot be nested; \
                  await the inner one first, and use its result in the outer";
    let nested = &[("a", nested)];
    check(&[
        (
            "side by side",
            "const slow = async () => (await pause(), run()); \
             return Promise.all([memo('a', slow), pause().then(() => memo('b', slow))])",
            &[("a", "[1,2]"), ("b", "[1,2]")],
        ),
        ("one after the other", "return [await memo('a', pause), await memo('b', run)]", &[("a", "[null,1]")]),
        ("inside", "return memo('a', () => memo('b', run))", nested),
        ("after an await", "return memo('a', async () => (await pause(), memo('b', run)))", nested),
        ("in a callback", "return memo('a', () => pause().then(() => memo('b', run)))", nested),
        (
            "in a loop",
            "return memo('a', async () => { for await (const _ of [pause()]) await memo('b', run) })",
            nested,
        ),
    ])
    .await;
}

#[tokio::test]
async fn a_broken_rule_is_named_without_the_key_or_the_result() {
    let not_json = |what: &str| {
        format!(
            "error: a memo's {what}, which is not JSON; \
             use null, strings, finite numbers, booleans, arrays and plain objects"
        )
    };
    let too_large = |what: &str, bytes: u32, limit: u32| {
        format!(
            "error: {what} has {bytes} bytes, over the limit of {limit}; keep ids, not whole records"
        )
    };
    let twice =
        "error: a memo key was used twice in one evaluation; give each memo a key of its own";
    let cases = [
        ("await memo('secret', run); await memo('secret', run)", twice.into()),
        ("await memo({ id: undefined }, run)", not_json("key holds undefined")),
        ("await memo([NaN], run)", not_json("key holds NaN")),
        (
            "await memo('k', () => ({ at: new Date() }))",
            not_json("result holds an instance of Date"),
        ),
        ("await memo('k', () => new Map())", not_json("result holds an instance of Map")),
        ("await memo('k', () => 1n)", not_json("result holds a bigint")),
        ("await memo('k', 'secret')", "error: `ctx.memo` takes a key and a function".into()),
        ("await memo('k'.repeat(65535), run)", too_large("a memo's key", 65537, 65536)),
        (
            "await memo('k', () => 'r'.repeat(2 ** 20))",
            too_large("a memo's result", 1048578, 1048576),
        ),
        (
            "for (const key of 'abcde') await memo(key, () => 'r'.repeat(1e6))",
            too_large("this definition's set of memos", 5000170, 4194304),
        ),
    ];
    for (body, expected) in cases {
        check(&[(body, body, &[("a", &expected)])]).await;
    }
}

#[tokio::test]
async fn an_idempotency_key_belongs_to_a_session_and_a_key() {
    let project = project("return memo(input, (call) => call.idempotencyKey)");
    let chat = Chat::new(&project.loader());
    let first = chat.system("s", "a").await;
    assert_ne!(chat.system("s", "b").await, first);
    assert_eq!(chat.system("s", "a").await, first);
    assert_ne!(chat.system("t", "a").await, first);
}

#[tokio::test]
async fn the_signal_is_aborted_when_the_turn_ends() {
    let body = "await memo('k', ({ abortSignal }) => { globalThis.signal = abortSignal }); \
                while (input === 'next' && !signal.aborted) await pause(); return signal.aborted";
    check(&[("kept from the first turn", body, &[("first", "false"), ("next", "true")])]).await;
}

#[tokio::test]
async fn a_rebuild_keeps_memos_and_an_edit_drops_them() {
    let project = project("return memo('k', () => input)");
    let chat = Chat::new(&project.loader());
    let deploy = || chat.0.deploy(project.loader().build().unwrap().agent().unwrap());
    chat.system("s", "first").await;
    deploy();
    assert_eq!(chat.system("s", "second").await, "\"first\"");
    project.write("skills/new.md", "New.");
    deploy();
    assert_eq!(chat.system("s", "third").await, "\"third\"");
}
