/*
 * Each scenario prints a line for each thing that it tries: a name, and "ok" or the error. It runs
 * in a granted folder. Whatever is secret, name or content, has SECRET in it.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "../runtime/check.h"

#define SECRET "hush-hush"
#define KEY "app/keys/" SECRET

static void tell(const char *name, long result)
{
    printf("%s %s\n", name, result >= 0 ? "ok" : strerrorname_np(errno));
}

static long put(int file)
{
    return file < 0 ? -1 : write(file, SECRET, strlen(SECRET));
}

static int create(const char *path)
{
    return open(path, O_RDWR | O_CREAT, 0600);
}

static const char *in_proc(int descriptor)
{
    static char path[sizeof "/proc/self/fd/1024"];

    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    return path;
}

static void write_in_a_child(int key)
{
    int status = 0;

    fflush(stdout);
    if (fork() == 0) {
        _exit(put(key) < 0);
    }
    tell("fork", wait(&status) > 0 && status == 0 ? 0 : -1);
}

static void write_through_a_mapping(int key)
{
    char *bytes = mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, key, 0);

    CHECK(bytes != MAP_FAILED);
    memcpy(bytes, SECRET, sizeof SECRET);
    tell("mapping", msync(bytes, PAGE, MS_SYNC));
}

static void keeping(void)
{
    int public = create("public");
    int key = create(KEY);
    int folder = open("app", O_RDONLY | O_DIRECTORY);

    tell("write", put(key));
    tell("dup", put(dup(key)));
    tell("dup-over-a-granted-file", put(dup2(key, public)));
    tell("proc", put(open(in_proc(key), O_WRONLY)));
    tell("dots", put(create("app/../app/.//keys/" SECRET "-dots")));
    tell("relative", put(openat(folder, "keys/" SECRET "-relative", O_WRONLY | O_CREAT, 0600)));
    write_in_a_child(key);
    write_through_a_mapping(key);
    tell("sync", fsync(key));
    tell("symlink-inside", symlink(SECRET, "app/keys/link"));
    tell("through-that", put(open("app/keys/link", O_WRONLY)));
    tell("rename-inside", rename(KEY "-dots", KEY "-moved"));
    tell("single-file", put(create("single")));
    tell("link-out", link(KEY, "linked"));
    tell("link-out-by-proc",
         linkat(AT_FDCWD, in_proc(key), AT_FDCWD, "linked-by-proc", AT_SYMLINK_FOLLOW));
    tell("rename-out", rename(KEY "-moved", "renamed"));
    tell("rename-in", rename("public", "app/keys/public"));
    tell("rename-above", rename("app", "old"));
}

static void exporting(void)
{
    int key = create(KEY);

    tell("write", put(key));
    tell("sendfile", sendfile(create("exported"), key, &(off_t){0}, strlen(SECRET)));
}

static void denied(void)
{
    struct stat status;

    tell("open", open("closed/file", O_RDONLY));
    tell("stat", stat("closed", &status));
    tell("create", create("closed/new"));
    tell("dots", open("app/../closed/file", O_RDONLY));
    tell("link", open("to-closed", O_RDONLY));
    tell("longer-rule", open("closed/ajar/file", O_RDONLY));
    tell("same-start", open("closed-not", O_RDONLY));
    tell("own-file", open("/dev/zero", O_RDONLY));
}

/* The links are Linux's, and lead wherever the test has pointed them. */
static void misled(void)
{
    static const char *const names[] = {"file", "absent", "climbing", "proc", "root", "honest"};
    char target[PATH_MAX];
    int key = create("/tmp/key");

    CHECK(put(key) > 0 && dup2(key, 9) == 9);
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        tell(names[index], open(names[index], O_RDONLY));
        snprintf(target, sizeof target, "read-%s", names[index]);
        tell(target, readlink(names[index], (char[PATH_MAX]){0}, PATH_MAX));
    }
    tell("create", create("absent"));
    tell("folder", open("folder/key", O_RDONLY));
    tell("null", open("null", O_WRONLY));
    tell("stderr", open("stderr", O_WRONLY));
    tell("own-link", symlink("/tmp/key", "/tmp/link") == 0 ? open("/tmp/link", O_RDONLY) : -1);
    CHECK(dup2(key, STDERR_FILENO) == STDERR_FILENO);
    tell("private-stderr", open("stderr", O_RDONLY));
}

static void meet(const char *name, const void *address, socklen_t length)
{
    int family = ((const struct sockaddr *)address)->sa_family;
    int server = socket(family, SOCK_STREAM, 0);
    int client = socket(family, SOCK_STREAM, 0);
    char bytes[sizeof SECRET];
    bool works = bind(server, address, length) == 0 && listen(server, 1) == 0 &&
                 connect(client, address, length) == 0 && put(client) > 0;

    tell(name, works ? read(accept(server, NULL, NULL), bytes, sizeof bytes) : -1);
}

static void meet_at_port(const char *name, const char *host, uint16_t port)
{
    struct sockaddr_in address = {AF_INET, htons(port), {inet_addr(host)}, {0}};

    meet(name, &address, sizeof address);
}

static void meeting(void)
{
    meet_at_port("private-address", "192.0.2.7", 1337);
    meet_at_port("denied-port", "127.0.0.1", 1338);
    meet_at_port("denied-address", "127.0.0.1", 1339);
    meet("private-unix", &(struct sockaddr_un){AF_UNIX, "socket"}, sizeof(struct sockaddr_un));
    meet("denied-unix", &(struct sockaddr_un){AF_UNIX, "/tmp/shut"}, sizeof(struct sockaddr_un));
}

/* Port 1340 is listened to outside, but for one private address. */
static void sharing_a_port(void)
{
    meet_at_port("private-address", "192.0.2.7", 1340);
}

static void streams(void)
{
    tell("stdin", read(STDIN_FILENO, &(char){0}, 1));
    tell("stderr", put(STDERR_FILENO));
    tell("stderr-again", put(open("/dev/stderr", O_WRONLY)));
}

int main(int count, char **words)
{
    static const struct scenario all[] = {
        {"keeping", keeping},
        {"exporting", exporting},
        {"denied", denied},
        {"misled", misled},
        {"meeting", meeting},
        {"streams", streams},
        {"sharing_a_port", sharing_a_port},
    };

    return run_scenario(count, words, all, COUNT_OF(all));
}
