//! Tests of the real binary, with real shells, real archives and loopback servers.
//!
//! No test reaches the network. What they install is a small stand-in set, `demo-1.0`; the real
//! tf-2.0 is installed by `tests/real/tf-2.0.sh`.

mod archives;
mod bundle;
mod bzip2;
mod concurrency;
mod crashes;
mod detect;
mod downloads;
mod install;
mod manifests;
mod properties;
mod requirements;
mod resolve;
mod settings;
mod shells;
mod support;
mod verify;
