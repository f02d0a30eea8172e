/*
 * What the bits of sched_switch's prev_state mean.
 *
 * Before 4.14 the kernel recorded its inner flags. Since then it records one bit for each state
 * that ps shows. LTTng went on with the inner flags, which had moved, until 2.9.15, 2.10.12 and
 * 2.11.0. Distributions carry such fixes to older versions, so the first switches are consulted
 * too.
 */
#include "model/binding_rules.h"

#define VERSION(major, minor, patch) (((major)*1000L + (minor)) * 1000 + (patch))

enum {
	SAMPLED_STREAMS = 16,
	SAMPLED_BATCHES = 128, /* Of all streams together. */
	BATCH_SIZE = 32 * 1024,
	REPORTED_SLEEP = 0x1,
	REPORTED_PREEMPTION = 0x100,
};

struct state_evidence {
	unsigned idle_sleeps, idle_runs; /* The idle thread never sleeps. */
	bool has_inner_flags, has_reported_preemption;
};

/* "4.15.0-20-generic". 0 if it is NULL or no version. */
static long parse_version(const char *text)
{
	long version = 0;

	for (int part = 0; text && part < 3; part++) {
		char *rest;

		version = version * 1000 + (long)min(strtoul(text, &rest, 10), 999UL);
		text = *rest == '.' ? rest + 1 : "";
	}
	return version;
}

static long lttng_version(const struct source *source)
{
	static const char name[] = "lttng-modules ";

	return source->tracer && !strncmp(source->tracer, name, strlen(name))
		       ? parse_version(source->tracer + strlen(name))
		       : 0;
}

static void count_state(const struct binding *binding, const struct event *event,
			struct state_evidence *evidence)
{
	int64_t state = operand_or(binding, event, OPERAND_STATE, 0);

	if (!operand_or(binding, event, OPERAND_TID, NO_ID)) {
		evidence->idle_sleeps += state == REPORTED_SLEEP;
		evidence->idle_runs += !state;
	}
	evidence->has_reported_preemption |= state == REPORTED_PREEMPTION;
	/* A higher bit, or a killable sleep. */
	evidence->has_inner_flags |= state > REPORTED_PREEMPTION || state == 0x82;
}

static struct state_evidence sample_switches(const struct vocabulary *vocabulary,
					     const struct source *source)
{
	AUTO_FREE bool *wanted = xcalloc(source->classes.count, sizeof(*wanted));
	const uint32_t streams = min(source->stream_count, (uint32_t)SAMPLED_STREAMS);
	struct batch *batch = batch_create(BATCH_SIZE);
	struct state_evidence evidence = { 0 };

	vector_for_each(class, &source->classes)
		wanted[(*class)->index] = vocabulary->bindings[(*class)->slot].kind == KIND_SWITCH;
	for (uint32_t i = 0; i < streams; i++) {
		struct cursor_request request = { i * source->stream_count / streams, TIME_MIN,
						  wanted };
		struct cursor *cursor = source->open_cursor(source, &request);
		bool more = true;

		for (uint32_t left = SAMPLED_BATCHES / streams; more && left; left--) {
			batch_reset(batch);
			more = cursor->read(cursor, batch);
			for (const struct event *event = batch->events;
			     event < batch->events + batch->count; event++)
				if (wanted[event->class->index])
					count_state(event_binding(vocabulary, event), event,
						    &evidence);
		}
		cursor->close(cursor);
	}
	batch_destroy(batch);
	return evidence;
}

static bool lttng_has_inner_flags(long version, struct state_evidence evidence)
{
	if (evidence.has_inner_flags || evidence.has_reported_preemption)
		return evidence.has_inner_flags;
	return version < VERSION(2, 9, 15) ||
	       (version >= VERSION(2, 10, 0) && version < VERSION(2, 10, 12));
}

/* Returns a binding that has only the members about states. The flag for "preempted" is higher. */
static struct binding find_encoding(const struct vocabulary *vocabulary,
				    const struct source *source)
{
	const long kernel = parse_version(source->kernel_release), lttng = lttng_version(source);
	struct state_evidence evidence = { 0 };

	if (kernel >= VERSION(1, 0, 0) && kernel < VERSION(4, 14, 0))
		return (struct binding){ .sleep_bits = kernel >= VERSION(3, 9, 0) ? 0x2ff : 0xff,
					 .dead_bits = 0x70 };
	if (!source->live && (lttng ? lttng <= VERSION(2, 11, 0) : kernel < VERSION(4, 20, 0)))
		evidence = sample_switches(vocabulary, source);
	if (!kernel && evidence.has_inner_flags)
		return (struct binding){ .sleep_bits = 0xff, .dead_bits = 0x70 };
	if (kernel && lttng && lttng_has_inner_flags(lttng, evidence))
		return (struct binding){ .sleep_bits = 0xff, .dead_bits = 0xb0 };
	return (struct binding){ .shifts_states = evidence.idle_sleeps > evidence.idle_runs,
				 .sleep_bits = 0xff,
				 .dead_bits = 0x30 };
}

static void apply_recorded_names(struct binding *binding)
{
	static const char *const dead[] = {
		"x", "X", "Z", "TASK_DEAD", "EXIT_DEAD", "EXIT_ZOMBIE"
	};
	const struct field *state = binding->operands[OPERAND_STATE];
	const struct labels *labels = state ? state->labels : NULL;

	for (uint32_t i = 0; labels && i < labels->count; i++) {
		const struct label *label = &labels->items[i];

		if (__builtin_popcountll(label->low) != 1)
			continue;
		if (!strcmp(label->name, "P") || !strcmp(label->name, "TASK_PARKED")) {
			binding->sleep_bits |= label->low;
			binding->dead_bits &= ~label->low;
		}
		/* LTTng names the kernel's inner flags, yet records 0x80 for an idle sleep. */
		for (size_t j = 0; j < ARRAY_SIZE(dead) && label->low != 0x80; j++)
			if (!strcmp(label->name, dead[j]))
				binding->dead_bits |= label->low;
	}
}

void find_task_states(struct vocabulary *vocabulary, const struct source *source, size_t first_slot)
{
	struct binding encoding = { 0 };

	vector_for_each(class, &source->classes) {
		struct binding *binding = &vocabulary->bindings[(*class)->slot];

		if ((*class)->slot < first_slot || binding->kind != KIND_SWITCH)
			continue;
		if (!encoding.sleep_bits)
			encoding = find_encoding(vocabulary, source);
		binding->shifts_states = encoding.shifts_states;
		binding->sleep_bits = encoding.sleep_bits;
		binding->dead_bits = encoding.dead_bits;
		if (!binding->shifts_states)
			apply_recorded_names(binding);
	}
}
