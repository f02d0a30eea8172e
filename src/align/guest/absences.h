/* A KVM host's side: when each vCPU thread was certainly not in its guest. */
#pragma once

#include "align/reader.h"

typedef VECTOR(struct time_range) span_list;

/* Where a thread is, by the switches that were read so far. */
enum placing {
	PLACING_UNKNOWN, /* It has not been switched in. Under a filter it may never be. */
	PLACING_ON_CPU,
	PLACING_OFF_CPU,
};

struct vcpu_thread {
	/* Each of these may be NO_ID. */
	int32_t tid, pid;
	int32_t kvm_id;	      /* On x86 the APIC id, which skips numbers in some topologies. */
	int32_t named_cpu;    /* The guest's CPU, as the thread's name gives it. */
	uint32_t rank, ids;   /* Of @kvm_id among the ids that were seen in its VM; their count. */
	int64_t absent_since; /* TIME_MAX in the guest, or if that is not known. */
	struct time_range known; /* Outside this, the recording may have missed it. */
	span_list absences;	 /* From an exit to the next entry. Sorted. */
	int64_t last_violated;	 /* The begin of the last absence that a guest's event was found in.
				  */
	enum placing placing;
	bool is_watched; /* Only then are absences listed. */
};

/* What the host adds to its TSC for a guest. */
typedef VECTOR(int64_t) tsc_offset_list;

struct host_absences {
	struct clock_node *node;
	VECTOR(struct vcpu_thread *) threads;
	struct map by_id;
	tsc_offset_list tsc_offsets;
	int64_t shortest; /* Shorter absences are not listed. */
	size_t absence_count;
	struct time_range range;
	int64_t trusted_from;
	bool is_surveyed;
};

struct host_reader {
	struct align_reader reader;
	struct host_absences *host;
	int64_t time; /* Of the last event; TIME_MAX after the end. */
	int64_t blind_until;
	uint64_t switches, breaks; /* The latter are switches from a thread that was not running. */
};

/* Reads the whole recording, and lists as many of the longest absences as memory allows. */
void host_survey(struct host_absences *host, const struct clock_graph *graph,
		 struct clock_node *node);
void host_free(struct host_absences *host);
/*
 * Where a ring buffer wrapped, a thread may have run unseen on a CPU whose recording begins late.
 * Forgets all before the last CPU begins, and returns whether that was anything.
 */
bool host_forget_ragged_start(struct host_absences *host);

/*
 * Reads from the very start, since the switches tell which thread is which. This adds to the lists
 * of the watched threads.
 */
void host_reader_open(struct host_reader *reader, const struct clock_graph *graph,
		      struct host_absences *host);
/* Takes in one event. Returns its vCPU thread, or NULL. */
struct vcpu_thread *host_reader_step(struct host_reader *reader);

bool is_vm_exit(const struct binding *binding, const struct event_class *class);

void spans_forget_first(span_list *spans, size_t count);
/* Keeps those of at least @shortest, and returns how many they are. */
size_t spans_keep_long(span_list *spans, int64_t shortest);
