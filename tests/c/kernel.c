/* What the kernel gives or refuses: threads, descriptors, cores and scheduling hints. */
#include "support.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static atomic_long ran;

/* Root is exempt from RLIMIT_NPROC and may set any priority. */
static void drop_root() {
    enum { NOBODY = 65534 };
    if (geteuid() == 0 && setuid(NOBODY) != 0) skip("cannot stop being root");
}

/* Returns the previous soft limit. */
static rlim_t set_limit(int resource, rlim_t soft) {
    struct rlimit limit;
    CHECK_EQ(getrlimit(resource, &limit), 0);
    rlim_t previous = limit.rlim_cur;
    limit.rlim_cur = soft;
    CHECK_EQ(setrlimit(resource, &limit), 0);
    return previous;
}

TEST(without_any_thread_accepted_jobs_run_after_recovery) {
    drop_root();
    START();
    rlim_t usual = set_limit(RLIMIT_NPROC, 1);
    tally_t accepted = {0};
    long jobs = 0;
    for (int i = 0; i < 100; i++) {
        lanepool_status_t status = lanepool_submit_job(pool, TALLIED(&accepted, .kind = kind), nullptr);
        CHECK(status == LANEPOOL_OK || status == LANEPOOL_NO_RESOURCES);
        jobs += status == LANEPOOL_OK;
    }
    AWAIT(stats().thread_start_failures > 0);
    set_limit(RLIMIT_NPROC, usual);
    settle();
    CHECK_EQ(accepted.ran, jobs);
    occupy(kind, 4);
}

TEST(with_no_further_thread_jobs_run_on_the_old_ones_and_the_pool_regrows) {
    drop_root();
    START(.min_threads = 1);
    open_gate(occupy(kind, 1));
    settle();
    rlim_t usual = set_limit(RLIMIT_NPROC, 1);
    submit_many(kind, 50, nap, AS_ARG(1 * MS));
    settle();
    gate_t *gate = new_gate();
    submit_many(kind, 16, hold, gate);
    AWAIT(stats().thread_start_failures > 0);
    set_limit(RLIMIT_NPROC, usual);
    AWAIT(gate->entered == 16);
}

TEST(destroy_accounts_for_every_job_though_no_thread_can_start) {
    drop_root();
    START();
    set_limit(RLIMIT_NPROC, 1);
    tally_t tally = {0};
    long jobs = 0;
    for (int i = 0; i < 10; i++) jobs += lanepool_submit_job(pool, TALLIED(&tally, .kind = kind), nullptr) == LANEPOOL_OK;
    OK(lanepool_destroy(pool));
    CHECK_EQ(tally_ended(&tally), jobs);
}

TEST(create_names_the_cause_when_no_thread_can_start) {
    drop_root();
    set_limit(RLIMIT_NPROC, 1);
    FAILS(lanepool_create(nullptr, &pool), LANEPOOL_NO_RESOURCES, "thread");
}

TEST(a_lack_of_descriptors_is_an_error_that_passes) {
    START();
    rlim_t usual = set_limit(RLIMIT_NOFILE, 0);
    int fd;
    FAILS(lanepool_completion_fd(pool, &fd), LANEPOOL_NO_RESOURCES, "too many open files");
    open_gate(occupy(kind, 4));
    set_limit(RLIMIT_NOFILE, usual);
    OK(lanepool_completion_fd(pool, &fd));
}

static void compute(void *arg) {
    for (volatile long i = 0; i < 3000000; i++) {
    }
    count(arg);
}

static void expect_one_core() {
    START();
    CHECK_EQ(stats().cores, 1);
    submit_many(kind, 10, compute, &ran);
    OK(lanepool_destroy(pool));
    CHECK_EQ(ran, 10);
}

TEST(an_affinity_of_one_core_is_counted) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    CHECK_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    expect_one_core();
}

TEST(a_cpu_quota_of_one_is_counted) {
    /* The value is the default period, in microseconds. */
    in_cgroup("cpu", "cpu.cfs_quota_us", "cpu.max", "100000", expect_one_core);
}

/* From now on sched_setattr does nothing in this process, and fails with `error` unless that is 0. */
static void stub_out_sched_setattr(unsigned error) {
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_sched_setattr, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {.len = sizeof filter / sizeof filter[0], .filter = filter};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0) skip("no seccomp");
}

/* Runs `job` in a short lane and in a long computing one, which get different hints. */
static void run_in_both_lanes(lanepool_job_fn job) {
    lanepool_kind_t computing = new_kind("computing", nullptr);
    for (int i = 0; i < 10; i++) {
        submit_many(computing, 2, compute, &ran);
        submit_many(kind, 20, nap, AS_ARG(10 * US));
        settle();
    }
    OK(lanepool_submit(pool, kind, job, nullptr));
    OK(lanepool_submit(pool, computing, job, nullptr));
    settle();
    CHECK_EQ(ran, 20);
}

static void expect_no_hints(unsigned error) {
    stub_out_sched_setattr(error);
    START();
    run_in_both_lanes(nothing);
    CHECK(!stats().kernel_hints);
}

TEST(refused_hints_are_reported) { expect_no_hints(EPERM); }

TEST(ignored_hints_are_reported) { expect_no_hints(0); }

/* The first version of the kernel's struct sched_attr, which older C libraries lack. */
struct scheduling {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t slice_ns, deadline_ns, period_ns;
};

static struct scheduling hosts;

static struct scheduling own_scheduling() {
    struct scheduling read = {0};
    CHECK_EQ(syscall(SYS_sched_getattr, 0, &read, sizeof read, 0), 0);
    return read;
}

static void check_priority(void *arg) {
    (void)arg;
    CHECK_EQ(own_scheduling().policy, hosts.policy);
    CHECK_EQ(own_scheduling().nice, hosts.nice);
}

static void check_scheduling(void *arg) {
    check_priority(arg);
    CHECK_EQ(own_scheduling().slice_ns, hosts.slice_ns);
}

static void *try_a_slice(void *granted) {
    struct scheduling asked = own_scheduling();
    asked.slice_ns = 100 * US;
    *(bool *)granted = syscall(SYS_sched_setattr, 0, &asked, 0) == 0 && own_scheduling().slice_ns == asked.slice_ns;
    return nullptr;
}

TEST(hints_need_no_privilege_and_keep_the_hosts_priority) {
    drop_root();
    CHECK_EQ(setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 1), 0);
    hosts = own_scheduling();
    bool kernel_grants_slices;
    join(spawn(try_a_slice, &kernel_grants_slices));
    START();
    run_in_both_lanes(check_priority);
    CHECK_EQ(stats().kernel_hints, kernel_grants_slices);
    check_scheduling(nullptr);
}

TEST(hints_can_be_turned_off) {
    hosts = own_scheduling();
    START(.flags = LANEPOOL_NO_KERNEL_HINTS);
    run_in_both_lanes(check_scheduling);
    CHECK(!stats().kernel_hints);
}

static long long hosts_mask;

static void start_a_process(void *arg) {
    pid_t child = fork();
    if (child == 0) {
        check_scheduling(arg);
        CHECK_EQ(thread_status(gettid(), "SigBlk:", 16), hosts_mask);
        _exit(EXIT_SUCCESS);
    }
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_EQ(status, 0);
}

TEST(a_jobs_child_process_has_the_hosts_mask_and_scheduling) {
    hosts = own_scheduling();
    hosts_mask = thread_status(gettid(), "SigBlk:", 16);
    START();
    run_in_both_lanes(start_a_process);
}
