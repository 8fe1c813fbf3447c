#include "all.h"

const struct workload *const workloads[] = {
    &inside_call,     &forwarded_call, &mapping,  &forking,         &small_reads, &small_writes,
    &sequential_file, &key_search,     &hashing,  &bare_cipher,     &compression, &database,
    &tls_server,      &tls_client,     &kvm_exit, &timer_interrupt, NULL,
};
