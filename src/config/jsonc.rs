//! Files of JSON with comments, ours and OpenCode's: reading them, and changing them with their layout kept.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use jsonc_parser::errors::ParseError;
use jsonc_parser::{CollectOptions, ParseOptions, ast};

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

/// The top object with its positions. `None` for a text of only comments and space.
pub(super) fn tree(text: &str) -> Result<Option<ast::Object<'_>>, SyntaxError> {
    match jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &OPTIONS)?.value {
        None => Ok(None),
        Some(ast::Value::Object(object)) => Ok(Some(object)),
        Some(_) => Err(SyntaxError::NotAnObject),
    }
}
