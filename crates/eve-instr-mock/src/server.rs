//! The listener, its threads and its settings.

use std::{
    io::{self, BufReader},
    net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream},
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use parking_lot::Mutex;
use socket2::{Domain, Socket, Type};

use crate::{Reply, Request, http, service::RequestHandler};

/// The listen backlog, large enough for all of a load test's clients to connect at once.
const BACKLOG: i32 = 4096;

/// The settings of a [`MockModel`].
#[must_use]
pub struct Builder {
    pub(crate) key: Option<String>,
    pub(crate) context_window: usize,
    pub(crate) min_cached_tokens: usize,
    pub(crate) recording: bool,
    pub(crate) replies: Box<dyn Fn(&Request) -> Reply + Send + Sync>,
}

impl Builder {
    /// Requires this API key, in the header that each API reads. By default no key is needed.
    pub fn key(self, key: impl Into<String>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    /// Refuses prompts of more than `tokens`, with each API's own error. By default there is no limit.
    pub fn context_window(self, tokens: usize) -> Self {
        Self { context_window: tokens, ..self }
    }

    /// Caches no prefix shorter than this. The default is 1,024 tokens.
    pub fn min_cached_tokens(self, tokens: usize) -> Self {
        Self { min_cached_tokens: tokens, ..self }
    }

    /// Turns off request recording, for load tests. Calls are still counted, and refusals recorded.
    pub fn without_recording(self) -> Self {
        Self { recording: false, ..self }
    }

    /// Sets the callback that replies once the script is empty, in place of `ok`. It may run concurrently.
    pub fn replies(self, replies: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self { replies: Box::new(replies), ..self }
    }

    /// Listens on a free loopback port.
    pub fn start(self) -> io::Result<MockModel> {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
        socket.bind(&SocketAddr::from((Ipv4Addr::LOCALHOST, 0)).into())?;
        socket.listen(BACKLOG)?;
        let listener = TcpListener::from(socket);
        let address = listener.local_addr()?;
        let shared = Arc::new(ServerState {
            service: RequestHandler::new(self),
            connections: Mutex::default(),
            stopping: AtomicBool::new(false),
        });
        let acceptor = thread::Builder::new().spawn({
            let shared = Arc::clone(&shared);
            move || accept(&listener, &shared)
        })?;
        Ok(MockModel { address, shared, acceptor: Some(acceptor) })
    }
}

struct ServerState {
    service: RequestHandler,
    /// Every connection so far. Each connection's thread owns the stream.
    connections: Mutex<Vec<Weak<TcpStream>>>,
    stopping: AtomicBool,
}

/// A running server. Dropping it closes its port and its connections.
pub struct MockModel {
    address: SocketAddr,
    shared: Arc<ServerState>,
    acceptor: Option<JoinHandle<()>>,
}

impl MockModel {
    /// A builder with the default settings. Finish it with [`start`](Builder::start).
    pub fn builder() -> Builder {
        Builder {
            key: None,
            context_window: usize::MAX,
            min_cached_tokens: 1024,
            recording: true,
            replies: Box::new(|_| Reply::text("ok")),
        }
    }

    /// The address that the server listens on.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The base URL for Chat Completions, Responses and Messages.
    pub fn base_url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    /// The base URL at which the server acts as the Vercel AI Gateway.
    pub fn gateway_url(&self) -> String {
        self.provider_url("gateway")
    }

    /// The base URL at which the server acts as `deepseek`, `google`, `groq`, `mistral`,
    /// `openrouter` or `xai`.
    pub fn provider_url(&self, provider: &str) -> String {
        format!("http://{}/{provider}/v1", self.address)
    }

    /// Queues replies, one for each of the next requests that break no rule.
    pub fn script(&self, replies: impl IntoIterator<Item = Reply>) {
        self.shared.service.script.lock().extend(replies);
    }

    /// The requests so far, including refused ones. Each is recorded before it is answered.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.service.requests.lock().clone()
    }

    /// Why each refused request was refused.
    pub fn refusals(&self) -> Vec<String> {
        self.shared.service.refusals.lock().clone()
    }

    /// How many requests have arrived, whether or not they are recorded.
    pub fn calls(&self) -> usize {
        self.shared.service.calls.load(Ordering::SeqCst)
    }

    /// How many connections have been opened.
    pub fn connections(&self) -> usize {
        self.shared.connections.lock().len()
    }
}

impl Drop for MockModel {
    fn drop(&mut self) {
        self.shared.stopping.store(true, Ordering::SeqCst);
        // The accepting thread wakes only for a new connection.
        if TcpStream::connect(self.address).is_ok() {
            _ = self.acceptor.take().map(JoinHandle::join);
        }
        for stream in self.shared.connections.lock().iter().filter_map(Weak::upgrade) {
            _ = stream.shutdown(Shutdown::Both);
        }
    }
}

fn accept(listener: &TcpListener, shared: &Arc<ServerState>) {
    for stream in listener.incoming() {
        if shared.stopping.load(Ordering::SeqCst) {
            return;
        }
        let started = stream.map(Arc::new).and_then(|stream| {
            shared.connections.lock().push(Arc::downgrade(&stream));
            let shared = Arc::clone(shared);
            thread::Builder::new().spawn(move || serve(&stream, &shared.service))
        });
        if started.is_err() {
            // Out of descriptors or threads: give other connections time to end.
            thread::sleep(Duration::from_millis(10));
        }
    }
}

fn serve(stream: &TcpStream, service: &RequestHandler) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut reader = BufReader::new(stream);
    loop {
        let (response, reply) = service.answer(http::read(&mut reader)?);
        http::write(stream, response, &reply)?;
    }
}
