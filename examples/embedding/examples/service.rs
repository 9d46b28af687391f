//! A multi-tenant web service that streams replies as server-sent events.
//!
//! ```text
//! cargo run -p eve-instr-examples --example service
//! curl -N -H 'authorization: Bearer north-token' -d Hello localhost:3000/sessions/help
//! ```

use std::sync::Arc;

use axum::{
    Router,
    extract::{Path, State},
    http::{HeaderMap, StatusCode, header::AUTHORIZATION},
    response::{IntoResponse, Sse, sse::Event},
    routing::post,
};
use eve_instr_model::{Agent, Caller, Instruction, TenantId};
use eve_instr_runtime::{Delivery, RunningTurn, Runtime, providers::Echo};
use eve_instr_store::{HistoryStore, SqliteStore};
use futures_util::{StreamExt, stream};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let app = app(Arc::new(SqliteStore::open(".eve-instr/service.db")?))?;
    Ok(axum::serve(tokio::net::TcpListener::bind("127.0.0.1:3000").await?, app).await?)
}

fn app(store: Arc<dyn HistoryStore>) -> anyhow::Result<Router> {
    let agent = Agent::builder()
        .instruction("policy", Instruction::system("Be brief."))
        .dynamic("tenant", async |ctx| {
            Ok(ctx.tenant().map(|id| Instruction::user(format!("Company: {id}."))))
        })
        .build()?;
    let runtime = Runtime::builder(agent, store).model(Arc::new(Echo::default())).build();
    Ok(Router::new().route("/sessions/{id}", post(send)).with_state(runtime))
}

/// A session id is not a credential: the token alone decides the tenant.
fn authenticate(headers: &HeaderMap) -> Option<(TenantId, Caller)> {
    let tenant = match headers.get(AUTHORIZATION)?.as_bytes() {
        b"Bearer north-token" => "north",
        b"Bearer south-token" => "south",
        _ => return None,
    };
    Some((tenant.parse().ok()?, Caller::new(format!("{tenant}-admin"))))
}

async fn send(
    State(runtime): State<Runtime>,
    Path(id): Path<String>,
    headers: HeaderMap,
    text: String,
) -> Result<impl IntoResponse, StatusCode> {
    let (tenant, caller) = authenticate(&headers).ok_or(StatusCode::UNAUTHORIZED)?;
    let session = runtime.tenant(tenant).session(id.parse().or(Err(StatusCode::BAD_REQUEST))?);
    // If the client goes away the stream is dropped, and the turn still finishes and is stored.
    let turn = session.send(Delivery::new(text).caller(caller));
    Ok(Sse::new(stream::unfold(Some(turn), next_event)))
}

async fn next_event(
    turn: Option<RunningTurn>,
) -> Option<(Result<Event, axum::Error>, Option<RunningTurn>)> {
    let mut turn = turn?;
    if let Some(event) = turn.next().await {
        return Some((Event::default().json_data(event), Some(turn)));
    }
    let last = match turn.await {
        Ok(outcome) => Event::default().event("done").json_data(outcome),
        Err(error) => {
            eprintln!("a turn failed: {error}");
            Ok(Event::default().event("error").data("The turn failed."))
        }
    };
    Some((last, None))
}

#[tokio::test]
async fn streams_to_each_tenant_and_refuses_strangers() -> anyhow::Result<()> {
    use tower::ServiceExt;

    let app = app(Arc::new(eve_instr_store::MemoryStore::default()))?;
    let post = async |token: &str| {
        let request = axum::http::Request::post("/sessions/help").header(AUTHORIZATION, token);
        let response = app.clone().oneshot(request.body("Hello".to_owned())?).await?;
        let status = response.status();
        let body = axum::body::to_bytes(response.into_body(), usize::MAX).await?;
        anyhow::Ok((status, String::from_utf8(body.into())?))
    };
    assert_eq!(post("Bearer guess").await?.0, StatusCode::UNAUTHORIZED);
    assert!(post("Bearer north-token").await?.1.contains("Company: north."));
    let (_, south) = post("Bearer south-token").await?;
    assert!(south.starts_with(r#"data: {"text":"#) && south.contains("event: done"), "{south}");
    assert!(south.contains("Company: south.") && !south.contains("north"), "{south}");
    Ok(())
}
