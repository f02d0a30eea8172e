/* Writes the model's runs and waits as the switches and wake-ups that Perfetto expects. */
#pragma once

#include "export/perfetto/tracks.h"

void schedule_find_priorities(struct perfetto_export *export);
void schedule_on_state(struct observer *observer, const struct moment *now, struct thread *thread,
		       enum thread_state next, const struct cpu *next_cpu);
/* Call it after each event. @thread is the thread in which the event happened, or NULL. */
void schedule_note_waker(struct perfetto_export *export, const struct moment *now,
			 const struct binding *binding, const struct thread *thread);
/* Ends all waits on a machine where a gap has begun, since the gap may hide their real ends. */
void schedule_end_waits(struct perfetto_export *export, const struct moment *now);
/* Writes the end of the CPU's last run, and frees @cpu. */
void schedule_finish_cpu(struct perfetto_export *export, struct exported_cpu *cpu);
