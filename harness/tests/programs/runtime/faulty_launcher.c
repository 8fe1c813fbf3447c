/* The real launcher, but for the one fault that $FAULT names. */
#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "launcher/launcher.h"

size_t __real_serve(void *buffer, uint64_t length, uint64_t capacity);
size_t __wrap_serve(void *buffer, uint64_t length, uint64_t capacity);
void __real_confine(void);
void __wrap_confine(void);

static bool fault_is(const char *name)
{
    const char *fault = getenv("FAULT");

    return fault != NULL && strcmp(fault, name) == 0;
}

static void spoil_records(struct dirent64 *record)
{
    if (fault_is("record-stalls")) {
        record->d_reclen = 0;
    } else if (fault_is("record-overruns")) {
        record->d_reclen = 0xfff8;
    } else if (fault_is("name-unterminated")) {
        memset(record->d_name, 'x', record->d_reclen - offsetof(struct dirent64, d_name));
    } else if (fault_is("name-with-slash")) {
        record->d_name[0] = '/';
    }
}

static void spoil(const struct request_header *request, struct reply_header *reply)
{
    void *output = reply + 1;

    if (request->form == FORM_GETDENTS64) {
        spoil_records(output);
    } else if (request->form == FORM_READ && fault_is("long-read")) {
        reply->result = (int64_t)request->values[2] + 1;
    } else if (request->form == FORM_WRITE && fault_is("long-write")) {
        reply->result++;
    } else if (request->form == FORM_READ && fault_is("wild-error")) {
        reply->result = -LAST_ERROR - 1;
    } else if (request->form == FORM_READ && fault_is("old-reply")) {
        reply->answers++;
    } else if (request->form == FORM_READ && fault_is("fault-signal")) {
        reply->signals = SIGNAL_BIT(SIGSEGV);
    } else if (request->form == FORM_OPENAT && fault_is("chosen-descriptor")) {
        reply->result = 1;
    } else if (request->form == FORM_NEWFSTATAT && fault_is("negative-size")) {
        ((struct stat *)output)->st_size = -1;
    } else if (request->form == FORM_READLINKAT && fault_is("zero-in-link")) {
        *(char *)output = '\0';
    } else if (request->form == FORM_POLL && fault_is("unasked-event")) {
        ((struct pollfd *)output)->revents |= POLLPRI;
    }
}

size_t __wrap_serve(void *buffer, uint64_t length, uint64_t capacity)
{
    struct request_header request = *(const struct request_header *)buffer;
    size_t size = __real_serve(buffer, length, capacity);

    spoil(&request, buffer);
    return request.form == FORM_READ && fault_is("no-reply") ? 0 : size;
}

/* What a launcher could do if the sandbox took it over. The exit status says if it worked. */
void __wrap_confine(void)
{
    const char *path = getenv("TARGET");

    if (getenv("UNCONFINED") == NULL) {
        __real_confine();
    }
    if (path != NULL && (fault_is("read-file") || fault_is("write-file"))) {
        _exit(open(path, fault_is("read-file") ? O_RDONLY : O_WRONLY) < 0);
    }
    if (fault_is("unlisted-call")) {
        _exit(syscall(SYS_getppid) < 0);
    }
    if (fault_is("unlisted-command")) {
        _exit(fcntl(STDIN_FILENO, F_GETOWN) < 0);
    }
}
