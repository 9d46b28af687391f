//! Finds the numbers in JSON text that JavaScript cannot hold.

/// The first number in `json` whose digits `JSON.parse` would change by rounding.
pub(super) fn first_rounded(json: &str) -> Option<&str> {
    let (mut in_string, mut is_escaped) = (false, false);
    let ends_number = |c: char| {
        in_string ^= c == '"' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        in_string || !(c.is_ascii_digit() || "+-.eE".contains(c))
    };
    json.split(ends_number).find(|token| {
        // Like JavaScript, `{:e}` prints the fewest digits that give the same double.
        token.parse::<f64>().is_ok_and(|double| digits(token) != digits(&format!("{double:e}")))
    })
}

/// The significant digits of a number.
fn digits(number: &str) -> String {
    let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
    mantissa.replace(['-', '.'], "").trim_matches('0').into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_number_that_would_change_is_found() {
        for exact in ["0", "-0.0", "0.1", "1.50", "1E21", "9007199254740992", "5e-324", "true"] {
            assert_eq!(first_rounded(&format!(r#"{{"a":[{exact}]}}"#)), None);
        }
        for rounded in ["9007199254740993", "-1234567890123456789", "1e400", "1e-400"] {
            let json = format!(r#"{{"a\\":"\"12345678901234567891","b":[1,{rounded}]}}"#);
            assert_eq!(first_rounded(&json), Some(rounded));
        }
        // A double holds this power of two, but JavaScript prints it as 1152921504606847000.
        assert!(first_rounded("1152921504606846976").is_some());
        assert!(first_rounded("12345678901234567.89").is_some());
    }
}
