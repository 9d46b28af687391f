//! Markdown instructions and skills, and their headers.

use eve_instr_loader::limits::FILE_BYTES;

use crate::support::{Project, Verdicts};

#[test]
fn a_header_cannot_make_markdown_user_text() {
    let cases = [
        ("plainly", "---\nrole: user\n---\nHi.", 2),
        ("in quotes and capitals", "---\n\"Role\": 'USER' # seed\n---\nHi.", 2),
        ("after blank lines", "\n\n---\nrole: user\n---\nHi.", 4),
        ("after another mention", "---\ntitle: role play\nrole: user\n---\nHi.", 3),
        ("beside a slip", "---\ntitle: a: b\nrole: user\n---\nHi.", 3),
        ("before a key with a space", "---\nrole: user\nlast edited: 2026\n---\nHi.", 2),
        ("before prose", "---\nrole: user\nSome prose\n---\nHi.", 2),
        ("with no space", "---\nrole:user\n---\nHi.", 2),
        ("indented, after a comment", "---\n# c\n  role: user\n  t: a: b\n---\nHi.", 3),
        ("after an indented comment", "---\n # c\n  t: a: b\n  role: user\n---\nHi.", 4),
        ("with a tag", "---\nrole: !!str user\n---\nHi.", 2),
        ("with a no-break space", "---\nrole:\u{a0}user\n---\nHi.", 2),
        ("with other line ends", "---\rrole: user\r---\rHi.", 2),
    ];
    let mut verdicts = Verdicts::default();
    for (case, text, line) in cases {
        let refusal = format!(
            "error: instructions.md:{line}: asks for `role: user`, but markdown is always system \
             text; make it a module that has \
             `export default defineInstructions({{ content, role: \"user\" }})`"
        );
        verdicts.compare(case, Project::new(&[("instructions.md", text)]).outline(), [refusal]);
    }
}

#[test]
fn other_markdown_is_kept_word_for_word() {
    for text in [
        "---\nrole: system\n---\nHi.",
        "---\na: b: c\nexample:\n  role: user\n---\nHi.",
        "---\n  # c\na: b: c\nexample:\n  role: user\n---\nHi.",
        "role: user",
        "---\nnot: [yaml\n---\n${x}  \n\tY",
    ] {
        let outline = Project::new(&[("instructions.md", text)]).outline();
        assert_eq!(outline, [format!("instructions.md System: {text}")]);
    }
}

#[test]
fn a_skills_description_comes_from_its_header_or_its_first_line() {
    let cases = [
        ("a header", "---\ndescription: Refunds.\n---\nBody.", "skill a: Refunds."),
        ("folded", "---\ndescription: >\n  Two\n  lines.\n---\nBody.", "skill a: Two lines."),
        ("no-break spaces", "---\ndescription:\u{a0}A:\u{a0}b\n---\nBody.", "skill a: A:\u{a0}b"),
        ("a capital", "---\nDescription: Refunds.\n---\nBody.", "skill a: Refunds."),
        ("after a blank line", "\n---\ndescription: Refunds.\n---\nBody.", "skill a: Refunds."),
        (
            "a nested one does not count",
            "---\nx:\n  description: No.\n---\nBody.",
            "skill a: Body.",
        ),
        ("a heading", "\n## Refunds\nBody.", "skill a: Refunds"),
        ("no text", "", "skill a: Instructions for the a skill."),
        (
            "a header with no end",
            "---\ndescription: Refunds.\nBody.",
            "failed: skills/a.md:1: is not offered: its header has no end; \
             close it with a line of `---`",
        ),
        (
            "an alias",
            "---\nname: &a b\ndescription: *a\n---\n",
            "failed: skills/a.md:1: is not offered: its header does not give `description` as \
             text; write it as `description: When to use this skill.`",
        ),
        (
            "a key with a space",
            "---\ndescription: Refunds.\nlast edited: 2026\n---\n",
            "skill a: Refunds.",
        ),
        ("a colon", "---\ndescription: Use when: asked\n---\n", "skill a: Use when: asked"),
        ("a hash", "---\ndescription: Post in #help.\n---\n", "skill a: Post in #help."),
        ("a leading hash", "---\ndescription: #1 skill\n---\n", "skill a: #1 skill"),
        ("a leading bracket", "---\ndescription: [Beta] A.\n---\n", "skill a: [Beta] A."),
        ("a slip elsewhere", "---\nhint: [a] [b]\ndescription: 'A #1'\n---\n", "skill a: A #1"),
        ("a comment after quotes", "---\ndescription: \"A.\" # why\n---\n", "skill a: A."),
        ("quotes in quotes", "---\ndescription: 'It's A.'\n---\n", "skill a: It's A."),
        (
            "more lines",
            "---\ndescription: A.\n  When: b\nand c\nx: y\n---\n",
            "skill a: A. When: b and c",
        ),
        ("a flow mapping", "---\n{ description: A. }\n---\n", "skill a: A."),
    ];
    let mut verdicts = Verdicts::default();
    for (case, text, expected) in cases {
        let project = Project::new(&[("instructions.md", ""), ("skills/a.md", text)]);
        verdicts.compare(case, project.outline(), [expected]);
    }
}

#[test]
fn a_file_over_the_limit_is_refused() {
    let project = Project::new(&[("instructions.md", &"a".repeat(FILE_BYTES as usize + 1))]);
    let refusal = "error: instructions.md: cannot be read: the file is over the limit of 8 MiB; \
                   shorten it or split it";
    assert_eq!(project.outline(), [refusal]);
}

#[test]
fn a_skill_is_deferred_in_a_quoted_indented_or_braced_header() {
    for header in [
        "description: A.\n\"deferred\": true",
        "  description: 2024\n  deferred: true",
        "{description: A., deferred: true}",
    ] {
        let skill = format!("---\n{header}\n---\nBody.");
        let project = Project::new(&[("instructions.md", "Help."), ("skills/a.md", &skill)]);
        assert!(project.loader().load().unwrap().agent().unwrap().skills()[0].deferred, "{header}");
    }
}
