#include "model/vocabulary.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>

#include "base/suggest.h"
#include "model/dialects.h"
#include "timeline/live.h"

/* The names that a class goes by. */
struct names {
	const char *bare;
	char full[256];
};

static void find_names(const struct event_class *class, struct names *names)
{
	const char *colon = strchr(class->name, ':');

	names->bare = colon ? colon + 1 : class->name;
	snprintf(names->full, sizeof(names->full), "%s%s%s", class->system ?: "",
		 class->system ? ":" : "", class->name);
}

/* The name that @phrase fits, or NULL. A program's "shop:sched_switch" is not the kernel's. */
static const char *fitting_name(const struct phrase *phrase, const struct event_class *class,
				const struct names *names)
{
	const char *name =
		strchr(phrase->pattern, ':') || is_userspace_stream_class(class->stream_class)
			? names->full
			: names->bare;

	if (*phrase->pattern != *name && isalpha((unsigned char)*phrase->pattern))
		return NULL;
	return fnmatch(phrase->pattern, name, 0) ? NULL : name;
}

static bool suits(enum operand operand, const struct field *field)
{
	switch (operand) {
	case OPERAND_COMM:
	case OPERAND_NEXT_COMM:
	case OPERAND_TEXT:
		return field->kind == FIELD_TEXT;
	case OPERAND_DIRECTION:
		return field->kind == FIELD_TEXT || field_is_integer(field);
	case OPERAND_VCPU:
		return field_is_integer(field) ||
		       (field->display == DISPLAY_XEN_VCPU && field->member_count == 2);
	case OPERAND_INNER_TID:
		return field_is_integer(field->kind == FIELD_ARRAY ? field->members : field);
	default:
		return field_is_integer(field);
	}
}

/* Returns the operands that the phrase names and the payload lacks, a bit for each. */
static uint32_t bind_operands(const struct phrase *phrase, struct meaning *meaning)
{
	AUTO_FREE char *copy = xstrdup(phrase->operands);
	uint32_t missing = 0;
	char *rest;

	memset(meaning->operands, 0, sizeof(meaning->operands));
	for (char *word = strtok_r(copy, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
		const char *name = strsep(&word, "=");
		enum operand operand = operand_by_name(name);

		while (word && !meaning->operands[operand]) {
			const struct field *field =
				field_member(meaning->payload, strsep(&word, "|"));

			if (field && suits(operand, field))
				meaning->operands[operand] = field;
		}
		if (!meaning->operands[operand])
			missing |= 1U << operand;
	}
	return missing;
}

static void adopt_phrase(struct vocabulary *vocabulary, struct meaning *meaning,
			 const struct phrase *phrase, const char *name)
{
	const char *star = strchr(phrase->pattern, '*');

	meaning->term = phrase->term;
	meaning->family = term_definitions[phrase->term].family;
	meaning->flags = (meaning->flags | phrase->flags) & ~MEANS_UNREADABLE;
	meaning->intended_term = TERM_NONE;
	if (star && strlen(name) + 1 > strlen(phrase->pattern))
		meaning->subject =
			arena_strndup(&vocabulary->arena, name + (star - phrase->pattern),
				      strlen(name) + 1 - strlen(phrase->pattern));
}

static void apply_known_phrases(struct vocabulary *vocabulary, const struct event_class *class,
				const struct names *names, struct meaning *meaning)
{
	for (const struct phrase *phrase = known_phrases; phrase->pattern; phrase++) {
		const char *name = fitting_name(phrase, class, names);

		/* An unreadable sys_enter is not the call "enter" of the pattern "sys_*". */
		if (!name || (meaning->intended_term && strchr(phrase->pattern, '*')))
			continue;
		if (!(bind_operands(phrase, meaning) &
		      (phrase->required ?: term_definitions[phrase->term].required))) {
			adopt_phrase(vocabulary, meaning, phrase, name);
			return;
		}
		/* An export for LTTng keeps Xen's records, beside switches that say the same. */
		if (term_definitions[phrase->term].required & 1U << OPERAND_VCPU)
			continue;
		meaning->flags |= MEANS_UNREADABLE;
		meaning->intended_term = phrase->term;
	}
	memset(meaning->operands, 0, sizeof(meaning->operands));
}

static struct error *refuse_field(const struct event_class *class, enum operand operand)
{
	const struct field *payload = class->scopes[SCOPE_PAYLOAD];
	AUTO_BUFFER fields = { 0 };

	for (uint32_t i = 0; payload && i < payload->member_count; i++)
		if (suits(operand, &payload->members[i]))
			buffer_printf(&fields, " %s", payload->members[i].name);
	return error_new("the field given for %s is not one of %s that could hold it:%s",
			 operand_names[operand], class->name,
			 fields.size ? buffer_text(&fields) : " it has none");
}

struct user_map {
	const char *path;
	phrase_list phrases;
	struct error *error; /* The first. */
};

static struct error *apply_user_phrase(struct vocabulary *vocabulary, const struct phrase *phrase,
				       size_t first_slot)
{
	const struct timeline *timeline = vocabulary->timeline;
	struct suggestion suggestion = { phrase->pattern };
	bool used = false;

	for (size_t slot = first_slot; slot < timeline->slots.count; slot++) {
		const struct event_class *class = timeline->slots.items[slot].class;
		struct meaning *meaning = &vocabulary->meanings[slot];

		suggestion_offer(&suggestion, class->name);
		if (!class_is_named(vocabulary, class, phrase->pattern))
			continue;
		uint32_t missing = bind_operands(phrase, meaning);

		if (missing)
			return refuse_field(class, __builtin_ctz(missing));
		adopt_phrase(vocabulary, meaning, phrase, class->name);
		meaning->sleep_bits = UINT16_MAX;
		meaning->dead_bits = 0;
		meaning->shifts_states = false;
		used = true;
	}
	return used || timeline->live
		       ? NULL
		       : error_new("no trace has the event \"%s\"%s", phrase->pattern,
				   suggestion_hint(&suggestion, ""));
}

static void offer_context(struct meaning *meaning, enum context context, const struct field *scope,
			  const char *name, bool is_in_packet)
{
	const struct field *field = field_member(scope, name);

	if (!field ||
	    !(context == CONTEXT_COMM ? field->kind == FIELD_TEXT : field_is_integer(field)))
		return;
	meaning->contexts[context] = (struct scoped_field){ scope, field, is_in_packet };
	meaning->flags |= context == CONTEXT_FLAGS ? 0 : MEANS_CONTEXT;
}

static void find_contexts(const struct event_class *class, struct meaning *meaning)
{
	static const struct {
		enum context context;
		enum scope last_scope;
		const char *name;
	} known[] = {
		{ CONTEXT_TID, SCOPE_CONTEXT, "tid" },
		{ CONTEXT_PID, SCOPE_CONTEXT, "pid" },
		{ CONTEXT_INNER_TID, SCOPE_CONTEXT, "vtid" },
		{ CONTEXT_INNER_PID, SCOPE_CONTEXT, "vpid" },
		{ CONTEXT_NAMESPACE, SCOPE_CONTEXT, "pid_ns" },
		{ CONTEXT_COMM, SCOPE_CONTEXT, "procname" },
		{ CONTEXT_TID, SCOPE_PAYLOAD, "perf_tid" },
		{ CONTEXT_PID, SCOPE_PAYLOAD, "perf_pid" },
		{ CONTEXT_FLAGS, SCOPE_PAYLOAD, "common_flags" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		enum context context = known[i].context;

		/* Other formats have the thread in the event's header. */
		if (!class->stream_class && context != CONTEXT_FLAGS)
			continue;
		/* Weft's own tracer gives each packet to one thread. */
		if (is_userspace_stream_class(class->stream_class))
			offer_context(meaning, context, class->stream_class->packet_context,
				      known[i].name, true);
		for (enum scope scope = 0; scope <= known[i].last_scope; scope++)
			offer_context(meaning, context, class->scopes[scope], known[i].name, false);
	}
}

static void find_stacks(const struct event_class *class, struct meaning *meaning)
{
	static const struct {
		enum context context;
		const char *name;
	} known[] = {
		{ CONTEXT_STACK, "callchain" },
		{ CONTEXT_STACK, "perf_callchain" },
		{ CONTEXT_STACK, "caller" },
		{ CONTEXT_STACK, "callstack_kernel" },
		{ CONTEXT_USER_STACK, "callstack_user" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		for (enum scope scope = 0; scope < SCOPE_COUNT; scope++) {
			const struct field *field =
				field_member(class->scopes[scope], known[i].name);

			if (field && field->kind == FIELD_ARRAY)
				meaning->contexts[known[i].context] =
					(struct scoped_field){ class->scopes[scope], field };
		}
}

/* LTTng renames tracepoints whose names do not begin with their system's. */
static const char *kernel_name(struct arena *arena, const char *name, const struct meaning *meaning)
{
	static const struct {
		const char *lttng, *kernel;
	} prefixes[] = {
		{ "kvm_x86_", "kvm_" },
		{ "irq_softirq_", "softirq_" },
		{ "timer_hrtimer_", "hrtimer_" },
		{ "x86_irq_vectors_", "" },
		{ "syscall_entry_", "sys_enter_" },
		{ "syscall_exit_", "sys_exit_" },
		{ "power_cpu_", "cpu_" },
		{ "kmem_mm_", "mm_" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		size_t length = strlen(prefixes[i].lttng);

		if (!strncmp(name, prefixes[i].lttng, length))
			return arena_printf(arena, "%s%s", prefixes[i].kernel, name + length);
	}
	/* Tracepoints that are only akin, as sched_wakeup_new is to sched_wakeup, stay apart. */
	bool is_foreign = meaning->flags & MEANS_BARE_METAL ||
			  (meaning->family == FAMILY_EXITS && meaning->term != TERM_HYPERCALL &&
			   !strstr(name, "kvm_fast_mmio"));

	return is_foreign ? term_definitions[meaning->term].name : NULL;
}

/* Where LTTng's exit names the vCPU, its entry has half of a pointer in that place. */
static void distrust_lttng_entries(struct vocabulary *vocabulary, const struct trace *trace)
{
	bool exit_names_vcpu = false;

	vector_for_each(class, &trace->source->classes) {
		const struct meaning *meaning = &vocabulary->meanings[(*class)->slot];

		exit_names_vcpu |= meaning->term == TERM_VM_EXIT && meaning->operands[OPERAND_VCPU];
	}
	vector_for_each(class, &trace->source->classes)
		if (exit_names_vcpu && !strcmp((*class)->name, "kvm_x86_entry"))
			vocabulary->meanings[(*class)->slot].operands[OPERAND_VCPU] = NULL;
}

static void apply_map(struct vocabulary *vocabulary, size_t first_slot)
{
	struct user_map *map = vocabulary->map;

	vector_for_each(phrase, &map->phrases)
		map->error =
			map->error
				?: error_prefix(apply_user_phrase(vocabulary, phrase, first_slot),
						"%s", map->path);
	if (map->error && first_slot)
		timeline_note(vocabulary->timeline->live->timeline, NOTE_WARNING, "%s",
			      map->error->message);
}

static void look_up(struct vocabulary *vocabulary, const struct event_class *class)
{
	static const struct field no_payload = { .kind = FIELD_STRUCT };
	struct meaning *meaning = &vocabulary->meanings[class->slot];
	struct names names;

	find_names(class, &names);
	meaning->family = FAMILY_NONE;
	meaning->payload = class->scopes[SCOPE_PAYLOAD] ?: &no_payload;
	meaning->flags = is_userspace_stream_class(class->stream_class) ? MEANS_USERSPACE : 0;
	find_contexts(class, meaning);
	find_stacks(class, meaning);
	apply_known_phrases(vocabulary, class, &names, meaning);
}

static void take_up(struct follower *follower, size_t first_slot)
{
	struct vocabulary *vocabulary = container_of(follower, struct vocabulary, follower);
	const struct timeline *timeline = vocabulary->timeline;

	for (size_t slot = first_slot; slot < timeline->slots.count; slot++)
		look_up(vocabulary, timeline->slots.items[slot].class);
	vector_for_each(trace, &timeline->traces) {
		distrust_lttng_entries(vocabulary, trace);
		find_task_states(vocabulary, trace->source, first_slot);
	}
	for (size_t slot = first_slot; slot < timeline->slots.count; slot++)
		supply_value_names(&vocabulary->arena, timeline->slots.items[slot].class->source,
				   &vocabulary->meanings[slot]);
	apply_map(vocabulary, first_slot);
	for (size_t slot = first_slot; slot < timeline->slots.count; slot++) {
		struct meaning *meaning = &vocabulary->meanings[slot];

		meaning->alias = kernel_name(&vocabulary->arena,
					     timeline->slots.items[slot].class->name, meaning);
	}
}

struct error *vocabulary_create(const struct timeline *timeline, const char *map_path,
				struct vocabulary **created)
{
	struct vocabulary *vocabulary = *created = xcalloc(1, sizeof(*vocabulary));
	struct user_map *map = vocabulary->map = arena_new(&vocabulary->arena, struct user_map, 1);

	vocabulary->timeline = timeline;
	vocabulary->meanings = xcalloc(timeline_slot_room(timeline), sizeof(*vocabulary->meanings));
	map->path = map_path;
	if (map_path)
		TRY(phrases_load(map_path, &vocabulary->arena, &map->phrases));
	timeline_follow(timeline, &vocabulary->follower, take_up);
	struct error *error = map->error;

	map->error = NULL;
	return error;
}

void vocabulary_destroy(struct vocabulary *vocabulary)
{
	if (!vocabulary)
		return;
	timeline_unfollow(&vocabulary->follower);
	error_free(vocabulary->map->error);
	vector_free(&vocabulary->map->phrases);
	arena_free(&vocabulary->arena);
	free(vocabulary->meanings);
	free(vocabulary);
}

bool trace_declares(const struct vocabulary *vocabulary, const struct trace *trace, enum term term)
{
	vector_for_each(class, &trace->source->classes)
		if (vocabulary->meanings[(*class)->slot].term == term)
			return true;
	return false;
}

enum family intended_family(const struct meaning *meaning)
{
	return term_definitions[meaning->intended_term].family;
}

bool class_is_named(const struct vocabulary *vocabulary, const struct event_class *class,
		    const char *glob)
{
	const char *alias = vocabulary->meanings[class->slot].alias;
	const char *colon = strchr(glob, ':');
	struct names names;

	find_names(class, &names);
	if (!fnmatch(glob, names.full, 0) || !fnmatch(glob, names.bare, 0) ||
	    (alias && !fnmatch(glob, alias, 0)))
		return true;
	/* LTTng records no systems. Its names begin with theirs, but for system calls. */
	if (!colon || strchr(names.full, ':'))
		return false;
	if (strncmp(glob, names.bare, colon - glob) != 0 && strpbrk(colon, "*?["))
		return false;
	return !fnmatch(colon + 1, names.bare, 0) || (alias && !fnmatch(colon + 1, alias, 0));
}

bool marker_parse(struct text text, struct text *word, int64_t *value)
{
	char digits[UNIT_TEXT_SIZE];
	__int128 number;

	while (text.length && isspace((unsigned char)text.data[text.length - 1]))
		text.length--;
	const char *space = memchr(text.data, ' ', text.length);
	size_t length = space ? text.data + text.length - space - 1 : 0;

	if (!length || space == text.data || length >= sizeof(digits))
		return false;
	*(char *)mempcpy(digits, space + 1, length) = '\0';
	if (!parse_integer(digits, &number))
		return false;
	*word = (struct text){ text.data, space - text.data };
	*value = (int64_t)number;
	return true;
}
