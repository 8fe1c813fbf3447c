/*
 * The content of trusted files. A file is copied whole into private memory, the copy is hashed, and
 * only the copy is ever used: Linux has no moment between the check and the use.
 */
#include <bearssl/bearssl_hash.h>
#include <errno.h>
#include <string.h>

#include "sandbox/bearssl.h"
#include "sandbox/files.h"
#include "sandbox/forward.h"
#include "sandbox/memory/internal.h"
#include "sandbox/process.h"

static struct node *fetched_files;

static void hash_content(struct node *node, uint8_t *digest)
{
    uint64_t size = (uint64_t)node->status.st_size;
    br_sha256_context hash;

    bearssl_enter();
    br_sha256_init(&hash);
    for (uint64_t offset = 0; offset < size; offset += PAGE_SIZE) {
        br_sha256_update(&hash, node_page(node, offset), smaller(size - offset, PAGE_SIZE));
    }
    br_sha256_out(&hash, digest);
    bearssl_leave();
}

static bool copy_in(struct node *node)
{
    uint64_t size = (uint64_t)node->status.st_size;

    for (uint64_t offset = 0; offset < size;) {
        int64_t count = FORWARD(FORM_READ_TRUSTED, node->trusted.number, POINTER(transfer_piece),
                                size - offset, offset);

        if (count == -EINTR) {
            continue;
        }
        if (count <= 0) {
            finish(ENDING_CHANGED_FILE, (uint64_t)-count);
        }
        if (content_write(&node->content, transfer_piece, (size_t)count, offset) != (size_t)count) {
            return false;
        }
        offset += (uint64_t)count;
    }
    return true;
}

/* An error of Linux's making would let it choose which of its files a program goes without. */
int trusted_fetch(struct node *node)
{
    struct file_facts facts;
    uint8_t digest[sizeof facts.digest];

    if (node->trusted.facts == NULL || node->trusted.is_fetched) {
        return 0;
    }
    if (!copy_in(node)) {
        content_cut(&node->content, 0);
        return -ENOMEM;
    }
    hash_content(node, digest);
    if (!file_facts_decode(&facts, node->trusted.facts) ||
        memcmp(digest, facts.digest, sizeof digest) != 0) {
        finish(ENDING_CHANGED_FILE, 0);
    }
    node->trusted.is_fetched = true;
    node->trusted.next_fetched = fetched_files;
    fetched_files = node;
    return 0;
}

bool trusted_evict(void)
{
    bool has_freed = false;

    for (struct node **link = &fetched_files; *link != NULL;) {
        struct node *node = *link;

        if (node->open_count > 0) {
            link = &node->trusted.next_fetched;
            continue;
        }
        *link = node->trusted.next_fetched;
        node->trusted.is_fetched = false;
        content_cut(&node->content, 0);
        has_freed = true;
    }
    return has_freed;
}
