use super::{identifiers::*, split::split_passages, *};
use crate::{
    context::{text::tokenize::slice_text, tokens::estimate::estimate_tokens},
    model::{Message, Part, Role},
};

/// The words that `room` tokens hold of these messages of the user, in order.
fn chosen(texts: &[&str], room: u32) -> Vec<String> {
    let mut pool = statements::StatementPool::new(room, "", &estimate_tokens);
    for (depth, text) in (0..).step_by(2).zip(texts) {
        pool.add_message(
            depth,
            &Message::new(String::new(), Role::User, vec![Part::text((*text).into())], 0.0),
        );
    }
    let mut passages = pool.select(room);
    passages.sort_by_key(|passage| (passage.depth, passage.start));
    passages
        .iter()
        .map(|at| slice_text(texts[at.depth as usize / 2], at.start as usize..at.end as usize).into())
        .collect()
}

fn amid<'a>(statement: &'a str, others: &'a [String]) -> Vec<&'a str> {
    [statement].into_iter().chain(others.iter().map(String::as_str)).collect()
}

#[test]
fn a_statement_outranks_questions_in_any_language() {
    for (statement, question) in [
        ("Always answer in metric units.", "How far away is planet number #?"),
        ("Antworte bitte immer auf Deutsch.", "Wie weit ist Planet Nummer # entfernt?"),
        ("我对花生过敏。", "第#颗行星有多远？"),
        ("Я не ем мясо и рыбу.", "Как далеко планета номер #?"),
        ("Vastaa aina lyhyesti suomeksi.", "Kuinka kaukana planeetta numero # on?"),
        ("No emojis, please.", "What is a fact on planet #?"),
        ("Also, I am vegan.", "What is a fact on planet #?"),
        ("Nina mzio wa karanga na samaki.", "Sayari namba # iko umbali gani?"),
    ] {
        let questions: Vec<String> =
            (0..60).map(|number| question.replace('#', &number.to_string())).collect();
        assert_eq!(chosen(&amid(statement, &questions), 50)[0], statement);
    }
}

#[test]
fn a_statement_is_never_quoted_without_its_update() {
    let fillers: Vec<String> =
        (0..40).map(|number| format!("What does rule {number} of chess say?")).collect();
    for (old, new) in [
        (
            "My budget is $3,000.",
            "After a long talk with the bank and with the family, the budget went up to $3,600 in the end.",
        ),
        (
            "I always want the dark theme in the editor.",
            "The editor should use a light theme these days, not the dark theme.",
        ),
    ] {
        let texts = [amid(old, &fillers), vec![new]].concat();
        let mut times_quoted = 0;
        for room in (20..120).step_by(5) {
            let quotes = chosen(&texts, room);
            let has = |text: &str| quotes.iter().any(|quote| quote == text);
            assert!(has(new) || !has(old), "{quotes:?}");
            times_quoted += u32::from(has(old));
        }
        assert!(times_quoted > 0);
    }
}

#[test]
fn a_correction_comes_along_and_a_question_does_not() {
    let statement = "I always meet Ana on Tuesdays.";
    assert!(
        !chosen(&[statement, "Sorry, it is the day after that, as of this term."], 24)
            .contains(&statement.into())
    );
    assert_eq!(chosen(&[statement, "Does Ana meet people on Tuesdays at the big library?"], 24), [statement]);
}

#[test]
fn a_message_is_whole_where_it_fits_and_loses_its_code_first() {
    let code = format!("```js\n{}\n```", "let total = price * count;\n\n".repeat(20));
    let text = format!("I deploy with Nomad on Fridays.\n\n{code}\n\nNever suggest Docker to me.");
    assert_eq!(chosen(&[&text], 1000), [text.as_str()]);
    assert_eq!(chosen(&[&text], 60), ["I deploy with Nomad on Fridays.", "Never suggest Docker to me."]);
}

#[test]
fn code_inside_a_sentence_stays_in_it() {
    let rule = "Never run\n```\ndocker compose down --volumes\n```\non production.";
    let text = format!("{}\n\n{rule}", "The staging box has a copy of all the data. ".repeat(12));
    assert_eq!(chosen(&[&text], 40), [rule]);
}

#[test]
fn an_instruction_beside_a_log_is_quoted_without_it() {
    let log: String = (0..200).map(|line| format!("worker {line} took job {}\n", line * 7)).collect();
    for (text, rule) in [
        (format!("Always answer in German:\n{log}"), "Always answer in German:"),
        (format!("{log}Always answer in German."), "Always answer in German."),
    ] {
        assert_eq!(chosen(&[&text], 20), [rule]);
    }
}

#[test]
fn no_passage_starts_or_ends_inside_a_sentence() {
    let sentence =
        |number| format!("On 3. May Dr. Osei paid 4.50 for item {number}, e.g. Tea,\nAnd left by gate B! ");
    for count in [8, 400] {
        let text: String = (0..count).map(sentence).collect();
        let found = split_passages(&text, &KeywordTable::default());
        assert!(found.len() > 1);
        for words in found.into_iter().map(|(range, _)| slice_text(&text, range)) {
            assert!(words.starts_with("On 3.") && words.ends_with("gate B!"), "{words}");
        }
    }
}

#[test]
fn sentences_that_lean_on_others_come_only_with_them() {
    let sentences = [
        "The basil from the supermarket always ends up as bare sticks within a fortnight of standing on that shelf.",
        "It does so whatever the season, and no amount of careful watering has made the slightest difference so far.",
        "And feeding? Those 20 ml from the green bottle went in on 3 May, with code FX-2210 printed on its label.",
        "That was meant to help, according to a neighbour whose own balcony looks like something out of a magazine.",
        "Then again, hers faces south, which may well be the whole secret behind all those enormous glossy leaves.",
    ];
    let text = sentences.join(" ");
    for room in (40..200).step_by(10) {
        let quotes = chosen(&[&text], room);
        assert!(quotes.iter().all(|quote| text.starts_with(quote)), "{quotes:?}");
    }
    assert_eq!(chosen(&[&text], 200), [text.as_str()]);
}

#[test]
fn values_are_found_with_their_line_and_words_are_not() {
    let lines = |text: &'static str, found: Vec<Identifier>| {
        Vec::from_iter(found.into_iter().map(|found| slice_text(text, found.passage)))
    };
    let reply = "Done! Your code is QX-4471. Write to ana@example.com.\nIt is at 221B Baker Street.\n\n```\nrm /tmp/a.txt\n```";
    assert_eq!(
        lines(reply, find_in_prose(reply)),
        ["Your code is QX-4471.", "Write to ana@example.com.", "It is at 221B Baker Street."]
    );
    for line in
        ["The code is XKQPLM.", "Your PIN is 4821.", "Call +44 20 7946 0958.", "Go to Hauptstraße 5, Berlin."]
    {
        assert_eq!(lines(line, find_in_prose(line)), [line]);
    }
    let prose = "In the 1990s, a 12-month plan cost 1,200 and/or more, e.g. with COVID or well-known risks. IMPORTANT: Rome is 2,700.";
    assert!(find_in_prose(prose).is_empty());
    let data =
        r#"{"path":"C:\\src\\app.ts","note":"fine, thanks\nbye","ids":[4471902,"a3f9c21"],"count":12}"#;
    assert_eq!(lines(data, find_in_data(data)), [r#""path":"C:\\src\\app.ts""#, "4471902", r#""a3f9c21""#]);
}
