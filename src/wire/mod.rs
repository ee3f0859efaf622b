//! The five providers' dialects, as bytes. No IO.

mod encoding;
mod error_body;
mod json;
mod path;
pub mod request;
pub mod response;

pub use encoding::Packing;
pub use error_body::error_body;
pub use path::Endpoint;
