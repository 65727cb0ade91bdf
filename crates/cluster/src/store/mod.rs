//! A cluster's streams, consumers and buckets on the broker.

mod repair;

use std::collections::HashMap;
use std::future::IntoFuture;
use std::time::Duration;

use async_nats::jetstream::consumer::{AckPolicy, PullConsumer, pull};
use async_nats::jetstream::context::ConsumerInfoErrorKind;
use async_nats::jetstream::stream::{Config, DiscardPolicy, RetentionPolicy, Stream};
use async_nats::jetstream::{self, kv};
use async_nats::{Subject, Subscriber};
use bytes::Bytes;
use futures_util::TryStreamExt;
use futures_util::future::try_join_all;
use ring::digest::{SHA256, digest};
use ring::rand::{SystemRandom, generate};

use crate::link::{Link, is_missing};
use crate::wire::{self, FORMAT_VERSION, History, JobId, Plan, Report};
use crate::{Error, ErrorKind, Options, Result};

/// The largest total. The permit stream holds twice as many tokens, so some are always free.
pub const MAX_CONCURRENCY: u32 = 10_000;
/// Outlasts a long pause of a process, and still has a dead node's jobs running again in seconds.
const DEFAULT_FAILURE_TIMEOUT: Duration = Duration::from_secs(10);
/// Far beyond any healthy backlog, and within a small broker's memory.
const DEFAULT_MAX_QUEUED: u64 = 1_000_000;
/// How long a result waits for a submitter that is away.
const RESULT_AGE: Duration = Duration::from_secs(3600);
/// Clears the history of a job whose node died between acknowledging it and removing its history.
const HISTORY_AGE: Duration = Duration::from_secs(7 * 24 * 3600);
/// How long the broker remembers a job's id, so that sending it again is harmless.
pub(crate) const DUPLICATE_WINDOW: Duration = Duration::from_secs(120);
/// Heartbeats per failure timeout: several may be late before a node counts as dead.
const BEATS: u32 = 10;
/// Glances per heartbeat: a change spreads in a few of them, and a hundred nodes can afford them.
const GLANCES: u32 = 10;
/// JetStream's "no limit"; its 0 means 1000.
const UNLIMITED: i64 = -1;
const PERMITS: &str = "permits";
const PLAN: &str = "plan";

/// What the first process fixes for the cluster.
#[derive(Clone, Copy)]
struct Settings {
    failure_timeout: Duration,
    max_queued: u64,
    replicas: u32,
}

pub(crate) struct Store {
    pub link: Link,
    pub js: jetstream::Context,
    pub name: String,
    pub failure_timeout: Duration,
    histories: kv::Store,
    table: kv::Store,
    jobs: Stream,
    results: Stream,
    permits: Stream,
    settings: Settings,
}

/// The description of each stream.
fn format_mark() -> String {
    format!("lanepool cluster format {FORMAT_VERSION}")
}

/// The streams for jobs, the pool table, results, permits and histories.
fn layout(name: &str, settings: Settings) -> [Config; 5] {
    let base = Config {
        description: Some(format_mark()),
        discard: DiscardPolicy::New,
        num_replicas: settings.replicas as usize,
        ..Config::default()
    };
    let queue = |what: &str| Config {
        name: format!("lanepool_{name}_{what}"),
        subjects: vec![format!("lanepool.{name}.{what}.*")],
        retention: RetentionPolicy::WorkQueue,
        ..base.clone()
    };
    // Made as streams, because the client's call for a bucket needs a newer server than 2.9.
    let bucket = |what: &str| Config {
        name: format!("KV_lanepool_{name}_{what}"),
        subjects: vec![format!("$KV.lanepool_{name}_{what}.>")],
        max_messages_per_subject: 1,
        allow_rollup: true,
        ..base.clone()
    };
    [
        Config {
            max_messages_per_subject: settings.max_queued as i64,
            discard_new_per_subject: true,
            duplicate_window: DUPLICATE_WINDOW,
            ..queue("jobs")
        },
        Config { max_age: settings.failure_timeout, ..bucket("table") },
        Config { max_age: RESULT_AGE, ..queue("results") },
        Config { max_messages: (2 * MAX_CONCURRENCY).into(), ..queue(PERMITS) },
        Config { max_age: HISTORY_AGE, ..bucket("histories") },
    ]
}

/// Any name becomes one harmless token of a subject.
fn kind_token(kind: &str) -> String {
    let hash = digest(&SHA256, kind.as_bytes());
    hash.as_ref()[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}

pub(crate) fn random_id() -> Result<u128> {
    let random = generate(&SystemRandom::new())
        .map_err(|_| Error::new(ErrorKind::NoResources, "the system gave no random numbers"))?;
    Ok(u128::from_ne_bytes(random.expose()))
}

fn agree<T: PartialEq + std::fmt::Debug>(what: &str, asked: Option<T>, fixed: T) -> Result<T> {
    match asked {
        Some(asked) if asked != fixed => Err(Error::invalid(format_args!(
            "this cluster was created with {what} {fixed:?}, not {asked:?}; leave it out or use another name"
        ))),
        _ => Ok(fixed),
    }
}

impl Store {
    pub async fn open(options: &Options, create: bool) -> Result<Self> {
        let link = Link::connect(options).await?;
        let js = jetstream::new(link.client.clone());
        let name = &options.name;
        let asked = Settings {
            failure_timeout: options.failure_timeout.unwrap_or(DEFAULT_FAILURE_TIMEOUT),
            max_queued: options.max_queued.unwrap_or(DEFAULT_MAX_QUEUED),
            replicas: options.replicas.unwrap_or(1),
        };
        let [jobs, table, results, permits, histories] = layout(name, asked);
        let stream = async |config: Config| {
            let stream = match js.get_stream(&config.name).await {
                Ok(stream) => stream,
                Err(error) if !is_missing(&error) => {
                    return Err(Error::broker(format_args!("is JetStream enabled (nats-server -js)? {error}")));
                }
                Err(_) if !create => {
                    return Err(Error::invalid(format_args!("the broker has no cluster named {name}")));
                }
                Err(_) => match js.create_stream(&config).await {
                    Ok(stream) => stream,
                    // Another process may have just made it, with other settings.
                    Err(cause) => js.get_stream(&config.name).await.map_err(|_| Error::broker(cause))?,
                },
            };
            let found = stream.cached_info().config.description.as_deref().unwrap_or_default();
            if found != format_mark() {
                return Err(Error::broker(format_args!(
                    "stream {} is {found:?}, and this build reads format {FORMAT_VERSION}",
                    config.name
                )));
            }
            Ok(stream)
        };
        let bucket = async |stream: &Stream| {
            let name = stream.cached_info().config.name.trim_start_matches("KV_");
            js.get_key_value(name).await.map_err(Error::broker)
        };
        let (jobs, table) = (stream(jobs).await?, stream(table).await?);
        let fixed = &jobs.cached_info().config;
        let settings = Settings {
            failure_timeout: agree("the failure timeout", options.failure_timeout, table.cached_info().config.max_age)?,
            max_queued: agree("max_queued", options.max_queued, fixed.max_messages_per_subject as u64)?,
            replicas: agree("replicas", options.replicas, fixed.num_replicas as u32)?,
        };
        let num_replicas = settings.replicas as usize;
        let store = Self {
            results: stream(Config { num_replicas, ..results }).await?,
            permits: stream(Config { num_replicas, ..permits }).await?,
            histories: bucket(&stream(Config { num_replicas, ..histories }).await?).await?,
            table: bucket(&table).await?,
            name: name.clone(),
            failure_timeout: settings.failure_timeout,
            link,
            js,
            jobs,
            settings,
        };
        store.rewind_consumers().await?;
        Ok(store)
    }

    /// The time between heartbeats.
    pub fn beat(&self) -> Duration {
        (self.failure_timeout / BEATS).min(DEFAULT_FAILURE_TIMEOUT / BEATS)
    }

    /// The time between looks at something that is about to change.
    pub fn glance(&self) -> Duration {
        self.beat() / GLANCES
    }

    /// The largest payload of a job or a result.
    pub fn max_payload(&self) -> usize {
        self.link.client.max_payload().saturating_sub(wire::OVERHEAD)
    }

    pub fn job_subject(&self, kind: &str) -> Subject {
        format!("lanepool.{}.jobs.{}", self.name, kind_token(kind)).into()
    }

    pub fn result_subject(&self, submitter: u128) -> Subject {
        format!("lanepool.{}.results.{submitter:032x}", self.name).into()
    }

    pub fn permit_subject(&self) -> Subject {
        format!("lanepool.{}.{PERMITS}.token", self.name).into()
    }

    fn nudge_subject(&self) -> Subject {
        format!("lanepool.{}.nudge", self.name).into()
    }

    /// Has every node take its next heartbeat early.
    pub fn nudge(&self) {
        self.link.outbox.tell(self.nudge_subject(), "");
    }

    pub async fn nudges(&self) -> Result<Subscriber> {
        self.link.client.subscribe(self.nudge_subject()).await.map_err(Error::broker)
    }

    pub async fn store_result(&self, submitter: u128, result: Bytes) -> Result<()> {
        let stored = self.js.publish(self.result_subject(submitter), result).await.map_err(Error::broker)?;
        stored.into_future().await.map(drop).map_err(Error::broker)
    }

    fn consumer(&self, name: String, filter: Subject) -> pull::Config {
        pull::Config {
            durable_name: Some(name),
            filter_subject: filter.to_string(),
            ack_policy: AckPolicy::Explicit,
            ack_wait: self.failure_timeout,
            max_ack_pending: UNLIMITED,
            max_waiting: (2 * MAX_CONCURRENCY).into(),
            ..pull::Config::default()
        }
    }

    pub async fn job_consumer(&self, kind: &str) -> Result<PullConsumer> {
        let name = kind_token(kind);
        let config = self.consumer(name.clone(), self.job_subject(kind));
        self.jobs.get_or_create_consumer(&name, config).await.map_err(Error::broker)
    }

    /// The number of stored jobs, taken or not, for each job subject that has any.
    pub async fn unfinished(&self) -> Result<HashMap<String, usize>> {
        let subjects = self.jobs.info_with_subjects(">").await.map_err(Error::broker)?;
        subjects.try_collect().await.map_err(Error::broker)
    }

    /// The attempts so far of a job that has been delivered before.
    pub async fn attempts(&self, id: JobId) -> Result<u32> {
        let record = self.histories.get(id.to_string()).await.map_err(Error::broker)?;
        let history = record.and_then(|record| wire::read_record::<History>("history", &record).ok());
        Ok(history.map_or(1, |history| history.attempts))
    }

    pub async fn set_attempts(&self, id: JobId, attempts: u32) -> Result<()> {
        let record = wire::write_record(&History { attempts });
        self.histories.put(id.to_string(), record).await.map(drop).map_err(Error::broker)
    }

    /// Purges, because deleting a key would leave a marker.
    pub async fn forget_attempts(&self, id: JobId) -> Result<()> {
        let purge = self.histories.stream.purge().filter(format!("{}{id}", self.histories.prefix));
        purge.await.map(drop).map_err(Error::broker)
    }

    pub async fn result_consumer(&self, submitter: u128) -> Result<PullConsumer> {
        let name = format!("{submitter:032x}");
        let config = pull::Config {
            inactive_threshold: RESULT_AGE,
            ..self.consumer(name.clone(), self.result_subject(submitter))
        };
        self.results.get_or_create_consumer(&name, config).await.map_err(Error::broker)
    }

    /// Removes a submitter's consumer and the results that it will never read.
    pub async fn forget_submitter(&self, submitter: u128) -> Result<()> {
        self.results.delete_consumer(&format!("{submitter:032x}")).await.map_err(Error::broker)?;
        let unread = self.results.purge().filter(self.result_subject(submitter).as_str());
        unread.await.map(drop).map_err(Error::broker)
    }

    /// The total lives in the permit consumer alone, so one write sets and enforces it.
    pub async fn set_total(&self, total: Option<u32>) -> Result<()> {
        let config = pull::Config {
            max_ack_pending: total.map_or(UNLIMITED, i64::from),
            ..self.consumer(PERMITS.into(), self.permit_subject())
        };
        self.permits.create_consumer(config).await.map(drop).map_err(Error::broker)
    }

    pub async fn total(&self) -> Result<Option<u32>> {
        match self.permits.consumer_info(PERMITS).await {
            Ok(info) => Ok(u32::try_from(info.config.max_ack_pending).ok()),
            Err(error) if error.kind() == ConsumerInfoErrorKind::NotFound => Ok(None),
            Err(error) => Err(Error::broker(error)),
        }
    }

    /// Never creates it, which would overwrite the total.
    pub async fn permit_consumer(&self) -> Result<PullConsumer> {
        self.permits.get_consumer(PERMITS).await.map_err(Error::broker)
    }

    pub async fn write_report(&self, report: &Report) -> Result<()> {
        let key = format!("node.{}", report.id);
        self.table.put(key, wire::write_record(report)).await.map(drop).map_err(Error::broker)
    }

    pub async fn remove_report(&self, id: &str) -> Result<()> {
        self.table.delete(format!("node.{id}")).await.map_err(Error::broker)
    }

    /// The live nodes, smallest first. A row that cannot be read is no node of this cluster.
    pub async fn reports(&self) -> Result<Vec<Report>> {
        self.await_table().await;
        let prefix = &self.table.prefix;
        let subjects = self.table.stream.info_with_subjects(format!("{prefix}node.*")).await.map_err(Error::broker)?;
        let subjects: Vec<(String, usize)> = subjects.try_collect().await.map_err(Error::broker)?;
        let rows = subjects.iter().map(|(subject, _)| self.table.get(subject.trim_start_matches(prefix)));
        let rows = try_join_all(rows).await.map_err(Error::broker)?;
        let mut reports: Vec<Report> =
            rows.iter().flatten().filter_map(|row| wire::read_record("node", row).ok()).collect();
        reports.sort_by(|a, b| (a.own_threads, &a.id).cmp(&(b.own_threads, &b.id)));
        Ok(reports)
    }

    /// The plan's revision, 0 if it has expired, and the plan unless it is resigned or unreadable.
    pub async fn plan(&self) -> Result<(u64, Option<Plan>)> {
        self.await_table().await;
        let entry = self.table.entry(PLAN).await.map_err(Error::broker)?;
        Ok(entry.map_or((0, None), |entry| (entry.revision, wire::read_record(PLAN, &entry.value).ok())))
    }

    /// Takes or renews the allocator's lease, if nobody has written since `revision`. With no plan,
    /// resigns it.
    pub async fn write_plan(&self, plan: Option<&Plan>, revision: u64) -> Result<u64> {
        let record = plan.map(wire::write_record).unwrap_or_default();
        self.table.update(PLAN, record, revision).await.map_err(Error::broker)
    }
}
