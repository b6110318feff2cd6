//! `init --install` and `--uninstall`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::{Run, Sandbox, as_people_save};

#[test]
fn the_line_is_added_once_and_taken_out_leaving_every_other_byte() {
    let sandbox = Sandbox::new();
    let mut files = as_people_save("Set-Alias é ls\n# cudaenv init powershell, some day\n").split_off(1);
    files.push(b"# Latin-1: \xe9\n".to_vec());
    for before in files {
        let path = sandbox.write("home/.config/powershell/Microsoft.PowerShell_profile.ps1", &before);
        sandbox.cudaenv("init powershell --install").ok().says("Added");
        sandbox.cudaenv("init powershell --install").ok().says("already has the line");
        sandbox.cudaenv("init powershell --install --on-cd").ok();
        assert_eq!(cudaenv::text::read(&path).unwrap().matches("Invoke-Expression\n").count(), 1);
        sandbox.cudaenv("init powershell --uninstall").ok();
        assert_eq!(fs::read(&path).unwrap(), before);
    }
}

#[test]
fn a_linked_file_stays_a_link_with_its_mode() {
    let sandbox = Sandbox::new();
    let real = sandbox.write("dotfiles/bashrc", "alias l=ls");
    fs::set_permissions(&real, PermissionsExt::from_mode(0o640)).unwrap();
    std::os::unix::fs::symlink(&real, sandbox.path("home/.bashrc")).unwrap();
    sandbox.cudaenv("init bash --install").ok();
    assert!(fs::read_to_string(&real).unwrap().starts_with("alias l=ls\neval "));
    assert!(sandbox.path("home/.bashrc").is_symlink());
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_line_typed_from_the_readme_counts_and_one_woven_into_other_code_is_left() {
    let sandbox = Sandbox::new();
    let path = sandbox.write("home/.zshrc", "a\neval \"$(cudaenv init zsh)\" # mine\nb\n");
    sandbox.cudaenv("init zsh --uninstall").ok();
    assert_eq!(fs::read_to_string(&path).unwrap(), "a\nb\n");

    for around in ["if true; then\n  LINE\nfi\n", "if true; then\n\nLINE\nfi\n", "true && LINE\n", "f() {\nLINE\n}\n"] {
        let woven = around.replace("LINE", "eval \"$(cudaenv init zsh)\"");
        sandbox.write("home/.zshrc", &woven);
        sandbox.cudaenv("init zsh --uninstall").exits(1).says("a line of your own");
        assert_eq!(fs::read_to_string(&path).unwrap(), woven);
    }
}

#[test]
fn the_line_names_the_link_that_started_us() {
    let sandbox = Sandbox::new();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_cudaenv"), sandbox.path("current")).unwrap();
    sandbox.command(sandbox.path("current")).args(["init", "sh", "--install"]).ok().says("/current' init sh");
}
