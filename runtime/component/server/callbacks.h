#ifndef AMPHIBOX_SERVER_CALLBACKS_H
#define AMPHIBOX_SERVER_CALLBACKS_H

#define CALLBACK_STUB_SIZE 16
#define CALLBACK_STUB_COUNT 256

#ifndef __ASSEMBLER__

#include <stdint.h>

extern const char callback_stubs[CALLBACK_STUB_COUNT][CALLBACK_STUB_SIZE];

uint64_t call_back(uint64_t number, const uint64_t *arguments);

#endif
#endif
