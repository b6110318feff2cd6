//! A static web server on loopback that misbehaves on request.

use std::collections::{HashMap, VecDeque};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Instant;

#[derive(Clone, Debug)]
pub enum Fault {
    /// Closes the connection after this many bytes of the body.
    Cut(usize),
    /// Sends this many bytes of the body, then nothing until the client leaves.
    Stall(usize),
    /// A status, and any further header lines.
    Status(u16, &'static str),
    IgnoreRange,
    Corrupt,
    LoginPage,
    /// The file and then much more, with no length stated.
    Overlong,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub target: String,
    pub headers: HashMap<String, String>,
    pub time: Instant,
}

impl Request {
    pub fn range_start(&self) -> Option<usize> {
        self.headers.get("range")?.strip_prefix("bytes=")?.strip_suffix('-')?.parse().ok()
    }
}

#[derive(Default)]
struct State {
    faults: HashMap<String, VecDeque<Fault>>,
    requests: Vec<Request>,
}

pub struct Server {
    pub address: String,
    state: Arc<Mutex<State>>,
}

impl Server {
    pub fn serve(root: PathBuf) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { address: listener.local_addr().unwrap().to_string(), state: Arc::default() };
        let state = Arc::clone(&server.state);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (state, root) = (Arc::clone(&state), root.clone());
                std::thread::spawn(move || answer(stream, root, &state));
            }
        });
        server
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The next requests for the file called `name` meet these faults, one each.
    pub fn fail(&self, name: &str, faults: impl IntoIterator<Item = Fault>) {
        self.state.lock().unwrap().faults.insert(name.to_owned(), faults.into_iter().collect());
    }

    /// The requests so far whose target ends with `ending`.
    pub fn requests(&self, ending: &str) -> Vec<Request> {
        self.state.lock().unwrap().requests.iter().filter(|it| it.target.ends_with(ending)).cloned().collect()
    }

    pub fn range_starts(&self, name: &str) -> Vec<Option<usize>> {
        self.requests(name).iter().map(Request::range_start).collect()
    }
}

fn read_request(stream: &TcpStream) -> Option<Request> {
    let mut lines = BufReader::new(stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let target = lines.next()?.split(' ').nth(1)?.to_owned();
    let header = |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
    Some(Request { target, headers: lines.filter_map(header).collect(), time: Instant::now() })
}

fn answer(mut stream: TcpStream, root: PathBuf, state: &Mutex<State>) -> io::Result<()> {
    let Some(request) = read_request(&stream) else { return Ok(()) };
    let fault = {
        let mut state = state.lock().unwrap();
        state.requests.push(request.clone());
        state.faults.get_mut(request.target.rsplit('/').next().unwrap()).and_then(VecDeque::pop_front)
    };
    // A proxy is asked for the whole address.
    let path = request.target.strip_prefix("http://").map_or(&*request.target, |rest| &rest[rest.find('/').unwrap()..]);
    let path = root.join(&path[1..]);
    let content = std::fs::read(if path.is_dir() { path.join("index.html") } else { path });

    let head = |status: u16, more: &str| format!("HTTP/1.1 {status} X\r\nConnection: close\r\n{more}\r\n").into_bytes();
    let mut content = match (&fault, content) {
        (Some(Fault::Status(status, more)), _) => return stream.write_all(&head(*status, more)),
        (Some(Fault::LoginPage), _) => b"\n<!DOCTYPE html><form>Campus Wi-Fi: sign in</form>".to_vec(),
        (Some(Fault::Overlong), Ok(content)) => return stream.write_all(&[head(200, ""), content.repeat(50)].concat()),
        (_, Ok(content)) => content,
        (_, Err(_)) => return stream.write_all(&head(404, "")),
    };
    let length = content.len();
    if matches!(fault, Some(Fault::Corrupt)) {
        content[length / 2] ^= 1;
    }
    let start = request.range_start().filter(|_| !matches!(fault, Some(Fault::IgnoreRange | Fault::LoginPage)));
    let body = &content[start.unwrap_or(0)..];
    let range = start.map(|start| format!("Content-Range: bytes {start}-{}/{length}\r\n", length - 1));
    let headers = format!("Content-Length: {}\r\n{}", body.len(), range.unwrap_or_default());
    stream.write_all(&head(if start.is_some() { 206 } else { 200 }, &headers))?;
    match fault {
        Some(Fault::Cut(count)) => stream.write_all(&body[..count]),
        Some(Fault::Stall(count)) => stream.write_all(&body[..count]).and_then(|()| stream.read(&mut [0]).map(drop)),
        _ => stream.write_all(body),
    }
}
