/* Everything that the launcher says, and how a run ends. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/path.h"
#include "common/rules.h"
#include "hypercalls.h"
#include "launcher/launcher.h"
#include "launcher/network.h"

#define PREFIX "amphibox: "
#define TEXT_SIZE (3 * (size_t)PATH_MAX)
#define ESCAPE_SIZE sizeof "\\x00"
#define DELETE_CHARACTER 0x7f
#define FIRST_CONTINUATION 0x80
#define LAST_CONTROL 0x9f
#define LAST_CONTINUATION 0xbf
#define FIRST_LEAD 0xc2
#define LONGEST_CHARACTER 4
#define LAST_SIGNAL 64

static int error_stream = -1;

void report_start(int descriptor)
{
    if (error_stream >= 0) {
        close(error_stream);
    }
    error_stream = fcntl(descriptor, F_DUPFD_CLOEXEC, STANDARD_STREAM_COUNT);
}

bool write_whole(int descriptor, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(descriptor, (const char *)bytes + done, size - done);

        if (written < 0 && errno == EAGAIN) {
            ppoll(&(struct pollfd){.fd = descriptor, .events = POLLOUT}, 1, NULL, NULL);
        } else if (written < 0 && errno != EINTR) {
            return false;
        }
        done += written > 0 ? (size_t)written : 0;
    }
    return true;
}

void save_file(const char *flag, const char *path, const char *bytes, size_t size)
{
    FILE *file = fopen(path, "we");

    if (file == NULL || fwrite(bytes, 1, size, file) != size || fclose(file) != 0) {
        fail(STATUS_OWN_FAILURE, "%s %s: %s", flag, path, strerror(errno));
    }
}

void report_bytes(const char *bytes, size_t size)
{
    write_whole(error_stream, bytes, size);
}

void leave(int status)
{
    static const char line[] = PREFIX "cannot write the file of --stats\n";

    trace_break();
    if (!stats_finish(status)) {
        report_bytes(line, sizeof line - 1);
        status = STATUS_OWN_FAILURE;
    }
    signals_exit(status);
}

/* The length of the UTF-8 character that starts `text`, or 0 if it is a control or malformed. */
static size_t printable_length(const unsigned char *text)
{
    if (text[0] < FIRST_CONTINUATION) {
        return text[0] >= ' ' && text[0] != DELETE_CHARACTER;
    }
    size_t length =
        (size_t)__builtin_clz(~((unsigned)text[0] << (sizeof(unsigned) - 1) * CHAR_BIT));

    if (text[0] < FIRST_LEAD || length > LONGEST_CHARACTER ||
        (text[0] == FIRST_LEAD && text[1] <= LAST_CONTROL)) {
        return 0;
    }
    for (size_t index = 1; index < length; index++) {
        if (text[index] < FIRST_CONTINUATION || text[index] > LAST_CONTINUATION) {
            return 0;
        }
    }
    return length;
}

static void emit_escaped(const char *text)
{
    static char line[sizeof PREFIX + TEXT_SIZE * ESCAPE_SIZE] = PREFIX;
    size_t size = strlen(PREFIX);

    while (*text != '\0') {
        size_t length = printable_length((const unsigned char *)text);

        if (length == 0) {
            size += (size_t)snprintf(line + size, ESCAPE_SIZE, "\\x%02x", (unsigned char)*text++);
        }
        memcpy(line + size, text, length);
        size += length;
        text += length;
    }
    line[size++] = '\n';
    trace_break();
    report_bytes(line, size);
}

void report(const char *format, ...)
{
    char text[TEXT_SIZE];
    va_list values;

    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    emit_escaped(text);
}

void fail(int status, const char *format, ...)
{
    char text[TEXT_SIZE];
    va_list values;

    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    turn_take();
    emit_escaped(text);
    leave(status);
}

char *duplicate(const char *text)
{
    char *copy = strdup(text);

    if (copy == NULL) {
        fail(STATUS_OWN_FAILURE, "%s", strerror(errno));
    }
    return copy;
}

/* Runs in a signal handler. */
void report_timeout(void)
{
    static const char line[] = PREFIX "the program ran past --timeout and was stopped\n";

    trace_break();
    report_bytes(line, sizeof line - 1);
    leave(STATUS_TIMEOUT);
}

/* A shell or a loader first asks whether a file is there, and would then execute it. */
static bool looks_like_code(const char *path)
{
    char folder[PATH_MAX];

    snprintf(folder, sizeof folder, "%s", path);
    path_remove_last(folder);

    const char *name = strrchr(folder, '/');

    return path_names_a_library(path) || strcmp(name, "/bin") == 0 || strcmp(name, "/sbin") == 0;
}

bool denial_advise(uint64_t denial, const char *path, char *advice)
{
    char wanted[PATH_MAX];

    if (denial == DENIAL_LISTEN || denial == DENIAL_CONNECT) {
        return network_advise(denial == DENIAL_LISTEN, path, advice);
    }
    if (!path_is_canonical(path)) {
        return false;
    }
    if (denial == DENIAL_TPM) {
        snprintf(advice, ADVICE_SIZE, "denied %s: " NO_TPM, path);
        return true;
    }
    if (denial == DENIAL_JIT) {
        snprintf(
            advice, ADVICE_SIZE,
            "denied executing memory that is not a trusted file's (allow it with --allow-jit)");
        return true;
    }
    if (denial == DENIAL_EXECUTE || (denial == DENIAL_READ && looks_like_code(path))) {
        snprintf(advice, ADVICE_SIZE, "denied %s (allow it with --trust %s)", path, path);
        return true;
    }

    const struct grant *grant = grant_for(path);

    snprintf(wanted, sizeof wanted, "%s", grant != NULL ? grant->path : path);
    if (grant == NULL && denial == DENIAL_CREATE) {
        path_remove_last(wanted);
    }
    snprintf(advice, ADVICE_SIZE, "denied %s (allow it with %s %s)", path,
             denial == DENIAL_READ ? "--ro" : "--rw", wanted);
    return true;
}

void report_denial(uint64_t denial, const char *path)
{
    static unsigned reported;
    char advice[ADVICE_SIZE];

    if (!learn_is_on() && reported < DENIAL_LIMIT && denial_advise(denial, path, advice)) {
        reported++;
        report("%s", advice);
    }
}

static _Noreturn void report_signal(int number)
{
    /* Shells keep quiet about these two as well: they are how a pipeline or a user says stop. */
    if (!signals_share_fate(number) && number != SIGPIPE && number != SIGINT) {
        const char *name = sigabbrev_np(number);

        report("the program was killed by signal %d (SIG%s)", number, name != NULL ? name : "RT");
    }
    leave(STATUS_SIGNAL_BASE + number);
}

static _Noreturn void report_ending(uint64_t ending, int code)
{
    if ((ending == ENDING_EXIT || ending == ENDING_SIGNAL) && signals_timed_out()) {
        report_timeout();
    }
    if (ending == ENDING_EXIT) {
        secure_explain_silence(code);
        leave(code);
    }
    if (ending == ENDING_SIGNAL && code >= 1 && code <= LAST_SIGNAL) {
        report_signal(code);
    }
    if (ending == ENDING_IMPOSSIBLE_REPLY && code < FORM_COUNT) {
        fail(STATUS_OWN_FAILURE, "the sandbox stopped: Linux gave an impossible reply to %s",
             forms[code].name);
    }
    switch (ending) {
    case ENDING_OUT_OF_MEMORY:
        fail(STATUS_SIGNAL_BASE + SIGKILL, "the program was killed: it needs more than --memory");
    case ENDING_STREAM_FAILED:
        fail(STATUS_OWN_FAILURE, "the route of stream:%s: what it leads to cannot be opened",
             stream_names[code % STANDARD_STREAM_COUNT]);
    case ENDING_WRITE_LOST:
        fail(STATUS_OWN_FAILURE, "the program's last writes to a granted file were lost: %s",
             strerror((int)code));
    case ENDING_BAD_MANIFEST:
        fail(STATUS_OWN_FAILURE, "the service runtime refused its manifest; is it of this build?");
    case ENDING_UNSUITABLE_CPU:
        fail(STATUS_OWN_FAILURE, "the service runtime needs a CPU with XSAVE and a working RDRAND");
    case ENDING_CHANGED_FILE:
        fail(STATUS_OWN_FAILURE, "the sandbox stopped: %s has changed since it was measured%s%s",
             supply_latest(), code != 0 ? ": " : "", code != 0 ? strerror(code) : "");
    case ENDING_BAD_INTERPRETER:
        fail(STATUS_CANNOT_RUN, "%s: not an interpreter that can be loaded", supply_latest());
    case ENDING_NOT_DEBUG:
        fail(STATUS_OWN_FAILURE,
             "the service runtime refuses to be debugged without the debug flag");
    case ENDING_NO_TPM:
        fail(STATUS_OWN_FAILURE, "cannot attest: %s", code == ENODEV ? NO_TPM : "the TPM failed");
    case ENDING_NO_CONSOLE:
        fail(STATUS_OWN_FAILURE, "%s",
             code == EBUSY ? "another sandbox holds the trusted console"
                           : "a route leads to the trusted console, and the machine was booted "
                             "without one; see --console");
    case ENDING_FOLDER_REFUSED:
    case ENDING_FOLDER_WITHOUT_TPM:
    case ENDING_FOLDER_IN_DEBUG:
    case ENDING_FOLDER_FAILED:
        secure_report_ending(ending, (unsigned)code);
    case ENDING_HANDLER_KILLED:
    case ENDING_HANDLER_FAILED:
        handlers_report_ending(ending, (unsigned)code);
    case ENDING_BAD_ORDER:
        fail(STATUS_OWN_FAILURE, "the service runtime refused an order; is it of this build?");
    case ENDING_RUNTIME_FAULT:
        fail(STATUS_OWN_FAILURE, "the service runtime failed with exception %d", code);
    default:
        fail(STATUS_OWN_FAILURE, "the sandbox was stopped: it gave an unknown reason for ending");
    }
}

void report_yield(uint64_t code, uint64_t detail, uint64_t error)
{
    switch (code) {
    case AMPHIBOX_YIELD_FINISHED:
        report_ending(detail >> ENDING_SHIFT, (int)(detail & ENDING_CODE_MASK));
    case AMPHIBOX_YIELD_NEED_FRAME:
        if (error == EDQUOT) {
            report_ending(ENDING_OUT_OF_MEMORY, 0);
        }
        fail(STATUS_OWN_FAILURE, "the sandbox was stopped: %s",
             error == ENOMEM ? NO_FREE_FRAME : "it asked for memory at a bad address");
    case AMPHIBOX_YIELD_BAD_ACCESS:
        fail(STATUS_OWN_FAILURE, "the sandbox was stopped: bad access to memory outside it");
    case AMPHIBOX_YIELD_FORBIDDEN:
        fail(STATUS_OWN_FAILURE, "the sandbox was stopped: forbidden instruction, port or MSR");
    case AMPHIBOX_YIELD_SHUTDOWN:
        fail(STATUS_OWN_FAILURE, "the sandbox was stopped: triple fault");
    case AMPHIBOX_YIELD_HALTED:
        fail(STATUS_OWN_FAILURE, "the sandbox was stopped: it halted");
    default:
        fail(STATUS_OWN_FAILURE, "the sandbox was stopped: unknown yield code %lu", code);
    }
}
