//! A long job runs on a thread of its own, which never touches Python. The caller's thread waits
//! without the GIL, calls the listener, and sees Ctrl-C.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::thread;
use std::time::{Duration, Instant};

use halograph::Event;
use halograph::bindings::{Cancellation, printable};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::errors::raise;

/// How often signals are looked for.
const TICK: Duration = Duration::from_millis(50);
/// What an interrupted training gets to finish its epoch, from which it can then resume.
const EPOCH_GRACE: Duration = Duration::from_secs(2);
/// What any other job gets to notice. METIS cannot, and is left to end by itself.
const GRACE: Duration = Duration::from_millis(500);

pub type Tell<'a> = &'a mut (dyn FnMut(Event) -> ControlFlow<()> + Send);

/// The kind of an event, its line for people, and an epoch's JSON.
type Message = (&'static str, String, Option<String>);

/// Calls any `listener` with each [`Message`]. If that gives true for an epoch, training ends.
pub fn run<T: Send + 'static>(
    py: Python,
    listener: Option<&Bound<PyAny>>,
    job: impl FnOnce(Tell) -> halograph::Result<T> + Send + 'static,
) -> PyResult<T> {
    let (post, mut messages) = channel();
    let (reply, replies) = channel();
    let stop = Cancellation::default();
    let mut has_started = false;
    let own = stop.clone();
    let worker = thread::Builder::new().spawn(move || {
        own.adopt();
        job(&mut move |event| {
            let _ = message(event).map(|message| post.send(message));
            let ends = matches!(event, Event::Epoch(_)) && replies.recv().unwrap_or(true);
            if ends { Break(()) } else { Continue(()) }
        })
    })?;
    let listened = listen(py, &mut messages, None, |message| {
        let kind = message.0;
        has_started |= kind == "started";
        let ends = listener.map_or(Ok(false), |listener| listener.call1(message)?.is_truthy())?;
        let _ = (kind == "epoch").then(|| reply.send(ends));
        Ok(())
    });
    drop(reply);
    if let Err(interruption) = listened {
        // Training has a model to save, so only a second Ctrl-C leaves before it has.
        let mut wait = |limit| listen(py, &mut messages, limit, |_| Ok(()));
        let first = if has_started { wait(Some(EPOCH_GRACE)) } else { Ok(()) };
        stop.cancel();
        first.and_then(|()| wait((!has_started).then_some(GRACE)))?;
        return Err(interruption);
    }
    let crashed =
        |_| PyRuntimeError::new_err("halograph failed by a fault of its own; please report it");
    py.detach(|| worker.join()).map_err(crashed)?.map_err(raise)
}

/// Until the job has ended, or `limit` has passed.
fn listen(
    py: Python,
    messages: &mut Receiver<Message>,
    limit: Option<Duration>,
    mut on_message: impl FnMut(Message) -> PyResult<()>,
) -> PyResult<()> {
    let clock = Instant::now();
    while limit.is_none_or(|limit| clock.elapsed() < limit) {
        let messages = &mut *messages;
        match py.detach(move || messages.recv_timeout(TICK)) {
            Ok(message) => on_message(message)?,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
        py.check_signals()?;
    }
    Ok(())
}

fn message(event: Event) -> Option<Message> {
    Some(match event {
        Event::Note(note) => ("note", printable(note).into(), None),
        Event::Warning(warning) => ("warning", printable(warning).into(), None),
        Event::Started { .. } => ("started", String::new(), None),
        Event::Epoch(epoch) => {
            let line = if epoch.logged { epoch.to_string() } else { String::new() };
            ("epoch", line, Some(epoch.to_json()))
        }
        _ => return None,
    })
}
