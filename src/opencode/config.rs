//! OpenCode's config: which files it reads, and what they say of providers. No IO.
//!
//! OpenCode 1 spells a base URL `provider.ID.options.baseURL`. OpenCode 2 reads that too, unless the same file has
//! `providers.ID`, whose URL is at `settings.baseURL`.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::launch::Line;

/// Config as text. It beats every file but an administrator's.
pub const CONTENT_VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";

/// OpenCode 1 puts this after the opening brace of each file that has no `$schema`, whenever it starts.
pub const SCHEMA_LINE: &str = "\n  \"$schema\": \"https://opencode.ai/config.json\",";

/// Whose config it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    User,
    Project,
    /// [`CONTENT_VARIABLE`].
    Variable,
    Administrator,
}

/// The folders and files in which a user keeps OpenCode's config.
pub struct Places<'a> {
    pub home: &'a Path,
    pub global: &'a Path,
    /// `$OPENCODE_CONFIG`.
    pub extra_file: Option<PathBuf>,
    /// `$OPENCODE_CONFIG_DIR`.
    pub extra_folder: Option<&'a Path>,
}

/// One parsed file, as one release line reads it.
#[derive(Clone, Copy)]
pub struct Document<'a> {
    pub json: &'a Value,
    pub line: Line,
}

/// The path to a value in a document.
pub type Pointer = Vec<String>;

impl Places<'_> {
    /// Every file that OpenCode looks for when started in `folder`, the weakest first.
    pub fn candidates(&self, line: Line, folder: Option<&Path>) -> Vec<(PathBuf, Scope)> {
        let pair = |folder: &Path, scope| ["opencode.json", "opencode.jsonc"].map(|name| (folder.join(name), scope));
        let mut parents: Vec<_> = folder.into_iter().flat_map(Path::ancestors).collect();
        parents.reverse();
        let own_folder = self.home.join(".opencode");
        let dot_folders = parents.iter().map(|parent| parent.join(".opencode")).filter(|dot| *dot != own_folder);

        let mut files = Vec::from_iter((line == Line::One).then(|| (self.global.join("config.json"), Scope::User)));
        files.extend(pair(self.global, Scope::User));
        files.extend(self.extra_file.clone().map(|file| (file, Scope::User)));
        files.extend(parents.iter().filter(|&&parent| parent != self.global).flat_map(|p| pair(p, Scope::Project)));
        // OpenCode 2 finds this one only on its way up from a project.
        files.extend(pair(&own_folder, if line == Line::One { Scope::User } else { Scope::Project }));
        files.extend(dot_folders.flat_map(|dot| pair(&dot, Scope::Project)));
        files.extend(
            self.extra_folder.filter(|&extra| extra != self.global).into_iter().flat_map(|f| pair(f, Scope::User)),
        );
        files.extend(pair(Path::new("/etc/opencode"), Scope::Administrator));
        files
    }

    /// The folders whose files OpenCode loads as plugins.
    pub fn plugin_folders(&self, folder: Option<&Path>) -> Vec<PathBuf> {
        let dot_folders = folder.into_iter().flat_map(Path::ancestors).map(|parent| parent.join(".opencode"));
        let roots = [self.global].into_iter().chain(self.extra_folder).map(Path::to_owned).chain(dot_folders);
        roots.flat_map(|root| [root.join("plugin"), root.join("plugins")]).collect()
    }
}

impl<'a> Document<'a> {
    pub fn providers(self) -> impl Iterator<Item = &'a str> {
        let newer = names(&self.json["providers"]).filter(move |_| self.line == Line::Two);
        names(&self.json["provider"]).chain(newer)
    }

    /// The provider's entry, or null.
    pub fn provider(self, id: &str) -> &'a Value {
        &self.json[if self.has_newer_form(id) { "providers" } else { "provider" }][id]
    }

    /// Where this document has a provider's base URL, or would have it.
    pub fn base_url_pointer(self, id: &str) -> Pointer {
        let [group, options] =
            if self.has_newer_form(id) { ["providers", "settings"] } else { ["provider", "options"] };
        [group, id, options, "baseURL"].map(str::to_owned).into()
    }

    pub fn model_url_pointer(self, id: &str, model: &str) -> Pointer {
        let [group, options, url] = if self.has_newer_form(id) {
            ["providers", "settings", "baseURL"]
        } else {
            ["provider", "provider", "api"]
        };
        [group, id, "models", model, options, url].map(str::to_owned).into()
    }

    /// As written, so it may hold placeholders.
    pub fn base_url(self, id: &str) -> Option<&'a str> {
        self.text_at(&self.base_url_pointer(id)).or(self.provider(id)["api"].as_str())
    }

    /// The provider's models that have a base URL of their own, with it.
    pub fn model_urls(self, id: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        let models = names(&self.provider(id)["models"]);
        models.filter_map(move |model| Some((model, self.text_at(&self.model_url_pointer(id, model))?)))
    }

    /// The names of the plugins. An entry is a name, a name with options, or an object.
    pub fn plugins(self) -> impl Iterator<Item = &'a str> {
        let entries = ["plugin", "plugins"].into_iter().filter_map(|key| self.json[key].as_array()).flatten();
        entries.filter_map(|entry| [entry, &entry[0], &entry["package"]].into_iter().find_map(Value::as_str))
    }

    fn has_newer_form(self, id: &str) -> bool {
        self.line == Line::Two && self.json["providers"].get(id).is_some()
    }

    fn text_at(self, pointer: &[String]) -> Option<&'a str> {
        pointer.iter().fold(self.json, |group, name| &group[name]).as_str()
    }
}

/// The names in a text's `{env:NAME}` or `{file:PATH}` placeholders, by `kind`.
pub fn placeholders<'a>(text: &'a str, kind: &'a str) -> impl Iterator<Item = &'a str> {
    text.split('{').filter_map(move |after| Some(after.strip_prefix(kind)?.strip_prefix(':')?.split_once('}')?.0))
}

fn names(group: &Value) -> impl Iterator<Item = &str> {
    group.as_object().into_iter().flat_map(|group| group.keys()).map(String::as_str)
}
