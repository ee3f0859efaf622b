//! Files of JSON with comments, ours and OpenCode's: reading them, and changing them with their layout kept.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use jsonc_parser::cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode};
use jsonc_parser::errors::ParseError;
use jsonc_parser::{CollectOptions, ParseOptions, ast};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

pub const LARGEST_FILE: u64 = 1024 * 1024;

/// Comments and trailing commas, and none of the parser's other liberties.
const OPTIONS: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

#[derive(Debug, thiserror::Error)]
pub enum SyntaxError {
    #[error(transparent)]
    Json(#[from] ParseError),
    #[error("expected an object in braces")]
    NotAnObject,
    #[error("`{0}` should be an object in braces")]
    NotAGroup(String),
}

/// A text to change value by value. Comments, order and layout stay.
pub struct Editor {
    root: CstRootNode,
    top: CstObject,
}

impl Editor {
    pub fn new(text: &str) -> Result<Self, SyntaxError> {
        tree(text)?;
        let root = CstRootNode::parse(text, &OPTIONS)?;
        Ok(Self { top: root.object_value_or_set(), root })
    }

    pub fn get(&self, path: &[impl AsRef<str>]) -> Option<Value> {
        self.property(path)?.value()?.to_serde_value()
    }

    /// Creates the objects on the way.
    pub fn set(&self, path: &[impl AsRef<str>], value: &Value) -> Result<(), SyntaxError> {
        self.set_at(path, value, usize::MAX)
    }

    /// Like [`Editor::set`], but whatever is new comes after at most `place` of its neighbours.
    pub fn set_at(&self, path: &[impl AsRef<str>], value: &Value, place: usize) -> Result<(), SyntaxError> {
        let add = |group: &CstObject, name: &str, value| group.insert(place.min(group.properties().len()), name, value);
        let Some((name, groups)) = path.split_last() else { return Err(SyntaxError::NotAnObject) };
        let mut group = self.top.clone();
        for name in groups.iter().map(AsRef::as_ref) {
            let property = last(&group, name).unwrap_or_else(|| add(&group, name, input(&json!({}))));
            group = property.object_value().ok_or_else(|| SyntaxError::NotAGroup(name.to_owned()))?;
        }
        match last(&group, name.as_ref()) {
            Some(property) => property.set_value(input(value)),
            None => drop(add(&group, name.as_ref(), input(value))),
        }
        Ok(())
    }

    /// Also removes the objects on the way that then hold neither a value nor a comment, but for the first `kept`.
    pub fn remove(&self, path: &[impl AsRef<str>], kept: usize) {
        let is_bare = |group: CstObject| group.to_string().split_whitespace().collect::<String>() == "{}";
        for depth in (kept + 1..=path.len()).rev() {
            match self.property(&path[..depth]) {
                Some(last) if depth == path.len() || last.object_value().is_some_and(is_bare) => {
                    // An earlier one of the same name would come into force.
                    while let Some(property) = self.property(&path[..depth]) {
                        property.remove();
                    }
                }
                _ => break,
            }
        }
    }

    pub fn text(&self) -> String {
        self.root.to_string()
    }

    fn property(&self, path: &[impl AsRef<str>]) -> Option<CstObjectProp> {
        let (name, groups) = path.split_last()?;
        let group = groups.iter().try_fold(self.top.clone(), |group, name| last(&group, name.as_ref())?.object_value());
        last(&group?, name.as_ref())
    }
}

/// The top object. A text of only comments and space gives an empty one.
pub fn parse(text: &str) -> Result<Value, SyntaxError> {
    Ok(tree(text)?.map_or_else(|| json!({}), |top| ast::Value::Object(top).into()))
}

/// Refuses what could block or exhaust us: a pipe, a device, or a file past [`LARGEST_FILE`].
pub fn read(path: &Path) -> io::Result<String> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if metadata.len() > LARGEST_FILE {
        return Err(io::Error::other(format!("it is larger than {} KiB", LARGEST_FILE / 1024)));
    }
    io::read_to_string(File::open(path)?.take(metadata.len()))
}

/// Like [`read`], with `None` for a file that does not exist.
pub fn read_if_present(path: &Path) -> io::Result<Option<String>> {
    match read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        text => text.map(Some),
    }
}

/// Replaces a file of the user's in one step. A link to it stays a link, and it keeps its permissions.
pub fn write(path: &Path, text: &str) -> io::Result<()> {
    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let folder = target.parent().unwrap_or(Path::new("."));
    let mut folders = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
    folders.recursive(true).create(folder)?;
    let mut file = NamedTempFile::new_in(folder)?;
    if let Ok(before) = fs::metadata(&target) {
        if before.permissions().readonly() {
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is read-only"));
        }
        file.as_file().set_permissions(before.permissions())?;
    }
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(target)?;
    Ok(())
}

/// The top object with its positions. `None` for a text of only comments and space.
pub(super) fn tree(text: &str) -> Result<Option<ast::Object<'_>>, SyntaxError> {
    match jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &OPTIONS)?.value {
        None => Ok(None),
        Some(ast::Value::Object(object)) => Ok(Some(object)),
        Some(_) => Err(SyntaxError::NotAnObject),
    }
}

/// Of two properties with one name, the last is the one that counts.
fn last(group: &CstObject, name: &str) -> Option<CstObjectProp> {
    group.properties().into_iter().rfind(|property| property.decoded_name().as_deref() == Some(name))
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(group) => CstInputValue::Object(group.iter().map(|(name, v)| (name.clone(), input(v))).collect()),
    }
}
