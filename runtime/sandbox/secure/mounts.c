/* Opens the manifest's secure folders, and decides when they are committed. */
#include <errno.h>
#include <string.h>

#include "common/path.h"
#include "common/rules.h"
#include "sandbox/attestation.h"
#include "sandbox/forward.h"
#include "sandbox/memory.h"
#include "sandbox/process.h"
#include "sandbox/secure/internal.h"
#include "sandbox/signals.h"

#define ENGINE_MEMORY ((size_t)2 << 20)

/* Each commit wears the TPM, so unsynced changes wait as long as Linux lets dirty pages. */
#define COMMIT_DELAY (UINT64_C(30) * NANOSECONDS_PER_SECOND)

#define SECURE_FOLDER_MAGIC 0x416d5366 /* "AmSf", for statfs */

_Static_assert(ENGINE_MEMORY >= SECURE_LEAST_MEMORY, "the engine fits");
_Static_assert(SECURE_FOLDER_LIMIT <= CLAIMED_FOLDER_LIMIT, "evidence shows every folder");
_Static_assert(SECURE_FORGOTTEN < FOLDER_CAUSE_COUNT && ENOSPC < FOLDER_CAUSE_COUNT,
               "an ending has room for each cause");

static struct mount mounts[SECURE_FOLDER_LIMIT];
static unsigned mount_count;
static struct alarm commit_alarm;

#define FOR_EACH_MOUNT(mount)                                                                      \
    for (struct mount * (mount) = mounts; (mount) < mounts + mount_count; (mount)++)

bool secure_folders_exist(void)
{
    return mount_count > 0;
}

static _Noreturn void end_for(const struct mount *mount, enum ending ending, unsigned cause)
{
    finish(ending, mount->number * FOLDER_CAUSE_COUNT + cause);
}

static const char *identity_text(const char *path)
{
    const char *text = manifest_next(RECORD_SECURE_IDENTITY, path);

    if (text == NULL) {
        finish(ENDING_BAD_MANIFEST, 0);
    }
    return text;
}

/* Two copies of a folder would share its counter, and one would go on showing an old state. */
static bool is_a_copy(const char *path)
{
    FOR_EACH_MOUNT (mount) {
        if (strcmp(identity_text(mount->path), identity_text(path)) == 0) {
            return true;
        }
    }
    return false;
}

void secure_folders_find(void)
{
    for (const char *path = NULL; (path = manifest_next(RECORD_SECURE, path)) != NULL;) {
        if (mount_count == SECURE_FOLDER_LIMIT || strlen(path) >= PATH_MAX ||
            !path_is_canonical(path) || is_a_copy(path)) {
            finish(ENDING_BAD_MANIFEST, 0);
        }
        mounts[mount_count] = (struct mount){.path = path, .number = mount_count};
        mount_count++;
    }
}

/* They last until the next call. */
static const struct secure_credentials *credentials_for(const struct mount *mount)
{
    static uint8_t release[SECURE_RELEASE_FILE_SIZE];
    static struct secure_credentials credentials;
    const char *text = identity_text(mount->path);

    if (!hexadecimal_decode(credentials.identity, sizeof credentials.identity, text)) {
        finish(ENDING_BAD_MANIFEST, 0);
    }
    int error = attestation_seed(credentials.seed);

    if (error != 0) {
        end_for(mount, ENDING_FOLDER_WITHOUT_TPM, error == -ENODEV ? ENODEV : EIO);
    }
    credentials.release = release;
    credentials.release_size = backing_read_release(mount, release);
    return &credentials;
}

void secure_folders_attest(void)
{
    struct folder_claim claims[SECURE_FOLDER_LIMIT];

    FOR_EACH_MOUNT (mount) {
        const struct secure_credentials *credentials = credentials_for(mount);
        struct folder_claim *claim = &claims[mount->number];
        struct counter_name name = {.is_shared = true};

        memcpy(claim->identity, credentials->identity, sizeof claim->identity);
        bearssl_enter();
        secure_counter_label(credentials, name.label);
        bearssl_leave();
        if (counter_read(&name, &claim->counter) != 0) {
            end_for(mount, ENDING_FOLDER_REFUSED, SECURE_COUNTER_FAILED);
        }
    }
    attestation_answer(claims, mount_count);
}

static void open_mount(struct mount *mount)
{
    struct node *root = view_provide(mount_path_of(mount->path), S_IFDIR | S_IRWXU);

    if (!S_ISDIR(root->status.st_mode) || root->entries != NULL || root->role != ROLE_PLAIN ||
        root->measured || node_is_stored(root)) {
        finish(ENDING_BAD_MANIFEST, 0);
    }
    /* Its measurement would get no key in any case. */
    if (manifest_next(RECORD_TRACE, NULL) != NULL || manifest_next(RECORD_GDB, NULL) != NULL) {
        end_for(mount, ENDING_FOLDER_IN_DEBUG, 0);
    }
    mount->engine = runtime_allocate(ENGINE_MEMORY);
    if (mount->engine == NULL) {
        finish(ENDING_OUT_OF_MEMORY, 0);
    }
    const struct secure_credentials *credentials = credentials_for(mount);

    backing_start(mount);

    int64_t refusal = ENGINE(secure_open(mount->engine, ENGINE_MEMORY, &mount->host, credentials));

    if (refusal == SECURE_ACCEPTED && cache_adopt_root(mount, root) != 0) {
        refusal = SECURE_DAMAGED;
    }
    if (refusal != SECURE_ACCEPTED) {
        end_for(mount, ENDING_FOLDER_REFUSED, (unsigned)refusal);
    }
}

void secure_folders_start(void)
{
    /* A signal that ended the launcher at once would lose what is not committed. */
    if (secure_folders_exist()) {
        signals_watch_outside(OUTSIDE_SIGNALS, 0);
    }
    FOR_EACH_MOUNT (mount) {
        open_mount(mount);
    }
}

static int commit(const struct mount *mount)
{
    return (int)ENGINE(secure_commit(mount->engine));
}

int stored_commit(const struct node *node)
{
    return commit(node->stored.mount);
}

/* A commit that fails is tried again, or fails again, at the end. */
void secure_folders_commit(void)
{
    FOR_EACH_MOUNT (mount) {
        commit(mount);
    }
}

static void ring(struct alarm *alarm)
{
    mirrors_write_back();
    alarm_cancel(alarm);
    secure_folders_commit();
}

static void commit_at(uint64_t deadline)
{
    commit_alarm.ring = ring;
    alarm_set(&commit_alarm, deadline);
}

void commit_later(void)
{
    if (!alarm_is_set(&commit_alarm)) {
        commit_at(clock_after(COMMIT_DELAY));
    }
}

void secure_folders_hurry(void)
{
    if (secure_folders_exist()) {
        commit_at(clock_now());
    }
}

void stored_abandon(const struct node *node, int error)
{
    secure_folders_commit();
    end_for(node->stored.mount, ENDING_FOLDER_FAILED, error == -ENOSPC ? ENOSPC : EIO);
}

void secure_folders_end(void)
{
    secure_folders_commit();
    FOR_EACH_MOUNT (mount) {
        int error = commit(mount);

        if (error != 0) {
            end_for(mount, ENDING_FOLDER_FAILED, error == -ENOSPC ? ENOSPC : EIO);
        }
    }
}

/* The room that the file of blocks could still grow into is Linux's word. */
int stored_describe_system(const struct node *node, struct statfs *system)
{
    const struct mount *mount = node->stored.mount;
    struct secure_usage usage = secure_usage(mount->engine);
    struct statfs outside;
    uint64_t room = 0;

    if (FORWARD(FORM_FSTATFS, file_handle(mount->blocks), POINTER(&outside)) == 0) {
        room = outside.f_bavail * (uint64_t)outside.f_bsize / SECURE_BLOCK_SIZE;
    }
    *system = (struct statfs){
        .f_type = SECURE_FOLDER_MAGIC,
        .f_bsize = SECURE_BLOCK_SIZE,
        .f_blocks = usage.blocks + room,
        .f_bfree = usage.free_blocks + room,
        .f_bavail = usage.free_blocks + room,
        .f_namelen = SECURE_NAME_LIMIT,
        .f_frsize = SECURE_BLOCK_SIZE,
    };
    return 0;
}
