/* The thread records of a live source. Unlike a file's, they are freed when no longer needed. */
#pragma once

#include "event/source.h"

/* Copies @record. Frees the thread's records that were replaced before the own time @merged. */
void live_threads_add(struct source *source, const struct thread_record *record, int64_t merged);
/* Frees the records of a thread that ended at @end, but not those of a later one with its tid. */
void live_threads_forget(struct source *source, int32_t tid, int64_t end);
void live_threads_free(struct source *source);
