//! Stale and misspelt lines in shells' start-up files. They are read as text, and never run.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::process::Process;
use crate::text;
use crate::verify::{Finding, Report};

const FILES: [&str; 9] = [
    ".bashrc",
    ".bash_profile",
    ".profile",
    ".zshrc",
    ".zprofile",
    ".zshenv",
    ".cshrc",
    ".tcshrc",
    ".config/fish/config.fish",
];
const VARIABLES: [&str; 3] = ["LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES", "CUDA_HOME"];
/// Real names that are close to those.
const NO_MISTAKES: [&str; 4] = ["DYLD_LIBRARY_PATH", "CUDNN_HOME", "CONDA_HOME", "LD_LIBRARY_PATH64"];

static VARIABLE: LazyLock<Regex> = LazyLock::new(|| Regex::new("[A-Z][A-Z0-9_]{6,30}").expect("the pattern is valid"));
static CUDA_PATH: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"[=: "'](/[A-Za-z0-9._/-]*cud(?:a|nn)[A-Za-z0-9._/-]*)(?:$|[: "';])"#).expect("the pattern is valid")
});

pub fn check(process: &Process, report: &mut Report) {
    let Some(home) = process.path("HOME") else { return };
    let (mut misspelt, mut stale) = (Vec::new(), Vec::new());
    for name in FILES {
        let content = text::read(&home.join(name)).unwrap_or_default();
        // Only the word at fault is quoted, since such files hold passwords too.
        for (number, line) in (1..).zip(content.lines().map(|line| line.split('#').next().unwrap_or(line))) {
            let words = VARIABLE.find_iter(line).map(|word| word.as_str());
            misspelt
                .extend(words.filter_map(|word| Some(format!("~/{name}:{number}: {word} should be {}", meant(word)?))));
            let sets_variable =
                ["export ", "setenv ", "set "].iter().any(|it| line.starts_with(it)) || line.contains("PATH=");
            let paths = CUDA_PATH.captures_iter(line).filter(|_| sets_variable).map(|found| found[1].to_owned());
            let gone =
                paths.filter(|path| !process.system_root().join(&path[1..]).exists() && !Path::new(path).exists());
            stale.extend(gone.map(|path| format!("~/{name}:{number}: {path}")));
        }
    }
    misspelt.dedup();
    let findings = [
        Finding::new("rc-misspelt", "a start-up file misspells a variable, so the line has no effect", misspelt)
            .fix("correct it"),
        Finding::new("rc-stale", "a start-up file names a CUDA folder that does not exist", stale)
            .fix("correct or delete the line"),
    ];
    report.findings.extend(findings.into_iter().filter(|finding| !finding.evidence.is_empty()));
}

fn meant(word: &str) -> Option<&'static str> {
    let is_near = |known: &&str| (1..=known.len() / 7).contains(&strsim::damerau_levenshtein(word, known));
    // JULIA_LIBRARY_PATH and the like are other programs' own.
    let has_other_prefix =
        word.ends_with("_LIBRARY_PATH") && !["DL", "ID", "L", "D", "LB", "LDD"].contains(&&word[..word.len() - 13]);
    VARIABLES.into_iter().find(is_near).filter(|_| !NO_MISTAKES.contains(&word) && !has_other_prefix)
}
