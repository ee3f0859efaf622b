//! One conversation's state. No IO.
