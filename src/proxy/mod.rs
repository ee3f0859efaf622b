//! The network edge: listener, routes, upstream client and timers.
