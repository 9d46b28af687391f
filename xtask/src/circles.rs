//! Checks that the files of a crate do not import each other in a circle.
//!
//! A file imports another if any of its paths leads there, in a `use`, in code or in a macro's
//! input. Declaring a module with `mod` is no import, and neither is calling a method.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::Path,
};

use anyhow::{Result, anyhow, ensure};
use proc_macro2::{TokenStream, TokenTree};
use xshell::Shell;

const CRATES: [&str; 2] = ["eve-instr-cli", "eve-instr-script"];

/// A module's path from the root of its crate.
type Module = Vec<String>;
/// The source of each file, by the module that the file holds.
type Files = BTreeMap<Module, String>;

pub(crate) fn check(sh: &Shell) -> Result<()> {
    for package in CRATES {
        let mut files = Files::new();
        read_folder(sh, &Path::new("crates").join(package).join("src"), &[], &mut files)?;
        let imports = circular_imports(&files)?;
        ensure!(imports.is_empty(), "{package} has an import circle:\n{}", imports.join("\n"));
    }
    Ok(())
}

fn read_folder(sh: &Shell, folder: &Path, module: &[String], files: &mut Files) -> Result<()> {
    for path in sh.read_dir(folder)? {
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let is_root = ["mod", "lib", "main"].contains(&name.as_str());
        let inner = if is_root { module.to_vec() } else { [module, &[name]].concat() };
        if path.is_dir() {
            read_folder(sh, &path, &inner, files)?;
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.insert(inner, sh.read_file(&path)?);
        }
    }
    Ok(())
}

/// Each import that is a part of a circle, or leads from one circle to another.
fn circular_imports(files: &Files) -> Result<Vec<String>> {
    let mut imports = BTreeSet::new();
    for (module, source) in files {
        let tokens: TokenStream = source.parse().map_err(|why| anyhow!("{module:?}: {why}"))?;
        let mut scan = Scan { files, aliases: HashMap::new(), imported: BTreeSet::new() };
        // The first pass learns the aliases, since a `use` may follow the code that needs it.
        scan.code(tokens.clone(), module);
        scan.code(tokens, module);
        imports.extend(scan.imported.into_iter().filter(|to| to != module).map(|to| (module, to)));
    }
    loop {
        let before = imports.clone();
        imports.retain(|(from, to)| {
            before.iter().any(|next| next.0 == to) && before.iter().any(|last| last.1 == **from)
        });
        if imports.len() == before.len() {
            break;
        }
    }
    let name = |module: &Module| [&["crate".to_owned()], &module[..]].concat().join("::");
    Ok(imports.iter().map(|(from, to)| format!("{} uses {}", name(from), name(to))).collect())
}

/// Finds the files that one file imports.
struct Scan<'a> {
    files: &'a Files,
    /// The modules that a `use` has brought into the file, by name.
    aliases: HashMap<String, Module>,
    imported: BTreeSet<Module>,
}

impl Scan<'_> {
    fn code(&mut self, tokens: TokenStream, module: &[String]) {
        let tokens = Vec::from_iter(tokens);
        for (index, token) in tokens.iter().enumerate() {
            let (before, after) = (&tokens[..index], &tokens[index + 1..]);
            let follows_a_path = is_separator(&before[index.saturating_sub(2)..]);
            match (before, token) {
                ([.., TokenTree::Ident(keyword), name], TokenTree::Group(body))
                    if keyword == "mod" =>
                {
                    self.code(body.stream(), &[module, &[name.to_string()]].concat());
                }
                (_, TokenTree::Group(body)) if !follows_a_path => self.code(body.stream(), module),
                (_, TokenTree::Ident(first)) if !follows_a_path && is_separator(after) => {
                    let first = first.to_string();
                    let child = [module, std::slice::from_ref(&first)].concat();
                    if first == "crate" {
                        self.path(&after[2..], Module::new());
                    } else if first == "self" || first == "super" || self.files.contains_key(&child)
                    {
                        self.path(&tokens[index..], module.to_vec());
                    } else if let Some(aliased) = self.aliases.get(&first) {
                        self.path(&after[2..], aliased.clone());
                    }
                }
                _ => {}
            }
        }
    }

    /// Follows the path or `use` tree at the start of `tokens`, from `module`.
    fn path(&mut self, tokens: &[TokenTree], mut module: Module) {
        let Some((first, rest)) = tokens.split_first() else { return };
        if let TokenTree::Group(list) = first {
            for item in Vec::from_iter(list.stream()).split(|token| token.to_string() == ",") {
                self.path(item, module.clone());
            }
            return;
        }
        match first.to_string().as_str() {
            "self" => {}
            "super" => drop(module.pop()),
            "*" => {
                for child in self.files.keys() {
                    if let Some([name]) = child.strip_prefix(&module[..]) {
                        self.aliases.insert(name.clone(), child.clone());
                    }
                }
            }
            name => module.push(name.into()),
        }
        if is_separator(rest) {
            return self.path(&rest[2..], module);
        }
        if self.files.contains_key(&module) {
            let name = match rest {
                [TokenTree::Ident(keyword), name, ..] if keyword == "as" => Some(name.to_string()),
                _ => module.last().cloned(),
            };
            self.aliases.extend(name.map(|name| (name, module.clone())));
        }
        while !self.files.contains_key(&module) && module.pop().is_some() {}
        self.imported.insert(module);
    }
}

/// Whether `tokens` start with `::`.
fn is_separator(tokens: &[TokenTree]) -> bool {
    matches!(tokens, [TokenTree::Punct(a), TokenTree::Punct(b), ..] if a.as_char() == ':' && b.as_char() == ':')
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The circles when `a::b` imports `c`, and `c` has `code`.
    fn circles_with(code: &str) -> Vec<String> {
        let files =
            [("", "mod a; mod c;"), ("a", "mod b;"), ("a/b", "use crate::c::C;"), ("c", code)];
        let module = |path: &str| path.split_terminator('/').map(String::from).collect();
        circular_imports(&files.map(|(path, code)| (module(path), code.into())).into()).unwrap()
    }

    #[test]
    fn a_circle_is_found_however_its_paths_are_written() {
        for code in [
            "use crate::a::b::B;",
            "use super::{a::{self, b}};",
            "fn f() { say!(crate::a::b::g()) }",
            "fn f() { other::b::g() } use crate::a as other;",
            "use crate::a::*; fn f() { b::g() }",
            "mod tests { use super::super::a::b::B; }",
        ] {
            let circle = ["crate::a::b uses crate::c", "crate::c uses crate::a::b"];
            assert_eq!(circles_with(code), circle, "{code}");
        }
    }

    #[test]
    fn a_parent_a_comment_and_another_crate_make_no_circle() {
        for code in ["use crate::a::A;", "// crate::a::b::B", "use std::a::b::B;"] {
            assert_eq!(circles_with(code), [""; 0], "{code}");
        }
    }
}
