//! How each tool is asked to do the same work.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use cudaenv::catalog::{Artifact, Source};

use super::server::path_of;
use crate::product::output;

#[derive(Clone, Copy, Debug)]
pub enum Tool {
    Cudaenv,
    Pixi,
    MicromambaWithUv,
}

impl Tool {
    pub const ALL: [Self; 3] = [Self::Cudaenv, Self::Pixi, Self::MicromambaWithUv];
}

pub struct Setup<'a> {
    pub name: &'a str,
    binary: &'a Path,
    folder: &'a Path,
    url: &'a str,
}

impl<'a> Setup<'a> {
    /// Writes each peer's lock for the same files. None of this is timed.
    pub fn prepare(
        binary: &'a Path,
        folder: &'a Path,
        name: &'a str,
        artifacts: &[Artifact],
        url: &'a str,
    ) -> Result<Self> {
        let setup = Self { name, binary, folder, url };
        // A later version of a package takes the place of an earlier one, as in cudaenv's environment.
        let unique: BTreeMap<&str, &Artifact> = artifacts.iter().map(|it| (it.package.as_str(), it)).collect();
        let (conda, pypi): (Vec<&Artifact>, Vec<_>) = unique.values().partition(|it| it.source != Source::Pypi);
        let lines = |files: &[&Artifact], line: &dyn Fn(&Artifact) -> String| -> String {
            files.iter().map(|file| line(file) + "\n").collect()
        };

        let explicit = lines(&conda, &|it| format!("{url}{}#{}", path_of(it), it.sha256));
        fs_err::write(folder.join("explicit.txt"), format!("@EXPLICIT\n{explicit}"))?;
        let pins = lines(&pypi, &|it| format!("{} @ {url}{} --hash=sha256:{}", it.package, path_of(it), it.sha256));
        fs_err::write(folder.join("requirements.txt"), pins)?;

        // Without a map of its own, pixi asks a web service which conda packages are Python ones.
        fs_err::write(folder.join("map.json"), "{}")?;
        let pin = |it: &Artifact| format!("{:?} = \"=={}\"", it.package, it.version);
        let manifest = format!(
            "[workspace]\nname = \"bench\"\nchannels = [\"{url}/conda-forge\"]\nplatforms = [\"linux-64\"]\n\
             conda-pypi-map = {{ \"{url}/conda-forge\" = {:?} }}\n\n[pypi-options]\nindex-url = \"{url}/simple\"\n\n\
             [dependencies]\n{}\n[pypi-dependencies]\n{}",
            folder.join("map.json"),
            lines(&conda, &pin),
            lines(&pypi, &pin),
        );
        let project = setup.home(Tool::Pixi).join("locking");
        fs_err::create_dir_all(&project)?;
        fs_err::write(project.join("pixi.toml"), manifest)?;
        output(setup.command(Tool::Pixi, "pixi").arg("lock").current_dir(&project))?;
        for file in PIXI_FILES {
            fs_err::rename(project.join(file), folder.join(file))?;
        }
        fs_err::remove_dir_all(setup.home(Tool::Pixi))?;
        Ok(setup)
    }

    /// Holds a tool's caches and environments.
    pub fn home(&self, tool: Tool) -> PathBuf {
        self.folder.join(format!("{tool:?}"))
    }

    /// With none of the user's settings.
    fn command(&self, tool: Tool, program: impl AsRef<OsStr>) -> Command {
        let (mut command, home) = (Command::new(program), self.home(tool));
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.envs(["HOME", "CUDAENV_HOME", "MAMBA_ROOT_PREFIX"].map(|name| (name, &home)));
        command.env("UV_PYTHON_DOWNLOADS", "never").env("UV_DEFAULT_INDEX", format!("{}/simple", self.url));
        command
    }

    pub fn cudaenv(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(Tool::Cudaenv, self.binary);
        command.args(arguments);
        command
    }

    fn pixi(&self, environment: &str, arguments: &[&str]) -> Command {
        let mut command = self.command(Tool::Pixi, "pixi");
        command.args(arguments).current_dir(self.home(Tool::Pixi).join(environment));
        command
    }

    fn micromamba(&self, environment: &str, arguments: &[&str]) -> Command {
        let mut command = self.command(Tool::MicromambaWithUv, "micromamba");
        command.args(arguments).args(["--name", environment]).current_dir(self.folder);
        command
    }

    pub fn install(&self, tool: Tool, environment: &str) -> Result<Vec<Command>> {
        fs_err::create_dir_all(self.home(tool))?;
        Ok(match tool {
            Tool::Cudaenv => {
                vec![self.cudaenv(&[
                    "install",
                    self.name,
                    "--name",
                    environment,
                    "--platform",
                    "linux-64",
                    "--mirror",
                    self.url,
                ])]
            }
            Tool::Pixi => {
                let project = self.home(tool).join(environment);
                fs_err::create_dir(&project)?;
                for file in PIXI_FILES {
                    fs_err::copy(self.folder.join(file), project.join(file))?;
                }
                vec![self.pixi(environment, &["install", "--frozen"])]
            }
            Tool::MicromambaWithUv => {
                let mut uv = self.command(tool, "uv");
                uv.args(["pip", "install", "--no-config", "--no-deps", "--require-hashes", "-r", "requirements.txt"]);
                uv.arg("--python").arg(self.home(tool).join("envs").join(environment)).current_dir(self.folder);
                vec![
                    self.micromamba(environment, &["create", "--no-rc", "--yes", "--quiet", "--file", "explicit.txt"]),
                    uv,
                ]
            }
        })
    }

    pub fn print_activation(&self, tool: Tool) -> [Command; 1] {
        [match tool {
            Tool::Cudaenv => self.cudaenv(&["env", "first", "--shell", "bash"]),
            Tool::Pixi => self.pixi("first", &["shell-hook", "--as-is", "--shell", "bash"]),
            Tool::MicromambaWithUv => self.micromamba("first", &["shell", "activate", "--shell", "bash"]),
        }]
    }

    /// Runs the program that is added to it.
    pub fn inside(&self, tool: Tool) -> Command {
        match tool {
            Tool::Cudaenv => self.cudaenv(&["run", "first", "--"]),
            Tool::Pixi => self.pixi("first", &["run", "--as-is", "--executable"]),
            Tool::MicromambaWithUv => self.micromamba("first", &["run"]),
        }
    }

    pub fn run_true(&self, tool: Tool) -> [Command; 1] {
        let mut command = self.inside(tool);
        command.arg("true");
        [command]
    }
}

const PIXI_FILES: [&str; 2] = ["pixi.toml", "pixi.lock"];
