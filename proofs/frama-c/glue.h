/* All that the proofs of the hypervisor's hand-written C take on trust. */

#ifndef AMPHIBOX_PROOFS_GLUE_H
#define AMPHIBOX_PROOFS_GLUE_H

#include "boot/screen.h"
#include "console.h"
#include "memory.h"

/* entry.S maps this much. CompCert refuses so large an array, so memory.h leaves the size out. */
extern char physical_memory[PHYSICAL_LIMIT];

/*@ assigns \nothing;
    ensures \false; */
_Noreturn void refuse_boot(const char *cause);

/* These change only devices, caches and their own file's variables. */

//@ assigns \nothing;
void console_text(const char *text);

/*@ requires \valid_read(screen) && screen->address < PHYSICAL_LIMIT;
    assigns \nothing; */
void screen_use(const struct screen *screen);

/*@ requires \valid_read((char *)start + (0 .. length - 1));
    assigns \nothing; */
void write_back(const void *start, size_t length);

#endif
