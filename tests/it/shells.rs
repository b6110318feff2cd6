//! Switching, in real shells.

use std::collections::BTreeMap;
use std::path::Path;

use proptest::prelude::*;

use crate::support::{Run, Sandbox, as_people_save, program, seeded};

type Variables = BTreeMap<String, String>;

const POSIX_SHELLS: [(&str, &str); 3] = [("bash", "bash"), ("zsh", "zsh"), ("dash", "sh")];

/// With `demo-1.0` and `cuda-99.0`, in a store whose path is hard to quote.
fn installed() -> Sandbox {
    let mut sandbox = Sandbox::with_demo();
    sandbox.store = sandbox.path("it's a \"$HOME\" `x` !1 *[y] 中文");
    sandbox.install("demo-1.0").ok();
    sandbox
}

/// Runs a script after `init`, under `set -eu`, in each POSIX shell.
fn in_each_shell(sandbox: &Sandbox, script: &str, check: impl Fn(crate::support::Ran)) {
    for (shell, name) in POSIX_SHELLS.iter().filter_map(|(shell, name)| Some((program(shell)?, name))) {
        check(sandbox.command(shell).args(["-euc", &format!("eval \"$(cudaenv init {name})\"\n{script}")]).ok());
    }
}

/// Reads what `env -0` wrote.
fn saved(path: &Path) -> Variables {
    let text = std::fs::read_to_string(path).unwrap();
    let pairs = text.split_terminator('\0').map(|pair| pair.split_once('=').unwrap());
    pairs.filter(|(name, _)| !["_", "SHLVL"].contains(name)).map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

#[test]
fn use_switch_use_again_and_off() {
    let sandbox = installed();
    let script = "export LIBRARY_PATH= C_INCLUDE_PATH=:/mine CUDA_HOME=/usr/local/cuda XLA_FLAGS=--mine PYTHONHOME=/py
        env -0 > before; cudaenv use demo-1.0; env -0 > first; python; cudaenv current
        cudaenv use 99.0; env -0 > toolkit
        cudaenv use demo-1.0; cudaenv -q use demo-1.0; env -0 > again
        cudaenv off; cudaenv off; env -0 > after";
    in_each_shell(&sandbox, script, |ran| {
        assert_eq!(ran.stdout, "stand-in python\ndemo-1.0\n");
        let [before, first, toolkit, again, after] =
            ["before", "first", "toolkit", "again", "after"].map(|name| saved(&sandbox.path(name)));
        assert_eq!((&before, &first), (&after, &again));

        let root = sandbox.store.join("envs/demo-1.0").display().to_string();
        assert_eq!(first["PATH"], format!("{root}/python/bin:{root}/cuda/bin:{}", before["PATH"]));
        for (name, rest) in [
            ("LD_LIBRARY_PATH", "/lib64"),
            ("LIBRARY_PATH", "/lib64"),
            ("C_INCLUDE_PATH", "/include::/mine"),
            ("CPLUS_INCLUDE_PATH", "/include"),
            ("CUDA_HOME", ""),
            ("CUDA_PATH", ""),
        ] {
            assert_eq!(first[name], format!("{root}/cuda{rest}"));
        }
        assert_eq!(
            first["XLA_FLAGS"],
            format!("--xla_gpu_cuda_data_dir=\"{}/cuda\" --mine", root.replace('"', "\\\""))
        );
        assert_eq!(first["CUDA_CACHE_MAXSIZE"], "4294967296");
        assert_eq!((first.get("PYTHONHOME"), &*toolkit["PYTHONHOME"]), (None, "/py"));
        assert!(toolkit.values().all(|value| !value.contains("demo-1.0")));
    });
}

#[test]
fn off_keeps_what_the_user_changed_meanwhile() {
    let script = r#"PATH=/bin; cudaenv use demo-1.0
        export PATH="/front:$PATH:/back" LD_LIBRARY_PATH="$LD_LIBRARY_PATH:/mine" CUDA_HOME=/chosen XLA_FLAGS="$XLA_FLAGS --x"
        cudaenv off; echo "$PATH $LD_LIBRARY_PATH $CUDA_HOME $XLA_FLAGS ${CUDA_PATH-unset}""#;
    in_each_shell(&installed(), script, |ran| assert_eq!(ran.stdout, "/front:/bin:/back /mine /chosen --x unset\n"));
}

#[test]
fn the_function_passes_on_failures_and_help_and_changes_nothing() {
    let script = r#"cudaenv use 99.0; cudaenv use demo-1.1 || echo "$? $CUDAENV_NAME"; cudaenv use --help; cudaenv run -- sh -c 'exit 7' || echo "status $?""#;
    in_each_shell(&installed(), script, |ran| {
        ran.says("2 cuda-99.0\n").says("did you mean `demo-1.0`").says("Usage: cudaenv use").says("status 7");
    });
}

#[test]
fn use_without_init_explains_the_line_to_add() {
    let ran = installed().cudaenv("use 99.0").env("SHELL", "/bin/zsh").exits(1);
    assert_eq!(ran.says("~/.zshrc").says(r#"eval "$(cudaenv init zsh)""#).stdout, "");
}

#[test]
fn the_default_applies_to_new_shells_and_not_to_nested_ones() {
    let sandbox = installed();
    sandbox.cudaenv("use --default 99.0").ok();
    let script = r#"cudaenv current; cudaenv use demo-1.0; sh -c 'eval "$(cudaenv init sh)"; cudaenv current; cudaenv off; echo "${CUDA_HOME-clean}"'"#;
    in_each_shell(&sandbox, script, |ran| assert_eq!(ran.stdout, "cuda-99.0\ndemo-1.0\nclean\n"));
    sandbox.cudaenv("off --default").ok();
    in_each_shell(&sandbox, "cudaenv current", |ran| assert_eq!(ran.stdout, ""));
}

#[test]
fn the_activate_script_needs_no_cudaenv() {
    let script = r#"PATH=/usr/bin:/bin; unset -f cudaenv; . "$CUDAENV_HOME/envs/demo-1.0/activate"; python"#;
    in_each_shell(&installed(), script, |ran| assert_eq!(ran.stdout, "stand-in python\n"));
}

#[test]
fn run_and_the_script_make_the_same_changes() {
    let sandbox = installed();
    let value = || prop::option::of("[a:' *$\\\\\n]{0,5}");
    let check = |(path, flags, home, edit): (Option<String>, Option<String>, Option<String>, Option<String>)| {
        let script = r#". "$CUDAENV_HOME/envs/demo-1.0/activate"
            if [ "${EDIT+x}" ]; then export LIBRARY_PATH="$EDIT$LIBRARY_PATH$EDIT" XLA_FLAGS="$XLA_FLAGS$EDIT"; fi
            cudaenv run 99.0 -- env -0 > by-run; eval "$(cudaenv env 99.0)"; env -0 > by-script"#;
        let variables = [("LIBRARY_PATH", path), ("XLA_FLAGS", flags), ("PYTHONHOME", home), ("EDIT", edit)];
        sandbox
            .command("sh")
            .args(["-euc", script])
            .envs(variables.into_iter().filter_map(|(name, it)| Some((name, it?))))
            .ok();
        prop_assert_eq!(saved(&sandbox.path("by-run")), saved(&sandbox.path("by-script")));
        Ok(())
    };
    seeded(60).run(&(value(), value(), value(), value()), check).unwrap();
}

#[test]
fn run_passes_on_codes_and_signals_and_has_codes_of_its_own() {
    let sandbox = installed();
    sandbox.cudaenv("run demo-1.0 -- sh -c").arg("exit 42").exits(42);
    let killed = sandbox.cudaenv("run demo-1.0 -- sh -c").arg("kill -TERM $$").status().unwrap();
    assert_eq!(std::os::unix::process::ExitStatusExt::signal(&killed), Some(15));
    assert_eq!(sandbox.cudaenv("run demo-1.0 -- python --json -q").ok().stdout, "stand-in python --json -q\n");
    sandbox.cudaenv("run absent -- true").exits(125);
    sandbox.cudaenv("run demo-1.0").exits(125);
    sandbox.cudaenv("run demo-1.0 -- ./manifests/demo.toml").exits(126);
    sandbox.cudaenv("run demo-1.0 -- no-such-program").exits(127);
}

#[test]
fn a_project_file_names_the_environment_and_never_runs() {
    let sandbox = installed();
    let deep = sandbox.write("project/src/deep/file", "").with_file_name("");
    for bytes in as_people_save("# for the thesis\nDEMO-1.0\n") {
        sandbox.write("project/.cudaenv-version", bytes);
        assert_eq!(sandbox.cudaenv("run -- printenv CUDAENV_NAME").current_dir(&deep).ok().stdout, "demo-1.0\n");
    }
    sandbox.write("project/.cudaenv-version", "$(touch ran)\n");
    in_each_shell(&sandbox, "cd project; cudaenv use || test ! -e ran", |ran| _ = ran.says("does not hold one name"));
}

#[test]
fn what_we_print_passes_shellcheck() {
    let Some(shellcheck) = program("shellcheck") else { return };
    let sandbox = Sandbox::with_demo();
    sandbox.install("demo-1.0").ok();
    for command in ["init sh", "init bash", "env demo-1.0"] {
        let script = sandbox.write("script", sandbox.cudaenv(command).ok().stdout);
        sandbox.command(&shellcheck).arg(script).ok();
    }
}
