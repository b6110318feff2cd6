//! One choice of framework, Python, CUDA and cuDNN.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::catalog::{Build, Checked, Cudnn, Framework, Patch, Platform, Python, Release, Toolkit};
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
}

impl Stack<'_> {
    /// The lock of its wheels. Other patches and Pythons are solved at install time.
    pub fn lock(&self) -> Option<&str> {
        let Self { release, patch, python, .. } = self;
        let usual = patch.version == release.version && python.version.series() == release.python;
        release.lock.as_deref().filter(|_| usual)
    }
}

impl Plan<'_> {
    /// `tf-2.0` or `cuda-10.0`
    pub fn name(&self) -> String {
        match self.stack {
            Some(stack) => stack.framework.spec(&stack.release.version),
            None => self.toolkit.spec(),
        }
    }

    /// How far this very set was checked. The sweep runs each release on Linux, with its usual toolkit.
    pub fn checked(&self) -> Checked {
        let Some(stack) = self.stack else { return self.toolkit.checked.min(self.cudnn.checked) };
        let was_swept = self.platform == Platform::Linux64
            && self.toolkit.version.series() == stack.release.cuda.series()
            && stack.lock().is_some();
        if was_swept { stack.release.checked } else { stack.release.checked.min(Checked::Binaries) }
    }

    pub fn set(&self) -> Set {
        Set {
            framework: self.stack.map(|stack| FrameworkVersion {
                name: stack.framework.name.clone(),
                version: stack.patch.version.clone(),
            }),
            python: self.stack.map(|stack| stack.python.version.clone()),
            cuda: self.toolkit.version.clone(),
            cudnn: Some(self.cudnn.version.clone()),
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
