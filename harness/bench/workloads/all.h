/* The workloads of the static program. */
#ifndef BENCH_WORKLOADS_ALL_H
#define BENCH_WORKLOADS_ALL_H

#include "workload.h"

extern const struct workload inside_call, forwarded_call, mapping, forking;
extern const struct workload small_reads, small_writes, sequential_file;
extern const struct workload key_search, hashing, bare_cipher;
extern const struct workload compression, database, tls_server, tls_client;
extern const struct workload kvm_exit, timer_interrupt;

#endif
