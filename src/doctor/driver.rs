//! The driver, and what stands between a process and the GPU.

use std::process::Command;

use crate::catalog::Catalog;
use crate::diagnose::diagnose;
use crate::error::Result;
use crate::host::probe::{self, Outcome};
use crate::host::{DriverState, Host, kernel};
use crate::process::Process;
use crate::verify::framework::hidden_gpus;
use crate::verify::{Finding, Report, loader};
use crate::version::Version;

const DRIVER_LIBRARY: &str = "libcuda.so.1";
/// A desktop's own programs take less than this each.
const NOTABLE_MIB: u64 = 500;

pub fn check(process: &Process, host: &Host, catalog: &Catalog, report: &mut Report) -> Result<()> {
    let library = loader::trace(&[DRIVER_LIBRARY.to_owned()], &process.variables)?.found.remove(DRIVER_LIBRARY);
    let library = library.and_then(|path| path.canonicalize().ok());
    let of_library =
        library.as_ref().and_then(|path| path.file_name()?.to_str()?.strip_prefix("libcuda.so.")?.parse().ok());
    let versions = of_library.filter(|it: &Version| it.major() > 1).zip(kernel::driver_version(&process.system_root()));

    // The advice for each state is that for the message which a program would print in it.
    let (message, evidence) = match (host.driver.state, versions) {
        // A forward-compatibility package is meant to be newer than the kernel's module.
        (_, Some((ours, kernel)))
            if ours != kernel && !library.is_some_and(|path| path.to_string_lossy().contains("compat")) =>
        {
            ("Driver/library version mismatch", format!("libcuda is {ours}, and the kernel's module is {kernel}"))
        }
        (DriverState::Broken, _) => host.driver.problem.as_deref().map(|it| (it, it.to_owned())).unwrap_or_default(),
        (DriverState::Missing, _) if !host.gpus.is_empty() => {
            ("Found no NVIDIA driver on your system", format!("{} is in the machine", host.gpus[0].name))
        }
        _ => {
            check_access(process, host, report);
            return Ok(());
        }
    };
    let known = diagnose(message.as_bytes(), catalog)?.findings.into_iter().find(|finding| finding.id != "unknown");
    let unknown = || Finding::new("driver-init-failed", "the driver does not answer", Vec::new()).fix("reboot");
    report.findings.push(Finding { evidence: vec![evidence], ..known.unwrap_or_else(unknown) });
    Ok(())
}

fn check_access(process: &Process, host: &Host, report: &mut Report) {
    if host.gpus.is_empty() {
        report.harmless.push(Finding::new(
            "no-gpu",
            "this machine has no NVIDIA GPU, so frameworks use the CPU",
            Vec::new(),
        ));
        return;
    }
    report.findings.extend(hidden_gpus(&process.variables, host));

    let holders = ask("--query-compute-apps=pid,used_memory").into_iter().filter_map(|row| {
        let (pid, mib) =
            row.split_once(", ").filter(|(_, mib)| mib.parse().is_ok_and(|mib: u64| mib >= NOTABLE_MIB))?;
        Some(format!("process {pid} holds {mib} MiB"))
    });
    let displays = ask("--query-gpu=display_active,name")
        .into_iter()
        .filter_map(|row| Some(row.strip_prefix("Enabled, ")?.to_owned()));
    let notes = [
        Finding::new(
            "gpu-memory-held",
            "other processes hold GPU memory, so a new one may find too little",
            holders.collect(),
        ),
        Finding::new(
            "display-watchdog",
            "a GPU drives a display, so a kernel that runs for seconds may be killed",
            displays.collect(),
        ),
    ];
    report.harmless.extend(notes.into_iter().filter(|note| !note.evidence.is_empty()));
}

fn ask(query: &str) -> Vec<String> {
    let mut command = Command::new("nvidia-smi");
    command.args([query, "--format=csv,noheader,nounits"]);
    match probe::run(command) {
        Ok(Outcome::Exited(status, output)) if status.success() => output.lines().map(str::to_owned).collect(),
        _ => Vec::new(),
    }
}
