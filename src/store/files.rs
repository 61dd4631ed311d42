//! The content of files, stored under their message's uid.

use std::borrow::Cow;

use super::keys;
use crate::{
    model::{File, Message, Result, Uid, combine_hashes, hash_text},
    ports::{KeyRange, Record, Transaction, WriteBatch},
};

/// Independent of the file's index in its message, which a reply's checkpoint does not know.
pub fn content_key(file: &File) -> u64 {
    let label = hash_text(file.name.as_deref().unwrap_or(&file.media_type));
    combine_hashes(file.external.map_or(0, |blob| blob.digest.bits()), label)
}

fn get_file_key(id: &str, message: Uid, file: &File) -> KeyRange {
    keys::files(id, message).key(&keys::long_hex(content_key(file)))
}

/// Writes the loaded content of the message's files. Returns the message without that content.
pub(super) fn put<'m>(batch: &mut WriteBatch, id: &str, message: &'m Message) -> Cow<'m, Message> {
    if message.files().all(|file| file.content.is_none()) {
        return Cow::Borrowed(message);
    }
    let mut stored = message.clone();
    for file in stored.files_mut() {
        if let Some(content) = file.content.take() {
            batch.put(get_file_key(id, message.merge_metadata.uid, file), Record::Value(content));
        }
    }
    Cow::Owned(stored)
}

/// Deletes the content of files that `message` no longer has. The ranges exclude its current files, since a store may
/// write Blobs before it deletes.
pub(super) fn prune(batch: &mut WriteBatch, id: &str, message: &Message) {
    let mut kept: Vec<u64> =
        message.files().filter(|file| file.external.is_some()).map(content_key).collect();
    kept.sort_by_cached_key(|key| *key);
    let prefix = keys::files(id, message.merge_metadata.uid);
    let mut rest = prefix.whole();
    for key in kept.into_iter().map(|name| prefix.key(&keys::long_hex(name)).from) {
        let from = std::mem::replace(&mut rest.from, [&key, "!"].concat());
        if from < key {
            batch.deletes.push(KeyRange { from, to: Some(key), ..rest });
        }
    }
    batch.deletes.push(rest);
}

pub(super) fn remove(batch: &mut WriteBatch, id: &str, message: Uid) {
    batch.deletes.push(keys::files(id, message).whole());
}

/// Loads the content of each external file, and removes the files whose content is missing or corrupt.
pub fn load_contents(transaction: &Transaction, id: &str, messages: &mut [Message]) -> Result<()> {
    let is_external = |file: &File| file.external.is_some() && file.content.is_none();
    let mut queries = Vec::new();
    for message in messages.iter() {
        let files = message.files().filter(|file| is_external(file));
        queries.extend(files.map(|file| get_file_key(id, message.merge_metadata.uid, file).all()));
    }
    let mut answers = transaction.get_many(queries)?.into_iter();
    for message in messages.iter_mut() {
        for file in message.files_mut().into_iter().filter(|file| is_external(file)) {
            let content = answers.next().and_then(|answer| answer.first().map(Record::value));
            file.content = content.filter(|content| file.external.is_some_and(|blob| blob.matches(content)));
            if file.content.is_none() {
                transaction.report_corruption(id, "a file");
            }
        }
        message.retain_files(&mut |file| !is_external(file));
    }
    Ok(())
}
