//! What an environment records about itself. These formats must open in every later release.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::FileRecord;
use crate::catalog::{Artifact, Platform, Sha256};
use crate::resolve::Set;

/// Everything needed to build an environment, with no help from the catalog.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Blueprint {
    pub platform: Platform,
    pub set: Set,
    /// The packages that the user asked to add.
    pub with: Vec<String>,
    pub toolkit: Vec<Artifact>,
    /// A further name for the toolkit's CUPTI: the one that the framework loads.
    pub cupti: Option<String>,
    pub xla_flags: Vec<String>,
    pub python: Option<PythonPart>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PythonPart {
    /// The interpreter, its libraries, and pip with the tools that build wheels.
    pub base: Vec<Artifact>,
    /// The framework and what it needs. Empty until solved, if no lock covers the request.
    pub wheels: Vec<Artifact>,
    /// The framework's name on PyPI.
    pub package: String,
    pub caps: Vec<String>,
}

impl Blueprint {
    pub fn artifacts(&self) -> impl Iterator<Item = &Artifact> {
        let python = self.python.iter().flat_map(|python| python.base.iter().chain(&python.wheels));
        self.toolkit.iter().chain(python)
    }

    pub fn needs_solving(&self) -> bool {
        self.python.as_ref().is_some_and(|python| python.wheels.is_empty())
    }

    /// Whether both answer the same request.
    pub fn is_like(&self, other: &Self) -> bool {
        self.platform == other.platform && self.set.is_like(&other.set) && self.with == other.with
    }

    pub fn describe(&self) -> String {
        match self.with.len() {
            0 => self.set.to_string(),
            1..=4 => format!("{}, with {}", self.set, self.with.join(" ")),
            many => format!("{}, with {many} added packages", self.set),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Receipt {
    pub blueprint: Blueprint,
    /// The store's packages that it was made from, which `gc` keeps.
    pub packages: Vec<Sha256>,
    pub disk_bytes: u64,
    /// The part of `disk_bytes` that is not hard-linked to a package.
    pub own_bytes: u64,
}

/// An environment's files as installed, under the package that each came from.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Inventory {
    pub packages: BTreeMap<String, Vec<FileRecord>>,
}

impl Inventory {
    pub fn add(&mut self, package: &str, record: FileRecord) {
        match self.packages.get_mut(package) {
            Some(files) => files.push(record),
            None => _ = self.packages.insert(package.to_owned(), vec![record]),
        }
    }
}
