//! All that is particular to OpenCode 1 and 2.

pub mod ask;
pub mod catalogue;
pub mod commands;
pub mod config;
pub mod history;
pub mod inventory;
pub mod launch;
pub mod loopback;
pub mod prompt;
pub mod state;
pub mod vocabulary;
