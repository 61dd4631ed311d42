//! The expected counts are the o200k tokenizer's.

use super::*;

fn assert_within(percent: u32, expected: u32, text: &str) {
    let estimate = estimate_tokens(text);
    assert!(estimate.abs_diff(expected) * 100 <= expected * percent, "{estimate} for {expected}: {text:.60}");
}

#[test]
fn only_empty_text_has_zero_tokens() {
    assert_eq!(estimate_tokens(""), 0);
    for text in [" ", "\n", "a", "Hi", "7", "?", "я"] {
        assert_eq!(estimate_tokens(text), 1, "{text}");
    }
}

#[test]
fn a_sentence_is_close_in_every_major_script() {
    for (expected, text) in [
        (
            25,
            "We missed the last train to the coast, so we booked a small room near the station and left early the next morning.",
        ),
        (
            25,
            "Perdimos el último tren a la costa, así que reservamos una habitación cerca de la estación y salimos temprano.",
        ),
        (
            39,
            "Spóźniliśmy się na ostatni pociąg nad morze, więc wynajęliśmy mały pokój koło dworca i wyjechaliśmy rano.",
        ),
        (
            35,
            "Sahile giden son treni kaçırdık, bu yüzden istasyonun yakınında küçük bir oda tuttuk ve sabah erkenden yola çıktık.",
        ),
        (
            30,
            "Chúng tôi lỡ chuyến tàu cuối ra biển nên đã thuê một phòng nhỏ gần nhà ga và đi sớm vào sáng hôm sau.",
        ),
        (
            30,
            "Мы опоздали на последний поезд к морю, поэтому сняли небольшую комнату у вокзала и уехали рано утром.",
        ),
        (34, "Χάσαμε το τελευταίο τρένο για την ακτή, οπότε κλείσαμε ένα μικρό δωμάτιο κοντά στον σταθμό."),
        (28, "فاتنا القطار الأخير إلى الساحل، فحجزنا غرفة صغيرة قرب المحطة وغادرنا في الصباح الباكر."),
        (30, "פספסנו את הרכבת האחרונה לחוף, אז הזמנו חדר קטן ליד התחנה ויצאנו מוקדם בבוקר."),
        (26, "हमारी आखिरी ट्रेन छूट गई, इसलिए हमने स्टेशन के पास एक छोटा कमरा लिया और सुबह जल्दी निकल गए।"),
        (28, "เราพลาดรถไฟเที่ยวสุดท้าย จึงจองห้องเล็กใกล้สถานีและออกเดินทางแต่เช้า"),
        (34, "我们错过了去海边的最后一班火车，所以在车站附近订了一个小房间，第二天一早就出发了。"),
        (38, "海へ行く最終電車に乗り遅れたので、駅の近くに小さな部屋を取り、翌朝早く出発しました。"),
        (31, "바다로 가는 마지막 기차를 놓쳐서 역 근처에 작은 방을 잡고 다음 날 아침 일찍 떠났습니다."),
    ] {
        assert_within(25, expected, text);
    }
}

#[test]
fn code_and_data_are_close() {
    for (expected, text) in [
        (24, "function total(items) {\n    return items.reduce((sum, item) => sum + item.price, 0);\n}\n"),
        (29, r#"{"id":48213,"status":"shipped","items":[{"sku":"A-17","count":2}],"paid":true}"#),
        (33, "2031-04-09,18344,207.15,3\n2031-04-10,9120,1180.40,12\n"),
        (58, "H0D8ktokFpR1CXnubPWC8tXX0o4YM13gWrxU0FYOD1MChgxlK/CNVgJSql50IQVG82n7u86MEs/HlXsmUv6adQ=="),
        (44, "1f40fc92da241694750979ee6cf582f2d5d7d28e18335de05abc54d0560e0f5302860c652bf08d56"),
        (20, "🎉🚀😀🙏🍕🐙🌍🧭😢👍🏽"),
    ] {
        assert_within(20, expected, text);
    }
}

#[test]
fn repeats_cost_what_they_do_in_a_tokenizer() {
    for (expected, unit) in [
        (17, " "),
        (125, "\n"),
        (31, "-"),
        (250, "x"),
        (250, "a"),
        (1000, "z"),
        (667, "7"),
        (2001, "word "),
        (2000, "😀"),
    ] {
        assert_within(35, expected, &unit.repeat(2000));
    }
}

#[test]
fn a_longer_prefix_never_costs_less() {
    let text = "Größe:   12345 ———— 東京 and ทะเล!!!!\n\n\n🙂 end";
    let counts: Vec<_> = text.char_indices().map(|(at, _)| estimate_tokens(text.split_at(at).0)).collect();
    assert!(counts.is_sorted());
}

#[test]
fn every_character_is_decoded_and_has_a_cost() {
    assert!(RANGES.is_sorted_by(|a, b| a.0 < b.0));
    for character in ('\0'..=char::MAX).step_by(7) {
        let text = character.to_string();
        assert_eq!(next_code_point(text.as_bytes()), Some((character as u32, &[][..])));
        assert!((1..=4).contains(&estimate_tokens(&text)), "{character}");
    }
}
