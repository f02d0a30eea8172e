#include "export/ctf/classes.h"

/* An added field gets the prefix "weft_" if a recorded field has its name. */
static const char *claim_added_name(struct name_set *names, const char *name, bool is_recorded)
{
	AUTO_FREE char *prefixed = xasprintf("weft_%s", name);

	return name_set_claim(names, is_recorded ? prefixed : name);
}

static void lay_out_packet_context(struct output_stream_class *class, struct arena *arena,
				   bool names_source)
{
	static const char *const framing[] = {
		"timestamp_begin", "timestamp_end",  "content_size",
		"packet_size",	   "packet_seq_num", "events_discarded",
	};
	const struct field *context = class->recorded ? class->recorded->packet_context : NULL;
	struct name_set names = { arena, .self_contained = true };

	for (size_t i = 0; i < ARRAY_SIZE(framing); i++)
		name_set_claim(&names, framing[i]);
	if (names_source)
		class->source = claim_added_name(&names, "source", field_member(context, "source"));
	if (names_source && class->input->machine && class->input->machine->name)
		class->machine =
			claim_added_name(&names, "machine", field_member(context, "machine"));
	if (class->has_cpu && !field_member(context, "cpu_id"))
		class->cpu = name_set_claim(&names, "cpu_id");
	class->context = layout_structure(&names, context);
	plan_add(&class->plan, class->context);
	name_set_free(&names);
}

struct output_stream_class *classes_stream_class(struct output_trace *trace, struct arena *arena,
						 const struct trace *input,
						 const struct stream_class *recorded, bool has_cpu)
{
	vector_for_each(known, &trace->stream_classes)
		if ((*known)->input == input && (*known)->recorded == recorded &&
		    (*known)->has_cpu == has_cpu)
			return *known;
	struct output_stream_class *class = arena_new(arena, struct output_stream_class, 1);

	*class = (struct output_stream_class){ trace->stream_classes.count, input, recorded,
					       has_cpu };
	lay_out_packet_context(class, arena, !trace->as_lttng);
	vector_push(&trace->stream_classes, class);
	return class;
}

static void add_scope(struct output_class *class, enum scope scope, struct name_set *names)
{
	class->scopes[scope] = layout_structure(names, class->recorded->scopes[scope]);
	plan_add(&class->plan, class->scopes[scope]);
}

/*
 * The extras and both recorded contexts go in the CTF event's own context, because in other formats
 * even the common context may differ between classes. But babeltrace2 2.0 aborts on a sequence or a
 * variant there, so a context that has one goes at the end of the payload.
 */
static void lay_out_scopes(struct output_class *class, struct arena *arena, bool as_lttng)
{
	const struct field *const *scopes = class->recorded->scopes;
	struct name_set context = { arena, .self_contained = class->shape & SHAPE_SELF_CONTAINED };
	struct name_set payload = context;

	for (enum extra extra = 0; extra < EXTRA_COUNT; extra++) {
		const char *name = as_lttng && extra == EXTRA_COMM ? "procname" : extra_keys[extra];

		if (class->shape & 1 << extra)
			class->extras[extra] =
				claim_added_name(&context, name,
						 field_member(scopes[SCOPE_COMMON], name) ||
							 field_member(scopes[SCOPE_CONTEXT], name));
	}
	for (enum scope scope = 0; scope < SCOPE_PAYLOAD; scope++) {
		class->in_payload[scope] = layout_has_dependencies(scopes[scope]);
		if (!class->in_payload[scope])
			add_scope(class, scope, &context);
	}
	add_scope(class, SCOPE_PAYLOAD, &payload);
	for (enum scope scope = 0; scope < SCOPE_PAYLOAD; scope++)
		if (class->in_payload[scope])
			add_scope(class, scope, &payload);
	name_set_free(&context);
	name_set_free(&payload);
}

struct output_class *classes_add(struct output_trace *trace, struct arena *arena,
				 const struct trace *input, const struct event_class *recorded,
				 uint32_t shape)
{
	struct output_class *class = arena_new(arena, struct output_class, 1);

	class->id = trace->classes.count;
	class->shape = shape;
	class->recorded = recorded;
	class->stream_class = classes_stream_class(trace, arena, input, recorded->stream_class,
						   shape & SHAPE_CPU);
	lay_out_scopes(class, arena, trace->as_lttng);
	vector_push(&trace->classes, class);
	return class;
}

void classes_free(struct output_trace *trace)
{
	vector_for_each(class, &trace->classes)
		plan_free(&(*class)->plan);
	vector_for_each(class, &trace->stream_classes)
		plan_free(&(*class)->plan);
	vector_free(&trace->classes);
	vector_free(&trace->stream_classes);
}
