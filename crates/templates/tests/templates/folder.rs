use std::fs;

use onceword_contracts::MailKind;
use onceword_templates::{TemplateSource, check};
use tempfile::TempDir;

use crate::{built_in_source, version_with};

fn written(source: &TemplateSource) -> TempDir {
    let folder = TempDir::new().unwrap();
    source.write_folder(folder.path()).unwrap();
    folder
}

fn refusal(folder: &TempDir) -> String {
    TemplateSource::read_folder(folder.path()).unwrap_err().to_string()
}

#[test]
fn a_byte_order_mark_crlf_and_stray_files_change_nothing() {
    let clean = built_in_source(MailKind::PASSWORD_RESET);
    let folder = written(&clean);
    for (path, text) in &clean.files {
        fs::write(folder.path().join(path), format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
    }
    for stray in [".DS_Store", "en/._body.html", "en/body.html~", "README.md", "logo.png"] {
        fs::write(folder.path().join(stray), b"\xff\x00").unwrap();
    }

    let read = TemplateSource::read_folder(folder.path()).unwrap();
    assert_eq!(read, clean);
    let template = check(&read).unwrap();
    let mail = template.render(&template.smallest_sample("es")).unwrap();
    assert_eq!(mail.subject.expose(), "Restablece tu contraseña de Example");
}

#[test]
fn accents_in_another_encoding_are_refused_with_their_line() {
    let folder = written(&built_in_source(MailKind::SIGNUP));
    fs::write(folder.path().join("es/body.txt"), b"Hola\r\nTu c\xf3digo").unwrap();
    assert_eq!(refusal(&folder), "es/body.txt:2: this is not UTF-8; save the file as UTF-8");
}

#[test]
fn a_folder_that_is_too_large_or_is_no_version_is_refused() {
    let folder = written(&built_in_source(MailKind::SIGNUP));
    fs::File::create(folder.path().join("huge.html")).unwrap().set_len(1 << 32).unwrap();
    assert!(refusal(&folder).contains("2 MiB"));
    assert!(refusal(&TempDir::new().unwrap()).starts_with("manifest.toml: the file is missing"));
}

#[test]
fn a_copy_has_its_new_name_and_overwrites_nothing() {
    let copy = built_in_source(MailKind::PASSWORD_RESET).renamed("spring-2").unwrap();
    let folder = written(&copy);
    assert!(built_in_source(MailKind::SIGNUP).write_folder(folder.path()).is_err());
    assert_eq!(TemplateSource::read_folder(folder.path()).unwrap(), copy);
    assert!(copy.renamed("a\"b").is_err());
}

#[test]
fn a_stored_path_cannot_leave_the_folder() {
    let parent = TempDir::new().unwrap();
    let source = version_with(MailKind::SIGNUP, &[("../outside.txt", "")]);
    assert!(source.write_folder(&parent.path().join("copy")).is_err());
    assert!(!parent.path().join("outside.txt").exists());
}

#[test]
fn the_digest_covers_each_path_and_text() {
    let digest = |path, text| version_with(MailKind::SIGNUP, &[(path, text)]).digest();
    assert_eq!(digest("a.txt", "b").len(), 64);
    assert_ne!(digest("a.txt", "b"), digest("a.txt", "c"));
    assert_ne!(digest("a.txt", "b"), digest("a.txtb", ""));
}
