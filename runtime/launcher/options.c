/* The launcher's command line. */
#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "common/component.h"
#include "hypercalls.h"
#include "launcher/broker/broker.h"
#include "launcher/launcher.h"
#include "launcher/network.h"
#include "launcher/routes.h"

#define DEFAULT_MEMORY (UINT64_C(512) << 20)
#define LONGEST_TIMEOUT 1e9
#define NANOSECONDS_PER_SECOND 1e9

static const char usage[] =
    "usage: amphibox-launcher --runtime FILE [--ro PATH]... [--rw PATH]... [--trust PATH]... "
    "[--listen PORT|PATH]... [--connect ADDRESS:PORT|PATH]... [--host NAME=ADDRESS]... "
    "[--socket-folder FOLDER] [--secure FOLDER]... [--open-streams] "
    "[--route KIND:NAME --to TARGET [--to-file NAME]]... [--explain KIND:NAME]... "
    "[--allow-jit] [--env NAME=VALUE]... [--memory BYTES] [--vcpus N] [--timeout SECONDS] "
    "[--host-process PATH --host-argument WORD...]... "
    "[--trace] [--learn FILE] [--gdb PORT] [--stats FILE] [--count-calls] "
    "[--program-file FILE] [--save-trust FILE] [--load-trust FOLDER] [--check] "
    "[--free-argument N]... [--save-manifest FILE] [--records FILE] [--save-measurement FILE] "
    "[--nonce HEX --evidence FILE] "
    "[--backend hypervisor|kvm] [--component] [--load LIBRARY]... "
    "-- PROGRAM [ARG...]";

static char *const fixed_environment[] = {
    "PATH=/usr/local/bin:/usr/bin:/bin",
    "HOME=/tmp",
    "LANG=C.UTF-8",
};

static const struct option known_options[] = {
    {"runtime", required_argument, NULL, 'R'},
    {"ro", required_argument, NULL, 'r'},
    {"rw", required_argument, NULL, 'w'},
    {"trust", required_argument, NULL, 'T'},
    {"secure", required_argument, NULL, 'U'},
    {"open-streams", no_argument, NULL, 'O'},
    {"route", required_argument, NULL, '1'},
    {"to", required_argument, NULL, '2'},
    {"to-file", required_argument, NULL, '3'},
    {"explain", required_argument, NULL, '4'},
    {"save-trust", required_argument, NULL, 'S'},
    {"load-trust", required_argument, NULL, 'L'},
    {"listen", required_argument, NULL, 'l'},
    {"connect", required_argument, NULL, 'C'},
    {"host", required_argument, NULL, 'H'},
    {"socket-folder", required_argument, NULL, 'F'},
    {"host-process", required_argument, NULL, 'P'},
    {"host-argument", required_argument, NULL, 'A'},
    {"allow-jit", no_argument, NULL, 'j'},
    {"env", required_argument, NULL, 'e'},
    {"memory", required_argument, NULL, 'm'},
    {"vcpus", required_argument, NULL, 'v'},
    {"timeout", required_argument, NULL, 't'},
    {"program-file", required_argument, NULL, 'p'},
    {"trace", no_argument, NULL, 'x'},
    {"learn", required_argument, NULL, 'X'},
    {"gdb", required_argument, NULL, 'g'},
    {"stats", required_argument, NULL, 's'},
    {"count-calls", no_argument, NULL, 'n'},
    {"check", no_argument, NULL, 'c'},
    {"free-argument", required_argument, NULL, 'f'},
    {"save-manifest", required_argument, NULL, 'M'},
    {"records", required_argument, NULL, 'D'},
    {"save-measurement", required_argument, NULL, 'u'},
    {"nonce", required_argument, NULL, 'N'},
    {"evidence", required_argument, NULL, 'E'},
    {"backend", required_argument, NULL, 'b'},
    {"component", no_argument, NULL, 'K'},
    {"load", required_argument, NULL, 'o'},
    {NULL, 0, NULL, 0},
};

static void set_variable(char **environment, char *setting)
{
    size_t name_length = strcspn(setting, "=");

    if (name_length == 0 || setting[name_length] != '=') {
        fail(STATUS_OWN_FAILURE, "--env %s: expected NAME=VALUE", setting);
    }
    while (*environment != NULL && strncmp(*environment, setting, name_length + 1) != 0) {
        environment++;
    }
    *environment = setting;
}

static void append_path(char **paths, char *path)
{
    while (*paths != NULL) {
        paths++;
    }
    *paths = path;
}

static uint64_t parse_frame_limit(const char *text)
{
    const uint64_t most = (uint64_t)AMPHIBOX_PAGE_COUNT * AMPHIBOX_FRAME_SIZE;
    char *end = NULL;
    uint64_t bytes = strtoull(text, &end, 10);

    if (*end != '\0' || bytes == 0 || bytes > most) {
        fail(STATUS_OWN_FAILURE, "--memory %s: expected from 1 to %lu bytes", text, most);
    }
    return (bytes + AMPHIBOX_FRAME_SIZE - 1) / AMPHIBOX_FRAME_SIZE;
}

uint16_t port_number(const char *digits)
{
    unsigned long port = strtoul(digits, NULL, 10);

    return digits[strspn(digits, "0123456789")] == '\0' && port <= UINT16_MAX ? (uint16_t)port : 0;
}

static unsigned parse_vcpu_count(const char *text)
{
    unsigned count = port_number(text);

    if (count == 0 || count > AMPHIBOX_VCPU_COUNT) {
        fail(STATUS_OWN_FAILURE, "--vcpus %s: expected from 1 to %lu", text, AMPHIBOX_VCPU_COUNT);
    }
    return count;
}

static struct timespec parse_timeout(const char *text)
{
    char *end = NULL;
    double seconds = strtod(text, &end);

    if (*end != '\0' || !(seconds > 0 && seconds <= LONGEST_TIMEOUT)) {
        fail(STATUS_OWN_FAILURE, "--timeout %s: expected seconds, above 0 and at most %.0f", text,
             LONGEST_TIMEOUT);
    }
    struct timespec timeout = {.tv_sec = (time_t)seconds};

    timeout.tv_nsec = (long)((seconds - (double)timeout.tv_sec) * NANOSECONDS_PER_SECOND);
    if (timeout.tv_sec == 0 && timeout.tv_nsec == 0) {
        timeout.tv_nsec = 1;
    }
    return timeout;
}

bool options_argument_is_free(const struct options *options, size_t position)
{
    for (size_t index = 0; index < options->free_count; index++) {
        if (options->free_arguments[index] == position) {
            return true;
        }
    }
    return false;
}

static void add_free_argument(struct options *options, const char *text)
{
    size_t position = port_number(text);

    if (position == 0) {
        fail(STATUS_OWN_FAILURE, "--free-argument %s: expected a position from 1 to 65535", text);
    }
    if (options_argument_is_free(options, position)) {
        return;
    }
    if (options->free_count == FREE_ARGUMENT_LIMIT) {
        fail(STATUS_OWN_FAILURE, "more than %d free arguments", FREE_ARGUMENT_LIMIT);
    }
    options->free_arguments[options->free_count++] = position;
}

static void apply(int option, char *value, struct options *options)
{
    switch (option) {
    case 'R':
        options->runtime = value;
        break;
    case 'r':
        grant_add(value, RIGHT_READ);
        break;
    case 'w':
        grant_add(value, RIGHT_CHANGE);
        break;
    case 'T':
        append_path(options->trusted, value);
        break;
    case 'U':
        append_path(options->secure, value);
        break;
    case 'O':
        options->open_streams = true;
        break;
    case '1':
        routes_add(value);
        break;
    case '2':
    case '3':
        routes_complete(value, option == '3');
        break;
    case '4':
        append_path(options->explained, value);
        break;
    case 'S':
        options->save_trust = value;
        break;
    case 'L':
        options->load_trust = value;
        break;
    case 'l':
    case 'C':
        endpoint_add(value, option == 'l');
        break;
    case 'H':
        endpoint_add_name(value);
        break;
    case 'F':
        options->socket_folder = value;
        break;
    case 'P':
        host_rule_add(value);
        break;
    case 'A':
        host_rule_add_word(value);
        break;
    case 'j':
        options->allow_jit = true;
        break;
    case 'e':
        set_variable(options->environment, value);
        break;
    case 'm':
        options->frame_limit = parse_frame_limit(value);
        break;
    case 'v':
        options->vcpu_count = parse_vcpu_count(value);
        break;
    case 't':
        options->timeout = parse_timeout(value);
        break;
    case 'p':
        options->program_file = value;
        break;
    case 'X':
        options->learn = value;
        options->trace = true;
        break;
    case 'x':
        options->trace = true;
        break;
    case 'g':
        options->gdb_port = port_number(value);
        if (options->gdb_port == 0) {
            fail(STATUS_OWN_FAILURE, "--gdb %s: expected a port from 1 to 65535", value);
        }
        break;
    case 's':
        options->stats = value;
        break;
    case 'n':
        options->count_calls = true;
        break;
    case 'c':
        options->check_only = true;
        break;
    case 'f':
        add_free_argument(options, value);
        break;
    case 'M':
        options->save_manifest = value;
        break;
    case 'D':
        options->records = value;
        break;
    case 'u':
        options->save_measurement = value;
        break;
    case 'N':
        options->nonce = value;
        break;
    case 'E':
        options->evidence = value;
        break;
    case 'b':
        options->uses_kvm = strcmp(value, "kvm") == 0;
        if (!options->uses_kvm && strcmp(value, "hypervisor") != 0) {
            fail(STATUS_OWN_FAILURE, "--backend %s: expected hypervisor or kvm", value);
        }
        break;
    case 'K':
        options->is_component = true;
        report_start(REPORT_DESCRIPTOR);
        break;
    case 'o':
        append_path(options->loaded, value);
        break;
    default:
        fail(STATUS_OWN_FAILURE, "%s", usage);
    }
}

void options_parse(int count, char **words, struct options *options)
{
    size_t fixed_count = sizeof fixed_environment / sizeof *fixed_environment;

    *options = (struct options){
        .environment = calloc(fixed_count + (size_t)count, sizeof(char *)),
        .trusted = calloc((size_t)count + 1, sizeof(char *)),
        .loaded = calloc((size_t)count + 1, sizeof(char *)),
        .secure = calloc((size_t)count + 1, sizeof(char *)),
        .explained = calloc((size_t)count + 1, sizeof(char *)),
        .frame_limit = DEFAULT_MEMORY / AMPHIBOX_FRAME_SIZE,
        .vcpu_count = 1,
    };
    if (options->environment == NULL || options->trusted == NULL || options->secure == NULL ||
        options->loaded == NULL || options->explained == NULL) {
        fail(STATUS_OWN_FAILURE, "%s", strerror(errno));
    }
    memcpy(options->environment, fixed_environment, sizeof fixed_environment);
    opterr = 0;
    for (int option; (option = getopt_long(count, words, "+", known_options, NULL)) != -1;) {
        apply(option, optarg, options);
    }
    if (options->runtime == NULL || (optind == count && options->explained[0] == NULL)) {
        fail(STATUS_OWN_FAILURE, "%s", usage);
    }
    if (options->load_trust != NULL && options->trusted[0] != NULL) {
        fail(STATUS_OWN_FAILURE, "--load-trust gives all that is trusted, so --trust cannot");
    }
    if (options->count_calls && options->stats == NULL) {
        fail(STATUS_OWN_FAILURE, "--count-calls needs --stats");
    }
    if ((options->nonce == NULL) != (options->evidence == NULL)) {
        fail(STATUS_OWN_FAILURE, "--nonce and --evidence need each other");
    }
    for (size_t index = 0; index < options->free_count; index++) {
        if (options->free_arguments[index] >= (size_t)(count - optind)) {
            fail(STATUS_OWN_FAILURE, "--free-argument %zu: the program has no such argument",
                 options->free_arguments[index]);
        }
    }
    secure_add(options);
    options->command = words + optind;
    host_rules_describe();
}

static bool routes_reach_console(void)
{
    const char *target = NULL;

    do {
        target = image_next_record(RECORD_ROUTE_TARGET, target);
    } while (target != NULL && strcmp(target, "console") != 0);
    return target != NULL;
}

void options_check_backend(const struct options *options)
{
    const char *wanted = NULL;

    if (secure_is_used()) {
        wanted = "a secure folder";
    } else if (options->nonce != NULL) {
        wanted = "attestation";
    } else if (routes_reach_console()) {
        wanted = "the trusted console";
    }
    if (options->uses_kvm && wanted != NULL) {
        fail(STATUS_OWN_FAILURE,
             "--backend kvm keeps no secret from Linux, so %s needs --backend hypervisor", wanted);
    }
}
