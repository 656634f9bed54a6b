//! Connections: how many, how slow, and how they end.

use std::io;
use std::sync::Arc;

use axum::Router;
use axum::serve::Listener;
use halograph::serving::Limits;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
#[cfg(unix)]
use tokio::signal::unix::{Signal as Stream, SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows;
use tokio::sync::Semaphore;
use tokio::time::sleep;
use tokio_io_timeout::TimeoutStream;

use crate::Signal;

/// A connection's buffer, which must hold a request's headers.
const BUFFER: usize = 16 << 10;
/// Connections beyond `max_queue`, for idle clients and for telling others that the queue is full.
const SPARE: usize = 512;

/// The memory that all connections may take.
pub fn bytes(limits: &Limits) -> usize {
    2 * BUFFER * (limits.max_queue + SPARE)
}

/// Answers with `router` until a signal comes. Then it lets the requests in flight finish, unless
/// Ctrl-C comes after that.
pub async fn run(
    mut listener: TcpListener,
    router: Router,
    limits: &Limits,
    signals: &mut Signals,
) -> Signal {
    let (open, graceful) =
        (Arc::new(Semaphore::new(limits.max_queue + SPARE)), GracefulShutdown::new());
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(limits.timeout).max_buf_size(BUFFER);
    let accept = async {
        loop {
            let place = open.clone().acquire_owned().await;
            let (stream, _) = Listener::accept(&mut listener).await;
            // An option that cannot be set, like a connection that breaks, concerns one client alone.
            let _ = stream.set_nodelay(true);
            let mut stream = TimeoutStream::new(stream);
            stream.set_write_timeout(Some(limits.timeout));
            let service = TowerToHyperService::new(router.clone());
            let connection =
                graceful.watch(http.serve_connection(TokioIo::new(Box::pin(stream)), service));
            tokio::spawn(async move { drop((connection.await, place)) });
        }
    };
    let signal = tokio::select! {
        signal = signals.next() => signal,
        never = accept => never,
    };
    drop(listener);
    tokio::select! {
        () = graceful.shutdown() => signal,
        () = sleep(3 * limits.timeout) => signal,
        _ = signals.interrupt.recv() => Signal::Interrupt,
    }
}

#[cfg(unix)]
pub struct Signals {
    interrupt: Stream,
    terminate: Stream,
}

#[cfg(windows)]
pub struct Signals {
    interrupt: windows::CtrlC,
    terminate: windows::CtrlShutdown,
}

impl Signals {
    pub fn new() -> io::Result<Self> {
        #[cfg(unix)]
        let (interrupt, terminate) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        #[cfg(windows)]
        let (interrupt, terminate) = (windows::ctrl_c()?, windows::ctrl_shutdown()?);
        Ok(Self { interrupt, terminate })
    }

    async fn next(&mut self) -> Signal {
        tokio::select! {
            _ = self.interrupt.recv() => Signal::Interrupt,
            _ = self.terminate.recv() => Signal::Terminate,
        }
    }
}
