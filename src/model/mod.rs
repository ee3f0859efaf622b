//! The vocabulary that every other module shares. No IO.

mod budget;
mod cut_record;
mod dialect;
mod digest;
mod finding;
mod label;
mod plan;
mod price;
mod profile;
mod prompt;
mod record;
mod reply;
mod saving;
mod settings;
mod tool;
mod totals;
mod units;
mod usage;

pub use budget::*;
pub use cut_record::*;
pub use dialect::*;
pub use digest::*;
pub use finding::*;
pub use label::*;
pub use plan::*;
pub use price::*;
pub use profile::*;
pub use prompt::*;
pub use record::*;
pub use reply::*;
pub use saving::*;
pub use settings::*;
pub use tool::*;
pub use totals::*;
pub use units::*;
pub use usage::*;

/// Each is shown by the name that it has in JSON.
macro_rules! display_as_in_json {
    ($($name:ty),*) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    )*};
}

display_as_in_json!(Code, Level, Mode, Preset, Severity);
