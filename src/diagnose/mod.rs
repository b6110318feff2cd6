//! Reads a log, and names the root cause. The log may come from anywhere, so nothing is taken from this machine.

mod facts;
mod knowledge;
mod scan;
mod squeeze;

use std::io::Read;

use facts::Facts;
use knowledge::{Cause, Kind, Knowledge};
use scan::Sighting;
use serde::Serialize;

use crate::catalog::Catalog;
use crate::error::Result;
use crate::verify::Finding;

const EVIDENCE_SHOWN: usize = 6;

#[derive(Debug, Default, Serialize)]
pub struct Diagnosis {
    /// The root cause comes first.
    pub findings: Vec<Finding>,
    pub harmless: Vec<Finding>,
    /// The findings are alternatives, the likeliest first.
    pub undecided: bool,
}

pub fn diagnose(log: impl Read, catalog: &Catalog) -> Result<Diagnosis> {
    let knowledge = Knowledge::built_in();
    let mut sightings = scan::scan(log, knowledge)?;
    let facts = Facts::gather(&sightings, catalog);
    for sighting in &mut sightings {
        facts.refine(sighting, knowledge);
    }
    let of_kind = |kind: Kind| sightings.iter().filter(move |it| it.kind == kind);
    let is_seen = |cause: &&Cause| of_kind(Kind::Cause).any(|it| it.id == cause.id);
    let finding = |cause: &'static Cause, covered: &dyn Fn(&Sighting) -> bool| {
        // A cause's own lines come before those of its symptoms.
        let (own, others): (Vec<_>, Vec<_>) =
            sightings.iter().filter(|it| covered(it)).partition(|it| it.id == cause.id);
        let mut evidence = Vec::new();
        for line in own.into_iter().chain(others).map(|it| &it.evidence) {
            if evidence.len() < EVIDENCE_SHOWN && !evidence.contains(line) {
                evidence.push(line.clone());
            }
        }
        let says = cause.says.iter().find_map(|text| facts.fill(text)).unwrap_or_default();
        Finding {
            id: &cause.id,
            cause: says,
            fix: cause.fix.iter().filter_map(|text| facts.fill(text)).collect(),
            evidence,
        }
    };

    let mut diagnosis = Diagnosis::default();
    let seen: Vec<&Cause> = knowledge.cause.iter().filter(is_seen).collect();
    for cause in seen.iter().filter(|cause| !seen.iter().any(|other| other.explains.contains(&cause.id))) {
        diagnosis.findings.push(finding(cause, &|it| match it.kind {
            Kind::Cause => it.id == cause.id || cause.explains.iter().any(|id| id == it.id),
            kind => kind == Kind::Symptom && it.candidates.contains(&cause.id),
        }));
    }
    // Of several symptoms, the first that the knowledge lists is the most telling.
    if let Some(symptom) = of_kind(Kind::Symptom).min_by_key(|it| it.rank).filter(|_| diagnosis.findings.is_empty()) {
        diagnosis.undecided = symptom.candidates.len() > 1;
        for cause in symptom.candidates.iter().filter_map(|id| knowledge.cause(id)) {
            let mut candidate = finding(cause, &|it| it.kind == Kind::Symptom && it.candidates.contains(&cause.id));
            candidate.fix.splice(..0, cause.check.iter().map(|check| format!("to tell: {check}")));
            diagnosis.findings.push(candidate);
        }
    }
    let harmless = knowledge.cause.iter().filter(|cause| of_kind(Kind::Harmless).any(|it| it.id == cause.id));
    diagnosis.harmless = harmless.map(|cause| finding(cause, &|it| it.id == cause.id)).collect();

    // Silence is not health: the log must hold something that we recognise, and no error that we do not.
    let looks_healthy =
        of_kind(Kind::Alarm).next().is_none() && (!diagnosis.harmless.is_empty() || facts.has("gpu_works"));
    if diagnosis.findings.is_empty() && !looks_healthy {
        diagnosis.findings.extend(knowledge.cause("unknown").map(|cause| finding(cause, &|it| it.kind == Kind::Alarm)));
    }
    Ok(diagnosis)
}
