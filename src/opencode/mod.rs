//! All that is particular to OpenCode 1 and 2.

pub mod catalogue;
pub mod history;
pub mod prompt;
pub mod vocabulary;
