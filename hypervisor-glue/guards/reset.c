/* Each reset that Linux asks for becomes one of the hypervisor's, which scrubs first. */
#include "boot/acpi.h"
#include "cpus.h"
#include "guards/internal.h"
#include "image.h"
#include "terminal/terminal.h"

/* Intel's I/O Controller Hub 9 datasheet: RST_CNT and PORT92. AMD's chipsets have both. */
#define RESET_CONTROL_PORT 0xCF9
#define RESET_IS_HARD 0x2
#define RESET_NOW 0x4
#define SYSTEM_CONTROL_PORT 0x92
#define SYSTEM_RESET 0x1
#define SYSTEM_A20 0x2

/* The 8042's output port has the reset line, which is active when low, and the A20 gate. */
#define KEYBOARD_DATA_PORT 0x60
#define KEYBOARD_COMMAND_PORT 0x64
#define KEYBOARD_WRITE_OUTPUT 0xD1
#define KEYBOARD_LAST_HARMLESS 0xD4
#define KEYBOARD_PULSE_OUTPUT 0xF0
#define OUTPUT_NO_RESET 0x1

/* ACPI Specification 6.4, 5.2.3.2 and 5.2.9. */
#define SPACE_MEMORY 0
#define SPACE_PORTS 1
#define SPACE_PCI 2
#define FADT_HAS_RESET BIT(10)
#define PCI_FUNCTION_SHIFT 16
#define PCI_FUNCTIONS_PER_DEVICE 8UL

static struct access firmware_reset;
static bool awaits_keyboard_output;

/* A frame leads to the sink from before a sandbox gets it until after it has been zeroed. */
void scrub_frames(void)
{
    for (uint64_t start = 0; start < PHYSICAL_LIMIT; start += AMPHIBOX_FRAME_SIZE) {
        if (os_memory(start) == sink_start &&
            (start < physical_address(image_start) || start >= physical_address(image_end))) {
            zero_bytes(at_physical(start), AMPHIBOX_FRAME_SIZE);
        }
    }
    terminal_clear();
}

/* Port 0x92 and the keyboard controller would only send an INIT, which resets no device. */
static _Noreturn void reset_scrubbed(void)
{
    hardware_write(RESET_CONTROL_PORT, 1, true, RESET_IS_HARD);
    hardware_write(RESET_CONTROL_PORT, 1, true, RESET_IS_HARD | RESET_NOW);
    if (firmware_reset.is_write) {
        access_perform(&firmware_reset);
    }
    triple_fault();
}

void machine_reset(void)
{
    cpus_stop_others();
    scrub_and_call(reset_scrubbed);
}

void serve_reset_control(struct cpu *cpu, struct access *access)
{
    (void)cpu;
    if (byte_written(access, RESET_CONTROL_PORT) & RESET_NOW) {
        machine_reset();
    }
}

/* With A20 off, the hypervisor's accesses to one megabyte would land in the one below. */
static void serve_system_control(struct cpu *cpu, struct access *access)
{
    if (access->is_write && (access->value & SYSTEM_RESET)) {
        machine_reset();
    }
    serve_read_only(cpu, access);
}

/*
 * The controller sees no command that bears on its output port, nor the byte that follows one. The
 * console's sees nothing at all, as it has commands that feign a key and turn its interrupt on.
 */
static void serve_keyboard(struct cpu *cpu, struct access *access)
{
    const bool is_command = access->is_write && access->address == KEYBOARD_COMMAND_PORT;
    const bool is_output = is_command ? access->value >= KEYBOARD_PULSE_OUTPUT
                                      : access->is_write && awaits_keyboard_output;

    (void)cpu;
    if (access->is_write) {
        awaits_keyboard_output = is_command && access->value == KEYBOARD_WRITE_OUTPUT;
    }
    if (is_output && !(access->value & OUTPUT_NO_RESET)) {
        machine_reset();
    }
    if (boot_options[OPTION_CONSOLE_SCREEN]) {
        return;
    }
    if (is_command
            ? access->value <= KEYBOARD_LAST_HARMLESS && access->value != KEYBOARD_WRITE_OUTPUT
            : !is_output) {
        access_perform(access);
    }
}

static void serve_firmware_reset(struct cpu *cpu, struct access *access)
{
    if (access->is_write && access->value == firmware_reset.value) {
        machine_reset();
    }
    serve_read_only(cpu, access);
}

/* Where the FADT names one of the ports above, that port's own guard has it. */
static void guard_firmware_reset(const struct acpi_fadt *fadt)
{
    const uint64_t address = fadt->reset_address;

    if (fadt->reset_space == SPACE_PCI) {
        pci_guard_function((uint8_t)(high_half(address) * PCI_FUNCTIONS_PER_DEVICE +
                                     (address >> PCI_FUNCTION_SHIFT) % PCI_FUNCTIONS_PER_DEVICE));
        return;
    }
    firmware_reset =
        (struct access){address, fadt->reset_value, 1, true, fadt->reset_space == SPACE_PORTS};
    if (firmware_reset.is_port) {
        guard_ports((uint16_t)address, 1, serve_firmware_reset);
    } else {
        guard_registers(address, 1, serve_firmware_reset);
    }
}

void reset_start(const struct acpi_fadt *fadt)
{
    /* The gate is open while either this bit or the keyboard controller's is set. */
    write_port(SYSTEM_CONTROL_PORT, (read_port(SYSTEM_CONTROL_PORT) | SYSTEM_A20) & ~SYSTEM_RESET);
    guard_ports(SYSTEM_CONTROL_PORT, 1, serve_system_control);
    guard_ports(KEYBOARD_DATA_PORT, 1, serve_keyboard);
    guard_ports(KEYBOARD_COMMAND_PORT, 1, serve_keyboard);
    if ((fadt->flags & FADT_HAS_RESET) && fadt->reset_address != 0) {
        guard_firmware_reset(fadt);
    }
}
