//! The environment, the terminal, timers and facts about this machine.

use std::sync::Arc;
use std::time::Duration;

use rquickjs::function::Func;
use rquickjs::{Ctx, Object, Result};

use super::background;
use super::values::{Json, LossyString};
use crate::{BuildInput, HostOptions, OutsideRead, dotenv, member_names};

pub(super) fn define<'js>(exports: &Object<'js>, options: &Arc<HostOptions>) -> Result<()> {
    let host = Arc::clone(options);
    let variable = move |LossyString(name): LossyString| {
        host.observe(OutsideRead::Input(BuildInput::Variable(name.clone())));
        host.environment.get(&name).map(str::to_owned)
    };
    let host = Arc::clone(options);
    let variable_names = move || {
        host.observe(OutsideRead::Input(BuildInput::VariableNames));
        host.environment.names().map(str::to_owned).collect::<Vec<_>>()
    };
    let host = Arc::clone(options);
    let clock_read = move || host.observe(OutsideRead::Clock);
    let output = Arc::clone(&options.output);
    let print = move |LossyString(text)| output.print(&text);
    let output = Arc::clone(&options.output);
    let refused = move |LossyString(message), LossyString(stack), is_fatal| {
        output.refused(&message, &stack, is_fatal)
    };
    let sleep = |ctx: Ctx<'js>, milliseconds: u32| {
        background::start(&ctx, async move {
            if milliseconds > 0 {
                tokio::time::sleep(Duration::from_millis(milliseconds.into())).await;
            }
        })
    };

    exports.set("variable", Func::from(variable))?;
    exports.set("variableNames", Func::from(variable_names))?;
    exports.set("parseEnv", Func::from(|LossyString(text)| Json(dotenv::parse(&text))))?;
    exports.set("clockRead", Func::from(clock_read))?;
    exports.set("sleep", Func::from(sleep))?;
    exports.set("print", Func::from(print))?;
    exports.set("refused", Func::from(refused))?;
    exports.set("refusalCode", crate::REFUSAL_CODE)?;
    exports.set("members", Func::from(|LossyString(owner)| member_names::members(&owner)))?;
    exports
        .set("moduleName", Func::from(|LossyString(name)| Some(member_names::module(&name)?.0)))?;
    exports.set("executable", Func::from(executable))?;
    exports.set("release", Func::from(release))?;
    exports.set("hostname", Func::from(hostname))?;
    exports.set("projectRoot", options.project_root.to_string_lossy().as_ref())?;
    exports.set("os", std::env::consts::OS)?;
    exports.set("architecture", std::env::consts::ARCH)?;
    exports.set("pid", std::process::id())
}

fn executable() -> Option<String> {
    Some(std::env::current_exe().ok()?.to_string_lossy().into_owned())
}

#[cfg(unix)]
fn release() -> Option<String> {
    Some(rustix::system::uname().release().to_string_lossy().into_owned())
}

#[cfg(not(unix))]
fn release() -> Option<String> {
    None
}

fn hostname() -> String {
    gethostname::gethostname().to_string_lossy().into_owned()
}
