//! The clock and the network that a scenario gives its agent.

use std::sync::Arc;

use eve_instr_loader::{FetchResponse, without_query};
use eve_instr_model::Timestamp;
use parking_lot::Mutex;

use super::scenario::{PinnedFetch, PinnedMemoryRecord, PinnedRecalls, Scenario};

/// 2026-01-05T09:00:00Z, a Monday.
const DEFAULT_START: Timestamp = Timestamp(1_767_603_600_000);

/// The clock and the pinned responses of one scenario. Clones share their state.
#[derive(Clone)]
pub struct Surroundings(Arc<Mutex<SurroundingsState>>);

/// The shared state behind [`Surroundings`].
struct SurroundingsState {
    now: Timestamp,
    is_live: bool,
    subagent: Option<String>,
    fetches: Vec<PinnedFetch>,
    recalls: PinnedRecalls,
    requests: usize,
    /// The method and URL of each request that had no pin.
    unpinned: Vec<(String, String)>,
}

impl Surroundings {
    pub(super) fn new(scenario: &Scenario) -> Self {
        Self(Arc::new(Mutex::new(SurroundingsState {
            now: scenario.now.map_or(DEFAULT_START, |time| time.0),
            is_live: scenario.live,
            subagent: scenario.subagent.clone(),
            fetches: scenario.fetch.clone(),
            recalls: PinnedRecalls::new(),
            requests: 0,
            unpinned: Vec::new(),
        })))
    }

    /// The subagent that the scenario is for, or `None` for the main agent.
    pub fn subagent(&self) -> Option<String> {
        self.0.lock().subagent.clone()
    }

    /// The scenario's time, which moves between model calls and between steps.
    pub fn now(&self) -> Timestamp {
        self.0.lock().now
    }

    /// Whether unpinned requests and tools may run for real.
    pub fn is_live(&self) -> bool {
        self.0.lock().is_live
    }

    /// The response that is pinned for a request. If there is none, a scenario that is not live fails, even
    /// if the agent's code handles the error.
    pub fn fetch(&self, method: &str, url: &str) -> Option<FetchResponse> {
        let mut pinned = self.0.lock();
        pinned.requests += 1;
        if let Some(pin) = pinned.fetches.iter().rev().find(|pin| pin.matches(method, url)) {
            return Some(pin.response());
        }
        let request = (method.to_owned(), without_query(url).to_owned());
        if !pinned.is_live && !pinned.unpinned.contains(&request) {
            pinned.unpinned.push(request);
        }
        None
    }

    /// How many requests the agent's code has made.
    pub fn requests(&self) -> usize {
        self.0.lock().requests
    }

    pub(super) fn set_time(&self, now: Timestamp) {
        self.0.lock().now = now;
    }

    pub(super) fn pass_seconds(&self, seconds: i64) {
        self.0.lock().now.0 += 1000 * seconds;
    }

    /// Adds pins. A new pin overrides an earlier pin for the same request or memory slot.
    pub(super) fn pin(&self, fetches: &[PinnedFetch], recalls: &PinnedRecalls) {
        let mut pinned = self.0.lock();
        pinned.fetches.extend_from_slice(fetches);
        pinned.recalls.extend(recalls.clone());
    }

    pub(super) fn recall(&self, slot: &str) -> Option<Vec<PinnedMemoryRecord>> {
        self.0.lock().recalls.get(slot).cloned()
    }

    pub(super) fn take_unpinned(&self) -> Vec<(String, String)> {
        std::mem::take(&mut self.0.lock().unpinned)
    }
}

impl PinnedFetch {
    /// Whether this pin matches a request. `*` matches any text, and a URL with no query matches any query.
    fn matches(&self, method: &str, url: &str) -> bool {
        let url = if without_query(&self.url) == self.url { without_query(url) } else { url };
        self.method.as_deref().unwrap_or("GET").eq_ignore_ascii_case(method) && fits(&self.url, url)
    }

    fn response(&self) -> FetchResponse {
        let body = self.body.as_ref().map(super::scenario::as_text).unwrap_or_default();
        let mut response = FetchResponse::new(self.status.unwrap_or(200), body);
        response.headers.extend(self.headers.clone());
        let has_type = self.headers.keys().any(|name| name.eq_ignore_ascii_case("content-type"));
        let is_json = !has_type && self.body.as_ref().is_some_and(|body| !body.is_string());
        if is_json { response.header("content-type", "application/json") } else { response }
    }
}

fn fits(pattern: &str, text: &str) -> bool {
    let Some((start, pieces)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = pieces.rsplit_once('*').unwrap_or(("", pieces));
    let rest = text.strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
    let after = |rest: &'_ str, piece: &str| Some(rest.find(piece)? + piece.len());
    rest.and_then(|rest| {
        middle.split('*').try_fold(rest, |rest, piece| Some(&rest[after(rest, piece)?..]))
    })
    .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_any_text() {
        for pattern in ["http://a/b/c", "*", "*/c", "http://*", "http://*/b/*", "*a*b*c"] {
            assert!(fits(pattern, "http://a/b/c"), "{pattern}");
        }
        for pattern in ["http://a/b", "*/b", "*b*a*", "http://a/b/c*c"] {
            assert!(!fits(pattern, "http://a/b/c"), "{pattern}");
        }
    }

    #[test]
    fn the_pin_that_is_suggested_for_a_request_matches_it() {
        let url = "https://a.test/b#part";
        let pin: PinnedFetch = toml::from_str(&format!("url = {:?}", without_query(url))).unwrap();
        assert!(pin.matches("GET", url));
    }
}
