//! An HTTP server on loopback, which answers as a test says and remembers what it was sent.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

pub struct Reply {
    pub status: u16,
    /// A header line, or nothing.
    pub header: String,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn ok(body: impl Into<Vec<u8>>) -> Self {
        Self {
            body: body.into(),
            ..Self::status(200, "")
        }
    }

    pub fn status(status: u16, header: &str) -> Self {
        Self {
            status,
            header: header.into(),
            body: Vec::new(),
        }
    }
}

impl Server {
    /// `answer` is given the whole request as text.
    pub fn start(answer: impl Fn(&str) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            requests: Arc::default(),
        };
        let shared = Arc::new((answer, server.requests.clone()));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let shared = shared.clone();
                std::thread::spawn(move || serve(&stream, &shared.0, &shared.1));
            }
        });
        server
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

fn serve(
    mut stream: &TcpStream,
    answer: impl Fn(&str) -> Reply,
    log: &Mutex<Vec<String>>,
) -> std::io::Result<()> {
    let mut reader = BufReader::new(stream);
    let mut request = String::new();
    while reader.read_line(&mut request)? > 2 {}
    let length = request
        .lines()
        .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    reader
        .take(length.unwrap_or(0))
        .read_to_string(&mut request)?;
    log.lock().unwrap().push(request.clone());
    // As a proxy, it plays the far server too.
    if request.starts_with("CONNECT") {
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        return serve(stream, answer, log);
    }
    let Reply {
        status,
        header,
        body,
    } = answer(&request);
    let header = if header.is_empty() {
        header
    } else {
        header + "\r\n"
    };
    write!(
        stream,
        "HTTP/1.1 {status} X\r\n{header}Connection: close\r\nContent-Length: {}\r\n\r\n",
        body.len()
    )?;
    stream.write_all(&body)
}
