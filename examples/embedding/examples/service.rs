//! A multi-tenant web service with streaming, a Stop button, reconnects, recovery, billing and drain.
//!
//! ```text
//! cargo run -p eve-instr-examples --example service
//! curl -N -H 'authorization: Bearer north-token' -d Hello localhost:3000/sessions/help
//! ```

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use axum::{
    Json, Router,
    extract::{FromRequestParts, Path},
    http::{HeaderMap, StatusCode, header::AUTHORIZATION, request::Parts},
    response::{IntoResponse, Sse, sse::Event},
    routing::{get, post},
};
use eve_instr_model::{Agent, Caller, Instruction};
use eve_instr_runtime::{
    Charge, Delivery, RunningTurn, Runtime, Session, TranscriptEvent, TurnEvent, providers::Echo,
};
use eve_instr_store::{HistoryStore, SqliteStore};
use futures_util::{StreamExt, TryStreamExt, future::ready, stream};
use tokio::{net::TcpListener, time};

#[tokio::main]
async fn main() -> Result<()> {
    let runtime = runtime(Arc::new(SqliteStore::open(".eve-instr/service.db")?))?;
    tokio::spawn(keep_recovering(runtime.clone()));
    let listener = TcpListener::bind("127.0.0.1:3000").await?;
    tokio::spawn(axum::serve(listener, app(runtime.clone())).into_future());

    stop_signal().await?;
    // New turns are refused from here on. Another replica recovers a turn that is cut off.
    drop(time::timeout(Duration::from_secs(20), runtime.shutdown()).await);
    Ok(())
}

fn runtime(store: Arc<dyn HistoryStore>) -> Result<Runtime> {
    let agent = Agent::builder()
        .instruction("policy", Instruction::system("Be brief."))
        .dynamic("tenant", async |ctx| {
            Ok(ctx.tenant().map(|id| Instruction::user(format!("Company: {id}."))))
        });
    Ok(Runtime::builder(agent.build()?, store).model(Arc::new(Echo::default())).build())
}

/// Runs at start, and again for the turns of replicas that die later.
async fn keep_recovering(runtime: Runtime) {
    loop {
        match runtime.recover().await {
            Ok(turns) => turns.iter().for_each(|turn| eprintln!("recovered {}", turn.session)),
            Err(error) => eprintln!("cannot recover: {error}"),
        }
        time::sleep(Duration::from_secs(30)).await;
    }
}

async fn stop_signal() -> std::io::Result<()> {
    #[cfg(unix)]
    tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?.recv().await;
    #[cfg(not(unix))]
    tokio::signal::ctrl_c().await?;
    Ok(())
}

fn app(runtime: Runtime) -> Router {
    Router::new()
        .route("/sessions/{id}", post(send).get(follow))
        .route("/sessions/{id}/stop", post(stop))
        .route("/sessions/{id}/charges", get(charges))
        .with_state(runtime)
}

/// A session id is not a credential: the token alone decides the tenant.
struct Authorized(Session, Caller);

impl FromRequestParts<Runtime> for Authorized {
    type Rejection = StatusCode;

    async fn from_request_parts(parts: &mut Parts, runtime: &Runtime) -> Result<Self, StatusCode> {
        let tenant = match parts.headers.get(AUTHORIZATION).map(|token| token.as_bytes()) {
            Some(b"Bearer north-token") => "north",
            Some(b"Bearer south-token") => "south",
            _ => return Err(StatusCode::UNAUTHORIZED),
        };
        let Path(id) =
            Path::from_request_parts(parts, runtime).await.or(Err(StatusCode::BAD_REQUEST))?;
        let session = runtime.tenant(tenant.parse().map_err(failed)?).session(id);
        Ok(Self(session, Caller::new(format!("{tenant}-admin"))))
    }
}

/// If the client goes away the stream is dropped, and the turn still finishes and is stored.
async fn send(Authorized(session, caller): Authorized, text: String) -> impl IntoResponse {
    Sse::new(stream::unfold(Some(session.send(Delivery::new(text).caller(caller))), next_event))
}

async fn next_event(
    turn: Option<RunningTurn>,
) -> Option<(Result<Event, axum::Error>, Option<RunningTurn>)> {
    let mut turn = turn?;
    while let Some(event) = turn.next().await {
        // Other events are not for the user: a tool's result may hold a skill's text or an error.
        if let TurnEvent::Text(text) = event {
            return Some((Event::default().json_data(text), Some(turn)));
        }
    }
    let last = match turn.await {
        Ok(outcome) => Event::default().event("done").json_data(outcome.text()),
        Err(error) => Ok(Event::default().event("error").data(failed(error).as_str())),
    };
    Some((last, None))
}

/// The stored replies. A browser that reconnects sends the id of the last event that it got.
async fn follow(Authorized(session, _): Authorized, headers: HeaderMap) -> impl IntoResponse {
    let cursor =
        headers.get("last-event-id").and_then(|id| serde_json::from_slice(id.as_bytes()).ok());
    Sse::new(session.follow(cursor.unwrap_or_default()).try_filter_map(|item| {
        let event = Event::default().id(serde_json::json!(item.cursor).to_string());
        ready(Ok(match item.event {
            TranscriptEvent::Reply { text, .. } => event.json_data(text).ok(),
            _ => None,
        }))
    }))
}

async fn stop(Authorized(session, _): Authorized) -> Result<Json<bool>, StatusCode> {
    session.cancel().await.map(Json).map_err(failed)
}

/// A billing job would keep the cursor, and insert each charge under its id.
async fn charges(Authorized(session, _): Authorized) -> Result<Json<Vec<Charge>>, StatusCode> {
    session.charges(&mut Default::default()).await.map(Json).map_err(failed)
}

/// An error is for the log, since its causes may hold secrets.
fn failed(error: impl std::error::Error) -> StatusCode {
    eprintln!("a request failed: {error}");
    StatusCode::INTERNAL_SERVER_ERROR
}

#[tokio::test]
async fn streams_to_each_tenant_and_reconnects() -> Result<()> {
    use tower::ServiceExt;

    let app = app(runtime(Arc::new(eve_instr_store::MemoryStore::default()))?);
    let ask = async |route: &str, token: &str, last_event: &str| {
        let (method, path) = route.split_once(' ').unwrap_or_default();
        let request = axum::http::Request::builder().method(method).uri(path);
        let request = request.header(AUTHORIZATION, token).header("last-event-id", last_event);
        let response = app.clone().oneshot(request.body("Hello".to_owned())?).await?;
        let (status, mut text) = (response.status(), String::new());
        // A follower's stream has no end, so only its first event is read.
        let mut body = response.into_body().into_data_stream();
        while !text.starts_with("id: ")
            && let Some(chunk) = body.try_next().await?
        {
            text += std::str::from_utf8(&chunk)?;
        }
        anyhow::Ok((status, text))
    };
    let (north, south) = ("Bearer north-token", "Bearer south-token");
    assert_eq!(ask("POST /sessions/help", "Bearer guess", "").await?.0, StatusCode::UNAUTHORIZED);
    assert!(ask("POST /sessions/help", north, "").await?.1.contains("Company: north."));
    for _ in 0..2 {
        let (_, told) = ask("POST /sessions/help", south, "").await?;
        assert!(told.contains("event: done") && told.contains("south.") && !told.contains("north"));
        assert!(told.lines().all(|line| !line.starts_with("data: {")), "only text: {told}");
    }
    let (_, first) = ask("GET /sessions/help", south, "").await?;
    let id = first.lines().next().unwrap_or_default().trim_start_matches("id: ");
    let (_, second) = ask("GET /sessions/help", south, id).await?;
    assert!(first.contains("input of turn 1") && second.contains("input of turn 2"), "{second}");
    assert_eq!(ask("POST /sessions/help/stop", south, "").await?.1, "false");
    Ok(())
}
