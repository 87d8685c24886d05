//! Today's product against the last release, as `xtask record-release` recorded it in `fixtures/released/`.
//! The database of commit 1bd3d96 is kept there too.

mod interfaces;
mod narrowing;
mod schemas;
mod stored_data;

#[track_caller]
fn assert_no_breaks(breaks: &[String]) {
    assert!(breaks.is_empty(), "this breaks what was released:\n{}", breaks.join("\n"));
}

fn project_file(path: &str) -> std::path::PathBuf {
    std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}
