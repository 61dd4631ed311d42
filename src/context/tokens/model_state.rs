//! The calibration that the outcome of a request updates.

use super::{budget::TokenLimits, window_inference::ModelConfig};
use crate::model::{FileLimits, ModelCalibration, Settings};

pub struct ModelState<'a> {
    pub settings: &'a Settings,
    pub config: ModelConfig,
    pub calibration: &'a mut ModelCalibration,
}

impl ModelState<'_> {
    pub fn limits(&self) -> TokenLimits {
        TokenLimits::new(self.settings, self.calibration.window(self.config), self.calibration)
    }

    pub fn file_limits(&self) -> FileLimits {
        self.calibration.files.valid_for(self.config)
    }

    pub fn compacts_automatically(&self) -> bool {
        self.settings.compaction.auto_compact_threshold.is_some()
    }
}
