/* Creates the domain and runs it. The driver destroys it when this process ends, however it does.
 */
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "launcher/broker/broker.h"
#include "launcher/launcher.h"
#include "launcher/network.h"

/* Grants and the program's files together may need more descriptors than the usual 1024. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

/*
 * The static tables are large and nearly empty. Huge pages would fill them out, with the very
 * blocks that sandboxes need as frames. end(3) describes the linker's two symbols.
 */
static void keep_tables_sparse(void)
{
    extern char edata[];
    extern char end[];
    char *first_page = edata + -(uintptr_t)edata % (uintptr_t)getpagesize();

    madvise(first_page, (size_t)(end - first_page), MADV_NOHUGEPAGE);
}

int main(int count, char **words)
{
    static struct options options;

    keep_tables_sparse();
    handles_adopt_streams();
    report_start(STDERR_FILENO);
    raise_descriptor_limit();
    options_parse(count, words, &options);
    if (options.explained[0] != NULL) {
        image_explain(&options);
        return 0;
    }
    if (!options.check_only && options.nonce == NULL) {
        broker_start();
    }
    stats_start(&options);
    signals_start(options.timeout);

    struct image image = image_build(&options);

    host_rules_check_places();
    handlers_check();
    options_check_backend(&options);
    supply_start(options.load_trust);
    attest_start(&options);
    if (options.save_measurement != NULL) {
        domain_save_measurement(image, &options);
    }
    if (options.check_only) {
        return 0;
    }
    if (options.nonce == NULL) {
        secure_make_durable();
        endpoints_open(options.socket_folder);
        debug_start(&options);
    }

    int device = domain_create(image, &options);

    /* A component's host runs the vCPUs, and passes their requests on one at a time. */
    transport_start(device, options.is_component ? 1 : options.vcpu_count);
    confine();
    transport_run();
}
