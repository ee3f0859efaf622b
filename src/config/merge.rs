//! Layers to settings, remembering where each value came from. No IO.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::document::{Document, ModelSettings};
use super::layer::{Entry, Layer, MOST_PROBLEMS};
use super::project::{self, Right};
use super::{Key, Problem, Severity};
use crate::model::{Budgets, Mode, Settings};

/// The settings that apply in one place, with their story.
#[derive(Debug)]
pub struct Resolved {
    pub settings: Arc<Settings>,
    /// The files that were read, the weakest first.
    pub files: Vec<PathBuf>,
    pub problems: Vec<Problem>,
    pub(super) models: BTreeMap<String, ModelSettings>,
    /// See [`Layer::doubts`]. A project's mistakes are not among them, since it cannot set an upstream.
    doubts: Vec<Key>,
    /// Only what some layer sets.
    values: Values,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "layer", rename_all = "camelCase")]
pub enum Origin {
    Default,
    User { file: PathBuf, line: usize },
    Project { file: PathBuf, line: usize },
    Flag,
}

type Values = BTreeMap<Key, (Value, Origin)>;

impl Resolved {
    /// What a file of the user's with this text would give, alone.
    pub fn of_text(text: &str) -> Self {
        Self::of_user(&[&Layer::default().reread(text)], None, Path::new("~"))
    }

    /// Whether a mistake in the user's files may hide this provider's upstream.
    pub fn doubts_upstream_of(&self, provider: &str) -> bool {
        self.doubts.iter().any(|group| Key::upstream_of(provider).is_within(group))
    }

    /// Every setting with the value that applies.
    pub fn values(&self) -> BTreeMap<Key, (Value, Origin)> {
        let mut values = Values::new();
        add_defaults(&mut values, &Key::default(), json!(Document::default()));
        values.extend(self.values.clone());
        values
    }

    pub(super) fn of_user(layers: &[&Layer], flag: Option<Mode>, home: &Path) -> Self {
        let mut merge = Merge::default();
        for layer in layers {
            merge.note(layer);
            for (key, entry) in &layer.entries {
                let origin = Origin::User { file: layer.file.clone(), line: entry.line };
                let below_home = entry.value.as_str().and_then(|text| text.strip_prefix("~/"));
                let value = match below_home {
                    Some(path) if key.is("reportDirectory") => home.join(path).to_string_lossy().into(),
                    _ => entry.value.clone(),
                };
                merge.values.insert(key.clone(), (value, origin));
            }
        }
        merge.values.extend(flag.map(|mode| (Key::of(["mode"]), (json!(mode), Origin::Flag))));
        merge.advise_on_mode(layers);
        // Each value was checked alone, and none of the user's is combined with another.
        let document = merge.document().unwrap_or_default();
        let user_enforces = document.mode == Mode::Enforce;
        let budgets = Budgets { user: document.budgets.budget(), user_enforces, ..Budgets::default() };
        let doubts = layers.iter().flat_map(|layer| &layer.doubts).cloned().collect();
        Self { doubts, ..merge.finish(document, budgets) }
    }

    /// Doubts each upstream of `moved` that these settings lack.
    pub(super) fn expecting(mut self, moved: &Layer) -> Self {
        let is_set = |key: &Key| self.values.get(key).is_some_and(|(value, _)| value.is_string());
        for (key, Entry { value, .. }) in moved.entries.iter().filter(|(key, _)| !is_set(key)) {
            let message = format!(
                "`{key}` is gone from your settings, so that provider's requests are refused; `setup` had set it to \
                 {value}. Set it again, or for the usual host run `spanknsave config unset {key}`"
            );
            self.problems.push(Problem { severity: Severity::Value, file: moved.file.clone(), line: None, message });
            self.doubts.push(key.clone());
        }
        self
    }

    /// These settings of the user's under a project's layers. `reports` is the project's `reportDirectory` if that
    /// lies inside it.
    pub(super) fn in_project(&self, layers: &[&Layer], reports: Option<&Path>) -> Self {
        let mut merge = Merge::after(self);
        let mut own_budgets = json!({});
        for layer in layers {
            merge.note(layer);
            for (key, entry) in &layer.entries {
                let origin = Origin::Project { file: layer.file.clone(), line: entry.line };
                if project::right(key) == Some(Right::Budget) {
                    key.put(&mut own_budgets, entry.value.clone());
                }
                match merge.project_value(key, &entry.value, reports) {
                    Ok(value) => merge.values.extend(value.map(|value| (key.clone(), (value, origin)))),
                    Err(cause) => merge.complain(&origin, format!("`{key}` is ignored: {cause}")),
                }
            }
        }
        merge.advise_on_mode(layers);
        let project = Document::deserialize(own_budgets).unwrap_or_default().budgets.budget();
        match merge.document() {
            Ok(document) => merge.finish(document, Budgets { project, ..self.settings.budgets }),
            // The project's patterns and the user's are together too many to compile.
            Err(error) => {
                let mut merge = Merge::after(self);
                layers.iter().for_each(|layer| merge.note(&Layer::empty(&layer.file).broken(None, &error)));
                let document = merge.document().unwrap_or_default();
                merge.finish(document, self.settings.budgets)
            }
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default => f.write_str("default"),
            Self::User { file, line } => write!(f, "user: {}:{line}", file.display()),
            Self::Project { file, line } => write!(f, "project: {}:{line}", file.display()),
            Self::Flag => f.write_str("flag"),
        }
    }
}

#[derive(Default)]
struct Merge {
    values: Values,
    files: Vec<PathBuf>,
    problems: Vec<Problem>,
}

impl Merge {
    fn after(user: &Resolved) -> Self {
        Self { values: user.values.clone(), files: user.files.clone(), problems: user.problems.clone() }
    }

    fn note(&mut self, layer: &Layer) {
        self.files.push(layer.file.clone());
        self.problems.extend(layer.problems.iter().cloned());
    }

    /// `None` when the value that stands is the one that binds.
    fn project_value(&self, key: &Key, value: &Value, reports: Option<&Path>) -> Result<Option<Value>, &'static str> {
        let (standing, origin) = self.values.get(key).map_or((&Value::Null, None), |(value, by)| (value, Some(by)));
        let binds = match project::right(key) {
            _ if origin == Some(&Origin::Flag) => false,
            Some(Right::Replace) => true,
            Some(Right::SwitchOff) => project::allows_less(value, standing),
            Some(Right::Budget) => value.as_f64().is_some_and(|own| standing.as_f64().is_none_or(|user| own < user)),
            Some(Right::Add) => {
                let mut all = standing.as_array().cloned().unwrap_or_default();
                let added: Vec<_> = value.as_array().into_iter().flatten().filter(|new| !all.contains(new)).collect();
                all.extend(added.into_iter().cloned());
                return Ok(Some(all.into()));
            }
            Some(Right::Inside) if value.is_null() => false,
            Some(Right::Inside) => {
                let folder = reports.ok_or("it leads out of the project; choose a folder inside")?;
                return Ok(Some(folder.to_string_lossy().into()));
            }
            // SpankNSave's example file spells out every default, and many projects hold a copy.
            None if *value == self.effective(key) => false,
            None => return Err("a project may not set it; if you want it, set it with `spanknsave config set`"),
        };
        Ok(binds.then(|| value.clone()))
    }

    fn effective(&self, key: &Key) -> Value {
        let default = || key.schema().map(|schema| schema["default"].clone()).unwrap_or_default();
        self.values.get(key).map_or_else(default, |(value, _)| value.clone())
    }

    /// Better Compact prunes from the moment it is installed, so its users expect that of us.
    fn advise_on_mode(&mut self, layers: &[&Layer]) {
        let unset = !self.values.contains_key(&Key::of(["mode"]));
        if let Some(layer) = layers.iter().find(|layer| unset && layer.is_better_compact()) {
            let message = "nothing is pruned until you run `spanknsave config set mode enforce`".to_owned();
            self.problems.push(Problem { severity: Severity::Advice, file: layer.file.clone(), line: None, message });
        }
    }

    fn complain(&mut self, origin: &Origin, message: String) {
        if let Origin::User { file, line } | Origin::Project { file, line } = origin
            && self.problems.iter().filter(|problem| problem.file == *file).count() < MOST_PROBLEMS
        {
            self.problems.push(Problem { severity: Severity::Value, file: file.clone(), line: Some(*line), message });
        }
    }

    fn document(&self) -> serde_json::Result<Document> {
        let mut document = json!({});
        self.values.iter().for_each(|(key, (value, _))| key.put(&mut document, value.clone()));
        Document::deserialize(document)
    }

    fn finish(mut self, mut document: Document, budgets: Budgets) -> Resolved {
        let ratios = &mut document.thresholds;
        if ratios.critical_context_ratio < ratios.warning_context_ratio {
            ratios.critical_context_ratio = ratios.warning_context_ratio;
            let key = Key::of(["criticalContextRatio"]);
            self.correct(key, ratios.critical_context_ratio.into(), "may not be below `warningContextRatio`");
        }
        let ladder = &mut document.compaction.custom;
        if ladder.target_percent >= ladder.trigger_percent {
            // A target just below the trigger would break the cache at every step.
            ladder.target_percent = ladder.trigger_percent / 2;
            let key = Key::of(["compaction", "custom", "targetPercent"]);
            self.correct(key, ladder.target_percent.into(), "must be below `triggerPercent`");
        }
        let settings = Arc::new(document.settings(budgets));
        let Self { values, files, problems } = self;
        Resolved { settings, files, problems, models: document.models, doubts: Vec::new(), values }
    }

    /// Records a value that another one has forced.
    fn correct(&mut self, key: Key, value: Value, rule: &str) {
        let origin = self.values.remove(&key).map_or(Origin::Default, |(_, origin)| origin);
        self.complain(&origin, format!("`{key}` {rule}, so {value} applies"));
        self.values.insert(key, (value, origin));
    }
}

fn add_defaults(values: &mut Values, key: &Key, value: Value) {
    match value {
        Value::Object(group) => {
            group.into_iter().for_each(|(name, value)| add_defaults(values, &key.child(&name), value))
        }
        value => drop(values.insert(key.clone(), (value, Origin::Default))),
    }
}
