use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::process::Command;

use super::App;
use crate::activate::Activation;
use crate::error::{Error, Exit};

#[derive(clap::Args)]
pub struct Args {
    /// An installed name, or a CUDA version [default: the project's, the active or the default one]
    name: Option<String>,
    /// The program and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

/// Becomes the command, which so gets our signals and gives our exit code. Returns only on failure.
pub fn exec(app: &App, args: &Args) -> Error {
    let environment = match app.store().and_then(|it| app.environment(&it, args.name.as_deref())) {
        Ok(environment) => environment,
        Err(error) => return Error { exit: Exit::RunFailed, ..error },
    };
    let mut variables = app.process.variables.clone();
    if variables.remove(OsStr::new("_CUDAENV_WRAPPED")).is_some() {
        // After `cudaenv run ... &`, `kill $!` reaches only the subshell that runs `init`'s function.
        _ = rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::TERM));
    }
    Activation::of(&environment).apply(&mut variables);
    let program = &args.command[0];
    let error = Command::new(program).args(&args.command[1..]).env_clear().envs(variables).exec();

    let message = format!("cannot run `{}` in {}", program.display(), environment.name);
    if error.kind() == ErrorKind::NotFound {
        Error::new(Exit::CommandNotFound, "command-not-found", message)
            .detail("there is no such program")
            .hint("check its spelling, and give the program and each argument as separate words")
    } else {
        Error::new(Exit::CannotExecute, "cannot-execute", message)
            .detail(error)
            .hint("for a Python script, put `python` before it")
    }
}
