//! Frees the packages and unfinished downloads that nothing uses.

use serde::Serialize;

use super::{Store, lock, staging};
use crate::error::Result;
use crate::ui::Ui;

#[derive(Default, Serialize)]
pub struct Freed {
    pub packages: usize,
    pub partial_downloads: usize,
    pub freed_bytes: u64,
}

pub fn collect(store: &Store, ui: &Ui) -> Result<Freed> {
    let mut freed = Freed::default();
    if !store.root.exists() {
        return Ok(freed);
    }
    let staging = store.begin_with(ui, lock::Mode::Exclusive)?;

    // The order matters where the lock keeps nobody out. An install claims a package before it
    // makes one, and writes its receipt before it drops the claim.
    let (packages, partial) = (store.package_keys()?, store.partial_downloads()?);
    let mut used = staging::claims(store)?;
    for name in store.environment_names()? {
        // A receipt that cannot be read stops us, since it may use anything.
        used.extend(store.environment(&name)?.into_iter().flat_map(|it| it.receipt.packages));
    }

    for key in packages.into_iter().filter(|key| !used.contains(key)) {
        freed.packages += 1;
        freed.freed_bytes += store.package_bytes(key).unwrap_or(0);
        store.discard_package(key, &staging)?;
    }
    let claimed = staging::claims(store)?;
    for (key, bytes) in partial.into_iter().filter(|(key, _)| !claimed.contains(key)) {
        freed.partial_downloads += 1;
        freed.freed_bytes += bytes;
        staging.discard(&store.partial_download(key))?;
    }
    Ok(freed)
}
