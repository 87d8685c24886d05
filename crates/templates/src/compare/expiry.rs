//! Whether a sentence says when something expires, in any of the built-in languages.

use std::sync::LazyLock;

use crate::catalogue::Table;
use crate::languages::Languages;

/// How words for "expire", "valid", "minute" and "hour" begin. None may begin an everyday word of another
/// language, as Croatian "istek" would Turkish "istek", a request.
const WORD_STARTS: &str = "\
    expir valid válid vàlid valable caduc venc minut hour hora heure scad gültig abgelaufen ablauf verfäll verfall \
    stunde geldig verloop verlop verval giltig gyldig udløb utløp utgår upphör voimassa vanhen kehti aegu derīg \
    termiņ galio ważn wygas wygaś vyprš platnos platí platia érvényes lejár valabil vrijedi vrijede valjanost isteka istekla \
    isteklo isteku isteć isteč istječ istič velja poteč potekl geçerli валид изтич изтеч изтек важи важе истек \
    истич истеч истёк истећ действит действует действуют дійсн діє діють сплив λήγ λήξ ισχύ kedaluwarsa kadaluarsa luput \
    mag-e-expire תקפים יפוג תפוג פקע יפקע";

/// Found anywhere: these scripts have no spaces or join short words to the next, and some terms are phrases.
const FRAGMENTS: &str = "\
    läuft|går ut|gäller till|gäller i |gælder i |gælder til|срок действия|срока действия|термін дії|терміну дії|\
    süresi|süre dol|berlaku hingga|berlaku sampai|berlaku selama|masa berlaku|sah selama|tamat tempoh|may bisa|\
    walan ng bisa|hết hạn|hiệu lực|muda wake|isha muda|mwisho wa matumizi|kutumika kwa|صالح|صلاحية|منقضی|انقضا|معتبر|\
    پایان اعتبار|میعاد|کارآمد|תוקף|תוקפו|תקף|मान्य|समाप्त|समय-सीमा|वैध|कालबाह्य|मुदत|মেয়াদ|காலாவதி|செல்லுபடி|గడువు|\
    చెల్లు|หมดอายุ|ใช้ได้ภายใน|ใช้ได้ถึง|有効|期限|有效|过期|過期|到期|失效|만료|유효";

/// The built-in durations, such as `{count}Minuten`, in the form that [`squeezed`] gives.
static DURATIONS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let entries = Languages::newest().all.iter().flat_map(|language| &language.catalogue().entries);
    let durations = entries.filter(|entry| matches!(entry.table, Table::Duration(_)));
    durations.map(|entry| squeezed(&entry.sentence.with_count("0").to_lowercase())).collect()
});

pub(super) fn is_about_expiry(sentence: &str) -> bool {
    let sentence = sentence.to_lowercase();
    let words = Vec::from_iter(sentence.split(' ').filter(|word| !word.contains("://")));
    let sentence = words.join(" ");
    let squeezed = squeezed(&words.concat());
    words.iter().any(|word| holds_a_time(word) || WORD_STARTS.split(' ').any(|start| word.starts_with(start)))
        || FRAGMENTS.split('|').any(|fragment| sentence.contains(fragment))
        || DURATIONS.iter().any(|duration| squeezed.contains(duration))
}

/// Such as `9:30`, `9.30` or `۹:۳۰`.
fn holds_a_time(word: &str) -> bool {
    let shape = String::from_iter(word.chars().map(|c| if c.is_numeric() { '0' } else { c }));
    shape.contains("0:0") || matches!(shape.trim_end_matches(['.', ',']), "0.00" | "00.00")
}

/// Without spaces, and with `{count}` for each number.
fn squeezed(text: &str) -> String {
    let mut squeezed = String::new();
    for c in text.chars().filter(|c| !c.is_whitespace()) {
        if !c.is_numeric() {
            squeezed.push(c);
        } else if !squeezed.ends_with("{count}") {
            squeezed.push_str("{count}");
        }
    }
    squeezed
}
