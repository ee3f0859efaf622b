//! A scratch home folder, and commands that run in it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::Arc;

use serde_json::Value;
use spanknsave::config::Folders;
use spanknsave::model::RequestRecord;
use spanknsave::store::Store;
use tempfile::TempDir;

use super::chat::Chat;

/// The folder is removed with the last clone.
#[derive(Clone)]
pub struct Home(Arc<TempDir>);

impl Default for Home {
    fn default() -> Self {
        Self(Arc::new(TempDir::new().unwrap()))
    }
}

impl Home {
    /// A home with these global settings.
    pub fn with(settings: &Value) -> Self {
        let home = Self::default();
        home.set(settings);
        home
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Replaces the global settings.
    pub fn set(&self, settings: &Value) {
        self.write(".config/opencode/spank-n-save.json", settings.to_string());
    }

    /// Writes a file below the home, with its folders, and gives its full path.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Makes a shell script that [`Home::command_with_scripts`] finds as a program.
    pub fn script(&self, name: &str, body: &str) {
        let source = self.write(&format!("bin/{name}.sh"), format!("#!/bin/sh\n{body}\n"));
        // A file that we write could still be open in another test's fork, and then could not be run.
        assert!(Command::new("install").arg(&source).arg(source.with_extension("")).status().unwrap().success());
    }

    pub fn command_with_scripts(&self, args: &[&str]) -> Command {
        let mut command = self.command(args);
        command.env("PATH", format!("{}/bin:/usr/bin:/bin", self.path().display()));
        command
    }

    /// Creates a folder below the home, and gives its real path.
    pub fn folder(&self, path: &str) -> PathBuf {
        fs::create_dir_all(self.path().join(path)).unwrap();
        self.path().join(path).canonicalize().unwrap()
    }

    pub fn folders(&self) -> Folders {
        Folders::under(self.path())
    }

    pub fn store(&self) -> Store {
        Store::open(&self.folders())
    }

    /// Every file below the home.
    pub fn files(&self) -> Vec<PathBuf> {
        let (mut files, mut folders) = (Vec::new(), vec![self.path().to_owned()]);
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
                if entry.file_type().unwrap().is_dir() { &mut folders } else { &mut files }.push(entry.path());
            }
        }
        files
    }

    /// What the ledger holds, in the order in which the requests were sent.
    pub fn records(&self) -> Vec<RequestRecord> {
        let store = self.store();
        let of_session =
            |id: String| store.records(&id).unwrap().into_iter().filter(move |record| record.session == id);
        let mut records = Vec::from_iter(store.sessions().unwrap().into_iter().flat_map(|entry| of_session(entry.id)));
        records.sort_by_key(|record| record.at);
        records
    }

    /// The real binary, started in the home with no variable but `HOME`.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_spanknsave"));
        command.args(args).env_clear().env("HOME", self.path()).current_dir(self.path()).stdin(Stdio::null());
        command
    }

    pub fn run(&self, args: &[&str]) -> Output {
        self.command(args).output().unwrap()
    }

    /// What a command prints. It must succeed.
    pub fn stdout(&self, args: &[&str]) -> String {
        let output = self.run(args);
        assert!(output.status.success(), "{args:?} failed: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// What a command prints on stderr. It must fail.
    pub fn failure(&self, args: &[&str]) -> String {
        let output = self.run(args);
        assert!(!output.status.success(), "{args:?} succeeded: {}", String::from_utf8_lossy(&output.stdout));
        String::from_utf8(output.stderr).unwrap()
    }

    pub fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.stdout(args)).unwrap()
    }
}

impl Chat {
    /// Enters the story in the home's ledger.
    pub fn save(self, home: &Home) -> Self {
        let store = home.store();
        self.records.iter().for_each(|record| store.record(record.clone()));
        store.flush();
        self
    }
}
