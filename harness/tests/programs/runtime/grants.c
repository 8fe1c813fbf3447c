/* grants FOLDER: tries every kind of change to FOLDER, which holds `file` and the empty `folder`.
 */
#include <fcntl.h>
#include <sys/stat.h>

#include "check.h"

static void show(const char *attempt, long result)
{
    printf("%s %s\n", attempt, result < 0 ? strerrorname_np(errno) : "done");
}

int main(int count, char **words)
{
    CHECK(count == 2 && chdir(words[1]) == 0);

    int file = open("file", O_RDONLY);
    char again[32];

    CHECK(file >= 0);
    snprintf(again, sizeof again, "/proc/self/fd/%d", file);
    show("access", access("file", W_OK));
    show("open-write", open("file", O_WRONLY));
    show("open-both", open("file", O_RDWR));
    show("open-truncate", open("file", O_RDONLY | O_TRUNC));
    show("reopen", open(again, O_WRONLY));
    show("create", open("new", O_RDONLY | O_CREAT, 0644));
    show("truncate", truncate("file", 1));
    show("chmod", chmod("file", 0600));
    show("chmod-root", chmod(".", 0700));
    show("fchmod", fchmod(file, 0640));
    show("chown", chown("file", getuid(), -1));
    show("fchown", fchown(file, getuid(), -1));
    show("utimensat", utimensat(AT_FDCWD, "file", NULL, 0));
    show("futimens", futimens(file, NULL));
    show("mkdir", mkdir("made", 0755));
    show("mknod", mknod("plain", S_IFREG | 0644, 0));
    show("symlink", symlink("file", "link"));
    show("link", link("file", "second"));
    show("rename", rename("folder", "moved"));
    show("rmdir", rmdir(access("moved", F_OK) == 0 ? "moved" : "folder"));
    show("unlink", unlink("file"));
    return EXIT_SUCCESS;
}
