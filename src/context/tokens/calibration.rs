//! Learns how a model counts: a scale for its tokenizer, and the fixed overhead that a gateway adds.

use crate::model::ModelCalibration;

pub const MIN_SCALE: f64 = 0.4;
pub const MAX_SCALE: f64 = 6.0;
/// A template's fixed tokens would distort the ratio of a tiny prompt, so both sides start from this many.
const DAMPING: f64 = 24.0;
/// The scale is derived from this many of the newest reports. As many small ones are kept for the overhead.
const RECENT_REPORT_COUNT: usize = 3;
/// Two requests whose estimates differ by less do not determine a slope.
const MIN_SAMPLE_DISTANCE: u32 = 16;
/// A smaller overhead comes from the chat template, and `DAMPING` covers it.
const MIN_OVERHEAD: f64 = 64.0;

impl ModelCalibration {
    /// Returns the median of up to three ratios, so that one outlier changes nothing.
    pub fn scale(&self) -> f64 {
        match self.ratios[..] {
            [a, b] if (b / a - 1.0).abs() < 0.5 => b,
            _ => find_median(&self.ratios).unwrap_or(1.0),
        }
    }

    /// Returns the model's count for a request of `estimated` tokens.
    pub fn request_tokens(&self, estimated: u32) -> u32 {
        self.overhead.saturating_add((f64::from(estimated) * self.scale()) as u32)
    }

    pub fn calibrate(&mut self, estimated: u32, reported: u32, window: Option<u32>) {
        self.add_sample(estimated, reported);
        let overhead = self.fit_overhead().min(window.map_or(u32::MAX, |window| window / 4 * 3));
        // The earlier ratios are valid only for the overhead with which they were computed.
        let refit_count =
            if std::mem::replace(&mut self.overhead, overhead) == overhead { 1 } else { RECENT_REPORT_COUNT };
        if refit_count == RECENT_REPORT_COUNT {
            self.ratios.clear();
        }
        for &(estimated, reported) in &self.samples[self.samples.len().saturating_sub(refit_count)..] {
            let ratio =
                (f64::from(reported.saturating_sub(overhead)) + DAMPING) / (f64::from(estimated) + DAMPING);
            self.ratios.push(ratio.clamp(MIN_SCALE, MAX_SCALE));
        }
        self.ratios.drain(..self.ratios.len().saturating_sub(RECENT_REPORT_COUNT));
    }

    fn add_sample(&mut self, estimated: u32, reported: u32) {
        self.samples.push((estimated, reported));
        if self.samples.len() > 2 * RECENT_REPORT_COUNT {
            let largest_older = (0..=RECENT_REPORT_COUNT).max_by_key(|&index| self.samples[index].0);
            self.samples.remove(largest_older.unwrap_or(0));
        }
    }

    /// Returns the intercept of the line through the samples. The Theil-Sen estimator ignores an outlier.
    fn fit_overhead(&self) -> u32 {
        let mut slopes = Vec::new();
        for &(estimated, reported) in &self.samples {
            for &(other_estimated, other_reported) in
                self.samples.iter().filter(|(other, _)| *other >= estimated + MIN_SAMPLE_DISTANCE)
            {
                let slope = (f64::from(other_reported) - f64::from(reported))
                    / f64::from(other_estimated - estimated);
                if (MIN_SCALE..=MAX_SCALE).contains(&slope) {
                    slopes.push(slope);
                }
            }
        }
        // Without a slope, a surplus counts as overhead. As scale, it would truncate a long message that fits.
        let slope = find_median(&slopes).unwrap_or(1.0);
        let surplus =
            |&(estimated, reported): &(u32, u32)| f64::from(reported) - slope * f64::from(estimated);
        let Some(smallest) = self.samples.iter().min_by_key(|(estimated, _)| *estimated) else { return 0 };
        // The smallest request shows the overhead best, unless it is an outlier.
        let median_surplus =
            find_median(&self.samples.iter().map(surplus).collect::<Vec<_>>()).unwrap_or(0.0);
        let overhead = surplus(smallest).min(median_surplus);
        // With only large requests, a small overhead is indistinguishable from the error of the slope.
        if overhead > MIN_OVERHEAD.max(f64::from(smallest.1) / 4.0) { overhead as u32 } else { 0 }
    }
}

/// Returns the lower median.
fn find_median(values: &[f64]) -> Option<f64> {
    let is_in_upper_half =
        |value: &f64| 2 * values.iter().filter(|other| **other <= *value).count() >= values.len();
    values.iter().copied().filter(is_in_upper_half).reduce(f64::min)
}
