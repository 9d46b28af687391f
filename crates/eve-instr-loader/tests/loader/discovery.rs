//! Which files are definitions, and in what order.

use eve_instr_loader::{LoadError, Loader};

use crate::support::{Project, check_outlines, outline};

#[test]
fn the_layout_decides_what_is_read() {
    check_outlines(&[
        (
            "agent/ wins over the root",
            &[("instructions.md", "Root."), ("agent/instructions.md", "Nested.")],
            &["instructions.md System: Nested."],
        ),
        (
            "the root file comes before the folder",
            &[("instructions/a.md", "A."), ("instructions.md", "Root.")],
            &["instructions.md System: Root.", "instructions/a.md System: A."],
        ),
        ("system.md is the fallback", &[("system.md", "Old.")], &["system.md System: Old."]),
        (
            "system.md is only the fallback",
            &[("system.md", "Old."), ("instructions.md", "New.")],
            &["instructions.md System: New.", "unsupported: system.md"],
        ),
        (
            "clutter in tools/ goes by the whole file name",
            &[
                ("instructions.md", ""),
                ("tools/.hidden.ts", "throw 1"),
                ("tools/node_modules/a.ts", "throw 1"),
                ("tools/node_modules.md", ""),
            ],
            &["unsupported: tools/node_modules.md"],
        ),
        ("blank text is no entry", &[("instructions.md", " \n\t")], &[]),
        (
            "what is passed over is listed",
            &[
                ("instructions/a.md", "A."),
                ("instructions/deep/b.md", "B."),
                ("instructions/c.txt", "C."),
                ("channels/slack.ts", "not even code"),
                ("lib/unused.ts", "not even code"),
            ],
            &[
                "instructions/a.md System: A.",
                "unsupported: instructions/c.txt",
                "unsupported: instructions/deep",
                "unsupported: channels",
            ],
        ),
        (
            "tests, declarations and maps go with a module",
            &[
                ("instructions/a.test.ts", "throw 1"),
                ("instructions/a.spec.js", "throw 1"),
                ("instructions/a.d.ts", "throw 1"),
                ("instructions/a.js.map", "{}"),
                ("instructions/__tests__/a.ts", "throw 1"),
            ],
            &[],
        ),
    ]);
}

#[test]
fn an_unclear_layout_is_refused() {
    check_outlines(&[
        (
            "no instructions",
            &[("agent/skills/a.md", "A.")],
            &["error: agent/instructions.md: is missing, so there is no agent here; \
               write this file, an `instructions.ts` or an `instructions/` folder"],
        ),
        (
            "a misspelt name",
            &[("instruction.md", "A.")],
            &["error: instructions.md: is missing, so there is no agent here; \
               `instruction.md` is not read under that name, so rename it"],
        ),
        (
            "two root files",
            &[("instructions.md", "A."), ("instructions.ts", "")],
            &["error: instructions.md: and instructions.ts both define `instructions`; \
               rename or remove one of them"],
        ),
        (
            "a skill as a file and as a folder",
            &[("instructions.md", ""), ("skills/a.md", "A."), ("skills/a/SKILL.md", "A.")],
            &["error: skills/a: and skills/a.md both define `a`; rename or remove one of them"],
        ),
    ]);
}

#[test]
fn entries_sort_as_locale_compare_does_and_without_their_extension() {
    let order = ["_z", "10", "2", "a", "a-b", "a.b", "ab", "B", "e", "\u{e9}a", "f"];
    let project = Project::new(&[]);
    order.iter().for_each(|name| project.write(&format!("instructions/{name}.md"), name));
    assert_eq!(
        project.outline(),
        order.map(|name| format!("instructions/{name}.md System: {name}"))
    );
}

#[test]
fn letter_case_in_the_layout_changes_nothing() {
    check_outlines(&[
        ("the root file", &[("INSTRUCTIONS.MD", "A.")], &["instructions.md System: A."]),
        ("the agent folder", &[("Agent/instructions.md", "A.")], &["instructions.md System: A."]),
        (
            "the folders in it",
            &[("instructions.md", ""), ("Instructions/a.Md", "A."), ("SKILLS/b.MD", "B.")],
            &["Instructions/a.Md System: A.", "skill b: B."],
        ),
        (
            "a skill's main file",
            &[("instructions.md", ""), ("skills/a/Skill.md", "---\ndescription: A.\n---\n")],
            &["skill a: A."],
        ),
    ]);
}

#[cfg(target_os = "linux")]
#[test]
fn folders_that_differ_only_in_case_are_refused() {
    let project =
        Project::new(&[("instructions.md", ""), ("Skills/a.md", "A."), ("skills/b.md", "B.")]);
    let refusal = "error: Skills: and skills both define `skills`; rename or remove one of them";
    assert_eq!(project.outline(), [refusal]);
}

#[test]
fn litter_is_passed_over_everywhere() {
    let project = Project::new(&[
        ("instructions/a.md", "A."),
        ("skills/b/SKILL.md", "---\ndescription: B.\n---\n"),
    ]);
    let litter = [
        ".DS_Store",
        "._a.md",
        ".#a.md",
        "#a.md#",
        "a.md~",
        ".a.md.swp",
        "a.md.bak",
        "a.md.orig",
        "~$a.md",
        "Thumbs.db",
        "desktop.ini",
        "__MACOSX/._a.md",
        "instructions.md~",
        "node_modules/p/index.js",
    ];
    for folder in [".", "instructions", "skills", "skills/b", "tools"] {
        litter.iter().for_each(|name| project.write(&format!("{folder}/{name}"), b"\0\xff"));
    }
    assert_eq!(project.outline(), ["instructions/a.md System: A.", "skill b: B."]);
}

#[test]
fn an_extension_that_an_editor_added_is_pointed_out() {
    check_outlines(&[
        (
            "on the only file",
            &[("instructions.md.txt", "A.")],
            &["error: instructions.md: is missing, so there is no agent here; \
               `instructions.md.txt` is not read under that name, so rename it"],
        ),
        (
            "beside a folder",
            &[("instructions.md.txt", "A."), ("instructions/b.md", "B.")],
            &[
                "instructions/b.md System: B.",
                "failed: instructions.md.txt: is not loaded under this name; \
                 rename it to `instructions.md`",
            ],
        ),
        (
            "on a skill",
            &[("instructions.md", ""), ("skills/a.md.txt", "A.")],
            &["failed: skills/a.md.txt: is not a skill; \
               make it `NAME.md`, `NAME.ts` or `NAME/SKILL.md`, or move it into a skill"],
        ),
    ]);
}

#[cfg(unix)]
#[test]
fn a_link_counts_as_what_it_leads_to() {
    let project = Project::new(&[("shared/a.md", "A."), ("agent/instructions.md", "")]);
    project.link("agent/instructions", "../shared");
    assert_eq!(project.outline(), ["instructions/a.md System: A."]);

    project.link("shared/b.md", "gone.md");
    let refusal = "error: agent/instructions/b.md: cannot be read: \
                   No such file or directory (os error 2); repair it or remove it";
    assert_eq!(project.outline(), [refusal]);
}

#[test]
fn a_projects_agent_folder_stands_for_the_project() {
    for (mark, is_project) in
        [("package.json", true), ("eve.d.ts", true), (".eve-instr/a", true), ("a.txt", false)]
    {
        let project = Project::new(&[(mark, "{}"), ("agent/instructions.md", "A.")]);
        let loader = Loader::new(project.path("agent"));
        assert_eq!(outline(loader.load()), ["instructions.md System: A."]);
        let is_shared = loader.state_folder().unwrap() == project.loader().state_folder().unwrap();
        assert_eq!(is_shared, is_project, "{mark}");
    }
}

#[test]
fn an_agent_folder_in_any_letter_case_stands_for_the_project() {
    let project = Project::new(&[("package.json", "{}"), ("Agent/instructions.md", "A.")]);
    let state = Loader::new(project.path("Agent")).state_folder().unwrap();
    assert_eq!(state, project.loader().state_folder().unwrap());
}

#[test]
fn a_folder_that_has_an_agent_folder_is_a_project_whatever_its_name() {
    let project = Project::new(&[("package.json", "{}"), ("agent/Agent/instructions.md", "A.")]);
    assert!(Loader::new(project.path("agent")).load().is_ok());
}

#[test]
fn a_folder_with_no_agent_is_left_as_it_was() {
    let project = Project::new(&[]);
    assert!(matches!(project.loader().load(), Err(LoadError::Invalid(_))));
    assert!(!project.path(".eve-instr").exists());
    assert!(matches!(Loader::new(project.path("gone")).load(), Err(LoadError::Unreadable { .. })));
}

#[test]
fn what_lies_beside_definitions_is_noted_and_stops_nothing() {
    const ROOT: (&str, &str) = ("instructions.md", "");
    check_outlines(&[
        (
            "a README and an archive",
            &[ROOT, ("skills/README.md", "# How"), ("skills/a.zip", "PK"), ("skills/b.md", "B.")],
            &["skill b: B.", "unsupported: skills/a.zip", "unsupported: skills/README.md"],
        ),
        (
            "a skill about READMEs",
            &[ROOT, ("skills/readme.md", "---\ndescription: Write one.\n---\n")],
            &["skill readme: Write one."],
        ),
        (
            "a folder that is nearly named right",
            &[ROOT, ("tool/pay.ts", ""), ("lib/a.ts", ""), ("_skills/a.md", "")],
            &["failed: tool: is not read under this name; if it holds tools, rename it to `tools`"],
        ),
    ]);
}

#[test]
fn a_stray_copy_is_left_out_and_named() {
    for name in ["a copy", "a copy 2", "a - Copy (2)", "a (copy)", "a (Ann's conflicted copy)"] {
        let copy = format!("instructions/{name}.md");
        let project = Project::new(&[
            ("instructions/a.md", "New."),
            (&copy, "Old."),
            ("instructions/ad copy.md", "Sell."),
        ]);
        let build = project.loader().load().unwrap();
        let named: Vec<_> = build.notes().iter().map(|note| &note.diagnostic().file).collect();
        assert_eq!((build.manifest().instructions.len(), named), (2, vec![&copy]));
    }
}
