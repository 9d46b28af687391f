//! Reads a response that is not a stream of events.

use std::time::{Duration, SystemTime};

use eve_instr_http::{HeaderMap, Response};
use eve_instr_model::FailureKind;

use crate::reply::failure::AttemptError;

/// If `Retry-After` asks for a longer wait than this, the call is not retried.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
const ERROR_BODY_BYTES: usize = 64 << 10;

pub(super) async fn read(mut response: Response) -> AttemptError {
    let mut body = Vec::new();
    while body.len() < ERROR_BODY_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend_from_slice(&chunk);
    }
    let mut failure =
        AttemptError::of_status(response.status().as_u16(), &String::from_utf8_lossy(&body));
    if matches!(failure.error.kind, FailureKind::Overflow | FailureKind::RolesMustAlternate) {
        return failure;
    }
    if let Some(Ok(verdict)) = header(response.headers(), "x-should-retry").map(str::parse) {
        failure.is_transient = verdict;
    }
    failure.error.retry_after = requested_wait(response.headers(), SystemTime::now());
    if let Some(wait) = failure.error.retry_after.filter(|wait| *wait > LONGEST_WAIT) {
        failure.error.message =
            format!("try again in {} s: {}", wait.as_secs(), failure.error.message);
        failure.is_transient = false;
    }
    failure
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn requested_wait(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let number = |name, per_second: f64| {
        Duration::try_from_secs_f64(header(headers, name)?.parse::<f64>().ok()? / per_second).ok()
    };
    number("retry-after-ms", 1000.0).or_else(|| number("retry-after", 1.0)).or_else(|| {
        httpdate::parse_http_date(header(headers, "retry-after")?).ok()?.duration_since(now).ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_read_in_every_form() {
        let now = httpdate::parse_http_date("Wed, 21 Oct 2015 07:28:00 GMT").unwrap();
        let cases: &[(&[(&str, &str)], _)] = &[
            (&[("retry-after-ms", "250"), ("retry-after", "9")], Some(250)),
            (&[("retry-after-ms", "soon"), ("retry-after", "1.5")], Some(1_500)),
            (&[("retry-after", "Wed, 21 Oct 2015 07:28:07 GMT")], Some(7_000)),
            (&[("retry-after", "Wed, 21 Oct 2015 07:27:00 GMT")], None),
            (&[("retry-after", "-1")], None),
            (&[("retry-after", "NaN")], None),
            (&[], None),
        ];
        for (fields, expected) in cases {
            let parse =
                |(name, value): &(&str, &str)| (name.parse().unwrap(), value.parse().unwrap());
            let wait = requested_wait(&fields.iter().map(parse).collect(), now);
            assert_eq!(wait.map(|wait| wait.as_millis()), *expected, "{fields:?}");
        }
    }
}
