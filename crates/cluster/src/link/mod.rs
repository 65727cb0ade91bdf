//! The connection to the broker, and how requests survive its loss.

mod outbox;
mod pull;

use std::future::Future;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use async_nats::connection::State;
use async_nats::jetstream::ErrorCode;
use async_nats::jetstream::context::{GetStreamError, GetStreamErrorKind};
use async_nats::{Client, Event};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use self::outbox::Outbox;
pub(crate) use self::outbox::{Ack, Ticket};
pub(crate) use self::pull::{Delivered, Pull, Pulled};
use crate::{Error, Options, Result};

/// Between tries of a request or a connection: quick enough to go unnoticed, slow enough for a
/// hundred nodes to share a starting broker.
pub(crate) const RETRY: Duration = Duration::from_millis(100);
/// After a broker restart, every node gets this long to reconnect and vouch for its running jobs
/// before anyone pulls, which would have them delivered again.
const SETTLE: Duration = Duration::from_millis(500);
/// Three unanswered pings end a connection, within the default failure timeout.
const PING: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(crate) struct Link {
    pub client: Client,
    /// While connected, the time from which pulls may be sent.
    state: watch::Receiver<Option<Instant>>,
    pub outbox: Outbox,
}

/// Numbers the client's connections. The number changes as soon as one is seen to be lost.
fn connection(client: &Client) -> u64 {
    2 * client.statistics().connects.load(Relaxed) + u64::from(client.connection_state() != State::Connected)
}

/// Whether the broker has answered that there is no such stream.
pub(crate) fn is_missing(error: &GetStreamError) -> bool {
    matches!(error.kind(), GetStreamErrorKind::JetStream(cause) if cause.error_code() == ErrorCode::STREAM_NOT_FOUND)
}

impl Link {
    pub async fn connect(options: &Options) -> Result<Self> {
        let (servers, client) = options.for_client()?;
        let (sender, state) = watch::channel(Some(Instant::now()));
        let client = client
            .name("lanepool")
            .ping_interval(PING)
            .reconnect_delay_callback(|tries| if tries > 1 { RETRY } else { Duration::ZERO })
            .event_callback(move |event| {
                let connected = sender.borrow().is_some();
                match event {
                    Event::Disconnected => drop(sender.send(None)),
                    Event::Connected if !connected => drop(sender.send(Some(Instant::now() + SETTLE))),
                    _ => {}
                }
                async {}
            })
            .connect(servers)
            .await
            .map_err(|cause| Error::broker(format_args!("cannot connect: {cause}")))?;
        Ok(Self { outbox: Outbox::start(&client), client, state })
    }

    pub fn is_connected(&self) -> bool {
        self.state.borrow().is_some()
    }

    async fn connected(&self) {
        let _ = self.state.clone().wait_for(Option::is_some).await;
    }

    /// Ends when the connection is next lost or regained.
    pub fn changed(&self) -> impl Future<Output = ()> + use<> {
        let mut state = self.state.clone();
        state.mark_unchanged();
        async move { drop(state.changed().await) }
    }

    /// Ends when pulls may be sent.
    pub async fn settled(&self) {
        loop {
            let state = *self.state.borrow();
            match state {
                None => self.connected().await,
                Some(time) if time > Instant::now() => sleep_until(time).await,
                Some(_) => return,
            }
        }
    }

    /// Whether the connection has only just been regained.
    pub fn is_settling(&self) -> bool {
        self.state.borrow().is_some_and(|time| time > Instant::now())
    }

    /// Runs `request` once connected, and gives up on it as soon as its answer cannot come.
    pub async fn attempt<T>(&self, request: impl Future<Output = Result<T>>) -> Result<T> {
        self.connected().await;
        tokio::select! {
            biased;
            result = request => result,
            () = self.changed() => Err(Error::broker("the connection was lost")),
        }
    }

    /// Repeats a request until it succeeds. After a reconnection it lets the cluster settle first.
    pub async fn persist<T, F: Future<Output = Result<T>>>(&self, request: impl Fn() -> F) -> T {
        loop {
            self.settled().await;
            match self.attempt(request()).await {
                Ok(value) => return value,
                Err(_) => sleep(RETRY).await,
            }
        }
    }
}
