//! Filling in the defaults of a schema.

use std::cell::Cell;

use eve_instr_model::JsonText;
use indexmap::IndexMap;
use percent_encoding::percent_decode_str;
use serde_json::{
    Value,
    value::{RawValue, to_raw_value},
};

/// The recursion limit, which stops an endless chain of `$ref`s.
const DEPTH: usize = 32;
/// The step budget is this plus `STEPS_A_BYTE` per input byte. It stops recursive defaults from exploding.
const LEAST_STEPS: usize = 10_000;
const STEPS_A_BYTE: usize = 32;

pub(super) fn fill_in(document: &Value, json: &str) -> Option<String> {
    let steps_left = Cell::new(LEAST_STEPS + STEPS_A_BYTE * json.len());
    let filler = DefaultsFiller { document, steps_left };
    let filled = filler.fill(document, serde_json::from_str(json).ok()?, DEPTH)?;
    (filler.steps_left.get() > 0).then(|| filled.get().into())
}

struct DefaultsFiller<'a> {
    document: &'a Value,
    steps_left: Cell<usize>,
}

impl DefaultsFiller<'_> {
    fn fill(&self, schema: &Value, value: &RawValue, depth: usize) -> Option<Box<RawValue>> {
        let depth = depth.checked_sub(1)?;
        self.steps_left.set(self.steps_left.get().checked_sub(1)?);
        let mut filled = match value.get().as_bytes().first() {
            Some(b'{') => self.fill_object(schema, value, depth),
            Some(b'[') => self.fill_array(schema, value, depth),
            _ => return None,
        };
        for part in self.parts_of(schema) {
            filled = self.fill(part, filled.as_deref().unwrap_or(value), depth).or(filled);
        }
        filled
    }

    fn fill_object(&self, schema: &Value, value: &RawValue, depth: usize) -> Option<Box<RawValue>> {
        let mut properties: Vec<_> = schema["properties"].as_object()?.iter().collect();
        properties.sort_by_key(|(name, _)| *name);
        let mut fields: IndexMap<String, Box<RawValue>> = serde_json::from_str(value.get()).ok()?;
        let mut changed = false;
        for (name, property) in properties {
            if !fields.contains_key(name)
                && let Some(default) = self.default_of(property, DEPTH)
            {
                fields.insert(name.clone(), to_raw_value(&JsonText::from(default.clone())).ok()?);
                changed = true;
            }
            if let Some(field) = fields.get_mut(name)
                && let Some(filled) = self.fill(property, field, depth)
            {
                (*field, changed) = (filled, true);
            }
        }
        changed.then(|| to_raw_value(&fields).ok())?
    }

    fn fill_array(&self, schema: &Value, value: &RawValue, depth: usize) -> Option<Box<RawValue>> {
        let mut items: Vec<Box<RawValue>> = serde_json::from_str(value.get()).ok()?;
        let mut changed = false;
        for (index, item) in items.iter_mut().enumerate() {
            let in_tuple = schema["prefixItems"].get(index).or(schema["items"].get(index));
            if let Some(filled) = self.fill(in_tuple.unwrap_or(&schema["items"]), item, depth) {
                (*item, changed) = (filled, true);
            }
        }
        changed.then(|| to_raw_value(&items).ok())?
    }

    fn default_of<'a>(&'a self, schema: &'a Value, depth: usize) -> Option<&'a Value> {
        let inherited = |part| {
            self.steps_left.set(self.steps_left.get().checked_sub(1)?);
            self.default_of(part, depth.checked_sub(1)?)
        };
        schema.get("default").or_else(|| self.parts_of(schema).find_map(inherited))
    }

    /// The other schemas that apply to every value of `schema`.
    fn parts_of<'a>(&'a self, schema: &'a Value) -> impl Iterator<Item = &'a Value> {
        self.target_of(schema).into_iter().chain(schema["allOf"].as_array().into_iter().flatten())
    }

    fn target_of(&self, schema: &Value) -> Option<&Value> {
        let fragment = schema["$ref"].as_str()?.strip_prefix('#')?;
        self.document.pointer(&percent_decode_str(fragment).decode_utf8().ok()?)
    }
}
