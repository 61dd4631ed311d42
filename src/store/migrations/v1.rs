//! Reads a chat of format 1 as the lines of an export, which an import then stores. Format 1 stores the active branch
//! by sequence number, and each other branch in a record group that a message's `fork.shelves` names. A summary is
//! stored among the messages, and `covers` the sequence numbers below its value.

use crate::{
    history::{VersionedSettings, merge::is_valid_message_line},
    model::{HlcTimestamp, InputValue, ModelCalibration, Result, conflict_error},
    platform::JsonValue,
    ports::{KeyRange, Record, Table, Transaction},
    store::{keys, record::decode},
};

pub struct LegacyChat {
    pub lines: Vec<JsonValue>,
    /// The calibration for its model.
    pub calibration: ModelCalibration,
    pub shortened_before: u32,
    pub flushed_before: u32,
    pub model_config_version: u32,
    pub is_damaged: bool,
}

fn header_key(id: &str) -> KeyRange {
    KeyRange { table: Table::Sessions, from: id.into(), to: None }
}

pub fn list_ids(transaction: &Transaction) -> Result<Vec<String>> {
    Ok(transaction.keys(KeyRange { to: Some("\u{ffff}\u{ffff}".into()), ..header_key("") }.keys())?)
}

/// Deletes the old search index, which frees room for the upgrade.
pub fn delete_index(transaction: &Transaction) -> Result<()> {
    transaction
        .batch()
        .deletes
        .extend([Table::Index, Table::Outlines].map(|table| keys::all_chats(table, true)));
    Ok(())
}

/// Deletes the chat's old records. It fails if another tab has done so.
pub fn delete_records(transaction: &Transaction, id: &str) -> Result<()> {
    transaction.get(header_key(id).all())?.first().ok_or_else(conflict_error)?;
    transaction.batch().deletes.extend([header_key(id), keys::v1_prefix(Table::Records, id, "").whole()]);
    Ok(())
}

fn with_fields(record: &JsonValue, fields: &[(&'static str, JsonValue)]) -> JsonValue {
    JsonValue::object(&[]).merge_fields(record).merge_fields(&JsonValue::object(fields))
}

fn to_count(value: JsonValue) -> u32 {
    value.as_number().unwrap_or(0.0) as u32
}

#[derive(Default)]
struct LineBuilder {
    lines: Vec<JsonValue>,
    messages: u32,
    tombstones: Vec<JsonValue>,
    /// The inactive branches that are still unread, each with its parent's message number and its rank among its
    /// siblings.
    inactive_branches: Vec<(String, Option<u32>, u32)>,
    is_damaged: bool,
}

/// A branch that is being read.
#[derive(Default)]
struct LegacyBranch {
    last: Option<u32>,
    /// For each sequence number so far, the number of the last message up to it.
    numbers: Vec<Option<u32>>,
    /// The first message's rank among its siblings, if the branch is inactive.
    rank: Option<u32>,
}

impl LegacyBranch {
    fn last_before(&self, position: u32) -> Option<u32> {
        *self.numbers.get((position as usize).min(self.numbers.len()).checked_sub(1)?)?
    }
}

impl LineBuilder {
    fn add(&mut self, branch: &mut LegacyBranch, record: &JsonValue) {
        let is_summary = record.get("role").as_string().is_some_and(|role| role == "summary");
        let kind = |other| ("type", JsonValue::from_serializable(if is_summary { "summary" } else { other }));
        let parent = ("parent", JsonValue::from_serializable(&branch.last));
        if !is_valid_message_line(&with_fields(
            record,
            &[kind(if record.get("deleted").is_null() { "message" } else { "deleted" })],
        )) {
            self.is_damaged = true;
        } else if !record.get("deleted").is_null() {
            // Its position is unreliable. An older export that has the message restores the position.
            self.tombstones.push(with_fields(record, &[kind("deleted")]));
        } else if is_summary {
            let through = branch.last_before(to_count(record.get("covers")));
            self.lines.extend(through.map(|through| {
                with_fields(record, &[kind(""), parent, ("through", JsonValue::from_serializable(&through))])
            }));
        } else {
            let fork = record.get("fork");
            let mut rank = branch.rank.take();
            let index = to_count(fork.get("index"));
            for (rank, branch_id) in
                (0..).filter(|rank| *rank != index).zip(fork.get("shelves").as_array().unwrap_or_default())
            {
                self.inactive_branches
                    .extend(branch_id.as_string().map(|branch_id| (branch_id, branch.last, rank)));
            }
            let is_selected = rank.is_none();
            rank.get_or_insert(index);
            let position = [
                kind("message"),
                parent,
                ("branch", JsonValue::from_serializable(&rank)),
                ("selected", JsonValue::from_serializable(&is_selected)),
            ];
            self.lines.push(with_fields(record, &position));
            branch.last = Some(self.messages);
            self.messages += 1;
        }
        branch.numbers.push(branch.last);
    }
}

/// Returns `None` if another tab has upgraded the chat.
pub fn read(transaction: &Transaction, id: &str) -> Result<Option<LegacyChat>> {
    let all = keys::v1_prefix(Table::Records, id, "").whole();
    let found = transaction.get(all.clone().all());
    let names = transaction.keys(all.keys());
    let Some(header) = transaction.get(header_key(id).all())?.first().map(Record::parse) else {
        return Ok(None);
    };
    let found = found?;
    let names = names?;
    let records_with_prefix = |prefix: &str| -> Vec<JsonValue> {
        let is_within =
            |name: &String| keys::split_key(name).is_some_and(|(_, name)| name.starts_with(prefix));
        names
            .iter()
            .zip(found.iter())
            .filter(|(name, _)| is_within(name))
            .map(|(_, record)| record.parse())
            .collect()
    };
    let log = header.get("log");
    let settings = records_with_prefix("s").pop().filter(is_valid_settings);
    let mut read =
        LineBuilder { is_damaged: !log.is_object() || settings.is_none(), ..LineBuilder::default() };
    let mut active = LegacyBranch::default();
    for record in read_active_branch(&records_with_prefix("m"), to_count(log.get("next"))) {
        read.add(&mut active, &record);
    }
    for pending in records_with_prefix("p") {
        read.add(&mut active, &pending.get("message"));
    }
    while let Some((branch_id, last, rank)) = read.inactive_branches.pop() {
        let mut branch = LegacyBranch { last, numbers: Vec::new(), rank: Some(rank) };
        for group in records_with_prefix(&["b", &branch_id].concat()) {
            group
                .as_array()
                .unwrap_or_else(|| vec![group])
                .iter()
                .for_each(|record| read.add(&mut branch, record));
        }
    }
    for compaction in records_with_prefix("f").iter().chain([&log.get("fold")]) {
        read.is_damaged |= compaction.get("cut").as_number().is_none();
        let [summarized, cut] =
            ["summarized", "cut"].map(|name| active.last_before(to_count(compaction.get(name))));
        let trim = [
            ("type", JsonValue::from_serializable("sessionEnd")),
            ("trimmedThrough", JsonValue::from_serializable(&cut)),
        ];
        if summarized != cut {
            read.lines.push(JsonValue::object(&trim));
        }
    }
    // If the `private` flag was lost with the settings, the chat is treated as private.
    let is_private = JsonValue::from_serializable(&header.get("private").as_bool().unwrap_or(true));
    let settings = settings.unwrap_or_else(|| JsonValue::object(&[("private", is_private)]));
    let mut session = vec![("id", JsonValue::from_serializable(id)), ("settings", settings)];
    session.extend([
        ("title", JsonValue::from_serializable(&header.get("title").as_string())),
        ("usage", header.get("usage")),
    ]);
    session.extend(
        ["createdAt", "updatedAt"]
            .map(|name| (name, JsonValue::from_serializable(&decode::<f64>(header.get(name))))),
    );
    Ok(Some(LegacyChat {
        lines: [vec![JsonValue::object(&session)], read.lines, read.tombstones].concat(),
        calibration: decode(log.get("gauge")).unwrap_or_default(),
        shortened_before: to_count(log.get("shortened")),
        flushed_before: to_count(log.get("flushed")),
        model_config_version: to_count(header.get("tuning")),
        is_damaged: read.is_damaged,
    }))
}

fn is_valid_settings(settings: &JsonValue) -> bool {
    let line = InputValue::without_path(JsonValue::object(&[("settings", settings.clone())]));
    settings.is_object() && VersionedSettings::default().merge(&line, HlcTimestamp::default()).is_ok()
}

/// Each record is a first sequence number, then messages. A corrupt message is null in the result.
fn read_active_branch(blocks: &[JsonValue], length: u32) -> Vec<JsonValue> {
    let max_length = blocks.len() * 64;
    let mut messages = vec![JsonValue::default(); (length as usize).min(max_length)];
    for items in blocks.iter().filter_map(JsonValue::as_array) {
        let Some(first) = items.first().and_then(JsonValue::as_number) else { continue };
        for (position, item) in
            (first as usize..max_length).zip(&items[1..]).filter(|(_, item)| !item.is_null())
        {
            messages.resize(messages.len().max(position + 1), JsonValue::default());
            messages[position] = item.clone();
        }
    }
    messages
}
