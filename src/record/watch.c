#include "record/watch.h"

#include <fnmatch.h>

#include "analysis/analyses.h"
#include "analysis/tally.h"
#include "timeline/live.h"

static const struct subject_type {
	const char *word;
	const struct analysis_type *analysis;
	const char *preset;
	const char *noun; /* For one that has no name. */
} subjects[] = {
	{ "exits", &exits_analysis, "kvm", "exit" },
	{ "sched", &sched_analysis, "sched", "wait for a CPU" },
	{ "syscalls", &syscalls_analysis, "syscalls", "system call" },
	{ "io", &io_analysis, "io", "request" },
	{ "irqs", &irqs_analysis, "irqs", "interrupt" },
	{ "spans", &spans_analysis, NULL, "span" },
};

/* Calls whose purpose is to wait for work. */
static const char idle_calls[] =
	"@(epoll_?(p)wait*|?(p)poll*|?(p|_new)select*|?(clock_)nanosleep*|futex*|pause|"
	"wait@(4|id|pid)|?(rt_)sigsuspend|rt_sigtimedwait*|accept?(4)|io_?(p)getevents*|"
	"restart_syscall)";

/* Marks belong to one filter, so each condition has a model of its own. */
struct condition {
	struct watch *watch;
	const char *text;
	const struct subject_type *subject; /* NULL for a filter alone. */
	const char *names;		    /* A glob, or NULL. */
	struct filter_options filter;
	struct query query;
	struct model *model;
	bool *wanted;
	struct analysis_options options;
	struct analysis_run run;
	struct analysis *analysis;
};

struct watch {
	struct timeline *timeline;
	struct vocabulary *vocabulary;
	watch_callback *fire;
	void *context;
	VECTOR(struct condition *) conditions;
	bool *wanted; /* By any of them. */
	VECTOR(struct event) events;
	VECTOR(const struct event *) order;
	struct batch *batch; /* Holds the events' bytes. */
	struct arena arena;
};

/* A filter may begin with a field of the same name, as in "io == 3". */
static const struct subject_type *find_subject(const char *text)
{
	text += strspn(text, " ");
	size_t length = strcspn(text, " >");

	for (const struct subject_type *it = subjects; it < subjects + ARRAY_SIZE(subjects); it++)
		if (strlen(it->word) == length && !strncmp(it->word, text, length))
			return text[strcspn(text, ">=!<~")] == '>' ? it : NULL;
	return NULL;
}

const char *condition_preset(const char *text)
{
	const struct subject_type *subject = find_subject(text);

	return subject ? subject->preset : NULL;
}

static char *trim(char *text)
{
	for (size_t length = strlen(text); length && text[length - 1] == ' ';)
		text[--length] = '\0';
	return text + strspn(text, " ");
}

/* SUBJECT [NAMES] > DURATION [&& FILTER] */
static struct error *parse_threshold(struct condition *condition)
{
	char *rest = trim(arena_strdup(&condition->watch->arena, condition->text));
	const char *names = trim(strsep(&rest, ">") + strlen(condition->subject->word));
	char *filter = strstr(rest, "&&");

	if (filter) {
		*filter = '\0';
		vector_push(&condition->filter.expressions, filter + strlen("&&"));
	}
	if (!parse_duration(trim(rest), &condition->options.threshold) ||
	    condition->options.threshold < 0)
		return error_usage("write a duration with its unit, as in '%s > 5ms'",
				   condition->subject->word);
	if (*names && condition->subject->analysis == &sched_analysis)
		return error_usage("choose threads with a filter: 'sched > 5ms && comm == \"%s\"'",
				   names);
	if (*names && condition->subject->analysis == &spans_analysis)
		vector_push(&condition->options.spans, names);
	else if (*names)
		condition->names = names;
	return NULL;
}

static void fire(const struct condition *condition, const char *what, struct span span,
		 const struct thread *thread)
{
	const struct watch *watch = condition->watch;
	char length[UNIT_TEXT_SIZE];
	AUTO_BUFFER reason = { 0 };

	buffer_printf(&reason, "%s: %s", condition->text, what);
	if (condition->subject)
		buffer_printf(&reason, " took %s", format_duration(length, span_length(span)));
	if (thread && thread->tid > 0)
		buffer_printf(&reason, " in %s (%d)", thread->comm ?: "?", thread->tid);
	watch->fire(watch->context, condition->subject ? condition->subject->word : "filter",
		    &(struct trigger){ buffer_text(&reason), span.begin, span.end,
				       thread && thread->tid > 0 ? thread->tid : NO_ID },
		    thread ? thread->pid : NO_ID);
}

static void on_slow(void *context, const struct sample *sample)
{
	const struct condition *condition = context;
	const char *name = sample->names[0] ?: condition->subject->noun;

	if (!condition->watch->fire || (condition->names && fnmatch(condition->names, name, 0)))
		return;
	if (condition->subject->analysis == &syscalls_analysis &&
	    !condition->options.include_idle && !fnmatch(idle_calls, name, FNM_EXTMATCH))
		return;
	fire(condition, name, sample->span, sample->thread);
}

static struct error *start(struct condition *condition, bool include_idle)
{
	struct watch *watch = condition->watch;
	struct query *query = &condition->query;
	const struct subject_type *subject = condition->subject;

	if (subject)
		TRY(parse_threshold(condition));
	else
		vector_push(&condition->filter.expressions, condition->text);
	TRY(filter_create(watch->timeline, watch->vocabulary, &condition->filter, &query->filter));
	condition->model = model_create(
		watch->timeline, watch->vocabulary,
		subject ? subject->analysis->families : FAMILY_BIT(FAMILY_EXITS), false);
	if (!subject)
		return NULL;
	condition->options.include_idle = include_idle || condition->names;
	condition->run = (struct analysis_run){ subject->analysis, &condition->options };
	condition->analysis =
		analysis_begin(query, condition->model, condition->wanted, &condition->run);
	return condition->run.error ? error_usage("%s", condition->run.error->message) : NULL;
}

static struct error *add_condition(struct watch *watch, const char *text, bool include_idle)
{
	struct condition *condition = arena_new(&watch->arena, struct condition, 1);
	size_t slots = timeline_slot_room(watch->timeline);

	*condition = (struct condition){
		watch,
		text,
		find_subject(text),
		.query = { watch->timeline, watch->vocabulary, ALL_TIME },
		.wanted = arena_new(&watch->arena, bool, slots),
		.options = { .interval = -1, .on_slow = on_slow, .context = condition },
	};
	vector_push(&watch->conditions, condition);
	return start(condition, include_idle);
}

static void mark_wanted(struct watch *watch)
{
	vector_for_each(each, &watch->conditions) {
		struct condition *condition = *each;

		model_mark_wanted(condition->model, condition->wanted);
		vector_for_each(slot, &watch->timeline->slots) {
			bool *wanted = &condition->wanted[slot->class->slot];

			*wanted |= !condition->subject &&
				   filter_may_accept(condition->query.filter, slot->class);
			watch->wanted[slot->class->slot] |= *wanted;
		}
	}
}

void watch_take_up(struct watch *watch)
{
	struct timeline *timeline = watch->timeline;
	const struct source *source = timeline->sources.items[0];

	if (timeline->slots.count == source->classes.count)
		return;
	while (timeline->slots.count < source->classes.count)
		timeline_add_slot(timeline, timeline->tracks.items,
				  source->classes.items[timeline->slots.count]);
	live_notify(timeline->live);
	mark_wanted(watch);
}

/* A name that is not known yet may be one that a program will declare. */
static bool may_name_own_events(const char *text)
{
	const struct subject_type *subject = find_subject(text);

	return subject ? subject->analysis == &spans_analysis : !!strchr(text, ':');
}

static struct error *create(struct timeline *timeline, const struct record_options *options,
			    bool is_trial, struct watch **created)
{
	struct watch *watch = *created = xmalloc(sizeof(*watch));

	*watch = (struct watch){ timeline, .batch = batch_create(1 << 16) };
	watch->wanted = arena_new(&watch->arena, bool, timeline_slot_room(timeline));
	TRY(vocabulary_create(timeline, NULL, &watch->vocabulary));
	vector_for_each(text, &options->conditions)
		if (!is_trial || !may_name_own_events(*text))
			TRY(error_prefix(add_condition(watch, *text, options->include_idle),
					 "--snapshot-when '%s'", *text));
	mark_wanted(watch);
	return NULL;
}

struct error *watch_create(struct timeline *timeline, const struct record_options *options,
			   watch_callback *callback, void *context, struct watch **created)
{
	/* A timeline that may grow takes any name, so misspelt ones are refused before it may. */
	if (options->command.count || options->pids.count) {
		TRY(create(timeline, options, true, created));
		watch_destroy(*created);
		timeline_let_grow(timeline);
	}
	TRY(create(timeline, options, false, created));
	(*created)->fire = callback;
	(*created)->context = context;
	return NULL;
}

static void free_condition(struct condition *condition)
{
	if (condition->analysis) {
		model_finish(condition->model);
		analysis_end(condition->analysis, &condition->run);
		error_free(condition->run.error);
		if (condition->run.result)
			result_destroy(condition->run.result);
	}
	model_destroy(condition->model);
	filter_destroy(condition->query.filter);
	vector_free(&condition->filter.expressions);
	vector_free(&condition->options.spans);
}

void watch_destroy(struct watch *watch)
{
	if (!watch)
		return;
	/* What is still open would seem to last for ever. */
	watch->fire = NULL;
	vector_for_each(condition, &watch->conditions)
		free_condition(*condition);
	vector_free(&watch->conditions);
	vector_free(&watch->events);
	vector_free(&watch->order);
	vocabulary_destroy(watch->vocabulary);
	batch_destroy(watch->batch);
	arena_free(&watch->arena);
	free(watch);
}

void watch_add_event(void *context, const struct event *event)
{
	struct watch *watch = context;

	if (!watch->wanted[event->class->slot])
		return;
	struct event *copy = vector_add(&watch->events);

	*copy = *event;
	copy->vm = copy->vcpu = NO_ID;
	copy->batch = watch->batch;
	copy->data = memcpy(batch_alloc(watch->batch, event->size), event->data, event->size);
}

void watch_set_thread(void *context, int32_t tid, const struct thread_record *record)
{
	struct watch *watch = context;
	struct map *threads = &watch->timeline->sources.items[0]->threads;

	if (record)
		map_put(threads, (uint32_t)tid, (void *)record);
	else
		map_remove(threads, (uint32_t)tid);
	vector_for_each(condition, &watch->conditions)
		model_revisit_thread((*condition)->model, watch->timeline->tracks.items, tid);
}

static void apply(struct condition *condition, struct event event)
{
	struct filter *filter = condition->query.filter;
	marks_t marks = filter ? filter_mark(filter, &event) : 0;
	const struct thread *thread = model_apply(condition->model, &event, marks);

	if (condition->subject || event.class->role != ROLE_EVENT ||
	    !filter_may_accept(filter, event.class))
		return;
	struct subject subject =
		event_subject(condition->watch->timeline->tracks.items, &event, thread);

	if (filter_accepts(filter, marks, &subject))
		fire(condition, event.class->name, (struct span){ event.time, event.time }, thread);
}

static int by_time(const void *left, const void *right)
{
	const struct event *a = *(const struct event *const *)left;
	const struct event *b = *(const struct event *const *)right;

	return three_way(a->time, b->time) ?: three_way(a, b);
}

void watch_end_round(struct watch *watch)
{
	vector_for_each(event, &watch->events)
		vector_push(&watch->order, event);
	vector_sort(&watch->order, by_time);
	vector_for_each(event, &watch->order)
		vector_for_each(condition, &watch->conditions)
			if ((*condition)->wanted[(*event)->class->slot])
				apply(*condition, **event);
	vector_for_each(condition, &watch->conditions)
		model_sweep((*condition)->model);
	watch->events.count = watch->order.count = 0;
	batch_reset(watch->batch);
}
