/* The monitor's two effects for `exchange`. It names only channels that it was booted with. */
#include "monitor.h"
#include "terminal/terminal.h"
#include "tpm/tpm.h"

void effect_send(uint64_t domain, uint64_t channel, uint64_t address, uint64_t length)
{
    if (channel == AMPHIBOX_CHANNEL_CONSOLE) {
        terminal_send(domain, address, length);
    } else {
        tpm_send(domain, address, length);
    }
}

void effect_receive(uint64_t domain, uint64_t channel, uint64_t address, uint64_t capacity)
{
    (void)domain;
    if (channel == AMPHIBOX_CHANNEL_CONSOLE) {
        terminal_receive(address, capacity);
    } else {
        tpm_receive(address, capacity);
    }
}
