//! A memory slot whose definition is a module.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use eve_instr_model::{
    BoxError, Context, Source, ToolSet, Tools, async_trait,
    memory::{
        Capture, Document, DocumentBackend, FileMemory, Memory, MemoryProvider, MemoryScope,
        MemorySlot, Record,
    },
};

use super::{script::DefinitionHandle, tool::resolve_tools};
use crate::{
    definitions::{FileMemoryOptions, MemoryBackend, MemoryBody},
    engine::requests::{
        self, ReadDocument, Recall, ResolveMemoryScope, ResolveMemoryTools, ResolvedScope,
        WriteDocument,
    },
    in_process::InMemoryBackend,
};

pub(super) fn slot(
    script: DefinitionHandle,
    source: &Source,
    body: &MemoryBody,
    in_process: &InMemoryBackend,
) -> MemorySlot {
    let file = body.parts.file.map(|options| file_memory(&script, options, in_process));
    let provider = ScriptMemoryProvider { script: script.clone(), body: body.clone(), file };
    let name = body.name.clone();
    // Once the module is known to use `byPrincipal`, Rust computes the scope without an engine.
    let is_by_principal = Arc::new(AtomicBool::new(false));
    let scope = async move |context: Context| {
        if !is_by_principal.load(Relaxed) {
            match script.ask(&ResolveMemoryScope { slot: name }, context.clone()).await? {
                None => return Ok(None),
                Some(ResolvedScope::Given(scope)) => return Ok(Some(scope)),
                Some(ResolvedScope::ByPrincipal) => is_by_principal.store(true, Relaxed),
            }
        }
        Ok(context.caller().and_then(MemoryScope::of))
    };
    let mut slot = MemorySlot::new(&body.name, scope, provider);
    (slot.source, slot.description) = (source.clone(), body.parts.description.clone());
    slot.keeps_versions = body.parts.keeps_versions;
    slot
}

fn file_memory(
    script: &DefinitionHandle,
    options: FileMemoryOptions,
    in_process: &InMemoryBackend,
) -> FileMemory {
    let file = match options.backend {
        MemoryBackend::Store => FileMemory::default(),
        MemoryBackend::Process => FileMemory::default().backend(in_process.clone()),
        MemoryBackend::Module => FileMemory::default().backend(script.clone()),
    };
    match options.max_characters {
        Some(most) => file.max_characters(most),
        None => file,
    }
}

struct ScriptMemoryProvider {
    script: DefinitionHandle,
    body: MemoryBody,
    /// The `fileMemory` provider, which handles whatever the module has no code for.
    file: Option<FileMemory>,
}

#[async_trait]
impl MemoryProvider for ScriptMemoryProvider {
    async fn recall(&self, memory: &Memory, context: Context) -> Result<Vec<Record>, BoxError> {
        match &self.file {
            Some(file) if !self.body.parts.recalls => file.recall(memory, context).await,
            _ => Ok(self.script.ask(&Recall { memory: memory.into() }, context).await?),
        }
    }

    async fn tools(&self, memory: &Memory, context: Context) -> Result<Tools, BoxError> {
        match (self.body.tools(), &self.file) {
            (Some(SlotTools::Own), _) => {
                let request = |offer| ResolveMemoryTools { memory: memory.into(), offer };
                resolve_tools(&self.script, &self.body.version, context, request).await
            }
            (Some(SlotTools::OfFileMemory), Some(file)) => file.tools(memory, context).await,
            _ => Ok(Tools::new()),
        }
    }

    fn tool_set(&self) -> Option<ToolSet> {
        match self.body.tools()? {
            SlotTools::Own => Some(ToolSet { version: self.body.version.clone(), may_ask: true }),
            SlotTools::OfFileMemory => self.file.as_ref()?.tool_set(),
        }
    }

    fn captures_turns(&self) -> bool {
        self.body.parts.captures_turns
    }

    async fn capture(
        &self,
        when: Capture,
        memory: &Memory,
        context: Context,
    ) -> Result<(), BoxError> {
        let parts = &self.body.parts;
        let (event, tokens) = match when {
            Capture::TurnCompleted => ("turn.completed", None),
            Capture::CompactionRequested { tokens } if parts.captures_compactions => {
                ("compaction.requested", tokens)
            }
            _ => return Ok(()),
        };
        let request = requests::Capture { memory: memory.into(), event, tokens };
        Ok(self.script.ask(&request, context).await?)
    }
}

#[async_trait]
impl DocumentBackend for DefinitionHandle {
    async fn read(&self, memory: &Memory, context: &Context) -> Result<Option<Document>, BoxError> {
        let found = self.ask(&ReadDocument { key: memory.key.clone() }, context.clone()).await?;
        Ok(found.map(|(content, version)| Document { content, version }))
    }

    async fn write(
        &self,
        memory: &Memory,
        content: &str,
        expected: Option<&str>,
        context: &Context,
    ) -> Result<bool, BoxError> {
        let (key, content, expected) =
            (memory.key.clone(), content.into(), expected.map(Into::into));
        Ok(self.ask(&WriteDocument { key, content, expected }, context.clone()).await?)
    }
}

/// Whose tools a memory slot offers.
#[derive(Clone, Copy)]
enum SlotTools {
    Own,
    OfFileMemory,
}

impl MemoryBody {
    fn tools(&self) -> Option<SlotTools> {
        let of_file = self.parts.file.as_ref().map(|_| SlotTools::OfFileMemory);
        self.parts.has_tools.then_some(SlotTools::Own).or(of_file).filter(|_| self.offers_tools)
    }

    /// The provider's own tools have no names yet, so they count with the shortest name.
    pub(crate) fn longest_tool_name(&self) -> Option<&'static str> {
        self.tools().map(|tools| match tools {
            SlotTools::Own => "x",
            SlotTools::OfFileMemory => FileMemory::LONGEST_TOOL_NAME,
        })
    }
}
