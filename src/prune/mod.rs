//! Chooses the edits to a request. No IO.
