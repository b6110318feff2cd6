use super::App;
use crate::activate::{Activation, Shell};
use crate::error::{Exit, Result};

#[derive(clap::Args)]
pub struct Args {
    /// An installed name, or a CUDA version such as 10.0
    name: String,
    /// The shell that will evaluate it
    #[arg(long, default_value = "sh")]
    shell: Shell,
}

pub fn run(app: &App, args: &Args) -> Result<Exit> {
    let environment = app.environment(&app.store()?, Some(&args.name))?;
    let script = Activation::of(&environment).script(args.shell, &app.process.variables)?;
    super::switch::warn_of_surprises(app, &environment);
    if app.ui.json {
        app.ui.report(&serde_json::json!({ "name": environment.name.as_str(), "script": script }), String::new)?;
    } else {
        app.ui.output(&script)?;
    }
    Ok(Exit::Done)
}
