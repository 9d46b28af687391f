//! Finds the modules that are part of an import cycle, by Kosaraju's algorithm.

use std::collections::{BTreeMap, BTreeSet};

type ImportEdges<'g> = BTreeMap<&'g str, Vec<&'g str>>;

/// The modules in `imports` that are in a cycle of two or more modules.
pub(super) fn modules_in_cycles<'g>(imports: &ImportEdges<'g>) -> BTreeSet<&'g str> {
    let mut importers = ImportEdges::new();
    for (&importer, targets) in imports {
        targets.iter().for_each(|&target| importers.entry(target).or_default().push(importer));
    }
    let mut seen = BTreeSet::new();
    let order: Vec<_> = imports.keys().flat_map(|id| postorder(id, imports, &mut seen)).collect();
    seen.clear();
    let components = order.into_iter().rev().map(|id| postorder(id, &importers, &mut seen));
    components.filter(|component| component.len() > 1).flatten().collect()
}

/// The modules that `start` reaches and that are not in `seen` yet, each after its targets.
fn postorder<'g>(
    start: &'g str,
    edges: &ImportEdges<'g>,
    seen: &mut BTreeSet<&'g str>,
) -> Vec<&'g str> {
    let (mut order, mut stack) = (Vec::new(), vec![(start, false)]);
    while let Some((id, is_finished)) = stack.pop() {
        if is_finished {
            order.push(id);
        } else if seen.insert(id) {
            stack.push((id, true));
            stack.extend(edges.get(id).into_iter().flatten().map(|&target| (target, false)));
        }
    }
    order
}
