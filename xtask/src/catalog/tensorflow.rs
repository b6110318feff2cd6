//! The entries for TensorFlow: every final release on PyPI, as read from its wheels.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use cudaenv::catalog::{Artifact, Build, Checked, CudnnRule, Lock, Patch, Platform, Python, Release};
use cudaenv::install::{pylock, uv};
use cudaenv::version::Version;
use jiff::SignedDuration;

use super::binary::{CUDNN_MINOR_RULE, XLA_SERIAL_FLAG};
use super::inspect::{self, Inspection};
use super::nvidia::LIBRARIES;
use super::pypi::{self, Wheel};
use super::recipes::TensorFlow;
use super::workshop::Workshop;
use crate::manifests;

const NAME: &str = "tensorflow";
const GPU_PACKAGE: &str = "tensorflow-gpu";
/// Its companions, such as TensorBoard and Keras, may follow a release by some days.
const GRACE: SignedDuration = SignedDuration::from_hours(7 * 24);

pub fn releases(shop: &Workshop<'_>, recipe: &TensorFlow, pythons: &[Python]) -> Result<Vec<Release>> {
    let mut by_series: BTreeMap<Version, Vec<Wheel>> = BTreeMap::new();
    for wheel in pypi::wheels(shop, GPU_PACKAGE)?.into_iter().chain(pypi::wheels(shop, NAME)?) {
        let series = wheel.version.series();
        if series.major() >= 1 && (wheel.artifact.package == GPU_PACKAGE) == (series <= recipe.last_gpu_package) {
            by_series.entry(series).or_default().push(wheel);
        }
    }
    shop.each(&by_series.into_iter().collect::<Vec<_>>(), |(series, wheels)| {
        release(shop, recipe, pythons, wheels).with_context(|| format!("TensorFlow {series}"))
    })
}

fn release(shop: &Workshop<'_>, recipe: &TensorFlow, pythons: &[Python], wheels: &[Wheel]) -> Result<Release> {
    let on = |is_tag: fn(&str) -> bool| wheels.iter().filter(|it| is_tag(&it.platforms)).collect::<Vec<_>>();
    let linux = on(|tag| tag.starts_with("manylinux") && tag.ends_with("x86_64"));
    let locked = |wheel: &Wheel| pythons.iter().find(|python| python.version.series() == wheel.python);
    let newest =
        linux.iter().max_by_key(|it| (&it.version, locked(it).is_some(), &it.python)).context("no Linux wheel")?;
    let python = locked(newest).context("no locked Python suits it")?;
    let (series, found) = (newest.version.series(), shop.inspect(&newest.artifact)?);

    let glibc =
        newest.platforms.split('.').filter_map(pylock::glibc_minor).min().map(|minor| Version::new(&[2, minor]));
    let glibc = glibc.max(inspect::glibc(std::slice::from_ref(&found)));
    let mut builds = BTreeMap::from([(Platform::Linux64, build(&linux, &found, glibc)?)]);
    let windows = on(|tag| tag == "win_amd64");
    if let Some(newest) = windows.iter().max_by_key(|it| (&it.version, &it.python))
        && series <= recipe.last_on_windows
    {
        builds.insert(Platform::Win64, build(&windows, &shop.inspect(&newest.artifact)?, None)?);
    }

    let cuda = cuda(&found)?;
    let caps = recipe.caps.iter().filter(|cap| cap.releases.contains(&newest.version));
    let mut release = Release {
        framework: NAME.to_owned(),
        version: newest.version.clone(),
        package: newest.artifact.package.clone(),
        python: newest.python.clone(),
        cudnn: cudnn(&found)?,
        // Later releases inline the function that applies the looser rule.
        cudnn_rule: if series.major() > 1 || found.has_marker(CUDNN_MINOR_RULE) {
            CudnnRule::SameMajor
        } else {
            CudnnRule::SameMinor
        },
        libraries: LIBRARIES.iter().filter_map(|stem| soname(&found, stem, &cuda)).collect(),
        cupti: soname(&found, "cupti", &cuda),
        needs_avx: series >= recipe.first_with_avx,
        needs_driver: needed(&found, "cuda").is_some(),
        xla_serial_flag: found.has_marker(XLA_SERIAL_FLAG),
        caps: caps.map(|cap| cap.requirement.clone()).collect(),
        lock: Some(format!("{NAME}-{series}")),
        checked: Checked::Binaries,
        builds,
        cuda,
    };
    let Lock { files, libraries, .. } = lock(shop, &release, python, &found)?;
    // What it depends on may need a newer glibc than it does itself.
    let of_all = inspect::glibc(&shop.inspect_all(&[files, libraries].concat())?);
    release.builds.entry(Platform::Linux64).and_modify(|build| build.glibc = build.glibc.take().max(of_all));
    Ok(release)
}

fn build(wheels: &[&Wheel], newest: &Inspection, glibc: Option<Version>) -> Result<Build> {
    let patch = |version: &Version| {
        let wheels = || wheels.iter().filter(|wheel| wheel.version == *version);
        let last_upload = wheels().map(|wheel| wheel.uploaded).max().unwrap_or_default();
        let pythons = wheels().map(|wheel| wheel.python.clone()).collect::<BTreeSet<_>>().into_iter().collect();
        Patch { version: version.clone(), until: (last_upload + GRACE).strftime("%F").to_string(), pythons }
    };
    let native = inspect::union(newest.binaries.iter().map(|binary| &binary.native));
    ensure!(!native.is_empty(), "found no GPU code in its wheel");
    let ptx = inspect::union(newest.binaries.iter().map(|binary| &binary.ptx));
    let versions: BTreeSet<&Version> = wheels.iter().map(|wheel| &wheel.version).collect();
    Ok(Build { glibc, native, ptx, patches: versions.into_iter().map(patch).collect() })
}

fn lock(shop: &Workshop<'_>, release: &Release, python: &Python, found: &Inspection) -> Result<Lock> {
    let solve = || -> Result<(Vec<Artifact>, Vec<Artifact>)> {
        let base = &manifests::read_lock(&python.lock)?.context("Python is not locked")?.files;
        let problem = uv::Problem {
            framework: shop.packages.context.catalog.framework(NAME).context("the framework is unknown")?,
            release,
            patch: release.builds[&Platform::Linux64].patches.last().context("no patch")?,
            python: &python.version,
            base,
            with: &[],
        };
        // No toolkit holds NCCL. The oldest that the wheel accepts is the one it was built against.
        let nccl = extra(found, "nvidia-nccl").filter(|_| release.cuda.major() >= 12);
        let libraries =
            nccl.map(|(name, version)| pypi::solve(shop, &[format!("{name}=={version}")], base, &python.version));
        Ok((uv::solve(&shop.packages, &problem)?, libraries.transpose()?.unwrap_or_default()))
    };
    shop.lock_with_libraries(release.lock.as_deref().unwrap_or_default(), solve)
}

/// The name and lowest version of one of NVIDIA's wheels that `tensorflow[and-cuda]` would bring.
fn extra(found: &Inspection, prefix: &str) -> Option<(String, Version)> {
    let line = found.requires.iter().find(|line| line.starts_with(prefix))?;
    let name = line.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').next()?;
    let version = line.split_once(">=").or_else(|| line.split_once("=="))?.1;
    Some((name.to_owned(), version.split(|c: char| !c.is_ascii_digit() && c != '.').next()?.parse().ok()?))
}

/// The name under which it links to a library, as releases up to 1.13 do.
fn needed<'a>(found: &'a Inspection, stem: &str) -> Option<&'a String> {
    let prefix = format!("lib{stem}.so.");
    found.binaries.iter().flat_map(|binary| &binary.needed).find(|name| name.starts_with(&prefix))
}

fn cuda(found: &Inspection) -> Result<Version> {
    let linked = needed(found, "cudart").and_then(|name| name.strip_prefix("libcudart.so."));
    // From CUDA 12, these name only the major version.
    let named = found.defines.get("TF_CUDA_VERSION").map(String::as_str).or(linked).filter(|it| it.contains('.'));
    let version = named.and_then(|it| it.parse().ok()).or_else(|| Some(extra(found, "nvidia-cuda-runtime")?.1));
    version.map(|it: Version| it.series()).context("cannot tell which CUDA it was built against")
}

fn cudnn(found: &Inspection) -> Result<Version> {
    let parts = ["CUDNN_MAJOR", "CUDNN_MINOR", "CUDNN_PATCHLEVEL"].map(|name| found.defines.get(name)?.parse().ok());
    let from_header = parts.into_iter().collect::<Option<Vec<u32>>>().map(|parts| Version::new(&parts));
    let from_code = || found.binaries.iter().find_map(|binary| binary.cudnn.clone());
    // 2.15 has no header, and its compiler folded the check away.
    from_header
        .or_else(from_code)
        .or_else(|| Some(extra(found, "nvidia-cudnn")?.1))
        .context("cannot tell which cuDNN it was built against")
}

/// The name under which it loads a library, if it loads it.
fn soname(found: &Inspection, stem: &str, cuda: &Version) -> Option<String> {
    if let Some(name) = needed(found, stem) {
        return Some(name.clone());
    }
    let calls = |marker: &&str| marker.starts_with(stem) && found.has_marker(marker);
    let is_loaded = ["cudart", "cublas"].contains(&stem) || super::binary::MARKERS.iter().any(calls);
    let own = format!("TF_{}_VERSION", stem.trim_end_matches("Lt").to_uppercase());
    let shared = if ["cudart", "cupti"].contains(&stem) { "TF_CUDA_VERSION" } else { "TF_CUDA_LIB_VERSION" };
    let version = [&own, shared].into_iter().find_map(|name| found.defines.get(name)).cloned();
    is_loaded.then(|| format!("lib{stem}.so.{}", version.unwrap_or_else(|| cuda.to_string())))
}
