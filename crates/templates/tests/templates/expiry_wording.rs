//! `compare` tells expiry wording by its words, where it has no number.

use onceword_templates::{Reading, compare};

use crate::languages::{LANGUAGES, catalogue};

/// "The link expires tomorrow."
const TOMORROW: &str = "\
en The link expires tomorrow.
pt-BR O link expira amanhã.
pt-PT A ligação expira amanhã.
es El enlace caduca mañana.
ca L'enllaç caduca demà.
fr Le lien expire demain.
de Der Link verfällt morgen.
it Il link scade domani.
nl De link verloopt morgen.
sv Länken upphör att gälla i morgon.
da Linket udløber i morgen.
nb Lenken utløper i morgen.
fi Linkki vanhenee huomenna.
et Link aegub homme.
lv Saites termiņš beigsies rīt.
lt Nuoroda nustos galioti rytoj.
pl Link wygaśnie jutro.
cs Odkaz zítra vyprší.
sk Odkaz zajtra vyprší.
hu A link holnap lejár.
ro Linkul expiră mâine.
bg Връзката изтича утре.
el Ο σύνδεσμος λήγει αύριο.
hr Poveznica će isteći sutra.
sr Линк истиче сутра.
sl Povezava bo potekla jutri.
uk Термін дії посилання спливає завтра.
ru Срок действия ссылки заканчивается завтра.
tr Bağlantının süresi yarın dolacak.
ar تنتهي صلاحية الرابط غدًا.
he הקישור יפוג מחר.
fa لینک فردا منقضی می‌شود.
ur لنک کی میعاد کل ختم ہو جائے گی۔
hi लिंक कल समाप्त हो जाएगा।
bn লিংকের মেয়াদ আগামীকাল শেষ হবে।
ta இணைப்பு நாளை காலாவதியாகும்.
te లింక్ గడువు రేపు ముగుస్తుంది.
mr लिंकची मुदत उद्या संपेल.
th ลิงก์จะหมดอายุพรุ่งนี้
vi Liên kết sẽ hết hạn vào ngày mai.
id Tautan akan kedaluwarsa besok.
ms Pautan akan tamat tempoh esok.
fil Mawawalan ng bisa ang link bukas.
sw Kiungo kitaisha muda kesho.
ja このリンクは明日期限切れになります。
ko 링크는 내일 만료됩니다.
zh-Hans 链接明天到期。
zh-Hant 連結明天到期。";

fn is_critical(sentence: &str) -> bool {
    let mail = |text: &str| Reading {
        version: String::new(),
        destinations: Vec::new(),
        subject: String::new(),
        text: text.to_owned(),
        html: String::new(),
    };
    compare(&mail(""), &mail(sentence)).is_critical()
}

#[test]
fn another_systems_words_are_found_in_every_language() {
    let (tags, sentences): (Vec<_>, Vec<_>) = TOMORROW.lines().filter_map(|it| it.split_once(' ')).unzip();
    assert_eq!(tags.join(" "), LANGUAGES);
    assert_eq!(Vec::from_iter(sentences.into_iter().filter(|it| !is_critical(it))), [""; 0]);
}

#[test]
fn of_the_built_in_sentences_only_those_on_expiry_are_found() {
    let mut misjudged = Vec::new();
    for tag in LANGUAGES.split(' ') {
        // Many languages say "only the newest works" with their word for "valid".
        let sentences = catalogue(tag).into_iter();
        for (key, text) in
            sentences.filter(|(key, _)| !key.starts_with("duration.") && !key.ends_with("_newest"))
        {
            if is_critical(&text) != (key == "expires" || key == "both_last" || key.ends_with("_lasts")) {
                misjudged.push(format!("{tag} {key}: {text}"));
            }
        }
    }
    assert_eq!(misjudged, [""; 0]);
}

#[test]
fn a_word_for_expiry_in_one_language_is_harmless_in_another() {
    for sentence in ["Bir istek aldık.", "İstekler ve istekli kişiler.", "Det gäller ditt konto."] {
        assert!(!is_critical(sentence), "{sentence}");
    }
}
