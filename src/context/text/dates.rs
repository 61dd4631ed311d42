//! Formats the dates of messages in a prompt.

/// The size of a date on its own line.
pub const DATE_TOKENS: u32 = 7;

pub fn to_day_number(milliseconds: f64) -> i32 {
    (milliseconds / 86_400_000.0).floor() as i32
}

/// Returns the day in UTC, as `2026-12-31`.
pub fn format_date(milliseconds: f64) -> String {
    // Counted from 1 March of year 0, so that the leap day ends the year.
    let days = to_day_number(milliseconds) + 719_468;
    let era = days.div_euclid(146_097);
    let day_of_era = days.rem_euclid(146_097);
    let year_of_era = (day_of_era - day_of_era / 1460 + day_of_era / 36_524 - day_of_era / 146_096) / 365;
    let day_of_year = day_of_era - (365 * year_of_era + year_of_era / 4 - year_of_era / 100);
    let from_march = (5 * day_of_year + 2) / 153;
    let day = day_of_year - (153 * from_march + 2) / 5 + 1;
    let month = (from_march + 2) % 12 + 1;
    format!("{}-{month:02}-{day:02}", era * 400 + year_of_era + i32::from(month <= 2))
}

/// The days whose date has been paid for.
#[derive(Default)]
pub struct DateHeaderSet(Vec<i32>);

impl DateHeaderSet {
    /// What lines with these tokens and days add. If that is more than `room`, they are not taken.
    pub fn try_add_lines(&mut self, lines: &[(u32, i32)], room: u32) -> Option<u32> {
        let known = self.0.len();
        let mut cost = 0_u32;
        for (tokens, day) in lines {
            let is_new = !self.0.contains(day);
            self.0.extend(is_new.then_some(day));
            cost = cost.saturating_add(*tokens).saturating_add(if is_new { DATE_TOKENS } else { 0 });
        }
        if cost > room {
            self.0.truncate(known);
        }
        Some(cost).filter(|cost| *cost <= room)
    }
}
