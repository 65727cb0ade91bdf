/* The C interface, against the broker that NATS_URL names. */
#include <lanepool_cluster.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SECOND 1000000000ull
#define PATIENCE (40 * SECOND)
#define CHECK(condition) ((condition) ? (void)0 : fail(__LINE__, #condition))
#define OK(call) CHECK((call) == LANEPOOL_CLUSTER_OK)
#define FAILS(call, status, words) CHECK((call) == LANEPOOL_CLUSTER_##status && strstr(lanepool_cluster_last_error(), words))

static void fail(int line, const char *condition) {
    fprintf(stderr, "abi.c:%d: %s (last error: %s)\n", line, condition, lanepool_cluster_last_error());
    _exit(1);
}

static sem_t entered, gate;
static atomic_int threads_started, threads_stopped;

static void count_start(void *context) { CHECK(context == &gate), threads_started++; }
static void count_stop(void *context) { CHECK(context == &gate), threads_stopped++; }

static void echo(void *context, const lanepool_node_job_t *job, lanepool_node_reply_t *reply) {
    CHECK(!context && job->attempt == 1 && strlen(job->id) > 32);
    lanepool_node_reply(reply, job->payload, job->size);
}

static void refuse(void *message, const lanepool_node_job_t *job, lanepool_node_reply_t *reply) {
    lanepool_node_fail(reply, job->size ? message : nullptr);
}

static void hold(void *context, const lanepool_node_job_t *job, lanepool_node_reply_t *reply) {
    (void)context, (void)job, (void)reply;
    sem_post(&entered);
    sem_wait(&gate);
}

static const lanepool_node_handler_t HANDLERS[] = {{"echo", echo, nullptr}, {"refuse", refuse, "no \xff"}, {"hold", hold, nullptr}};

static lanepool_cluster_options_t options_for(const char *name) {
    lanepool_cluster_options_t options = LANEPOOL_CLUSTER_OPTIONS_INIT;
    CHECK((options.url = getenv("NATS_URL")));
    options.name = name;
    options.failure_timeout_ns = 3 * SECOND;
    return options;
}

static lanepool_cluster_t *connect_to(const char *name) {
    lanepool_cluster_options_t options = options_for(name);
    lanepool_cluster_t *cluster;
    OK(lanepool_cluster_connect(&options, &cluster));
    return cluster;
}

static void expect(lanepool_cluster_t *cluster, uint64_t token, lanepool_cluster_status_t status, const char *words) {
    lanepool_cluster_result_t *result;
    OK(lanepool_cluster_next_result(cluster, PATIENCE, &result));
    CHECK(result->token == token && result->status == status && strstr(result->data, words));
    lanepool_cluster_free_result(result);
}

static void every_outcome() {
    lanepool_cluster_t *cluster = connect_to("outcomes");
    lanepool_node_options_t options = LANEPOOL_NODE_OPTIONS_INIT;
    options.threads = 3, options.on_thread_start = count_start, options.on_thread_stop = count_stop, options.context = &gate;
    lanepool_node_t *node;
    OK(lanepool_node_start(cluster, &options, HANDLERS, 3, &node));

    lanepool_cluster_result_t *result;
    OK(lanepool_cluster_call(cluster, "echo", "a\0b", 3, PATIENCE, &result));
    CHECK(result->size == 3 && !memcmp(result->data, "a\0b", 4));
    lanepool_cluster_free_result(result);
    FAILS(lanepool_cluster_call(cluster, "refuse", "x", 1, PATIENCE, &result), FAILED, "no \xef\xbf\xbd");
    FAILS(lanepool_cluster_call(cluster, "refuse", nullptr, 0, PATIENCE, &result), FAILED, "the handler failed");
    FAILS(lanepool_cluster_next_result(cluster, 0, &result), TIMED_OUT, "no result");
    CHECK(!result);

    OK(lanepool_cluster_submit(cluster, "other", nullptr, 0, PATIENCE, 1));
    OK(lanepool_cluster_submit_flush(cluster, PATIENCE, 2));
    expect(cluster, 1, LANEPOOL_CLUSTER_BUSY, "no node handles");
    expect(cluster, 2, LANEPOOL_CLUSTER_OK, "");
    OK(lanepool_cluster_submit(cluster, "hold", nullptr, 0, SECOND, 3));
    expect(cluster, 3, LANEPOOL_CLUSTER_TIMED_OUT, "in time");
    OK(lanepool_cluster_submit(cluster, "hold", nullptr, 0, LANEPOOL_CLUSTER_FOREVER, 4));
    OK(lanepool_cluster_flush(cluster, LANEPOOL_CLUSTER_FOREVER));

    char *json;
    OK(lanepool_cluster_set_concurrency(cluster, 7));
    OK(lanepool_cluster_status_json(cluster, &json));
    CHECK(strstr(json, "\"total\": 7") && strstr(json, lanepool_node_id(node)));
    lanepool_cluster_free_text(json);

    OK(lanepool_cluster_close(cluster));
    expect(cluster, 4, LANEPOOL_CLUSTER_CLOSED, "closed");
    FAILS(lanepool_cluster_next_result(cluster, LANEPOOL_CLUSTER_FOREVER, &result), CLOSED, "closed");
    lanepool_cluster_destroy(cluster);

    sem_wait(&entered), sem_wait(&entered);
    FAILS(lanepool_node_stop(node, 0), TIMED_OUT, "still finishing");
    sem_post(&gate), sem_post(&gate);
    OK(lanepool_node_stop(node, PATIENCE));
    lanepool_node_destroy(node);
    CHECK(threads_started >= 2 && threads_stopped == threads_started);
}

static void bad_arguments() {
    lanepool_cluster_t *cluster;
    struct {
        lanepool_cluster_options_t known;
        uint64_t newer;
    } options = {options_for("arguments"), 1};
    lanepool_cluster_options_t cut = {.struct_size = offsetof(lanepool_cluster_options_t, url) + 4};
    lanepool_cluster_t *never;
    FAILS(lanepool_cluster_connect(&cut, &never), INVALID_ARGUMENT, "struct_size");
    FAILS(lanepool_cluster_connect(&options.known, nullptr), INVALID_ARGUMENT, "cluster is NULL");
    options.known.struct_size = 0;
    FAILS(lanepool_cluster_connect(&options.known, &cluster), INVALID_ARGUMENT, "struct_size");
    options.known.struct_size = sizeof options;
    FAILS(lanepool_cluster_connect(&options.known, &cluster), INVALID_ARGUMENT, "newer");
    options.known.struct_size = offsetof(lanepool_cluster_options_t, max_queued);
    options.known.max_queued = UINT64_MAX;
    OK(lanepool_cluster_connect(&options.known, &cluster));

    FAILS(lanepool_cluster_submit(nullptr, "a", nullptr, 0, 0, 0), INVALID_ARGUMENT, "cluster is NULL");
    FAILS(lanepool_cluster_submit(cluster, nullptr, nullptr, 0, 0, 0), INVALID_ARGUMENT, "kind is NULL");
    FAILS(lanepool_cluster_submit(cluster, "\xff", nullptr, 0, 0, 0), INVALID_ARGUMENT, "not UTF-8");
    FAILS(lanepool_cluster_submit(cluster, "a", nullptr, 1, 0, 0), INVALID_ARGUMENT, "payload is NULL");
    FAILS(lanepool_cluster_submit(cluster, "a", "", SIZE_MAX, 0, 0), INVALID_ARGUMENT, "too large");
    lanepool_node_t *node;
    lanepool_node_handler_t missing = {"a", nullptr, nullptr};
    FAILS(lanepool_node_start(cluster, nullptr, &missing, 1, &node), INVALID_ARGUMENT, "is NULL");
    FAILS(lanepool_node_start(cluster, nullptr, nullptr, 0, &node), INVALID_ARGUMENT, "handlers");
    lanepool_node_destroy(node);
    lanepool_cluster_destroy(cluster);
}

static void fork_and_signals() {
    lanepool_cluster_t *cluster = connect_to("fork");
    sigset_t term;
    sigemptyset(&term), sigaddset(&term, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &term, nullptr);
    lanepool_node_t *node;
    lanepool_cluster_result_t *result;
    OK(lanepool_node_start(cluster, nullptr, HANDLERS, 1, &node));

    pid_t child = fork();
    if (child == 0) {
        FAILS(lanepool_cluster_call(cluster, "echo", nullptr, 0, PATIENCE, &result), CLOSED, "fork");
        FAILS(lanepool_node_stop(node, PATIENCE), CLOSED, "fork");
        lanepool_node_destroy(node);
        lanepool_cluster_destroy(cluster);
        OK(lanepool_cluster_call(connect_to("fork"), "echo", nullptr, 0, PATIENCE, &result));
        _exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    CHECK(kill(getpid(), SIGTERM) == 0 && sigwait(&term, &status) == 0);
    OK(lanepool_cluster_call(cluster, "echo", nullptr, 0, PATIENCE, &result));
    lanepool_cluster_free_result(result);
    lanepool_node_destroy(node);
    lanepool_cluster_destroy(cluster);
}

static void *work_while_cancelled(void *survived) {
    CHECK(pthread_cancel(pthread_self()) == 0);
    lanepool_cluster_t *cluster = connect_to("cancel");
    lanepool_node_t *node;
    OK(lanepool_node_start(cluster, nullptr, HANDLERS, 1, &node));
    lanepool_cluster_result_t *result;
    OK(lanepool_cluster_call(cluster, "echo", nullptr, 0, PATIENCE, &result));
    lanepool_cluster_free_result(result);
    lanepool_node_destroy(node);
    lanepool_cluster_destroy(cluster);
    *(bool *)survived = true;
    pthread_testcancel();
    return nullptr;
}

static void no_call_is_a_cancellation_point() {
    pthread_t thread;
    bool survived = false;
    void *result;
    CHECK(pthread_create(&thread, nullptr, work_while_cancelled, &survived) == 0 && pthread_join(thread, &result) == 0);
    CHECK(survived && result == PTHREAD_CANCELED);
}

/* Programs that were compiled against earlier headers rely on these. */
static_assert(sizeof(void *) != 8 || (offsetof(lanepool_cluster_options_t, max_queued) == 64 &&
                                       offsetof(lanepool_node_options_t, max_attempts) == 40 &&
                                       offsetof(lanepool_node_job_t, attempt) == 24 &&
                                       offsetof(lanepool_cluster_result_t, status) == 24 &&
                                       sizeof(lanepool_node_handler_t) == 24),
               "the ABI has changed");

int main() {
    alarm(120);
    sem_init(&entered, 0, 0), sem_init(&gate, 0, 0);
    every_outcome();
    bad_arguments();
    no_call_is_a_cancellation_point();
    fork_and_signals();
    return 0;
}
