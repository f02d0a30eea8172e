#include "export/lttng/classes.h"

#include "export/lttng/schemas.h"

enum {
	MAX_FIELDS = 12,
	SYSCALL_ARGUMENTS = 6,
};

enum conversion_rule {
	RULE_COPY,
	RULE_ARGUMENT,
	RULE_ARGUMENTS,
	RULE_PRIORITY,
	RULE_STATE,
	RULE_RWBS,
	RULE_TID,     /* The tid of the event's own thread. */
	RULE_PROCESS, /* The pid of the thread that the field names. */
	RULE_LENGTH,  /* The number of bytes that RULE_BYTES gives. */
	RULE_BYTES,
};

static const char *const rule_names[] = {
	[RULE_ARGUMENTS] = "arguments", [RULE_PRIORITY] = "priority", [RULE_STATE] = "state",
	[RULE_RWBS] = "rwbs",		[RULE_TID] = "tid",	      [RULE_PROCESS] = "process",
	[RULE_LENGTH] = "length",	[RULE_BYTES] = "bytes",
};

/* Where a field's value comes from. */
struct field_origin {
	enum conversion_rule rule;
	uint32_t argument;
	const struct field *field;
};

/* Parses a schema's FROM. Returns false if @recorded has no such field. */
static bool find_origin(const struct field *recorded, const char *from, struct field_origin *origin)
{
	*origin = (struct field_origin){ RULE_COPY };
	if (*from == '#') {
		origin->rule = RULE_ARGUMENT;
		origin->argument = from[1] - '0';
		from = "args";
	} else if (*from == '@') {
		const char *rule = from + 1, *end = strchrnul(rule, '.');

		origin->rule = RULE_ARGUMENTS;
		while (strncmp(rule_names[origin->rule], rule, end - rule) != 0)
			origin->rule++;
		if (!*end)
			return true;
		from = end + 1;
	}
	const struct field *field = origin->field = field_member(recorded, from);

	if (!field)
		return false;
	if (origin->rule == RULE_ARGUMENT || origin->rule == RULE_ARGUMENTS)
		return field->kind == FIELD_ARRAY && field_is_integer(field->members);
	if (origin->rule == RULE_RWBS)
		return field->kind == FIELD_TEXT;
	return field_is_integer(field) || (field->kind == FIELD_TEXT && origin->rule == RULE_COPY);
}

static struct field make_field(struct arena *arena, const char *type,
			       const struct field_origin *origin)
{
	/* ftrace's text has a function's name where the kernel had its address. */
	if (origin->rule == RULE_COPY &&
	    (origin->field ? origin->field->kind == FIELD_TEXT : !strcmp(type, "str")))
		return (struct field){ .kind = FIELD_TEXT,
				       .place = PLACE_SPAN,
				       .size = sizeof(struct field_span) };
	uint32_t size = strtoul(type + 1, NULL, 10) / 8 ?: 8;
	struct field number = { INTEGER_FIELD(NULL, *type == 's' ? FIELD_SIGNED : FIELD_UNSIGNED, 0,
					      size),
				.display = *type == 'x' ? DISPLAY_HEX : DISPLAY_DECIMAL };

	if (origin->rule != RULE_ARGUMENTS && origin->rule != RULE_BYTES)
		return number;
	struct field array = { .kind = FIELD_ARRAY,
			       .size = SYSCALL_ARGUMENTS * size,
			       .member_count = 1,
			       .members = arena_copy(arena, &number, sizeof(number)) };

	if (origin->rule == RULE_BYTES) {
		array.place = PLACE_SPAN;
		array.size = sizeof(struct field_span);
		array.depends_on = "_val_length";
	}
	return array;
}

static struct lttng_class *add_class(struct source *trace, const char *name)
{
	struct lttng_class *class = arena_new(&trace->arena, struct lttng_class, 1);

	class->class = source_add_class(trace, name, ROLE_EVENT, 0);
	return class;
}

/* @recorded is NULL for a synthetic event. Returns NULL if it lacks the schema's first field. */
static struct lttng_class *add_from_schema(struct source *trace, const char *name,
					   const char *schema, const struct field *recorded)
{
	struct arena *arena = &trace->arena;
	struct field fields[MAX_FIELDS], payload = { .kind = FIELD_STRUCT, .place = PLACE_TAIL };
	struct field_origin origins[MAX_FIELDS] = { 0 };
	uint32_t count = 0;
	AUTO_FREE char *words = xstrdup(schema);
	char *rest;

	for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
		const char *member = strsep(&word, ":"), *type = strsep(&word, "=");

		if (recorded && !find_origin(recorded, word ?: member, &origins[count])) {
			if (!count)
				return NULL;
			continue;
		}
		fields[count] = make_field(arena, type, &origins[count]);
		fields[count].name = arena_strdup(arena, member);
		fields[count].offset = payload.size;
		payload.size += fields[count++].size;
	}
	struct lttng_class *class = add_class(trace, name);

	payload.member_count = count;
	payload.members = arena_copy(arena, fields, count * sizeof(*fields));
	class->origins = arena_copy(arena, origins, count * sizeof(*origins));
	class->payload = class->class->scopes[SCOPE_PAYLOAD] =
		arena_copy(arena, &payload, sizeof(payload));
	return class;
}

const struct lttng_class *lttng_class_declare(struct source *trace, const char *name,
					      const char *fields)
{
	return add_from_schema(trace, name, fields, NULL);
}

static struct lttng_class *add_unchanged(struct source *trace, const char *name,
					 const struct event_class *recorded)
{
	struct lttng_class *class = add_class(trace, name);

	memcpy(class->class->scopes, recorded->scopes, sizeof(recorded->scopes));
	return class;
}

static char *syscall_event_name(const struct binding *binding, const char *call)
{
	const struct lttng_schema *schema = find_syscall_schema(call);

	return xasprintf("%ssyscall_%s_%s", binding->flags & BINDING_32_BIT ? "compat_" : "",
			 binding->kind == KIND_SYSCALL_ENTRY ? "entry" : "exit",
			 schema && schema->name ? schema->name : call);
}

static struct lttng_class *add_numbered_call(struct source *trace, const struct binding *binding,
					     const char *call, const char *fields)
{
	AUTO_FREE char *name = syscall_event_name(binding, call);

	return add_from_schema(trace, name, fields, binding->payload)
		       ?: add_from_schema(trace, name, "", binding->payload);
}

static const char *call_fields(const struct binding *binding, const char *call)
{
	const struct field *arguments = field_member(binding->payload, "args");
	const struct lttng_schema *schema = find_syscall_schema(call);

	if (binding->kind == KIND_SYSCALL_EXIT)
		return strcmp(call, "mmap") ? "ret:s64" : "ret:x64";
	if (schema && schema->fields && arguments && arguments->kind == FIELD_ARRAY &&
	    arguments->members->size == sizeof(uint64_t))
		return schema->fields;
	return "args:u64=@arguments.args";
}

/* sys_enter and sys_exit serve all system calls. LTTng has a class for each call. */
static struct lttng_class *add_numbered_calls(struct source *trace, const struct binding *binding)
{
	const struct labels *labels = binding->operands[OPERAND_NUMBER]->labels;
	struct map *calls = arena_new(&trace->arena, struct map, 1);
	struct lttng_class *unknown = add_numbered_call(trace, binding, "unknown",
							"id:s32 ret:s64 args:u64=@arguments.args");

	for (uint32_t i = 0; labels && i < labels->count; i++) {
		const struct label *call = &labels->items[i];

		map_put(calls, call->low,
			add_numbered_call(trace, binding, call->name,
					  call_fields(binding, call->name)));
	}
	unknown->calls = calls;
	return unknown;
}

/* The tracepoint of a single call begins with the call's number, which LTTng leaves out. */
static struct lttng_class *add_named_call(struct source *trace, const struct event_class *recorded,
					  const struct binding *binding)
{
	AUTO_FREE char *name = syscall_event_name(binding, binding->subject ?: "unknown");
	struct lttng_class *class = add_unchanged(trace, name, recorded);
	struct field payload = *binding->payload;

	if (payload.member_count && payload.members->name &&
	    (!strcmp(payload.members->name, "__syscall_nr") ||
	     !strcmp(payload.members->name, "nr"))) {
		payload.members++;
		payload.member_count--;
		class->class->scopes[SCOPE_PAYLOAD] =
			arena_copy(&trace->arena, &payload, sizeof(payload));
	}
	return class;
}

static bool is_from_lttng(const struct event_class *class)
{
	return class->stream_class && class->source->tracer &&
	       !strncmp(class->source->tracer, "lttng-", strlen("lttng-"));
}

const struct lttng_class *lttng_class_translate(struct source *trace,
						const struct event_class *recorded,
						const struct binding *binding)
{
	const char *colon = strchr(recorded->name, ':');
	const struct lttng_schema *schema = find_event_schema(colon ? colon + 1 : recorded->name);

	if (binding->flags & BINDING_USERSPACE)
		return add_unchanged(trace, recorded->name, recorded);
	if (binding->family == FAMILY_SYSCALLS)
		return binding->operands[OPERAND_NUMBER] && !is_from_lttng(recorded)
			       ? add_numbered_calls(trace, binding)
			       : add_named_call(trace, recorded, binding);
	if (binding->family == FAMILY_INTERRUPTS && binding->subject) {
		AUTO_FREE char *name =
			xasprintf("x86_irq_vectors_%s_%s", binding->subject,
				  binding->kind == KIND_IRQ_ENTRY ? "entry" : "exit");

		return add_unchanged(trace, name, recorded);
	}
	if (!schema)
		return add_unchanged(trace, recorded->name, recorded);
	const char *name = schema->name ?: schema->recorded;

	if (is_from_lttng(recorded))
		return add_unchanged(trace, name, recorded);
	return add_from_schema(trace, name, schema->fields, binding->payload)
		       ?: add_unchanged(trace, recorded->name, recorded);
}

void lttng_class_release(const struct lttng_class *class)
{
	if (class && class->calls)
		map_free((struct map *)class->calls);
}

static void begin_payload(const struct lttng_class *class, struct buffer *bytes)
{
	bytes->size = 0;
	buffer_reserve(bytes, class->payload->size);
	bytes->size = class->payload->size;
}

static void end_payload(const struct lttng_class *class, const struct buffer *bytes,
			struct event *event)
{
	event->class = class->class;
	event->data = (const uint8_t *)bytes->data;
	event->size = bytes->size;
}

static void put_number(struct buffer *bytes, const struct field *field, uint64_t value)
{
	store_word(bytes->data + field->offset, field->size, value);
}

static void put_span(struct buffer *bytes, const struct field *field, const void *data, size_t size)
{
	struct field_span span = { bytes->size, size };

	memcpy(bytes->data + field->offset, &span, sizeof(span));
	buffer_add(bytes, data, size);
}

void lttng_class_fill(const struct lttng_class *class, const struct lttng_value *values,
		      struct buffer *bytes, struct event *event)
{
	begin_payload(class, bytes);
	for (uint32_t i = 0; i < class->payload->member_count; i++) {
		const struct field *field = &class->payload->members[i];
		const char *text = values[i].text ?: "";

		if (field->kind == FIELD_TEXT)
			put_span(bytes, field, text, strlen(text));
		else
			put_number(bytes, field, values[i].number);
	}
	end_payload(class, bytes, event);
}

/* Trace Compass knows the flags of kernels before 4.14, and only some of those. */
static uint64_t translate_state(const struct binding *binding, uint64_t state)
{
	enum {
		REPORTED_IDLE = 0x80
	};

	state = task_state(state, binding->shifts_states);
	if (state & binding->dead_bits)
		return LTTNG_DEAD;
	if (!(state & binding->sleep_bits))
		return LTTNG_RUNNABLE;
	if (state == REPORTED_IDLE || (state & LTTNG_IDLE) == LTTNG_IDLE)
		return LTTNG_IDLE;
	return state & LTTNG_UNINTERRUPTIBLE ?: LTTNG_INTERRUPTIBLE;
}

/* "F" is a preflush before the operation, a flush as the operation, and FUA after it. */
static uint64_t translate_rwbs(struct text rwbs)
{
	static const char flags[] = "WDRABSME"; /* By bit. */
	enum {
		FLUSH = 1 << 8,
		FUA = 1 << 9,
		PREFLUSH = 1 << 10
	};
	size_t operation = rwbs.length > 1 && *rwbs.data == 'F' && strchr("WDRFN", rwbs.data[1]);
	uint64_t bits = operation ? PREFLUSH : 0;

	for (size_t i = operation; i < rwbs.length; i++) {
		const char *flag = strchr(flags, rwbs.data[i]);

		if (flag)
			bits |= 1U << (flag - flags);
		else if (rwbs.data[i] == 'F')
			bits |= i == operation ? FLUSH : FUA;
	}
	return bits;
}

static uint64_t argument(const struct field *array, struct view payload, uint32_t index)
{
	struct view view = field_view(array, payload);

	return index < array_length(array, view)
		       ? field_integer(array->members, array_element(array, view, index))
		       : 0;
}

struct lttng_conversion {
	const struct binding *binding;
	struct view payload;
	const struct event *event;
	struct model *model;
	const struct machine *machine;
};

static uint64_t convert_number(const struct lttng_conversion *from,
			       const struct field_origin *origin)
{
	if (origin->rule == RULE_TID)
		return from->event->tid;
	if (origin->rule == RULE_ARGUMENT)
		return argument(origin->field, from->payload, origin->argument);
	if (origin->rule == RULE_RWBS)
		return translate_rwbs(field_text(origin->field, from->payload));
	uint64_t value = field_integer(origin->field, from->payload);
	const struct thread *thread;

	switch (origin->rule) {
	case RULE_PRIORITY:
		return value - LTTNG_PRIORITY_BASE;
	case RULE_STATE:
		return translate_state(from->binding, value);
	case RULE_PROCESS:
		thread = model_find_thread(from->model, from->machine, (int32_t)value);
		return thread ? thread->pid : NO_ID;
	case RULE_LENGTH:
		/* An MMIO read that has not been answered has no value. */
		return operand_or(from->binding, from->event, OPERAND_DIRECTION, 1)
			       ? min(value, sizeof(value))
			       : 0;
	default:
		return value;
	}
}

static void convert_field(const struct lttng_conversion *from, const struct field_origin *origin,
			  const struct field *field, struct buffer *bytes)
{
	if (field->kind == FIELD_TEXT) {
		struct text text = field_text(origin->field, from->payload);

		put_span(bytes, field, text.data, text.length);
	} else if (origin->rule == RULE_ARGUMENTS) {
		for (uint32_t i = 0; i < SYSCALL_ARGUMENTS; i++)
			store64(bytes->data + field->offset + i * sizeof(uint64_t),
				argument(origin->field, from->payload, i), false);
	} else if (origin->rule == RULE_BYTES) {
		uint64_t value = htole64(convert_number(from, origin));

		put_span(bytes, field, &value,
			 origin[-1].rule == RULE_LENGTH ? convert_number(from, origin - 1) : 0);
	} else {
		put_number(bytes, field, convert_number(from, origin));
	}
}

void lttng_class_convert(const struct lttng_class *class, const struct binding *binding,
			 struct model *model, const struct machine *machine, struct buffer *bytes,
			 struct event *event)
{
	if (!class->payload) {
		event->class = class->class;
		return;
	}
	struct lttng_conversion from = { binding, binding_payload(binding, event), event, model,
					 machine };

	if (class->calls)
		class = map_get(class->calls, operand_or(binding, event, OPERAND_NUMBER, NO_ID))
				?: class;
	begin_payload(class, bytes);
	for (uint32_t i = 0; i < class->payload->member_count; i++)
		convert_field(&from, &class->origins[i], &class->payload->members[i], bytes);
	end_payload(class, bytes, event);
}
