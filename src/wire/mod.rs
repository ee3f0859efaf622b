//! The five providers' dialects, as bytes. No IO.

mod encoding;
mod error_body;
mod object;
mod path;
pub mod response;
mod string;

pub use encoding::Packing;
pub use error_body::error_body;
pub use object::model_in;
pub use path::Endpoint;
pub mod request;
