//! The network edge: listener, routes, upstream client and timers.
//!
//! A request passes `server` (connections), `front` (checks and our own pages), `intake` (its body), `route` (where it
//! goes), `exchange` (what is sent and recorded) and `upstream`. Its response comes back through `metering`.

mod announce;
mod body;
mod budget;
mod commands;
mod conversation;
mod dashboard;
mod exchange;
mod front;
mod intake;
pub mod metering;
mod refusal;
mod reports;
mod route;
mod server;
mod services;
mod sessions;
mod stall;
pub mod upstream;

pub use route::{Login, UpstreamOverrides, built_in_providers, usual_upstreams};
pub use server::{DEFAULT_ADDRESS, ListenError, Listener, Server, runtime};
pub use upstream::Network;

type BoxError = Box<dyn std::error::Error + Send + Sync>;
