//! Settings files on disk: which ones a folder holds, and noticing that one has changed.

use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use jiff::{SignedDuration, Timestamp};

use super::last_good::LastGood;
use super::layer::Layer;
use super::{Problem, Severity, jsonc};

const OWN_NAME: &str = "spank-n-save.json";
const COMMENTED_NAME: &str = "spank-n-save.jsonc";
const LEGACY_NAME: &str = "token-guard.json";

/// A folder's layers, the weakest first. Of each list, the first file that exists is read. Both of our own names are,
/// since one that hid the other would hide its upstreams too.
const LAYER_NAMES: [&[&str]; 3] =
    [&["better-compact.jsonc", "better-compact.json"], &[OWN_NAME, LEGACY_NAME], &[COMMENTED_NAME]];

/// File times are coarse, so a second write this soon after the first may leave the same stamp. They move by clock
/// ticks, or on a file system that keeps no fractions, by up to two seconds.
const CLOCK_TICK: SignedDuration = SignedDuration::from_millis(50);
const COARSEST_FILE_TIME: SignedDuration = SignedDuration::from_secs(2);

/// One layer's place on disk, and what it last held.
#[derive(Debug)]
pub struct Slot {
    candidates: Vec<PathBuf>,
    /// The user named this file, so its absence is a problem.
    required: bool,
    /// `None` while the file must be read again whatever its stamp.
    stamp: Option<Stamp>,
    pub layer: Option<Layer>,
}

/// Changes when a file does.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Stamp {
    bytes: u64,
    modified: Option<SystemTime>,
    /// The inode and its change time, which a copy that keeps the modification time cannot keep.
    #[cfg(unix)]
    identity: (u64, i64, i64),
}

impl Stamp {
    fn of(metadata: &Metadata) -> Self {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;
        Self {
            bytes: metadata.len(),
            modified: metadata.modified().ok(),
            #[cfg(unix)]
            identity: (metadata.ino(), metadata.ctime(), metadata.ctime_nsec()),
        }
    }

    fn is_settled(&self, now: Timestamp) -> bool {
        let modified = self.modified.and_then(|time| Timestamp::try_from(time).ok());
        let grain = |time: Timestamp| if time.subsec_nanosecond() == 0 { COARSEST_FILE_TIME } else { CLOCK_TICK };
        modified.is_some_and(|modified| now.duration_since(modified).abs() > grain(modified))
    }
}

impl Slot {
    pub fn all_in(folder: &Path) -> [Self; 3] {
        LAYER_NAMES.map(|names| Self::optional(names.iter().map(|name| folder.join(name)).collect()))
    }

    pub fn optional(candidates: Vec<PathBuf>) -> Self {
        Self { candidates, required: false, stamp: None, layer: None }
    }

    pub fn named(file: PathBuf) -> Self {
        Self { required: true, ..Self::optional(vec![file]) }
    }

    /// Looks at the disk, and says whether the layer has changed.
    fn refresh(&mut self, last_good: Option<&LastGood>, now: Timestamp) -> bool {
        let found = self.candidates.iter().find_map(|path| match fs::metadata(path) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => None,
            metadata => Some((path, metadata.ok().as_ref().map(Stamp::of))),
        });
        let (path, stamp) = match (found, self.candidates.first()) {
            (Some(found), _) => found,
            (None, Some(path)) if self.required => (path, None),
            (None, _) => {
                self.stamp = None;
                return self.layer.take().is_some();
            }
        };
        let before = self.layer.as_ref().filter(|layer| layer.file == *path);
        if before.is_some() && stamp.is_some() && stamp == self.stamp {
            return false;
        }
        let layer = match (before, last_good) {
            (Some(before), _) => read(before),
            (None, Some(last_good)) if stamp.is_some() => read(&last_good.load(path)),
            (None, _) => read(&Layer::empty(path)),
        };
        self.stamp = stamp.filter(|stamp| stamp.is_settled(now));
        let changed = self.layer.as_ref() != Some(&layer);
        self.layer = Some(layer);
        changed
    }
}

/// The strongest file of ours in this folder, or the one to create.
pub fn own_file_in(folder: &Path) -> PathBuf {
    [COMMENTED_NAME, OWN_NAME, LEGACY_NAME]
        .map(|name| folder.join(name))
        .into_iter()
        .find(|path| path.exists())
        .unwrap_or_else(|| folder.join(OWN_NAME))
}

/// Says whether any layer has changed.
pub fn refresh_all(slots: &mut [Slot], last_good: Option<&LastGood>, now: Timestamp) -> bool {
    slots.iter_mut().fold(false, |changed, slot| slot.refresh(last_good, now) | changed)
}

fn read(before: &Layer) -> Layer {
    let mut layer = match jsonc::read(&before.file) {
        Ok(text) => before.reread(&text),
        Err(error) => before.unread(&error),
    };
    if layer.file.ends_with(LEGACY_NAME) {
        let message = format!("this name is from an older release of SpankNSave; rename the file to {OWN_NAME}");
        layer.problems.push(Problem { severity: Severity::Advice, file: layer.file.clone(), line: None, message });
    }
    layer
}
