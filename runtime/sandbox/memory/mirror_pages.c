/*
 * Moves pages between a file and its mirror. Only a dirty page is ever mapped writable, so the
 * first store after a write-back faults and marks it again.
 */
#include <errno.h>
#include <string.h>

#include "sandbox/memory/mirror.h"
#include "sandbox/secure_folders.h"

/* Not transfer_piece, as a copy to or from that may be what faults. */
static char *piece;

bool mirrors_prepare(void)
{
    if (piece == NULL) {
        piece = runtime_allocate(FAULT_WINDOW);
    }
    return piece != NULL && forward_prepare_nesting();
}

/* Fills `piece`, with zeros past the end of the file. Gives how much came from the file. */
static int64_t read_piece(const struct mirror *mirror, uint64_t offset, size_t size)
{
    struct node *node = mirror->reader->node;
    size_t done = 0;

    while (done < size && offset + done < mirror_size(mirror)) {
        int64_t count = node_is_stored(node)
                            ? stored_read(node, piece + done, size - done, offset + done)
                            : FORWARD(FORM_PREAD64, file_handle(mirror->reader),
                                      POINTER(piece + done), size - done, offset + done);

        if (count == 0) {
            break;
        }
        if (count < 0 && count != -EINTR) {
            return count;
        }
        done += count > 0 ? (size_t)count : 0;
    }
    memset(piece + done, 0, size - done);
    return (int64_t)done;
}

enum fault mirror_read_window(struct mirror *mirror, uint64_t offset, uint64_t *total)
{
    struct content *content = &mirror->node->content;
    uint64_t window = offset - offset % FAULT_WINDOW;
    int64_t count = read_piece(mirror, window, FAULT_WINDOW);

    if (count <= (int64_t)(offset - window)) {
        return FAULT_PAST_END;
    }
    for (size_t step = 0; step < FAULT_WINDOW; step += PAGE_SIZE) {
        size_t place = (offset + step) % FAULT_WINDOW;

        if (place < (size_t)count && window + place < mirror_size(mirror) &&
            content_page(content, window + place) == NULL) {
            *total += content_write(content, piece + place, PAGE_SIZE, window + place);
        }
    }
    return content_page(content, offset) != NULL ? FAULT_NONE : FAULT_NO_MEMORY;
}

void mirror_refresh(struct mirror *mirror, uint64_t start, uint64_t end)
{
    struct content *content = &mirror->node->content;

    for (uint64_t offset = page_floor(start);
         content_next_page(content, &offset) != NULL && offset < end;) {
        uint64_t first = larger(start, offset);
        uint64_t window_end = offset + FAULT_WINDOW;

        while (offset < smaller(end, window_end) && content_page(content, offset) != NULL) {
            offset += PAGE_SIZE;
        }
        size_t size = smaller(end, offset) - first;

        if (read_piece(mirror, first, size) >= 0) {
            content_write(content, piece, size, first);
        } else if (node_is_stored(mirror->reader->node)) {
            /* Linux must not be able to keep old bytes of a secure file in view. */
            stored_abandon(mirror->reader->node, -EIO);
        }
    }
}

/* A private mapping keeps the pages that it has written, or Linux could choose to wipe them. */
void mirror_cut(struct mirror *mirror, uint64_t size)
{
    struct content *content = &mirror->node->content;

    FOR_EACH_MAPPING_OF (mapping, content) {
        const struct region *region = &mapping->region;
        const char *page;

        for (uint64_t offset = larger(region->offset, page_ceiling(size));
             region->backing != BACKING_SHARED &&
             (page = content_next_page(content, &offset)) != NULL &&
             offset - region->offset < region->end - region->start;
             offset += PAGE_SIZE) {
            uint64_t address = region->start + (offset - region->offset);

            if (paging_lookup(mapping->space, address, PROT_NONE) == page) {
                paging_discard(mapping->space, address, address + PAGE_SIZE);
            }
        }
    }
    content_punch(content, size, page_floor(UINT64_MAX));
}

void mirror_set_size(struct mirror *mirror, off_t reported)
{
    uint64_t old_size = mirror_size(mirror);
    uint64_t size = smaller((uint64_t)reported, CONTENT_SIZE_LIMIT);

    mirror->node->status.st_size = (off_t)size;
    if (size < old_size) {
        mirror_cut(mirror, size);
    } else if (size > old_size && old_size % PAGE_SIZE != 0) {
        mirror_refresh(mirror, old_size, page_ceiling(old_size));
    }
}

void mirror_check_size(struct mirror *mirror)
{
    struct stat status;

    if (file_status(mirror->reader, &status) == 0) {
        mirror_set_size(mirror, status.st_size);
    }
}

/* What the folder refuses stays dirty, to be tried again. */
static void write_securely(struct mirror *mirror, uint64_t offset, size_t size)
{
    int64_t count = size > 0 ? stored_write(mirror->writer->node, piece, size, offset) : 0;

    if (count == (int64_t)size) {
        return;
    }
    mirror->error = count < 0 ? (int)count : -ENOSPC;
    mirror->is_dirty = true;
    for (size_t step = 0; step < size; step += PAGE_SIZE) {
        page_set_dirty(content_page(&mirror->node->content, offset + step), true);
    }
}

static void write_piece(struct mirror *mirror, uint64_t offset, size_t size)
{
    size = smaller(size, mirror_size(mirror) - offset);
    if (node_is_stored(mirror->writer->node)) {
        write_securely(mirror, offset, size);
        return;
    }
    for (size_t done = 0; done < size;) {
        int64_t count = FORWARD(FORM_PWRITE64, file_handle(mirror->writer), POINTER(piece + done),
                                size - done, offset + done);

        if (count <= 0 && count != -EINTR) {
            mirror->error = count == 0 ? -EIO : (int)count;
            return;
        }
        done += count > 0 ? (size_t)count : 0;
    }
}

static void write_dirty_pages(struct mirror *mirror)
{
    struct content *content = &mirror->node->content;

    for (uint64_t offset = 0; content_next_page(content, &offset) != NULL;) {
        size_t size = 0;

        for (const char *page;
             size < FAULT_WINDOW && (page = content_page(content, offset + size)) != NULL &&
             page_is_dirty(page);
             size += PAGE_SIZE) {
            memcpy(piece + size, page, PAGE_SIZE);
            page_set_dirty(page, false);
        }
        write_piece(mirror, offset, size);
        offset += larger(size, PAGE_SIZE);
    }
}

/* It comes before the copy, or a store on another vCPU could follow that and go unmarked. */
static void forbid_stores(const struct mirror *mirror)
{
    FOR_EACH_MAPPING_OF (mapping, &mirror->node->content) {
        const struct region *region = &mapping->region;

        if (region->backing == BACKING_SHARED) {
            paging_protect(mapping->space, region->start, region->end,
                           without_writing(region->protection));
        }
    }
}

void mirror_write_back(struct mirror *mirror)
{
    if (mirror == NULL || !mirror->is_dirty) {
        return;
    }
    const struct file *writer = mirror->writer;

    /* With O_APPEND, Linux's pwrite ignores its offset. */
    bool appends = file_is_forwarded(writer) && (writer->flags & O_APPEND) != 0;

    forbid_stores(mirror);
    mirror->is_dirty = false;
    if (node_is_stored(writer->node)) {
        mirror->error = 0;
    }
    mirror_check_size(mirror);
    outside_settle(mirror->writer);
    if (appends) {
        FORWARD(FORM_SET_FLAGS, file_handle(writer), 0, writer->flags & O_NONBLOCK);
    }
    write_dirty_pages(mirror);
    if (appends) {
        FORWARD(FORM_SET_FLAGS, file_handle(writer), 0, writer->flags & (O_APPEND | O_NONBLOCK));
    }
}
