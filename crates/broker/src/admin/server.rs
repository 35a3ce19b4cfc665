//! Takes the console's connections, of which there are only so many.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::pin::pin;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};
use tracing::{dispatcher, info, warn};

use super::guard::{Certificate, Visitor};
use super::keys::Keys;
use super::routes;
use super::state::Admin;
use crate::bounds::ACCEPT_PAUSE_MS;
use crate::broker::StartError;
use crate::config::ConsoleSettings;
use crate::console::{Console, Controls};

/// Beyond these, the oldest that has shown no token gives way to a new one.
const CONNECTIONS: usize = 256;
/// So many may use the spare descriptors, so that an operator can still look.
const CONNECTIONS_IN_SHORTAGE: usize = 8;
/// For a TLS handshake, and for each request's head, be it the first or one after a pause.
const PATIENCE: Duration = Duration::from_secs(10);
/// Room for the longest address that HTTP's parser takes, which is 64 KiB.
const HEAD_BYTES: usize = 80 << 10;
/// A watcher whose machine has gone must not keep its stream for good.
const PROBE_AFTER: Duration = Duration::from_secs(60);
/// A reader that has stalled must not keep its stream or its answer once its token is gone.
const ACCESS_REVIEW: Duration = Duration::from_secs(2);

/// The console's port. It is opened before the store, so that a taken one fails the start at once.
#[derive(Debug)]
pub(crate) struct Bound {
    socket: TcpListener,
    console: Console,
}

/// Dropping it closes every connection and joins the thread.
#[derive(Debug)]
pub(crate) struct Server {
    /// `None` on a node that only answers the others.
    console: Option<Console>,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Bound {
    pub(crate) fn open(settings: &ConsoleSettings, keys: &Keys) -> Result<Self, StartError> {
        let open = || {
            let socket = TcpListener::bind(settings.address)?;
            socket.set_nonblocking(true)?;
            Ok((socket.local_addr()?, socket))
        };
        let place = format!("{} for the console", settings.address);
        let (address, socket) = open().map_err(|error| StartError::listen(place, error))?;
        let console =
            Console { address, has_tls: keys.tls.is_some(), made_token: keys.made_token.clone() };
        info!("Opening the console on {}.", console.url());
        Ok(Self { socket, console })
    }
}

impl Server {
    /// `None` if there is nobody to serve.
    pub(crate) fn start(
        bound: Option<Bound>,
        broker: Controls,
    ) -> Result<Option<Self>, StartError> {
        if bound.is_none() && broker.peers.is_none() {
            return Ok(None);
        }
        let (socket, console) = bound.map(|Bound { socket, console }| (socket, console)).unzip();
        let (stop, stopped) = oneshot::channel();
        let (report, started) = std::sync::mpsc::channel();
        let logger = dispatcher::get_default(Clone::clone);
        // The runtime stays on its thread, since the caller's may be one where it cannot be dropped.
        let run = move || match prepare(socket, broker) {
            Ok(runtime) => {
                _ = report.send(Ok(()));
                _ = runtime.block_on(stopped);
                // A reload may be waiting for the very thread that is stopping the broker.
                runtime.shutdown_background();
            }
            Err(error) => _ = report.send(Err(error)),
        };
        let builder = thread::Builder::new().name("dunlin-console".into());
        let thread = builder.spawn(move || dispatcher::with_default(&logger, run));
        let thread = thread.map_err(StartError::console)?;
        let started = started.recv().map_err(io::Error::other).flatten();
        started.map_err(StartError::console)?;
        Ok(Some(Self { console, running: Some((stop, thread)) }))
    }

    pub(crate) fn console(&self) -> Option<&Console> {
        self.console.as_ref()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            // A panic has been reported where it happened.
            _ = thread.join();
        }
    }
}

/// A runtime that has the console's tasks, and has yet to run them.
fn prepare(socket: Option<TcpListener>, broker: Controls) -> io::Result<Runtime> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let entered = runtime.enter();
    let admin = Arc::new(Admin::new(broker));
    let router = routes::router(Arc::clone(&admin));
    if let Some(socket) = socket {
        runtime.spawn(accept(tokio::net::TcpListener::from_std(socket)?, admin, router));
    }
    drop(entered);
    Ok(runtime)
}

async fn accept(socket: tokio::net::TcpListener, admin: Arc<Admin>, router: Router) {
    let mut open: Vec<(Arc<Visitor>, AbortHandle)> = Vec::new();
    loop {
        let Ok((stream, address)) = socket.accept().await else {
            // The workers log a lack of descriptors.
            sleep(Duration::from_millis(ACCEPT_PAUSE_MS)).await;
            continue;
        };
        open.retain(|(_, task)| !task.is_finished());
        if open.len() >= CONNECTIONS
            || open.len() >= CONNECTIONS_IN_SHORTAGE && crate::net::check_room(&socket).is_err()
        {
            let Some(at) = open.iter().position(|(visitor, _)| !visitor.is_known()) else {
                continue;
            };
            open.remove(at).1.abort();
        }
        let visitor =
            Arc::new(Visitor::new(SocketAddr::new(address.ip().to_canonical(), address.port())));
        let task =
            tokio::spawn(attend(stream, Arc::clone(&visitor), Arc::clone(&admin), router.clone()));
        open.push((visitor, task.abort_handle()));
    }
}

async fn attend(stream: TcpStream, visitor: Arc<Visitor>, admin: Arc<Admin>, router: Router) {
    // Neither is needed for a right answer.
    _ = stream.set_nodelay(true);
    _ = SockRef::from(&stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(PROBE_AFTER));
    let Some(handshake) = admin.keys().tls.as_ref().map(|tls| tls.server().begin()) else {
        return converse(stream, visitor, &admin, router).await;
    };
    let accepted = tokio_rustls::TlsAcceptor::from(handshake.config()).accept(stream);
    let Ok(accepted) = timeout(PATIENCE, accepted).await else { return };
    let refusal = match accepted {
        Ok(stream) => {
            let chain = stream.get_ref().1.peer_certificates().unwrap_or_default().to_vec();
            match handshake.conclude(&chain) {
                Ok(peer) => {
                    visitor.certificate.get_or_init(|| Certificate { peer, chain });
                    return converse(stream, visitor, &admin, router).await;
                }
                Err(refusal) => refusal,
            }
        }
        // Anything else is the socket's doing.
        Err(error) => {
            match error.get_ref().filter(|_| error.kind() == io::ErrorKind::InvalidData) {
                Some(cause) => handshake.explain(cause),
                None => return,
            }
        }
    };
    if admin.refusals.is_due() {
        warn!("Console connection from {} refused: {refusal}.", visitor.address);
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    visitor: Arc<Visitor>,
    admin: &Admin,
    router: Router,
) {
    let router = TowerToHyperService::new(router);
    let service = service_fn(|mut request| {
        request.extensions_mut().insert(Arc::clone(&visitor));
        router.call(request)
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(HEAD_BYTES);
    let mut conversation = pin!(http.serve_connection(TokioIo::new(stream), service));
    let mut was_shut_out = false;
    // A peer that leaves or talks nonsense has had its answer.
    while timeout(ACCESS_REVIEW, &mut conversation).await.is_err() {
        // The first time, it may be waiting for the answer to that very reload.
        let is_shut_out = visitor.has_lost_access(&admin.keys());
        if is_shut_out && was_shut_out {
            return;
        }
        was_shut_out = is_shut_out;
    }
}
