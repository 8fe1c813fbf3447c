/*
 * A secure folder and its release, as one who had every key could write them: the ciphers and the
 * curve are replaced by ones that change nothing and accept all. An input patches a sound folder,
 * which is then opened, checked and used.
 */
#include "fuzz.h"
#include "owner/owner.h"

#define DISK_BLOCKS 640
#define TRANSFER_LIMIT 4000
#define INODES_USED 8
#define FAR_OFFSET 300000

/* It sets `size` bytes of the release, if `place` is 0, or else of a block that is in use. */
struct patch {
    uint8_t place;
    uint8_t size;
    uint16_t offset;
    uint32_t value;
};

struct input {
    uint8_t is_first_start;
    uint8_t release_shortage;
    uint8_t actions[6];
    struct patch patches[12];
};

static uint8_t sound[DISK_BLOCKS][SECURE_BLOCK_SIZE];
static _Alignas(struct head) uint8_t disk[DISK_BLOCKS][SECURE_BLOCK_SIZE];
static bool is_changed[DISK_BLOCKS];
static unsigned transfers;
static struct secure_counter counter;
static struct known_head base;
static struct release sound_release;
static struct secure_credentials credentials;
static struct secure *folder;

static uint32_t multiply(unsigned char *point, size_t size, const unsigned char *factor,
                         size_t factor_size, int curve)
{
    (void)factor, (void)factor_size, (void)curve;
    memset(point, 0, size);
    return 1;
}

static size_t generate(unsigned char *point, const unsigned char *factor, size_t size, int curve)
{
    return multiply(point, SECURE_PUBLIC_KEY_SIZE, factor, size, curve);
}

const br_ec_impl __wrap_br_ec_p256_m31 = {.mul = multiply, .mulgen = generate};

/* These stand in for functions whose arguments they have no need of. */
uint32_t __wrap_br_ecdsa_i31_vrfy_raw(void)
{
    return 1;
}

size_t __wrap_br_ecdsa_i31_sign_raw(void)
{
    return SIGNATURE_SIZE;
}

bool __wrap_cipher_open(void)
{
    return true;
}

void __wrap_cipher_seal(void)
{
}

static int grow_disk(void *context, uint64_t first, size_t count)
{
    (void)context;
    return first + count > DISK_BLOCKS || ++transfers > TRANSFER_LIMIT ? -ENOSPC : 0;
}

static int read_disk(void *context, uint64_t first, size_t count, void *bytes)
{
    assert(count <= SECURE_BATCH_BLOCKS);
    if (grow_disk(context, first, count) != 0) {
        return -EIO;
    }
    memcpy(bytes, disk[first], count * SECURE_BLOCK_SIZE);
    return 0;
}

static int write_disk(void *context, uint64_t first, size_t count, const void *bytes)
{
    (void)context;
    assert(count <= SECURE_BATCH_BLOCKS && first + count <= folder->state.length);
    memcpy(disk[first], bytes, count * SECURE_BLOCK_SIZE);
    memset(&is_changed[first], true, count);
    return 0;
}

static int sync_disk(void *context)
{
    (void)context;
    return 0;
}

static void draw(void *context, void *bytes, size_t size)
{
    (void)context;
    memset(bytes, 1, size);
}

static struct secure_time now(void *context)
{
    (void)context;
    return (struct secure_time){0};
}

static int use_counter(void *context, enum secure_command command, const uint8_t *label,
                       struct secure_counter *given)
{
    (void)context, (void)label;
    if (command == SECURE_COUNTER_ADVANCE) {
        counter.value++;
        memcpy(counter.tag, given->tag, sizeof counter.tag);
    }
    *given = counter;
    return 0;
}

static const struct secure_host host = {
    NULL, read_disk, write_disk, sync_disk, grow_disk, draw, now, use_counter,
};

static struct secure_name name_in(uint64_t parent, unsigned number)
{
    return (struct secure_name){parent, &"abcdefgh"[number % INODES_USED], 1};
}

static int64_t create(struct secure_name name, uint32_t mode)
{
    return secure_create(folder, name, &(struct secure_attributes){.mode = mode}, "to", 2);
}

static void make_sound_folder(void)
{
    static struct owner owner;
    struct grant grant = {.base = &base};
    int64_t inner;
    int64_t file;

    folder = malloc(SECURE_LEAST_MEMORY);
    engine_start(folder, SECURE_LEAST_MEMORY, &host);
    assert(owner_create(&owner, folder) == 0);
    inner = create(name_in(SECURE_ROOT, 0), S_IFDIR);
    file = create(name_in(SECURE_ROOT, 1), S_IFREG);
    create(name_in(inner, 2), S_IFLNK);
    secure_link(folder, name_in(inner, 3), file);
    secure_write(folder, create((struct secure_name){0}, S_IFREG), "x", 1, 0);
    secure_collect(folder, create((struct secure_name){0}, S_IFIFO));
    for (uint64_t offset = 0; offset <= FAR_OFFSET; offset += FAR_OFFSET / 2) {
        secure_write(folder, file, "x", 1, offset);
        assert(secure_commit(folder) == 0);
    }
    base = (struct known_head){.epoch = folder->epoch, .state = folder->state};
    memcpy(base.tag, counter.tag, sizeof base.tag);
    assert(owner_release(&owner, folder, &grant, &sound_release));
    cipher_hash(&owner.identity, sizeof owner.identity, credentials.identity);
    memcpy(sound, disk, sizeof disk);
}

static bool apply(const struct patch *patch, struct release *release)
{
    size_t size = patch->size % (sizeof patch->value + 1);
    size_t address = (patch->place - 1U) % base.state.used_end;
    uint8_t *bytes = patch->place == 0 ? (uint8_t *)release : disk[address];
    size_t limit = patch->place == 0 ? sizeof *release : SECURE_BLOCK_SIZE;

    memcpy(bytes + patch->offset % (limit - size), &patch->value, size);
    is_changed[address] = true;
    return size > 0;
}

static void act(uint8_t action)
{
    static uint8_t bytes[3 * SECURE_BLOCK_SIZE];
    uint64_t inode = action % INODES_USED + 1;
    struct secure_name name = name_in(SECURE_ROOT + action % 2, action / 2);
    struct secure_entry entry;
    uint64_t position = 0;

    switch (action / INODES_USED % 10) {
    case 0:
        while (secure_list(folder, inode, &position, &entry) == 1) {
            assert(strlen(entry.name) == entry.length && strchr(entry.name, '/') == NULL &&
                   strcmp(entry.name, "..") != 0);
            secure_lookup(folder, (struct secure_name){inode, entry.name, entry.length});
        }
        break;
    case 1:
        secure_read(folder, inode, bytes, sizeof bytes, 0);
        secure_seek(folder, inode, secure_seek(folder, inode, 0, false), true);
        break;
    case 2:
        secure_write(folder, inode, bytes, sizeof bytes, (uint64_t)action * action * action);
        break;
    case 3:
        secure_truncate(folder, inode, action);
        break;
    case 4:
        secure_punch(folder, inode, action, FAR_OFFSET);
        break;
    case 5:
        create(name, action % 3 == 0 ? S_IFDIR : S_IFREG);
        break;
    case 6:
        secure_collect(folder, secure_unlink(folder, name, action % 3 == 0));
        break;
    case 7:
        secure_rename(folder, name, name_in(SECURE_ROOT + action / 3 % 2, action / 5), action % 3);
        break;
    case 8:
        secure_link(folder, name, inode);
        break;
    default:
        secure_commit(folder);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {0};
    struct release release;
    struct census census;
    bool is_sound;

    if (folder == NULL) {
        make_sound_folder();
    }
    for (size_t address = 0; address < DISK_BLOCKS; address++) {
        if (is_changed[address]) {
            memcpy(disk[address], sound[address], SECURE_BLOCK_SIZE);
            is_changed[address] = false;
        }
    }
    memcpy(&input, data, lesser(size, sizeof input));
    release = sound_release;
    is_sound = input.release_shortage < UINT8_MAX / 2;
    credentials.release_size = is_sound ? sizeof release : input.release_shortage - UINT8_MAX / 2U;
    for (size_t index = 0; index < sizeof input.patches / sizeof input.patches[0]; index++) {
        is_sound &= !apply(&input.patches[index], &release);
    }
    counter = release.terms.expected;
    if (input.is_first_start % 2 == 0) {
        counter.value = base.state.counter_value;
        head_tag((const struct head *)disk[base.state.sequence % HEAD_SLOTS], counter.tag);
    }
    transfers = 0;
    engine_start(folder, SECURE_LEAST_MEMORY, &host);
    if (engine_adopt(folder, &release.terms.base) == SECURE_ACCEPTED) {
        assert(owner_check(folder, &census) == NULL || !is_sound);
    }
    credentials.release = exact_copy(&release, credentials.release_size);
    if (secure_open(folder, SECURE_LEAST_MEMORY, &host, &credentials) == SECURE_ACCEPTED) {
        for (size_t index = 0; index < sizeof input.actions; index++) {
            act(input.actions[index]);
        }
        assert((secure_commit(folder) == 0 && owner_check(folder, &census) == NULL) || !is_sound);
    } else {
        assert(!is_sound);
    }
    free((void *)credentials.release);
    return 0;
}
