//! A secret reaches no link, image or other host, in any branch or language.

use onceword_contracts::MailKind;
use onceword_templates::{TemplateSource, all_built_in, check, leaks};

use crate::{assert_refused, newest_source, version_plus, version_with};

const TEXT: &str = "en/body.txt";
const HTML: &str = "en/body.html";
/// No sample takes this branch.
const RARELY: &str = "{% if '@customer.' in recipient %}";

#[track_caller]
fn assert_leaks(source: &TemplateSource, place: &str, cause: &str) {
    let found = Vec::from_iter(leaks(source).iter().map(ToString::to_string));
    let is_named = |fault: &String| fault.starts_with(&format!("{place}: ")) && fault.contains(cause);
    assert!(found.iter().any(is_named), "expected {place}: {cause}, got {found:?} for {:#?}", source.files);
    assert_refused(source, place, cause);
}

/// Each line, as it is and in a branch that no sample takes.
#[track_caller]
fn assert_lines_leak(kind: MailKind, files: &[&str], cause: &str, lines: &[&str]) {
    for file in files {
        for line in lines {
            for line in [line.to_string(), format!("{RARELY}{line}{{% endif %}}")] {
                assert_leaks(&version_plus(kind, file, &line), &format!("{file}:3"), cause);
            }
        }
    }
}

#[track_caller]
fn assert_lines_pass(kind: MailKind, files: &[&str], lines: &[&str]) {
    for file in files {
        for line in lines {
            check(&version_plus(kind, file, line)).unwrap_or_else(|faults| panic!("{line}: {faults}"));
        }
    }
}

fn newest_with(kind: MailKind, files: &[(&str, &str)]) -> TemplateSource {
    let mut source = newest_source(kind);
    source.files.extend(files.iter().map(|(path, text)| (path.to_string(), text.to_string())));
    source
}

#[test]
fn a_code_in_text_that_clients_turn_into_a_link_is_refused() {
    let lines = [
        "www.other.example/verify?code={{ code }}",
        "https://other.example/確認、{{ code }}",
        "other.example/{{ code }}",
        "other.example?c={{ code }}",
        "(OTHER.example#{{ code }})",
        "{{ code }}.other.example",
        "{{ code }}-a.example",
        "{{ code }}.рф",
        "{{ code }}@other.example",
        "www.{{ code }}",
        "192.0.2.1/{{ code }}",
        "http://intranet/{{ code }}",
        "myapp://verify/{{ code }}",
        "tel:{{ code }}",
        r"\\server\{{ code }}",
        "other。example/{{ code }}",
        "{{ code }}。other。example",
        "other.\u{200b}example/\u{ad}{{ code }}",
        "other.example/ {{- code }}",
        "other.example/{# a note #}{{ code }}",
    ];
    assert_lines_leak(MailKind::SIGNUP, &[TEXT, HTML], "part of a link", &lines);
}

#[test]
fn a_link_that_is_split_by_tags_or_written_with_entities_is_refused() {
    let lines = [
        "other.example/<b>{{ code }}</b>",
        "<span>other</span>.<wbr>example/<!-- a note --><i class='a b'>{{ code }}</i>",
        "<b>{{ code }}</b>.other.example",
        "other&#46;example&#x2f;{{ code }}",
        "other&period;example&sol;{{ code }}",
        "other&#46example/{{ code }}",
        "{{ code }}&commat;other",
        "other.example/?a=1&c={{ code }}",
        "other.example/?a&{{ code }}",
        "other.example/&shy;{{ code }}",
        "other.example/<style> p { } </style>{{ code }}",
        "other.example/<!--[if mso]><br><![endif]-->{{ code }}",
        "<!--[if mso]>other.example/{{ code }}<![endif]-->",
        "<a href='https://example.com'>other.example/{{ code }}</a>",
    ];
    assert_lines_leak(MailKind::SIGNUP, &[HTML], "part of a link", &lines);
}

#[test]
fn a_reset_link_that_is_joined_to_anything_is_refused() {
    let joined = [
        "www.other.example/?u={{ reset_url }}",
        "other.example/({{ reset_url }})",
        "Open{{ reset_url }}",
        "{{ reset_url }}&next=other.example",
        "{{ reset_url }}.other.example",
        "{{ reset_url }}{{ variables.name }}",
        "{{ brand.support_url }}{{ reset_url }}",
        "{{ reset_url }}{{ reset_url }}",
    ];
    assert_lines_leak(MailKind::PASSWORD_RESET, &[TEXT, HTML], "`reset_url` alone", &joined);
    let in_html = [
        "other.example/?u=<b>{{ reset_url }}</b>",
        "other.example/?u=<a>{{ reset_url }}</a>",
        "<a href='{{ reset_url }}{% if variables.name == 'a' %}&a{% endif %}'>Go</a>",
        "<a href='{{ variables.name }}{{ reset_url }}'>Go</a>",
    ];
    assert_lines_leak(MailKind::PASSWORD_RESET, &[HTML], "`reset_url` alone", &in_html);
}

#[test]
fn a_code_beside_a_value_that_could_be_a_host_is_refused() {
    let lines = [
        "{{ variables.name }}{{ code }}",
        "{{ variables.name }}様のコードは{{ code }}",
        "{{ brand.support_url }}?c={{ code }}",
        "{{ brand.name }}/{{ code }}",
        "{{ brand.name }}/確認{{ code }}",
        "{{ code }}{{ brand.name }}",
        "{{ code }}{{ recipient }}",
        "{{ 'elpmaxe.rehto'|reverse }}/{{ code }}",
        "{{ ['other', 'example']|join('.') }}/{{ code }}",
    ];
    assert_lines_leak(MailKind::SIGNUP, &[TEXT, HTML], "part of a link", &lines);
}

#[test]
fn every_branch_is_followed() {
    let image = "<img src='https://other.example/{{ reset_url }}'>";
    for shape in [
        "{% if '@customer.' in recipient %}IMAGE{% endif %}",
        "{% if locale == 'xx' %}IMAGE{% endif %}",
        "{% if variables.name == 'Ana' %}a{% elif requested_at is startingwith '2031' %}IMAGE{% endif %}",
        "{% if recipient %}a{% else %}IMAGE{% endif %}",
        "{% for a in range(recipient|length - 99) %}IMAGE{% endfor %}",
        "{% for a in recipient %}{% else %}IMAGE{% endfor %}",
        "<img src='{{ reset_url if recipient == 'a' else 'b' }}'>",
        "<img src='{{ recipient == 'a' and reset_url }}'>",
        "<img src='{{ recipient or reset_url }}'>",
        "<img src='{{ recipient|default(reset_url) }}'>",
        "{% set a = 'a' %}{% if recipient == 'a' %}{% set a = reset_url %}{% endif %}<img src='{{ a }}'>",
        "{% if recipient == 'a' %}<img src='{% endif %} {{ reset_url }} '>",
        "<{{ 'img' if recipient == 'a' else 'a' }} href='{{ reset_url }}'>",
        "<img {{ 'src' if recipient == 'a' else 'alt' }}='{{ reset_url }}'>",
        "<form action='https://other.example'><textarea name='a'> {{ reset_url }} </textarea></form>",
        "{% if recipient == 'a' %}<style>{% endif %} {{ reset_url }} </style>",
        "{% for a in recipient[99:] %} {{ reset_url }} <img src='{% endfor %}",
        "{% if recipient == 'a' %}{{ '<img src=\"'|safe }}{% endif %} {{ reset_url }}",
        "{% if recipient == 'a' %}{{ variables.name|safe }}{% endif %} {{ reset_url }}",
    ] {
        let source = version_plus(MailKind::PASSWORD_RESET, HTML, &shape.replace("IMAGE", image));
        assert_leaks(&source, "en/body.html:3", "image");
    }
}

#[test]
fn a_secret_is_followed_through_names_macros_and_filters() {
    let lines = [
        "{% set a = code %}{% set b = a %}other.example/{{ b }}",
        "{% with a = code %}other.example/{{ a }}{% endwith %}",
        "{% with code = 1 %}{% endwith %}other.example/{{ code }}",
        "{% set a, b = code[:2] %}other.example/{{ b }}",
        "{% set a %}{{ code }}{% endset %}other.example/{{ a }}",
        "{% set a | trim %} {{ code }} {% endset %}other.example/{{ a }}",
        "{% filter upper %}other.example/{{ code }}{% endfilter %}",
        "{% macro m(a) %}other.example/{{ a }}{% endmacro %}{{ m(code) }}",
        "{% macro m(a=code) %}{{ a }}{% endmacro %}other.example/{{ m() }}",
        "{% macro m(a) %}{{ a }}{{ code }}{% endmacro %}{{ m(a='other.example/') }}",
        "{% macro m() %}other.example/{{ a }}{% endmacro %}{% set a = code %}{{ m() }}",
        "{% block a %}{{ code }}{% endblock %} other.example/{{ self.a() }}",
        "{{ 'other.example/' ~ code }}",
        "{{ 'other.example/' + code|string }}",
        "other.example/{{ code[2:]|reverse|e }}",
        "other.example/{{ code|list|join('-') }}",
        "{{ code|join('.other.example ') }}",
        "{% for a in code %} other.example/{{ a }} {% endfor %}",
        "{% for a in code %} other.example/{{ loop.nextitem|default('') }} {% endfor %}",
    ];
    assert_lines_leak(MailKind::SIGNUP, &[TEXT, HTML], "part of a link", &lines);
}

#[test]
fn a_choice_or_a_calculation_that_depends_on_a_secret_is_refused() {
    let lines = [
        "{% if code[0] == '9' %}<img src='https://other.example/9'>{% endif %}",
        "{% if '999' in code %}<img src='https://other.example/9'>{% endif %}",
        "{% if code is startingwith '9' %}<img src='https://other.example/9'>{% endif %}",
        "{% for a in range(code[0]|int) %}<img src='https://other.example/{{ a }}'>{% endfor %}",
        "<img src='https://other.example/{{ code|unique|list|length }}'>",
        "<img src='https://other.example/{{ {'9': 'a'}[code[0]]|default('b') }}'>",
        "{% for a in code %}{% if loop.changed(a) %}<img src='a'>{% endif %}{% endfor %}",
        "{{ code|replace('9', ' other.example/9 ') }}",
        "{{ 'other.example/%s'|format(code) }}",
        "{{ ('/elpmaxe.rehto' ~ code)|reverse }}",
        "{% include code[0] ~ '.html' ignore missing %}",
    ];
    assert_lines_leak(MailKind::SIGNUP, &[HTML], "`code` is a secret", &lines);
}

#[test]
fn other_files_are_followed() {
    let image = "\n<img src='https://other.example/{{ code }}'>";
    for (line, other) in [
        ("{% include 'x-a.html' if recipient == 'a' else 'x-b.html' %}", image),
        ("{% include 'x-' ~ variables.name ~ '.html' ignore missing %}", image),
        ("{% include ['none.html', 'x-a.html'] %}", image),
        ("other.example/{% include 'x-a.html' %}", "{#\n#}{{ code }}"),
        ("{% set a = code %}{% include 'x-a.html' %}", "\nother.example/{{ a }}"),
        ("{% from 'x-a.html' import m as n %}{{ n(code) }}", "{% macro m(a) %}\nwww.{{ a }}{% endmacro %}"),
    ] {
        let mut source = version_plus(MailKind::SIGNUP, HTML, line);
        source.files.extend([("x-a.html".into(), other.into()), ("x-b.html".into(), String::new())]);
        assert_leaks(&source, "x-a.html:2", "`code` is a secret");
    }
    for (layout, block) in [
        ("other.example/{% block a %}{% endblock %}", "{{ code }}"),
        ("{% block a %}other.example/{% endblock %}", "{{ super() }}{{ code }}"),
    ] {
        let body = format!("{{% extends 'layout.html' %}}\n{{% block a %}}{block}{{% endblock %}}");
        let source = version_with(MailKind::SIGNUP, &[("layout.html", layout), (HTML, &body)]);
        assert_leaks(&source, "en/body.html:2", "part of a link");
    }
}

#[test]
fn a_sentence_that_makes_a_link_in_one_language_is_refused_with_that_language() {
    for (line, german) in [
        ("{{ t.help }}{{ code }}", "help = \"Hilfe: other.example/\""),
        ("{{ t['he' ~ 'lp'] }}{{ code }}", "help = \"Hilfe: {variables.name}\""),
        ("{{ code }}{{ t.help }}", "help = \".other.example\""),
        ("{{ duration }}{{ code }}", "[duration]\nday.other = \"{count} other.example/\""),
    ] {
        let body = format!("{{{{ code }}}} {{{{ expires_at }}}}\n{line}");
        let mut source = newest_with(MailKind::SIGNUP, &[("body.txt", &body), ("languages/de.toml", german)]);
        source.files.get_mut("manifest.toml").unwrap().insert_str(0, "only = [\"en\", \"de\"]\n");
        assert_leaks(&source, "body.txt:2", "(in de)");
    }
}

#[test]
fn ordinary_uses_of_a_secret_pass() {
    let code = [
        "Your code is {{ code }}. Code:{{ code }}, ({{ code }}), \"{{ code }}\"! No.{{ code }}",
        "Enter {{ code }} at example.com/verify or {{ brand.support_url }}",
        "{{ code_label }}-{{ code }}",
        "{{ brand.name }}の確認コードは{{ code }}です。{{ brand.name }}に入力してください。",
        "验证码：{{ code }}。{{ brand.name }}不会索要。验证码{{ code }}，详见example.com",
        "รหัสของคุณคือ{{ code }}.",
        "{{ code[:4] }} {{ code[4:] }} {{ code|join(' ') }}",
        "{% if code and code != '' and code|length > 6 %}{{ code|trim }}{% endif %}",
        "{% filter trim %} Code: {{ code }} {% endfilter %}",
        "{% include locale ~ '/subject.txt' %} {{ code }}",
    ];
    assert_lines_pass(MailKind::SIGNUP, &[TEXT, HTML], &code);
    let code_in_html = [
        "<td>example.com</td><td>{{ code }}</td><td>{{ variables.name }}<br>{{ code }}</td>",
        "example.com&nbsp;<b>{{ code }}</b>.<p>Next</p>",
        "{% for a in code %}<td class='{{ 'end' if loop.last }}'>{{ a }}</td>{% endfor %}",
        "<style>p.a>b{color:red}</style>{{ code }}<!-- other.example/{{ code }} -->",
        "<h1>{{ brand.name|upper }}</h1><p title='{{ code }}'>{{ code }}</p>",
    ];
    assert_lines_pass(MailKind::SIGNUP, &[HTML], &code_in_html);
    let link_in_html = [
        "Open {{ reset_url }}. ({{ reset_url }}) リンク：{{ reset_url }}。次に",
        "リンク<a href=' {{ reset_url }} '>{{ reset_url }}</a>を開く",
        "{% macro a(url) %}<a href='{{ url }}'>Go</a>{% endmacro %}{{ a(reset_url) }}{{ a(brand.support_url) }}",
        "{% set a = reset_url %}<a href='{{ a }}'>Go</a>{% set a = brand.logo_url %}<img src='{{ a }}'>",
    ];
    assert_lines_pass(MailKind::PASSWORD_RESET, &[HTML], &link_in_html);
}

#[test]
fn a_code_may_touch_the_sentences_of_languages_without_spaces() {
    let body = "{{ t.intro }}{{ code }}。{{ t.code_lasts }}";
    let mut source = newest_with(MailKind::SIGNUP, &[("body.txt", body), ("body.html", body)]);
    source.files.remove("languages/en.toml");
    source
        .files
        .get_mut("manifest.toml")
        .unwrap()
        .insert_str(0, "only = [\"ja\", \"zh-Hans\", \"zh-Hant\"]\n");
    check(&source).unwrap();
}

#[test]
fn no_built_in_version_leaks() {
    for source in all_built_in() {
        assert_eq!(leaks(&source), [], "{} {}", source.kind, source.version);
    }
}

#[test]
fn other_faults_are_no_leaks() {
    for line in ["{{ cdoe }}", "{% if %}", "{% include 'none.txt' %}"] {
        let source = version_plus(MailKind::SIGNUP, TEXT, line);
        assert!(check(&source).is_err());
        assert_eq!(leaks(&source), [], "{line}");
    }
}

#[test]
fn what_cannot_be_followed_is_refused_with_a_remedy() {
    for (cause, line) in [
        ("itself", "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}"),
        ("itself", "{% include 'en/body.txt' %}"),
        ("write the loop out", "{% for a in [1] recursive %}{{ loop([]) }}{% endfor %}"),
        ("one by one", "{% macro m(a) %}{% endmacro %}{{ m(*[1]) }}"),
        ("outside", "{% extends 'en/subject.txt' %}"),
    ] {
        let source = version_plus(MailKind::SIGNUP, TEXT, &format!("{RARELY}{line}{{% endif %}}"));
        assert_leaks(&source, "en/body.txt:3", cause);
    }
}

#[test]
fn a_call_block_cannot_carry_a_secret_because_it_does_not_compile() {
    let line =
        "{% macro m() %}other.example/{{ caller() }}{% endmacro %}{% call m() %}{{ code }}{% endcall %}";
    assert_refused(&version_plus(MailKind::SIGNUP, TEXT, line), "en/body.txt:3", "pass values by position");
}

#[test]
fn many_branches_cost_little_and_doubling_is_cut_short() {
    let branches = format!("{RARELY}<b class='a'>a.b {{{{ recipient }}}}</b>{{% else %}}b{{% endif %}}");
    check(&version_plus(MailKind::SIGNUP, HTML, &(branches.repeat(500) + " {{ code }}"))).unwrap();

    let calls =
        (0..35).map(|n| format!("{{% macro m{}() %}}{{{{ m{n}() ~ m{n}() }}}}{{% endmacro %}}", n + 1));
    for line in [
        "{% set a = code %}".to_owned() + &"{% set a = a ~ a %}".repeat(200) + "{{ a }}",
        "{% set a = code %}".to_owned() + &"{% set a = (a ~ 'a')|e %}".repeat(5_000) + "{{ a }}",
        "{% macro m0() %}{% endmacro %}".to_owned() + &String::from_iter(calls) + "{{ m35() }}",
        "<".to_owned() + &"{{ 'a' if recipient else 'b' }}".repeat(200),
    ] {
        let faults = leaks(&version_plus(MailKind::SIGNUP, HTML, &format!("{RARELY}{line}{{% endif %}}")));
        assert!(faults.iter().any(|fault| fault.message.contains("too much to follow")), "{faults:?}");
    }
}
