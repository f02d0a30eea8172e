#include "formats/ctf/plan.h"

#include "formats/ctf/bind.h"

/* What is known of the position in the packet, in bits: position % modulus == phase. */
struct known_alignment {
	uint32_t modulus, phase;
};

struct plan_builder {
	const struct ctf_planner *planner;
	VECTOR(struct ctf_step) steps;
	uint64_t size; /* Of the frame so far. */
	struct known_alignment position;
	uint32_t pending_alignment; /* For the next step. */
	size_t run; /* The index plus one of a copy step that can still grow; or 0. */
	struct field *last_span;
};

static struct error *add_field(struct plan_builder *builder, const struct ctf_type *type,
			       struct field *field);

static struct plan_builder builder_start(const struct ctf_planner *planner,
					 struct known_alignment position)
{
	return (struct plan_builder){ .planner = planner,
				      .position = position,
				      .pending_alignment = 1 };
}

static struct ctf_step *push_step(struct plan_builder *builder, enum ctf_step_kind kind)
{
	struct ctf_step *step = vector_add(&builder->steps);

	step->kind = kind;
	step->alignment = builder->pending_alignment;
	builder->pending_alignment = 1;
	return step;
}

/* Adds a step that consumes input, and reserves @frame_size bytes of the frame for it. */
static struct ctf_step *add_step(struct plan_builder *builder, enum ctf_step_kind kind,
				 uint32_t frame_size)
{
	struct ctf_step *step = push_step(builder, kind);

	step->offset = builder->size;
	builder->size += frame_size;
	builder->run = 0;
	return step;
}

/* Moves the builder's steps into @plan, and returns @error. */
static struct error *finish(struct plan_builder *builder, struct error *error,
			    struct ctf_plan *plan)
{
	if (builder->pending_alignment > 1)
		add_step(builder, STEP_ALIGN, 0);
	plan->steps = arena_copy(builder->planner->arena, builder->steps.items,
				 builder->steps.count * sizeof(*plan->steps));
	plan->count = builder->steps.count;
	plan->size = builder->size;
	vector_free(&builder->steps);
	return error;
}

static void advance(struct plan_builder *builder, uint64_t bits)
{
	builder->position.phase = (builder->position.phase + bits) % builder->position.modulus;
}

static bool is_on_byte(const struct plan_builder *builder)
{
	return builder->position.modulus >= 8 && builder->position.phase % 8 == 0;
}

/* Returns what is known of the alignment after a field of variable size. */
static struct known_alignment position_after(const struct plan_builder *builder,
					     const struct ctf_type *type)
{
	return (struct known_alignment){ is_on_byte(builder) && !type->has_odd_bits ? 8 : 1, 0 };
}

static struct ctf_step *current_run(struct plan_builder *builder)
{
	return builder->run ? &builder->steps.items[builder->run - 1] : NULL;
}

/* Where the next bit would be in the frame, if it were copied. */
static uint64_t next_bit(struct plan_builder *builder)
{
	const struct ctf_step *run = current_run(builder);

	return run ? 8 * (uint64_t)run->offset + run->bits : 8 * builder->size;
}

/* Adds @bits to the current run. If there is none, the position must be on a byte. */
static struct ctf_step *copy(struct plan_builder *builder, uint32_t bits)
{
	if (!builder->run) {
		add_step(builder, STEP_COPY, 0);
		builder->run = builder->steps.count;
	}
	struct ctf_step *run = current_run(builder);

	run->bits += bits;
	run->size = (run->bits + 7) / 8;
	builder->size = (uint64_t)run->offset + run->size;
	advance(builder, bits);
	return run;
}

static void align(struct plan_builder *builder, uint32_t alignment)
{
	uint32_t padding = -builder->position.phase & (alignment - 1);

	if (alignment > builder->position.modulus) {
		builder->pending_alignment = max(builder->pending_alignment, alignment);
		builder->position = (struct known_alignment){ alignment, 0 };
		builder->run = 0;
	} else if (builder->run) {
		copy(builder, padding);
	} else if (padding) {
		builder->pending_alignment = max(builder->pending_alignment, alignment);
		advance(builder, padding);
	}
}

/* Adds a number to the current run, if one word of the frame can hold all its bits. */
static bool copy_number(struct plan_builder *builder, const struct ctf_type *type,
			struct field *field)
{
	const struct ctf_step *run = current_run(builder);
	bool big_endian = type->order == CTF_BIG_ENDIAN;
	uint64_t first = next_bit(builder), end = (first + type->bits + 7) / 8;
	unsigned size = 1;

	while (size < end - first / 8)
		size *= 2;
	if (type->reversed || size > 8 || size > end || !(run || is_on_byte(builder)))
		return false;
	if (first % 8 && (type->kind == CTF_FLOAT || (run && run->big_endian != big_endian)))
		return false;
	/* The word extends backward, since the event may end right after the number. */
	field->offset = end - size;
	field->size = size;
	field->shift = big_endian ? 8 * end - first - type->bits : first - 8 * (end - size);
	field->swapped = big_endian != HOST_IS_BIG_ENDIAN;
	copy(builder, type->bits)->big_endian = big_endian;
	return true;
}

static void decode_number(struct plan_builder *builder, const struct ctf_type *type,
			  struct field *field)
{
	field->size = 1;
	while (8 * field->size < type->bits)
		field->size *= 2;
	struct ctf_step *step =
		add_step(builder, type->kind == CTF_VARINT ? STEP_VARINT : STEP_BITS, field->size);

	field->offset = step->offset;
	step->size = field->size;
	step->bits = type->bits;
	step->big_endian = type->order == CTF_BIG_ENDIAN;
	step->reversed = type->reversed;
	step->is_signed = type->is_signed;
	if (type->kind == CTF_VARINT)
		builder->position = (struct known_alignment){ 8, 0 };
	else
		advance(builder, type->bits);
}

static struct ctf_step *add_field_step(struct plan_builder *builder, enum ctf_step_kind kind,
				       const struct field *field)
{
	struct ctf_step *step = push_step(builder, kind);

	step->field = field;
	return step;
}

static void add_number(struct plan_builder *builder, const struct ctf_type *type,
		       struct field *field)
{
	if (type->kind == CTF_FLOAT || type->kind == CTF_BOOL)
		field->kind = type->kind == CTF_FLOAT ? FIELD_FLOAT : FIELD_BOOL;
	else
		field->kind = type->is_signed ? FIELD_SIGNED : FIELD_UNSIGNED;
	field->bits = type->bits;
	field->display = type->display;
	field->labels = type->labels;
	/* Hide clock and header fields, as babeltrace2 does. */
	field->quiet = (type->clock || type->roles & ~CTF_ROLE(CTF_CPU)) && !type->stores;
	if (type->kind == CTF_VARINT || !copy_number(builder, type, field))
		decode_number(builder, type, field);
	for (const struct ctf_store *store = type->stores; store; store = store->next)
		add_field_step(builder, STEP_STORE, field)->slot = store->slot;
	if (type->roles)
		add_field_step(builder, STEP_ROLES, field)->roles = type->roles;
}

static struct ctf_step *add_span(struct plan_builder *builder, enum ctf_step_kind kind,
				 uint32_t size, const struct ctf_type *type, struct field *field)
{
	struct ctf_step *step = add_step(builder, kind, sizeof(struct field_span));

	step->size = size;
	step->big_endian = type->order == CTF_BIG_ENDIAN;
	step->length_in_slot = type->path;
	step->slot = type->slot;
	step->length = type->length;
	field->place = PLACE_SPAN;
	field->offset = step->offset;
	field->size = sizeof(struct field_span);
	builder->position = position_after(builder, type);
	builder->last_span = field;
	return step;
}

/* Adds text, or an array whose elements of @stride bytes need no decoding. */
static void add_bytes(struct plan_builder *builder, const struct ctf_type *type, uint32_t stride,
		      struct field *field)
{
	if (type->path || !type->length || type->length > CTF_MAX_EVENT_SIZE / stride) {
		add_span(builder, STEP_BYTES, stride, type, field);
		return;
	}
	field->offset = next_bit(builder) / 8;
	field->size = type->length * stride;
	copy(builder, 8 * field->size);
}

static void add_text(struct plan_builder *builder, const struct ctf_type *type, struct field *field)
{
	field->kind = FIELD_TEXT;
	if (type->kind == CTF_STRING)
		add_span(builder, STEP_STRING, type->unit, type, field);
	else if (type->unit > 1)
		add_span(builder, STEP_WIDE_TEXT, type->unit, type, field);
	else
		add_bytes(builder, type, 1, field);
}

static struct field *add_members(struct plan_builder *builder, const struct ctf_type *type,
				 enum field_kind kind, struct field *field)
{
	struct field *members =
		arena_new(builder->planner->arena, struct field, type->member_count);

	field->kind = kind;
	field->members = members;
	field->member_count = type->member_count;
	for (uint32_t i = 0; i < type->member_count; i++)
		members[i].name = type->members[i].name;
	return members;
}

static bool is_plain(const struct ctf_plan *plan, const struct ctf_type *element)
{
	const struct ctf_step *step = plan->steps;

	return plan->count == 1 && step->kind == STEP_COPY && step->alignment == 1 &&
	       step->bits % max(element->alignment, 8u) == 0;
}

static struct error *add_array(struct plan_builder *builder, const struct ctf_type *type,
			       struct field *field)
{
	const struct ctf_type *element = type->members->type;
	struct field *member = add_members(builder, type, FIELD_ARRAY, field);
	struct ctf_plan *plan = arena_new(builder->planner->arena, struct ctf_plan, 1);
	uint32_t modulus = max(position_after(builder, type).modulus, element->alignment);
	struct plan_builder inner =
		builder_start(builder->planner, (struct known_alignment){ modulus, 0 });

	TRY(finish(&inner, add_field(&inner, element, member), plan));
	member->place = member->kind == FIELD_STRUCT ? PLACE_INLINE : member->place;
	member->size = max(plan->size, 1u);
	if (is_plain(plan, element)) {
		add_bytes(builder, type, member->size, field);
		if (type->roles)
			add_field_step(builder, STEP_ROLES, field)->roles = type->roles;
	} else {
		struct ctf_step *step = add_span(builder, STEP_ELEMENTS, member->size, type, field);

		step->plans = plan;
		step->bits = element->alignment;
	}
	return NULL;
}

/* A structure has no frame of its own: its members have offsets in their parent's frame. */
static struct error *add_struct(struct plan_builder *builder, const struct ctf_type *type,
				struct field *field)
{
	struct field *members = add_members(builder, type, FIELD_STRUCT, field);

	field->place = PLACE_TAIL;
	for (uint32_t i = 0; i < type->member_count; i++)
		TRY(add_field(builder, type->members[i].type, &members[i]));
	return NULL;
}

static struct error *add_variant(struct plan_builder *builder, const struct ctf_type *type,
				 struct field *field)
{
	struct arena *arena = builder->planner->arena;
	struct field *members = add_members(builder, type, FIELD_VARIANT, field);
	struct ctf_plan *plans = arena_new(arena, struct ctf_plan, type->member_count);

	TRY(ctf_charge(builder->planner->budget, type->choice_count));
	field->size = sizeof(uint32_t);
	for (uint32_t i = 0; i < type->member_count; i++) {
		struct plan_builder inner = builder_start(builder->planner, builder->position);

		inner.size = sizeof(uint32_t);
		TRY(finish(&inner, add_field(&inner, type->members[i].type, &members[i]),
			   &plans[i]));
		field->size = max(field->size, plans[i].size);
	}
	struct ctf_step *step = add_step(builder, STEP_CHOOSE, field->size);

	field->offset = step->offset;
	step->slot = type->slot;
	step->is_signed = type->is_signed;
	step->optional = type->optional;
	step->plans = plans;
	step->choices =
		arena_copy(arena, type->choices, type->choice_count * sizeof(*type->choices));
	step->choice_count = type->choice_count;
	builder->position = position_after(builder, type);
	return NULL;
}

static struct error *add_field(struct plan_builder *builder, const struct ctf_type *type,
			       struct field *field)
{
	TRY(ctf_charge(builder->planner->budget, 1));
	align(builder, type->alignment);
	field->depends_on = type->depends_on;
	if (type->kind == CTF_STRUCT)
		TRY(add_struct(builder, type, field));
	else if (type->kind == CTF_VARIANT)
		TRY(add_variant(builder, type, field));
	else if (type->kind == CTF_ARRAY)
		TRY(add_array(builder, type, field));
	else if (type->kind == CTF_STRING || type->kind == CTF_TEXT)
		add_text(builder, type, field);
	else
		add_number(builder, type, field);
	if (builder->size > CTF_MAX_EVENT_SIZE)
		return error_new("the fields are larger than the limit of %d MB",
				 CTF_MAX_EVENT_SIZE >> 20);
	return NULL;
}

static struct error *add_scope(struct plan_builder *builder, const struct ctf_type *type,
			       struct field **field)
{
	*field = type ? arena_new(builder->planner->arena, struct field, 1) : NULL;
	return type ? add_field(builder, type, *field) : NULL;
}

struct error *ctf_plan_scope(const struct ctf_planner *planner, const struct ctf_type *type,
			     struct ctf_plan *plan, struct field **field)
{
	struct plan_builder builder = builder_start(planner, (struct known_alignment){ 1, 0 });

	return finish(&builder, add_scope(&builder, type, field), plan);
}

/* Returns the shape of the steps that follow the first run of @body's plan. */
static enum ctf_shape shape_of_rest(struct ctf_body *body, const struct ctf_step *step,
				    const struct ctf_step *end)
{
	const struct ctf_step *last = end - 1;

	if (step == end)
		return SHAPE_FIXED;
	if (last->alignment > 1 && last != body->plan.steps)
		return SHAPE_DECODED;
	if (step == last && last->kind == STEP_STRING && last->size == 1)
		return SHAPE_STRING;
	if (step + 1 != last || step->kind != STEP_STORE || last->kind != STEP_BYTES ||
	    !last->length_in_slot || last->slot != step->slot)
		return SHAPE_DECODED;
	body->length = step->field;
	body->stride = last->size;
	return SHAPE_SEQUENCE;
}

static enum ctf_shape shape_of(struct ctf_body *body)
{
	const struct ctf_step *step = body->plan.steps, *end = step + body->plan.count;

	body->alignment = step < end ? step->alignment : 1;
	if (step < end &&
	    (step->kind == STEP_ALIGN || (step->kind == STEP_COPY && !(step->bits % 8))))
		body->fixed_size = step++->size;
	return shape_of_rest(body, step, end);
}

struct error *ctf_plan_body(const struct ctf_planner *planner, struct ctf_type *const *types,
			    struct ctf_body *body, const struct field **scopes)
{
	struct plan_builder builder = builder_start(planner, (struct known_alignment){ 1, 0 });
	struct error *error = NULL;

	for (enum scope scope = 0; scope < SCOPE_COUNT && !error; scope++) {
		struct field *field;

		error = add_scope(&builder, types[scope], &field);
		scopes[scope] = field;
	}
	TRY(finish(&builder, error, &body->plan));
	body->shape = shape_of(body);
	/* An event that is used in place has the data where the span would have been. */
	if (body->shape != SHAPE_DECODED && builder.last_span) {
		builder.last_span->place = PLACE_TAIL;
		builder.last_span->size = 0;
	}
	return NULL;
}
