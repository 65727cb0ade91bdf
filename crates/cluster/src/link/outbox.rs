//! Sends acknowledgements, and other messages whose loss a timeout makes good.
//!
//! An acknowledgement names its message by a number alone. A broker that has crashed may give that number
//! to a new message, which the acknowledgement would remove. So one that has outlived its connection is sent
//! only after a look at what has the number now.

use async_nats::jetstream::stream::RawMessageErrorKind;
use async_nats::{Client, Subject, jetstream};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;
use tokio::time::sleep;

use super::{RETRY, connection, is_missing};
use crate::wire::{self, Origin};

/// What a delivery is acknowledged with.
#[derive(Clone)]
pub(crate) struct Ticket {
    pub reply: Subject,
    pub(super) connection: u64,
}

#[derive(Clone, Copy)]
pub(crate) enum Ack {
    Done,
    InProgress,
    HandBack,
    /// For a job that this node would only pull and refuse again: it stays away for 100 ms.
    HandBackLater,
}

impl Ack {
    pub fn body(self) -> &'static str {
        match self {
            Self::Done => "+ACK",
            Self::InProgress => "+WPI",
            Self::HandBack => "-NAK",
            Self::HandBackLater => r#"-NAK {"delay":100000000}"#,
        }
    }
}

enum Outgoing {
    Message(Subject, &'static str),
    Ack(Ticket, Ack),
    Flush(oneshot::Sender<()>),
}

/// Never blocks, as the client's own queue does when it fills up with no connection.
#[derive(Clone)]
pub(crate) struct Outbox(UnboundedSender<Outgoing>);

impl Outbox {
    pub(super) fn start(client: &Client) -> Self {
        let ((outbox, outgoing), (doubt, doubtful)) = (unbounded_channel(), unbounded_channel());
        tokio::spawn(send_certain(client.clone(), outgoing, doubt));
        tokio::spawn(send_doubtful(client.clone(), doubtful));
        Self(outbox)
    }

    pub fn tell(&self, subject: Subject, body: &'static str) {
        let _ = self.0.send(Outgoing::Message(subject, body));
    }

    pub fn acknowledge(&self, ticket: Ticket, ack: Ack) {
        let _ = self.0.send(match ack {
            // It cannot wait, and at worst it delays the return of a dead node's job.
            Ack::InProgress => Outgoing::Message(ticket.reply, ack.body()),
            _ => Outgoing::Ack(ticket, ack),
        });
    }

    /// Ends when all that came before has been written to the connection.
    pub async fn flush(&self) {
        let (done, flushed) = oneshot::channel();
        let _ = self.0.send(Outgoing::Flush(done));
        let _ = flushed.await;
    }
}

async fn send(client: &Client, outgoing: Outgoing) {
    match outgoing {
        Outgoing::Message(subject, body) => drop(client.publish(subject, body.into()).await),
        Outgoing::Ack(ticket, ack) => drop(client.publish(ticket.reply, ack.body().into()).await),
        Outgoing::Flush(_done) => drop(client.flush().await),
    }
}

async fn send_certain(client: Client, mut outbox: UnboundedReceiver<Outgoing>, doubt: UnboundedSender<Outgoing>) {
    while let Some(outgoing) = outbox.recv().await {
        match &outgoing {
            Outgoing::Ack(ticket, _) if ticket.connection != connection(&client) => drop(doubt.send(outgoing)),
            Outgoing::Flush(_) => drop(doubt.send(outgoing)),
            _ => send(&client, outgoing).await,
        }
    }
}

async fn send_doubtful(client: Client, mut outbox: UnboundedReceiver<Outgoing>) {
    while let Some(outgoing) = outbox.recv().await {
        if !matches!(&outgoing, Outgoing::Ack(ticket, _) if !is_stored(&client, &ticket.reply).await) {
            send(&client, outgoing).await;
        }
    }
}

/// Whether the broker at the end of the present connection has the very message that `reply` stands for.
async fn is_stored(client: &Client, reply: &str) -> bool {
    let Some(origin) = wire::read_origin(reply) else { return false };
    loop {
        let asked_in = connection(client);
        match look_up(client, &origin).await {
            _ if asked_in != connection(client) => {}
            Some(stored) => return stored,
            None => sleep(RETRY).await,
        }
    }
}

/// `None` if the broker cannot tell yet.
async fn look_up(client: &Client, origin: &Origin<'_>) -> Option<bool> {
    let stream = match jetstream::new(client.clone()).get_stream(origin.stream).await {
        Ok(stream) => stream,
        Err(error) => return is_missing(&error).then_some(false),
    };
    // A stream that was made since then may not be ready, and a read would crash server 2.9.
    if stream.cached_info().created.unix_timestamp_nanos() > origin.stored_ns {
        return Some(false);
    }
    match stream.get_raw_message(origin.number).await {
        Ok(message) => Some(message.time.unix_timestamp_nanos() == origin.stored_ns),
        Err(error) => (error.kind() == RawMessageErrorKind::NoMessageFound).then_some(false),
    }
}
