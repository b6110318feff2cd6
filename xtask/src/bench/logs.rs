//! `cargo xtask bench-logs`: how fast `diagnose` reads a long training log, and in how much memory.

use std::io::{BufWriter, Write};

use anyhow::Result;
use cudaenv::error::Exit;

use super::measure::{Sample, median};
use crate::product;

const LOG_BYTES: usize = 1_000_000_000;
const ROUNDS: usize = 3;

pub fn run() -> Result<()> {
    let (binary, scratch) = (product::build()?, product::scratch()?);
    let path = scratch.path().join("log");
    for (title, part, exit) in parts()? {
        let mut log = BufWriter::new(fs_err::File::create(&path)?);
        (0..LOG_BYTES / part.len()).try_for_each(|_| log.write_all(part.as_bytes()))?;
        log.into_inner()?.sync_all()?;

        let sample = |_| {
            let mut command = product::cudaenv(&binary, scratch.path());
            command.arg("diagnose").arg(&path);
            Sample::exiting_with(exit as i32, [command])
        };
        let samples = (0..ROUNDS).map(sample).collect::<Result<Vec<_>>>()?;
        let speed = LOG_BYTES as f64 / 1e6 / median(samples.iter().map(|sample| sample.wall));
        let peak = samples.iter().map(|sample| sample.peak_bytes).max().unwrap_or(0);
        println!("{title}: {speed:.0} MB/s, peak memory {}", cudaenv::text::size(peak));
    }
    Ok(())
}

/// Each log's title, what it repeats, and the verdict on it.
fn parts() -> Result<[(&'static str, String, Exit); 5]> {
    let folder = crate::in_repository("tests/cases/logs");
    let start = fs_err::read_to_string(folder.join("healthy-tf29-numa-node.log"))?;
    let training = |step: fn(u32) -> String| start.clone() + &(0..1000).map(step).collect::<String>();
    let mut cases = fs_err::read_dir(&folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    cases.sort();
    Ok([
        ("Keras 2's progress lines", training(keras_2_step), Exit::Done),
        ("Keras 3's coloured bars", training(keras_3_step), Exit::Done),
        ("TensorFlow's start-up messages", start.clone(), Exit::Done),
        ("Lines of two numbers", training(|step| format!("{step} 0.{step:04}\n")), Exit::Done),
        (
            "Every failure in tests/cases/",
            cases.iter().map(fs_err::read_to_string).collect::<Result<_, _>>()?,
            Exit::Problems,
        ),
    ])
}

fn keras_2_step(step: u32) -> String {
    format!("{step}/1000 [=====>......] - ETA: 41s - loss: 0.{step:04} - accuracy: 0.9172\n")
}

fn keras_3_step(step: u32) -> String {
    let bar = format!("\x1b[32m{}\x1b[0m\x1b[37m{}\x1b[0m", "━".repeat(8), "━".repeat(12));
    format!("\x1b[1m{step}/1000\x1b[0m {bar} \x1b[1m41s\x1b[0m 12ms/step - accuracy: 0.9172 - loss: 0.{step:04}\r")
}
