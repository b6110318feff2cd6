//! The inside of the `cudaenv` command. This library serves the binary and `cargo xtask`, and has
//! no stable API. `docs/architecture.md` is the map.

pub mod catalog;
pub mod error;
pub mod fetch;
pub mod host;
pub mod parallel;
pub mod process;
pub mod resolve;
pub mod store;
pub mod text;
pub mod ui;
pub mod version;
