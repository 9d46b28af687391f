//! Leaves out the code of packages that an agent cannot reach, as a bundler does.
//!
//! Each session loads its own copy of the modules, and most of a package such as zod is never used. Only the
//! ES modules of packages are pruned. A statement is removed only if nothing uses its names and it is proven
//! to have no side effect. The remaining statements run in the same order.

mod cycles;
mod effects;
mod receivers;
mod summary;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use receivers::FunctionKind;
use serde_json::json;
use summary::{AccessKind, Binding, MemberAccess, ModuleSummary};

use super::{compile::compile, nesting};
use crate::module::{Module, ModuleFormat, ModuleGraph, ModuleId, Target};

/// The prefix of a generated specifier that holds a module's id.
const BY_ID: &str = "pruned:";

/// The part of `graph` that `entries` can reach. Only modules in `sources` have statements removed.
pub(super) fn prune(
    graph: &ModuleGraph,
    sources: &BTreeMap<ModuleId, String>,
    entries: &[ModuleId],
) -> Option<ModuleGraph> {
    let mut nodes = BTreeMap::new();
    for (id, module) in graph {
        let source = sources.get(id).unwrap_or(&module.code);
        let summary = match module.format {
            ModuleFormat::Esm => {
                nesting::with_room_for(source, || ModuleSummary::of(source)).ok()?
            }
            _ => None,
        };
        // The compiler appends `EXPORT_OF_MODULE`, so the summary of the source lacks that export.
        let exports_module = module.before_export_of_module().is_some();
        // Keep a module that fails to load whole: code that tries an optional dependency relies on the error.
        let fails_to_load = module.broken_imports().next().is_some();
        let can_be_cut =
            summary.is_some() && sources.contains_key(id) && !exports_module && !fails_to_load;
        nodes.insert(id.as_str(), ModuleNode { module, summary, can_be_cut });
    }
    let imports = nodes.iter().map(|(&id, node)| (id, node.dependencies())).collect();
    let mut reachability =
        Reachability { in_cycles: cycles::modules_in_cycles(&imports), ..Reachability::default() };
    reachability
        .waiting
        .extend(entries.iter().map(|id| NeededItem::Export(id, MemberAccess::default())));
    reachability.spread(&nodes);
    let kept = reachability.modules.iter().map(|&id| {
        let node = &nodes[id];
        let module = if node.can_be_cut {
            Arc::new(reachability.cut(id, &nodes)?)
        } else {
            node.module.clone()
        };
        Some((id.to_owned(), module))
    });
    kept.collect()
}

type ModuleNodes<'g> = BTreeMap<&'g str, ModuleNode<'g>>;

struct ModuleNode<'g> {
    module: &'g Arc<Module>,
    /// A module with no summary is assumed to use everything that it imports.
    summary: Option<ModuleSummary>,
    can_be_cut: bool,
}

impl<'g> ModuleNode<'g> {
    fn target(&self, specifier: &str) -> Option<&'g str> {
        self.module.imports.get(specifier)?.target.module_id()
    }

    /// The module's static imports, in the order of evaluation.
    fn dependencies(&self) -> Vec<&'g str> {
        let requests = self.summary.iter().flat_map(|summary| &summary.requests);
        requests.filter_map(|specifier| self.target(specifier)).collect()
    }

    fn has_effects(&self) -> bool {
        match &self.summary {
            Some(summary) if self.can_be_cut => summary.parts.iter().any(|part| part.has_effects),
            _ => !matches!(self.module.format, ModuleFormat::Json | ModuleFormat::Text),
        }
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum NeededItem<'g> {
    /// The module is imported, so its effects must happen.
    Effects(&'g str),
    Part(&'g str, usize),
    Export(&'g str, MemberAccess),
}

/// The modules and statements that have been found reachable so far.
#[derive(Default)]
struct Reachability<'g> {
    /// Modules in cycles. They stay even if empty: evaluation order depends on where a cycle is entered.
    in_cycles: BTreeSet<&'g str>,
    modules: BTreeSet<&'g str>,
    met: BTreeSet<NeededItem<'g>>,
    waiting: Vec<NeededItem<'g>>,
}

impl<'g> Reachability<'g> {
    fn spread(&mut self, nodes: &ModuleNodes<'g>) {
        while let Some(need) = self.waiting.pop() {
            if !self.met.insert(need.clone()) {
                continue;
            }
            match need {
                NeededItem::Effects(id) => {
                    self.waiting
                        .extend(nodes[id].dependencies().into_iter().map(NeededItem::Effects));
                    if nodes[id].has_effects() || self.in_cycles.contains(id) {
                        self.keep(id, &nodes[id]);
                    }
                }
                NeededItem::Part(id, part) => {
                    let Some(summary) = &nodes[id].summary else { continue };
                    for (binding, access) in &summary.parts[part].uses {
                        self.need(id, &nodes[id], binding, access.clone());
                    }
                }
                NeededItem::Export(id, access) => {
                    self.keep(id, &nodes[id]);
                    self.need_export(id, access, nodes);
                }
            }
        }
    }

    fn keep(&mut self, id: &'g str, node: &ModuleNode<'g>) {
        if !self.modules.insert(id) {
            return;
        }
        self.waiting.push(NeededItem::Effects(id));
        let whole = |target: &'g Target| {
            Some(NeededItem::Export(target.module_id()?, MemberAccess::default()))
        };
        let module: &'g Module = node.module;
        let Some(summary) = &node.summary else {
            return self.waiting.extend(module.targets().filter_map(whole));
        };
        self.waiting.extend(module.requires.values().filter_map(whole));
        for (index, part) in summary.parts.iter().enumerate() {
            if part.has_effects || !node.can_be_cut {
                self.waiting.push(NeededItem::Part(id, index));
            }
        }
        if !node.can_be_cut {
            let exists = |id| NeededItem::Export(id, MemberAccess::LINK);
            self.waiting.extend(node.dependencies().into_iter().map(exists));
        }
    }

    fn need(
        &mut self,
        id: &'g str,
        node: &ModuleNode<'g>,
        binding: &Binding,
        mut access: MemberAccess,
    ) {
        self.waiting.extend(binding.parts.iter().map(|part| NeededItem::Part(id, *part)));
        if let Some((specifier, name)) = &binding.source
            && let Some(target) = node.target(specifier)
        {
            access.path.splice(..0, name.clone());
            self.waiting.push(NeededItem::Export(target, access));
        }
    }

    /// Marks as needed the exports of the module `id` that `access` uses.
    fn need_export(&mut self, id: &'g str, mut access: MemberAccess, nodes: &ModuleNodes<'g>) {
        let node = &nodes[id];
        let Some(ModuleSummary { exports, stars, .. }) = &node.summary else { return };
        if let ([name], AccessKind::MethodCall) = (&access.path[..], access.kind) {
            if !ignores_this(id, name, nodes) {
                self.waiting.push(NeededItem::Export(id, MemberAccess::default()));
            }
            access.kind = AccessKind::Read;
        }
        let Some(name) = access.path.first().cloned() else {
            if access.kind != AccessKind::Link {
                for binding in exports.values().chain(stars) {
                    self.need(id, node, binding, MemberAccess::default());
                }
            }
            return;
        };
        if let Some(binding) = exports.get(&name) {
            access.path.remove(0);
            return self.need(id, node, binding, access);
        }
        for star in stars.iter().filter(|star| may_give(node, star, &name, nodes)) {
            self.need(id, node, star, access.clone());
        }
    }

    /// The module `id` with only the parts that are needed.
    fn cut(&self, id: &'g str, nodes: &ModuleNodes<'g>) -> Option<Module> {
        let node = &nodes[id];
        let mut source = String::new();
        // Replace the import of a pruned module with that module's imports, so that they still run in order.
        let (mut seen, mut waiting) = (BTreeSet::from([id]), node.dependencies());
        waiting.reverse();
        while let Some(next) = waiting.pop() {
            if !seen.insert(next) {
                continue;
            } else if self.modules.contains(next) {
                source += &format!("import {};\n", json!(format!("{BY_ID}{next}")));
            } else {
                waiting.extend(nodes[next].dependencies().into_iter().rev());
            }
        }
        for (index, part) in node.summary.as_ref()?.parts.iter().enumerate() {
            if self.met.contains(&NeededItem::Part(id, index)) {
                source.extend([&part.text, ";\n"]);
            }
        }
        let mut module = compile(id, &(source + "export {};")).ok()?;
        for (specifier, import) in &mut module.imports {
            if let Some(id) = specifier.strip_prefix(BY_ID) {
                import.target = Target::Module(id.into());
            } else {
                let whole = node.module.imports.get(specifier)?;
                (import.target, import.honours_mark) = (whole.target.clone(), whole.honours_mark);
            }
        }
        for (specifier, target) in &mut module.requires {
            target.clone_from(node.module.requires.get(specifier)?);
        }
        Some(module)
    }
}

/// Whether `name` may come from `star`, which is an `export *` of `node`.
fn may_give<'n>(
    node: &'n ModuleNode<'_>,
    star: &'n Binding,
    name: &str,
    nodes: &'n ModuleNodes<'_>,
) -> bool {
    let (mut seen, mut waiting) = (BTreeSet::new(), vec![(node, star)]);
    while let Some((node, star)) = waiting.pop() {
        let target = star.source.as_ref().and_then(|(specifier, _)| node.target(specifier));
        let Some((id, Some(summary))) = target.map(|id| (id, &nodes[id].summary)) else {
            return true;
        };
        if summary.exports.contains_key(name) {
            return true;
        } else if seen.insert(id) {
            waiting.extend(summary.stars.iter().map(|star| (&nodes[id], star)));
        }
    }
    false
}

/// Whether calling the export `name` of the module `id` is proven not to read `this`.
fn ignores_this<'n>(id: &'n str, name: &'n str, nodes: &'n ModuleNodes<'_>) -> bool {
    // If `is_factory` is set, the check applies to the function that the export returns.
    let (mut seen, mut waiting) = (BTreeSet::new(), vec![(id, name, false)]);
    while let Some(export @ (id, name, is_factory)) = waiting.pop() {
        if !seen.insert(export) {
            continue;
        }
        let node = &nodes[id];
        let Some(ModuleSummary { exports, stars, .. }) = &node.summary else { return false };
        for binding in exports.get(name).map_or(&stars[..], std::slice::from_ref) {
            let (specifier, name, is_factory) = match (&binding.source, &binding.function) {
                (Some((specifier, imported)), _) => {
                    (specifier, imported.as_deref().unwrap_or(name), is_factory)
                }
                (_, Some(FunctionKind::ReturnsArrow)) => continue,
                (_, Some(FunctionKind::IgnoresThis)) if !is_factory => continue,
                (_, Some(FunctionKind::ResultOfImport { specifier, name })) if !is_factory => {
                    (specifier, name.as_str(), true)
                }
                _ => return false,
            };
            let Some(target) = node.target(specifier) else { return false };
            waiting.push((target, name, is_factory));
        }
    }
    true
}
