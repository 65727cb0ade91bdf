/* Pools, jobs and probes of the process that the C tests share. */
#ifndef SUPPORT_H
#define SUPPORT_H

#include "harness.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The test's pool, and a kind registered in it. */
extern lanepool_t *pool;
extern lanepool_kind_t kind;

/* Sets `pool` and `kind`. The arguments are fields of lanepool_config_t. */
#define START(...) start(&(lanepool_config_t){.struct_size = sizeof(lanepool_config_t), __VA_ARGS__})
void start(const lanepool_config_t *config);

#define OPTIONS(...) (&(lanepool_kind_options_t){.struct_size = sizeof(lanepool_kind_options_t), __VA_ARGS__})
#define JOB(...) (&(lanepool_job_t){.struct_size = sizeof(lanepool_job_t), __VA_ARGS__})

lanepool_kind_t new_kind(const char *name, const lanepool_kind_options_t *options);
lanepool_kind_t numbered_kind(int number);
lanepool_serial_t *new_serial();
lanepool_job_id_t accept_job(const lanepool_job_t *job);
void submit_many(lanepool_kind_t of, long jobs, lanepool_job_fn run, void *arg);
void settle();
lanepool_stats_t stats();
lanepool_kind_stats_t kind_stats(lanepool_kind_t of);

/* Checks that every accepted job has ended in exactly one way. */
void check_books();

/* Runs jobs that sleep for `ns`, one at a time, until the kind has been measured. */
void teach(lanepool_kind_t of, uint64_t ns);

#define AS_ARG(number) ((void *)(uintptr_t)(number))
void nothing(void *arg);
void count(void *atomic_long_counter);
void nap(void *ns);

/* The number of jobs of `nap` that run now, and the most that ever did. */
extern atomic_long napping, most_napping;

/* Jobs of `hold` block until their gate is opened. */
typedef struct {
    atomic_long entered;
    sem_t open;
} gate_t;
gate_t *new_gate();
void hold(void *gate);
void open_gate(gate_t *gate);

/* Returns once `threads` jobs of the kind are blocked at a new gate. */
gate_t *occupy(lanepool_kind_t of, long threads);

/* A job of `in_turn` checks that its argument is 0, 1, 2... in the order of running. */
extern atomic_long turn;
void in_turn(void *number);

/* What became of the jobs that TALLIED describes. */
typedef struct {
    atomic_long ran, ended[LANEPOOL_DROPPED + 1];
} tally_t;
void tally_run(void *tally);
void tally_done(void *tally, lanepool_outcome_t outcome);
long tally_ended(const tally_t *tally);
#define TALLIED(tally, ...) JOB(.run = tally_run, .done = tally_done, .arg = tally, __VA_ARGS__)

pthread_t spawn(void *(*body)(void *), void *arg);
void join(pthread_t thread);

/* A number from a line of /proc/self/task/THREAD/status. */
long long thread_status(pid_t thread, const char *field, int base);

/* The sum of `measure` over every thread but the caller. */
long long sum_over_threads(long long (*measure)(pid_t thread));
long long other_threads();

/* Bytes that malloc has handed out and not got back, which includes the library's. */
long long heap_bytes();

void write_file(const char *path, const char *text);

/* Runs `body` in a child, in a new cgroup below this one. The file for the limit depends on the version of cgroups. */
void in_cgroup(const char *controller, const char *file_v1, const char *file_v2, const char *limit, void (*body)());

#endif
