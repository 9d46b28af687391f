//! The `.env` format as Node's `util.parseEnv` reads it.
//!
//! The dotenv crates expand `$NAME` and reject unquoted spaces. Node does neither, so those crates would
//! silently change a password such as `pa$word`.

const BLANKS: [char; 3] = [' ', '\t', '\n'];

/// The assignments in `text`, in order. Lines that assign nothing are skipped.
pub(super) fn parse(text: &str) -> Vec<(String, String)> {
    let text = text.replace('\r', "");
    let mut assignments = Vec::new();
    let mut rest = text.trim_matches(BLANKS);
    while !rest.is_empty() {
        let (line, after_line) = split_line(rest);
        rest = match line.split_once('=') {
            Some((name, _)) if !line.starts_with('#') => {
                let (value, after_value) = value(&rest[name.len() + 1..]);
                let name = name.strip_prefix("export ").unwrap_or(name).trim_matches(BLANKS);
                if !name.is_empty() {
                    assignments.push((name.to_owned(), value));
                }
                after_value
            }
            _ => after_line,
        }
        .trim_start_matches(BLANKS);
    }
    assignments
}

/// Parses the value at the start of `text`. Also returns the text after the value's last line.
fn value(text: &str) -> (String, &str) {
    let text = text.trim_start_matches([' ', '\t']);
    let (line, after_line) = split_line(text);
    let Some(quote) = text.chars().next().filter(|first| ['"', '\'', '`'].contains(first)) else {
        let before_comment = line.split_once('#').map_or(line, |(value, _)| value);
        return (before_comment.trim_matches(BLANKS).to_owned(), after_line);
    };
    match text[1..].split_once(quote) {
        Some((quoted, rest)) if quote == '"' => (quoted.replace("\\n", "\n"), split_line(rest).1),
        Some((quoted, rest)) => (quoted.to_owned(), split_line(rest).1),
        None => (line.to_owned(), after_line),
    }
}

fn split_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}
