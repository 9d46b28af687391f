//! The parts of eve that are not provided, and what code throws.

use crate::{
    chat::{Chat, dynamic},
    support::{Project, Verdicts},
};

const CHANNEL: &str = "
    import { chatSdkChannel, post } from 'eve/channels/chat-sdk';
    import { vercelOidc } from 'eve/channels/auth';
    export const { bot, send } = chatSdkChannel({ auth: [vercelOidc()] });
    bot.onMention(() => {});
    export const HINT = 'Use the CRM.';
    export { post };";

#[tokio::test]
async fn they_can_be_declared_and_fail_by_name_when_used() {
    let missing = |name| format!("`{name}` of eve/channels/chat-sdk is not available in eve-instr");
    let cases = [
        ("HINT", "Use the CRM.".into()),
        ("send()", missing("chatSdkChannel")),
        ("`${bot}`", missing("chatSdkChannel")),
        ("bot", missing("chatSdkChannel")),
        ("(await null, post('a'), 'sent')", missing("post")),
        ("Promise.reject(null)", "threw null".into()),
        (
            "Promise.reject(new Error('no plan', { cause: new Error('no table') }))",
            "no plan: no table".into(),
        ),
    ];
    let mut verdicts = Verdicts::default();
    for (content, expected) in cases {
        let source = dynamic(&format!("async () => ({{ content: await {content} }})"));
        let source = format!("import {{ HINT, bot, send, post }} from './chat.ts'; {source}");
        let project = Project::new(&[("chat.ts", CHANNEL), ("instructions.ts", &source)]);
        let said = Chat::new(&project.loader()).system("s", "Hi.").await;
        verdicts.compare(&format!("{content}: {said}"), said.contains(&expected), true);
    }
}

#[tokio::test]
async fn a_package_that_catches_the_failure_of_its_addon_still_leads_to_node() {
    let package =
        "try { require(`${__dirname}/${'fast'}.node`) } catch { throw new Error('reinstall me') }";
    let hint = "the native addon fast.node is not available in eve-instr; try `--engine node`";
    let project = Project::new(&[
        ("instructions.ts", "import 'p'; export default { content: '' }"),
        ("node_modules/p/index.js", package),
        ("node_modules/p/fast.node", ""),
    ]);
    let expected = format!("error: instructions.ts:1: reinstall me; before that, {hint}");
    assert_eq!(project.outline(), [expected]);

    project.write("instructions.ts", crate::chat::dynamic("() => require('p')"));
    let (warn, warnings) = std::sync::mpsc::channel();
    let chat = Chat::new(&project.loader().on_warning(move |it| drop(warn.send(it.to_string()))));
    assert!(chat.system("s", "Hi.").await.ends_with("reinstall me"));
    assert_eq!(warnings.try_recv().unwrap(), format!("instructions.ts:2: {hint}"));
}
