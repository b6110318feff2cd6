use super::App;
use crate::activate::{ACTIVE, Activation, Shell};
use crate::error::{Exit, Result};

#[derive(clap::Args)]
pub struct Args {
    shell: Shell,
}

pub fn run(app: &App, args: &Args) -> Result<Exit> {
    // By its full path, the function still finds us after a change to PATH.
    let program = std::env::current_exe().ok().and_then(|path| path.into_os_string().into_string().ok());
    app.ui.output(&args.shell.init(program.as_deref().unwrap_or("cudaenv")))?;

    // A nested shell keeps its parent's choice. No fault in the store may keep a shell from starting.
    if app.process.var(ACTIVE).is_none()
        && let Ok(store) = app.store()
        && let Some(Ok(Some(default))) = store.default_environment().map(|name| store.environment(&name))
    {
        app.ui.output(&Activation::of(&default).script(args.shell))?;
    }
    Ok(Exit::Done)
}
