#include "export/perfetto/perfetto.h"

#include "analysis/span_matcher.h"
#include "event/describe.h"
#include "export/notation.h"
#include "export/perfetto/export.h"

/* Of one event. Further fields are left out. */
enum {
	MAX_ARGUMENTS = 64
};

#define EXPORT_OF(pointer) container_of(pointer, struct export, observer)

static bool clip(const struct export *export, struct span *span)
{
	struct span window = export->query->window;

	/* One that only touches the window has no time in it. */
	if (span->begin < span->end && (span->end == window.begin || span->begin == window.end))
		return false;
	*span = span_intersection(*span, window);
	return !span_is_empty(*span);
}

bool clip_interval(const struct export *export, const struct moment *now,
		   const struct thread *thread, marks_t marks, struct span *span)
{
	return clip(export, span) &&
	       query_accepts_thread(export->query, now->track, thread, marks | now->marks);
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
				     const struct meaning *meaning, struct payload *payload)
{
	struct view view = meaning_payload(meaning, now->event);
	size_t count = 0;

	export->text.size = 0;
	for (uint32_t i = 0; i < meaning->payload->member_count && count < MAX_ARGUMENTS; i++) {
		const struct field *field = &meaning->payload->members[i];
		Pf__Argument *argument = &payload->values[count];

		if (field->quiet || !field->name)
			continue;
		*argument = stream_argument(&export->stream, now->track->machine, field->name);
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
			 const struct meaning *meaning, struct thread *thread)
{
	struct payload payload;

	if (now->event->class->role != ROLE_EVENT ||
	    !query_accepts_event(export->query, now, thread))
		return;
	/* Perfetto would take a thread that is heard of after its death for a new one. */
	struct place place = thread && !thread->is_idle && thread->state != THREAD_DEAD
				     ? thread_place(export, thread, now->time)
				     : cpu_place(export, now->track->machine, now->event->cpu);

	stream_add_instant(&export->stream, place, now->event->class->name, now->time,
			   read_payload(export, now, meaning, &payload));
}

static void draw_gap(struct export *export, const struct moment *now)
{
	const struct machine *machine = now->track->machine;
	struct gap gap = event_gap(now->event);
	struct span span = { now->time, gap.end };
	Pf__Argument source = stream_argument(&export->stream, machine, "source");
	Pf__Argument cpu = integer_argument(export, machine, "cpu", now->event->cpu);
	Pf__Argument events = integer_argument(export, machine, "events", (int64_t)gap.events);
	Pf__Argument *arguments[3] = { &source };
	size_t count = 1;

	if (!clip(export, &span))
		return;
	set_text(&source, now->track->source->path, strlen(now->track->source->path));
	if (now->event->cpu != NO_ID)
		arguments[count++] = &cpu;
	if (gap.events)
		arguments[count++] = &events;
	stream_add_slice(&export->stream,
			 shelf_place(export, &export->machines[machine->index].gaps,
				     machine_place(export, machine), "missing events", span),
			 now->event->class->role == ROLE_LOSS ? "lost" : "damaged", span,
			 (struct arguments){ arguments, count });
}

/* Whether the event is drawn as one end of an interval, or as a wake-up. */
static bool is_drawn_otherwise(const struct meaning *meaning, const struct thread *thread)
{
	switch (meaning->term) {
	case TERM_SWITCH:
	case TERM_SWITCH_OUT:
	case TERM_SWITCH_IN:
	case TERM_WAKING:
	case TERM_WAKEUP:
	case TERM_RUNSTATE:
	case TERM_IRQ_ENTRY:
	case TERM_IRQ_EXIT:
	case TERM_SOFTIRQ_ENTRY:
	case TERM_SOFTIRQ_EXIT:
		return true;
	case TERM_VM_EXIT:
	case TERM_VM_ENTRY:
	case TERM_SYSCALL_EXIT:
	case TERM_FUNCTION_ENTRY:
	case TERM_FUNCTION_EXIT:
		return thread;
	default:
		return false;
	}
}

static void on_event(struct observer *observer, const struct moment *now,
		     const struct meaning *meaning, struct thread *thread)
{
	struct export *export = EXPORT_OF(observer);

	note_waker(export, now, meaning, thread);
	span_matcher_feed(export->matcher, now, meaning, thread);
	if (unlikely(event_is_gap(now->event))) {
		cut_waits(export, now);
		draw_gap(export, now);
	} else if (!is_drawn_otherwise(meaning, thread)) {
		draw_instant(export, now, meaning, thread);
	}
}

static void on_stray(struct observer *observer, const struct moment *now,
		     const struct meaning *meaning, struct thread *thread)
{
	draw_instant(EXPORT_OF(observer), now, meaning, thread);
}

static void on_syscall(struct observer *observer, const struct moment *now, struct thread *thread)
{
	struct export *export = EXPORT_OF(observer);
	const struct meaning *meaning = event_meaning(export->query->vocabulary, now->event);
	struct span span = { thread->syscall.begin, now->time };

	if (!clip_interval(export, now, thread, thread->syscall.marks, &span))
		return;
	Pf__Argument result = integer_argument(export, thread->machine, "ret",
					       operand_or(meaning, now->event, OPERAND_RESULT, 0));

	stream_add_slice(&export->stream, thread_place(export, thread, span.begin),
			 thread->syscall.name, span,
			 (struct arguments){ &(Pf__Argument *){ &result },
					     meaning->operands[OPERAND_RESULT] != NULL });
}

static void on_vm_exit(struct observer *observer, const struct moment *now, struct thread *thread)
{
	struct export *export = EXPORT_OF(observer);
	struct span span = { thread->exit.begin, now->time };

	if (clip_interval(export, now, thread, thread->exit.marks, &span))
		stream_add_slice(&export->stream, row_place(export, thread, span.begin, ROW_EXITS),
				 thread->exit.reason->name, span, NO_ARGUMENTS);
}

/*
 * Perfetto nests slices that begin together in the order of the file, where the inner comes first.
 * So each begins a nanosecond after the one that it is in.
 */
static struct span delayed(struct span span, size_t outer_ties)
{
	return (struct span){ min(add_saturating(span.begin, (int64_t)outer_ties), span.end),
			      span.end };
}

static bool begins_with(const struct export *export, int64_t outer_begin, struct span span)
{
	return max(outer_begin, export->query->window.begin) == span.begin;
}

static bool accepts_on_cpu(const struct export *export, const struct moment *now,
			   const struct thread *thread, int32_t cpu, marks_t marks)
{
	if (!export->query->filter)
		return true;
	struct subject subject = subject_on_cpu(now->track, thread, cpu);

	return filter_accepts(export->query->filter, marks | now->marks, &subject);
}

static void on_interrupt(struct observer *observer, const struct moment *now, const struct cpu *cpu,
			 const struct interrupt *interrupt)
{
	struct export *export = EXPORT_OF(observer);
	struct span span = { interrupt->begin, now->time };
	Pf__Argument number = integer_argument(
		export, cpu->machine, interrupt->kind == INTERRUPT_SOFT ? "softirq" : "irq",
		interrupt->number);
	size_t ties = 0;

	if (!clip(export, &span) ||
	    !accepts_on_cpu(export, now, cpu->current, cpu->number, interrupt->marks))
		return;
	for (uint32_t level = 0; level < cpu->depth; level++)
		ties += begins_with(export, cpu->interrupts[level].begin, span);
	stream_add_slice(
		&export->stream, cpu_place(export, cpu->machine, cpu->number),
		interrupt->name ?: "interrupt", delayed(span, ties),
		(struct arguments){ &(Pf__Argument *){ &number }, interrupt->number != NO_ID });
}

static struct place span_place(struct export *export, const struct moment *now,
			       const struct matched_span *matched, struct span *span)
{
	const struct machine *machine = now->track->machine;
	struct thread *thread = matched->last_thread;
	size_t ties = 0;

	if (!thread || thread->state == THREAD_DEAD)
		return shelf_place(export, &export->machines[machine->index].spans,
				   machine_place(export, machine), "spans", *span);
	if (matched->kind != SPAN_FUNCTION || thread->is_idle)
		return shelf_place(export, &drawn_thread(export, thread)->spans,
				   thread_place(export, thread, now->time), "spans", *span);
	bool is_userspace =
		event_meaning(export->query->vocabulary, now->event)->flags & MEANS_USERSPACE;

	for (size_t level = 0; level < matched->depth; level++)
		ties += begins_with(export, matched->outer[level].begin, *span);
	*span = delayed(*span, ties);
	return row_place(export, thread, span->begin,
			 is_userspace ? ROW_FUNCTIONS : ROW_KERNEL_FUNCTIONS);
}

static void on_span(void *context, const struct moment *now, const struct matched_span *matched)
{
	struct export *export = context;
	struct span span = matched->span;

	if (!clip(export, &span) ||
	    !accepts_on_cpu(export, now, matched->first_thread, matched->first_cpu, matched->marks))
		return;
	struct place place = span_place(export, now, matched, &span);

	stream_add_slice(&export->stream, place, matched->name, span, NO_ARGUMENTS);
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

static struct error *draw(struct export *export, const struct span_request *request,
			  const struct interruption *interruption)
{
	struct query *query = export->query;
	AUTO_FREE bool *wanted = xcalloc(query->timeline->slots.count, sizeof(*wanted));

	TRY(span_matcher_create(query, export->model, wanted, request, &export->matcher));
	model_observe(export->model, &export->observer);
	/* An interval is judged when it ends, which may be long after the window. */
	TRY(run_export_pass(query, export->model, wanted, TIME_MAX, &export->stream.error,
			    interruption));
	note_runs_without_cpu(query->timeline, export->runs_without_cpu);
	return span_matcher_finish(export->matcher);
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
				 span_intersection(query->window, timeline_span(timeline)) };

	TRY(stream_open(&export.stream, path, timeline));
	model_survey(timeline, query->vocabulary);
	export.model = model_create(timeline, query->vocabulary, ALL_FAMILIES, true);
	export.machines = xcalloc(timeline->machines.count, sizeof(*export.machines));
	find_priorities(&export);
	struct error *error =
		draw(&export,
		     &(struct span_request){ spans, match, .found = on_span, .context = &export },
		     interruption);

	finish_machines(&export);
	stream_close(&export.stream);
	span_matcher_destroy(export.matcher);
	model_destroy(export.model);
	free(export.machines);
	free(export.priorities);
	buffer_free(&export.text);
	if (error && error != export.stream.error)
		error_free(export.stream.error);
	return error ?: export.stream.error;
}
