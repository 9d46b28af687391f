//! Tools whose schemas come from their input types.

use std::sync::Arc;

use eve_instr_model::{Agent, FnTool};
use eve_instr_runtime::{Runtime, providers::Scripted};
use eve_instr_store::MemoryStore;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Size {
    Small,
    Large,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Speed {
    /// Within a week.
    Post,
    /// Tomorrow.
    Courier,
}

#[derive(Deserialize, JsonSchema)]
struct Order {
    size: Size,
    speed: Option<Speed>,
}

#[tokio::test]
async fn an_error_names_the_values_that_are_allowed() -> anyhow::Result<()> {
    let order = FnTool::typed("order", "Orders a box.", async |order: Order, _| {
        Ok(format!("{:?} by {:?}", order.size, order.speed))
    });
    let model = Scripted::new()
        .call("order", json!({ "size": "huge", "speed": "drone" }))
        .call("order", json!({ "size": "large", "speed": "post" }))
        .text("Ordered.");
    let runtime =
        Runtime::builder(Agent::builder().tool(order).build()?, Arc::new(MemoryStore::default()));
    let session = runtime.model(Arc::new(model)).build().session("s".parse()?);
    session.send("A box, please.").await?;

    let prompt = session.view().await?.prompt;
    let schema = prompt.tools.specs()[0].input_schema.as_str();
    assert!(schema.contains("Tomorrow.") && !schema.contains('$'), "{schema}");
    let results: Vec<_> = prompt.messages.iter().filter_map(|it| it.tool_result()).collect();
    for allowed in ["small", "large", "post", "courier"] {
        assert!(results[0].1.text.contains(allowed), "{}", results[0].1.text);
    }
    assert_eq!(&*results[1].1.text, "Large by Some(Post)");
    Ok(())
}
