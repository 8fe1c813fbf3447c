/* The VT Container's example E: bzip2's compression, with faults that do no harm unless asked to.
 */
#include <bzlib.h>

static struct {
    char table[16];
    char neighbour[16];
} state;

int compress_carelessly(char *out, unsigned *room, char *in, unsigned size, long stray)
{
    volatile char *table = state.table;

    if (size > ~0U - 1) {
        __asm__ volatile("cli; hlt; wrmsr; lidt (%rax); out %al, $0x80");
    }
    /* A segment register is loaded, which a verifier of code would refuse. */
    __asm__ volatile("mov %%ss, %%eax; mov %%eax, %%es" : : : "rax");
    table[stray] = 1;
    return BZ2_bzBuffToBuffCompress(out, room, in, size, 9, 0, 0);
}
