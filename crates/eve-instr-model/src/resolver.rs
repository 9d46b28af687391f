//! The `Resolver` trait: code that computes a value, such as an instruction, from a session's context.

use async_trait::async_trait;

use crate::{Context, Instruction};

/// Any error of the agent's own code.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Computes a value for a session. An error fails the turn before any model call.
///
/// The future is dropped when its deadline passes or its turn is cancelled. It must not block its
/// thread, since a blocked future cannot be dropped.
#[async_trait]
pub trait Resolver<T = Option<Instruction>>: Send + Sync + 'static {
    /// Computes the value.
    async fn resolve(&self, ctx: Context) -> Result<T, BoxError>;
}

/// An async closure that serves as a [`Resolver`].
///
/// The closure is cloned for each call, so `async move |ctx| …` can use a pool or a client that it owns.
pub trait ResolverFn<T>:
    AsyncFnOnce(Context) -> Result<T, BoxError>
    + FnOnce(Context) -> Self::Future
    + Clone
    + Send
    + Sync
    + 'static
{
    /// The future that the closure returns.
    type Future: Future<Output = Result<T, BoxError>> + Send;
}

impl<T, F, Fut> ResolverFn<T> for F
where
    F: AsyncFnOnce(Context) -> Result<T, BoxError>
        + FnOnce(Context) -> Fut
        + Clone
        + Send
        + Sync
        + 'static,
    Fut: Future<Output = Result<T, BoxError>> + Send,
{
    type Future = Fut;
}

#[async_trait]
impl<T: 'static, F: ResolverFn<T>> Resolver<T> for F {
    async fn resolve(&self, ctx: Context) -> Result<T, BoxError> {
        self.clone()(ctx).await
    }
}
