//! Serves one set's files on loopback: as a cudaenv mirror, a conda channel and a Python index.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use cudaenv::catalog::{Artifact, Source};
use cudaenv::fetch::Mirror;
use serde_json::json;

pub struct Server {
    pub url: String,
}

enum Content {
    File(PathBuf),
    Page(&'static str, String),
}

/// Where conda's and pip's clients find a file.
pub fn path_of(artifact: &Artifact) -> String {
    match &artifact.source {
        Source::CondaForge { subdir } => format!("/conda-forge/{subdir}/{}", artifact.name),
        _ => format!("/wheels/{}", artifact.name),
    }
}

impl Server {
    pub fn start(artifacts: &[Artifact]) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let (url, site) = (format!("http://{}", listener.local_addr()?), Arc::new(site(artifacts)?));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let site = Arc::clone(&site);
                std::thread::spawn(move || converse(stream, &site));
            }
        });
        Ok(Self { url })
    }
}

fn site(artifacts: &[Artifact]) -> Result<HashMap<String, Content>> {
    let mut site = HashMap::new();
    let mut indexes =
        HashMap::from(["linux-64", "noarch"].map(|it| (it, json!({ "packages": {}, "packages.conda": {} }))));
    for artifact in artifacts {
        let (name, in_mirror) = (artifact.name.as_str(), Mirror::path_of(artifact));
        for path in [format!("/{in_mirror}"), path_of(artifact)] {
            site.insert(path, Content::File(crate::mirror().join(&in_mirror)));
        }
        if let Source::CondaForge { subdir } = &artifact.source {
            let build = name.trim_end_matches(".conda").trim_end_matches(".tar.bz2").rsplit('-').next();
            let section = if name.ends_with(".conda") { "packages.conda" } else { "packages" };
            // With no dependencies listed, a solver adds nothing to the files that it is asked for.
            indexes.get_mut(subdir.as_str()).context("an unknown subdir")?[section][name] = json!({
                "name": artifact.package, "version": artifact.version, "build": build, "build_number": 0,
                "subdir": subdir, "depends": [], "sha256": artifact.sha256, "size": artifact.size,
            });
        } else {
            let page = site.entry(format!("/simple/{}/", artifact.package));
            if let Content::Page(_, links) = page.or_insert(Content::Page("text/html", String::new())) {
                *links += &format!("<a href=\"{}#sha256={}\">{name}</a>\n", path_of(artifact), artifact.sha256);
            }
        }
    }
    for (subdir, index) in indexes {
        site.insert(
            format!("/conda-forge/{subdir}/repodata.json"),
            Content::Page("application/json", index.to_string()),
        );
    }
    Ok(site)
}

fn converse(mut stream: TcpStream, site: &HashMap<String, Content>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut lines = BufReader::new(stream.try_clone()?).lines();
    while let Some(request) = lines.next().transpose()? {
        while lines.next().transpose()?.is_some_and(|header| !header.is_empty()) {}
        let head = |status, kind, length| {
            format!("HTTP/1.1 {status}\r\nContent-Type: {kind}\r\nContent-Length: {length}\r\n\r\n")
        };
        let has_body = request.starts_with("GET");
        match site.get(&request.split(' ').nth(1).unwrap_or_default().replace("%2B", "+")) {
            None => stream.write_all(head("404 Not Found", "text/plain", 0).as_bytes())?,
            Some(Content::Page(kind, text)) => {
                stream.write_all(
                    (head("200 OK", kind, text.len() as u64) + if has_body { text } else { "" }).as_bytes(),
                )?;
            }
            Some(Content::File(path)) => {
                let file = std::fs::File::open(path)?;
                let length = file.metadata()?.len();
                stream.write_all(head("200 OK", "application/octet-stream", length).as_bytes())?;
                if has_body {
                    send(&file, &stream)?;
                }
            }
        }
    }
    Ok(())
}

/// The server shares the cores with what it measures, so it leaves the copying to the kernel.
fn send(file: &std::fs::File, stream: &TcpStream) -> io::Result<()> {
    while rustix::fs::sendfile(stream, file, None, 1 << 30)? > 0 {}
    Ok(())
}
