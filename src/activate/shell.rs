//! Renders activations and `init`'s function as shell code. The code itself is in `shell/`.

use askama::Template;

use super::Activation;
use crate::process::Process;

/// The first line of every script that `init`'s function may evaluate. It prints anything else.
pub const MARKER: &str = "# cudaenv: evaluate this in your shell";

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Shell {
    Bash,
    Zsh,
    Sh,
}

impl Shell {
    /// The user's login shell, to name in advice.
    pub fn of_user(process: &Process) -> Self {
        let name = process.var("SHELL").and_then(|path| path.rsplit('/').next());
        name.and_then(|name| clap::ValueEnum::from_str(name, true).ok()).unwrap_or(Self::Bash)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Bash => "bash",
            Self::Zsh => "zsh",
            Self::Sh => "sh",
        }
    }

    /// Relative to the home folder.
    pub fn rc_file(self) -> &'static str {
        match self {
            Self::Bash => ".bashrc",
            Self::Zsh => ".zshrc",
            Self::Sh => ".profile",
        }
    }

    /// The line for that file.
    pub fn init_line(self) -> String {
        format!("eval \"$(cudaenv init {})\"", self.name())
    }

    /// Defines the `cudaenv` function, which runs `program`.
    pub fn init(self, program: &str) -> String {
        #[derive(Template)]
        #[template(path = "init.sh", escape = "none")]
        struct Init<'a> {
            shell: &'a str,
            program: String,
        }
        format!("{}\n", Init { shell: self.name(), program: quote(program) })
    }
}

impl Activation {
    /// A script that needs no cudaenv, and works on whatever variables it finds when it runs.
    pub fn script(&self, _shell: Shell) -> String {
        #[derive(Template)]
        #[template(path = "change.sh", escape = "none")]
        struct Script {
            changes: Vec<(&'static str, String)>,
        }
        let changes = self.changes.iter().map(|(name, change)| (*name, quote(&change.encode()))).collect();
        format!("{}\n", Script { changes })
    }
}

fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
