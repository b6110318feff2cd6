//! `cargo xtask bench-logs`: how fast `diagnose` reads a long training log, and in how much memory.

use std::io::{BufWriter, Write};

use anyhow::Result;

use super::measure::{Sample, median};
use crate::product;

const LOG_BYTES: usize = 1_000_000_000;
const ROUNDS: usize = 3;

pub fn run() -> Result<()> {
    let (binary, scratch) = (product::build()?, product::scratch()?);
    let (path, start) = (
        scratch.path().join("log"),
        fs_err::read_to_string(crate::in_repository("tests/cases/logs/healthy-tf29-numa-node.log"))?,
    );
    for (title, steps_per_start) in [("mostly progress lines", 1000), ("nothing but known messages", 0)] {
        let step = |step| format!("{step}/1000 [=====>......] - ETA: 41s - loss: 0.{step:04} - accuracy: 0.9172\n");
        let part = start.clone() + &(0..steps_per_start).map(step).collect::<String>();
        let mut log = BufWriter::new(fs_err::File::create(&path)?);
        (0..LOG_BYTES / part.len()).try_for_each(|_| log.write_all(part.as_bytes()))?;
        log.into_inner()?.sync_all()?;

        let sample = |_| {
            let mut command = product::cudaenv(&binary, scratch.path());
            command.arg("diagnose").arg(&path);
            Sample::of([command])
        };
        let samples = (0..ROUNDS).map(sample).collect::<Result<Vec<_>>>()?;
        let speed = LOG_BYTES as f64 / 1e6 / median(samples.iter().map(|sample| sample.wall));
        let peak = samples.iter().map(|sample| sample.peak_bytes).max().unwrap_or(0);
        println!("{title}: {speed:.0} MB/s, peak memory {}", cudaenv::text::size(peak));
    }
    Ok(())
}
