//! The signs and causes in `manifests/diagnose/`, whose opening comments describe their format.

use std::sync::{LazyLock, OnceLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use regex::bytes::Regex;
use serde::Deserialize;

const SIGNS: &str = include_str!("../../manifests/diagnose/signs.toml");
const CAUSES: &str = include_str!("../../manifests/diagnose/causes.toml");

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Knowledge {
    pub sign: Vec<Sign>,
    pub library: Vec<Library>,
    pub cause: Vec<Cause>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Cause,
    Symptom,
    Harmless,
    Fact,
    Alarm,
    /// An alarm, unless a harmless message follows at once.
    Level,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sign {
    pub kind: Kind,
    #[serde(default)]
    pub id: String,
    #[serde(default)]
    pub candidates: Vec<String>,
    /// A fact that it establishes, for advice to depend on.
    pub flag: Option<String>,
    pub texts: Vec<String>,
}

/// What it means that a library is missing.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Library {
    pub starts: Vec<String>,
    pub kind: Kind,
    pub id: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cause {
    pub id: String,
    pub says: Vec<String>,
    #[serde(default)]
    pub fix: Vec<String>,
    pub check: Option<String>,
    #[serde(default)]
    pub explains: Vec<String>,
}

impl Knowledge {
    pub fn built_in() -> &'static Self {
        static KNOWLEDGE: LazyLock<Knowledge> =
            LazyLock::new(|| toml::from_str(&[SIGNS, CAUSES].concat()).expect("a test parses the built-in knowledge"));
        &KNOWLEDGE
    }

    pub fn cause(&self, id: &str) -> Option<&Cause> {
        self.cause.iter().find(|cause| cause.id == id)
    }

    pub fn library_meaning(&self, name: &str) -> Option<&Library> {
        self.library.iter().find(|known| known.starts.iter().any(|start| name.starts_with(start)))
    }

    /// Every text as a pattern, and an automaton that finds the longest fixed part of each.
    pub fn patterns(&'static self) -> (Vec<Pattern>, AhoCorasick) {
        let signs = self.sign.iter().enumerate();
        let patterns: Vec<Pattern> =
            signs.flat_map(|(rank, sign)| sign.texts.iter().map(move |it| Pattern::new(rank, sign, it))).collect();
        let anchors = patterns.iter().map(|pattern| pattern.anchor.as_str());
        let automaton = AhoCorasick::builder().kind(Some(AhoCorasickKind::DFA)).prefilter(false).build(anchors);
        (patterns, automaton.expect("the anchors are few and short"))
    }
}

pub struct Pattern {
    pub rank: usize,
    pub sign: &'static Sign,
    pub anchor: String,
    /// Whether anything comes before the anchor.
    pub has_lead: bool,
    source: String,
    regex: OnceLock<Regex>,
}

impl Pattern {
    fn new(rank: usize, sign: &'static Sign, text: &str) -> Self {
        let text = text.to_lowercase().replace(' ', "");
        // Fixed parts and placeholders take turns.
        let parts: Vec<&str> = text.split(['{', '}']).collect();
        let anchor = parts.iter().step_by(2).max_by_key(|part| part.len()).copied().unwrap_or_default().to_owned();
        let part = |(index, part): (usize, &&str)| if index % 2 == 0 { regex::escape(part) } else { placeholder(part) };
        let source = parts.iter().enumerate().map(part).collect();
        Self { rank, sign, has_lead: parts[0] != anchor, anchor, source, regex: OnceLock::new() }
    }

    /// Compiled when its anchor is first seen, since few of them ever are.
    pub fn regex(&self) -> &Regex {
        self.regex.get_or_init(|| Regex::new(&self.source).expect("a test compiles every pattern"))
    }
}

fn placeholder(name: &str) -> String {
    let shape = match name {
        "" => return "(?-u:.{0,120}?)".to_owned(),
        "library" | "opened" => r"lib[a-z_+-]+[0-9]*\.so(?:\.[0-9]+)*|[a-z_]+[0-9_]*\.dll",
        "package" => "tensorflow[_-]gpu|tensorflow",
        _ => r"[0-9]+(?:\.[0-9]+)*",
    };
    format!("(?<{name}>{shape})")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_compiles_and_every_id_names_a_cause() {
        let knowledge = Knowledge::built_in();
        assert!(knowledge.patterns().0.iter().all(|it| it.anchor.len() > 3 && it.regex().captures_len() > 0));
        let of_signs = knowledge.sign.iter().flat_map(|sign| sign.candidates.iter().chain([&sign.id]));
        let ids = of_signs
            .chain(knowledge.library.iter().map(|it| &it.id))
            .chain(knowledge.cause.iter().flat_map(|it| &it.explains));
        for id in ids.filter(|id| !id.is_empty()) {
            assert!(knowledge.cause(id).is_some(), "{id}");
        }
        assert!(knowledge.cause.iter().all(|cause| cause.says.last().is_some_and(|text| !text.contains(['{', '[']))));
    }
}
