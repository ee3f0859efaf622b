//! The vocabulary that every other module shares. No IO.

mod budget;
mod dialect;
mod digest;
mod finding;
mod label;
mod plan;
mod price;
mod profile;
mod record;
mod reply;
mod settings;
mod tool;
mod totals;
mod units;
mod usage;

pub use budget::*;
pub use dialect::*;
pub use digest::*;
pub use finding::*;
pub use label::*;
pub use plan::*;
pub use price::*;
pub use profile::*;
pub use record::*;
pub use reply::*;
pub use settings::*;
pub use tool::*;
pub use totals::*;
pub use units::*;
pub use usage::*;
