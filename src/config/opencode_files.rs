//! OpenCode's config as it is on disk and in the environment.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::Value;

use super::{Folders, jsonc};
use crate::opencode::config::{CONTENT_VARIABLE, Document, Places, SCHEMA_LINE, Scope};
use crate::opencode::launch::Line;

pub struct Configs {
    pub line: Line,
    /// The files in OpenCode's plugin folders.
    pub plugin_files: BTreeSet<PathBuf>,
    /// The weakest first.
    pub files: Vec<ConfigFile>,
    /// Each names a file and what is wrong with it.
    pub unreadable: Vec<String>,
}

pub struct ConfigFile {
    /// For [`Scope::Variable`], the variable's name.
    pub path: PathBuf,
    pub scope: Scope,
    pub text: String,
    pub json: Value,
    line: Line,
}

impl Configs {
    /// What applies in `folder`. Without one, only what applies everywhere.
    pub fn read(folders: &Folders, line: Line, folder: Option<&Path>) -> Self {
        let places = Places {
            home: &folders.home,
            global: &folders.opencode_config,
            extra_file: env::var_os("OPENCODE_CONFIG").and_then(|file| std::path::absolute(file).ok()),
            extra_folder: folders.opencode_extra_config.as_deref(),
        };
        let mut candidates = places.candidates(line, folder);
        candidates.retain(|(_, scope)| folder.is_some() || *scope != Scope::Project);
        let plugin_folders = places.plugin_folders(folder);
        let plugins = plugin_folders.iter().filter_map(|folder| fs::read_dir(folder).ok()).flatten().flatten();
        let plugin_files = plugins.map(|entry| entry.path()).collect();
        let mut configs = Self { line, plugin_files, files: Vec::new(), unreadable: Vec::new() };
        for (path, scope) in candidates.into_iter().filter(|(path, _)| path.is_file()) {
            configs.add(jsonc::read(&path).map_err(Into::into), path, scope);
        }
        if let Some(content) = env::var(CONTENT_VARIABLE).ok().filter(|_| folder.is_some()) {
            configs.add(Ok(content), CONTENT_VARIABLE.into(), Scope::Variable);
        }
        configs
    }

    /// The strongest file that gives the provider a base URL.
    pub fn stating(&self, provider: &str) -> Option<&ConfigFile> {
        self.files.iter().rfind(|file| file.document().base_url(provider).is_some())
    }

    /// The provider's models that some file gives a base URL of their own, with it.
    pub fn model_urls<'a>(&'a self, provider: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.files.iter().flat_map(move |file| file.document().model_urls(provider))
    }

    pub fn mentions(&self, provider: &str) -> bool {
        self.files.iter().any(|file| !file.document().provider(provider).is_null())
    }

    /// Takes out the `$schema` line that OpenCode 1 has added since the files were read, because we started it.
    pub fn revert_opencode_s_edits(&self) {
        for file in self.files.iter().filter(|file| file.scope != Scope::Variable && file.json.get("$schema").is_none())
        {
            let opening =
                |text: &str| text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}').to_owned();
            let edited =
                |now: String| now != file.text && opening(&now.replacen(SCHEMA_LINE, "", 1)) == opening(&file.text);
            if jsonc::read(&file.path).is_ok_and(edited) {
                // The line is harmless, and OpenCode adds it again at its next start.
                let _ = jsonc::write(&file.path, &file.text);
            }
        }
    }

    fn add(&mut self, text: anyhow::Result<String>, path: PathBuf, scope: Scope) {
        match text.and_then(|text| Ok((jsonc::parse(&text)?, text))) {
            Ok((json, text)) => self.files.push(ConfigFile { path, scope, text, json, line: self.line }),
            Err(error) => self.unreadable.push(format!("{}: {error}", path.display())),
        }
    }
}

impl ConfigFile {
    pub fn document(&self) -> Document<'_> {
        Document { json: &self.json, line: self.line }
    }
}
