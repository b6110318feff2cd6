//! What a log says of its machine, and what the catalog lets us conclude from that.

use std::collections::{BTreeMap, BTreeSet};

use super::knowledge::{Kind, Knowledge};
use super::scan::Sighting;
use crate::catalog::{Capability, Catalog, Platform, Release, Toolkit};
use crate::host::{Driver, Gpu, Host};
use crate::resolve::{self, Fit, Spec};
use crate::text;
use crate::version::Version;

/// Builds that lack code for a GPU are nearly always older than it from here on, and newer than it before.
const FIRST_RECENT_GPU: Capability = Capability { major: 7, minor: 5 };

pub struct Facts {
    values: BTreeMap<String, String>,
    /// The CUDA in use has no code for the GPU, which explains any failure of its libraries.
    gpu_outruns_cuda: bool,
}

impl Facts {
    pub fn gather(sightings: &[Sighting], catalog: &Catalog) -> Self {
        let mut facts = Self { values: BTreeMap::new(), gpu_outruns_cuda: false };
        for (name, value) in sightings.iter().flat_map(|it| &it.values) {
            facts.learn(name, Some(value));
        }
        facts.decode_numbers();

        let named = |name: &'static str| sightings.iter().filter_map(move |it| it.values.get(name));
        let is_catalogued = |name: &String| catalog.toolkits.iter().any(|toolkit| toolkit.libraries.contains(name));
        let sonames: Vec<String> =
            named("library").chain(named("opened")).map(|it| soname(it)).filter(is_catalogued).collect();
        let cudnn = named("library")
            .chain(named("opened"))
            .find_map(|it| soname(it).strip_prefix("libcudnn.so.")?.parse().ok());
        let missing = named("library")
            .filter(|it| Knowledge::built_in().library_meaning(it).is_some_and(|it| it.id == "missing-library"));
        let missing: BTreeSet<&String> = missing.collect();
        facts.learn("missing", (!missing.is_empty()).then(|| text::listing(&missing)));
        facts.learn("zlib", missing.iter().find(|name| name.contains("zlib")));

        let release = facts.release(&sonames, cudnn, catalog);
        let has_all =
            |toolkit: &&Toolkit| !sonames.is_empty() && sonames.iter().all(|it| toolkit.libraries.contains(it));
        let of_release =
            release.and_then(|release| catalog.toolkit(&release.cuda)).filter(|it| sonames.is_empty() || has_all(it));
        let toolkit = of_release.or_else(|| catalog.toolkits.iter().find(has_all));
        facts.conclude(release, toolkit, catalog);
        facts
    }

    /// The first value of a fact stands.
    fn learn(&mut self, name: &str, value: Option<impl ToString>) {
        if let Some(value) = value.filter(|_| !self.has(name)) {
            self.values.insert(name.to_owned(), value.to_string());
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.values.contains_key(name)
    }

    fn get<T: std::str::FromStr>(&self, name: &str) -> Option<T> {
        self.values.get(name)?.parse().ok()
    }

    /// Programs print some versions as one number.
    fn decode_numbers(&mut self) {
        let halves = self.get::<u32>("major").zip(self.get::<u32>("minor"));
        self.learn("capability", halves.map(|(major, minor)| Capability { major, minor }));
        self.learn("capability", self.get("sm").map(Capability::from_sm));
        self.learn("driver_cuda", self.get("driver_number").map(|it: u32| format!("{}.{}", it / 1000, it % 1000 / 10)));
        for name in ["cudnn_loaded", "cudnn_built"] {
            if let Some(number) = self.get::<u32>(name).filter(|number| *number > 1000) {
                self.values
                    .insert(name.to_owned(), format!("{}.{}.{}", number / 1000, number / 100 % 10, number % 100));
            }
        }
        self.learn("cudnn", self.get("cudnn_built").map(|it: Version| it.series()));
    }

    /// The TensorFlow that the log names, or else the newest that loads these libraries.
    fn release<'a>(&self, sonames: &[String], cudnn: Option<u32>, catalog: &'a Catalog) -> Option<&'a Release> {
        if let Some(version) = self.get::<Version>("release") {
            return catalog.releases.iter().find(|release| release.version.series() == version.series());
        }
        let built = self.get::<Version>("cudnn");
        let is_described = self.has("tensorflow") && (!sonames.is_empty() || built.is_some());
        let fits = |release: &&Release| {
            // A release's list leaves out libraries that it loads only through others.
            let stem = |name: &str| name.split('.').next().map(str::to_owned);
            sonames.iter().all(|name| release.libraries.iter().all(|own| own == name || stem(own) != stem(name)))
                && cudnn.is_none_or(|major| release.cudnn.major() == major)
                && built.as_ref().is_none_or(|built| release.cudnn.series() == *built)
        };
        let candidates: Vec<&Release> = catalog.releases.iter().filter(|_| is_described).filter(fits).collect();
        // Releases that agree on CUDA need the same cure. Any others would be a guess.
        candidates.last().copied().filter(|last| candidates.iter().all(|it| it.cuda == last.cuda))
    }

    fn conclude(&mut self, release: Option<&Release>, toolkit: Option<&Toolkit>, catalog: &Catalog) {
        let (windows, capability) = (self.has("windows"), self.get::<Capability>("capability"));
        let framework = catalog.framework("tensorflow");
        // Only a release that the log names is called the user's own.
        let named = release.filter(|_| self.has("release"));
        self.learn("spec", named.zip(framework).map(|(release, framework)| framework.spec(&release.version)));
        self.learn("python", named.map(|release| &release.python));
        self.learn("cuda", toolkit.map(|toolkit| toolkit.version.series()));
        self.learn("cudnn", release.map(|release| release.cudnn.series()));
        self.learn("needed_driver", toolkit.map(|it| it.min_driver.as_ref().unwrap_or(&it.driver).on(windows)));
        self.learn("tf1", release.filter(|release| release.version.major() == 1).map(|_| ""));
        self.learn("tf2", release.filter(|release| release.version.major() == 2).map(|_| ""));

        let first = capability.and_then(|gpu| catalog.toolkits.iter().find(|it| gpu.runs_native(&it.native)));
        self.learn("first_cuda", first.map(|toolkit| toolkit.version.series()));
        self.gpu_outruns_cuda = first.zip(toolkit).is_some_and(|(first, used)| used.version < first.version);

        let gpus = capability.map(|it| Gpu { name: String::new(), compute_capability: Some(it), memory_mib: None });
        let driver = Driver { version: self.get("driver"), ..Driver::default() };
        if self.has("tensorflow") && (gpus.is_some() || driver.version.is_some()) {
            let platform = if windows { Platform::Win64 } else { Platform::Linux64 };
            let host = Host { gpus: gpus.into_iter().collect(), driver, ..Host::unknown(platform) };
            let survey = resolve::survey(&Spec { framework, range: Default::default() }.into(), &[host], catalog);
            let mut fitting = survey.iter().filter(|(_, fit)| *fit != Fit::None).map(|(plan, _)| plan.name());
            // For a new GPU the oldest that fits is the smallest step. Otherwise it is the newest.
            let nearest = if self.gpu_outruns_cuda { fitting.next_back() } else { fitting.next() };
            self.learn("fitting", nearest);
        }
    }

    /// Settles a sighting whose meaning depends on other facts.
    pub fn refine(&self, sighting: &mut Sighting, knowledge: &'static Knowledge) {
        let may_be = |id: &str| sighting.kind == Kind::Symptom && sighting.candidates.iter().any(|it| it == id);
        let capability = self.get::<Capability>("capability");
        (sighting.kind, sighting.id) = match (sighting.values.get("library"), capability) {
            (Some(name), _) => knowledge.library_meaning(name).map_or((Kind::Alarm, ""), |it| (it.kind, &it.id)),
            (_, Some(gpu)) if may_be("gpu-too-old") && gpu < FIRST_RECENT_GPU => (Kind::Cause, "gpu-too-old"),
            (_, Some(_)) if may_be("gpu-too-old") || may_be("gpu-too-new") && self.gpu_outruns_cuda => {
                (Kind::Cause, "gpu-too-new")
            }
            _ => return,
        };
    }

    /// Fills in a text's `{facts}`. `None` if one is unknown, or if a `[condition]` or `[!condition]` before it fails.
    pub fn fill(&self, mut text: &str) -> Option<String> {
        while let Some((condition, rest)) = text.strip_prefix('[').and_then(|rest| rest.split_once("] ")) {
            if condition.strip_prefix('!').map_or(!self.has(condition), |name| self.has(name)) {
                return None;
            }
            text = rest;
        }
        let parts = text.split(['{', '}']).enumerate();
        parts
            .map(|(index, part)| if index % 2 == 0 { Some(part) } else { self.values.get(part).map(String::as_str) })
            .collect()
    }
}

/// A library's name on Linux: `cublas64_100.dll` is `libcublas.so.10.0`, and `cublas64_11.dll` is `libcublas.so.11`.
fn soname(name: &str) -> String {
    let Some((stem, digits)) = name.strip_suffix(".dll").and_then(|name| name.split_once("64_")) else {
        return name.replace("cublaslt", "cublasLt");
    };
    match digits.parse::<u32>() {
        Ok(number @ 70..) => soname(&format!("lib{stem}.so.{}.{}", number / 10, number % 10)),
        _ => soname(&format!("lib{stem}.so.{digits}")),
    }
}
