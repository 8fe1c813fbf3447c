/* /dev/amphibox: one domain for each open file. amphibox_ioctl.h describes the interface. */
#define pr_fmt(format) KBUILD_MODNAME ": " format

#include <asm/processor.h>
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "domain.h"
#include "signature.h"

#define BUFFER_PAGES (AMPHIBOX_BUFFER_SIZE / PAGE_SIZE)
#define FIRST_MEMORY_PAGE (AMPHIBOX_MEMORY_OFFSET / PAGE_SIZE)

union request {
    struct amphibox_create create;
    struct amphibox_load load;
    struct amphibox_lend lend;
    struct amphibox_launch launch;
    struct amphibox_reply reply;
    struct amphibox_reply_from reply_from;
};

static int device_open(struct inode *inode, struct file *file)
{
    struct domain *domain = kzalloc(sizeof(*domain), GFP_KERNEL_ACCOUNT);

    if (!domain) {
        return -ENOMEM;
    }
    domain_initialize(domain);
    file->private_data = domain;
    return nonseekable_open(inode, file);
}

/* Linux calls this only when no ioctl and no mapping holds the file, so no vCPU is running. */
static int device_release(struct inode *inode, struct file *file)
{
    (void)inode;
    domain_destroy(file->private_data);
    kfree(file->private_data);
    return 0;
}

static long run(struct domain *domain, void __user *argument)
{
    struct amphibox_run request;
    int error;

    if (copy_from_user(&request, argument, sizeof(request))) {
        return -EFAULT;
    }
    error = domain_run(domain, &request);
    return copy_to_user(argument, &request, sizeof(request)) ? -EFAULT : error;
}

static long run_jail(struct domain *domain, void __user *argument)
{
    struct amphibox_run_jail request;
    int error;

    if (copy_from_user(&request, argument, sizeof(request))) {
        return -EFAULT;
    }
    error = domain_run_jail(domain, &request);
    return copy_to_user(argument, &request, sizeof(request)) ? -EFAULT : error;
}

static long device_ioctl(struct file *file, unsigned int command, unsigned long address)
{
    struct domain *domain = file->private_data;
    void __user *argument = (void __user *)address;
    union request request;

    switch (command) {
    case AMPHIBOX_IOCTL_RUN:
        return run(domain, argument);
    case AMPHIBOX_IOCTL_RUN_JAIL:
        return run_jail(domain, argument);
    case AMPHIBOX_IOCTL_CREATE:
        if (copy_from_user(&request.create, argument, sizeof(request.create))) {
            return -EFAULT;
        }
        return domain_create(domain, &request.create);
    case AMPHIBOX_IOCTL_LOAD:
        if (copy_from_user(&request.load, argument, sizeof(request.load))) {
            return -EFAULT;
        }
        return domain_load(domain, &request.load);
    case AMPHIBOX_IOCTL_LEND:
        if (copy_from_user(&request.lend, argument, sizeof(request.lend))) {
            return -EFAULT;
        }
        return domain_lend(domain, &request.lend);
    case AMPHIBOX_IOCTL_LAUNCH:
        if (copy_from_user(&request.launch, argument, sizeof(request.launch))) {
            return -EFAULT;
        }
        return domain_launch(domain, &request.launch);
    case AMPHIBOX_IOCTL_REPLY:
        if (copy_from_user(&request.reply, argument, sizeof(request.reply))) {
            return -EFAULT;
        }
        return domain_reply(domain, 0, &request.reply);
    case AMPHIBOX_IOCTL_REPLY_FROM:
        if (copy_from_user(&request.reply_from, argument, sizeof(request.reply_from))) {
            return -EFAULT;
        }
        return domain_reply(domain, request.reply_from.vcpu, &request.reply_from.reply);
    default:
        return -ENOTTY;
    }
}

/* Each mapped page holds a reference, so a frame outlives any I/O that was started on it. */
static vm_fault_t mapping_fault(struct vm_fault *fault)
{
    struct domain *domain = fault->vma->vm_file->private_data;
    struct page *part =
        fault->pgoff >= FIRST_MEMORY_PAGE
            ? domain_lent_frame(domain, (fault->pgoff - FIRST_MEMORY_PAGE) / BUFFER_PAGES)
            : domain_buffer_of(domain, fault->pgoff / BUFFER_PAGES);

    if (!part) {
        return VM_FAULT_SIGBUS;
    }
    fault->page = nth_page(part, fault->pgoff % BUFFER_PAGES);
    get_page(fault->page);
    return 0;
}

static const struct vm_operations_struct mapping_operations = {
    .fault = mapping_fault,
};

static int device_mmap(struct file *file, struct vm_area_struct *area)
{
    struct domain *domain = file->private_data;
    const bool is_memory = area->vm_pgoff >= FIRST_MEMORY_PAGE;

    if (!(area->vm_flags & VM_SHARED) || area->vm_pgoff % BUFFER_PAGES != 0 ||
        (is_memory ? !domain_buffer(domain) || !domain->is_jail : vma_pages(area) > BUFFER_PAGES)) {
        return -EINVAL;
    }
    area->vm_flags |= VM_DONTEXPAND | VM_DONTDUMP;
    area->vm_ops = &mapping_operations;
    return is_memory ? 0 : domain_add_buffer(domain, area->vm_pgoff / BUFFER_PAGES);
}

static const struct file_operations device_operations = {
    .owner = THIS_MODULE,
    .open = device_open,
    .release = device_release,
    .unlocked_ioctl = device_ioctl,
    .mmap = device_mmap,
};

static struct miscdevice device = {
    .minor = MISC_DYNAMIC_MINOR,
    .name = "amphibox",
    .fops = &device_operations,
};

/* Only for warning users. A sandbox asks the hypervisor itself. */
static unsigned protections;
module_param(protections, uint, 0444);
MODULE_PARM_DESC(protections, "The hypervisor's protections against devices, as it reports them");

static int __init amphibox_start(void)
{
    if (native_cpuid_ebx(AMPHIBOX_CPUID_SIGNATURE) != AMPHIBOX_SIGNATURE_EBX ||
        native_cpuid_ecx(AMPHIBOX_CPUID_SIGNATURE) != AMPHIBOX_SIGNATURE_ECX ||
        native_cpuid_edx(AMPHIBOX_CPUID_SIGNATURE) != AMPHIBOX_SIGNATURE_EDX) {
        pr_err("this machine did not boot under the Amphibox hypervisor\n");
        return -ENODEV;
    }
    if (native_cpuid_eax(AMPHIBOX_CPUID_INTERFACE) != AMPHIBOX_INTERFACE_VERSION) {
        pr_err("the hypervisor has interface version %u, and this driver needs %u\n",
               native_cpuid_eax(AMPHIBOX_CPUID_INTERFACE), AMPHIBOX_INTERFACE_VERSION);
        return -ENODEV;
    }
    protections = native_cpuid_eax(AMPHIBOX_CPUID_PLATFORM);
    return misc_register(&device);
}

static void __exit amphibox_stop(void)
{
    misc_deregister(&device);
}

module_init(amphibox_start);
module_exit(amphibox_stop);

MODULE_DESCRIPTION("Creates and runs Amphibox domains");
MODULE_LICENSE("Dual MIT/GPL");
