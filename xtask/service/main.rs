//! A program with a database and an HTTP client of its own beside our crates. `cargo xtask install`
//! builds and runs it.

use std::sync::Arc;

use eve_instr_model::{Agent, BoxError};
use eve_instr_runtime::{
    Runtime,
    providers::{Route, RouteOptions, Scripted},
};
use eve_instr_store::SqliteStore;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    let _before = reqwest::Client::new();
    let _ours = Route::openai("gpt-5.5", "a key", &RouteOptions::default())?.connect()?;
    let _after = reqwest::Client::new();

    let pool = sqlx::SqlitePool::connect("sqlite::memory:").await?;
    let text: String = sqlx::query_scalar("SELECT 'Hello'").fetch_one(&pool).await?;
    let runtime = Runtime::builder(Agent::builder().build()?, Arc::new(SqliteStore::open("s.db")?));
    let session = runtime.model(Arc::new(Scripted::new().text("Hi."))).build().session("s".parse()?);
    assert_eq!(session.send(text).await?.text(), Some("Hi."));
    Ok(session.delete().await?)
}
