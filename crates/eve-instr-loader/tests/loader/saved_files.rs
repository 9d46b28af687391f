//! Each kind of file, as editors and other systems save it.

use crate::support::{Files, Project, Verdicts, check_outlines};

const AGENT: Files<'_> = &[
    ("instructions.md", "Café\nmenu\n"),
    (
        "instructions/a.ts",
        "import json from '../lib/data.json';\nimport raw from '../lib/text.txt?raw';\n\
         import { word } from '@/word';\n\
         export default { content: `é\n${json.name} ${raw} ${word} ${process.env.CAFE}` };\n",
    ),
    ("lib/data.json", "{\n\"name\": \"Zoë\"\n}\n"),
    ("lib/text.txt", "naïve\ntext"),
    ("lib/word.ts", "// A comment.\nexport const word = 'mot';\n"),
    ("tsconfig.json", "{\n\"compilerOptions\": { \"paths\": { \"@/*\": [\"./lib/*\"] } }\n}\n"),
    ("package.json", "{\n\"type\": \"module\"\n}\n"),
    (".env", "CAFE=crème\nOTHER=1\n"),
    ("skills/flat.md", "---\ndescription: Déjà vu.\n---\nOne\ntwo\n"),
    ("skills/packed/SKILL.md", "---\ndescription: À la carte.\n---\nThree\nfour\n"),
    ("skills/packed/notes.md", "Où\nçà\n"),
];

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}

type Save = fn(&str) -> Vec<u8>;

#[test]
fn marks_and_line_ends_give_the_same_build() {
    let ways: [(&str, Save); 5] = [
        ("a UTF-8 mark", |text| format!("\u{feff}{text}").into()),
        ("CRLF", |text| text.replace('\n', "\r\n").into()),
        ("CR", |text| text.replace('\n', "\r").into()),
        ("UTF-16BE", |text| utf16(&format!("\u{feff}{text}"), u16::to_be_bytes)),
        ("UTF-16LE with CRLF, as PowerShell writes", |text| {
            utf16(&format!("\u{feff}{}", text.replace('\n', "\r\n")), u16::to_le_bytes)
        }),
    ];
    let clean = Project::new(AGENT);
    let outline = [
        "instructions.md System: Café\nmenu",
        "instructions/a.ts System: é\nZoë naïve\ntext mot crème",
        "skill flat: Déjà vu.",
        "skill packed: À la carte. +notes.md",
    ];
    assert_eq!(clean.outline(), outline);
    let manifest = |project: &Project| project.loader().load().unwrap().manifest().clone();
    let mut verdicts = Verdicts::default();
    for (way, save) in ways {
        let project = Project::new(&[]);
        AGENT.iter().for_each(|(path, text)| project.write(path, save(text)));
        verdicts.compare(way, manifest(&project), manifest(&clean));
    }
}

#[test]
fn an_encoding_that_would_take_a_guess_is_refused() {
    let ways: [(&str, Save); 3] = [
        ("Windows-1252", |text| text.chars().map(|letter| letter as u8).collect()),
        ("UTF-16 with no mark", |text| utf16(text, u16::to_le_bytes)),
        ("UTF-32", |text| {
            format!("\u{feff}{text}").chars().flat_map(|c| u32::from(c).to_le_bytes()).collect()
        }),
    ];
    let mut verdicts = Verdicts::default();
    for (way, save) in ways {
        for (path, text) in AGENT.iter().filter(|(_, text)| !text.is_ascii()) {
            let project = Project::new(AGENT);
            project.write(path, save(text));
            let outline = project.outline();
            let is_named = |line: &String| {
                line.contains(&format!(" {path}: ")) && line.ends_with("save it as UTF-8")
            };
            let case = format!("{path} in {way}: {outline:?}");
            verdicts.compare(&case, outline.iter().filter(|line| is_named(line)).count(), 1);
        }
    }
}

#[test]
fn the_letter_case_of_a_modules_name_changes_nothing() {
    const TOOL: &str = "export default { description: 'T.', execute(_: object) {} }";
    check_outlines(&[
        (
            "the root module and the settings",
            &[
                ("Instructions.TS", "export default { content: 'A.' as string }"),
                ("Agent.ts", "export default { model: 'openai/a' }"),
            ],
            &["instructions.ts System: A.", "model openai/a"],
        ),
        (
            "entries, imports and tools",
            &[
                ("instructions/a.MJS", "import a from '../A.JSON'; export default { content: a }"),
                ("instructions/a.Test.TS", "throw 1"),
                ("A.JSON", "\"A.\""),
                ("Tools/t.Ts", TOOL),
            ],
            &["instructions/a.MJS System: A.", "tool t"],
        ),
    ]);
}

#[test]
fn a_line_number_is_the_one_that_the_editor_shows() {
    let source = "\u{feff}const a = 1;\r\n\r\nthrow new Error('no');\r\n";
    let project = Project::new(&[]);
    project.write("instructions.ts", utf16(source, u16::to_le_bytes));
    assert_eq!(project.outline(), ["error: instructions.ts:3: no"]);
}

#[cfg(feature = "typescript")]
#[test]
fn a_folder_named_env_is_skipped_and_a_file_in_an_unknown_encoding_is_refused() {
    let project = Project::new(&[("instructions.md", "Hello."), (".env/pyvenv.cfg", "A=1")]);
    let loader = eve_instr_loader::Loader::new(project.path(""));
    assert_eq!(loader.variables().unwrap()["CARGO_PKG_NAME"], "eve-instr-loader");
    for bytes in [&b"KEY=caf\xe9"[..], b"K\0=\0v\0"] {
        project.write(".env.local", bytes);
        let message = loader.variables().unwrap_err().to_string();
        assert!(message.contains(".env.local") && message.contains("UTF-8"), "{message}");
    }
}
