use std::path::PathBuf;

use serde::Serialize;

use super::App;
use super::options::{Machine, Wanted, Wishes};
use crate::activate::Shell;
use crate::adopt;
use crate::catalog::{ArchiveKind, Catalog, Toolkit};
use crate::error::{Error, Exit, Result};
use crate::install::{self, Estimate, Order, Outcome, blueprint, gcc};
use crate::resolve::{Report, Resolution, Set};
use crate::store::{Blueprint, Environment, Name};
use crate::text;
use crate::version::Version;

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
    /// Build on this linked, imported or installed toolkit, in place of a download
    #[arg(long, value_name = "NAME", conflicts_with_all = ["cuda", "cudnn", "full"])]
    toolkit: Option<String>,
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
    let base = args.toolkit.as_deref().map(|name| app.environment(&store, Some(name))).transpose()?;
    let mut wishes = args.wishes.clone();
    wishes.cuda = wishes.cuda.or(base.as_ref().map(|base| base.receipt.blueprint.set.cuda.series()));
    let Wanted { mut resolution, mut extras } = wishes.resolve(app, args.spec.as_deref(), &hosts, &catalog)?;
    if let Some((base, cuda)) = base.as_ref().zip(wishes.cuda.as_ref()) {
        resolution.reword_hints(&format!("--cuda {cuda}"), &format!("--toolkit {}", base.name));
    }
    if let Some(exit) = refuse(app, &resolution, args.force) {
        return Ok(exit);
    }
    let name = name.map_or_else(|| resolution.plan.name().parse(), Ok)?;
    let cuda = resolution.plan.toolkit.version.series();
    if name
        .as_str()
        .strip_prefix("cuda-")
        .and_then(|it| it.parse::<Version>().ok())
        .is_some_and(|it| it.series() != cuda)
    {
        return Err(Error::bad_input("bad-name", format!("{name} would be a misleading name for CUDA {cuda}"))
            .hint("choose another --name"));
    }
    let may_ask = !args.yes && !args.dry_run;
    let existing = store.environment(&name).ok().flatten();
    let has_gcc = existing.as_ref().is_some_and(|it| !it.receipt.blueprint.gcc.is_empty());
    // An imported runfile stays, and gains the cuDNN that it lacks.
    let base = base.or(existing.filter(|it| {
        let Set { cuda, cudnn, .. } = &it.receipt.blueprint.set;
        cudnn.is_none() && cuda.series() == resolution.plan.toolkit.version.series() && !args.replace
    }));
    extras.gcc |= extras.full && !extras.gcc && (has_gcc || offer_gcc(app, resolution.plan.toolkit, &catalog, may_ask));
    let mut blueprint = blueprint::draw(&resolution.plan, extras, &hosts, &catalog)?;
    if let Some(base) = &base {
        adopt::build_on(base, &resolution.plan, &mut blueprint, &catalog)?;
    }
    let order = Order { name, blueprint, replace: args.replace, any_cudnn: !wishes.names_cudnn() }.adding_to(&store);
    if !args.dry_run {
        store.recover();
    }
    let estimate = Estimate::of(&blueprint::likely(&order.blueprint, &resolution.plan, &catalog)?, &store);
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
            announce(app, &resolution, &order.blueprint, estimate);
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

/// Says if nvcc would refuse the system's gcc, and returns whether the user wants one that it accepts.
fn offer_gcc(app: &App, toolkit: &Toolkit, catalog: &Catalog, may_ask: bool) -> bool {
    let Some(newest) = &toolkit.max_gcc else { return false };
    let problem = match gcc::of_system() {
        Some(system) if gcc::is_accepted(&system, newest) => return false,
        Some(system) => format!("this nvcc accepts gcc up to {newest}, and the system's is {system}"),
        None => "nvcc needs a gcc, and there is none on the PATH".to_owned(),
    };
    let Some(compiler) = gcc::fitting(newest, catalog) else {
        app.ui.warn(format!("{problem}; conda-forge has none so old, so give nvcc one with -ccbin"));
        return false;
    };
    app.ui.warn(format!("{problem}; --gcc adds gcc {} from conda-forge, for nvcc alone", compiler.version));
    may_ask && app.ui.can_ask() && app.ui.confirm("Add it?").is_ok()
}

/// How much is downloaded, and how much disk that takes.
pub fn sizes(blueprint: &Blueprint, estimate: Estimate) -> [String; 2] {
    let mut more = String::new();
    if estimate.unsized_files > 0 {
        more += &format!(", plus {} whose size NVIDIA does not publish", text::count(estimate.unsized_files, "file"));
    }
    if blueprint.needs_solving() {
        more += ", roughly: the Python packages are not solved yet";
    }
    [estimate.download_bytes, estimate.disk_bytes].map(|bytes| text::size(bytes) + &more)
}

fn announce(app: &App, resolution: &Resolution<'_>, blueprint: &Blueprint, estimate: Estimate) {
    let tools = [(blueprint.full && blueprint.linked.is_none(), "nvcc"), (!blueprint.gcc.is_empty(), "gcc")];
    let tools = tools.into_iter().filter(|(is_added, _)| *is_added).map(|(_, tool)| tool);
    let with: Vec<&str> = tools.chain(blueprint.with.iter().map(String::as_str)).collect();
    let mut rows = Vec::from_iter((!with.is_empty()).then(|| ("With", with.join(" "))));
    rows.extend(blueprint.linked.as_ref().map(|path| ("Toolkit", path.display().to_string())));
    rows.extend(["Download", "Disk"].into_iter().zip(sizes(blueprint, estimate)));
    app.ui.say(super::resolve::describe(resolution, &blueprint.set, rows));
    super::resolve::remark(app, resolution);
    if blueprint.artifacts().any(|artifact| artifact.kind() == Some(ArchiveKind::Nvidia)) {
        app.ui.note("unpacking NVIDIA's archives was tested on stand-ins, and not tried on NVIDIA's own files");
    }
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
