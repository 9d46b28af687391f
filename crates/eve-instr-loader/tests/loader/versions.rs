//! An upgrade of eve-instr alone never counts as a change to a tool.

use eve_instr_loader::EngineKind;
use eve_instr_model::AgentTool;
use serde_json::json;

use crate::support::Project;

/// Builds tools that import a package, which pnpm has installed and which can be pruned. `stored`
/// has what earlier releases stored for them: a static tool's version in formats 2 and 1, and a
/// dynamic tool's. Never update these values, since parked calls hold them.
fn check(engine: EngineKind, stored: [&str; 3]) {
    let package = "node_modules/.pnpm/p@1.0.0/node_modules/p";
    let project = Project::new(&[
        ("agent/instructions.md", ""),
        (&format!("{package}/package.json"), r#"{ "type": "module", "main": "index.js" }"#),
        (
            &format!("{package}/index.js"),
            "export const rate = 25; export const { unused } = { unused: 1 };",
        ),
        (
            "agent/lib/fee.ts",
            "import { rate } from 'p'; export const fee = async (): Promise<number> => await rate;",
        ),
        (
            "agent/tools/pay.ts",
            "import { fee } from '../lib/fee.ts'; export default { description: 'Pay.', execute: fee };",
        ),
        (
            "agent/tools/tip.ts",
            "import { defineDynamic } from 'eve/tools'; import pay from './pay.ts'; \
             export default defineDynamic(() => pay);",
        ),
    ]);
    project.link("node_modules/p", ".pnpm/p@1.0.0/node_modules/p");
    let build = project.loader().engine(engine).load().unwrap();
    assert_eq!(build.manifest().dynamic_tools[0].body.version, stored[2]);

    let agent = build.agent().unwrap();
    let AgentTool::Local(tool) = &agent.tools()[0] else { panic!("the tool is a module") };
    assert_eq!(tool.spec().version, stored[0]);
    for (version, is_same) in stored.into_iter().zip([true, true, false]) {
        let mut parked = tool.spec().clone().noting_that_it_ends_turns();
        parked.version = version.into();
        parked.input_schema = json!({ "type": "object", "written": "otherwise" }).into();
        assert_eq!(tool.is_same_as(&parked), is_same, "{version}");
    }
}

#[test]
fn a_tools_version_is_the_one_that_was_released() {
    let stored = [
        "b9f79061b5d1bdc712286137c3e47b49",
        "b5ea3370418b3badb26ad3895c5c7392",
        "0b113080490710f2b83095e1a86bc992",
    ];
    check(EngineKind::Builtin, stored);
}

mod node {
    #[test]
    #[ignore = "needs Node"]
    fn a_tools_version_is_the_one_that_was_released() {
        let stored = [
            "112c79bbf25306c62a3116250d22ae13",
            "d7cc2948f0c51de8be5d309fecfdfa07",
            "31c770bff7ec65dc61ba18028934e85c",
        ];
        super::check(super::EngineKind::Node, stored);
    }
}
