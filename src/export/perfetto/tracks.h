/* The state of a Perfetto export, and the tracks of its machines, CPUs and threads. */
#pragma once

#include "export/model_export.h"
#include "export/perfetto/stream.h"

/* The slices of one track must nest, so those that may overlap are spread over a set of tracks. */
struct async_track {
	uint64_t track;
	int64_t end; /* The end of its last slice. */
};

typedef VECTOR(struct async_track) async_track_set;

/* The child tracks of a thread's track. */
enum thread_child_track {
	CHILD_EXITS,
	CHILD_FUNCTIONS,
	CHILD_KERNEL_FUNCTIONS,
	CHILD_COUNT,
};

/* The wake-up that began a thread's wait. */
struct perfetto_wakeup {
	bool is_known;
	int32_t cpu, tid;
};

/* Kept in thread.data. The uuid of a track is 0 until the track is needed. */
struct exported_thread {
	uint64_t track, children[CHILD_COUNT];
	async_track_set spans;
	/* The values in the thread's last descriptor. */
	int64_t since;
	int32_t pid;
	const char *comm, *leader_comm;

	int32_t priority;
	struct perfetto_wakeup wakeup;
	struct perfetto_wakeup early; /* A wake-up that came before the thread had left its CPU. */
};

/* One run of a thread on a CPU. The tid is 0 while the CPU is idle. */
struct cpu_run {
	int32_t tid, priority;
	const char *comm;
	int64_t end, state;
};

struct exported_cpu {
	uint64_t track;
	struct cpu_run last; /* Its end is written later: the next run may begin there. */
	struct ftrace_bundle bundle;
};

struct exported_machine {
	uint64_t track, events_track;
	async_track_set gaps, spans;
	uint8_t *used_ids;   /* A bit for each thread id. */
	struct map cpus;     /* By number. */
	struct map runnable; /* By serial: the threads that were last written as waiting. */
};

struct perfetto_export {
	struct observer observer;
	struct query *query;
	struct time_range range; /* Where the window and the timeline overlap. */
	struct model *model;
	struct perfetto_stream stream;
	struct exported_machine *machines;
	const struct field **priorities;    /* By slot: a switch's next_prio. */
	struct exported_thread *just_woken; /* The thread that the current event woke. */
	uint64_t runs_without_cpu;
	struct buffer text;
};

/* Clips @range to the window. Returns false if nothing is left, or if the filter refuses it. */
static inline bool clip_interval(const struct perfetto_export *export, const struct moment *now,
				 const struct thread *thread, marks_t marks,
				 struct time_range *range)
{
	return query_clip(export->query, range) &&
	       query_accepts_thread(export->query, now->trace, thread, marks | now->marks);
}

/* Each function below finds the state or the track, and creates it at its first use. */
struct exported_thread *find_exported_thread(struct perfetto_export *export, struct thread *thread);
struct exported_cpu *find_exported_cpu(struct perfetto_export *export,
				       const struct machine *machine, int32_t number);
struct perfetto_track track_of_machine(struct perfetto_export *export,
				       const struct machine *machine);
/* If @number is NO_ID, this is the machine's track for events that name no CPU. */
struct perfetto_track track_of_cpu(struct perfetto_export *export, const struct machine *machine,
				   int32_t number);
/* @time must be within the thread's life. Perfetto tells threads with one tid apart by it. */
struct perfetto_track track_of_thread(struct perfetto_export *export, struct thread *thread,
				      int64_t time);
struct perfetto_track child_track_of_thread(struct perfetto_export *export, struct thread *thread,
					    int64_t time, enum thread_child_track child);
/* Reserves @range on the first track in @set that is free then. */
struct perfetto_track reserve_async_track(struct perfetto_export *export, async_track_set *set,
					  struct perfetto_track parent, const char *name,
					  struct time_range range);

/* Writes the thread's final name, and frees its state. */
void forget_exported_thread(struct observer *observer, struct thread *thread);
