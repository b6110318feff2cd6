//! Taking environments to other machines.

pub mod bundle;
