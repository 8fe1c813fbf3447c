/* All that the proofs of the hypervisor's hand-written C take on trust. */

#ifndef AMPHIBOX_PROOFS_GLUE_H
#define AMPHIBOX_PROOFS_GLUE_H

/* Static assertions on sizes need the alignments. */
#undef _Alignas
#define _Alignas(alignment) __attribute__((aligned(alignment)))

#include "boot/screen.h"
#include "console.h"
#include "memory.h"

/* entry.S maps this much. CompCert refuses so large an array, so memory.h leaves the size out. */
extern char physical_memory[PHYSICAL_LIMIT];

/*@ assigns \nothing;
    ensures \false; */
_Noreturn void refuse_boot(const char *cause);

struct cpu;
struct access;
typedef void access_handler(struct cpu *cpu, struct access *access);

/* These change only devices, caches and their own file's variables. */

//@ assigns \nothing;
void console_text(const char *text);

//@ assigns \nothing;
void guard_registers(uint64_t start, uint64_t length, access_handler *handler);

//@ assigns \nothing;
void guard_ports(uint16_t first, uint16_t count, access_handler *handler);

//@ assigns \nothing;
bool device_start(void);

/*@ requires \valid_read(screen) && screen->address < PHYSICAL_LIMIT;
    assigns \nothing; */
void screen_use(const struct screen *screen);

/*@ requires \valid_read((char *)start + (0 .. length - 1));
    assigns \nothing; */
void write_back(const void *start, size_t length);

#endif
