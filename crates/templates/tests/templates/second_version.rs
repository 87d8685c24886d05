//! `onceword-2` is released, so its mail stays as it is.

use onceword_contracts::MailKind;
use onceword_templates::Template;

use crate::{shown, source_of};

#[test]
fn each_kind_reads_so_in_english_and_a_code_in_arabic() {
    let kinds = MailKind::WITH_OWN_CODE.into_iter().chain(MailKind::RECOVERY);
    for (kind, locale) in kinds.map(|kind| (kind, "en")).chain([(MailKind::SIGNUP, "ar")]) {
        let template = Template::compile(&source_of(kind, "onceword-2")).unwrap();
        insta::assert_snapshot!(
            format!("{kind}_{locale}"),
            shown(&template.render(&template.full_sample(locale)).unwrap())
        );
    }
}
