//! Checks of an installed environment, from its files up to a computation on the GPU.

pub mod files;
pub mod framework;
pub mod libraries;
pub mod loader;

use std::fmt;

use framework::{Climber, RUNGS};
use serde::Serialize;

use crate::activate::{ACTIVE, Activation};
use crate::error::Result;
use crate::host::Host;
use crate::install::Context;
use crate::store::Environment;

#[derive(Debug, Serialize)]
pub struct Finding {
    pub id: &'static str,
    pub cause: String,
    pub fix: Vec<String>,
    pub evidence: Vec<String>,
}

impl Finding {
    pub fn new(id: &'static str, cause: impl Into<String>, evidence: Vec<String>) -> Self {
        Self { id, cause: cause.into(), fix: Vec::new(), evidence }
    }

    #[must_use]
    pub fn fix(mut self, fix: impl Into<String>) -> Self {
        self.fix.push(fix.into());
        self
    }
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
    NotRun,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub findings: Vec<Finding>,
    pub harmless: Vec<Finding>,
    pub steps: Vec<Step>,
}

impl Report {
    pub fn step(&mut self, id: &'static str, status: Status, detail: impl Into<String>) {
        self.steps.push(Step { id, status, detail: detail.into() });
    }
}

/// The steps that follow the check of the files.
pub fn climb(context: Context<'_>, environment: &Environment, report: &mut Report) -> Result<()> {
    let Context { process, ui, catalog, .. } = context;
    // An active environment is checked as the shell has it, with whatever was changed since.
    let mut variables = process.variables.clone();
    if process.var(ACTIVE) != Some(environment.name.as_str()) {
        Activation::of(environment).apply(&mut variables);
    }
    libraries::check(environment, &variables, report)?;

    let obstacle = match &environment.receipt.blueprint.set.framework {
        None => "a toolkit alone has no framework",
        Some(framework) if framework.name != "tensorflow" => "cudaenv has no probe for this framework",
        Some(_) if !report.findings.is_empty() => "an earlier step failed",
        Some(_) => {
            let (python, host) =
                (environment.path.join(Environment::PYTHON).join("bin/python"), Host::detect(process, ui));
            return Climber { python: &python, variables: &variables, host: &host, catalog, ui }.climb(&RUNGS, report);
        }
    };
    RUNGS.iter().for_each(|rung| report.step(rung.id, Status::NotRun, obstacle));
    Ok(())
}
