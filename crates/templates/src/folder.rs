//! A version as a folder that people edit.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use crate::engine::{MAX_FILES, MAX_SOURCE_BYTES, too_large};
use crate::manifest::{self, Manifest};
use crate::source::{is_template_file, normalize};
use crate::{Fault, Template, TemplateSource, catalogue};

impl TemplateSource {
    /// Kind and version come from the manifest, so the folder may have any name.
    pub fn read_folder(folder: &Path) -> Result<Self, Fault> {
        if !folder.join(manifest::FILE).is_file() {
            return Err(Fault::in_file(
                manifest::FILE,
                "the file is missing, so this is no version's folder",
            ));
        }
        let paths = template_paths(folder)?;
        let others = Vec::from_iter(paths.iter().filter(|path| catalogue::tag_of(path).is_none()).cloned());
        // Catalogues that no template uses are no part of the version, and so not of its digest.
        if others.len() < paths.len()
            && let Ok(source) = Self::read_files(folder, others)
            && Template::compile(&source).is_ok_and(|it| !it.needs.wording && !it.needs.sentences)
        {
            return Ok(source);
        }
        Self::read_files(folder, paths)
    }

    fn read_files(folder: &Path, paths: Vec<String>) -> Result<Self, Fault> {
        if paths.len() > MAX_FILES {
            return Err(too_large());
        }
        let mut files = BTreeMap::new();
        let mut bytes_left = MAX_SOURCE_BYTES;
        for path in paths {
            let mut bytes = Vec::new();
            File::open(folder.join(&path))
                .and_then(|file| file.take(bytes_left as u64 + 1).read_to_end(&mut bytes))
                .map_err(|error| Fault::in_file(&path, error))?;
            bytes_left = bytes_left.checked_sub(bytes.len()).ok_or_else(too_large)?;
            let text = str::from_utf8(&bytes).map_err(|error| {
                Fault::after(
                    &path,
                    &bytes[..error.valid_up_to()],
                    "this is not UTF-8; save the file as UTF-8",
                )
            })?;
            files.insert(path, normalize(text));
        }
        let manifest = Manifest::read(&files)?;
        Ok(Self { kind: manifest.kind(), version: manifest.version.into_inner(), files })
    }

    /// Refuses a folder that holds anything, so that no edit is lost.
    pub fn write_folder(&self, folder: &Path) -> io::Result<()> {
        fs::create_dir_all(folder)?;
        if fs::read_dir(folder)?.next().is_some() {
            return Err(io::ErrorKind::DirectoryNotEmpty.into());
        }
        for (path, text) in &self.files {
            // A published version comes from the database, which others write to.
            if path.split(['/', '\\']).any(|part| part.is_empty() || part.starts_with('.')) {
                return Err(io::Error::other(format!("{path:?} is not a path inside a version")));
            }
            let file = folder.join(path);
            fs::create_dir_all(file.parent().unwrap_or(folder))?;
            fs::write(file, text)?;
        }
        Ok(())
    }
}

/// In the folder and one level below it, hidden files aside.
fn template_paths(folder: &Path) -> Result<Vec<String>, Fault> {
    let mut paths = Vec::new();
    for name in visible_names(folder, ".")? {
        if folder.join(&name).is_dir() {
            paths.extend(visible_names(folder, &name)?.iter().map(|inner| format!("{name}/{inner}")));
        } else {
            paths.push(name);
        }
    }
    paths.retain(|path| is_template_file(path) && folder.join(path).is_file());
    paths.sort();
    Ok(paths)
}

fn visible_names(root: &Path, folder: &str) -> Result<Vec<String>, Fault> {
    let entries = fs::read_dir(root.join(folder)).and_then(|entries| entries.collect::<io::Result<Vec<_>>>());
    let entries = entries.map_err(|error| Fault::in_file(folder, error))?;
    let names = entries.iter().map(|entry| entry.file_name().to_string_lossy().into_owned());
    Ok(names.filter(|name| !name.starts_with('.')).collect())
}
