//! A chat's title and settings. Each is a last-writer-wins register, except `private`.

use serde::{Deserialize, Serialize};

use crate::{
    model::{
        HlcTimestamp, InputValue, RawJson, Result, SETTINGS, Settings, Uid, is_optional_setting, union_keys,
    },
    platform::JsonValue,
};

/// Returns the names of the registers, in the stored order of `VersionedSettings::timestamps`.
fn timestamped_names() -> impl Iterator<Item = &'static str> {
    ["title"].into_iter().chain(SETTINGS.map(|(name, _)| name))
}

const TITLE_INDEX: usize = 0;

/// The stored settings record of a chat.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct VersionedSettings {
    /// A copy of `SessionRecord::instance`, from which a rebuild restores a corrupt header.
    pub instance: Uid,
    pub created_at: f64,
    #[serde(default)]
    pub title: Option<String>,
    pub settings: Settings,
    /// The time of the last change of each of `timestamped_names`.
    #[serde(rename = "stamps", default)]
    timestamps: Vec<HlcTimestamp>,
    #[serde(default)]
    pub privacy: Privacy,
}

/// The `private` setting as an observed-remove set. Turning it on adds a new tag, and turning it off removes the tags
/// that the device has seen. So a chat stays private if one device turns it on while another turns it off.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Privacy {
    #[serde(rename = "marks")]
    tags: Vec<Uid>,
    #[serde(rename = "lifted")]
    removed_tags: Vec<Uid>,
}

impl Privacy {
    /// Returns the set for an app's default, or for a file without tags. They all use the same tag, so importing the file
    /// again does not undo its removal.
    fn with_shared_tag(is_private: bool) -> Self {
        let tags = if is_private { vec![Uid::default()] } else { Vec::new() };
        Self { tags, removed_tags: Vec::new() }
    }

    pub fn is_private(&self) -> bool {
        !self.tags.is_empty()
    }

    pub fn merge(&mut self, other: &Self) {
        union_keys(&mut self.tags, &other.tags);
        union_keys(&mut self.removed_tags, &other.removed_tags);
        self.tags.retain(|tag| !self.removed_tags.contains(tag));
    }
}

impl VersionedSettings {
    pub fn new(instance: Uid, created_at: f64, defaults: &Settings) -> Self {
        let timestamps = vec![HlcTimestamp::for_default_value(created_at); timestamped_names().count()];
        let privacy = Privacy::with_shared_tag(defaults.private);
        Self { instance, created_at, title: None, settings: defaults.clone(), timestamps, privacy }
    }

    pub fn latest_timestamp(&self) -> HlcTimestamp {
        self.timestamps.iter().copied().fold(HlcTimestamp::default(), HlcTimestamp::max)
    }

    pub fn timestamps(&self) -> &[HlcTimestamp] {
        &self.timestamps
    }

    /// Returns the `stamps` object of an export. It omits each optional setting that still has its built-in default.
    pub fn timestamps_by_name(&self) -> JsonValue {
        let defaults = Settings::default();
        let mut fields = Vec::new();
        for (index, name) in timestamped_names().enumerate() {
            let timestamp = self.timestamp(index);
            let is_implied = is_optional_setting(name)
                && timestamp == self.initial_timestamp()
                && self.settings.get(name) == defaults.get(name);
            if !is_implied {
                fields.push((name, JsonValue::from_serializable(&timestamp)));
            }
        }
        JsonValue::object(&fields)
    }

    pub fn set_title(&mut self, title: String, timestamp: HlcTimestamp) {
        self.title = Some(title);
        *self.timestamp_mut(TITLE_INDEX) = timestamp;
    }

    /// Sets a generated title if there is no title. It gets the lowest timestamp that exceeds the current one, so that it
    /// loses to a title that the user set on any device.
    pub fn suggest_title(&mut self, title: &str) {
        if self.title.is_none() {
            let timestamp = HlcTimestamp::from_import_time(self.timestamp(TITLE_INDEX).ticks() as f64 + 1.0);
            self.set_title(title.into(), timestamp);
        }
    }

    /// Applies the app's `changes` to the settings. `privacy_tag` is a new uid, which is used if they turn `private` on.
    pub fn update(&mut self, changes: &InputValue, timestamp: HlcTimestamp, privacy_tag: Uid) -> Result<()> {
        self.settings = self.settings.with_changes(changes)?;
        for (name, _) in Settings::parse_entries(changes)? {
            // Only `private` has no timestamp.
            if let Some(index) = timestamped_names().position(|other| other == name) {
                *self.timestamp_mut(index) = timestamp;
            } else if self.settings.private {
                self.privacy.merge(&Privacy { tags: vec![privacy_tag], removed_tags: Vec::new() });
            } else {
                self.privacy.merge(&Privacy { tags: Vec::new(), removed_tags: self.privacy.tags.clone() });
            }
        }
        Ok(())
    }

    /// Resets the title and each setting to `defaults` if `is_deleted` is true for its index and timestamp. It keeps
    /// `private`.
    pub fn redact(
        &mut self,
        is_deleted: &dyn Fn(usize, HlcTimestamp) -> bool,
        defaults: &Settings,
    ) -> Result<()> {
        for (index, name) in timestamped_names().enumerate() {
            if !is_deleted(index, *self.timestamp_mut(index)) {
                continue;
            }
            *self.timestamp_mut(index) = self.initial_timestamp();
            match index {
                TITLE_INDEX => self.title = None,
                _ => self.settings.set(name, &defaults.get(name).to_input_value())?,
            }
        }
        self.limit_warning_threshold();
        Ok(())
    }

    /// Merges the `session` line of an export. `default_timestamp` is for the values that have no entry in its `stamps`.
    pub fn merge(&mut self, line: &InputValue, default_timestamp: HlcTimestamp) -> Result<()> {
        let settings = line.get("settings");
        let title = line.get("title");
        let timestamps = line.get("stamps");
        let has_timestamps = !timestamps.value.is_null();
        // This validates the values that lose the merge too.
        Settings::default().with_changes(&settings)?;
        let mut values = Settings::parse_entries(&settings)?;
        // Without timestamps, a null title means that the file has none, not that it was cleared.
        if title.optional(InputValue::parse_string)?.is_some() || has_timestamps {
            values.push(("title".into(), title));
        }
        for (name, value) in values {
            let Some((index, name)) = timestamped_names().enumerate().find(|(_, other)| *other == name)
            else {
                continue;
            };
            let timestamp: Option<HlcTimestamp> = timestamps.get(name).deserialize()?;
            self.merge_setting(index, name, &value, timestamp.unwrap_or(default_timestamp))?;
        }
        if has_timestamps {
            self.merge_omitted_settings(line)?;
        }
        let is_private = settings.get("private").parse_optional_bool()?;
        let privacy: Option<Privacy> = line.get("privacy").deserialize()?;
        // If `private: true` contradicts the tags, as after a manual edit of the file, it wins.
        let privacy = privacy.filter(|privacy| !is_private || privacy.is_private());
        self.merge_privacy(&privacy.unwrap_or_else(|| Privacy::with_shared_tag(is_private)));
        self.limit_warning_threshold();
        Ok(())
    }

    pub fn merge_privacy(&mut self, other: &Privacy) {
        self.privacy.merge(other);
        self.settings.private = self.privacy.is_private();
    }

    /// Merges the built-in default for each optional setting that the exported `line` omits.
    fn merge_omitted_settings(&mut self, line: &InputValue) -> Result<()> {
        let present = Settings::parse_entries(&line.get("settings"))?;
        let created_at = line.get("createdAt").value.as_number().unwrap_or(self.created_at);
        for (index, name) in timestamped_names().enumerate() {
            if !is_optional_setting(name) || present.iter().any(|(present, _)| present == name) {
                continue;
            }
            let value = Settings::default().get(name).to_input_value();
            let timestamp: Option<HlcTimestamp> = line.get("stamps").get(name).deserialize()?;
            let timestamp = timestamp.unwrap_or(HlcTimestamp::for_default_value(created_at));
            self.merge_setting(index, name, &value, timestamp)?;
        }
        Ok(())
    }

    /// Takes `value` if its `timestamp` is later. The greater JSON text breaks a tie. That order is part of the sync
    /// protocol, since devices with different versions must pick the same value.
    fn merge_setting(
        &mut self,
        index: usize,
        name: &'static str,
        value: &InputValue,
        timestamp: HlcTimestamp,
    ) -> Result<()> {
        let wins_tie = || {
            let current = match index {
                TITLE_INDEX => self.title.as_deref().map(RawJson::from_string).unwrap_or_default(),
                _ => self.settings.get(name),
            };
            RawJson::from_value(&value.value).source() > current.source()
        };
        let current_timestamp = self.timestamp(index);
        if timestamp > current_timestamp || timestamp == current_timestamp && wins_tie() {
            *self.timestamp_mut(index) = timestamp;
            match index {
                TITLE_INDEX => self.title = value.deserialize()?,
                _ => self.settings.set(name, value)?,
            }
        }
        Ok(())
    }

    /// The two thresholds merge independently, so the warning threshold can end up above the critical one.
    fn limit_warning_threshold(&mut self) {
        self.settings.warning_threshold =
            self.settings.warning_threshold.min(self.settings.critical_threshold);
    }

    /// Returns the timestamp of a value that was never changed.
    fn initial_timestamp(&self) -> HlcTimestamp {
        HlcTimestamp::for_default_value(self.created_at)
    }

    /// A record that was stored before a setting existed has no timestamp for it.
    fn timestamp(&self, index: usize) -> HlcTimestamp {
        self.timestamps.get(index).copied().unwrap_or(self.initial_timestamp())
    }

    fn timestamp_mut(&mut self, index: usize) -> &mut HlcTimestamp {
        if self.timestamps.len() <= index {
            self.timestamps.resize(index + 1, self.initial_timestamp());
        }
        &mut self.timestamps[index]
    }
}
