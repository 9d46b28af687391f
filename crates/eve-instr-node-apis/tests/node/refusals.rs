//! An unsupported API can be imported, and using it throws an error that names it.

use futures_executor::block_on;
use rquickjs::{CatchResultExt, Module};

use crate::project::Project;
use eve_instr_node_apis as node;

#[test]
fn every_module_of_node_imports() {
    let member_names = include_str!("../../src/member_names.txt");
    let names = member_names.lines().filter_map(|line| line.split_once(": ")).map(|(name, _)| name);
    let names: Vec<_> = names.filter(|name| name.starts_with("node:")).collect();
    assert!(names.contains(&"node:child_process"));
    block_on(Project::new().engine().with(|ctx| {
        for name in names {
            let source = node::module_source(name).unwrap();
            let loaded = Module::evaluate(ctx.clone(), name, source).and_then(|done| done.finish());
            loaded.catch(&ctx).unwrap_or_else(|error| panic!("{name}: {error}"))
        }
    }));
}

#[test]
fn a_bare_name_is_a_module_only_where_node_says_so() {
    let known = |name| node::module_source(name).is_some();
    assert_eq!(["fs", "fs/promises", "node:sqlite"].map(known), [true; 3]);
    assert_eq!(["sqlite", "test", "zod", "node:zod", "URL.prototype"].map(known), [false; 5]);
}

#[test]
fn what_is_missing_can_be_set_up_without_being_used() {
    let setup = "const { exec } = require('child_process'); util.promisify(exec); \
        class A extends require('stream').Readable {}; class B extends TransformStream {}; \
        return [({}) instanceof ReadableStream, typeof (await exec)]";
    assert_eq!(Project::new().answer(setup), r#"[false,"function"]"#);
}

#[test]
fn what_is_missing_fails_by_name() {
    let cases = [
        ("require('child_process').execSync('x')", "node:child_process.execSync"),
        ("new (require('node:sqlite').DatabaseSync)()", "node:sqlite.DatabaseSync"),
        ("require('assert')(true)", "node:assert"),
        ("fs.createReadStream('x')", "node:fs.createReadStream"),
        ("await fs.promises.open('x')", "node:fs/promises.open"),
        ("fs.constants.O_RDONLY | 1", "fs.constants.O_RDONLY"),
        ("fs.statSync('.').mode", "Stats.prototype.mode"),
        ("fs.statSync('.', { bigint: true })", "The option \"bigint\" of fs.stat"),
        ("path.win32.join('a')", "node:path.win32.join"),
        (
            "new (require('async_hooks').AsyncLocalStorage)().run(1, () => {})",
            "AsyncLocalStorage.prototype.run",
        ),
        (
            "require('diagnostics_channel').channel('a').subscribe(() => {})",
            "Subscribing to a diagnostics channel",
        ),
        ("require('async_hooks').AsyncLocalStorage.snapshot()", "AsyncLocalStorage.snapshot"),
        (
            "new (require('async_hooks').AsyncLocalStorage)().exit()",
            "AsyncLocalStorage.prototype.exit",
        ),
        ("process.exit(1)", "process.exit"),
        ("process.stdin.on('data', () => {})", "process.stdin.on"),
        ("path.join(navigator.platform)", "navigator.platform"),
        ("process.env.TZ = 'Asia/Tokyo'", "Changing process.env.TZ"),
        ("Buffer.alloc(2).swap16()", "Buffer.prototype.swap16"),
        ("require('crypto').createHash('sha3-256')", "The algorithm \"sha3-256\""),
        ("await crypto.subtle.encrypt()", "crypto.subtle.encrypt"),
        ("await new Response('').formData()", "Response.prototype.formData"),
        ("new Response('').body.pipeThrough()", "ReadableStream.prototype.pipeThrough"),
        ("await fetch(server, { integrity: 'sha256-x' })", "The option \"integrity\" of fetch"),
        (
            "await (await fetch(`${server}?header=content-encoding: gzip`)).text()",
            "A response compressed as gzip",
        ),
        ("new WebSocket('ws://x')", "WebSocket"),
        ("new Intl.RelativeTimeFormat()", "Intl.RelativeTimeFormat"),
        ("new Intl.DateTimeFormat().formatRange(0, 1)", "DateTimeFormat.prototype.formatRange"),
        ("new Date().toLocaleString('fa')", "The locale \"fa\" of Intl.DateTimeFormat"),
        ("1..toLocaleString('en-u-nu-thai')", "The locale \"en-u-nu-thai\" of Intl.NumberFormat"),
        ("'a'.localeCompare('b', 'th')", "The locale \"th\" of Intl.Collator"),
        ("'I'.toLocaleLowerCase('tr')", "Changing case in the locale \"tr\""),
        (
            "Intl.DateTimeFormat('en', { era: 'long' })",
            "The option era: \"long\" of Intl.DateTimeFormat",
        ),
        (
            "Intl.NumberFormat('en', { style: 'unit' })",
            "The option style: \"unit\" of Intl.NumberFormat",
        ),
        (
            "Intl.DateTimeFormat('en', { year: 'numeric', day: 'numeric' })",
            "Intl.DateTimeFormat with year, day but no month",
        ),
        (
            "new Date(0).toLocaleString('de', { timeStyle: 'full', timeZone: 'UTC' })",
            "The long name of a time zone in the locale \"de\"",
        ),
        (
            "new Date(-1e12).toLocaleString('en', { timeStyle: 'long', timeZone: 'Asia/Tokyo' })",
            "The short name of the time zone \"Asia/Tokyo\" in 1938",
        ),
    ];
    for (statement, name) in cases {
        let expected = format!("{name} is not supported by eve-instr; try `--engine node`");
        assert_eq!(Project::new().error(statement), expected);
    }
}

#[test]
fn a_file_over_the_limit_is_refused() {
    let project = Project::new();
    std::fs::File::create(project.root().join("big")).unwrap().set_len((64 << 20) + 1).unwrap();
    let expected = "EFBIG: the file is over the limit of 64 MiB, open 'big'";
    assert_eq!(project.error("fs.readFileSync('big')"), expected);
}
