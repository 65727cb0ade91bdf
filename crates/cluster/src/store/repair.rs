//! Makes good what a crash of the broker, or a fault in it, can leave behind.

use std::time::Duration;

use async_nats::jetstream::consumer::Info;
use async_nats::jetstream::message::{PublishMessage, StreamMessage};
use async_nats::jetstream::stream::{RawMessageErrorKind, Stream};
use futures_util::TryStreamExt;
use futures_util::future::try_join_all;
use tokio::time::sleep;

use super::{Store, layout};
use crate::link::RETRY;
use crate::{Error, Result};

/// Server 2.9 crashes if a read meets the making of its stream. So when the broker comes back without its data,
/// the reads that were under way get this long to fail, and later ones wait for the streams.
const RESTORE_AFTER: Duration = Duration::from_millis(250);
/// Server 2.9.10 moves a consumer's place back whenever nobody takes a redelivery. Below zero, it comes out past this.
const WRAPPED: u64 = u64::MAX / 2;

impl Store {
    /// Makes the streams again whenever the broker comes back without them.
    pub async fn keep_streams(&self) {
        let mut changed = self.link.changed();
        loop {
            changed.await;
            changed = self.link.changed();
            while self.link.attempt(self.restore()).await.is_err() {
                sleep(RETRY).await;
            }
        }
    }

    async fn restore(&self) -> Result<()> {
        if self.jobs.get_info().await.is_err() {
            sleep(RESTORE_AFTER).await;
        }
        let streams = layout(&self.name, self.settings).map(|config| self.js.get_or_create_stream(config));
        try_join_all(streams).await.map_err(Error::broker)?;
        self.rewind_consumers().await
    }

    /// Comes before a read of the pool table. See [`RESTORE_AFTER`].
    pub(super) async fn await_table(&self) {
        let mut missing = false;
        while self.link.is_settling() && self.table.stream.get_info().await.is_err() {
            missing = true;
            sleep(RETRY).await;
        }
        if missing {
            // A stream is listed before it is ready.
            sleep(RETRY / 2).await;
        }
    }

    /// A power cut, or on some servers a kill, can take a stream back to before a consumer's place. Messages
    /// up to that place would be stored and never delivered, so the consumer is made again before any is sent.
    pub(super) async fn rewind_consumers(&self) -> Result<()> {
        // A replica gets its messages back from the others, and may answer while it is behind them.
        if self.settings.replicas > 1 {
            return Ok(());
        }
        for stream in [&self.jobs, &self.results, &self.permits] {
            let consumers = consumers(stream).await?;
            let last = stream.get_info().await.map_err(Error::broker)?.state.last_sequence;
            rewind_past(stream, consumers, last).await?;
        }
        Ok(())
    }

    /// Frees the messages that the broker holds and would never deliver. The allocator does it now and then.
    pub async fn repair(&self) -> Result<()> {
        rewind_past(&self.permits, consumers(&self.permits).await?, WRAPPED).await?;
        for stream in [&self.jobs, &self.results] {
            let sound = rewind_past(stream, consumers(stream).await?, WRAPPED).await?;
            self.rescue_stranded(stream, sound).await?;
        }
        Ok(())
    }

    /// Stores again each job or result that its consumer counts as done, though it is still in the stream. The
    /// broker writes the two down apart, so a crash can leave such a message, and it would never be delivered.
    /// Most have been done, but nothing tells which.
    async fn rescue_stranded(&self, stream: &Stream, consumers: Vec<Info>) -> Result<()> {
        // A message is removed a moment after its acknowledgement is counted.
        sleep(self.beat()).await;
        let state = stream.get_info().await.map_err(Error::broker)?.state;
        for consumer in consumers {
            let (subject, done) = (&consumer.config.filter_subject, consumer.ack_floor.stream_sequence);
            while (state.first_sequence..=state.last_sequence).contains(&done)
                && let Some(message) = oldest(stream, subject).await?
                && message.sequence <= done
            {
                let id = format!("stranded-{}-{}", message.sequence, message.time);
                let copy = PublishMessage::build().message_id(id).payload(message.payload);
                let sent = self.js.send_publish(message.subject, copy).await.map_err(Error::broker)?;
                sent.await.map_err(Error::broker)?;
                stream.delete_message(message.sequence).await.map_err(Error::broker)?;
            }
        }
        Ok(())
    }

    /// Ends when the broker holds nothing more of the jobs of this kind that it has accepted so far, nor of their
    /// results for this submitter. A result is stored before its job is removed, and read before it is removed
    /// itself, so any that the submitter has not had by then is lost.
    pub async fn outlast(&self, kind: &str, submitter: u128) {
        for (stream, subject) in [(&self.jobs, self.job_subject(kind)), (&self.results, self.result_subject(submitter))]
        {
            // The second time covers the copies that `rescue_stranded` has made meanwhile.
            for _ in 0..2 {
                let last = self
                    .link
                    .persist(async || stream.get_info().await.map_err(Error::broker))
                    .await
                    .state
                    .last_sequence;
                while self.link.persist(|| oldest(stream, &subject)).await.is_some_and(|first| first.sequence <= last) {
                    sleep(self.failure_timeout).await;
                }
            }
        }
    }
}

async fn consumers(stream: &Stream) -> Result<Vec<Info>> {
    stream.consumers().try_collect().await.map_err(Error::broker)
}

/// Makes again the consumers whose place is past `last`, and returns the others.
async fn rewind_past(stream: &Stream, mut consumers: Vec<Info>, last: u64) -> Result<Vec<Info>> {
    for ahead in consumers.extract_if(.., |consumer| consumer.delivered.stream_sequence > last).collect::<Vec<_>>() {
        // Another process may have just deleted it.
        let _ = stream.delete_consumer(&ahead.name).await;
        stream.create_consumer(ahead.config).await.map_err(Error::broker)?;
    }
    Ok(consumers)
}

async fn oldest(stream: &Stream, subject: &str) -> Result<Option<StreamMessage>> {
    match stream.get_first_raw_message_by_subject(subject, 1).await {
        Ok(message) => Ok(Some(message)),
        Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound => Ok(None),
        Err(error) => Err(Error::broker(error)),
    }
}
