//! The files that this process has read for its settings, so that it notices when one changes.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

/// It follows links, so it changes when Kubernetes or certbot points one at a new file.
type Stamp = Option<(u64, u64, i64, i64)>;

struct Watched {
    reported: Stamp,
    last_seen: Stamp,
}

static FILES: Mutex<BTreeMap<PathBuf, Watched>> = Mutex::new(BTreeMap::new());

fn stamp(file: &Path) -> Stamp {
    file.metadata().ok().map(|it| (it.ino(), it.len(), it.ctime(), it.ctime_nsec()))
}

/// Call it before the file is read.
pub fn watch_file(file: &Path) {
    let now = stamp(file);
    FILES.lock().unwrap().entry(file.to_owned()).or_insert(Watched { reported: now, last_seen: now });
}

/// Reports each change once, at the first call that finds every file as the call before it did. So a file that is
/// half written is not reported, nor a certificate without its new key.
pub fn changed_files() -> Vec<PathBuf> {
    let mut files = FILES.lock().unwrap();
    let mut are_settled = true;
    for (file, watched) in files.iter_mut() {
        let now = stamp(file);
        are_settled &= std::mem::replace(&mut watched.last_seen, now) == now;
    }
    let mut changed = Vec::new();
    for (file, watched) in files.iter_mut().filter(|(_, it)| are_settled && it.reported != it.last_seen) {
        watched.reported = watched.last_seen;
        changed.push(file.clone());
    }
    changed
}
