//! Modules that the embedding program provides.

use std::{collections::BTreeMap, sync::Arc};

use eve_instr_model::BoxError;
use futures_util::future::BoxFuture;
use serde::{Serialize, de::DeserializeOwned};

/// Stand-ins, by the name of the module that each replaces.
pub(crate) type StandIns = Arc<BTreeMap<String, StandIn>>;

type JsonFuture = BoxFuture<'static, Result<String, BoxError>>;

/// Async Rust functions that take the place of one module's exports.
///
/// A function's arguments arrive as a JSON array, so a tuple reads them. The result goes back as
/// JSON, and an error as an exception. The function runs in the Tokio runtime of the calling turn.
///
/// ```
/// # use eve_instr_script::StandIn;
/// let db = StandIn::new()
///     .function("planOf", async |(customer,): (String,)| Ok(format!("{customer}: gold")));
/// ```
#[derive(derive_more::Debug, Clone, Default)]
#[debug("{:?}", _0.keys())]
#[must_use]
pub struct StandIn(BTreeMap<String, Arc<dyn Fn(String) -> JsonFuture + Send + Sync>>);

impl StandIn {
    /// A module with no exports yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Exports `run` as `name`. Dots make objects: `db.query` is the method `query` of export `db`.
    pub fn function<Arguments, Output, Fut>(
        mut self,
        name: impl Into<String>,
        run: impl FnOnce(Arguments) -> Fut + Clone + Send + Sync + 'static,
    ) -> Self
    where
        Arguments: DeserializeOwned,
        Output: Serialize,
        Fut: Future<Output = Result<Output, BoxError>> + Send + 'static,
    {
        let call = move |arguments: String| -> JsonFuture {
            let run = run.clone();
            Box::pin(async move {
                // Serde reads `()` from null, and not from an empty array.
                let running = serde_json::from_str(&arguments)
                    .or_else(|error| match &*arguments {
                        "[]" => serde_json::from_str("null").map_err(|_| error),
                        _ => Err(error),
                    })
                    .map(run)
                    .map_err(|error| format!("invalid arguments: {error}"))?;
                Ok(serde_json::to_string(&running.await?)?)
            })
        };
        self.0.insert(name.into(), Arc::new(call));
        self
    }

    pub(super) fn names(&self) -> Vec<String> {
        self.0.keys().cloned().collect()
    }

    pub(super) fn call(&self, name: &str, arguments: String) -> Option<JsonFuture> {
        Some(self.0.get(name)?(arguments))
    }
}
