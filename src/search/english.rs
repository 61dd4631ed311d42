//! English stems and stop words. Only queries use them.

use super::word::Word;

const STOP_WORDS: &str = "a about after again all also am an and any are aren as at be because been before \
    being both but by can could couldn d did didn do does doesn doing don during each for from had has have \
    having he hello her here hers herself hey hi him himself his how i if in into is isn it its itself just \
    ll m many me might more most much my myself no nor not of off oh ok okay on only or other our ours out \
    over please re s shall she should so some such t than thank thanks that the their theirs them \
    themselves then there these they this those through to too until up us ve very was wasn we were what \
    when where whether which while who whom whose why will with would wouldn yes you your yours yourself";

/// Each group is a base form, followed by the forms that no suffix rule reduces to it.
const IRREGULAR_FORMS: &str = "become became,begin began begun,break broke broken,bring brought,build built,\
    bus buses,buy bought,catch caught,child children,choose chose chosen,come came,die dying,draw drew drawn,\
    drink drank drunk,drive drove driven,eat ate eaten,fall fell fallen,feed fed,feel felt,fight fought,\
    find found,fly flew flown,foot feet,forget forgot forgotten,freeze froze frozen,get got gotten,\
    give gave given,go goes went gone,grow grew grown,hear heard,hide hid hidden,hold held,keep kept,\
    know knew known,lead led,learn learnt,lose lost,make made,man men,mean meant,meet met,mouse mice,\
    pay paid,ride rode ridden,run ran,say said,see saw seen,sell sold,send sent,shoot shot,show shown,\
    sing sang sung,sit sat,sleep slept,speak spoke spoken,spend spent,stand stood,steal stole stolen,\
    swim swam,take took taken,teach taught,tell told,think thought,throw threw thrown,tooth teeth,\
    wake woke,wear wore worn,wife wives,win won,woman women,write wrote written";

/// Porter's steps 2 to 4 as `suffix>replacement`, the longer of two overlapping suffixes first.
const COMPOUND_SUFFIXES: &str = "ational>ate tional>tion enci>ence anci>ance izer>ize iser>ize bli>ble \
    alli>al entli>ent ousli>ous ization>ize isation>ize ation>ate ator>ate alism>al iveness>ive fulness>ful \
    fulli>ful ousness>ous aliti>al iviti>ive biliti>ble logi>log eli>e dli>d kli>k tli>t";
const ADJECTIVE_SUFFIXES: &str = "icate>ic ative> alize>al alise>al iciti>ic ical>ic ful> ness>";
const FINAL_SUFFIXES: &str = "al> ance> ence> er> ic> able> ible> ant> ement> ment> ent> sion>s tion>t \
    ism> ate> iti> ous> ive> ize> ise> ship>";

fn split_list(list: &[u8], separator: u8) -> impl Iterator<Item = &[u8]> {
    list.split(move |&byte| byte == separator)
}

/// Returns the index of `word` in the space-separated `list`.
pub fn find_in_list(list: &[u8], word: &Word) -> Option<usize> {
    let first_byte = word.head() as u8;
    split_list(list, b' ')
        .position(|item| item.first() == Some(&first_byte) && Word::from_bytes(item) == *word)
}

pub fn is_stop_word(word: &Word) -> bool {
    find_in_list(STOP_WORDS.as_bytes(), word).is_some()
}

/// Returns the irregular forms of `word`, base form first. Empty for a regular word.
pub fn find_irregular_forms(word: &Word, stem_of_word: &Word) -> Vec<Word> {
    let mut forms = Vec::new();
    for group in split_list(IRREGULAR_FORMS.as_bytes(), b',') {
        let base = Word::from_bytes(split_list(group, b' ').next().unwrap_or_default());
        let has_same_prefix = base.head() as u16 == word.head() as u16;
        if has_same_prefix && stem(&base) == *stem_of_word || find_in_list(group, word).is_some() {
            for form in split_list(group, b' ') {
                forms.push(Word::from_bytes(form));
            }
            break;
        }
    }
    forms
}

/// Returns the prefix that all words with `stem` share: the stem without the letters that stemming may have added.
pub fn get_stem_prefix(stem: &Word) -> Word {
    let bytes = stem.to_bytes();
    Word::from_bytes(match bytes.get(..stem.len()).unwrap_or_default() {
        [root @ .., b'l' | b'z', b'e'] | [root @ .., b'e' | b'i' | b'l' | b'z'] if root.len() > 1 => root,
        whole => whole,
    })
}

/// Porter's algorithm, with a few more suffixes. Only words of ASCII letters change.
pub fn stem(word: &Word) -> Word {
    let mut letters = word.to_bytes().to_vec();
    letters.truncate(word.len());
    if letters.len() < 3 || letters == b"news" || !letters.iter().all(u8::is_ascii_lowercase) {
        return *word;
    }
    strip_inflection(&mut letters);
    replace_suffix(&mut letters, COMPOUND_SUFFIXES, 1);
    replace_suffix(&mut letters, ADJECTIVE_SUFFIXES, 1);
    replace_suffix(&mut letters, FINAL_SUFFIXES, 2);
    let has_silent_ending = match letters.as_slice() {
        [rest @ .., b'e'] => measure(rest) > 1 || measure(rest) == 1 && !ends_in_short_syllable(rest),
        [.., b'l', b'l'] => measure(&letters) > 1,
        _ => false,
    };
    if has_silent_ending {
        letters.pop();
    }
    Word::from_bytes(&letters)
}

fn strip_inflection(letters: &mut Vec<u8>) {
    let plural_suffix_len = match letters.as_slice() {
        [.., b's', b's', b'e', b's'] | [.., _, _, b'i', b'e', b's'] => 2,
        [.., b's' | b'u', b's'] | [_, b'a' | b'e' | b'i' | b'o', b's'] => 0,
        [.., b's'] => 1,
        _ => 0,
    };
    letters.truncate(letters.len() - plural_suffix_len);
    match letters.as_slice() {
        [rest @ .., b'e', b'e', b'd'] => letters.truncate(letters.len() - usize::from(measure(rest) > 0)),
        [_, b'i', b'e', b'd'] => letters.truncate(3),
        [rest @ .., b'e', b'd'] | [rest @ .., b'i', b'n', b'g'] if get_vowel_bits(rest) != 0 => {
            letters.truncate(rest.len());
            match letters.as_slice() {
                [.., b'a', b't'] | [.., b'b', b'l'] | [.., b'i', b'z' | b's'] => letters.push(b'e'),
                [_, _, .., _, last] if letters.ends_with(&[*last, *last]) && !b"aeioulszf".contains(last) => {
                    letters.pop();
                }
                rest if measure(rest) == 1 && ends_in_short_syllable(rest) => letters.push(b'e'),
                _ => {}
            }
        }
        _ => {}
    }
    if let [_, .., before, last @ b'y'] = letters.as_mut_slice()
        && !is_vowel(*before)
    {
        *last = b'i';
    }
}

fn replace_suffix(letters: &mut Vec<u8>, rules: &str, min_measure: u32) {
    for rule in split_list(rules.as_bytes(), b' ') {
        let mut sides = split_list(rule, b'>');
        if let Some(rest) = letters.strip_suffix(sides.next().unwrap_or_default()) {
            let len = rest.len();
            let replacement = sides.next().unwrap_or_default();
            // In "-sion" and "-tion", the consonant counts towards the measure of the remainder.
            let measured_len = len + usize::from(min_measure == 2 && !replacement.is_empty());
            if measure(letters.get(..measured_len).unwrap_or_default()) >= min_measure {
                letters.truncate(len);
                letters.extend_from_slice(replacement);
            }
            return;
        }
    }
}

fn is_vowel(letter: u8) -> bool {
    matches!(letter, b'a' | b'e' | b'i' | b'o' | b'u')
}

/// Returns one bit per letter, the last letter lowest, that is set for a vowel. A "y" after a consonant is a vowel.
fn get_vowel_bits(letters: &[u8]) -> u64 {
    let mut bits = 0;
    for (index, &letter) in letters.iter().enumerate() {
        bits = bits << 1 | u64::from(is_vowel(letter) || letter == b'y' && index > 0 && bits & 1 == 0);
    }
    bits
}

/// Returns Porter's measure: the number of vowel-consonant sequences.
fn measure(letters: &[u8]) -> u32 {
    let bits = get_vowel_bits(letters);
    (bits >> 1 & !bits).count_ones()
}

/// Returns true if `letters` ends in a short syllable, as "hop" and "us" do. A final "e" makes it another word.
fn ends_in_short_syllable(letters: &[u8]) -> bool {
    get_vowel_bits(letters) & 0b111 == 0b010 && !matches!(letters, [.., b'w' | b'x' | b'y'])
}
