//! The environment that we were started in, read once and passed down.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

pub type Variables = BTreeMap<OsString, OsString>;

#[derive(Clone, Debug, Default)]
pub struct Process {
    pub variables: Variables,
}

impl Process {
    pub fn current() -> Self {
        Self { variables: std::env::vars_os().collect() }
    }

    /// A variable's value. An empty one counts as unset.
    pub fn var_os(&self, name: &str) -> Option<&OsStr> {
        let value = self.variables.get(OsStr::new(name))?;
        (!value.is_empty()).then_some(value)
    }

    pub fn var(&self, name: &str) -> Option<&str> {
        self.var_os(name)?.to_str()
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.var_os(name).map(PathBuf::from)
    }

    /// A variable that lists paths, as `PATH` does.
    pub fn paths(&self, name: &str) -> Vec<PathBuf> {
        let paths = self.var_os(name).into_iter().flat_map(std::env::split_paths);
        paths.filter(|path| !path.as_os_str().is_empty()).collect()
    }

    /// Where `/proc`, `/etc` and `/usr` are. Tests and containers may put them elsewhere.
    pub fn system_root(&self) -> PathBuf {
        self.path("CUDAENV_SYSROOT").unwrap_or_else(|| "/".into())
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.var(name)
            .is_some_and(|value| !["0", "false", "no", "off"].iter().any(|off| value.eq_ignore_ascii_case(off)))
    }
}
