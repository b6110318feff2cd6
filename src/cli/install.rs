use std::path::PathBuf;

use serde::Serialize;

use super::App;
use super::options::{Machine, Wanted, Wishes};
use crate::activate::Shell;
use crate::error::{Exit, Result};
use crate::install::{self, Estimate, Order, Outcome, blueprint};
use crate::resolve::{Report, Resolution};
use crate::store::{Environment, Name};
use crate::text;

pub const LICENCE_NOTICE: &str =
    "CUDA and cuDNN are NVIDIA's software, and using them means accepting NVIDIA's licences:
  https://docs.nvidia.com/cuda/eula/
  https://docs.nvidia.com/deeplearning/cudnn/latest/reference/eula.html";

#[derive(clap::Args)]
pub struct Args {
    /// tf-2.0, tf-2.0.0, tf, 'tf>=2.4,<2.11' or cuda-10.0
    spec: Option<String>,
    /// What to call the environment [default: the release, such as tf-2.0]
    #[arg(long)]
    name: Option<String>,
    /// Do not ask before downloading
    #[arg(short, long)]
    yes: bool,
    /// Show what would be installed, and stop
    #[arg(long)]
    dry_run: bool,
    /// Install even if the set does not fit the machine
    #[arg(long)]
    force: bool,
    /// Replace the environment of that name, and all that was added to it
    #[arg(long)]
    replace: bool,
    #[command(flatten)]
    wishes: Wishes,
    #[command(flatten)]
    machine: Machine,
}

#[derive(Serialize)]
struct Installed {
    status: &'static str,
    path: PathBuf,
    #[serde(flatten)]
    resolution: Report,
    #[serde(flatten)]
    estimate: Estimate,
}

pub fn run(app: &App, args: &Args) -> Result<Exit> {
    let name: Option<Name> = args.name.as_deref().map(str::parse).transpose()?;
    let (store, catalog, hosts) = (app.store()?, app.catalog()?, args.machine.hosts(app)?);
    let Wanted { resolution, with } = args.wishes.resolve(app, args.spec.as_deref(), &hosts, &catalog)?;
    if let Some(exit) = refuse(app, &resolution, args.force) {
        return Ok(exit);
    }
    let order = Order {
        name: name.map_or_else(|| resolution.plan.name().parse(), Ok)?,
        blueprint: blueprint::draw(&resolution.plan, with, &hosts, &catalog)?,
        replace: args.replace,
        any_cudnn: !args.wishes.names_cudnn(),
    };
    if !args.dry_run {
        store.recover();
    }
    let estimate = Estimate::of(&order.blueprint, &store);
    let finish = |status, found: Option<&Environment>| {
        let set = found.map_or(&order.blueprint, |it| &it.receipt.blueprint).set.clone();
        let resolution = Report { name: order.name.to_string(), set, ..resolution.report() };
        let path = store.environment_path(&order.name);
        app.ui.report(&Installed { status, path, resolution, estimate }, String::new).map(|()| Exit::Done)
    };

    let outcome = match order.filled_by(&store)? {
        Some(found) => Outcome::AlreadyThere(found),
        None => {
            let sources = app.sources()?;
            announce(app, &resolution, &order, estimate);
            if args.dry_run {
                return finish("planned", None);
            }
            if !args.yes {
                let replaces = store.has_environment(&order.name);
                app.ui.confirm(&format!("{} {}?", if replaces { "Replace" } else { "Install" }, order.name))?;
            }
            install::install(app.context(&store, &catalog, &sources), &order)?
        }
    };
    match outcome {
        Outcome::AlreadyThere(found) => {
            app.ui.say(format!("{} is already installed", found.name));
            finish("unchanged", Some(&found))
        }
        Outcome::Installed { environment, provided } => {
            congratulate(app, &environment, provided.as_ref());
            finish("installed", Some(&environment))
        }
    }
}

/// Prints the refusal and returns its exit code, unless the set fits or may be forced.
pub fn refuse(app: &App, resolution: &Resolution<'_>, force: bool) -> Option<Exit> {
    match (resolution.refusal()?, resolution.can_force()) {
        (refusal, true) if force => {
            app.ui.warn(format!("{refusal}\n  going on, because of --force"));
            None
        }
        (refusal, true) => Some(app.fail(&refusal.hint("to go on all the same, add --force"), resolution.report())),
        (refusal, false) => Some(app.fail(&refusal, resolution.report())),
    }
}

fn announce(app: &App, resolution: &Resolution<'_>, order: &Order, estimate: Estimate) {
    let more = if order.blueprint.needs_solving() { ", plus the Python packages, which are solved first" } else { "" };
    let mut rows = Vec::new();
    if !order.blueprint.with.is_empty() {
        rows.push(("With", order.blueprint.with.join(" ")));
    }
    rows.push(("Download", text::size(estimate.download_bytes) + more));
    rows.push(("Disk", text::size(estimate.disk_bytes) + more));
    app.ui.say(super::resolve::describe(resolution, rows));
    super::resolve::remark(app, resolution);
    app.ui.say(LICENCE_NOTICE);
}

fn congratulate(app: &App, environment: &Environment, provided: Option<&Name>) {
    let Environment { name, path, receipt } = environment;
    let also = provided.map(|toolkit| format!(", and its toolkit alone as {toolkit}")).unwrap_or_default();
    let program = if receipt.blueprint.python.is_some() { "python" } else { "COMMAND" };
    app.ui.say(format!("Installed {name} in {}{also}", path.display()));
    app.ui.say(format!("  run a program in it:  cudaenv run {name} -- {program}"));
    app.ui.say(format!(
        "  or switch a shell:    cudaenv use {name}    (after {})",
        Shell::of_user(&app.process).init_line()
    ));
}
