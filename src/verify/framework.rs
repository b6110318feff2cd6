//! Runs the framework in a child process, and has `diagnose` read what it printed if it fails.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use super::{Finding, Report, Status};
use crate::catalog::Catalog;
use crate::diagnose::diagnose;
use crate::error::Result;
use crate::host::probe::{self, Outcome};
use crate::host::{DriverState, Host};
use crate::process::Variables;
use crate::ui::Ui;

const PROBE: &str = include_str!("probe.py");

pub struct Rung {
    pub id: &'static str,
    pub claim: &'static str,
    /// The last allows for a driver that must first compile the framework's kernels.
    minutes: u64,
}

pub const RUNGS: [Rung; 3] = [
    Rung { id: "import", claim: "the framework imports", minutes: 5 },
    Rung { id: "gpu", claim: "it sees the GPU", minutes: 5 },
    Rung { id: "compute", claim: "a matrix product and a convolution on the GPU match the CPU's", minutes: 45 },
];

pub struct Climber<'a> {
    pub python: &'a Path,
    pub variables: &'a Variables,
    pub host: &'a Host,
    pub catalog: &'a Catalog,
    pub ui: &'a Ui,
}

impl Climber<'_> {
    /// Takes each rung until one fails or the machine allows no more.
    pub fn climb(&self, rungs: &[Rung], report: &mut Report) -> Result<()> {
        let has_gpu = !self.host.gpus.is_empty() && self.host.driver.state == DriverState::Working;
        let mut obstacle = None;
        for rung in rungs {
            obstacle =
                obstacle.or((rung.id != "import" && !has_gpu).then_some("this machine has no working GPU and driver"));
            if let Some(why) = obstacle {
                report.step(rung.id, Status::NotRun, why);
                continue;
            }
            self.ui.say(format!("Checking that {}", rung.claim));
            // Where /proc shows no driver, as under WSL, the framework's own log would blame that.
            let hidden = hidden_gpus(self.variables, self.host).filter(|_| rung.id == "gpu");
            let findings = hidden.map_or_else(|| self.try_rung(rung), |finding| Ok(vec![finding]))?;
            if findings.is_empty() {
                report.step(rung.id, Status::Passed, rung.claim);
            } else if !has_gpu && findings.iter().all(|finding| finding.id == "driver-not-loaded") {
                report.step(rung.id, Status::NotRun, "this release cannot be imported without a driver");
            } else {
                report.step(rung.id, Status::Failed, format!("it is not so that {}", rung.claim));
                report.findings.extend(findings);
                obstacle = Some("an earlier step failed");
            }
        }
        Ok(())
    }

    fn try_rung(&self, rung: &Rung) -> Result<Vec<Finding>> {
        let mut command = Command::new(self.python);
        // From `/`, no file of the user's project can be imported in place of a package.
        command.args(["-B", "-c", PROBE, rung.id, "/gpu:0"]).current_dir("/");
        command.env_clear().envs(self.variables).env("TF_CPP_MIN_LOG_LEVEL", "0");
        let log = match probe::run_for(command, Duration::from_mins(rung.minutes)) {
            Ok(Outcome::Exited(status, _)) if status.success() => return Ok(Vec::new()),
            // The shell would have printed this.
            Ok(Outcome::Exited(status, log)) if status.signal() == Some(libc::SIGILL) => log + "\nIllegal instruction",
            Ok(Outcome::Exited(status, log)) => format!("{log}\nPython ended with {status}"),
            Ok(Outcome::Hung) => format!("Python did not finish within {} minutes", rung.minutes),
            Err(error) => format!("{} did not start: {error}", self.python.display()),
        };
        let mut findings = diagnose(log.as_bytes(), self.catalog)?.findings;
        if findings.first().is_none_or(|finding| finding.id == "unknown") {
            const LINES_SHOWN: usize = 8;
            let lines: Vec<String> = log.lines().filter(|line| !line.trim().is_empty()).map(str::to_owned).collect();
            let last = lines[lines.len().saturating_sub(LINES_SHOWN)..].to_vec();
            findings = vec![Finding::new("unknown", "the framework failed, and cudaenv does not recognise why", last)];
        }
        Ok(findings)
    }
}

/// CUDA stops reading `CUDA_VISIBLE_DEVICES` at the first entry that names no GPU.
pub fn hidden_gpus(variables: &Variables, host: &Host) -> Option<Finding> {
    let list = variables.get(std::ffi::OsStr::new("CUDA_VISIBLE_DEVICES"))?.to_string_lossy();
    let first = list.split(',').next().unwrap_or_default().trim();
    let is_uuid = first.starts_with("GPU-") || first.starts_with("MIG-");
    let finding =
        Finding::new("no-visible-device", "CUDA_VISIBLE_DEVICES hides every GPU", vec![format!("it is \"{list}\"")]);
    (!first.parse().map_or(is_uuid, |index: usize| index < host.gpus.len()))
        .then(|| finding.fix("unset CUDA_VISIBLE_DEVICES"))
}
