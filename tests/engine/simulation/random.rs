//! The property test. `CHATFOLD_SEEDS=20000` runs more seeds, and `CHATFOLD_SEEDS=1@77` only the seed 77.

use std::{
    panic::catch_unwind,
    thread::{available_parallelism, scope},
};

use serde_json::{Value, json};

use super::{
    Chat,
    actions::{Action, InjectedFault},
    rng::Rng,
};
use crate::harness::{
    CHAT_ID, MockModel, MockResponse, OverflowFormat, ReasoningStyle, STALE_FACT, StoreFault, StreamEnd, Tab,
    TextKind, Tokenizer, create_fact, create_tool_call, format_marker,
};

const ACTION_COUNTS: [u32; 6] = [12, 12, 16, 16, 20, 44];
const WINDOWS: [u32; 8] = [1024, 1024, 1500, 2048, 2048, 3000, 4096, 8000];
const LARGE_WINDOWS: [u32; 4] = [16_384, 16_384, 32_000, 128_000];
/// The minimum window for the built-in tools.
const MIN_WINDOW_WITH_MEMORY: u32 = 2048;

#[test]
fn random_chats_satisfy_all_invariants() {
    let seeds = std::env::var("CHATFOLD_SEEDS").unwrap_or("40".into());
    let (count, first) = seeds.split_once('@').unwrap_or((&seeds, "0"));
    let [count, first] =
        [count, first].map(|number| number.parse::<u64>().expect("CHATFOLD_SEEDS is COUNT or COUNT@FIRST"));
    let fails = |seed: &u64| catch_unwind(|| RandomUser::new(*seed).run_random_actions()).is_err();
    let threads = available_parallelism().unwrap().get();
    let find_failing_seeds =
        |thread| Vec::from_iter((first..first + count).skip(thread).step_by(threads).filter(fails));
    let failed: Vec<u64> = scope(|scope| {
        let workers =
            Vec::from_iter((0..threads).map(|thread| scope.spawn(move || find_failing_seeds(thread))));
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    assert!(failed.is_empty(), "{} seeds fail: {failed:?}", failed.len());
}

struct RandomUser {
    rng: Rng,
    chat: Chat,
    text_kinds: [TextKind; 2],
}

impl RandomUser {
    fn new(seed: u64) -> Self {
        let mut rng = Rng(seed);
        let window = if rng.gen_one_in(16) { rng.choose(&LARGE_WINDOWS) } else { rng.choose(&WINDOWS) };
        let has_memory = window >= MIN_WINDOW_WITH_MEMORY && rng.gen_one_in(2);
        let mut model = MockModel::new(window);
        model.tokenizer = Tokenizer {
            letters_per_token: 3 + rng.gen_up_to(6),
            half_tokens_per_non_ascii_byte: rng.choose(&[1, 1, 2]),
            per_message: 3 + rng.gen_up_to(5),
            per_image: rng.choose(&[85, 255, 765]),
        };
        model.overflow_format = rng.choose(&OverflowFormat::ALL);
        model.omits_usage = rng.gen_one_in(4);
        model.overhead = rng.choose(&[0, 0, window / 8, window / 4]);
        let style = rng.choose(&[ReasoningStyle::Streamed, ReasoningStyle::Hidden, ReasoningStyle::Unmarked]);
        model.reasoning = rng.gen_one_in(3).then_some((style, (window / 16).min(5000)));
        model.max_images = rng.choose(&[None, None, Some(1), Some(2)]);
        model.summary_padding = Some(rng.choose(&[3, 30, 250]));
        let compactor = rng.choose(&["model", "model", "model", "custom", "extractive"]);
        let options = json!({
            "compactor": compactor,
            "tools": {
                "lookup": { "inputSchema": {}, "execute": true, "parallel": rng.gen_one_in(2) },
                "pay": { "inputSchema": {}, "execute": true, "needsApproval": true },
                "pick": { "inputSchema": {} },
            },
            "titles": rng.gen_one_in(4),
            "questions": has_memory,
            "memory": has_memory,
            "recall": { "tools": has_memory, "auto": has_memory },
            "longTermMemory": has_memory,
        });
        let settings = json!({
            "system": TextKind::English.generate_words(rng.choose(&[0, 10, window / 16])),
            "contextWindow": rng.choose(&[Some(window), Some(window), Some(window), Some(2 * window), None]),
            "maxOutputTokens": rng.choose(&[None, None, Some(window / 16), Some(window / 4)]),
            "compaction": {
                "autoCompactThreshold": rng.choose(&[0.95, 0.95, 0.7, 1.0]),
                "keepRecentMessages": rng.choose(&[10, 10, 0, 1, 3, 40]),
                "maxMessages": rng.choose(&[None, None, None, Some(6), Some(30)]),
                "quoteTokens": rng.choose(&[None, None, None, Some(0), Some(window / 3)]),
            },
        });
        let setup = format!(
            "seed {seed}: window {window}, {:?}, {:?}, hides usage {}, {:?}\n{options}\n{}",
            model.tokenizer,
            model.overflow_format,
            model.omits_usage,
            (model.overhead, model.reasoning, model.max_images),
            json!([&settings["contextWindow"], &settings["maxOutputTokens"], &settings["compaction"]])
        );
        let mut chat = Chat::new(Tab::start(model, options, settings));
        chat.log(setup);
        chat.has_memory = has_memory;
        chat.are_summaries_traced = compactor != "extractive";
        chat.tabs.push(chat.tab().open_another_tab());
        let text_kinds = [
            TextKind::English,
            rng.choose(&[TextKind::English, TextKind::Russian, TextKind::Chinese, TextKind::Code]),
        ];
        Self { rng, chat, text_kinds }
    }

    fn run_random_actions(mut self) {
        if self.chat.has_memory {
            for id in ["public", "private", "deleted"] {
                self.add_other_session(id);
            }
        }
        for _ in 0..self.rng.choose(&ACTION_COUNTS) {
            if self.rng.gen_one_in(4) {
                self.chat.active = 1 - self.chat.active;
                self.chat.log(format!("in tab {}", self.chat.active));
            }
            let is_waiting = self.chat.tab().get_status()["pendingCalls"] != json!([]);
            match self.rng.gen_below(36) {
                roll if roll == 6 || is_waiting && roll > 16 => self.resolve_tool_call(),
                7 => self.update_metadata(),
                8 => self.fork(),
                9 => self.send_with_options(),
                10 => self.drop_quote(),
                0 => self.reload(),
                1 | 2 => self.run_concurrently(),
                3 | 4 => self.change_summarizer(),
                5 if self.rng.gen_one_in(2) => self.change_model(),
                5 => self.reimport(),
                _ => {
                    let action = self.generate_action();
                    let injected_fault = self.generate_fault();
                    self.chat.perform_action(action, injected_fault);
                }
            }
        }
        self.chat.check_recovery();
    }

    /// Adds another session with a summary, which recall and long-term memory could read.
    fn add_other_session(&mut self, id: &str) {
        let markers = [(); 4].map(|()| self.chat.next_marker());
        let tab = self.chat.tab();
        let compaction = json!({ "keepRecentMessages": 1 });
        tab.run_global(
            "start",
            json!({ "id": id, "settings": { "private": id == "private", "compaction": compaction } }),
        )
        .unwrap();
        let messages = markers.map(|marker| json!({ "role": "user", "content": create_fact(marker, 30) }));
        tab.wait_for(&tab.spawn_command_in(Some(id), "append", json!({ "messages": messages }))).unwrap();
        tab.wait_for(&tab.spawn_command_in(Some(id), "compact", json!({}))).unwrap();
        if id == "deleted" {
            tab.run_global("delete", json!({ "id": id })).unwrap();
        }
        tab.model().request_log.clear();
        if id != "public" {
            self.chat.private_markers.extend(markers);
        }
    }

    fn drop_quote(&mut self) {
        let Some(quote) = self.chat.tab().get_quotes().get(0).cloned() else { return };
        self.chat.log(format!("dropQuote {}", quote["messageId"]));
        self.chat.tab().run("dropQuote", json!({ "messageId": quote["messageId"] })).unwrap();
        self.chat.read_history();
        self.chat.check_invariants();
    }

    fn get_window(&self) -> u32 {
        self.chat.tab().model().window
    }

    fn choose_word_count(&mut self) -> u32 {
        let window = self.get_window();
        let max_words = if self.rng.gen_one_in(16) {
            2 * window
        } else {
            self.rng.choose(&[12, 40, window / 16, window / 4])
        };
        self.rng.gen_up_to(max_words)
    }

    fn generate_text(&mut self, words: u32) -> String {
        format!(
            "{} {}",
            format_marker(self.chat.next_marker()),
            self.rng.choose(&self.text_kinds).generate_words(words)
        )
    }

    fn generate_input(&mut self) -> Value {
        let words = self.choose_word_count();
        let remark = self.rng.choose(&["", "", STALE_FACT, "Actually, the rent is $950."]);
        let mut parts =
            vec![json!({ "type": "text", "text": format!("{} {remark}", self.generate_text(words)) })];
        if self.rng.gen_one_in(12) && self.chat.tab().model().rejected_markers.is_empty() {
            self.chat.log(format!("the summarizer rejects {}", self.chat.last_marker));
            self.chat.tab().model().rejected_markers.insert(self.chat.last_marker);
        }
        let has_image_limit = self.chat.tab().model().max_images.is_some();
        if self.rng.gen_one_in(if has_image_limit { 2 } else { 16 }) {
            parts.push(
                json!({ "type": "file", "mediaType": "image/png", "url": "data:image/png;base64,AAAA" }),
            );
        }
        json!(parts)
    }

    fn generate_tool_call(&mut self) -> Value {
        let note = TextKind::English.generate_words(self.rng.gen_up_to(200));
        let path = self.rng.choose(&["trip", "food", "work"]);
        let command = self.rng.choose(&["create", "append", "view"]);
        match self.rng.gen_below(8) {
            0 => return create_tool_call("pay", json!({ "sum": self.chat.next_marker() })),
            1 if self.rng.gen_one_in(2) => return create_tool_call("pick", json!({})),
            _ => {}
        }
        match self.rng.gen_below(if self.chat.has_memory { 12 } else { 7 }) {
            0 => create_tool_call("missing", json!({})),
            1 => create_tool_call("lookup", json!({ "fails": self.rng.choose(&["loudly", "silently"]) })),
            2..7 => create_tool_call(
                "lookup",
                json!({ "marker": self.chat.next_marker(), "words": self.choose_word_count() }),
            ),
            7 | 8 => create_tool_call("memory", json!({ "command": command, "path": path, "content": note })),
            9 => create_tool_call("search_conversations", json!({ "query": "ferry harbour" })),
            10 => create_tool_call(
                "read_conversation",
                json!({ "sessionId": self.rng.choose(&[CHAT_ID, "public", "private"]) }),
            ),
            _ => create_tool_call("ask_user", json!({ "questions": [{ "text": "Which day?" }] })),
        }
    }

    /// Generates the model's responses for one turn.
    fn generate_script(&mut self) -> Vec<MockResponse> {
        let tool_steps = if self.rng.gen_one_in(40) { 15 } else { self.rng.choose(&[0, 0, 0, 0, 1, 1, 3]) };
        let mut script = Vec::new();
        for step in 0..=tool_steps {
            let mut response =
                MockResponse { delay_ms: self.rng.choose(&[0, 5, 5, 600]), ..MockResponse::from_chunks([]) };
            if self.rng.gen_one_in(if step < tool_steps { 2 } else { 6 }) {
                response
                    .chunks
                    .push_back(json!({ "type": "reasoning", "text": TextKind::English.generate_words(40) }));
            }
            if !self.rng.gen_one_in(if step < tool_steps { 2 } else { 12 }) {
                let words = self.choose_word_count().min(self.get_window() / 12);
                response.chunks.extend([json!(self.generate_text(words)), json!(" Done. ")]);
            }
            let calls = if step < tool_steps { self.rng.choose(&[1, 1, 1, 3]) } else { 0 };
            response.chunks.extend((0..calls).map(|_| self.generate_tool_call()));
            script.push(response);
        }
        if self.rng.gen_one_in(10) {
            let last = &mut script[tool_steps];
            last.chunks.truncate(self.rng.gen_below(2));
            last.ending = self.rng.choose(&[StreamEnd::Stall, StreamEnd::Throws("Bad gateway".into())]);
        } else if self.rng.gen_one_in(10) {
            script.truncate(1 + self.rng.gen_below(script.len()));
            let last = script.last_mut().unwrap();
            last.chunks.truncate(1 + self.rng.gen_below(4));
            last.chunks.push_back(json!({ "type": "finish", "reason": "interrupted" }));
        }
        script
    }

    /// Chooses a position that satisfies `predicate`, with a bias towards recent messages.
    fn choose_position(&mut self, predicate: impl Fn(usize) -> bool) -> Option<usize> {
        let all: Vec<usize> = (0..self.chat.reference.get_active_path().len())
            .rev()
            .filter(|position| predicate(*position))
            .collect();
        let candidate_count = self.rng.choose(&[1, 4, usize::MAX]).min(all.len());
        (candidate_count > 0).then(|| all[self.rng.gen_below(candidate_count)])
    }

    fn generate_action(&mut self) -> Action {
        let outline = self.chat.reference.get_outline();
        let is_user: Vec<bool> =
            self.chat.reference.get_active_path().iter().map(|node| node.is_user).collect();
        let any = self.choose_position(|_| true);
        let user = self.choose_position(|position| is_user[position]);
        let fork = self.choose_position(|position| outline[position].alternative_count > 1);
        let pin = self.choose_position(|position| outline[position].pinned);
        let action = match self.rng.gen_below(32) {
            0..3 => {
                user.map(|position| Action::Edit(position, self.generate_input(), self.generate_script()))
            }
            3..6 => user.map(|position| Action::Regenerate(position, self.generate_script())),
            6..9 => fork.map(|position| {
                Action::Switch(position, self.rng.gen_below(outline[position].alternative_count))
            }),
            9 | 10 => any.map(Action::Delete),
            11 => fork.map(Action::Delete),
            12 => any.map(|position| Action::Pin(position, true)),
            13 => pin.map(|position| Action::Pin(position, false)),
            14 | 15 => Some(Action::Compact { through: None }),
            16 => Some(Action::Compact { through: any }),
            17 => Some(Action::Undo),
            18 => Some(Action::EditSummary),
            19 => Some(self.chat.create_append(self.rng.choose(&[1, 4, 15, 55, 70]), self.rng.gen_up_to(30))),
            20 => any.map(|position| Action::Update(position, self.chat.create_parts(20))),
            _ => None,
        };
        action.unwrap_or_else(|| Action::Send(self.generate_input(), self.generate_script()))
    }

    fn generate_fault(&mut self) -> Option<InjectedFault> {
        match self.rng.gen_below(12) {
            0 => Some(InjectedFault::StopAfterMs(self.rng.gen_below(50) as u64)),
            1 => Some(InjectedFault::Store(self.rng.choose(&StoreFault::ALL), self.rng.gen_up_to(12))),
            _ => None,
        }
    }

    fn resolve_tool_call(&mut self) {
        if self.rng.gen_one_in(4) {
            let system = TextKind::English.generate_words(self.rng.gen_up_to(8));
            self.chat.log("a new system prompt".into());
            self.chat.tab().update_settings(json!({ "system": system }));
        }
        let script = self.generate_script();
        let injected_fault = self.generate_fault();
        self.chat.resolve_tool_call(!self.rng.gen_one_in(4), script, injected_fault);
    }

    fn update_metadata(&mut self) {
        let Some(position) = self.choose_position(|_| true) else { return };
        let action = match self.rng.gen_below(4) {
            0 => Action::Pin(position, true),
            1 => Action::Update(position, self.chat.create_parts(20)),
            2 => Action::Compact { through: None },
            _ => Action::Send(self.generate_input(), self.generate_script()),
        };
        self.chat.update_metadata_during(position, action, self.rng.gen_below(12) as u32);
    }

    fn fork(&mut self) {
        let from_summary = self.rng.gen_one_in(2);
        if let Some(position) = self.choose_position(|_| true) {
            self.chat.fork(position, from_summary);
        }
    }

    fn send_with_options(&mut self) {
        let context = TextKind::English.generate_words(self.choose_word_count());
        self.chat.turn_options = json!({
            "options": { "seed": self.chat.next_marker() },
            "model": self.rng.gen_one_in(3).then_some("another"),
            "tools": self.rng.gen_one_in(2).then_some(["lookup", "pay"]),
            "context": self.rng.gen_one_in(2).then_some(context),
        });
        let send = Action::Send(self.generate_input(), self.generate_script());
        let injected_fault = self.generate_fault();
        self.chat.perform_action(send, injected_fault);
    }

    fn reload(&mut self) {
        self.chat.log("reload".into());
        self.chat.tabs[self.chat.active].reload();
        self.chat.read_history();
        self.chat.check_invariants();
    }

    fn run_concurrently(&mut self) {
        let step = |_| {
            (
                self.rng.gen_below(2),
                (!self.rng.gen_one_in(4)).then(|| self.generate_input()),
                self.rng.choose(&[0, 3, 11, 70]),
            )
        };
        let steps = (0..4).map(step).collect();
        self.chat.run_concurrently(steps, self.rng.choose(&[None, None, Some(0), Some(1)]));
    }

    fn change_summarizer(&mut self) {
        let failure = self.rng.gen_below(6);
        let failure_period = self.rng.choose(&[1, 1, 3, usize::MAX, usize::MAX]);
        self.chat.log(format!("summary failure {failure}, in one call of {failure_period}"));
        let response = [
            MockResponse::from_error("Bad gateway"),
            MockResponse::stalled(),
            MockResponse::from_text(" "),
            MockResponse::from_chunks([]),
            MockResponse::finish_with("They met. The", "interrupted"),
            MockResponse::finish_with("They met. The", "aborted"),
        ][failure]
            .clone();
        self.chat.summarizer_was_flaky |= failure_period == 3;
        let mut rng = Rng(self.rng.gen_below(usize::MAX) as u64);
        let has_finish_chunk = response.chunks.iter().any(|chunk| chunk["type"] == "finish");
        self.chat.tab().model().summarize_with(move |recorded| {
            // A custom compactor returns one value, so it has no stream to truncate.
            let is_applicable = !has_finish_chunk || recorded.request["purpose"] == "summary";
            (rng.gen_one_in(failure_period) && is_applicable).then(|| response.clone())
        });
    }

    fn change_model(&mut self) {
        let window =
            self.rng.choose(&WINDOWS).max(if self.chat.has_memory { MIN_WINDOW_WITH_MEMORY } else { 0 });
        self.chat.log(format!("a model with a window of {window}"));
        let system = TextKind::English.generate_words(window / 32);
        {
            let mut model = self.chat.tab().model();
            model.overhead = model.overhead * window / model.window;
            model.reasoning = model.reasoning.map(|(style, _)| (style, window / 16));
            model.has_overflowed &= window == model.window;
            model.window = window;
        }
        self.chat.tab().update_settings(
            json!({ "model": window.to_string(), "contextWindow": window, "system": system }),
        );
    }

    /// Checks that exporting, deleting and importing the chat preserves its compaction state.
    fn reimport(&mut self) {
        self.chat.log("export, delete and import".into());
        let get_states = |chat: &Chat| {
            let summaries = chat.history.iter().filter(|view| view["record"]["role"] == "summary");
            let get_state =
                |view: &Value| json!([view["record"]["id"], view["compacted"], view["compactedInto"]]);
            chat.messages().chain(summaries).map(get_state).collect::<Value>()
        };
        let before = get_states(&self.chat);
        let lines = self.chat.tab().export().unwrap();
        self.chat.reimport(&lines);
        self.chat.read_history();
        self.chat.check_invariants();
        super::actions::assert_json_eq(
            &get_states(&self.chat),
            &before,
            "an import changed the compaction state",
        );
    }
}
