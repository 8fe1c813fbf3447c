/* The process that finds a component's files, and then serves its system calls, confined. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/protocol.h"
#include "component/host/internal.h"

#define REPORTS_SIZE 65536
#define REPORT_PREFIX "amphibox: "
#define FIRST_FREE_DESCRIPTOR (REPORT_DESCRIPTOR + 1)

/* So that giving the launcher one descriptor cannot close another. It closes the old one. */
static int out_of_the_way(int descriptor)
{
    const int moved =
        descriptor < 0 ? -1 : fcntl(descriptor, F_DUPFD_CLOEXEC, FIRST_FREE_DESCRIPTOR);

    if (descriptor >= 0) {
        close(descriptor);
    }
    return moved;
}

/* A component can make its launcher talk, so the file cannot grow. */
static int create_reports(void)
{
    const int reports = out_of_the_way(memfd_create("reports", MFD_CLOEXEC | MFD_ALLOW_SEALING));

    if (reports >= 0 &&
        (ftruncate(reports, REPORTS_SIZE) != 0 || fcntl(reports, F_ADD_SEALS, F_SEAL_GROW) != 0)) {
        close(reports);
        return -1;
    }
    return reports;
}

/* Nonzero if memory ran out. */
static int arrange(posix_spawn_file_actions_t *actions, const struct amphibox_component *component,
                   int link)
{
    int failed = posix_spawn_file_actions_addfchdir_np(actions, component->folder);

    for (int stream = 0; !component->shares_streams && stream < STANDARD_STREAM_COUNT; stream++) {
        failed |= posix_spawn_file_actions_addopen(actions, stream, "/dev/null", O_RDWR, 0);
    }
    failed |= posix_spawn_file_actions_adddup2(actions, link, LINK_DESCRIPTOR);
    failed |=
        posix_spawn_file_actions_adddup2(actions, component->launcher.reports, REPORT_DESCRIPTOR);
    return failed | posix_spawn_file_actions_addclosefrom_np(actions, FIRST_FREE_DESCRIPTOR);
}

/* In a session of its own, the terminal's signals are the host's alone to handle. */
static int spawn(struct amphibox_component *component, int link)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    char *environment[] = {NULL};
    sigset_t none;
    pid_t process = 0;

    sigemptyset(&none);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);

    int error = arrange(&actions, component, link) != 0
                    ? ENOMEM
                    : posix_spawn(&process, component->command[0], &actions, &attributes,
                                  component->command, environment);

    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    if (error == 0) {
        /* Without it the launcher still ends, when its link is closed. */
        component->launcher.process = pidfd_open(process, 0);
    }
    return error;
}

status launcher_start(struct amphibox_component *component)
{
    struct launcher *launcher = &component->launcher;
    int ends[2] = {-1, -1};
    int error = 0;

    launcher->reports = create_reports();
    if (launcher->reports < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        error = errno;
    } else {
        launcher->link = out_of_the_way(ends[0]);
        ends[1] = out_of_the_way(ends[1]);
        error = launcher->link < 0 || ends[1] < 0 ? EMFILE : spawn(component, ends[1]);
        close(ends[1]);
    }
    return error == 0 ? AMPHIBOX_SUCCESS
                      : stop(component, AMPHIBOX_FAILED, "cannot start %s: %s",
                             component->command[0], strerror(error));
}

static void close_once(int *descriptor)
{
    if (*descriptor >= 0) {
        close(*descriptor);
        *descriptor = -1;
    }
}

/* The host may have waited for it already, as for any child. */
void launcher_end(struct launcher *launcher)
{
    siginfo_t unused;

    if (launcher->process >= 0) {
        pidfd_send_signal(launcher->process, SIGKILL, NULL, 0);
        TEMP_FAILURE_RETRY(waitid(P_PIDFD, (id_t)launcher->process, &unused, WEXITED));
    }
    close_once(&launcher->process);
    close_once(&launcher->link);
    close_once(&launcher->reports);
}

static bool is_about_a_library(const struct amphibox_component *component, const char *text)
{
    for (char **name = component->names; *name != NULL; name++) {
        if (strncmp(text, *name, strlen(*name)) == 0 && text[strlen(*name)] == ':') {
            return true;
        }
    }
    return false;
}

status launcher_explain(struct amphibox_component *component)
{
    const int reports = component->launcher.reports;
    const off_t end = lseek(reports, 0, SEEK_CUR);
    char text[CAUSE_SIZE] = "";

    if (end <= 0 ||
        pread(reports, text, sizeof text - 1, end < CAUSE_SIZE ? 0 : end - (CAUSE_SIZE - 1)) <= 0) {
        return stop(component, AMPHIBOX_FAILED, "the launcher of %s was killed",
                    component->names[0]);
    }
    char *line = strrchr(text, '\n');

    if (line != NULL) {
        *line = '\0';
    }
    line = strrchr(text, '\n') != NULL ? strrchr(text, '\n') + 1 : text;
    if (strncmp(line, REPORT_PREFIX, strlen(REPORT_PREFIX)) == 0) {
        line += strlen(REPORT_PREFIX);
    }
    return stop(component,
                is_about_a_library(component, line) ? AMPHIBOX_BAD_LIBRARY : AMPHIBOX_FAILED, "%s",
                line);
}
