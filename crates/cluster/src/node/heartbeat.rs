//! Keeps a node's row in the pool table, and runs the allocator when this node holds the lease.
//!
//! The lease is the plan's own key. It expires like a row, and is written only over a known revision.

use std::future::Future;
use std::sync::Arc;

use async_nats::Subscriber;
use futures_util::{FutureExt, StreamExt};
use tokio::sync::{oneshot, watch};
use tokio::time::{Instant, sleep, timeout};

use super::{Event, Events};
use crate::store::Store;
use crate::wire::{Plan, Report};
use crate::{Error, Result};

/// Heartbeats between two looks for stranded messages, each of which lists the consumers.
const REPAIR_EVERY: u32 = 5;

pub(super) struct Heartbeat {
    store: Arc<Store>,
    events: Events,
    nudges: Subscriber,
    /// The row as last written.
    row: Report,
    /// The last plan seen, whose profile a new allocator carries on.
    plan: Plan,
    planned: watch::Sender<bool>,
    /// When, as the allocator, to look next for messages that the broker has stranded.
    repair_at: Instant,
}

impl Heartbeat {
    /// The row goes in before the total is first read, so that whoever sets one waits for this node too.
    pub async fn join(store: Arc<Store>, events: Events, row: Report) -> Result<Self> {
        let nudges = store.nudges().await?;
        store.write_report(&row).await?;
        store.nudge();
        let (planned, repair_at) = (watch::Sender::new(false), Instant::now());
        Ok(Self { store, events, nudges, row, plan: Plan::default(), planned, repair_at })
    }

    /// Ends when the node works to a plan that includes it, or, as the allocator may be dead, after a beat.
    pub fn planned(&self) -> impl Future<Output = ()> + use<> {
        let (mut planned, limit) = (self.planned.subscribe(), self.store.beat());
        async move { drop(timeout(limit, planned.wait_for(|&planned| planned)).await) }
    }

    pub async fn run(&mut self) {
        let store = self.store.clone();
        loop {
            // A request that a broker never answers must not use up the failure timeout.
            let beat = timeout(store.failure_timeout / 2, store.link.attempt(self.beat())).await;
            let changed = store.link.changed();
            sleep(store.glance()).await;
            if matches!(beat, Ok(Ok(true))) {
                tokio::select! {
                    () = sleep(store.beat() - store.glance()) => {}
                    () = changed => {}
                    _ = self.nudges.next() => {}
                }
            }
            while let Some(Some(_)) = self.nudges.next().now_or_never() {}
        }
    }

    /// Returns whether the node has settled, so that the next beat is not urgent.
    async fn beat(&mut self) -> Result<bool> {
        let store = &self.store;
        let (total, (revision, stored)) = tokio::try_join!(store.total(), store.plan())?;
        let (sender, row) = oneshot::channel();
        let _ = self.events.send(Event::Beat(total, stored.clone(), sender));
        let row = row.await.map_err(|_| Error::closed())?;
        store.write_report(&row).await?;
        if row.takes_work() != std::mem::replace(&mut self.row, row).takes_work() {
            store.nudge();
        }

        let id = &self.row.id;
        let included = stored.as_ref().is_some_and(|plan| plan.total == total && plan.nodes.contains_key(id));
        let leads = stored.as_ref().is_none_or(|plan| plan.allocator == *id);
        self.planned.send_replace(included);
        if let Some(plan) = stored {
            self.plan = plan;
        }
        let settled = (included || self.row.leaving) && self.plan.counted == total.is_some();
        if leads {
            let (plan, _) = Plan::survey(store, id, &self.plan).await?;
            store.write_plan(Some(&plan), revision).await?;
            let threads = |plan: &Plan| plan.nodes.values().map(|node| node.threads).collect::<Vec<_>>();
            if threads(&plan) != threads(&self.plan) {
                store.nudge();
            }
            if Instant::now() >= self.repair_at {
                self.repair_at = Instant::now() + REPAIR_EVERY * store.beat();
                let store = store.clone();
                tokio::spawn(async move { store.link.attempt(store.repair()).await });
            }
        }
        Ok(settled)
    }

    /// Removes the row and resigns the lease. Failing that, they expire.
    pub async fn leave(&self) {
        let (store, id) = (&self.store, &self.row.id);
        let leave = async {
            store.remove_report(id).await?;
            if let (revision, Some(plan)) = store.plan().await?
                && plan.allocator == *id
            {
                store.write_plan(None, revision).await?;
            }
            store.nudge();
            store.link.outbox.flush().await;
            Ok::<_, Error>(())
        };
        if store.link.is_connected() {
            let _ = timeout(store.failure_timeout, leave).await;
        }
    }
}
