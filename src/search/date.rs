//! Parses a date in a query, as in "the hotel in March" or "8 May 2023", and scores a message's proximity to it.

use super::{analyzer::Token, english::find_in_list, word::Word};

const MONTHS: &[u8] =
    b"january february march april may june july august september october november december";
const MAY: i32 = 5;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct QueryDate {
    year: Option<i32>,
    month: Option<i32>,
    day: Option<i32>,
}

impl QueryDate {
    /// Returns the first date in `tokens`, which are those of `text`.
    pub fn find(text: &str, tokens: &[Token]) -> Option<Self> {
        let number_at = |index: usize| tokens.get(index).and_then(|token| token.word.parse_number());
        let day_at = |index: usize| tokens.get(index).and_then(|token| parse_day_of_month(token.word));
        let mut date = Self::default();
        for (index, token) in tokens.iter().enumerate() {
            if date.year.is_none()
                && let Some(year @ 1970..2200) = number_at(index)
            {
                date.year = Some(year);
                if text.as_bytes().get(token.end) == Some(&b'-')
                    && let Some(month @ 1..=12) = number_at(index + 1)
                {
                    date.month = Some(month);
                    date.day = day_at(index + 2);
                }
            } else if date.month.is_none()
                && let Some(month_index) = find_in_list(MONTHS, &token.word)
            {
                let month = month_index as i32 + 1;
                let day = day_at(index.wrapping_sub(1)).or(day_at(index + 1));
                let is_capitalized = index > 0 && text.as_bytes().get(token.start) == Some(&b'M');
                if month != MAY || is_capitalized || day.or(number_at(index + 1)).is_some() {
                    date.month = Some(month);
                    date.day = day;
                }
            }
        }
        (date != Self::default()).then_some(date)
    }

    /// Returns a weight from 0 to 1. Users mention an event in the days after it, so those days count too.
    pub fn get_proximity(&self, epoch_day: i32) -> f32 {
        let (year, month, day) = to_civil_date(epoch_day);
        let Some(query_month) = self.month else { return if self.year == Some(year) { 1.0 } else { 0.0 } };
        let months_after = match self.year {
            Some(query_year) => (year - query_year) * 12 + month - query_month,
            None => (month - query_month + 18) % 12 - 6,
        };
        // Months of 31 days are precise enough for a decaying weight.
        let days_after = months_after.clamp(-2, 2) * 31 + day;
        match self.day {
            Some(query_day) => match days_after - query_day {
                0 => 1.0,
                1..=7 => 0.7,
                -7..=14 => 0.3,
                _ => 0.0,
            },
            None => match days_after {
                1..=31 => 1.0,
                32..=38 => 0.5,
                _ => 0.0,
            },
        }
    }
}

/// Parses "8" and "8th".
fn parse_day_of_month(word: Word) -> Option<i32> {
    let bytes = word.to_bytes();
    let digits = match bytes.get(..word.len())? {
        [digits @ .., b's', b't'] | [digits @ .., b'n' | b'r', b'd'] | [digits @ .., b't', b'h'] | digits => {
            digits
        }
    };
    Word::from_bytes(digits).parse_number().filter(|day| (1..=31).contains(day))
}

/// Returns the year, month and day. It computes with years that start in March, so that the leap day is last.
fn to_civil_date(epoch_day: i32) -> (i32, i32, i32) {
    let quarter_days = 4 * (epoch_day.clamp(-700_000, 3_000_000) + 719_468) + 3;
    let century = quarter_days / 146_097;
    let century_quarter_days = (quarter_days % 146_097) | 3;
    let year = century * 100 + century_quarter_days / 1461;
    let day_of_year = century_quarter_days % 1461 / 4;
    let month = (5 * day_of_year + 2) / 153 + 3;
    let day = (5 * day_of_year + 2) % 153 / 5 + 1;
    if month > 12 { (year + 1, month - 12, day) } else { (year, month, day) }
}
