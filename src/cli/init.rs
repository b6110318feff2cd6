use super::App;
use crate::activate::rc_file::{self, RcFile};
use crate::activate::{ACTIVE, Init, Shell};
use crate::error::{Error, Exit, Result};

#[derive(clap::Args)]
pub struct Args {
    shell: Shell,
    /// Add the line that runs this to the shell's start-up file
    #[arg(long)]
    install: bool,
    /// Take that line out
    #[arg(long, conflicts_with_all = ["install", "on_cd", "no_prompt"])]
    uninstall: bool,
    /// Switch on entering and leaving a folder that has a .cudaenv-version file
    #[arg(long)]
    on_cd: bool,
    /// Leave the prompt alone [variable: CUDAENV_NO_PROMPT=1]
    #[arg(long)]
    no_prompt: bool,
}

pub fn run(app: &App, args: &Args) -> Result<Exit> {
    let prompt = !args.no_prompt && !app.process.is_on("CUDAENV_NO_PROMPT");
    let init = Init { prompt, on_cd: args.on_cd, ..plain(args.shell) };
    if args.install || args.uninstall { edit_rc_file(app, args, &init) } else { print(app, &init) }.map(|()| Exit::Done)
}

pub fn plain(shell: Shell) -> Init {
    let program = std::env::current_exe().ok().and_then(|path| path.into_os_string().into_string().ok());
    Init { shell, program: program.unwrap_or_else(|| "cudaenv".to_owned()), prompt: false, on_cd: false }
}

fn print(app: &App, init: &Init) -> Result<()> {
    let mut code = init.code() + &init.completions();
    // An alias cannot be used on the line that defines it.
    let mut function = "cudaenv";
    if init.shell == Shell::Tcsh {
        code = format!("set _cudaenv_function = {};\n{code}", init.shell.quote(&save_tcsh_function(init)?));
        function = "source $_cudaenv_function:q -";
    }
    // A nested shell keeps its parent's choice.
    let default = app.store().ok().and_then(|store| store.default_environment());
    if let Some(name) = default.filter(|_| app.process.var(ACTIVE).is_none()) {
        code += &format!("{function} --quiet use {};\n", init.shell.quote(name.as_str()));
    }
    if init.on_cd {
        code += &format!("{function} use --on-cd;\n");
    }
    app.ui.output(&code)
}

fn save_tcsh_function(init: &Init) -> Result<String> {
    let folder = directories::BaseDirs::new().and_then(|it| Some(it.state_dir()?.to_str()?.to_owned()));
    let folder = folder.ok_or_else(|| Error::failed("no-home", "tcsh needs a home folder").hint("set HOME"))?;
    let (path, function) = (format!("{folder}/cudaenv/function.tcsh"), init.tcsh_function());
    if std::fs::read_to_string(&path).ok().as_ref() != Some(&function) {
        rc_file::replace(path.as_ref(), function.as_bytes())?;
    }
    Ok(path)
}

fn edit_rc_file(app: &App, args: &Args, init: &Init) -> Result<()> {
    let (shell, file) = (init.shell, RcFile::of(init.shell, &app.process)?);
    // The line may run before PATH is set, so it names the program in full wherever that can be written.
    let can_be_quoted = shell != Shell::Tcsh || !init.program.contains(['"', '`', '$', '!', '\\', '\'']);
    let is_plain = !init.program.contains(['#', ';', '&']) && !init.program.contains(char::is_control);
    let program = if can_be_quoted && is_plain { shell.quote(&init.program) } else { "cudaenv".to_owned() };
    let flags =
        [(args.on_cd, " --on-cd"), (args.no_prompt, " --no-prompt")].map(|(on, flag)| if on { flag } else { "" });
    let line = args.install.then(|| shell.evaluate(&format!("{program} init {}{}", shell.name(), flags.concat())));

    let (changed, path) = (file.set_line(line.as_deref())?, file.path.display());
    app.ui.say(match (&line, changed) {
        (Some(line), true) => format!("Added to {path}: {line}\nIt takes effect in new shells."),
        (Some(_), false) => format!("{path} already has the line"),
        (None, true) => format!("Took the line out of {path}"),
        (None, false) => format!("{path} has no such line"),
    });
    app.ui.report(&serde_json::json!({ "file": path.to_string(), "line": line, "changed": changed }), String::new)
}
