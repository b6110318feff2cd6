use serde::Serialize;

use super::App;
use crate::error::{Exit, Result};
use crate::text;
use crate::verify::{Finding, Report, files};

#[derive(clap::Args)]
pub struct Args {
    /// An installed name [default: the project's, the active or the default one]
    name: Option<String>,
    /// Restore changed and missing files, and keep the packages that you added
    #[arg(long)]
    repair: bool,
}

#[derive(Serialize)]
struct Verified {
    name: String,
    #[serde(flatten)]
    report: Report,
    repaired: Vec<String>,
}

pub fn run(app: &App, args: &Args) -> Result<Exit> {
    let store = app.store()?;
    let environment = app.environment(&store, args.name.as_deref())?;
    let (mut damage, mut repaired) = (files::check(&environment)?, Vec::new());
    if args.repair && !damage.is_none() {
        repaired = files::repair(app.context(&store, &app.catalog()?, &app.sources()?), &environment)?;
        app.ui.say(format!("Restored {}", text::count(repaired.len(), "file")));
        damage = files::check(&environment)?;
    }
    let verified = Verified { name: environment.name.to_string(), report: damage.report(&environment), repaired };
    app.ui.report(&verified, || describe(&verified))?;
    Ok(if verified.report.findings.is_empty() { Exit::Done } else { Exit::Problems })
}

fn describe(Verified { name, report, .. }: &Verified) -> String {
    let verdict = if report.findings.is_empty() { "is intact" } else { "is damaged" };
    let mut lines = vec![format!("{name} {verdict}")];
    lines.extend(report.steps.iter().map(|step| format!("  {}", step.detail)));
    lines.extend(report.findings.iter().map(|it| finding("problem", it)));
    lines.extend(report.harmless.iter().map(|it| finding("harmless", it)));
    lines.join("\n")
}

fn finding(label: &str, finding: &Finding) -> String {
    const EVIDENCE_SHOWN: usize = 10;
    let mut lines = vec![format!("{label}: {}", finding.cause)];
    lines.extend(finding.evidence.iter().take(EVIDENCE_SHOWN).map(|it| format!("  {it}")));
    if finding.evidence.len() > EVIDENCE_SHOWN {
        lines.push(format!("  and {} more, which --json lists", finding.evidence.len() - EVIDENCE_SHOWN));
    }
    lines.extend(finding.fix.iter().map(|fix| format!("  fix: {fix}")));
    lines.join("\n")
}
