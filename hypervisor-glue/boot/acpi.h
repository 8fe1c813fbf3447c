#ifndef AMPHIBOX_BOOT_ACPI_H
#define AMPHIBOX_BOOT_ACPI_H

/* How many CPUs the firmware lists, counting those that could be added later. Refuses to boot if
 * the tables do not say. */
unsigned acpi_count_cpus(void);

#endif
