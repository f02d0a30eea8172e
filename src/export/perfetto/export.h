/* What the parts of the Perfetto export share. */
#pragma once

#include "export/observing.h"
#include "export/perfetto/stream.h"

/* Tracks for slices that may overlap in any way, which those of one track must not. */
struct shelf {
	uint64_t track;
	int64_t end; /* Of its last slice. */
};

typedef VECTOR(struct shelf) shelf_list;

/* The tracks inside a thread's own. */
enum perfetto_row {
	ROW_EXITS,
	ROW_FUNCTIONS,
	ROW_KERNEL_FUNCTIONS,
	ROW_COUNT,
};

/* The wake-up that began a thread's wait. */
struct wakeup {
	bool is_known;
	int32_t cpu, tid;
};

/* In thread.data. Tracks are 0 until they are needed. */
struct drawn_thread {
	uint64_t track, rows[ROW_COUNT];
	shelf_list spans;
	/* As the track was described. */
	int64_t since;
	int32_t pid;
	const char *comm, *leader_comm;

	int32_t priority;
	struct wakeup wakeup;
	struct wakeup early; /* One that came while it was on its way to sleep. */
};

/* A thread's turn on a CPU. Thread 0 for none. */
struct turn {
	int32_t tid, priority;
	const char *comm;
	int64_t end, state;
};

struct drawn_cpu {
	int32_t number;
	uint64_t track;
	struct turn last; /* Its end is not written yet, since the next may begin right there. */
	struct buffer events;
};

struct drawn_machine {
	uint64_t track, events_track;
	shelf_list gaps, spans;
	uint8_t *used_ids;   /* A bit for each thread id. */
	struct map cpus;     /* By number. */
	struct map runnable; /* By serial: the threads that were last written as waiting. */
};

struct export
{
	struct observer observer;
	struct query *query;
	struct time_range range; /* Of the window and the timeline. */
	struct model *model;
	struct perfetto_stream stream;
	struct drawn_machine *machines;
	const struct field **priorities; /* By slot: a switch's next_prio. */
	struct drawn_thread *just_woken; /* By the event that is being applied. */
	uint64_t runs_without_cpu;
	struct buffer text;
};

/* Clips @range to the window. False if none of it is left, or the filter refuses it. */
bool clip_interval(const struct export *export, const struct moment *now,
		   const struct thread *thread, marks_t marks, struct time_range *range);

/* tracks.c */
struct drawn_thread *drawn_thread(struct export *export, struct thread *thread);
struct drawn_cpu *drawn_cpu(struct export *export, const struct machine *machine, int32_t number);
struct perfetto_place machine_place(struct export *export, const struct machine *machine);
/* @number may be NO_ID. */
struct perfetto_place cpu_place(struct export *export, const struct machine *machine,
				int32_t number);
/* @time is within the thread's life, which tells it from others that had its id. */
struct perfetto_place thread_place(struct export *export, struct thread *thread, int64_t time);
struct perfetto_place row_place(struct export *export, struct thread *thread, int64_t time,
				enum perfetto_row row);
/* The first of @shelves on which there is room for @range. */
struct perfetto_place shelf_place(struct export *export, shelf_list *shelves,
				  struct perfetto_place parent, const char *name,
				  struct time_range range);
void forget_drawn_thread(struct observer *observer, struct thread *thread);

/* schedule.c */
void find_priorities(struct export *export);
/* When a thread is first heard of. */
void claim_thread_id(struct export *export, const struct thread *thread);
void draw_state(struct observer *observer, const struct moment *now, struct thread *thread,
		enum thread_state next, const struct cpu *next_cpu);
/* After each event. @thread, in which it happened, may be NULL. */
void note_waker(struct export *export, const struct moment *now, const struct binding *binding,
		const struct thread *thread);
/* After a gap has begun: it may hide the end of any wait. */
void cut_waits(struct export *export, const struct moment *now);
void finish_cpu(struct export *export, const struct machine *machine, struct drawn_cpu *cpu);
