//! The editor of settings files: a change leaves a file that parses, and that differs in that value alone.
//!
//! An input is a key with dots, a line break, and a file.

#![no_main]

use serde_json::json;
use spanknsave::config::jsonc::{Editor, parse};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let Some((key, file)) = input.split_once('\n') else { return };
    let path = Vec::from_iter(key.splitn(4, '.'));
    let (Ok(editor), Ok(mut expected)) = (Editor::new(file), parse(file)) else { return };
    let reread = || parse(&editor.text()).unwrap_or_else(|error| panic!("{error} in {:?}", editor.text()));
    assert_eq!(reread(), expected);

    let value = json!([key, 1.5, {"a": null}]);
    if editor.set_at(&path, &value, key.len() % 4).is_err() {
        return;
    }
    *path.iter().fold(&mut expected, |group, name| &mut group[*name]) = value.clone();
    assert_eq!(reread(), expected);
    assert_eq!(editor.get(&path), Some(value));

    editor.remove(&path, 0);
    let (mut left, top) = (reread(), path[0]);
    assert!(left[top].is_null() || path.len() > 1, "it is still set in {:?}", editor.text());
    (left[top], expected[top]) = (json!(0), json!(0));
    assert_eq!(left, expected);
});
