/* The stated limits, under a memory cap, and memory that must come back. */
#include "support.h"

#include <sys/resource.h>

enum { KIB = 1 << 10, MIB = 1 << 20, DEFAULT_MAX_QUEUED = 10000000 };

/* The most that a queued job and an idle serial queue may cost. */
enum { BYTES_PER_JOB = 64, BYTES_PER_QUEUE = 256 };

static atomic_long ran;

/* Caps the heap and the stacks at `bytes`, plus room for a few threads and the program itself. */
static void cap_memory(rlim_t bytes) {
    bytes += 96 * MIB;
    CHECK_EQ(setrlimit(RLIMIT_DATA, &(struct rlimit){bytes, bytes}), 0);
}

TEST(ten_million_jobs_queue_and_the_next_is_refused) {
    cap_memory((rlim_t)DEFAULT_MAX_QUEUED * BYTES_PER_JOB);
    START(.max_threads = 1);
    gate_t *gate = occupy(kind, 1);
    long long before = heap_bytes();
    submit_many(kind, DEFAULT_MAX_QUEUED, count, &ran);
    GIVES(lanepool_submit(pool, kind, count, &ran), LANEPOOL_QUEUE_FULL);
    CHECK_EQ(stats().queued, DEFAULT_MAX_QUEUED);
    open_gate(gate);
    OK(lanepool_wait_idle(pool, LANEPOOL_FOREVER));
    CHECK_EQ(ran, DEFAULT_MAX_QUEUED);
    AWAIT(heap_bytes() - before < 16 * MIB);
}

/* Submits the job until no memory is left. Every one that was accepted must still run. */
static void run_out_of_memory(lanepool_job_t *job, bool serial) {
    cap_memory(0);
    START(.max_threads = 1, .max_queued = UINT64_MAX);
    gate_t *gate = occupy(kind, 1);
    job->kind = kind;
    job->run = count;
    job->arg = &ran;
    job->serial = serial ? new_serial() : nullptr;
    long accepted = 0;
    lanepool_status_t status;
    while ((status = lanepool_submit_job(pool, job, nullptr)) == LANEPOOL_OK) accepted++;
    FAILS(status, LANEPOOL_NO_RESOURCES, "memory");
    open_gate(gate);
    OK(lanepool_destroy(pool));
    CHECK_EQ(ran, accepted);
}

static void expect_ran(void *arg, lanepool_outcome_t outcome) {
    (void)arg;
    CHECK_EQ(outcome, LANEPOOL_RAN);
}

TEST(without_memory_a_plain_job_is_refused) { run_out_of_memory(JOB(), false); }

TEST(without_memory_a_serial_job_is_refused) { run_out_of_memory(JOB(), true); }

TEST(without_memory_a_job_with_a_deadline_is_refused) { run_out_of_memory(JOB(.deadline_ns = 10 * PATIENCE), false); }

TEST(without_memory_a_job_with_a_callback_is_refused) { run_out_of_memory(JOB(.done = expect_ran), false); }

TEST(without_memory_a_polled_job_is_refused) { run_out_of_memory(JOB(.flags = LANEPOOL_JOB_POLLED), false); }

/* Very short jobs are queued more compactly than they can be dropped. */
TEST(without_memory_a_flood_of_short_jobs_can_be_dropped) {
    cap_memory(0);
    START(.max_threads = 1, .max_queued = UINT64_MAX);
    write_file("profile", "{\"version\": 1, \"kinds\": [{\"name\": \"work\", \"time_ns\": 50, \"cpu_share\": 1}]}");
    OK(lanepool_load_profile(pool, "profile"));
    occupy(new_kind("other", nullptr), 1);
    long accepted = 0;
    while (lanepool_submit(pool, kind, nothing, nullptr) == LANEPOOL_OK) accepted++;
    OK(lanepool_shutdown(pool, LANEPOOL_CANCEL));
    CHECK_EQ(stats().counts.dropped, accepted);
}

static void free_request(void *request) {
    free(request);
    ran++;
}

/* The second flood needs the memory that the first has given back. */
static void flood_twice() {
    START(.max_threads = 1);
    for (int flood = 0; flood < 2; flood++) {
        gate_t *gate = occupy(kind, 1);
        long accepted = ran = 0;
        void *request;
        lanepool_status_t status;
        while ((status = lanepool_submit(pool, kind, free_request, request = calloc(1, 100))) == LANEPOOL_OK) accepted++;
        free(request);
        FAILS(status, LANEPOOL_NO_RESOURCES, "memory");
        CHECK_LE(200000, accepted);
        open_gate(gate);
        settle();
        CHECK_EQ(ran, accepted);
    }
}

/* Such a limit fails no allocation: the kernel kills the process. */
TEST(a_flood_is_refused_within_a_containers_limit) { in_cgroup("memory", "memory.limit_in_bytes", "memory.max", "128M", flood_twice); }

TEST(without_memory_a_serial_queue_is_refused) {
    cap_memory(0);
    START();
    lanepool_serial_t *queue;
    lanepool_status_t status;
    while ((status = lanepool_serial_create(pool, &queue)) == LANEPOOL_OK) {
    }
    FAILS(status, LANEPOOL_NO_RESOURCES, "memory");
}

TEST(of_a_hundred_thousand_names_those_past_the_limit_are_refused) {
    cap_memory(256 * MIB);
    START(.max_threads = 4);
    for (int i = 1; i < LANEPOOL_MAX_KINDS; i++) submit_many(numbered_kind(i), 2, count, &ran);
    OK(lanepool_wait_idle(pool, LANEPOOL_FOREVER));
    CHECK_EQ(ran, 2 * (LANEPOOL_MAX_KINDS - 1));

    long long before = heap_bytes();
    for (int i = LANEPOOL_MAX_KINDS; i < 100000; i++) {
        char name[32];
        snprintf(name, sizeof name, "kind-%d", i);
        lanepool_kind_t refused;
        FAILS(lanepool_register_kind(pool, name, nullptr, &refused), LANEPOOL_LIMIT_REACHED, "16384");
    }
    CHECK_LE(heap_bytes() - before, 1 * MIB);
    CHECK_EQ(numbered_kind(1), 2);
    CHECK_EQ(stats().kinds, LANEPOOL_MAX_KINDS);

    char *text;
    OK(lanepool_stats_json(pool, &text));
    CHECK(strstr(text, "kind-16383"));
    lanepool_free_text(text);
    OK(lanepool_stats_prometheus(pool, &text));
    CHECK(strstr(text, "kind-16383"));
    lanepool_free_text(text);
    OK(lanepool_save_profile(pool, "profile"));
    OK(lanepool_load_profile(pool, "profile"));
}

TEST(a_million_serial_queues_are_cheap) {
    enum { QUEUES = 1000000 };
    /* Two jobs each, and for jobs that are queued compactly the pool wants as much again to be free. */
    cap_memory((rlim_t)QUEUES * (BYTES_PER_QUEUE + 4 * BYTES_PER_JOB));
    lanepool_serial_t **queues = calloc(QUEUES, sizeof *queues);
    START(.max_threads = 4);
    long long before = heap_bytes();
    for (int i = 0; i < QUEUES; i++) queues[i] = new_serial();
    for (int i = 0; i < 2 * QUEUES; i++) OK(lanepool_serial_submit(queues[i / 2], kind, count, &ran));
    OK(lanepool_wait_idle(pool, LANEPOOL_FOREVER));
    CHECK_EQ(ran, 2 * QUEUES);
    CHECK_EQ(stats().serial_queues, QUEUES);
    CHECK_LE(heap_bytes() - before, (long long)QUEUES * BYTES_PER_QUEUE);
    for (int i = 0; i < QUEUES; i++) lanepool_serial_release(queues[i]);
    CHECK_EQ(stats().serial_queues, 0);
}

SOAK_TEST(the_queue_after_sixteen_million_is_refused) {
    enum { MOST_QUEUES = 1 << 24 };
    cap_memory((rlim_t)MOST_QUEUES * BYTES_PER_QUEUE);
    START();
    lanepool_serial_t *last = nullptr, *refused;
    for (int i = 0; i < MOST_QUEUES; i++) last = new_serial();
    FAILS(lanepool_serial_create(pool, &refused), LANEPOOL_LIMIT_REACHED, "serial queues");
    OK(lanepool_serial_submit(last, kind, count, &ran));
    settle();
    lanepool_serial_release(last);
    OK(lanepool_serial_submit(new_serial(), kind, count, &ran));
    AWAIT(ran == 2);
}

TEST(an_endless_profile_is_refused) {
    cap_memory(64 * MIB);
    START();
    FAILS(lanepool_load_profile(pool, "/dev/zero"), LANEPOOL_BAD_PROFILE, "32 MiB");
}

static void suspend_and_resume(void *arg) {
    lanepool_suspension_t suspension;
    OK(lanepool_suspend(&suspension));
    OK(lanepool_resume(pool, suspension, JOB(.kind = kind, .run = count, .arg = arg)));
}

static void churn_queues(long queues) {
    START(.max_threads = 4, .max_queued = 1000);
    long long before = heap_bytes();
    for (long i = 0; i < queues; i++) {
        lanepool_serial_t *queue = new_serial();
        accept_job(JOB(.kind = kind, .run = suspend_and_resume, .arg = &ran, .serial = queue, .wait_ns = PATIENCE, .deadline_ns = 10 * PATIENCE));
        lanepool_serial_release(queue);
    }
    settle();
    CHECK_EQ(ran, queues);
    CHECK_EQ(stats().serial_queues, 0);
    CHECK_LE(heap_bytes() - before, 2 * MIB); /* it levels off at about 1.3 MB */
}

TEST(a_hundred_thousand_queues_come_and_go_in_bounded_memory) { churn_queues(100000); }

SOAK_TEST(twenty_million_queues_come_and_go_in_bounded_memory) { churn_queues(20000000); }

static void free_payload(void *payload, lanepool_outcome_t outcome) {
    CHECK_EQ(outcome, LANEPOOL_CANCELLED);
    free(payload);
}

/* The only worker is stuck and an uncancelled job is at the front, so nothing is freed by being reached. */
static void churn_cancelled(long jobs, bool serial) {
    START(.max_threads = 1, .max_queued = 2);
    occupy(kind, 1);
    lanepool_serial_t *queue = serial ? new_serial() : nullptr;
    accept_job(JOB(.kind = kind, .run = nothing, .serial = queue));
    long long before = heap_bytes();
    for (long i = 0; i < jobs; i++)
        OK(lanepool_cancel(pool, accept_job(JOB(.kind = kind, .run = nothing, .done = free_payload, .arg = malloc(64 * KIB), .serial = queue,
                                                .deadline_ns = i % 2 ? 10 * PATIENCE : 0))));
    CHECK_EQ(stats().queued, 1);
    CHECK_LE(heap_bytes() - before, 1 * MIB);
}

TEST(cancelled_jobs_free_their_payloads_and_slots_at_once) {
    churn_cancelled(200000, false);
    churn_cancelled(200000, true);
}

SOAK_TEST(fifty_million_cancelled_jobs_leave_nothing) { churn_cancelled(50000000, false); }

/* Cancels in an order that is neither oldest nor newest first, so a linear search would not finish. */
static void cancel_a_long_queue(long jobs, bool serial) {
    enum { PRIME_STRIDE = 7919 };
    START(.max_threads = 1);
    occupy(kind, 1);
    lanepool_serial_t *queue = serial ? new_serial() : nullptr;
    lanepool_job_id_t *ids = calloc((size_t)jobs, sizeof *ids);
    for (long i = 0; i < jobs; i++) ids[i] = accept_job(JOB(.kind = kind, .run = nothing, .serial = queue));
    for (long i = 0; i < jobs; i++) OK(lanepool_cancel(pool, ids[i * PRIME_STRIDE % jobs]));
    CHECK_EQ(stats().counts.cancelled, jobs);
    CHECK_EQ(stats().queued, 0);
}

TEST(a_long_queue_can_be_cancelled_in_any_order) {
    cancel_a_long_queue(500000, false);
    cancel_a_long_queue(500000, true);
}

SOAK_TEST(ten_million_jobs_can_be_cancelled_in_any_order) {
    cap_memory((rlim_t)DEFAULT_MAX_QUEUED * (BYTES_PER_JOB + sizeof(lanepool_job_id_t)));
    cancel_a_long_queue(DEFAULT_MAX_QUEUED, false);
}
