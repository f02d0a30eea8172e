/* What the exports for Perfetto and Trace Compass share. Each is an observer of the model. */
#pragma once

#include "base/interruption.h"
#include "query/run.h"

/* The kernel's number for a priority that was not recorded. */
#define DEFAULT_PRIORITY 120
/* LTTng's priorities are the kernel's less this. */
#define LTTNG_PRIORITY_BASE 100

/* Viewers know only threads, so vCPU V of Xen's domain D is thread D * 10000 + V + 1. */
#define XEN_IDS_PER_DOMAIN 10000

/* --machine-of can put Linux's threads and KVM's events on Xen's machine, with larger numbers. */
static inline bool is_xen_vcpu(const struct thread *thread)
{
	return thread->machine->is_xen && thread->tid == NO_ID &&
	       (uint32_t)thread->vm <= UINT16_MAX && (uint32_t)thread->vcpu <= UINT16_MAX;
}

static inline int32_t exported_pid(const struct thread *thread)
{
	if (thread->is_idle)
		return 0;
	return is_xen_vcpu(thread) ? thread->vm * XEN_IDS_PER_DOMAIN + 1 : thread->pid;
}

/* NO_ID for a CPU's first thread, until a switch names it. */
static inline int32_t exported_tid(const struct thread *thread)
{
	if (thread->is_idle)
		return 0;
	return is_xen_vcpu(thread) ? exported_pid(thread) + thread->vcpu : thread->tid;
}

static inline const char *exported_machine_name(const struct machine *machine)
{
	if (machine->name && *machine->name)
		return machine->name;
	return machine->is_xen ? "xen" : "machine";
}

/* Whether the window and the filter let the moment's event through. @thread may be NULL. */
bool query_accepts_event(const struct query *query, const struct moment *now,
			 const struct thread *thread);

/* A run that gives @observer what the model needs, and the events that the filter may accept. */
struct run *open_export_run(struct query *query, struct observer *observer);
/* Reads all of it. Stops early, and returns it, if the observer sets @failure. */
MUST_CHECK struct error *finish_export_run(struct run *run, struct error **failure,
					   const struct interruption *interruption);
/* Warns, unless @count is 0. */
void note_runs_without_cpu(struct timeline *timeline, uint64_t count);
