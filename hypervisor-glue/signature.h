/* How a guest finds out that it runs on Amphibox. Also for the driver and the runtime. */
#ifndef AMPHIBOX_CPUID_SIGNATURE_H
#define AMPHIBOX_CPUID_SIGNATURE_H

/* EAX is the last hypervisor leaf. EBX, ECX and EDX spell "Amphibox" and four zero bytes. */
#define AMPHIBOX_CPUID_SIGNATURE 0x40000000
#define AMPHIBOX_SIGNATURE_EBX 0x68706D41
#define AMPHIBOX_SIGNATURE_ECX 0x786F6269
#define AMPHIBOX_SIGNATURE_EDX 0

/* EAX is the version of the hypercall interface. For the OS, the hypervisor has the frames from
 * EBX up to ECX, which is the sink. For a domain, EBX has its debug flag. EDX is the rate of the
 * TSC in kHz. */
#define AMPHIBOX_CPUID_INTERFACE 0x40000001
#define AMPHIBOX_INTERFACE_VERSION 1
#define AMPHIBOX_DOMAIN_IS_DEBUG 1

/* EAX has a bit for each protection that depends on the machine, and that this one has. */
#define AMPHIBOX_CPUID_PLATFORM 0x40000002
#define AMPHIBOX_PLATFORM_DMA 0x1        /* devices reach only the memory that the OS does */
#define AMPHIBOX_PLATFORM_INTERRUPTS 0x2 /* no device can send a CPU an INIT or a SIPI */
#define AMPHIBOX_PLATFORM_TPM 0x4        /* the boot was measured, and the micro-TPM answers */
#define AMPHIBOX_PLATFORM_SERIAL 0x8     /* the trusted console has a serial port */
#define AMPHIBOX_PLATFORM_SCREEN 0x10    /* it has the keyboard and the screen */

/* Not the hypervisor but KVM runs the domain, which has no protection. A hypercall is an OUT. */
#define AMPHIBOX_PLATFORM_KVM 0x20
#define AMPHIBOX_HYPERCALL_PORT 0xBA

/* For the OS, EAX is the number of its own exits on this CPU before this one, modulo 2^32. */
#define AMPHIBOX_CPUID_EXITS 0x40000003

/* EBX of CPUID's leaf 0, "Genu". On such a CPU a hypercall is VMCALL, on any other VMMCALL. */
#define AMPHIBOX_VENDOR_INTEL 0x756E6547
#define AMPHIBOX_VENDOR_KVM 0 /* what hypercall.inc puts in its place there */

#endif
