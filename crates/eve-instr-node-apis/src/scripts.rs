//! The scripts in `js/`, which are CommonJS modules known by their file names alone.

use rquickjs::{Ctx, Exception, Function};

use crate::unsafe_calls::declare_built_in;

macro_rules! scripts {
    ($($folder:literal: $($name:literal)*;)*) => {
        &[$($(($name, include_str!(concat!("js/", $folder, "/", $name, ".js"))),)*)*]
    };
}

const SCRIPTS: &[(&str, &str)] = scripts! {
    ".": "builtin" "errors" "install";
    "intl": "collator" "date-format" "intl" "layouts" "locale-methods" "number-format" "options"
        "time-zones";
    "node": "tracing-stubs" "buffer" "bytes" "console" "crypto" "events" "fs" "fs-operations" "inspect"
        "file-url" "os" "path" "process" "string-decoder" "timers" "timers-promises" "util";
    "web": "abort" "blob" "body" "clone" "event-target" "fetch" "form-data" "headers" "messages"
        "pairs" "performance" "text" "url" "web-crypto";
};

/// The script called `name`, as a function of `module` and `require`.
pub(super) fn compile<'js>(ctx: &Ctx<'js>, name: &str) -> rquickjs::Result<Function<'js>> {
    let Some((_, source)) = SCRIPTS.iter().find(|(known, _)| *known == name) else {
        return Err(Exception::throw_internal(ctx, &format!("no host script is called {name}")));
    };
    let wrapped = || format!("export default function (module, require) {{{source}\n}}");
    let (module, _) = declare_built_in(ctx, &format!("node:internal/{name}"), wrapped)?.eval()?;
    module.get("default")
}
