//! The dynamic tools and models that a session keeps from one call to the next.

use std::{collections::BTreeMap, sync::Arc};

use eve_instr_model::{
    Dynamic, ModelSelection, Scope, Source, ToolSpec, host::StateValues, journal::Entry,
};
use serde::{Deserialize, Serialize};

use super::Draft;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ToolAndModelChoices {
    /// The tools that each definition gave for the session, on the current deployment.
    pub(crate) session_tools: Arc<BTreeMap<Source, SessionTools>>,
    /// The latest result of the dynamic model's resolver for each scope.
    models: Arc<BTreeMap<Scope, Option<ModelSelection>>>,
    /// The definition that chooses the model.
    model_source: Option<Source>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct SessionTools {
    pub(crate) specs: Arc<[ToolSpec]>,
    /// The session's state values when the resolver ran.
    pub(crate) values: StateValues,
}

impl ToolAndModelChoices {
    pub(crate) fn has_model_answer(&self, scope: Scope) -> bool {
        self.models.contains_key(&scope)
    }

    /// The model chosen by the narrowest scope, among the scopes that `definition` still has.
    pub(crate) fn model(
        &self,
        definition: &Dynamic<Option<ModelSelection>>,
    ) -> Option<ModelSelection> {
        let answers = self.models.iter().rev();
        let mut answers = answers.filter(|(scope, _)| definition.resolver(**scope).is_some());
        answers.find_map(|(_, selection)| selection.clone())
    }

    /// The definition that chose the model `id`, and its selection, if one did.
    pub(crate) fn choice_of(&self, id: &str) -> Option<(&Source, &ModelSelection)> {
        let selection = self.models.values().rev().flatten().find(|selection| selection.id == id);
        self.model_source.as_ref().zip(selection)
    }

    pub(super) fn note_model(
        &mut self,
        source: &Source,
        scope: Scope,
        answer: Option<ModelSelection>,
    ) {
        Arc::make_mut(&mut self.models).insert(scope, answer);
        self.model_source = Some(source.clone());
    }
}

pub(crate) fn select_model(
    draft: &mut Draft,
    source: Source,
    scope: Scope,
    selection: Option<ModelSelection>,
) {
    if draft.state().choices.models.get(&scope) != Some(&selection) {
        draft.stage(Entry::ModelSelected { source, scope, selection });
    }
}
