"""lanepool.cluster, against the broker that NATS_URL names. `make test-cluster` starts one and runs these."""

import concurrent.futures
import os
import signal
import subprocess
import threading
import uuid

import pytest

from lanepool import DeadlockError, ShutDownError
from lanepool.cluster import BusyError, Cluster, JobFailedError, TimedOutError
from support import PATIENCE, eventually, python_command, run_python, run_snippets

URL = os.environ["NATS_URL"]
CONNECT = "import os, sys, time; from lanepool.cluster import *; cluster = Cluster(*sys.argv[1:])\n"


@pytest.fixture
def name():
    return str(uuid.uuid4())


@pytest.fixture
def cluster(name, gate):
    with Cluster(URL, name, failure_timeout=2) as cluster:
        yield cluster
        gate.open()


def echo(job):
    return job.payload


def test_the_manual(tmp_path):
    assert run_snippets("docs/cluster.md", tmp_path) == "b'HELLO'\n"


def test_every_outcome(cluster, gate):
    def leave(job):
        raise SystemExit("bye\0\ud800")

    handlers = {"echo": echo, "leave": leave, "text": lambda job: "str", "hold": lambda job: gate()}
    node = cluster.start_node(handlers, threads=4)
    payloads = [b"", b"\0\xff", *(str(number).encode() for number in range(500))]
    futures = [cluster.submit("echo", memoryview(payload)) for payload in payloads]
    assert [future.result(PATIENCE) for future in futures] == payloads
    for kind, error, words in [
        ("leave", JobFailedError, "SystemExit: bye"),
        ("text", JobFailedError, "must be bytes, not str"),
        ("other", BusyError, "no node handles"),
    ]:
        with pytest.raises(error, match=words):
            cluster.submit(kind).result(PATIENCE)
    with pytest.raises(TimedOutError):
        cluster.submit("hold", timeout=0.2).result(PATIENCE)
    cluster.set_concurrency(6)
    assert [(row["id"], row["threads"]) for row in cluster.status()["nodes"]] == [(node.id, 6)]


def test_a_refusal_is_known_after_a_flush(cluster):
    future = cluster.submit("other")
    cluster.flush(PATIENCE)
    assert isinstance(future.exception(0), BusyError)


def test_bad_arguments(cluster):
    for error, words, call in [
        (TypeError, "payload must be bytes", lambda: cluster.submit("a", 5)),
        (TypeError, "kind must be a str", lambda: cluster.submit(b"a")),
        (ValueError, "NUL", lambda: cluster.submit("a\0b")),
        (ValueError, "the broker allows", lambda: cluster.submit("a", bytes(2 << 20))),
        (ValueError, "total", lambda: cluster.set_concurrency(0)),
        (ValueError, "handlers", lambda: cluster.start_node({})),
        (TypeError, "not callable", lambda: cluster.start_node({"a": None})),
        (ValueError, "letters, digits", lambda: Cluster(URL, "a.b")),
    ]:
        with pytest.raises(error, match=words):
            call()


def test_a_thread_keeps_its_locals_until_it_ends(cluster):
    local, freed = threading.local(), threading.Event()

    class Counter:
        jobs = 0

        def __del__(self):
            freed.set()

    def count(job):
        if not hasattr(local, "counter"):
            local.counter = Counter()
        local.counter.jobs += 1
        return bytes([local.counter.jobs])

    with cluster.start_node({"count": count}, threads=1):
        assert [cluster.submit("count").result(PATIENCE) for _ in range(3)] == [b"\1", b"\2", b"\3"]
    assert freed.is_set()


def test_a_handler_may_close_its_own_node(cluster):
    node = cluster.start_node({"close": lambda job: node.close()})
    assert cluster.submit("close").result(PATIENCE) == b""
    eventually(lambda: not cluster.status()["nodes"])


def test_a_callback_cannot_wait_for_another_job(cluster, gate):
    cluster.start_node({"hold": lambda job: gate()}, threads=2)
    heard = concurrent.futures.Future()

    def wait(_):
        with pytest.raises(DeadlockError):
            cluster.submit("hold").result()
        heard.set_result(None)

    cluster.submit("hold").add_done_callback(wait)
    gate.open()
    heard.result(PATIENCE)


def test_closing_races_with_calls(cluster):
    futures = []

    def use():
        with pytest.raises(ShutDownError):
            while True:
                futures.append(cluster.submit("other"))
                cluster.status()

    with concurrent.futures.ThreadPoolExecutor(4) as threads:
        users = [threads.submit(use) for _ in range(4)]
        eventually(lambda: len(futures) > 20)
        cluster.close()
        for user in users:
            user.result(PATIENCE)
    assert all(future.done() for future in futures)


def test_a_job_moves_from_a_killed_process(cluster, name):
    source = (
        CONNECT + "cluster.start_node({'a': lambda job: os.kill(os.getpid(), 9)}); print(flush=True); input()"
    )
    with subprocess.Popen(python_command(source, URL, name), stdin=-1, stdout=-1) as victim:
        victim.stdout.readline()
        future = cluster.submit("a")
        assert victim.wait(PATIENCE) == -signal.SIGKILL
    cluster.start_node({"a": lambda job: bytes([job.attempt])})
    assert future.result(PATIENCE) == b"\2"


def test_exit_finishes_the_running_jobs(cluster, name):
    source = """
import threading
started = threading.Event()
cluster.start_node({'a': lambda job: started.set() or time.sleep(0.3) or print('finished')})
cluster.submit('a')
started.wait()"""
    assert run_python(CONNECT + source, URL, name) == "finished\n"


def test_ctrl_c_at_exit_still_closes_every_node(cluster, name):
    source = """
import threading
started, nodes = threading.Semaphore(0), {}
def interrupt_when_leaving(job):
    started.release()
    own = nodes[job.payload.decode()].id
    while not any(row['id'] == own and not row['stable'] for row in cluster.status()['nodes']):
        time.sleep(0.01)
    os.kill(os.getpid(), 2)
    print('finished')
for kind in 'ab':
    nodes[kind] = cluster.start_node({kind: interrupt_when_leaving}, overload_after=600)
    cluster.submit(kind, kind.encode())
    started.acquire()"""
    assert run_python(CONNECT + source, URL, name) == "finished\n" * 2


def test_a_forked_child_connects_again(cluster, name):
    cluster.start_node({"echo": echo})
    source = """
import lanepool, warnings
warnings.simplefilter('ignore', DeprecationWarning)
if os.fork() == 0:
    try:
        cluster.submit('echo')
    except lanepool.ForkedError:
        print(Cluster(*sys.argv[1:]).submit('echo', b'child').result())
    sys.exit()
os.wait()
print(cluster.submit('echo', b'parent').result())"""
    assert run_python(CONNECT + source, URL, name) == "b'child'\nb'parent'\n"


def test_ctrl_c_ends_the_wait_for_a_node(cluster, name):
    source = """
import threading
started, gate = threading.Event(), threading.Event()
node = cluster.start_node({'a': lambda job: started.set() or gate.wait() and None})
cluster.submit('a')
started.wait()
def interrupt():
    while cluster.status()['nodes'][0]['stable']:
        pass
    os.kill(os.getpid(), 2)
threading.Thread(target=interrupt).start()
try:
    node.close()
except KeyboardInterrupt:
    print('interrupted')
    gate.set()"""
    assert run_python(CONNECT + source, URL, name) == "interrupted\n"
