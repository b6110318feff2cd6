use super::App;
use crate::error::{Exit, Result};
use crate::store::gc;
use crate::text;

pub fn run(app: &App) -> Result<Exit> {
    let freed = gc::collect(&app.store()?, &app.ui)?;
    app.ui.report(&freed, || {
        let (packages, downloads) = (freed.packages, freed.partial_downloads);
        let what =
            format!("{} and {}", text::count(packages, "package"), text::count(downloads, "unfinished download"));
        format!("Freed {}: {what}", text::size(freed.freed_bytes))
    })?;
    Ok(Exit::Done)
}
