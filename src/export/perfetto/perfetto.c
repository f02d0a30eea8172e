#include "export/perfetto/perfetto.h"

#include "event/describe.h"
#include "export/notation.h"
#include "export/perfetto/export.h"
#include "model/spans/matcher.h"

/* Of one event. Further fields are left out. */
enum {
	MAX_ARGUMENTS = 64
};

#define EXPORT_OF(pointer) container_of(pointer, struct export, observer)

static bool clip(const struct export *export, struct time_range *range)
{
	struct time_range window = export->query->window;

	/* One that only touches the window has no time in it. */
	if (range->begin < range->end && (range->end == window.begin || range->begin == window.end))
		return false;
	*range = range_intersection(*range, window);
	return !range_is_empty(*range);
}

bool clip_interval(const struct export *export, const struct moment *now,
		   const struct thread *thread, marks_t marks, struct time_range *range)
{
	return clip(export, range) &&
	       query_accepts_thread(export->query, now->trace, thread, marks | now->marks);
}

static Pf__Argument integer_argument(struct export *export, const struct machine *machine,
				     const char *name, int64_t value)
{
	Pf__Argument argument = stream_argument(&export->stream, machine, name);

	argument.value_case = PF__ARGUMENT__VALUE_INTEGER;
	argument.integer = value;
	return argument;
}

static void set_text(Pf__Argument *argument, const char *text, size_t length)
{
	argument->value_case = PF__ARGUMENT__VALUE_TEXT;
	argument->text = (ProtobufCBinaryData){ length, (uint8_t *)text };
}

/* Text is added to export.text, which may move, so the caller points at it afterwards. */
static void set_value(struct export *export, Pf__Argument *argument, const struct field *field,
		      struct view parent, const struct event *event)
{
	struct buffer *text = &export->text;
	size_t start = text->size;

	if (field_is_integer(field) &&
	    !(field_may_have_name(field) && field_describe(field, parent, event, text))) {
		argument->natural = field_integer(field, parent);
		if (field->display == DISPLAY_HEX || field->display == DISPLAY_SYMBOL)
			argument->value_case = PF__ARGUMENT__VALUE_ADDRESS;
		else if (field->kind == FIELD_SIGNED)
			argument->value_case = PF__ARGUMENT__VALUE_INTEGER;
		else
			argument->value_case = PF__ARGUMENT__VALUE_NATURAL;
		return;
	}
	if (field->kind == FIELD_FLOAT) {
		argument->value_case = PF__ARGUMENT__VALUE_REAL;
		argument->real = field_float(field, parent);
		return;
	}
	if (field->kind == FIELD_TEXT) {
		struct text value = field_text(field, parent);

		buffer_add(text, value.data, value.length);
	} else if (!field_is_integer(field)) {
		add_value_text(text, field, parent, event);
	}
	set_text(argument, NULL, text->size - start);
}

struct payload {
	Pf__Argument values[MAX_ARGUMENTS], *pointers[MAX_ARGUMENTS];
};

static struct arguments read_payload(struct export *export, const struct moment *now,
				     const struct binding *binding, struct payload *payload)
{
	struct view view = binding_payload(binding, now->event);
	size_t count = 0;

	export->text.size = 0;
	for (uint32_t i = 0; i < binding->payload->member_count && count < MAX_ARGUMENTS; i++) {
		const struct field *field = &binding->payload->members[i];
		Pf__Argument *argument = &payload->values[count];

		if (field->quiet || !field->name)
			continue;
		*argument = stream_argument(&export->stream, now->trace->machine, field->name);
		set_value(export, argument, field, view, now->event);
		payload->pointers[count++] = argument;
	}
	uint8_t *text = (uint8_t *)buffer_text(&export->text);

	for (Pf__Argument *argument = payload->values; argument < payload->values + count;
	     argument++)
		if (argument->value_case == PF__ARGUMENT__VALUE_TEXT) {
			argument->text.data = text;
			text += argument->text.len;
		}
	return (struct arguments){ payload->pointers, count };
}

static void draw_instant(struct export *export, const struct moment *now,
			 const struct binding *binding, struct thread *thread)
{
	struct payload payload;

	if (now->event->class->role != ROLE_EVENT ||
	    !query_accepts_event(export->query, now, thread))
		return;
	/* Perfetto would take a thread that is heard of after its death for a new one. */
	struct perfetto_place place =
		thread && !thread->is_idle && thread->state != THREAD_DEAD
			? thread_place(export, thread, now->time)
			: cpu_place(export, now->trace->machine, now->event->cpu);

	stream_add_instant(&export->stream, place, now->event->class->name, now->time,
			   read_payload(export, now, binding, &payload));
}

static void draw_gap(struct export *export, const struct moment *now)
{
	const struct machine *machine = now->trace->machine;
	struct gap gap = event_gap(now->event);
	struct time_range range = { now->time, gap.end };
	Pf__Argument source = stream_argument(&export->stream, machine, "source");
	Pf__Argument cpu = integer_argument(export, machine, "cpu", now->event->cpu);
	Pf__Argument events = integer_argument(export, machine, "events", (int64_t)gap.events);
	Pf__Argument *arguments[3] = { &source };
	size_t count = 1;

	if (!clip(export, &range))
		return;
	set_text(&source, now->trace->source->path, strlen(now->trace->source->path));
	if (now->event->cpu != NO_ID)
		arguments[count++] = &cpu;
	if (gap.events)
		arguments[count++] = &events;
	stream_add_slice(&export->stream,
			 shelf_place(export, &export->machines[machine->index].gaps,
				     machine_place(export, machine), "missing events", range),
			 now->event->class->role == ROLE_LOSS ? "lost" : "damaged", range,
			 (struct arguments){ arguments, count });
}

/* Whether the event is drawn as one end of an interval, or as a wake-up. */
static bool is_drawn_otherwise(const struct binding *binding, const struct thread *thread)
{
	switch (binding->kind) {
	case KIND_SWITCH:
	case KIND_SWITCH_OUT:
	case KIND_SWITCH_IN:
	case KIND_WAKING:
	case KIND_WAKEUP:
	case KIND_RUNSTATE:
	case KIND_IRQ_ENTRY:
	case KIND_IRQ_EXIT:
	case KIND_SOFTIRQ_ENTRY:
	case KIND_SOFTIRQ_EXIT:
		return true;
	case KIND_VM_EXIT:
	case KIND_VM_ENTRY:
	case KIND_SYSCALL_EXIT:
	case KIND_FUNCTION_ENTRY:
	case KIND_FUNCTION_EXIT:
		return thread;
	default:
		return false;
	}
}

static void on_event(struct observer *observer, const struct moment *now,
		     const struct binding *binding, struct thread *thread)
{
	struct export *export = EXPORT_OF(observer);

	note_waker(export, now, binding, thread);
	if (unlikely(event_is_gap(now->event))) {
		cut_waits(export, now);
		draw_gap(export, now);
	} else if (!is_drawn_otherwise(binding, thread)) {
		draw_instant(export, now, binding, thread);
	}
}

static void on_stray(struct observer *observer, const struct moment *now,
		     const struct binding *binding, struct thread *thread)
{
	draw_instant(EXPORT_OF(observer), now, binding, thread);
}

static void on_syscall(struct observer *observer, const struct moment *now, struct thread *thread)
{
	struct export *export = EXPORT_OF(observer);
	const struct binding *binding = event_binding(export->query->vocabulary, now->event);
	struct time_range range = { thread->syscall.begin, now->time };

	if (!clip_interval(export, now, thread, thread->syscall.marks, &range))
		return;
	Pf__Argument result = integer_argument(export, thread->machine, "ret",
					       operand_or(binding, now->event, OPERAND_RESULT, 0));

	stream_add_slice(&export->stream, thread_place(export, thread, range.begin),
			 thread->syscall.name, range,
			 (struct arguments){ &(Pf__Argument *){ &result },
					     binding->operands[OPERAND_RESULT] != NULL });
}

static void on_vm_exit(struct observer *observer, const struct moment *now, struct thread *thread)
{
	struct export *export = EXPORT_OF(observer);
	struct time_range range = { thread->exit.begin, now->time };

	if (clip_interval(export, now, thread, thread->exit.marks, &range))
		stream_add_slice(&export->stream, row_place(export, thread, range.begin, ROW_EXITS),
				 thread->exit.reason->name, range, NO_ARGUMENTS);
}

/*
 * Perfetto nests slices that begin together in the order of the file, where the inner comes first.
 * So each begins a nanosecond after the one that it is in.
 */
static struct time_range delayed(struct time_range range, size_t outer_ties)
{
	return (struct time_range){
		min(add_saturating(range.begin, (int64_t)outer_ties), range.end), range.end
	};
}

static bool begins_with(const struct export *export, int64_t outer_begin, struct time_range range)
{
	return max(outer_begin, export->query->window.begin) == range.begin;
}

static bool accepts_on_cpu(const struct export *export, const struct moment *now,
			   const struct thread *thread, int32_t cpu, marks_t marks)
{
	if (!export->query->filter)
		return true;
	struct subject subject = subject_on_cpu(now->trace, thread, cpu);

	return filter_accepts(export->query->filter, marks | now->marks, &subject);
}

static void on_interrupt(struct observer *observer, const struct moment *now, const struct cpu *cpu,
			 const struct interrupt *interrupt)
{
	struct export *export = EXPORT_OF(observer);
	struct time_range range = { interrupt->begin, now->time };
	Pf__Argument number = integer_argument(
		export, cpu->machine, interrupt->kind == INTERRUPT_SOFT ? "softirq" : "irq",
		interrupt->number);
	size_t ties = 0;

	if (!clip(export, &range) ||
	    !accepts_on_cpu(export, now, cpu->current, cpu->number, interrupt->marks))
		return;
	for (uint32_t level = 0; level < cpu->depth; level++)
		ties += begins_with(export, cpu->interrupts[level].begin, range);
	stream_add_slice(
		&export->stream, cpu_place(export, cpu->machine, cpu->number),
		interrupt->name ?: "interrupt", delayed(range, ties),
		(struct arguments){ &(Pf__Argument *){ &number }, interrupt->number != NO_ID });
}

static struct perfetto_place span_place(struct export *export, const struct moment *now,
					const struct matched_span *matched,
					struct time_range *range)
{
	const struct machine *machine = now->trace->machine;
	struct thread *thread = matched->last_thread;
	size_t ties = 0;

	if (!thread || thread->state == THREAD_DEAD)
		return shelf_place(export, &export->machines[machine->index].spans,
				   machine_place(export, machine), "spans", *range);
	if (matched->kind != SPAN_FUNCTION || thread->is_idle)
		return shelf_place(export, &drawn_thread(export, thread)->spans,
				   thread_place(export, thread, now->time), "spans", *range);
	bool is_userspace =
		event_binding(export->query->vocabulary, now->event)->flags & BINDING_USERSPACE;

	for (size_t level = 0; level < matched->depth; level++)
		ties += begins_with(export, matched->outer[level].begin, *range);
	*range = delayed(*range, ties);
	return row_place(export, thread, range->begin,
			 is_userspace ? ROW_FUNCTIONS : ROW_KERNEL_FUNCTIONS);
}

static void on_span(void *context, const struct moment *now, const struct matched_span *matched)
{
	struct export *export = context;
	struct time_range range = matched->range;

	/* Every system call is drawn already. */
	if (matched->kind == SPAN_SYSCALL || !clip(export, &range) ||
	    !accepts_on_cpu(export, now, matched->first_thread, matched->first_cpu, matched->marks))
		return;
	struct perfetto_place place = span_place(export, now, matched, &range);

	stream_add_slice(&export->stream, place, matched->name, range, NO_ARGUMENTS);
}

static void finish_machines(struct export *export)
{
	vector_for_each(machine, &export->query->timeline->machines) {
		struct drawn_machine *drawn = &export->machines[(*machine)->index];

		map_for_each(entry, &drawn->cpus)
			finish_cpu(export, *machine, entry->value);
		map_free(&drawn->cpus);
		map_free(&drawn->runnable);
		free(drawn->used_ids);
		vector_free(&drawn->gaps);
		vector_free(&drawn->spans);
	}
}

static struct error *draw(struct export *export, struct run *run, struct span_request request,
			  const struct interruption *interruption)
{
	struct query *query = export->query;
	struct span_matcher *matcher;

	TRY(run_match_spans(run, request, &matcher));
	/* An interval is judged when it ends, which may be long after the window. */
	TRY(finish_export_run(run, &export->stream.error, interruption));
	note_runs_without_cpu(query->timeline, export->runs_without_cpu);
	return span_matcher_finish(matcher);
}

struct error *export_perfetto(struct query *query, const char *path, string_list spans,
			      const char *match, const struct interruption *interruption)
{
	struct timeline *timeline = query->timeline;
	struct export export = { { .event = on_event,
				   .stray = on_stray,
				   .state = draw_state,
				   .syscall = on_syscall,
				   .interrupt = on_interrupt,
				   .vm_exit = on_vm_exit,
				   .forget = forget_drawn_thread },
				 query,
				 range_intersection(query->window, timeline_range(timeline)) };

	TRY(stream_open(&export.stream, path, timeline));
	struct run *run = open_export_run(query, &export.observer);

	export.model = run->model;
	export.machines = xcalloc(timeline->machines.count, sizeof(*export.machines));
	find_priorities(&export);
	struct error *error =
		draw(&export, run,
		     (struct span_request){ spans, match, .found = on_span, .context = &export },
		     interruption);

	finish_machines(&export);
	stream_close(&export.stream);
	run_close(run);
	free(export.machines);
	free(export.priorities);
	buffer_free(&export.text);
	if (error && error != export.stream.error)
		error_free(export.stream.error);
	return error ?: export.stream.error;
}
