//! Terminal output. Results go to standard output, and all else to standard error.

pub(crate) mod changes;
pub(crate) mod on_eve;
pub(crate) mod page_file;
pub(crate) mod progress;
pub(crate) mod prompt;
pub(crate) mod table;
pub(crate) mod text;
pub(crate) mod window;
pub(crate) mod word_wrap;

use std::{
    io::{self, IsTerminal, Write},
    sync::atomic::{AtomicBool, Ordering},
};

use console::{Style, Term};
use eve_instr_loader::Diagnostic;
use serde::Serialize;

/// The label and the colour of a message on standard error.
#[derive(Clone, Copy)]
pub(crate) enum MessageLevel {
    Error,
    Warning,
    Parked,
    Hint,
    Note,
}

/// Writes one message to standard error, as in `say!(Hint, "try {command}")`.
macro_rules! say {
    ($level:ident, $($message:tt)+) => {
        $crate::ui::write_message($crate::ui::MessageLevel::$level, &format!($($message)+))
    };
}
pub(crate) use say;

pub(crate) fn write_message(level: MessageLevel, message: &str) {
    let style = Style::new().for_stderr();
    let (label, style) = match level {
        MessageLevel::Error => ("error: ", style.red().bold()),
        MessageLevel::Warning => ("warning: ", style.yellow().bold()),
        MessageLevel::Parked => ("parked: ", style.yellow().bold()),
        MessageLevel::Hint => ("hint: ", style.cyan()),
        MessageLevel::Note => ("", style),
    };
    let mut message = text::escape_for_terminal(message);
    // Wrap only on a terminal. In a log, a message stays on one line so that it can be searched for.
    if let Some((_, columns)) = Term::stderr().size_checked() {
        message = text::wrap(&message, usize::from(columns).saturating_sub(label.len()), "");
    }
    let message = message.replace('\n', &format!("\n{:1$}", "", label.len()));
    // There is nowhere left to report that standard error is closed.
    let _ = writeln!(io::stderr(), "{}{message}", style.apply_to(label));
}

pub(crate) fn diagnostic(level: MessageLevel, problem: &Diagnostic) {
    write_message(level, &problem.located());
    if let Some(fix) = &problem.fix {
        say!(Hint, "{fix}");
    }
}

/// The columns that a report may fill.
pub(crate) fn width() -> usize {
    Term::stdout().size_checked().map_or(80, |(_, columns)| usize::from(columns).max(40))
}

static OUTPUT_IS_CLOSED: AtomicBool = AtomicBool::new(false);

/// Whether a write has found standard output closed.
pub(crate) fn output_is_closed() -> bool {
    OUTPUT_IS_CLOSED.load(Ordering::Relaxed)
}

/// Writes a report, whose untrusted text is already escaped. A closed pipe is no error, so that the
/// exit status reflects the work alone.
pub(crate) fn print(report: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(report.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
            OUTPUT_IS_CLOSED.store(true, Ordering::Relaxed);
            Ok(())
        }
        written => written,
    }
}

/// Writes data unchanged to a pipe, and with control characters escaped to a terminal.
pub(crate) fn print_data(data: &str) -> io::Result<()> {
    if io::stdout().is_terminal() { print(&text::escape_for_terminal(data)) } else { print(data) }
}

/// Writes a request body. A pipe gets no final newline, so that the bytes can be compared or sent.
pub(crate) fn print_body(body: &[u8]) -> io::Result<()> {
    let end = if io::stdout().is_terminal() { "\n" } else { "" };
    print_data(&format!("{}{end}", String::from_utf8_lossy(body)))
}

pub(crate) fn print_json(value: &impl Serialize) -> anyhow::Result<()> {
    // `escape_for_terminal` writes valid JSON escapes, so the parsed value is unchanged.
    Ok(print(&text::escape_for_terminal(&(serde_json::to_string_pretty(value)? + "\n")))?)
}

/// Any text, escaped and wrapped for a report.
pub(crate) fn paragraph(text: &str) -> String {
    indented(text, "")
}

/// Like [`paragraph`], with `indent` ahead of each line.
pub(crate) fn indented(text: &str, indent: &str) -> String {
    text::wrap(&text::escape_for_terminal(text), width(), indent) + "\n"
}
