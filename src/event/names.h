/* Names that traces do not carry: of system calls, VM exits, softirqs and Xen's domains. */
#pragma once

#include "event/labels.h"

/* The system calls of @arch, as uname -m says it; NULL if it is NULL or unknown. */
const struct labels *syscall_labels(struct arena *arena, const char *arch);
/* The architecture of the 32-bit programs that a kernel of @arch runs, or NULL. */
const char *compat_arch(const char *arch);

/* Exit reasons, in the Linux kernel's spelling, whatever the hypervisor. */
extern const struct labels vmx_exit_labels, svm_exit_labels, arm64_exception_labels,
	riscv_exit_labels;

/* Linux's vectors: "NET_RX". */
extern const struct labels softirq_labels;

/* The values of the field "isa" in KVM's events. */
enum {
	KVM_ISA_VMX = 1,
	KVM_ISA_SVM = 2,
};

#define XEN_DOMAIN_IDLE 0x7fff
#define XEN_NAME_SIZE 48

/* "d1" or "d[IDLE]". Returns the end of the name, where it has put a zero byte. */
char *xen_domain_name(char out[static XEN_NAME_SIZE], uint32_t domain);
/* "d1v0" */
char *xen_vcpu_name(char out[static XEN_NAME_SIZE], uint32_t domain, uint32_t vcpu);
