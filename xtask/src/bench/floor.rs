//! The least that an install could take with our decoders: their CPU time, spread over every core.

use std::io::{self, BufReader, Read};

use anyhow::Result;
use cudaenv::catalog::{ArchiveKind, Artifact};
use cudaenv::fetch::Mirror;
use cudaenv::unpack::bzip2;

use super::measure::own_cpu_seconds;

pub fn seconds(artifacts: &[Artifact]) -> Result<f64> {
    let start = own_cpu_seconds();
    for artifact in artifacts {
        let file =
            BufReader::with_capacity(1 << 18, fs_err::File::open(crate::mirror().join(Mirror::path_of(artifact)))?);
        match artifact.kind() {
            Some(ArchiveKind::CondaBzip2) => drain(bzip2::Decoder::new(file))?,
            Some(kind @ (ArchiveKind::Conda | ArchiveKind::Wheel)) => {
                let mut zip = zip::ZipArchive::new(file)?;
                for index in 0..zip.len() {
                    let entry = zip.by_index(index)?;
                    let is_zstd = kind == ArchiveKind::Conda && entry.name()?.ends_with(".zst");
                    if is_zstd { drain(zstd::Decoder::new(entry)?) } else { drain(entry) }?;
                }
            }
            // Source packages are tiny.
            _ => {}
        }
    }
    Ok((own_cpu_seconds() - start) / cudaenv::parallel::cores() as f64)
}

fn drain(decoder: impl Read) -> io::Result<()> {
    io::copy(&mut BufReader::with_capacity(1 << 18, decoder), &mut io::sink()).map(drop)
}
