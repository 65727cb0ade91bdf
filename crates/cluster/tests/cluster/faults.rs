//! Nodes die and pause, and the broker restarts.

use std::collections::HashSet;

use futures_util::{StreamExt, TryStreamExt};
use lanepool_cluster::ErrorKind::{Broker as BrokerError, Failed, TimedOut};
use lanepool_cluster::Options;

use crate::support::{NodeSpec, Nodes, now, until_true};
use crate::*;

/// `KILL_JOBS` makes a longer run.
#[test]
fn ten_thousand_jobs_survive_repeated_kills() {
    let count: usize = std::env::var("KILL_JOBS").map_or(10_000, |text| text.parse().unwrap());
    let (broker, cluster) = start();
    let spec = NodeSpec { max_attempts: 100, ..NodeSpec::new(&broker, 4, &["a", "b"]) };
    let mut nodes = Nodes::default();
    (0..3).for_each(|_| _ = nodes.add(&spec));
    for _ in 0..count / 10_000 {
        let mut batches = Vec::new();
        for _ in 0..10 {
            let started = nodes.starts().len();
            batches.extend([Batch::send(&cluster, "a", "echo", 500), Batch::send(&cluster, "b", "sleep 2000", 500)]);
            until_true("they are under way", || nodes.starts().len() > started + 100);
            let oldest = nodes.processes.len() - 3;
            nodes.processes[oldest].kill();
            nodes.add(&spec);
        }
        batches.into_iter().for_each(Batch::check);
    }
    let ran = || nodes.starts().into_iter().map(|start| start.id).collect::<HashSet<_>>().len();
    until_true("every job is on record", || ran() == count);
    assert!(nodes.starts().iter().any(|start| start.attempt > 1), "no kill caught a job");
    until_true("the queues are empty", || cluster.status().unwrap().kinds.iter().all(|kind| kind.queued == 0));
}

#[test]
fn a_killed_nodes_job_keeps_its_id_and_counts_its_attempts() {
    let (broker, cluster) = start();
    let (mut nodes, gate) = (Nodes::of(&broker, &[1, 1], &["a"]), Gate::new(&broker, "gate"));
    let job = Batch::send(&cluster, "a", &gate.command(), 1);
    let first = nodes.await_running(1).remove(0);
    nodes.processes[first.node].kill();
    until_true("it runs again", || nodes.starts().len() == 2);
    let second = &nodes.starts()[1];
    assert_eq!((&second.id, first.attempt, second.attempt), (&first.id, 1, 2));
    gate.open();
    job.check();
}

#[test]
fn a_job_that_kills_nodes_fails_alone() {
    let (broker, cluster) = start();
    let (mut nodes, gate) = (Nodes::default(), Gate::new(&broker, "gate"));
    let spec = NodeSpec { max_attempts: 3, ..NodeSpec::new(&broker, 8, &["a"]) };
    nodes.add(&spec);
    let bystanders = Batch::send(&cluster, "a", &gate.command(), 3);
    nodes.await_running(3);
    let killer = Batch::send(&cluster, "a", "die", 1);
    until_true("the node is dead", || !nodes.processes[0].is_alive());
    gate.open();
    let outcome = support::until("it has failed", || {
        if !nodes.processes.last_mut().unwrap().is_alive() {
            nodes.add(&spec);
        }
        killer.0.try_recv().ok()
    });
    assert_fails(outcome.1, Failed, "gave up after 3 attempts");
    bystanders.check();
    let attempts = nodes.starts().into_iter().filter(|start| start.payload.starts_with("die"));
    // When a dead node's request is all that waits for a redelivery, server 2.9.10 sends its last message as new.
    let (first, later): (Vec<_>, Vec<_>) = attempts.map(|start| start.attempt).partition(|&attempt| attempt == 1);
    assert!(!first.is_empty());
    assert_eq!(later, [2, 3]);
}

#[test]
fn a_long_job_runs_once_even_while_its_node_is_leaving() {
    let (broker, cluster) = start();
    let mut nodes = Nodes::of(&broker, &[2, 2], &["a"]);
    cluster.set_concurrency(Some(4)).unwrap();
    let job = Batch::send(&cluster, "a", &format!("sleep {}", (FAILURE_TIMEOUT * 5 / 2).as_micros()), 1);
    let node = nodes.await_running(1)[0].node;
    nodes.dismiss(node);
    job.check();
    assert!(nodes.processes[node].0.wait().unwrap().success());
    assert_eq!(nodes.starts().len(), 1);
    assert_eq!(cluster.status().unwrap().nodes.len(), 1);
}

#[test]
fn a_node_that_leaves_under_load_repeats_no_job() {
    let (broker, cluster) = start_patient();
    let mut nodes = Nodes::of(&broker, &[2, 2], &["a", "b"]);
    let batches = [Batch::send(&cluster, "a", "sleep 2000", 500), Batch::send(&cluster, "b", "echo", 1000)];
    nodes.dismiss(0);
    batches.into_iter().for_each(Batch::check);
    until_true("all are on record", || nodes.starts().len() == 1500);
    assert!(nodes.starts().iter().all(|start| start.attempt == 1));
}

#[test]
fn a_paused_node_loses_its_job_and_then_rejoins() {
    let (broker, cluster) = start();
    let (mut nodes, gate) = (Nodes::of(&broker, &[1, 1], &["a"]), Gate::new(&broker, "gate"));
    cluster.set_concurrency(Some(1)).unwrap();
    let job = Batch::send(&cluster, "a", &gate.command(), 1);
    let paused = nodes.await_running(1)[0].node;
    nodes.processes[paused].signal(libc::SIGSTOP);
    nodes.await_running(2);
    until_true("it is out of the table", || cluster.status().unwrap().nodes.len() == 1);
    gate.open();
    job.check();
    nodes.processes[paused].signal(libc::SIGCONT);
    until_true("it is back", || cluster.status().unwrap().nodes.len() == 2);
    nodes.await_running(0);
    let began = now();
    Batch::send(&cluster, "a", "sleep 2000", 50).check();
    assert_eq!(nodes.peak(began..now()), 1);
}

/// Server 2.9.10 moves a consumer's place back by one whenever the only request for a redelivery is a dead node's.
/// Below zero, the place wraps round.
#[test]
fn permits_flow_after_dead_nodes_have_set_their_consumer_back() {
    let (broker, cluster) = start();
    let _nodes = Nodes::of(&broker, &[1], &["a"]);
    cluster.set_concurrency(Some(1)).unwrap();
    with_jetstream(&broker, async |js| {
        let (client, next) = (js.client(), "$JS.API.CONSUMER.MSG.NEXT.lanepool_default_permits.permits");
        js.publish("lanepool.default.permits.token", "".into()).await.unwrap().await.unwrap();
        let mut inbox = client.subscribe("taker").await.unwrap();
        client.publish_with_reply(next, "taker", "1".into()).await.unwrap();
        let permit = inbox.next().await.unwrap().reply.unwrap();
        for _ in 0..5 {
            client.publish(permit.clone(), "-NAK".into()).await.unwrap();
            client.publish_with_reply(next, "nobody", "1".into()).await.unwrap();
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    });
    Batch::send(&cluster, "a", "echo", 3).check();
    assert_eq!(cluster.status().unwrap().total, Some(1));
}

#[test]
fn jobs_and_the_total_survive_a_killed_broker() {
    let (mut broker, cluster) = start();
    let (nodes, gate) = (Nodes::of(&broker, &[3, 3], &["a"]), Gate::new(&broker, "gate"));
    // The broker may forget that it has delivered the held jobs, and then both nodes run each.
    cluster.set_concurrency(Some(5)).unwrap();
    let held = Batch::send(&cluster, "a", &gate.command(), 2);
    nodes.await_running(2);
    let flowing = Batch::send(&cluster, "a", "sleep 2000", 300);
    broker.restart();
    flowing.check();

    // Results are ready, and a job is submitted, while there is no broker.
    broker.process.kill();
    gate.open();
    let (sender, late) = mpsc::channel();
    cluster.submit("a", b"late", PATIENCE, move |outcome| sender.send(outcome).unwrap()).unwrap();
    assert_fails(cluster.flush(FAILURE_TIMEOUT * 5 / 4), TimedOut, "not confirmed");
    broker.restart();
    held.check();
    assert_eq!(late.recv().unwrap().unwrap(), b"LATE");
    assert_eq!(cluster.status().unwrap().total, Some(5));
}

#[test]
fn a_broker_that_lost_its_data_fails_the_waiting_jobs_and_serves_new_ones() {
    let (mut broker, cluster) = start();
    let (nodes, gate) = (Nodes::of(&broker, &[1], &["a"]), Gate::new(&broker, "gate"));
    let lost = Batch::send(&cluster, "a", &gate.command(), 2);
    nodes.await_running(1);
    broker.process.kill();
    std::fs::remove_dir_all(broker.path("jetstream")).unwrap();
    broker.restart();
    (0..2).for_each(|_| assert_fails(lost.next(), BrokerError, "has lost the job"));
    until_true("the node is back", || cluster.status().is_ok_and(|status| status.nodes.len() == 1));
    // The first of these has the old job's place in the stream, and must not be acknowledged with it.
    let fresh = Batch::send(&cluster, "a", "echo", 3);
    gate.open();
    fresh.check();
}

fn await_no_jobs(broker: &Broker) {
    let stored = async |js: jetstream::Context| js.get_stream("lanepool_default_jobs").await.unwrap();
    until_true("all is acknowledged", || with_jetstream(broker, stored).cached_info().state.messages == 0);
}

/// The consumers' places reach the disk, and the messages do not.
fn cut_the_power(broker: &mut Broker) {
    broker.process.signal(libc::SIGINT);
    broker.process.0.wait().unwrap();
    for stream in ["jobs", "results", "permits"] {
        let messages = broker.path(&format!("jetstream/$G/streams/lanepool_default_{stream}/msgs"));
        std::fs::remove_dir_all(&messages).and_then(|()| std::fs::create_dir(&messages)).unwrap();
    }
    broker.restart();
}

#[test]
fn jobs_that_a_power_cut_has_lost_fail_and_those_that_only_wait_do_not() {
    let (mut broker, cluster) = start();
    let (nodes, gate) = (Nodes::of(&broker, &[1], &["a", "b"]), Gate::new(&broker, "gate"));
    let _running = Batch::send(&cluster, "a", &gate.command(), 1);
    nodes.await_running(1);
    let lost = Batch::send(&cluster, "a", "echo", 3);
    cut_the_power(&mut broker);
    let waiting = Batch::send(&cluster, "b", "echo", 3);
    (0..3).for_each(|_| assert_fails(lost.next(), BrokerError, "has lost the job"));
    std::thread::sleep(2 * FAILURE_TIMEOUT);
    gate.open();
    waiting.check();
}

#[test]
fn a_job_from_before_a_power_cut_does_not_acknowledge_the_one_that_got_its_number() {
    let (mut broker, cluster) = start_patient();
    let (nodes, gate) = (Nodes::of(&broker, &[1], &["a"]), Gate::new(&broker, "gate"));
    let old = Batch::send(&cluster, "a", &gate.command(), 1);
    nodes.await_running(1);
    cut_the_power(&mut broker);
    let fresh = Batch::send(&cluster, "a", "echo", 3);
    gate.open();
    old.check();
    fresh.check();
}

#[test]
fn a_job_that_outlasts_its_connection_is_still_acknowledged() {
    let (mut broker, cluster) = start_patient();
    let (nodes, gate) = (Nodes::of(&broker, &[1], &["a"]), Gate::new(&broker, "gate"));
    let job = Batch::send(&cluster, "a", &gate.command(), 1);
    nodes.await_running(1);
    broker.process.signal(libc::SIGINT);
    broker.process.0.wait().unwrap();
    broker.restart();
    gate.open();
    job.check();
    await_no_jobs(&broker);
    assert_eq!(nodes.starts().len(), 1);
}

#[test]
fn jobs_flow_after_a_power_cut_has_set_the_streams_back() {
    let (mut broker, cluster) = start_patient();
    let mut nodes = Nodes::of(&broker, &[2], &["a"]);
    cluster.set_concurrency(Some(1)).unwrap();
    (0..10).for_each(|_| Batch::send(&cluster, "a", "echo", 5).check());
    await_no_jobs(&broker);
    nodes.processes[0].signal(libc::SIGSTOP);
    cut_the_power(&mut broker);
    // These take the stream past the old place before the node is back.
    let jobs = Batch::send(&cluster, "a", "echo", 60);
    nodes.processes[0].signal(libc::SIGCONT);
    jobs.check();
    assert_eq!(cluster.status().unwrap().total, Some(1));
}

#[test]
fn jobs_that_a_crash_has_left_behind_their_consumer_still_run() {
    let mut broker = Broker::start();
    // The stopped node's row must outlast a restart of the broker.
    let cluster = broker.cluster(5 * FAILURE_TIMEOUT);
    let mut nodes = Nodes::of(&broker, &[2], &["a"]);
    (0..5).for_each(|_| Batch::send(&cluster, "a", "echo", 1).check());
    nodes.processes[0].signal(libc::SIGSTOP);
    let stream = broker.path("jetstream/$G/streams/lanepool_default_jobs");
    let (consumers, aside) = (stream.join("obs"), broker.path("aside"));
    let stop = |broker: &mut Broker| {
        broker.process.signal(libc::SIGINT);
        broker.process.0.wait().unwrap();
    };

    // New jobs get the numbers of the old ones, and then the consumer that has seen those comes back.
    stop(&mut broker);
    std::fs::rename(&consumers, &aside).unwrap();
    std::fs::remove_dir_all(stream.join("msgs")).and_then(|()| std::fs::create_dir(stream.join("msgs"))).unwrap();
    broker.restart();
    let jobs = Batch::send(&cluster, "a", "echo", 8);
    stop(&mut broker);
    std::fs::rename(&aside, &consumers).unwrap();
    broker.restart();

    nodes.processes[0].signal(libc::SIGCONT);
    if with_jetstream(&broker, async |js| js.client().server_info().version.starts_with("2.9.")) {
        return jobs.check();
    }
    // Later servers may remove the five behind the consumer as they start.
    let lost: Vec<_> = jobs.0.iter().map(|(_, outcome)| outcome).filter(Result::is_err).collect();
    assert!(lost.len() <= 5);
    lost.into_iter().for_each(|outcome| assert_fails(outcome, BrokerError, "has lost the job"));
}

#[test]
#[ignore = "each restart takes a second; `make soak` runs it"]
fn no_job_is_lost_to_many_kills_of_the_broker() {
    let (mut broker, cluster) = start();
    let _nodes = Nodes::of(&broker, &[2, 2], &["a"]);
    cluster.set_concurrency(Some(3)).unwrap();
    for round in 0..40 {
        let flowing = Batch::send(&cluster, "a", "sleep 2000", 40);
        std::thread::sleep(std::time::Duration::from_millis(round % 20));
        broker.restart();
        flowing.check();
    }
}

async fn replicas_are_current(js: jetstream::Context) -> Option<bool> {
    let mut groups = Vec::new();
    for stream in js.streams().try_collect::<Vec<_>>().await.ok()? {
        let consumers =
            js.get_stream(&stream.config.name).await.ok()?.consumers().try_collect::<Vec<_>>().await.ok()?;
        groups.extend(consumers.into_iter().map(|consumer| consumer.cluster).chain([stream.cluster]));
    }
    // Five streams, and a consumer each for the jobs, the results and the permits.
    let current = groups.iter().flatten().flat_map(|group| &group.replicas).filter(|replica| replica.current);
    Some(current.count() == 2 * (5 + 3))
}

#[test]
#[ignore = "the servers take many seconds to elect leaders; `make soak` runs it"]
fn replicas_keep_jobs_and_the_total_when_each_server_dies_in_turn() {
    let free = [(); 3].map(|()| std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let routes = free.map(|listener| format!("nats://{}", listener.local_addr().unwrap()));
    let mut brokers = [0, 1, 2].map(|place| {
        let (name, all) = (format!("server{place}"), routes.join(","));
        Broker::with(&["-js", "-n", &name, "--cluster_name", "trio", "--cluster", &routes[place], "--routes", &all])
    });
    let url = brokers.each_ref().map(Broker::url).join(",");
    let options = Options { url: url.clone(), replicas: Some(3), ..Options::default() };
    let cluster = support::until("the servers have a leader", || Cluster::connect(&options).ok());
    let mut nodes = Nodes::default();
    (0..2).for_each(|_| _ = nodes.add(&NodeSpec { url: url.clone(), ..NodeSpec::new(&brokers[0], 4, &["a"]) }));
    cluster.set_concurrency(Some(6)).unwrap();
    for broker in &mut brokers {
        let jobs = Batch::send(&cluster, "a", "sleep 20000", 300);
        broker.process.kill();
        jobs.check();
        broker.restart();
        // Until then, the next kill would leave one good copy of three.
        until_true("it has caught up", || with_jetstream(broker, replicas_are_current) == Some(true));
        let status = support::until("the nodes are in the table", || {
            let status = cluster.status().inspect_err(|error| eprintln!("{error}"));
            status.ok().filter(|status| status.nodes.len() == 2)
        });
        assert_eq!(status.total, Some(6));
    }
}

#[test]
fn everything_closes_while_the_broker_is_away() {
    let (mut broker, cluster) = start();
    let (mut nodes, gate) = (Nodes::of(&broker, &[1], &["a"]), Gate::new(&broker, "gate"));
    let _job = Batch::send(&cluster, "a", &gate.command(), 1);
    nodes.await_running(1);
    broker.process.signal(libc::SIGSTOP);
    gate.open();
    nodes.dismiss(0);
    let (sender, unsent) = mpsc::channel();
    cluster.submit("a", b"", Duration::MAX, move |outcome| sender.send(outcome).unwrap()).unwrap();
    drop(cluster);
    assert_fails(unsent.recv().unwrap(), ErrorKind::Closed, "closed");
    until_true("the node has ended", || !nodes.processes[0].is_alive());
}
