//! The response to a pinned `fetch`. Test scenarios need this type even when no engine is compiled in.

/// The response to a pinned `fetch`.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
#[must_use]
#[non_exhaustive]
pub struct FetchResponse {
    /// The HTTP status.
    pub status: u16,
    /// The response's headers, as name and value pairs.
    pub headers: Vec<(String, String)>,
    /// The response's body, as text.
    pub body: String,
}

/// Cuts the query and the fragment off a URL that a message will show, since they may hold an API key.
pub fn without_query(url: &str) -> &str {
    url.split(['?', '#']).next().unwrap_or(url)
}

impl FetchResponse {
    /// A response with no headers. A redirect is not followed.
    pub fn new(status: u16, body: impl Into<String>) -> Self {
        Self { status, headers: Vec::new(), body: body.into() }
    }

    /// Adds a header.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }
}
