//! Wheels and `.conda` packages, which are both zip files.

use std::io::{self, BufReader, Read};

use zip::ZipArchive;
use zip::read::{ZipFile, ZipFileEntry};
use zip::result::{ZipError, ZipResult};
use zip::unstable::stream::{ZipStreamReader, ZipStreamVisitor};

use super::Extractor;
use crate::catalog::ArchiveKind;

/// Any fixed time in the past does, so that an edit shows as a later one.
const MTIME: u32 = 1_000_000_000;

pub enum Streamed {
    Whole,
    /// It was written to a pipe, so only its last bytes say where each entry ends.
    NeedsSeeking,
}

pub fn stream(input: impl Read, kind: ArchiveKind, extractor: &mut Extractor) -> io::Result<Streamed> {
    match ZipStreamReader::new(input).visit(&mut Visitor { kind, extractor }) {
        Ok(()) => Ok(Streamed::Whole),
        Err(ZipError::UnsupportedArchive(_)) => Ok(Streamed::NeedsSeeking),
        Err(error) => Err(plain(error)),
    }
}

pub fn seek(file: std::fs::File, kind: ArchiveKind, extractor: &mut Extractor) -> io::Result<()> {
    let mut archive = ZipArchive::new(BufReader::with_capacity(1 << 16, file)).map_err(plain)?;
    let mut visitor = Visitor { kind, extractor };
    (0..archive.len()).try_for_each(|index| visitor.visit_file(&mut archive.by_index(index)?)).map_err(plain)
}

struct Visitor<'a> {
    kind: ArchiveKind,
    extractor: &'a mut Extractor,
}

impl ZipStreamVisitor for Visitor<'_> {
    fn visit_file<R: Read>(&mut self, file: &mut ZipFile<'_, R>) -> ZipResult<()> {
        let name = file.name()?.into_owned();
        match self.kind {
            ArchiveKind::Conda if name.ends_with(".tar.zst") => self.extractor.tar(zstd::Decoder::new(file)?)?,
            ArchiveKind::Conda => {}
            _ if file.is_dir() => {}
            _ => self.extractor.file(&name, is_executable(file.unix_mode()), MTIME, file)?,
        }
        Ok(())
    }

    fn visit_additional_metadata(&mut self, entry: &ZipFileEntry<'_>) -> ZipResult<()> {
        if self.kind != ArchiveKind::Conda && !entry.is_dir() && is_executable(entry.unix_mode()) {
            self.extractor.make_executable(&entry.name()?)?;
        }
        Ok(())
    }
}

fn is_executable(mode: Option<u32>) -> bool {
    mode.is_some_and(|mode| mode & 0o100 != 0)
}

fn plain(error: ZipError) -> io::Error {
    match error {
        ZipError::Io(error) => error,
        error => io::Error::other(error),
    }
}
