//! Builds the request for a reply. A turn and `preview` share this code, so that they produce the same request.

use std::rc::Rc;

use super::setup::load_all_tools;
use crate::{
    context::{
        compaction::{plan::CompactionPlan, planner::CompactionPlanner},
        prompt::{
            assembly::Prompt,
            attachments::AttachmentRetry,
            items::PromptSection,
            normalize_messages,
            transcript::build_transcript,
            turn_context::RetrievedContext,
            turn_input::{TurnInput, check_budget},
        },
        tokens::{
            budget,
            token_count::{self, SharedMessage},
        },
        tools::toolset::Toolset,
    },
    model::{
        CompactionTrigger, Message, Part, Preview, Purpose, Request, Result, Role, TokenBreakdown,
        TurnConfig, combine_hashes, hash_text, join_paragraphs,
    },
    ports::LocalBoxFuture,
    session::{
        branch::reader::BranchReader,
        hooks::{MemoryContext, SharedHooks},
        state::session::Session,
    },
};

/// A preview contains at most about this many tokens of a backlog that is due to be compacted.
const MAX_PREVIEW_TOKENS: u32 = 200_000;

/// The parts of a request that are the same in all steps of a turn, and the reply so far.
pub struct RequestBuilder<'a> {
    pub session: &'a Session,
    pub hooks: SharedHooks,
    pub memory: MemoryContext,
    pub memory_tokens: u32,
    pub input: Option<SharedMessage>,
    /// The reply so far, and the index of its first part whose reasoning is still valid.
    pub reply: Option<(SharedMessage, usize)>,
    pub attachment_retry: AttachmentRetry,
    /// The provider rejected this step's request as too long, so a plan counts files at their full estimate.
    pub has_overflowed: bool,
    pub config: TurnConfig,
    tools: Rc<Toolset>,
    tool_tokens: u32,
    retrieved: RetrievedContext,
    system: String,
    system_tokens: u32,
    recall: String,
}

impl<'a> RequestBuilder<'a> {
    pub fn new(session: &'a Session, hooks: SharedHooks) -> Self {
        let chat = session.chat();
        let system_tokens = session.system_tokens();
        let system = chat.settings().system.clone();
        let memory_tokens = chat.state().calibration.memory_tokens;
        Self {
            session,
            hooks,
            memory: MemoryContext::default(),
            memory_tokens,
            input: None,
            reply: None,
            attachment_retry: AttachmentRetry::default(),
            has_overflowed: false,
            config: TurnConfig::default(),
            tools: session.runtime().tools.clone(),
            tool_tokens: session.tool_tokens(&chat),
            retrieved: RetrievedContext::default(),
            system,
            system_tokens,
            recall: String::new(),
        }
    }

    /// Sets the options and the tools of the turn.
    pub fn configure(&mut self, config: TurnConfig, tools: Rc<Toolset>) {
        self.retrieved = RetrievedContext::new(&config.context, &|text| self.session.count_tokens(text));
        self.tool_tokens = tools.tokens;
        self.tools = tools;
        self.config = config;
    }

    pub fn add_to_system(&mut self, addition: &str) {
        self.system = join_paragraphs(&self.system, addition);
        self.system_tokens +=
            token_count::count_block_tokens(addition, &|text| self.session.count_tokens(text));
    }

    /// Reloads the notes and the summaries of other chats. With `includes_recall`, also reloads the recalled excerpts.
    pub fn load_memory_and_recall(&mut self, includes_recall: bool) -> LocalBoxFuture<'_, Result<()>> {
        Box::pin(async move {
            self.memory = self.read_memory().await?;
            self.memory_tokens =
                token_count::count_block_tokens(&self.memory.text, &|text| self.session.count_tokens(text));
            if let Some(input) = self.input.as_ref().filter(|_| includes_recall) {
                self.recall = self.hooks.recall_excerpts(self.session, input).await?;
            }
            Ok(())
        })
    }

    pub fn read_memory(&self) -> impl Future<Output = Result<MemoryContext>> {
        self.session.read_branch(|reader| self.hooks.load_memory(reader, &self.session.limits()))
    }

    /// Returns the tokens of the last request that no later turn contains.
    pub fn transient_tokens(&self) -> u32 {
        self.retrieved.shown_tokens()
    }

    /// Returns the size of the user's message and its recalled excerpts, without media files.
    pub fn input_tokens(&self) -> u32 {
        let recalled = token_count::count_block_tokens(&self.recall, &|text| self.session.count_tokens(text));
        self.input
            .as_ref()
            .map_or(0, |input| input.tokens(0).saturating_sub(input.sum_media_tokens()))
            .saturating_add(recalled)
    }

    fn turn_input(&self) -> TurnInput<'_> {
        TurnInput {
            fixed_tokens: self.system_tokens + self.tool_tokens,
            memory: &self.memory.text,
            memory_tokens: self.memory_tokens,
            recall: &self.recall,
            retrieved: Some(&self.retrieved),
            input: self.input.as_ref(),
            reply: self.reply.as_ref(),
            omitted_files: &self.attachment_retry.omitted_files,
            has_overflowed: self.has_overflowed,
        }
    }

    /// Fails if the system prompt and the tools leave too few tokens for a message.
    pub fn check_budget(&self) -> Result<()> {
        check_budget(self.session.limits(), self.system_tokens, self.tool_tokens)
    }

    /// Removes the input and later messages from `messages`, and resolves the references in their tool results.
    fn resolve_messages(
        &self,
        reader: &BranchReader,
        mut messages: Vec<SharedMessage>,
    ) -> Result<Vec<SharedMessage>> {
        messages.retain(|counted| self.input.as_ref().is_none_or(|input| counted.sequence < input.sequence));
        self.hooks.resolve_references(reader, &mut messages, &self.memory.notes)?;
        Ok(messages)
    }

    pub fn assemble_prompt(&self, reader: &BranchReader, shortened_before: u32) -> Result<Prompt> {
        let meter = self.session.meter(reader.chat);
        let max_tokens =
            meter.limits().estimated_budget().map_or(u32::MAX, |budget| budget.max(MAX_PREVIEW_TOKENS));
        let messages = [reader.read_compacted_pins()?, reader.read_uncompacted(max_tokens, 0)?].concat();
        let messages = self.resolve_messages(reader, messages)?;
        Ok(self
            .turn_input()
            .assemble_prompt(&meter, messages, shortened_before, &|text| reader.count_tokens(text)))
    }

    pub fn plan_compaction(
        &self,
        reader: &BranchReader,
        trigger: CompactionTrigger,
    ) -> Result<CompactionPlan> {
        let meter = self.session.meter(reader.chat);
        self.run_planner(reader, CompactionPlanner::new(&meter, &self.turn_input(), trigger))
    }

    fn run_planner(&self, reader: &BranchReader, planner: CompactionPlanner) -> Result<CompactionPlan> {
        let limits = planner.read_limits();
        let messages =
            self.resolve_messages(reader, reader.read_uncompacted(limits.tokens, limits.message_count)?)?;
        Ok(planner.plan(messages, &|text| reader.count_tokens(text)))
    }

    /// Returns a hash of what precedes the messages in a request: the model, the system prompt and the tools.
    pub fn hash_preamble(&self) -> u64 {
        let chat = self.session.chat();
        let model = self.config.options.model.as_deref().or(chat.settings().model.as_deref());
        let mut state = combine_hashes(hash_text(model.unwrap_or_default()), hash_text(&self.system));
        for tool in &self.tools.specs {
            for text in [tool.name.as_str(), tool.description.as_str(), tool.input_schema.source()] {
                state = combine_hashes(state, hash_text(text));
            }
        }
        state
    }

    pub fn build_request(&self, prompt: Prompt) -> Request {
        let tools = &self.tools.specs;
        let options = &self.config.options;
        Request {
            purpose: Purpose::Reply,
            session_id: self.session.id().into(),
            model: options.model.clone().or_else(|| self.session.chat().settings().model.clone()),
            options: options.options.clone(),
            shares_prefix: false,
            transcript: self.config.client_runs_tools.then(|| build_transcript(&prompt.items)),
            system: self.system.clone(),
            max_output_tokens: prompt.get_max_output(),
            messages: normalize_messages::to_provider_messages(prompt.items, tools, self.reply.is_some()),
            tools: tools.clone(),
        }
    }

    fn build_preview(&self, reader: &BranchReader) -> Result<Preview> {
        let chat = reader.chat;
        let shortened_before = reader.chat.state().shortened_before;
        let mut prompt = self.assemble_prompt(reader, shortened_before)?;
        let meter = self.session.meter(chat);
        let is_compaction_due = prompt.exceeds_threshold(meter.calibration().unexplained_tokens)
            || meter.history.exceeds_max_messages(1);
        let plan = if is_compaction_due {
            let turn = self.turn_input();
            let planner = CompactionPlanner::new(&meter, &turn, CompactionTrigger::Threshold);
            self.run_planner(reader, planner.without_reserve())?
        } else {
            CompactionPlan { first_kept: None, shortened_before }
        };
        if plan.first_kept.is_none() {
            if plan.shortened_before != shortened_before {
                prompt = self.assemble_prompt(reader, plan.shortened_before)?;
            }
            prompt.fit_to_budget(u32::MAX, &|text| reader.count_tokens(text));
        }
        let limits = prompt.limits;
        let tokens = TokenBreakdown {
            // The overhead of a gateway is mostly a system prompt of its own.
            system: limits.request_tokens(self.system_tokens),
            tools: limits.to_model_tokens(self.tool_tokens),
            memory: prompt.calibrated_section_tokens(PromptSection::Memory),
            summary: prompt.calibrated_section_tokens(PromptSection::Summary),
            quotes: prompt.calibrated_section_tokens(PromptSection::Quotes),
            // Without an input, the excerpts are unknown, so those of the last turn are counted, as on the meter.
            recall: if self.input.is_some() {
                prompt.calibrated_section_tokens(PromptSection::Recall)
            } else {
                meter.recall_tokens()
            },
            messages: prompt.calibrated_section_tokens(PromptSection::Messages),
            draft: prompt.calibrated_section_tokens(PromptSection::Input),
        };
        let context = budget::create_context_snapshot(
            tokens.total(),
            limits.window,
            true,
            meter.compact_at(),
            chat.settings(),
        );
        let will_compact = plan.first_kept.is_some() || chat.is_backfill_due();
        Ok(Preview { context, tokens, request: self.build_request(prompt), will_compact })
    }
}

/// Returns the request that sending `draft` would make.
pub async fn preview_request(session: &Session, hooks: SharedHooks, draft: Vec<Part>) -> Result<Preview> {
    let mut draft = Message::new(String::new(), Role::User, draft, 0.0);
    session.runtime().ingest_part_files(&mut draft.parts).await?;
    session.refresh().await?;
    let mut builder = RequestBuilder::new(session, hooks);
    builder.configure(TurnConfig::default(), load_all_tools(session, 0, &session.runtime().closing).await?);
    // The draft follows every stored message, including one that is committed concurrently.
    builder.input = draft
        .parts
        .iter()
        .any(Part::is_content)
        .then(|| session.runtime().count_message(u32::MAX - 1, draft));
    builder.load_memory_and_recall(true).await?;
    session.read_branch(|reader| builder.build_preview(reader)).await
}
