use onceword_contracts::MailKind;
use onceword_templates::{RenderError, Template, check, is_version_name};

use crate::{NEEDS_ACCOUNT, version_plus, version_with, with_variable};

#[test]
fn missing_blank_and_unknown_variables_are_refused_by_name() {
    let template = Template::compile(&version_with(MailKind::PASSWORD_RESET, &[NEEDS_ACCOUNT])).unwrap();
    let mut model = template.smallest_sample("en");
    assert!(template.render(&model).is_ok());

    let missing = Err(RenderError::MissingVariable("account".to_owned()));
    assert_eq!(template.render(&with_variable(model.clone(), "account", " \n")), missing);
    model.variables.clear();
    assert_eq!(template.render(&model), missing);
    let misspelt = with_variable(model, "acount", "A");
    assert_eq!(template.render(&misspelt), Err(RenderError::UnknownVariable("acount".to_owned())));
}

#[test]
fn a_failed_render_names_its_place_and_no_value() {
    for line in ["{% include reset_url %}", "{{ variables.name|int }}", "{{ brand[recipient].x }}"] {
        let template =
            Template::compile(&version_plus(MailKind::PASSWORD_RESET, "en/body.txt", line)).unwrap();
        let error =
            template.render(&with_variable(template.full_sample("en"), "name", "Planted")).unwrap_err();
        let told = format!("{error} {error:?}");
        assert!(told.starts_with("en/body.txt:3: "), "{told}");
        assert!(!told.contains("Planted") && !told.contains("example.com"), "{told}");
    }
}

#[test]
fn a_subject_is_one_short_line_without_the_link() {
    let template = Template::compile(&version_plus(
        MailKind::PASSWORD_RESET,
        "en/subject.txt",
        "{{ variables.name }}\n",
    ))
    .unwrap();
    let subject = |name: &str| {
        let mail = template.render(&with_variable(template.full_sample("en"), "name", name));
        mail.map(|mail| mail.subject.expose().to_owned()).map_err(|error| error.to_string())
    };
    assert_eq!(subject("A\r\nBcc: b@example.com").unwrap(), "Hello A Bcc: b@example.com");
    assert!(subject(&"a".repeat(300)).unwrap_err().contains("1 to 255 characters"));
    assert!(
        subject("https://app.example.com/reset?token=sample-token")
            .unwrap_err()
            .contains("link in the subject")
    );
}

#[test]
fn hostile_templates_do_bounded_work() {
    let doubling = format!("{{% set s = code %}}{}", "{% set s = s ~ s %}".repeat(60));
    for (line, cause) in [
        ("{% for _ in range(99999) %}{% for _ in range(99999) %}{% endfor %}{% endfor %}", "too much work"),
        ("{{ range(9999999999)|list }}", "invalid operation"),
        ("{{ ('x' * 99999999)|length }}", "too much work"),
        ("{{ ([1] * 99999999)|sum }}", "too much work"),
        ("{{ 'x'|indent(9999999999, true) }}", "too much work"),
        ("{{ 'x' * 300000 }}", "over 256 KiB"),
        (&doubling, "too much work"),
        ("{% macro again() %}{{ again() }}{% endmacro %}{{ again() }}", "invalid operation"),
        ("{% include 'en/body.txt' %}", "invalid operation"),
        ("{% extends 'en/body.txt' %}", "invalid operation"),
    ] {
        let template = Template::compile(&version_plus(MailKind::SIGNUP, "en/body.txt", line)).unwrap();
        let error = template.render(&template.smallest_sample("en")).unwrap_err().to_string();
        assert!(error.starts_with("en/body.txt") && error.contains(cause), "{line}: {error}");
    }
}

#[test]
fn no_value_can_be_nested_in_another() {
    for (line, cause) in [
        ("{% set a = [code, code] %}", "only constants"),
        ("{% set a = code, code %}", "only constants"),
        ("{% block b %}{{ {'a': code}|length }}{% endblock %}", "only constants"),
        ("{{ [[1] * 40] * 40 }}", "only constants"),
        ("{% set a = nothing|default(x=code, y=code) %}", "by position"),
        ("{% import 'en/subject.txt' as a %}", "from"),
        (&format!("{{{{ ['{}'] * 9999 }}}}", "x".repeat(2_000)), "too long"),
        ("{% set a = namespace() %}{% set a.a = a %}{{ a ~ '' }}", "unknown function"),
        ("{{ code|zip(code)|length }}", "unknown filter"),
    ] {
        let faults = check(&version_plus(MailKind::SIGNUP, "en/body.txt", line)).unwrap_err().to_string();
        assert!(faults.starts_with("en/body.txt:3: ") && faults.contains(cause), "{line}: {faults}");
    }
}

#[test]
fn macros_and_constant_lists_are_allowed() {
    let macros = "{% macro note(text, mark='-') %}{{ mark }} {{ text }}{% endmacro %}";
    let text =
        "{% from 'macros.txt' import note %}{% for n in ['a', 'b'] %}{{ note(n, mark='*') }}{% endfor %}";
    let files = [("macros.txt", macros), ("en/body.txt", text)];
    let template = Template::compile(&version_with(MailKind::SIGNUP, &files)).unwrap();
    assert_eq!(template.render(&template.smallest_sample("en")).unwrap().text.expose(), "* a* b");
}

#[test]
fn endless_expressions_are_refused_without_exhausting_the_stack() {
    for piece in ["(", "code + ", "code|e|", "code.a.", "not ", "code if code else "] {
        let line = format!("{{{{ {}code }}}}", piece.repeat(50_000));
        let faults = Template::compile(&version_plus(MailKind::SIGNUP, "en/body.txt", &line)).unwrap_err();
        assert!(faults.to_string().starts_with("en/body.txt:3: "), "{piece}: {faults}");
    }
}

#[test]
fn version_names_are_short_and_plain() {
    for name in ["v1", "2030-01-15", "Spring_copy.2"] {
        assert!(is_version_name(name), "{name}");
    }
    for name in ["", " v1", "v1\n", "..", "-v", "a/b", "a@example.com", "é", &"v".repeat(41)] {
        assert!(!is_version_name(name), "{name}");
    }
}

#[test]
fn a_dropped_or_newly_required_variable_breaks_callers() {
    let compile = |files| Template::compile(&version_with(MailKind::PASSWORD_RESET, files)).unwrap();
    let (plain, strict) = (compile(&[]), compile(&[NEEDS_ACCOUNT]));
    assert_eq!(strict.breaks_callers_of(&plain), ["requires the variable `account`"]);
    assert_eq!(plain.breaks_callers_of(&strict), ["no longer takes the variable `account`"]);
    assert!(strict.breaks_callers_of(&strict).is_empty());
}
