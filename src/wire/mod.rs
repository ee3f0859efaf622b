//! The five providers' dialects, as bytes. No IO.
