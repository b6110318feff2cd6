//! Checks of an installed environment.

pub mod files;

use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Finding {
    pub id: &'static str,
    pub cause: String,
    pub fix: Vec<String>,
    pub evidence: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Step {
    pub id: &'static str,
    pub status: Status,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Passed,
    Failed,
}

#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub findings: Vec<Finding>,
    pub harmless: Vec<Finding>,
    pub steps: Vec<Step>,
}
