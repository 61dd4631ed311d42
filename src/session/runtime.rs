//! The state that all sessions of one `openSessions` call share: the host, the store and the app's options.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use crate::{
    context::{
        tokens::{
            estimate::estimate_tokens,
            token_count::{self, SharedMessage},
        },
        tools::toolset::Toolset,
    },
    history::Chat,
    model::{
        AppTool, ErrorCode, Event, File, Message, Options, Part, Result, Role, SharedText, Uid, hash_text,
        invalid_argument,
    },
    ports::{
        CancellationToken, CorruptionReport, Host, LocalBoxFuture, Store, TimeSlicer, Transaction,
        TransactionFn, TransactionFuture,
    },
    search::Analyzer,
    store::{chats, pending_messages::PendingMessage},
};

/// `monotonic_now` follows a system clock that is set back by this much or more.
const MAX_CLOCK_LEAD_MS: f64 = 1000.0;
const MONOTONIC_STEP_MS: f64 = 1.0 / 1024.0;

pub enum SaveMode<'a> {
    /// Writes the header, and the other chat-level records that differ from `previous`.
    Update { previous: &'a Chat, is_tree_changed: bool },
    /// Deletes all chat-level records, which may be corrupt, and writes them again with `pending`.
    Replace { pending: &'a [PendingMessage] },
}

pub struct Runtime {
    pub host: Rc<dyn Host>,
    pub options: Options,
    /// The tools that are the same in every turn.
    pub tools: Rc<Toolset>,
    pub analyzer: RefCell<Analyzer>,
    pub closing: CancellationToken,
    /// A random id, of the same length in every tab.
    pub tab_id: String,
    store: Rc<dyn Store>,
    /// Cancelled and replaced each time the page is suspended.
    suspend_token: RefCell<CancellationToken>,
    id_counter: Cell<u32>,
    last_monotonic_time: Cell<f64>,
    corruption_reports: RefCell<Vec<CorruptionReport>>,
}

impl Runtime {
    pub fn new(host: Rc<dyn Host>, store: Rc<dyn Store>, options: Options) -> Result<Rc<Self>> {
        let mut runtime = Self {
            tools: Rc::default(),
            tab_id: host.random_id(),
            host,
            store,
            options,
            analyzer: RefCell::default(),
            closing: CancellationToken::default(),
            suspend_token: RefCell::default(),
            id_counter: Cell::new(0),
            last_monotonic_time: Cell::new(0.0),
            corruption_reports: RefCell::default(),
        };
        runtime.tools = runtime.create_toolset(runtime.options.tools.clone())?;
        Ok(Rc::new(runtime))
    }

    pub fn create_toolset(&self, app_tools: Vec<AppTool>) -> Result<Rc<Toolset>> {
        Toolset::new(app_tools, &self.options, &|text| self.count_tokens(text)).map(Rc::new)
    }

    /// Returns the uncalibrated token count of `text`.
    pub fn count_tokens(&self, text: &str) -> u32 {
        let exact = if self.options.counts_tokens { self.host.count_tokens(text) } else { None };
        exact.unwrap_or_else(|| estimate_tokens(text))
    }

    pub fn count_message(&self, sequence: u32, message: Message) -> SharedMessage {
        token_count::count_message(sequence, message, &|text| self.count_tokens(text))
    }

    fn next_id_counter(&self) -> u32 {
        self.id_counter.set(self.id_counter.get().wrapping_add(1));
        self.id_counter.get()
    }

    pub fn new_id(&self) -> String {
        format!("{}{:08x}", self.tab_id, self.next_id_counter())
    }

    pub fn new_uid(&self) -> Uid {
        Uid::from_bits(hash_text(&self.tab_id).wrapping_add(self.next_id_counter().into()))
    }

    /// Creates a message with the current time and a new uid.
    pub fn new_message(&self, id: Option<String>, role: Role, parts: Vec<Part>) -> Message {
        let mut message = Message::new(id.unwrap_or_else(|| self.new_id()), role, parts, self.host.now());
        message.merge_metadata.uid = self.new_uid();
        message
    }

    /// Returns the time in milliseconds, with a fraction that makes each result greater than the previous one.
    pub fn monotonic_now(&self) -> f64 {
        let now = self.host.now();
        let last = self.last_monotonic_time.get();
        let is_behind = now <= last && last - now < MAX_CLOCK_LEAD_MS;
        let time = if is_behind { last + MONOTONIC_STEP_MS } else { now };
        self.last_monotonic_time.set(time);
        time
    }

    pub fn time_slicer(&self) -> TimeSlicer<'_> {
        TimeSlicer::new(&*self.host)
    }

    pub fn check_open(&self) -> Result<()> {
        if self.closing.is_cancelled() {
            Err(ErrorCode::Closed.error("These sessions are closed."))
        } else {
            Ok(())
        }
    }

    /// Returns a token that is cancelled when the page is next suspended.
    pub fn suspend_token(&self) -> CancellationToken {
        self.suspend_token.borrow().clone()
    }

    /// This is synchronous, because a suspended page runs no further task.
    pub fn suspend(&self) {
        self.suspend_token.take().cancel();
        self.store.suspend();
    }

    pub fn resume(&self) {
        self.store.resume();
    }

    pub fn disconnect(&self) {
        self.store.close();
    }

    /// Runs a transaction, and reports the corruption that it found. `transaction::transact` also repairs corrupt chats.
    pub fn transact<'a>(
        &'a self,
        is_write: bool,
        function: Box<TransactionFn<'a>>,
    ) -> LocalBoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let output = self.store.transact(is_write, &*function).await?;
            for report in output.corruption_reports {
                self.report_corruption(report);
            }
            Ok(())
        })
    }

    pub fn read<'a, T: 'static>(
        &'a self,
        function: impl Fn(&Transaction) -> Result<T> + 'a,
    ) -> TransactionFuture<'a, T> {
        TransactionFuture::new(|output| {
            self.transact(false, Box::new(move |transaction| output.set(function(transaction))))
        })
    }

    pub fn write<'a, T: 'static>(
        &'a self,
        function: impl Fn(&Transaction) -> Result<T> + 'a,
    ) -> TransactionFuture<'a, T> {
        TransactionFuture::new(|output| {
            self.transact(true, Box::new(move |transaction| output.set(function(transaction))))
        })
    }

    /// Stores `chat` with a new revision. Every header is committed through this function.
    pub fn save_chat(&self, transaction: &Transaction, chat: &mut Chat, mode: SaveMode) -> Result<()> {
        chat.header.revision = self.new_uid();
        match mode {
            SaveMode::Update { previous, is_tree_changed } => {
                chats::save(transaction, chat, previous, is_tree_changed)
            }
            SaveMode::Replace { pending } => chats::rewrite(transaction, chat, pending),
        }
    }

    /// Emits each distinct `report` once.
    pub fn report_corruption(&self, report: CorruptionReport) {
        if !self.corruption_reports.borrow().contains(&report) {
            self.host.emit(&report.session_id, &Event::Damaged { what: report.what });
            self.corruption_reports.borrow_mut().push(report);
        }
    }

    pub fn ingest_part_files<'a>(&'a self, parts: &'a mut [Part]) -> LocalBoxFuture<'a, Result<()>> {
        self.ingest_files(parts.iter_mut().flat_map(Part::files_mut).collect())
    }

    /// Computes the digest of each externally stored file, and detaches a Blob from its source on disk. Copies a text
    /// file's content into its message, so that it is counted and searched.
    pub fn ingest_files<'a>(&'a self, files: Vec<&'a mut File>) -> LocalBoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let unreadable_error = || invalid_argument("A file's `blob` could not be read.");
            for file in files {
                let is_text = file.is_text();
                let (Some(blob_ref), Some(content), None) =
                    (&mut file.external, &mut file.content, &file.url)
                else {
                    continue;
                };
                if blob_ref.is_blob {
                    *content = self.host.detach_blob(content).await.ok_or_else(unreadable_error)?;
                }
                if blob_ref.digest == Uid::default() {
                    let digest = self.host.digest(content).await.and_then(|digest| digest.as_number());
                    blob_ref.digest = Uid::from_bits(digest.ok_or_else(unreadable_error)? as u64);
                    if !is_text {
                        let sample =
                            self.host.sample_file(content).await.and_then(|sample| sample.as_string());
                        blob_ref.parse_extent(&sample.unwrap_or_default());
                    }
                }
                if is_text {
                    let url = self.host.read_blob(content).await.and_then(|url| SharedText::from_value(&url));
                    file.url = Some(url.ok_or_else(unreadable_error)?);
                }
            }
            Ok(())
        })
    }
}
