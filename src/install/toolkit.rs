//! Lays NVIDIA's libraries out as a conventional `CUDA_HOME`, however they were packaged.

use std::sync::Arc;

use super::layout::{Content, Layout, OURS, Stored, follow, relative};
use crate::store::{Environment, Package};

/// On the library path, these would shadow the driver or break the system's own programs.
const NEVER_ON_THE_PATH: [&str; 8] =
    ["libcuda.", "libnvidia-", "libssl.", "libcrypto.", "libtinfo", "libncurses", "libstdc++.", "libgcc_s."];

/// Adds a package. Where two have the same file, the first keeps it.
pub fn add(layout: &mut Layout, owner: &Arc<str>, package: &Arc<Package>) {
    for stored in Stored::all(package) {
        let record = stored.record();
        let Some(path) = place(&record.path, owner).filter(|path| !layout.entries.contains_key(path)) else { continue };
        let content = match record.link.as_ref().map(|target| place(&follow(&record.path, target), owner)) {
            None => Content::Shared(stored),
            Some(Some(target)) if target != path => Content::Link(relative(&path, &target)),
            Some(_) => continue,
        };
        layout.put(path, owner, content);
    }
}

/// Where a packaged file belongs in the environment, if anywhere.
fn place(path: &str, owner: &str) -> Option<String> {
    let parts: Vec<&str> = path.split('/').collect();
    // conda-forge's split packages and NVIDIA's wheels each nest the usual folders.
    let (["targets" | "nvidia", _, parts @ ..] | parts) = &parts[..];
    let inside = match parts {
        [.., name] if name.starts_with('.') || name.starts_with("__init__.py") => return None,
        ["lib" | "lib64", name] | ["extras", "CUPTI", "lib64", name] if is_library(name) => format!("lib64/{name}"),
        ["lib", name] if name.starts_with("libdevice.") => format!("nvvm/libdevice/{name}"),
        // An nvcc without its headers would only hide a working one.
        ["bin", "ptxas" | "nvlink"] | ["nvvm", "libdevice", _] | ["include", _, ..] => parts.join("/"),
        ["info", "licenses", .., name] => format!("licenses/{owner}/{name}"),
        [folder, .., name] if folder.ends_with(".dist-info") && name.to_lowercase().starts_with("license") => {
            format!("licenses/{owner}/{name}")
        }
        _ => return None,
    };
    Some(format!("{}/{inside}", Environment::TOOLKIT))
}

fn is_library(name: &str) -> bool {
    (name.ends_with(".so") || name.contains(".so.")) && !NEVER_ON_THE_PATH.iter().any(|start| name.starts_with(start))
}

/// Drops links that lead nowhere, and gives CUPTI its traditional folder and the name `alias`.
pub fn finish(layout: &mut Layout, alias: Option<&str>) {
    let dangling: Vec<String> = layout.entries.keys().filter(|path| !leads_somewhere(layout, path)).cloned().collect();
    for path in dangling {
        layout.entries.remove(&path);
    }

    let (ours, toolkit) = (OURS.into(), Environment::TOOLKIT);
    let stem = format!("{toolkit}/lib64/libcupti.so");
    let mut names: Vec<String> = layout.entries.keys().filter(|path| path.starts_with(&stem)).cloned().collect();
    let alias = alias.map(|name| format!("{toolkit}/lib64/{name}"));
    if let Some((alias, library)) = alias.zip(names.last())
        && alias.strip_prefix(&stem).is_some_and(|version| !version.contains('/'))
        && !names.contains(&alias)
    {
        layout.put(alias.clone(), &ours, Content::Link(relative(&alias, library)));
        names.push(alias);
    }
    for library in names {
        let path = library.replacen("/lib64/", "/extras/CUPTI/lib64/", 1);
        layout.put(path.clone(), &ours, Content::Link(relative(&path, &library)));
    }
}

fn leads_somewhere(layout: &Layout, path: &str) -> bool {
    const MAX_HOPS: usize = 16;
    let mut path = path.to_owned();
    for _ in 0..MAX_HOPS {
        match layout.entries.get(&path).map(|entry| &entry.content) {
            Some(Content::Link(target)) => path = follow(&path, target),
            Some(_) => return true,
            None => break,
        }
    }
    let folder = path + "/";
    layout.entries.range(folder.clone()..).next().is_some_and(|(path, _)| path.starts_with(&folder))
}
