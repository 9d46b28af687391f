//! `eve/server` and `eve/client`: reading the session that this one replaced.

use eve_instr_runtime::Delivery;

use crate::{
    chat::{Chat, dynamic},
    support::{Project, Verdicts},
};

/// Reads what an input of `[session, startIndex, maxMessages]` asks for.
const READER: &str = "async (ctx) => {
  if (ctx.session.predecessor === undefined) return null;
  const { sessions } = await import('eve/server');
  const { transcriptOf } = await import('eve/client');
  const [session, startIndex, maxMessages] = JSON.parse(ctx.turn.input[0].text);
  const options = { startIndex, follow: false, signal: AbortSignal.timeout(5000) };
  const events = await Array.fromAsync(sessions.attach(session).stream(options));
  const { messages } = transcriptOf(events, { maxMessages });
  return { content: messages.map(({ role, text }) => `${role}: ${text}`).join(' ') };
}";

#[tokio::test]
async fn a_transcript_has_the_latest_messages_since_the_last_clear() {
    let project = Project::new(&[("instructions.ts", &dynamic(READER))]);
    let chat = Chat::new(&project.loader());
    chat.system("old", "Cleared.").await;
    chat.0.session("old".parse().unwrap()).clear().await.unwrap();
    for (session, input) in [("old", "One."), ("old", "Two."), ("other", "Secret.")] {
        chat.system(session, input).await;
    }
    let mut verdicts = Verdicts::default();
    for (request, expected) in [
        (r#"["old", 0, 40]"#, "user: One. assistant: Done. user: Two. assistant: Done."),
        (r#"["old", -2000, 3]"#, "assistant: Done. user: Two. assistant: Done."),
        (r#"["old", -2, 40]"#, "user: Two. assistant: Done."),
    ] {
        let delivery = Delivery::new(request).predecessor("old".parse().unwrap());
        verdicts.compare(request, chat.system("new", delivery).await, expected);
    }
    let refusal = chat.system("new", r#"["other", 0, 40]"#).await;
    assert!(refusal.ends_with("is neither this session nor one that it replaced"), "{refusal}");
}
