//! Makes real archives of each kind.

use std::io::{Cursor, Write};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

#[derive(Clone)]
pub enum Item {
    File(Vec<u8>),
    Program(Vec<u8>),
    Link(&'static str),
    HardLink(&'static str),
    Device,
}

pub type Items = Vec<(String, Item)>;

pub fn file(path: &str, content: impl Into<Vec<u8>>) -> (String, Item) {
    (path.to_owned(), Item::File(content.into()))
}

pub fn program(path: &str, content: impl Into<Vec<u8>>) -> (String, Item) {
    (path.to_owned(), Item::Program(content.into()))
}

pub fn link(path: &str, target: &'static str) -> (String, Item) {
    (path.to_owned(), Item::Link(target))
}

pub fn tar(items: &Items) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (path, item) in items {
        let (kind, mode, content, target) = match item {
            Item::File(content) => (tar::EntryType::Regular, 0o644, &content[..], ""),
            Item::Program(content) => (tar::EntryType::Regular, 0o755, &content[..], ""),
            Item::Link(target) => (tar::EntryType::Symlink, 0o777, &[][..], *target),
            Item::HardLink(target) => (tar::EntryType::Link, 0o644, &[][..], *target),
            Item::Device => (tar::EntryType::Char, 0o644, &[][..], ""),
        };
        let mut header = tar::Header::new_gnu();
        // Written as bytes, since the builder refuses the names that some tests need.
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_mtime(1_500_000_000);
        header.set_size(content.len() as u64);
        header.set_cksum();
        builder.append(&header, content).unwrap();
    }
    builder.into_inner().unwrap()
}

pub fn bzip2(bytes: &[u8], level: u32) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::new(level));
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn fill<W: Write + std::io::Seek>(mut zip: ZipWriter<W>, items: &Items, method: CompressionMethod) -> W {
    for (path, item) in items {
        let (mode, content) = match item {
            Item::File(content) => (0o644, content),
            Item::Program(content) => (0o755, content),
            _ => panic!("a zip file holds only files"),
        };
        zip.start_file(path, SimpleFileOptions::default().compression_method(method).unix_permissions(mode)).unwrap();
        zip.write_all(content).unwrap();
    }
    zip.finish().unwrap()
}

pub fn zip(items: &Items) -> Vec<u8> {
    fill(ZipWriter::new(Cursor::new(Vec::new())), items, CompressionMethod::Deflated).into_inner()
}

/// As written to a pipe: each entry's size comes after its content.
pub fn piped_zip(items: &Items) -> Vec<u8> {
    fill(ZipWriter::new_stream(Vec::new()), items, CompressionMethod::Deflated).into_inner()
}

pub fn conda(items: &Items) -> Vec<u8> {
    let (info, rest): (Items, Items) = items.iter().cloned().partition(|(path, _)| path.starts_with("info/"));
    let part = |items| zstd::encode_all(&tar(items)[..], 1).unwrap();
    let parts =
        vec![file("metadata.json", "{}"), file("pkg-x.tar.zst", part(&rest)), file("info-x.tar.zst", part(&info))];
    fill(ZipWriter::new(Cursor::new(Vec::new())), &parts, CompressionMethod::Stored).into_inner()
}

/// A wheel's files, with the metadata that every wheel has.
pub fn wheel_items(name: &str, version: &str, requires: &[&str], mut items: Items) -> Items {
    let info = format!("{name}-{version}.dist-info");
    let requires: String = requires.iter().map(|it| format!("Requires-Dist: {it}\n")).collect();
    let metadata = format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requires}\nA stand-in.\n");
    items.push(file(&format!("{info}/METADATA"), metadata));
    let record: String = items.iter().map(|(path, _)| format!("{path},sha256=unchecked,1\n")).collect();
    items.push(file(&format!("{info}/RECORD"), record));
    items
}
