/* What only a folder's owner can do. Every key comes from one secret and the folder's identity. */
#ifndef AMPHIBOX_OWNER_H
#define AMPHIBOX_OWNER_H

#include "secure/engine.h"

struct owner {
    uint8_t secret[SECURE_KEY_SIZE];
    struct identity identity;
};

/* A head that the owner's key opens. */
struct known_head {
    struct epoch epoch;
    struct state state;
    uint8_t tag[SECURE_TAG_SIZE];
};

enum slot_content {
    SLOT_ERASED,
    SLOT_HEAD,
    SLOT_OTHER_VERSION,
    SLOT_DAMAGED,
};

struct grant {
    const struct known_head *base; /* null to have the counter freed */
    uint64_t serial;
    uint8_t recipient[SECURE_PUBLIC_KEY_SIZE];
    struct secure_counter expected;
};

struct census {
    uint64_t files, folders, bytes;
};

/* keys.c: `folder` has been through engine_start, with a host that has no counter. */

/* Makes `owner->identity`, and an empty folder that is not yet committed. */
int owner_create(struct owner *owner, struct secure *folder);

bool owner_has_identity(const struct owner *owner);

/* It decrypts `head` in place. */
enum slot_content owner_open_head(const struct owner *owner, const struct secure *folder,
                                  struct head *head, struct known_head *known);

/* False if the recipient's key is no point of the curve. */
bool owner_release(const struct owner *owner, const struct secure *folder,
                   const struct grant *grant, struct release *release);

/* check.c: reads every block of the adopted state. Gives null, or what is wrong. */
const char *owner_check(struct secure *folder, struct census *census);

/* pack.c and unpack.c end the process on an error. */

void owner_pack(struct secure *folder, char *source);

/*
 * The folder must have passed owner_check. `target` and `links` are descriptors of empty folders on
 * one file system; the second is scratch space.
 */
void owner_unpack(struct secure *folder, int target, int links);

/* disk.c */

#define STATUS_REFUSED 1
#define STATUS_FAILED 125

/* `subject` may be null, and may be hostile. */
_Noreturn void stop(int status, const char *subject, const char *reason);

/* These give the result, unless it is negative: the first reads errno, the second the result. */
int64_t system_checked(int64_t result, const char *subject);
int64_t engine_checked(int64_t result, const char *subject);

/* An engine on an open file of blocks. */
struct secure *disk_start(int *descriptor);

#endif
