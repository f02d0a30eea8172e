#include "export/ctf/plan.h"

static bool extend_copy(struct output_step *step, uint32_t offset, uint32_t size)
{
	if (step->node || step->offset + step->size != offset)
		return false;
	step->size += size;
	return true;
}

static void add_copy(struct output_plan *plan, uint32_t offset, uint32_t size)
{
	if (size && !(plan->steps.count && extend_copy(vector_last(&plan->steps), offset, size)))
		vector_push(&plan->steps, (struct output_step){ NULL, offset, size });
}

/* Whether the array is, byte for byte, what is to be written. */
static bool is_verbatim(const struct layout_node *array, const struct output_plan *element)
{
	const struct output_step *step = element->steps.items;

	return element->steps.count == 1 && !step->node && !step->offset &&
	       step->size == array->field->members->size;
}

static void add_steps(struct output_plan *plan, struct layout_node *node, uint32_t base);

static void add_members(struct output_plan *plan, const struct layout_node *structure,
			uint32_t base)
{
	for (struct layout_node *member = structure->children; member; member = member->next)
		add_steps(plan, member, base);
}

static struct output_step *add_step(struct output_plan *plan, struct layout_node *node,
				    uint32_t base, uint32_t inner_count)
{
	struct output_plan *inner = inner_count ? xcalloc(inner_count, sizeof(*inner)) : NULL;

	vector_push(&plan->steps, (struct output_step){ node, base, 0, inner, inner_count });
	return vector_last(&plan->steps);
}

static void add_array(struct output_plan *plan, struct layout_node *node, uint32_t base)
{
	const struct field *field = node->field;
	struct output_plan element = { 0 };

	add_steps(&element, node->children, 0);
	if (!is_verbatim(node, &element)) {
		*add_step(plan, node, base, 1)->inner = element;
		return;
	}
	plan_free(&element);
	if (node->kind == LAYOUT_ARRAY)
		add_copy(plan, base + field->offset,
			 field->size - field->size % field->members->size);
	else
		add_step(plan, node, base, 0);
}

static void add_variant(struct output_plan *plan, struct layout_node *node, uint32_t base)
{
	uint32_t count = node->field->member_count;
	struct output_plan *inner = add_step(plan, node, base, count)->inner;
	struct layout_node *option = node->children;

	for (uint32_t i = 0; i < count; i++, option = option->next)
		add_steps(&inner[i], option, 0);
}

/* @base is where the parent of the node's field starts, in the view that the plan is run on. */
static void add_steps(struct output_plan *plan, struct layout_node *node, uint32_t base)
{
	const struct field *field = node->field;

	switch (node->kind) {
	case LAYOUT_NUMBER:
	case LAYOUT_CHARS:
		add_copy(plan, base + field->offset, field->size);
		break;
	case LAYOUT_ARRAY:
	case LAYOUT_SEQUENCE:
		add_array(plan, node, base);
		break;
	case LAYOUT_STRUCT:
		if (field->place == PLACE_INLINE || field->place == PLACE_TAIL)
			add_members(plan, node, base + field->offset);
		else
			add_members(add_step(plan, node, base, 1)->inner, node, 0);
		break;
	case LAYOUT_VARIANT:
		add_variant(plan, node, base);
		break;
	default:
		add_step(plan, node, base, 0);
	}
}

void plan_add(struct output_plan *plan, struct layout_node *node)
{
	if (node)
		add_steps(plan, node, 0);
}

void plan_free(struct output_plan *plan)
{
	vector_for_each(step, &plan->steps) {
		for (uint32_t i = 0; i < step->inner_count; i++)
			plan_free(&step->inner[i]);
		free(step->inner);
	}
	vector_free(&plan->steps);
}

static struct view view_from(struct view view, uint32_t offset)
{
	if (unlikely(offset >= view.room))
		return (struct view){ view.data, 0, 0 };
	return (struct view){ view.data + offset, view.room - offset, view.room - offset };
}

/* Like the field accessors, it gives zeros for bytes past the end of a short event. */
static void put_padded(struct buffer *out, struct view view, uint32_t size)
{
	memset(buffer_reserve(out, size), 0, size);
	if (view.room)
		memcpy(out->data + out->size, view.data, min(view.room, size));
	out->size += size;
}

static void put_widened(struct buffer *out, const struct layout_node *node, struct view parent)
{
	uint32_t size = layout_number_size(node);

	store_word(buffer_reserve(out, size), size, field_integer(node->field, parent));
	out->size += size;
}

static void put_string(struct buffer *out, struct text text)
{
	char *at = buffer_reserve(out, text.length + 1);

	copy_short(at, (const uint8_t *)text.data, text.length);
	at[text.length] = '\0';
	out->size += text.length + 1;
}

static void reserve_dependency(struct buffer *out, struct layout_node *dependency)
{
	dependency->position = out->size;
	dependency->is_set = false;
	buffer_add(out, &(uint32_t){ 0 }, sizeof(uint32_t));
}

/* An array's elements share the length or tag before it. Returns false if they disagree. */
static bool set_dependency(struct layout_node *dependency, uint32_t value, struct buffer *out)
{
	if (dependency->is_set)
		return load32(out->data + dependency->position, false) == value;
	store32(out->data + dependency->position, value, false);
	dependency->is_set = true;
	return true;
}

static bool put_array(const struct output_step *step, struct view parent, struct buffer *out)
{
	const struct field *field = step->node->field;
	struct layout_node *dependency = step->node->dependency;
	struct view view = field_view(field, parent);
	uint32_t stride = field->members->size;
	uint32_t length = (dependency ? view.size : field->size) / stride;

	if (dependency && !(dependency->field ? field_integer(dependency->field, parent) == length
					      : set_dependency(dependency, length, out)))
		return false;
	if (!step->inner) {
		buffer_add(out, view.data, (size_t)length * stride);
		return true;
	}
	for (uint32_t i = 0; i < length; i++)
		if (!plan_run(step->inner, view_from(view, i * stride), out))
			return false;
	return true;
}

static bool tag_chooses(const struct layout_node *variant, struct view parent, uint32_t choice)
{
	const struct field *tag = variant->dependency->field;
	const struct label *label =
		labels_match(tag->labels, field_integer(tag, parent), tag->labels->items);

	return label && variant->choices[label - tag->labels->items] == choice;
}

static bool put_variant(const struct output_step *step, struct view parent, struct buffer *out)
{
	const struct layout_node *node = step->node;
	struct view view = field_view(node->field, parent);
	const struct field *chosen = variant_choice(node->field, view);
	uint32_t choice = chosen ? chosen - node->field->members : step->inner_count;

	if (!(node->choices ? tag_chooses(node, parent, choice)
			    : set_dependency(node->dependency, choice, out)))
		return false;
	return !chosen || plan_run(&step->inner[choice], view, out);
}

static __attribute__((noinline)) bool put_other(const struct output_step *step, struct view parent,
						struct buffer *out)
{
	struct layout_node *node = step->node;

	switch (node->kind) {
	case LAYOUT_WIDENED:
		put_widened(out, node, parent);
		return true;
	case LAYOUT_ARRAY:
	case LAYOUT_SEQUENCE:
		return put_array(step, parent, out);
	case LAYOUT_STRUCT:
		return plan_run(step->inner, field_view(node->field, parent), out);
	case LAYOUT_VARIANT:
		return put_variant(step, parent, out);
	default:
		reserve_dependency(out, node);
		return true;
	}
}

bool plan_run_step(const struct output_step *step, struct view parent, struct buffer *out)
{
	parent = view_from(parent, step->offset);
	if (unlikely(!step->node))
		put_padded(out, parent, step->size);
	else if (step->node->kind == LAYOUT_STRING)
		put_string(out, field_text(step->node->field, parent));
	else
		return put_other(step, parent, out);
	return true;
}
