/* Takes the TPM from Linux and, if the option `tpm` asks for it, into use. */
#include "boot/acpi.h"
#include "boot/boot.h"
#include "console.h"
#include "guards/guards.h"
#include "tpm/device.h"
#include "tpm/keys.h"
#include "tpm/quote.h"
#include "tpm/storage.h"
#include "tpm/tpm.h"
#include "x86.h"

/* The TPM2 table of the TCG ACPI Specification. Other methods start a command through firmware. */
#define START_METHOD_OFFSET 48
#define START_BY_FIFO 6
#define START_BY_CRB 7

/*
 * A verifier asks for the option, which the boot loader measures. So a hypervisor that has it must
 * never start Linux on a machine whose TPM it cannot hide.
 */
uint64_t tpm_detect(bool is_uefi)
{
    const struct span table = acpi_find("TPM2");
    const uint64_t method = table.size >= START_METHOD_OFFSET + sizeof(uint32_t)
                                ? span_read(table, START_METHOD_OFFSET, sizeof(uint32_t))
                                : 0;

    guard_registers(TPM_REGISTERS, TPM_REGISTERS_SIZE, NULL);
    if (table.size != 0) {
        acpi_hide(table);
    }
    if (!boot_options[OPTION_TPM]) {
        return 0;
    }
    if (!is_uefi) {
        refuse_boot("the option tpm needs UEFI, as GRUB measures nothing after a BIOS");
    }
    if (table.size == 0) {
        refuse_boot("the option tpm needs a TPM 2.0, and the firmware lists none");
    }
    if ((method != START_BY_FIFO && method != START_BY_CRB) || !device_start()) {
        refuse_boot("the TPM is no FIFO or CRB that lies wholly at 0xFED40000");
    }
    return BIT(AMPHIBOX_CHANNEL_MICRO_TPM);
}

void tpm_start(void)
{
    if (boot_options[OPTION_TPM]) {
        quote_start();
        keys_start();
        storage_start();
        keys_wipe_stack();
    }
}
