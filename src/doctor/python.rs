//! The TensorFlow in the Python on the PATH, against this machine and its libraries.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::catalog::{Catalog, project_name};
use crate::error::Result;
use crate::host::Host;
use crate::host::probe::{self, Outcome};
use crate::process::Process;
use crate::resolve::{self, Spec};
use crate::ui::Ui;
use crate::verify::framework::{Climber, RUNGS};
use crate::verify::{Finding, Report, Status, loader};
use crate::version::{Range, Version};

/// Returns the package and version that it found.
pub fn check(
    process: &Process,
    host: &Host,
    catalog: &Catalog,
    ui: &Ui,
    report: &mut Report,
) -> Result<Option<String>> {
    let in_folder =
        |folder: &PathBuf| ["python", "python3"].map(|name| folder.join(name)).into_iter().find(|it| it.is_file());
    let Some(python) = process.paths("PATH").iter().find_map(in_folder) else { return Ok(None) };
    let Some((package, version, site)) = installed(&python, catalog) else { return Ok(None) };
    let (found, framework) = (format!("{package} {version}"), catalog.framework(&package));
    let spec = Spec { framework, range: Range::starting_with(version.series()) };
    let resolution = resolve::resolve(&spec.into(), std::slice::from_ref(host), catalog).ok();

    let evidence = vec![format!("{found} is in {}", site.display())];
    if let Some((resolution, stack)) =
        resolution.as_ref().and_then(|it| Some((it, it.plan.stack?))).filter(|_| !host.gpus.is_empty())
    {
        let install = format!("cudaenv install {}", resolution.plan.name());
        if package != stack.release.package && (package.ends_with("-cpu") || stack.release.package.ends_with("-gpu")) {
            report.findings.push(
                Finding::new("cpu-only-build", format!("{package} is the build without CUDA"), evidence).fix(install),
            );
        } else if let Some(refusal) = resolution.refusal() {
            let evidence = [evidence, refusal.details].concat();
            report.findings.push(Finding { id: "no-fit", cause: refusal.message, fix: refusal.hints, evidence });
        } else {
            let mut wanted = stack.release.libraries.clone();
            wanted.push(format!("libcudnn.so.{}", stack.release.cudnn.major()));
            let mut missing = loader::trace(&wanted, &process.variables)?.missing;
            missing.retain(|name| !comes_with_python(name, &site));
            let cause = format!("{found} needs CUDA {} and cuDNN {}", stack.release.cuda, stack.release.cudnn.series());
            report
                .findings
                .extend((!missing.is_empty()).then(|| Finding::new("missing-library", cause, missing).fix(install)));
        }
    }

    // What the import adds is worth the wait only where nothing simpler is wrong.
    if report.findings.is_empty() {
        Climber { python: &python, variables: &process.variables, host, catalog, ui }.climb(&RUNGS[..2], report)?;
    } else {
        RUNGS[..2].iter().for_each(|rung| report.step(rung.id, Status::NotRun, "an earlier check failed"));
    }
    Ok(Some(found))
}

/// The framework's package, its version and its `site-packages`, found without importing it.
fn installed(python: &Path, catalog: &Catalog) -> Option<(String, Version, PathBuf)> {
    let mut command = Command::new(python);
    command.args(["-B", "-c", "import sys; print('\\n'.join(sys.path))"]).current_dir("/");
    let Ok(Outcome::Exited(_, folders)) = probe::run(command) else { return None };
    folders.lines().find_map(|folder| {
        let names = std::fs::read_dir(folder).ok()?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
        let builds = names.filter_map(|name| {
            let (package, version) = name.strip_suffix(".dist-info")?.split_once('-')?;
            catalog.framework(package).filter(|framework| framework.short != package)?;
            Some((
                project_name(package),
                version.split(char::is_alphabetic).next()?.trim_end_matches('.').parse().ok()?,
            ))
        });
        // Beside `tensorflow-gpu` or `tensorflow-cpu`, plain `tensorflow` only stands in.
        builds.max().map(|(package, version)| (package, version, folder.into()))
    })
}

/// conda's Python looks in its own prefix, and TensorFlow among NVIDIA's wheels.
fn comes_with_python(library: &str, site: &Path) -> bool {
    let wheels =
        std::fs::read_dir(site.join("nvidia")).into_iter().flatten().flatten().map(|entry| entry.path().join("lib"));
    wheels.chain(site.ancestors().nth(2).map(Path::to_owned)).any(|folder| folder.join(library).exists())
}
