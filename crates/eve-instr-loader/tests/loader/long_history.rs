//! The built-in engine reads a long history a page at a time.

use eve_instr_model::{MessageRole, Utterance};
use eve_instr_runtime::Delivery;

use crate::{
    chat::{Chat, dynamic},
    support::{Project, Verdicts},
};

#[tokio::test]
async fn a_long_history_is_an_ordinary_array() {
    let checks =
        "const all = await ctx.messages(), text = (list) => list.map((it) => it.content).join();
        return { content: eval(ctx.turn.input[0].text) + '' };";
    let resolver = dynamic(&format!("async (ctx) => {{ {checks} }}"));
    let project = Project::new(&[("instructions.ts", &resolver)]);
    let chat = Chat::new(&project.loader());
    let said = |index: usize| Utterance { role: MessageRole::User, text: index.to_string().into() };
    let mut verdicts = Verdicts::default();
    for (index, (expression, expected)) in [
        (
            "[Array.isArray(all), all.length, all.at(-2).content, all[3].content, all[99]]",
            "true,31,29,3,",
        ),
        (
            "text(all.slice(5, 9)) + [0 in all, 31 in all, all[0] === all[0]]",
            "5,6,7,8true,false,true",
        ),
        ("Object.keys(all).slice(0, 3) + JSON.parse(JSON.stringify(all))[12].content", "0,1,212"),
        ("all.shift(), all.pop(), all.reverse(), text([all[0], all.at(-1)])", "29,1"),
        ("all.length = 2, all.push({ content: 'new' }), text(all)", "0,1,new"),
        ("text([Object.freeze(all)[7], structuredClone(all)[20], [].concat(all)[9]])", "7,20,9"),
    ]
    .into_iter()
    .enumerate()
    {
        let delivery = Delivery::new(expression).imported((0..30).map(said));
        verdicts.compare(expression, chat.system(&format!("s{index}"), delivery).await, expected);
    }
}
