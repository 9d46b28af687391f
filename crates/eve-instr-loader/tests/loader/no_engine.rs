//! The crate without its `typescript` feature.

use std::sync::Arc;

use eve_instr_loader::manifest::{Manifest, Module};

use crate::support::{Project, check_outlines};

const WHY: &str = "is a module, and this program was built with no JavaScript engine; \
                   turn on the `typescript` feature of eve-instr-loader";

#[test]
fn modules_are_refused_by_name() {
    check_outlines(&[
        (
            "instructions and skills stop the build",
            &[("instructions.ts", ""), ("skills/a.js", "")],
            &[&format!("error: instructions.ts: {WHY}"), &format!("error: skills/a.js: {WHY}")],
        ),
        (
            "tools and settings are left out",
            &[("instructions.md", "A."), ("agent.ts", ""), ("tools/b.ts", "")],
            &[
                "instructions.md System: A.",
                &format!("failed: agent.ts: is not loaded: {WHY}"),
                &format!("failed: tools/b.ts: is not offered: {WHY}"),
            ],
        ),
    ]);
}

#[test]
fn markdown_makes_an_agent() {
    let project = Project::new(&[("instructions.md", "A."), ("skills/b.md", "B.")]);
    let agent = project.loader().load().unwrap().agent().unwrap();
    assert_eq!((agent.definitions().len(), agent.skills().len()), (1, 1));
}

#[test]
fn a_manifest_with_code_is_refused() {
    let mut manifest = Manifest::default();
    manifest.modules = [("tools/a.ts".into(), Arc::new(Module::default()))].into();
    let project = Project::new(&[]);
    project.write("agent.json", manifest.to_bytes());
    let build = project.loader().load_manifest(project.path("agent.json")).unwrap();
    assert_eq!(build.agent().err().unwrap().to_string(), format!("tools/a.ts: {WHY}"));
}
