//! One choice of framework, Python, CUDA and cuDNN.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::catalog::{Build, Checked, Cudnn, Framework, OnWindows, Patch, Platform, Python, Release, Toolkit};
use crate::version::Version;

#[derive(Clone, Debug)]
pub struct Plan<'a> {
    pub platform: Platform,
    pub stack: Option<Stack<'a>>,
    pub toolkit: &'a Toolkit,
    pub cudnn: &'a Cudnn,
}

/// The Python side of a plan.
#[derive(Clone, Copy, Debug)]
pub struct Stack<'a> {
    pub framework: &'a Framework,
    pub release: &'a Release,
    /// The build for the plan's platform or, if there is none, another to name in the refusal.
    pub build: &'a Build,
    pub patch: &'a Patch,
    pub python: &'a Python,
    /// The name of its minor version means a later entry.
    pub is_named_by_patch: bool,
}

impl Plan<'_> {
    /// `tf-2.0`, `jax-0.4.28` or `cuda-10.0`
    pub fn name(&self) -> String {
        match self.stack {
            Some(stack) if stack.is_named_by_patch => format!("{}-{}", stack.framework.short, stack.patch.version),
            Some(stack) => stack.framework.spec(&stack.release.version),
            None => self.toolkit.spec(),
        }
    }

    /// The lock of the release's usual wheels on this platform.
    pub fn usual_wheels(&self) -> Option<&str> {
        let Stack { release, build, .. } = self.stack?;
        build.lock.as_deref().or(release.lock.as_deref().filter(|_| self.platform == Platform::Linux64))
    }

    /// Whether those are the ones asked for. Other patches and Pythons are solved at install time.
    pub fn has_locked_wheels(&self) -> bool {
        self.stack.filter(|_| self.usual_wheels().is_some()).is_some_and(
            |Stack { release, build, patch, python, .. }| {
                let locked =
                    build.patches.last().filter(|_| build.lock.is_some()).map_or(&release.version, |it| &it.version);
                patch.version == *locked && python.version.series() == release.python
            },
        )
    }

    /// How far the Windows files of its toolkit and cuDNN were checked, if the plan is for Windows.
    pub fn checked_on_windows(&self) -> Option<Checked> {
        let parts = [&self.toolkit.windows, &self.cudnn.windows].map(|it| it.as_ref().map(|it| it.checked));
        (self.platform == Platform::Win64).then(|| parts[0].min(parts[1]).unwrap_or(Checked::Tables))
    }

    /// Whether cudaenv can download all of it.
    pub fn is_installable(&self) -> bool {
        let has_files = self.toolkit.windows.is_some() && self.cudnn.windows.is_some();
        self.stack.is_none_or(|it| it.release.builds.contains_key(&self.platform))
            && (self.platform == Platform::Linux64 || self.platform == Platform::Win64 && has_files)
    }

    /// How far this very set was checked. The sweep runs each release on Linux, with its usual toolkit.
    pub fn checked(&self) -> Checked {
        if let Some(checked) = self.checked_on_windows() {
            return checked;
        }
        let Some(stack) = self.stack else { return self.toolkit.checked.min(self.cudnn.checked) };
        let was_swept = self.platform == Platform::Linux64
            && self.toolkit.version.shares_series(&stack.release.cuda)
            && self.has_locked_wheels();
        if was_swept { stack.release.checked } else { stack.release.checked.min(Checked::Binaries) }
    }

    pub fn set(&self) -> Set {
        let here = |linux: &Version, windows: &Option<OnWindows>| {
            windows.as_ref().filter(|_| self.platform == Platform::Win64).map_or(linux, |it| &it.version).clone()
        };
        Set {
            framework: self.stack.map(|stack| FrameworkVersion {
                name: stack.framework.name.clone(),
                version: stack.patch.version.clone(),
            }),
            python: self.stack.map(|stack| here(&stack.python.version, &stack.python.windows)),
            cuda: here(&self.toolkit.version, &self.toolkit.windows),
            cudnn: Some(here(&self.cudnn.version, &self.cudnn.windows)),
        }
    }
}

/// A plan's versions, as reports and receipts record them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Set {
    pub framework: Option<FrameworkVersion>,
    pub python: Option<Version>,
    pub cuda: Version,
    pub cudnn: Option<Version>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FrameworkVersion {
    pub name: String,
    pub version: Version,
}

impl Set {
    /// Whether both answer the same request. Patches of Python, CUDA and cuDNN cannot be asked for,
    /// so a catalog that moves to a new one does not make what is installed a different set.
    pub fn is_like(&self, other: &Self) -> bool {
        let series =
            |set: &Self| [set.python.as_ref(), Some(&set.cuda), set.cudnn.as_ref()].map(|it| it.map(Version::series));
        self.framework == other.framework && series(self) == series(other)
    }
}

impl fmt::Display for Set {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            self.framework.as_ref().map(|it| format!("{} {}", it.name, it.version)),
            self.python.as_ref().map(|version| format!("Python {version}")),
            Some(format!("CUDA {}", self.cuda)),
            self.cudnn.as_ref().map(|version| format!("cuDNN {version}")),
        ];
        f.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}
