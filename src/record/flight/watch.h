/* The conditions of --snapshot-when: the model and the analyses, run on the live events. */
#pragma once

#include "record/common/options.h"
#include "record/flight/condition.h"
#include "timeline/timeline.h"

struct watch;

/*
 * @label is one word for the condition; @pid is the thread's process, or NO_ID. If @is_repeat, the
 * interval fired while it was open, and has now ended.
 */
typedef void watch_callback(void *context, const char *label, const struct trigger *trigger,
			    int32_t pid, bool is_repeat);

/* The timeline has one trace, which is live. Destroy @watch even if this fails. */
MUST_CHECK struct error *watch_create(struct timeline *timeline,
				      const struct record_options *options, watch_callback *fire,
				      void *context, struct watch **watch);
void watch_destroy(struct watch *watch);

/* Learns of the classes that the source has gained. */
void watch_update_classes(struct watch *watch);

/* Callbacks for drain.on_event and kernel_tasks.on_change. */
void watch_add_event(void *watch, const struct event *event);
void watch_set_thread(void *watch, int32_t tid, const struct thread_record *record);
/* Applies the events that were added, in time order. They are all that happened up to @time. */
void watch_end_round(struct watch *watch, int64_t time);
