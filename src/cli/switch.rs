//! `use` and `off`, which print a script for `init`'s function to evaluate.

use clap::ValueEnum;

use super::App;
use crate::activate::{ACTIVE, Activation, Shell, choice};
use crate::error::{Error, Exit, Result};
use crate::store::Name;

#[derive(clap::Args)]
pub struct UseArgs {
    /// An installed name, or a CUDA version such as 10.0 [default: the name in .cudaenv-version]
    name: Option<String>,
    /// Use it in new shells too
    #[arg(long)]
    default: bool,
}

#[derive(clap::Args)]
pub struct OffArgs {
    /// Start new shells with no environment too
    #[arg(long)]
    default: bool,
}

pub fn to(app: &App, args: &UseArgs) -> Result<Exit> {
    let environment = choice::environment(&app.store()?, &app.process, args.name.as_deref())?;
    let name = &environment.name;
    if args.default && set_default(app, Some(name))? {
        return Ok(Exit::Done);
    }
    let shell =
        calling_shell(app).map_err(|error| error.hint(format!("in a script: cudaenv run {name} -- COMMAND")))?;
    app.ui.output(&Activation::of(&environment).script(shell))?;
    app.ui.say(format!("Using {name}: {}", environment.receipt.blueprint.set));
    Ok(Exit::Done)
}

pub fn off(app: &App, args: &OffArgs) -> Result<Exit> {
    if args.default && set_default(app, None)? {
        return Ok(Exit::Done);
    }
    app.ui.output(&Activation::default().script(calling_shell(app)?))?;
    app.ui.say(app.process.var(ACTIVE).map_or("No environment is active".to_owned(), |name| format!("Left {name}")));
    Ok(Exit::Done)
}

/// Returns whether that is all that can be done, because no shell is listening.
fn set_default(app: &App, name: Option<&Name>) -> Result<bool> {
    let store = app.store()?;
    store.set_default_environment(name, &store.begin(&app.ui)?)?;
    let name = name.map_or("no environment", Name::as_str);
    app.ui.say(format!("New shells that run `cudaenv init` will start with {name}"));
    Ok(calling_shell(app).is_err())
}

fn calling_shell(app: &App) -> Result<Shell> {
    app.process.var("_CUDAENV_SHELL").and_then(|name| Shell::from_str(name, true).ok()).ok_or_else(|| {
        let shell = Shell::of_user(&app.process);
        Error::failed("no-init", "this shell is not set up for cudaenv, so it cannot be switched").hint(format!(
            "add this line to ~/{}, and run it here once: {}",
            shell.rc_file(),
            shell.init_line()
        ))
    })
}
