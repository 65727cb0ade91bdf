//! Round trips, and a mutation fuzzer for every reader and for the planner behind them.

use fastrand::Rng;

use super::*;

const ID: JobId = JobId { submitter: 0xabc, number: 7 };

fn results() -> Bytes {
    let mut results = Results::new();
    assert!(results.add(1, &Ok(b"yes".to_vec()), 100) && results.add(2, &Err("no".into()), 100));
    results.finish()
}

fn report(id: &str) -> Report {
    let kind = |time| KindReport { time_ns: Some(time), load: 1.5, active: true, held: 2 };
    let kinds = [("a".into(), kind(1000)), ("b\"\n".into(), kind(9000))].into();
    Report { id: id.into(), stable: true, own_threads: 4, threads: 4, total: Some(8), kinds, ..Report::default() }
}

fn plan() -> Plan {
    Plan::new("n", &[report("n"), report("o")], Some(8), &Plan::default(), |_| 5)
}

#[test]
fn what_is_written_is_read() {
    assert_eq!(read_job(write_job(ID, b"load")), Ok((ID, Ok("load".into()))));
    assert_eq!(read_results(&results()), Ok(vec![(1, Ok(b"yes".to_vec())), (2, Err("no".into()))]));
    assert_eq!(read_record("node", &write_record(&report("n"))), Ok(report("n")));
    assert_eq!(read_record("plan", &write_record(&plan())), Ok(plan()));
}

/// Brokers hold these. They must stay readable, so never edit them.
#[test]
fn format_1_is_read() {
    let job = b"\x01\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x0a\xbc\0\0\0\0\0\0\0\x07load";
    assert_eq!(read_job(job[..].into()), Ok((ID, Ok("load".into()))));
    assert_eq!(ID.to_string(), "00000000000000000000000000000abc-7");
    let results = b"\x01\0\0\0\0\0\0\0\x01\0\0\0\0\x03yes\0\0\0\0\0\0\0\x02\x01\0\0\0\x02no";
    assert_eq!(read_results(results), Ok(vec![(1, Ok(b"yes".to_vec())), (2, Err("no".into()))]));
    assert_eq!(read_record("history", br#"{"version":1,"attempts":3}"#), Ok(History { attempts: 3 }));

    let row = br#"{"version":1,"id":"n","address":"","process":0,"stable":true,"leaving":false,"own_threads":4,
        "threads":4,"live_threads":0,"running":0,"total":8,"counted":false,"kinds":{
        "a":{"time_ns":1000,"load":1.5,"active":true,"held":2},
        "b\"\n":{"time_ns":9000,"load":1.5,"active":true,"held":2}}}"#;
    assert_eq!(read_record("node", row), Ok(report("n")));

    let plan = br#"{"version":1,"allocator":"n","total":8,"counted":true,
        "kinds":[{"name":"a","time_ns":9,"active":true,"served":true,"queued":5}],
        "nodes":{"n":{"threads":8,"headroom":1,"kinds":[0]}}}"#;
    let kinds = vec![KindPlan { name: "a".into(), time_ns: Some(9), active: true, served: true, queued: 5 }];
    let nodes = [("n".into(), NodePlan { threads: 8, headroom: 1, kinds: vec![0] })].into();
    let expected = Plan { allocator: "n".into(), total: Some(8), counted: true, kinds, nodes };
    assert_eq!(read_record("plan", plan), Ok(expected));
}

#[test]
fn results_are_split_at_the_limit_but_one_always_fits() {
    let mut results = Results::new();
    assert!(results.add(1, &Ok(vec![0; 100]), 100));
    assert!(!results.add(2, &Ok(vec![]), 100));
    assert!(results.finish().len() <= 100 + OVERHEAD);
}

#[test]
fn another_version_is_named() {
    let newer = |bytes: Bytes| Bytes::from([&[2], &bytes[1..]].concat());
    let (id, payload) = read_job(newer(write_job(ID, b""))).unwrap();
    assert_eq!(id, ID);
    let errors = [
        payload.unwrap_err(),
        read_results(&newer(results())).unwrap_err(),
        read_record::<Plan>("plan", br#"{"version": 2, "other": []}"#).unwrap_err(),
    ];
    assert!(errors.iter().all(|error| error.to_string().contains("format 2")), "{errors:?}");
}

#[test]
fn both_forms_of_receipt_are_read() {
    assert_eq!(read_receipt("$JS.ACK.s.c.1.5.5.170.9"), Some(Receipt { again: false, backlog: 9 }));
    assert_eq!(read_receipt("$JS.ACK.d.a.s.c.2.5.5.170.0.x"), Some(Receipt { again: true, backlog: 0 }));
    assert_eq!(read_receipt("$JS.ACK.s.c.1"), None);
    assert_eq!(read_origin("$JS.ACK.d.a.s.c.2.5.6.170.0.x"), Some(Origin { stream: "s", number: 5, stored_ns: 170 }));
}

fn mutate(random: &mut Rng, sample: &[u8]) -> Vec<u8> {
    const NUMBERS: [&str; 7] = ["0", "-1", "4294967295", "18446744073709551615", "1e308", "-1e308", "null"];
    let mut bytes = sample.to_vec();
    for _ in 0..random.usize(1..4) {
        let Some(at) = random.choice(0..bytes.len()) else { break };
        match random.u8(..8) {
            0 => bytes.truncate(at),
            1 => bytes[at] = random.u8(..),
            2 => bytes.insert(at, bytes[random.usize(..bytes.len())]),
            3 => drop(bytes.remove(at)),
            // Swapping whole numbers keeps a record readable, so that the planner sees it.
            _ => {
                let is_number = |byte: &&u8| byte.is_ascii_digit() || **byte == b'.';
                let start = at + bytes[at..].iter().take_while(|byte| !byte.is_ascii_digit()).count();
                let end = start + bytes[start..].iter().take_while(is_number).count();
                bytes.splice(start..end, NUMBERS[random.usize(..NUMBERS.len())].bytes());
            }
        }
    }
    bytes
}

/// `FUZZ_ROUNDS` and `FUZZ_SEED` make a longer or another run.
#[test]
fn fuzzed_messages_are_refused_or_usable() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (seed, rounds): (u64, u64) = (setting("FUZZ_SEED", 1), setting("FUZZ_ROUNDS", 5000));
    println!("FUZZ_SEED={seed}");
    let random = &mut Rng::with_seed(seed);
    let (job, results, row, stored) =
        (write_job(ID, b"x"), results(), write_record(&report("n")), write_record(&plan()));
    let mut planned = 0;
    for _ in 0..rounds {
        let bytes = mutate(random, &job);
        if let Ok((id, Ok(payload))) = read_job(bytes.clone().into()) {
            assert_eq!(write_job(id, &payload), bytes);
        }
        let bytes = mutate(random, &results);
        assert!(read_results(&bytes).unwrap_or_default().len() <= bytes.len() / 13);
        read_receipt(&String::from_utf8_lossy(&mutate(random, b"$JS.ACK.d.a.s.c.2.5.5.170.0.x")));
        let _ = read_record::<History>("history", &mutate(random, br#"{"version":1,"attempts":3}"#));

        let previous: Plan = read_record("plan", &mutate(random, &stored)).unwrap_or_default();
        assert!(previous.longer_kinds("n").count().max(previous.shorter_kinds("n").count()) <= previous.kinds.len());
        let rows: Vec<Report> = (0..3).filter_map(|_| read_record("node", &mutate(random, &row)).ok()).collect();
        let plan = Plan::new("n", &rows, previous.total, &previous, |_| u64::MAX);
        assert_eq!(read_record("plan", &write_record(&plan)).as_ref(), Ok(&plan));
        assert!(plan.nodes.values().flat_map(|node| &node.kinds).all(|&kind| kind < plan.kinds.len()));
        planned += u64::from(!rows.is_empty());
    }
    assert!(planned > rounds / 10, "only {planned} rounds reached the planner");
}
