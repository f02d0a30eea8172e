/*
 * A pass: the timeline's events, through the model and the user's window and filter.
 *
 *	struct pass *pass = pass_open(query, &request);
 *
 *	while (pass_next(pass, slice)) {
 *		...
 *		pass_release(pass, slice);
 *	}
 *	pass_close(pass);
 */
#pragma once

#include "query/filter.h"
#include "timeline/merger.h"

/* What a trace turned out to lack, within the window. */
struct losses {
	uint64_t events, packets;
	uint64_t gaps, uncounted_gaps; /* Of loss. The second are those of unknown size. */
	uint64_t damaged_places;
	uint64_t late_events;
};

/* "2908 events, in 3 gaps", for the caller to free; or NULL if nothing was lost. */
char *describe_losses(const struct losses *losses);

/* Lets another thread follow a query's passes, and cut them short. */
struct pass_watch {
	/* Asked at each slice. @time is how far the pass has come, or TIME_MIN. */
	bool (*goes_on)(struct pass_watch *watch, int64_t time);
};

/* What the user asked to look at. It outlives its passes, which note in it what they met. */
struct query {
	struct timeline *timeline;
	const struct vocabulary *vocabulary;
	struct time_range window;
	struct filter *filter;
	string_list symbol_paths; /* Borrowed. */
	struct pass_watch *watch; /* Or NULL. */
	struct losses
		*losses; /* By trace; of the last pass. Damage goes in the timeline's notes. */
};

/* Whether the filter lets through something of @thread's that has these marks. */
static inline bool query_accepts_thread(const struct query *query, const struct trace *trace,
					const struct thread *thread, marks_t marks)
{
	if (likely(!query->filter))
		return true;
	struct subject subject = thread_subject(trace, thread);

	return filter_accepts(query->filter, marks, &subject);
}

struct pass_request {
	/* Which events to hand out, of those that the window and the filter let through. */
	bool gives_events;   /* ROLE_EVENT */
	bool gives_internal; /* ROLE_INTERNAL */
	bool gives_gaps;     /* Loss and damage that touch the window, whatever the filter. */
	bool filters_gaps;   /* ... unless this is set. */
	const bool *only;    /* By slot: no other class is handed out. May be NULL. */
	bool gives_threads;  /* They need their thread, name, VM and vCPU filled in. */
	/*
	 * An analysis's model, which is then given the whole timeline, and finished. Its observers
	 * apply the window and the filter. Without it, the pass reads only around the window.
	 */
	struct model *model;
	const bool *also_wanted; /* By slot, for the model's observers; or NULL. */
	/* Told of each event that the filter keeps or refuses, in time order. May be NULL. */
	void (*judged)(void *context, const struct event *event, bool is_kept);
	void *context;
};

struct pass;

struct pass *pass_open(struct query *query, const struct pass_request *request);
/* As merger_next(). Several slices may be out at once, unless the timeline is live: see live.h. */
bool pass_next(struct pass *pass, struct slice *slice);
/* All before this time has been handed out, though nothing may have happened. TIME_MIN unless live.
 */
int64_t pass_time(const struct pass *pass);
void pass_release(struct pass *pass, struct slice *slice);
void pass_close(struct pass *pass);

/* Runs a whole pass for the sake of the request's model. */
void pass_run(struct query *query, const struct pass_request *request);
