//! Values that last as long as their session, shared by its tools and resolvers.
//!
//! Error messages here never include a value, since errors end up in logs.

use std::{cell::RefCell, collections::BTreeMap, fmt, sync::Arc};

use parking_lot::ReentrantMutex;
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Context, JsonText,
    host::Evaluation,
    limits::{ID_BYTES, STATE_BYTES, STATE_VALUE_BYTES},
};

/// A session's values, by name.
pub type StateValues = Arc<BTreeMap<String, JsonText>>;

/// A typed key for a per-session value. The value survives restarts, deployments, clears and summaries.
///
/// A tool's updates are stored with its result, even if the result is an error. A resolver's updates are
/// stored with the next model call, so a failed evaluation or a preview stores no updates.
///
/// ```
/// use eve_instr_model::{Agent, FnTool, Instruction, StateKey, ToolSpec};
///
/// static CART: StateKey<Vec<String>> = StateKey::new("shop.cart", Vec::new);
///
/// #[derive(serde::Deserialize)]
/// struct Add { item: String }
///
/// let spec = ToolSpec::new("add", "Adds an item.", serde_json::json!({ "type": "object" }));
/// let agent = Agent::builder()
///     .tool(FnTool::new(spec, async |add: Add, ctx| Ok(CART.update(&ctx, |cart| cart.push(add.item))?)))
///     .dynamic("cart", async |ctx| {
///         Ok(Some(Instruction::user(format!("In the cart: {}", CART.get(&ctx)?.join(", ")))))
///     });
/// ```
pub struct StateKey<T> {
    name: &'static str,
    initial: fn() -> T,
}

impl<T: Serialize + DeserializeOwned> StateKey<T> {
    /// A key for the value called `name` in both Rust and TypeScript. A session's first use saves
    /// `initial()`.
    pub const fn new(name: &'static str, initial: fn() -> T) -> Self {
        Self { name, initial }
    }

    /// The current value. If none is saved yet, saves and returns the initial value.
    pub fn get(&self, ctx: &Context) -> Result<T, StateError> {
        let _one_at_a_time = Evaluation::of(ctx).step.state.0.lock();
        if let Some(saved) = self.saved(ctx)? {
            return Ok(saved);
        }
        let initial = (self.initial)();
        self.set(ctx, &initial).map(|()| initial)
    }

    /// Replaces the value.
    pub fn set(&self, ctx: &Context, value: &T) -> Result<(), StateError> {
        let json = serde_json::to_string(value).and_then(JsonText::parse);
        ctx.set_state(self.name, json.map_err(|_| StateError::NotJson(self.name.into()))?)
    }

    /// Updates the value atomically, and returns the result of `change`.
    pub fn update<R>(
        &self,
        ctx: &Context,
        change: impl FnOnce(&mut T) -> R,
    ) -> Result<R, StateError> {
        let _one_at_a_time = Evaluation::of(ctx).step.state.0.lock();
        let mut value = self.saved(ctx)?.unwrap_or_else(self.initial);
        let result = change(&mut value);
        self.set(ctx, &value).map(|()| result)
    }

    fn saved(&self, ctx: &Context) -> Result<Option<T>, StateError> {
        let Some(json) = ctx.state(self.name) else { return Ok(None) };
        let value = serde_json::from_str(json.as_str());
        value.map(Some).map_err(|_| StateError::OtherType(self.name.into()))
    }
}

impl<T> fmt::Debug for StateKey<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("StateKey").field(&self.name).finish()
    }
}

/// Why a value cannot be read or saved. What was saved before is unchanged.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum StateError {
    /// The name is empty or too long.
    #[error("the name of a state must have 1 to {ID_BYTES} bytes")]
    IllegalName,
    /// The value cannot be written as JSON.
    #[error("state `{0}` cannot be saved; give it a value that is plain JSON")]
    NotJson(String),
    /// The saved value does not decode as the key's type.
    #[error("state `{0}` was saved with another type; accept the old shape, or use a new name")]
    OtherType(String),
    /// The value, or the session's whole state, would exceed its size limit.
    #[error(
        "state `{name}` would take {bytes} bytes, over the limit of {limit}; keep ids, not whole records"
    )]
    TooLarge {
        /// The name of the state key.
        name: String,
        /// The size that was refused.
        bytes: usize,
        /// The limit, in bytes.
        limit: usize,
    },
}

/// A session's state values during one turn, with updates that may not be stored yet.
///
/// The lock is reentrant, so that an update of one value may read another.
#[derive(Clone, Default)]
pub struct TurnStateValues(Arc<ReentrantMutex<RefCell<StateValues>>>);

impl TurnStateValues {
    /// Starts from the stored `values`.
    pub fn new(values: StateValues) -> Self {
        Self(Arc::new(ReentrantMutex::new(RefCell::new(values))))
    }

    /// An id that is shared with clones, and differs from that of every other existing `TurnStateValues`.
    pub fn id(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    /// All current values. The same `Arc` is returned until a value changes.
    pub fn values(&self) -> StateValues {
        self.0.lock().borrow().clone()
    }

    /// Sets one value. Fails if the name is invalid or a size limit would be exceeded.
    pub fn set(&self, name: &str, value: JsonText) -> Result<(), StateError> {
        if !(1..=ID_BYTES).contains(&name.len()) {
            return Err(StateError::IllegalName);
        }
        let cell = self.0.lock();
        let mut values = cell.borrow_mut();
        if values.get(name) == Some(&value) {
            return Ok(());
        }
        let own = value.as_str().len();
        let others = values.iter().filter(|(other, _)| *other != name);
        let others: usize = others.map(|(name, value)| name.len() + value.as_str().len()).sum();
        for (bytes, limit) in [(own, STATE_VALUE_BYTES), (others + name.len() + own, STATE_BYTES)] {
            if bytes > limit {
                return Err(StateError::TooLarge { name: name.into(), bytes, limit });
            }
        }
        Arc::make_mut(&mut values).insert(name.into(), value);
        Ok(())
    }
}
