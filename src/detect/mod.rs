//! Turns what the ledger holds of a session into ranked findings. No IO.
