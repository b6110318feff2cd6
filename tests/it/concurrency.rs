//! Many commands on one store.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;

use crate::support::server::Server;
use crate::support::stand_in::{CUDNN, PYTHON, TOOLKIT, WHEEL};
use crate::support::{Ran, Run, Sandbox};

/// Eight installs, with `remove` and `gc` beside them. Returns the server that they used.
fn stampede(nfs: u64) -> Server {
    let sandbox = Sandbox::with_demo();
    let server = Server::serve(sandbox.path("mirror"));
    // It shares only the toolkit and cuDNN with the rest.
    sandbox.install(&format!("cuda-99.0 --name doomed --mirror {}", server.url())).ok();
    let names = ["a", "a", "a", "a", "b", "c", "d", "e"];
    let install = |name| sandbox.install(&format!("demo-1.0 --name {name} --mirror {}", server.url()));
    let mut installs: Vec<_> = names.iter().map(|name| install(name).fault("NFS", nfs).start()).collect();
    while installs.iter_mut().any(|child| child.try_wait().unwrap().is_none()) {
        sandbox.cudaenv("gc").fault("NFS", nfs).ok();
        if sandbox.in_environment("b", "").exists() && sandbox.in_environment("doomed", "").exists() {
            sandbox.cudaenv("remove doomed").fault("NFS", nfs).ok();
        }
    }
    for ran in installs.into_iter().map(Ran::of) {
        assert_eq!(ran.code, Some(0), "{ran:#?}");
    }
    names.iter().chain(&["cuda-99.0"]).for_each(|name| sandbox.assert_whole(name));
    assert_eq!(sandbox.stored("staging"), [""; 0]);
    server
}

#[test]
fn concurrent_installs_are_safe_and_fetch_each_file_once() {
    let server = stampede(0);
    assert_eq!([TOOLKIT, CUDNN, PYTHON, WHEEL].map(|name| server.requests(name).len()), [1; 4]);
}

#[test]
fn they_are_safe_where_locks_exclude_nobody() {
    for _ in 0..3 {
        stampede(1);
    }
}

#[test]
fn a_wait_for_a_lock_says_so() {
    let sandbox = Sandbox::with_demo();
    let lock = std::fs::File::open(sandbox.write("store/locks/env-demo-1.0", "")).unwrap();
    lock.lock().unwrap();
    let mut child = sandbox.install("demo-1.0").start();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap() == "Waiting for another cudaenv to finish with demo-1.0"));
    assert_eq!(sandbox.stored("envs"), [""; 0]);
    lock.unlock().unwrap();
    assert!(child.wait().unwrap().success());
}

#[test]
fn files_are_copied_where_there_are_no_hard_links() {
    for (no_links, links) in [(0, 3), (1, 1)] {
        let sandbox = Sandbox::with_demo();
        sandbox.install("demo-1.0").fault("NO_LINKS", no_links).ok();
        sandbox.assert_whole("demo-1.0");
        assert_eq!(sandbox.in_environment("demo-1.0", "cuda/lib64/libcublas.so.99").metadata().unwrap().nlink(), links);
    }
}
