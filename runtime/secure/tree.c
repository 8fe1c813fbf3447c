/* Sparse arrays of blocks as radix trees. No node is empty. */
#include "secure/engine.h"

/* Where a descent ended: at a leaf's pointer if `level` is 0, else at a hole higher up. */
struct place {
    struct block *parent;
    struct pointer *pointer;
    unsigned level;
};

static uint64_t span(unsigned level)
{
    return UINT64_C(1) << (FANOUT_BITS * level);
}

static bool descend(struct secure *folder, struct block *holder, struct tree *tree, uint64_t index,
                    bool creates, struct place *place)
{
    *place = (struct place){holder, &tree->root, tree->height};
    if (tree->height > HEIGHT_LIMIT || index >= span(tree->height)) {
        return false;
    }
    while (place->level > 0 && (creates || place->pointer->address != 0)) {
        struct block *node = place->pointer->address != 0
                                 ? cache_get(folder, place->parent, place->pointer, 1)
                                 : cache_replace(folder, place->parent, place->pointer);

        if (node == NULL) {
            return false;
        }
        place->level--;
        place->parent = node;
        place->pointer = &node->pointers[index / span(place->level) % FANOUT];
    }
    return true;
}

bool tree_gap(struct secure *folder, struct block *holder, struct tree *tree, uint64_t index,
              uint64_t *gap)
{
    struct place place;

    if (tree->height <= HEIGHT_LIMIT && index >= span(tree->height)) {
        *gap = LEAF_LIMIT;
        return true;
    }
    if (!descend(folder, holder, tree, index, false, &place)) {
        return false;
    }
    *gap = place.pointer->address != 0 ? 0 : span(place.level) - index % span(place.level);
    return true;
}

struct block *tree_read(struct secure *folder, struct block *holder, struct tree *tree,
                        uint64_t index, size_t run)
{
    struct place place;

    if (!descend(folder, holder, tree, index, false, &place) || place.pointer->address == 0) {
        return NULL;
    }
    run = tree->height == 0 ? 1 : lesser(run, FANOUT - index % FANOUT);
    return cache_get(folder, place.parent, place.pointer, run);
}

struct block *tree_change(struct secure *folder, struct block *holder, struct tree *tree,
                          uint64_t index, bool is_overwritten)
{
    struct place place;
    struct block *leaf;

    while (tree->height < HEIGHT_LIMIT && index >= span(tree->height)) {
        if (tree->root.address != 0 && !cache_interpose(folder, holder, &tree->root)) {
            return NULL;
        }
        tree->height++;
    }
    if (!descend(folder, holder, tree, index, true, &place)) {
        return NULL;
    }
    if (place.pointer->address == 0 || is_overwritten) {
        tree->leaves += place.pointer->address == 0;
        return cache_replace(folder, place.parent, place.pointer);
    }
    leaf = cache_get(folder, place.parent, place.pointer, 1);
    return leaf != NULL && cache_change(folder, leaf) ? leaf : NULL;
}

static bool is_empty(const struct block *node)
{
    for (size_t index = FANOUT; index > 0; index--) {
        if (node->pointers[index - 1].address != 0) {
            return false;
        }
    }
    return true;
}

bool tree_prune(struct secure *folder, struct block *holder, struct tree *tree, uint64_t index)
{
    struct place place;

    if (!descend(folder, holder, tree, index, false, &place) ||
        !cache_free(folder, place.parent, place.pointer)) {
        return false;
    }
    for (struct block *node = place.parent; node != holder && is_empty(node); node = node->parent) {
        if (!cache_free(folder, node->parent, node->pointer)) {
            return false;
        }
    }
    tree->leaves--;
    if (tree->root.address == 0) {
        tree->height = 0;
    }
    return true;
}
