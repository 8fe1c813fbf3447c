/* Opens the two devices that can run a guest. Each gives a descriptor, or -1 and a complaint. */
#ifndef AMPHIBOX_DEVICES_H
#define AMPHIBOX_DEVICES_H

#include "linux-side/backend.h"

#define KVM_DEVICE_PATH "/dev/kvm"

int driver_open(char complaint[COMPLAINT_SIZE]);
int kvm_open(char complaint[COMPLAINT_SIZE]);

#endif
