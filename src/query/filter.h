/*
 * Filters, compiled against a timeline.
 *
 * A comparison is about an event (its name and fields) or about a subject (the thread, CPU and so
 * on). An event's comparisons become its marks. An interval has the marks of both of its ends, so
 * "fd == 3 && ret < 0" can choose a system call. A NULL filter accepts everything.
 */
#pragma once

#include "model/model.h"

/* As the user typed them. All must hold. */
struct filter_options {
	string_list expressions;
	string_list events, pids, tids, comms, cpus, vms, vcpus, machines;
};

struct subject {
	const struct trace *trace;
	int32_t cpu, pid, tid, vm, vcpu;
	const char *comm, *vm_name;
};

struct filter;

/*
 * Gives NULL if there are no options. An event, field or machine that no source has is an error
 * if nothing could then match, and otherwise a warning in the timeline's notes.
 */
MUST_CHECK struct error *filter_create(struct timeline *timeline,
				       const struct vocabulary *vocabulary,
				       const struct filter_options *options,
				       struct filter **filter);
void filter_destroy(struct filter *filter);

/* Whether an event of the class could pass by itself. */
bool filter_may_accept(const struct filter *filter, const struct event_class *class);
/* Whether it asks for something that only the model can tell. */
bool filter_needs_threads(const struct filter *filter);
bool filter_needs_vms(const struct filter *filter);
static inline unsigned filter_families(const struct filter *filter)
{
	return filter_needs_vms(filter) ? FAMILY_BIT(FAMILY_EXITS) : 0;
}

/* Whether it may let through only some of a class's events. */
bool filter_thins_classes(const struct filter *filter);

marks_t filter_mark(const struct filter *filter, const struct event *event);
bool filter_accepts(struct filter *filter, marks_t marks, const struct subject *subject);
/*
 * After a run, judges the subjects that it met. Fails if a thread id was on several machines, and
 * none was named. Warns of a process or a VM that nothing had.
 */
MUST_CHECK struct error *filter_check_subjects(const struct filter *filter);

/* @thread may be NULL. */
static inline struct subject event_subject(const struct trace *trace, const struct event *event,
					   const struct thread *thread)
{
	const char *vm_name = thread ? thread->vm_name : NULL;

	return (struct subject){
		trace,	     event->cpu,
		event->pid,  event->tid,
		event->vm,   event->vcpu,
		event->comm, vm_name ?: trace->machine->host ? trace->machine->name : NULL
	};
}

static inline struct subject thread_subject(const struct trace *trace, const struct thread *thread)
{
	struct event event = { .cpu = thread->cpu ? thread->cpu->number : NO_ID,
			       .pid = thread->pid,
			       .tid = thread->tid,
			       .vm = thread->vm,
			       .vcpu = thread->vcpu,
			       .comm = thread->comm };

	if (trace->machine->host && event.vcpu == NO_ID) {
		event.vm = trace->machine->hosting.vm;
		event.vcpu = event.cpu;
	}
	return event_subject(trace, &event, thread);
}

/* For what happened on @cpu, wherever @thread is by now. @thread may be NULL. */
static inline struct subject subject_on_cpu(const struct trace *trace, const struct thread *thread,
					    int32_t cpu)
{
	struct subject subject = { trace, NO_ID, NO_ID, NO_ID, NO_ID, NO_ID };

	if (thread)
		subject = thread_subject(trace, thread);
	subject.cpu = cpu;
	return subject;
}
