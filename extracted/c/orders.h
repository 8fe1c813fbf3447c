/* What a host asks of a component. Generated from spec/Syscalls by `make generate`: do not edit. */

#ifndef AMPHIBOX_ORDERS_H
#define AMPHIBOX_ORDERS_H

#include "common/signature.h"

#define ORDER_WORD_LIMIT 16
#define OUTCOME_WORDS 6
#define CALLBACK_LIMIT 256
#define PIECE_LIMIT 65536

enum order_name {
    ORDER_CALL,
    ORDER_RESUME,
    ORDER_STORE,
    ORDER_FETCH,
    ORDER_COUNT
};

static const struct form orders[ORDER_COUNT] = {
    [ORDER_CALL] = {
        .returns = {0, 256},
        .arguments[0] = {3, 0xffffffffffffffffU, 0, 0, 0, 0, 0, 0},
        .arguments[1] = {8, 2, 0, 1, 0, 0, 0, 0},
        .arguments[2] = {4, 128, 0, 0, 0, 0, 0, 0},
        .arguments[3] = {0, 48, 0, 0, 1, 0, 0, 0},
    },
    [ORDER_RESUME] = {
        .returns = {0, 256},
        .arguments[0] = {3, 0xffffffffffffffffU, 0, 0, 0, 0, 0, 0},
        .arguments[1] = {0, 48, 0, 0, 1, 0, 0, 0},
    },
    [ORDER_STORE] = {
        .returns = {0, 0},
        .arguments[0] = {3, 0xffffffffffffffffU, 0, 0, 0, 0, 0, 0},
        .arguments[1] = {8, 2, 0, 1, 0, 0, 0, 0},
        .arguments[2] = {4, 0x10000U, 0, 0, 0, 0, 0, 0},
    },
    [ORDER_FETCH] = {
        .returns = {1, 2},
        .arguments[0] = {3, 0xffffffffffffffffU, 0, 0, 0, 0, 0, 0},
        .arguments[1] = {8, 2, 0, 0, 1, 0, 0, 0},
        .arguments[2] = {4, 0x10000U, 0, 0, 0, 0, 0, 0},
    },
};

#endif
