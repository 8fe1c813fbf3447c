/* brk, mmap, munmap and mprotect. Linux has no say in any address. */
#include <errno.h>

#include "common/program.h"
#include "sandbox/debug.h"
#include "sandbox/files.h"
#include "sandbox/memory/internal.h"
#include "sandbox/process.h"
#include "sandbox/tasks.h"

#define MAP_32BIT_END (UINT64_C(1) << 31)

/* Any other flag makes MAP_SHARED_VALIDATE fail. */
#define KNOWN_MAP_FLAGS                                                                            \
    (MAP_TYPE | MAP_FIXED | MAP_ANONYMOUS | MAP_32BIT | MAP_GROWSDOWN | MAP_DENYWRITE |            \
     MAP_EXECUTABLE | MAP_LOCKED | MAP_NORESERVE | MAP_POPULATE | MAP_NONBLOCK | MAP_STACK |       \
     MAP_HUGETLB | MAP_FIXED_NOREPLACE)

bool region_could_fit(const struct region *region, uint64_t size)
{
    return (region->protection & PROT_WRITE) == 0 || (region->flags & REGION_UNRESERVED) != 0 ||
           region->file != NULL || size <= memory_limit();
}

bool space_may_add(uint64_t added, uint64_t start, uint64_t end)
{
    uint64_t limit = current_process()->limits[RLIMIT_AS].rlim_cur;

    if (limit == RLIM_INFINITY) {
        return true;
    }
    FOR_EACH_MAPPING (mapping, current_space(), start, end) {
        struct region part = region_part(&mapping->region, start, end);

        added -= part.end - part.start;
    }
    return space_size(current_space()) + added <= limit;
}

int64_t call_brk(const uint64_t *argument)
{
    struct space *space = current_space();
    uint64_t wanted = argument[0];
    struct region added = {
        .start = page_ceiling(space->break_end),
        .end = page_ceiling(wanted),
        .protection = PROT_READ | PROT_WRITE,
        .flags = space->new_flags,
    };

    if (wanted < space->break_start || wanted >= USER_END ||
        !region_could_fit(&added, wanted - space->break_start)) {
        return (int64_t)space->break_end;
    }
    if (added.end > added.start &&
        (!range_is_free(space, added.start, added.end + PAGE_SIZE) ||
         !space_may_add(added.end - added.start, 0, 0) || region_map(added) != 0)) {
        return (int64_t)space->break_end;
    }
    if (added.end >= added.start || region_unmap(added.end, added.start) == 0) {
        space->break_end = wanted;
    }
    return (int64_t)space->break_end;
}

int64_t range_place(uint64_t hint, uint64_t size, int flags)
{
    const struct space *space = current_space();

    if ((flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)) != 0) {
        if (!in_user_space(hint, size)) {
            return -ENOMEM;
        }
        if (hint % PAGE_SIZE != 0) {
            return -EINVAL;
        }
        if (hint < LOWEST_MAPPING) {
            return -EPERM;
        }
        bool collides =
            (flags & MAP_FIXED_NOREPLACE) != 0 && !range_is_free(space, hint, hint + size);

        return collides ? -EEXIST : (int64_t)hint;
    }
    hint = page_floor(hint);
    if (hint >= LOWEST_MAPPING && in_user_space(hint, size) &&
        range_is_free(space, hint, hint + size)) {
        return (int64_t)hint;
    }
    uint64_t found =
        range_find(space, size, (flags & MAP_32BIT) != 0 ? MAP_32BIT_END : space->mapping_top);

    return found == 0 ? -ENOMEM : (int64_t)found;
}

static bool is_trusted(const struct file *file)
{
    return file->node != NULL && file->node->measured;
}

/* Names in /tmp are the program's secret, and only a granted file could be trusted instead. */
int refuse_execution(const struct file *file)
{
    bool is_granted = file != NULL && file_is_forwarded(file) && file->path != NULL;

    denial_note(is_granted ? DENIAL_EXECUTE : DENIAL_JIT, is_granted ? file->path : "/", "");
    return -EACCES;
}

static bool is_zero_device(const struct file *file)
{
    return file->node != NULL && file->node->role == ROLE_ZERO;
}

static int check_mappable(const struct file *file, int protection, int flags)
{
    if (!file_reads(file) || ((flags & MAP_TYPE) != MAP_PRIVATE && (protection & PROT_WRITE) != 0 &&
                              !file_writes(file))) {
        return -EACCES;
    }
    if (is_zero_device(file)) {
        return 0;
    }
    if (!S_ISREG(file->type) || (!needs_mirror(file) && file->operations != &inside_operations)) {
        return -ENODEV;
    }
    /*
     * glibc's loader marks its mappings with MAP_DENYWRITE. A library with no code of its own could
     * still steer the program, by its relocations and constructors.
     */
    bool is_code = (protection & PROT_EXEC) != 0 || (flags & MAP_DENYWRITE) != 0;

    if (is_code) {
        debug_use(file_is_forwarded(file) || is_trusted(file) ? PATH_USE_EXECUTE
                                                              : PATH_USE_EXECUTE_OWN,
                  file->path);
    }
    return is_code && !is_trusted(file) && !jit_allowed ? refuse_execution(file) : 0;
}

static int attach_nameless(struct region *region, const char *bytes, uint64_t size)
{
    region->file = size <= CONTENT_SIZE_LIMIT ? node_create(S_IFREG) : NULL;
    region->byte_count = WHOLE_FILE;
    if (region->file == NULL) {
        return -ENOMEM;
    }
    region->file->status.st_size = (off_t)size;
    if (bytes != NULL && content_write(&region->file->content, bytes, size, 0) != size) {
        node_collect(region->file);
        return -ENOMEM;
    }
    return 0;
}

static int attach_file(struct region *region, struct file *file)
{
    struct node *node = file->node;

    region->byte_count = WHOLE_FILE;
    if (region->backing != BACKING_SHARED) {
        region->backing = BACKING_PRIVATE;
    } else if (!file_writes(file) || (node != NULL && seals_forbid_writing(node))) {
        region->flags |= REGION_NEVER_WRITABLE;
        if ((region->protection & PROT_WRITE) != 0) {
            return -EPERM;
        }
    }
    if (needs_mirror(file)) {
        return mirror_attach(region, file);
    }
    if (is_trusted(file)) {
        region->backing = BACKING_TRUSTED;
    } else if (node->fixed_bytes != NULL) {
        /* Such bytes lie among the runtime's own, and not in pages of theirs. */
        return attach_nameless(region, node->fixed_bytes, (uint64_t)node->status.st_size);
    }
    region->file = node;
    return 0;
}

static int map(struct region region, struct file *file, uint64_t offset)
{
    int error = 0;

    if (file != NULL) {
        region.offset = offset;
        error = attach_file(&region, file);
    } else if (region.backing == BACKING_SHARED) {
        error = attach_nameless(&region, NULL, region.end - region.start);
    }
    if (error != 0) {
        return error;
    }
    error = region_map(region);
    if (region.file != NULL && error != 0) {
        file_check_unmapped(region.file);
    } else if (region.file != NULL && (file == NULL || file->path != NULL)) {
        mapping_name(region.file, file != NULL ? file->path : "/dev/zero (deleted)");
    }
    return error == -EACCES ? refuse_execution(NULL) : error;
}

int64_t call_mmap(const uint64_t *argument)
{
    uint64_t size = page_ceiling(argument[1]);
    int flags = (int)argument[3];
    int type = flags & MAP_TYPE;
    bool is_anonymous = (flags & MAP_ANONYMOUS) != 0;
    struct file *file = is_anonymous ? NULL : descriptor_file(argument[4]);
    uint64_t offset = argument[5];
    struct region region = {
        .protection = (int)argument[2] & PROTECTIONS,
        .backing = type == MAP_PRIVATE ? BACKING_ZERO : BACKING_SHARED,
        .flags = current_space()->new_flags | ((flags & MAP_LOCKED) != 0 ? REGION_LOCKED : 0) |
                 ((flags & MAP_NORESERVE) != 0 ? REGION_UNRESERVED : 0),
    };

    if (offset % PAGE_SIZE == 0 && !is_anonymous && file == NULL) {
        return -EBADF;
    }
    if (argument[1] == 0 || offset % PAGE_SIZE != 0 || type < MAP_SHARED ||
        type > (is_anonymous ? MAP_PRIVATE : MAP_SHARED_VALIDATE)) {
        return -EINVAL;
    }
    if (argument[1] > USER_END || (flags & MAP_HUGETLB) != 0) {
        return is_anonymous || argument[1] > USER_END ? -ENOMEM : -EINVAL;
    }
    if (!is_anonymous && offset > INT64_MAX - size) {
        return -EOVERFLOW;
    }
    if (type == MAP_SHARED_VALIDATE && (flags & ~KNOWN_MAP_FLAGS) != 0) {
        return -EOPNOTSUPP;
    }
    int error = is_anonymous ? 0 : check_mappable(file, region.protection, flags);
    int64_t start = error != 0 ? error : range_place(argument[0], size, flags);

    if (start < 0) {
        return start;
    }
    file = is_anonymous || is_zero_device(file) ? NULL : file;
    region.start = (uint64_t)start;
    region.end = region.start + size;
    if ((file == NULL && !region_could_fit(&region, size)) ||
        !space_may_add(size, region.start, region.end)) {
        return -ENOMEM;
    }
    error = map(region, file, offset);
    if (error == 0 && (flags & (MAP_POPULATE | MAP_LOCKED)) != 0) {
        range_populate(region.start, region.end, PROT_NONE);
    }
    return error != 0 ? error : start;
}

int64_t call_munmap(const uint64_t *argument)
{
    if (!is_page_range(argument[0], argument[1]) || argument[1] == 0) {
        return -EINVAL;
    }
    return region_unmap(argument[0], page_ceiling(argument[0] + argument[1]));
}

int64_t call_mprotect(const uint64_t *argument)
{
    uint64_t start = argument[0];
    uint64_t size = argument[1];
    int protection = (int)argument[2] & ~PROT_GROWSDOWN;

    if (start % PAGE_SIZE != 0 || (protection & ~PROTECTIONS) != 0) {
        return -EINVAL;
    }
    if (size == 0) {
        return 0;
    }
    const struct mapping *mapping = mapping_at(current_space(), start);
    uint64_t end = page_ceiling(start + size);

    if (mapping == NULL || !in_user_space(start, size)) {
        return -ENOMEM;
    }
    if (((int)argument[2] & PROT_GROWSDOWN) != 0) {
        if ((mapping->region.flags & REGION_STACK) == 0) {
            return -EINVAL;
        }
        start = mapping->region.start;
    }
    return region_protect(start, end, protection);
}
