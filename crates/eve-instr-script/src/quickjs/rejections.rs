//! Tracks unhandled promise rejections.

use std::{
    cell::RefCell,
    hash::{BuildHasher, RandomState},
    rc::Rc,
};

use rquickjs::{Value, runtime::RejectionTracker};

/// Bounds the rejections that a loop can queue before the engine next waits.
const MOST_HELD: usize = 64;

/// The rejections since the engine last waited, each keyed by a hash of its promise's address.
#[derive(Clone, Default)]
pub(super) struct Rejections(Rc<RefCell<Vec<(u64, String)>>>);

impl Rejections {
    pub(super) fn tracker(&self) -> RejectionTracker {
        let (held, hasher) = (self.0.clone(), RandomState::new());
        Box::new(move |_, promise, reason, is_handled| {
            let promise = hasher.hash_one(&promise);
            if is_handled {
                let mut held = held.borrow_mut();
                let found = held.iter().rposition(|(earlier, _)| *earlier == promise);
                found.map(|index| held.remove(index));
            } else if held.borrow().len() < MOST_HELD {
                let reason = text_of(&reason);
                held.borrow_mut().push((promise, reason));
            }
        })
    }

    /// Takes the reasons of the rejections that are still unhandled.
    pub(super) fn take(&self) -> impl Iterator<Item = String> + use<> {
        self.0.take().into_iter().map(|(_, reason)| reason)
    }
}

fn text_of(reason: &Value<'_>) -> String {
    let message = reason.as_exception().and_then(|error| error.message());
    message.or_else(|| reason.as_string()?.to_string().ok()).unwrap_or(reason.type_name().into())
}
