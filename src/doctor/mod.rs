//! Examines this machine and shell, whoever set them up. It changes nothing.

mod driver;
mod libraries;
mod python;
mod start_up;

use serde::Serialize;

use crate::catalog::Catalog;
use crate::error::Result;
use crate::host::Host;
use crate::process::Process;
use crate::ui::Ui;
use crate::verify::Report;

pub use libraries::Choice;

#[derive(Serialize)]
pub struct Examination {
    pub host: Host,
    /// The framework in the Python on the PATH.
    pub framework: Option<String>,
    pub libraries: Vec<Choice>,
    #[serde(flatten)]
    pub report: Report,
}

/// Each check stands on those before it, so the root cause comes first.
pub fn examine(process: &Process, catalog: &Catalog, ui: &Ui) -> Result<Examination> {
    let (host, mut report) = (Host::detect(process, ui), Report::default());
    driver::check(process, &host, catalog, &mut report)?;
    let libraries = libraries::check(process, &mut report)?;
    let framework = python::check(process, &host, catalog, ui, &mut report)?;
    start_up::check(process, &mut report);
    Ok(Examination { host, framework, libraries, report })
}

/// Takes the names of the user and the machine out of a text.
pub fn anonymize(text: &str, process: &Process) -> String {
    let home = process.var("HOME").map(|home| home.trim_end_matches('/')).filter(|home| !home.is_empty());
    let text = home.map_or_else(|| text.to_owned(), |home| text.replace(home, "~"));
    let machine = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let users = [process.var("USER"), process.var("LOGNAME"), home.and_then(|home| home.rsplit('/').next())];
    let machines = [Some(machine.as_str()), machine.split('.').next()];
    let names = machines.into_iter().flatten().zip(["HOST"; 2]).chain(users.into_iter().flatten().zip(["USER"; 3]));
    names.filter(|(name, _)| !name.is_empty()).fold(text, |text, (name, stand_in)| {
        let word = regex::Regex::new(&format!("(^|[^A-Za-z0-9]){}($|[^A-Za-z0-9])", regex::escape(name)));
        word.map_or_else(
            |_| text.clone(),
            |word| word.replace_all(&text, format!("${{1}}{stand_in}${{2}}")).into_owned(),
        )
    })
}
