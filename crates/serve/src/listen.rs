//! Connections: how many, how slow, and how they end.

use std::io;
use std::time::Duration;

use axum::Router;
use axum::http::Request;
use halograph::serving::Limits;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
#[cfg(unix)]
use tokio::signal::unix::{Signal as Stream, SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows;
use tokio::time::sleep;
use tokio_io_timeout::TimeoutStream;

use crate::connections::{Activity, Connections};

/// What ended the server.
#[derive(PartialEq)]
pub enum Signal {
    /// Ctrl-C.
    Interrupt,
    /// SIGTERM.
    Terminate,
}

/// A connection's buffer, which must hold a request's headers.
const BUFFER: usize = 16 << 10;
/// Connections beyond `max_queue`, for idle clients and for telling others that the queue is full.
const SPARE: usize = 512;

/// The pause where no connection can be accepted, and none be closed.
const BACK_OFF: Duration = Duration::from_millis(50);

/// The memory that all connections may take.
pub fn bytes(limits: &Limits) -> usize {
    2 * BUFFER * (limits.max_queue + SPARE)
}

/// Answers with `router` until a signal comes. Then it lets the requests in flight finish, unless
/// Ctrl-C comes after that.
pub async fn run(
    listener: TcpListener,
    router: Router,
    limits: &Limits,
    signals: &mut Signals,
) -> Signal {
    let mut connections = Connections::default();
    let graceful = GracefulShutdown::new();
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(limits.timeout).max_buf_size(BUFFER);
    let accept = async {
        loop {
            let stream = next_client(&listener, &mut connections, limits.max_queue + SPARE).await;
            // An option that cannot be set, like a connection that breaks, concerns one client alone.
            let _ = stream.set_nodelay(true);
            let mut stream = TimeoutStream::new(stream);
            stream.set_write_timeout(Some(limits.timeout));
            let activity = Activity::new();
            let routes = TowerToHyperService::new(router.clone());
            let own = activity.clone();
            let service = service_fn(move |mut request: Request<_>| {
                own.touch();
                request.extensions_mut().insert(own.clone());
                routes.call(request)
            });
            let connection =
                graceful.watch(http.serve_connection(TokioIo::new(Box::pin(stream)), service));
            connections.spawn(activity, async move { drop(connection.await) });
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

/// Accepts a client, and makes room for it among at `most` so many.
async fn next_client(listener: &TcpListener, open: &mut Connections, most: usize) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                while open.count() >= most && !open.close_idlest().await {
                    sleep(BACK_OFF).await;
                }
                return stream;
            }
            Err(cause) if cause.kind() == io::ErrorKind::ConnectionAborted => {}
            // The process is out of descriptors, which `ulimit -n` may make fewer than `most`.
            Err(_) if open.close_idlest().await => {}
            Err(_) => sleep(BACK_OFF).await,
        }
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
    #[cfg(unix)]
    pub fn new() -> io::Result<Self> {
        let interrupt = signal(SignalKind::interrupt())?;
        Ok(Self { interrupt, terminate: signal(SignalKind::terminate())? })
    }

    #[cfg(windows)]
    pub fn new() -> io::Result<Self> {
        Ok(Self { interrupt: windows::ctrl_c()?, terminate: windows::ctrl_shutdown()? })
    }

    async fn next(&mut self) -> Signal {
        tokio::select! {
            _ = self.interrupt.recv() => Signal::Interrupt,
            _ = self.terminate.recv() => Signal::Terminate,
        }
    }
}

/// Calls `reload` for each SIGHUP.
pub fn on_hangup(reload: impl Fn() + Send + 'static) -> io::Result<()> {
    #[cfg(unix)]
    {
        let mut hangups = signal(SignalKind::hangup())?;
        tokio::spawn(async move {
            while hangups.recv().await.is_some() {
                reload();
            }
        });
    }
    #[cfg(windows)]
    drop(reload);
    Ok(())
}
