use std::process::ExitCode;

fn main() -> ExitCode {
    cudaenv::cli::main()
}
