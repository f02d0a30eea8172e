#include "formats/ctf/bind.h"

typedef VECTOR(struct ctf_type *) target_list;

struct error *ctf_charge(int64_t *budget, uint64_t fields)
{
	*budget -= (int64_t)fields;
	if (*budget >= 0)
		return NULL;
	return error_new("the types expand to more than the limit of %d fields", CTF_MAX_FIELDS);
}

static const struct bind_frame *open_frame(const struct ctf_binder *binder,
					   const struct ctf_type *type)
{
	for (unsigned i = 0; i < binder->depth; i++)
		if (binder->frames[i].type == type)
			return &binder->frames[i];
	return NULL;
}

/* Follows the path @names from @type, and adds the earlier integer fields that it reaches. */
static bool find_targets(struct ctf_binder *binder, struct ctf_type *type, const char **names,
			 uint32_t count, target_list *targets)
{
	const struct bind_frame *frame = open_frame(binder, type);
	bool by_name = type->kind == CTF_STRUCT ||
		       (type->kind == CTF_VARIANT && binder->metadata->version == 1 && count);

	if (ctf_is_integer(type) && !count) {
		vector_push(targets, type);
		return true;
	}
	binder->budget -= type->member_count / NAMES_PER_FIELD;
	if (by_name) {
		uint32_t known = frame ? frame->current + (count > 1) : type->member_count;
		const struct ctf_member *member =
			count && *names ? ctf_find_member(type, known, *names) : NULL;

		if (member && frame && type->kind == CTF_VARIANT &&
		    member != &type->members[frame->current])
			return false;
		return member && find_targets(binder, member->type, names + 1, count - 1, targets);
	}
	if (frame)
		return type->member_count &&
		       find_targets(binder, type->members[frame->current].type, names, count,
				    targets);
	/* Any member of a variant may be the chosen one, so search them all. */
	bool found = false;

	for (uint32_t i = 0; type->kind == CTF_VARIANT && i < type->member_count; i++)
		found |= --binder->budget > 0 &&
			 find_targets(binder, type->members[i].type, names, count, targets);
	return found;
}

/* Returns the structure in which the path starts, or NULL. */
static struct ctf_type *find_path_start(struct ctf_binder *binder, const struct ctf_path *path,
					target_list *targets)
{
	const char **names = path->names;
	uint32_t count = path->count;

	if (path->origin < CTF_SCOPE_COUNT) {
		struct ctf_type *root =
			path->origin <= binder->scope ? binder->scopes[path->origin] : NULL;

		return root && find_targets(binder, root, names, count, targets) ? root : NULL;
	}
	for (unsigned i = binder->depth; i--;) {
		struct ctf_type *parent = binder->frames[i].type;

		if (parent->kind != CTF_STRUCT)
			continue;
		if (count && !*names) {
			names++;
			count--;
		} else if (find_targets(binder, parent, names, count, targets)) {
			return parent;
		} else if (path->origin == CTF_RELATIVE) {
			return NULL;
		}
	}
	for (unsigned scope = binder->scope; path->origin == CTF_NEAREST && scope--;)
		if (binder->scopes[scope] &&
		    find_targets(binder, binder->scopes[scope], names, count, targets))
			return binder->scopes[scope];
	return NULL;
}

/* Even slots are shared by the whole trace. Each event class reuses the odd ones. */
static struct error *assign_slot(struct ctf_binder *binder, const target_list *targets,
				 bool is_shared, uint32_t *slot)
{
	if (targets->count == 1 && targets->items[0]->stores) {
		*slot = targets->items[0]->stores->slot;
		return NULL;
	}
	uint32_t *used = is_shared ? &binder->shared_slots : &binder->event_slots;

	if (*used == CTF_MAX_REFERENCES)
		return error_new("there are more lengths and tags than the limit of %d",
				 CTF_MAX_REFERENCES);
	*slot = 2 * (*used)++ + !is_shared;
	binder->slot_count = max(binder->slot_count, *slot + 1);
	vector_for_each(target, targets) {
		struct ctf_store *store = arena_new(&binder->metadata->types, struct ctf_store, 1);

		*store = (struct ctf_store){ *slot, (*target)->stores };
		(*target)->stores = store;
	}
	return NULL;
}

/* In TSDL a label chooses the member of its own name. */
static struct error *choose_by_label(struct ctf_binder *binder, struct ctf_type *variant,
				     const struct labels *labels)
{
	if (!labels)
		return error_new("the tag of a variant is not an enumeration");
	TRY(ctf_charge(&binder->budget,
		       labels->count * (1 + (uint64_t)variant->member_count / NAMES_PER_FIELD)));
	struct ctf_choice *choices =
		arena_new(&binder->metadata->types, struct ctf_choice, labels->count);

	for (const struct label *it = labels->items; it < labels->items + labels->count; it++) {
		const struct ctf_member *member =
			ctf_find_member(variant, variant->member_count, it->name);

		if (member)
			choices[variant->choice_count++] =
				(struct ctf_choice){ it->low, it->high, member - variant->members };
	}
	variant->choices = choices;
	return variant->choice_count ? NULL : error_new("no label of a tag is in its variant");
}

static struct error *resolve_path(struct ctf_binder *binder, struct ctf_type *type)
{
	AUTO_FREE target_list targets = { 0 };
	const struct ctf_path *path = type->path;
	const struct ctf_type *start = find_path_start(binder, path, &targets);

	if (!start || !targets.count)
		return error_new("the %s \"%.80s\" is not an earlier integer field",
				 type->kind == CTF_VARIANT ? "tag" : "length",
				 path->names[path->count - 1] ?: "");
	const struct bind_frame *parent = &binder->frames[binder->depth - 1];
	bool is_shared = binder->scope < CTF_EVENT_CONTEXT;

	for (enum ctf_scope scope = 0; scope < CTF_EVENT_CONTEXT; scope++)
		is_shared |= start == binder->scopes[scope];
	binder->header_is_read |=
		binder->scope > CTF_EVENT_HEADER && start == binder->scopes[CTF_EVENT_HEADER];
	TRY(assign_slot(binder, &targets, is_shared, &type->slot));
	binder->budget -= parent->current / NAMES_PER_FIELD;
	for (uint32_t i = 0; parent->type->kind == CTF_STRUCT && i < parent->current; i++)
		if (parent->type->members[i].type == targets.items[0])
			type->depends_on = parent->type->members[i].name;
	if (type->kind != CTF_VARIANT)
		return NULL;
	type->is_signed = targets.items[0]->is_signed;
	return type->choices ? NULL : choose_by_label(binder, type, targets.items[0]->labels);
}

static uint32_t roles_by_name(const struct ctf_binder *binder, const struct ctf_type *type,
			      const char *name)
{
	static const struct {
		const char *name;
		enum ctf_scope scope;
		enum ctf_role role;
	} known[] = {
		{ "magic", CTF_PACKET_HEADER, CTF_MAGIC },
		{ "uuid", CTF_PACKET_HEADER, CTF_UUID },
		{ "stream_id", CTF_PACKET_HEADER, CTF_STREAM_CLASS_ID },
		{ "stream_instance_id", CTF_PACKET_HEADER, CTF_STREAM_ID },
		{ "packet_size", CTF_PACKET_CONTEXT, CTF_PACKET_SIZE },
		{ "content_size", CTF_PACKET_CONTEXT, CTF_CONTENT_SIZE },
		{ "timestamp_begin", CTF_PACKET_CONTEXT, CTF_TIMESTAMP },
		{ "timestamp_end", CTF_PACKET_CONTEXT, CTF_END_TIMESTAMP },
		{ "events_discarded", CTF_PACKET_CONTEXT, CTF_DISCARDED },
		{ "packet_seq_num", CTF_PACKET_CONTEXT, CTF_SEQUENCE },
		{ "id", CTF_EVENT_HEADER, CTF_EVENT_ID },
		{ "timestamp", CTF_EVENT_HEADER, CTF_TIMESTAMP },
	};
	bool in_event_header = binder->scope == CTF_EVENT_HEADER;

	for (size_t i = 0; i < ARRAY_SIZE(known) && (in_event_header || binder->depth == 1); i++)
		if (known[i].scope == binder->scope && !strcmp(known[i].name, name))
			return CTF_ROLE(known[i].role);
	return in_event_header && type->clock ? CTF_ROLE(CTF_TIMESTAMP) : 0;
}

static void assign_roles(struct ctf_binder *binder, struct ctf_type *type, const char *name)
{
	bool is_uuid = type->kind == CTF_ARRAY && type->length == CTF_UUID_SIZE &&
		       type->members->type->bits == 8 && type->alignment >= 8;

	if (binder->scope > CTF_EVENT_HEADER) {
		type->roles = 0;
		return;
	}
	if (binder->metadata->version == 1)
		type->roles = roles_by_name(binder, type, name);
	if (binder->scope == CTF_PACKET_CONTEXT && binder->depth == 1 && !strcmp(name, "cpu_id"))
		type->roles |= CTF_ROLE(CTF_CPU);
	if (ctf_is_integer(type))
		type->roles &= ~CTF_ROLE(CTF_UUID);
	else
		type->roles &= is_uuid ? CTF_ROLE(CTF_UUID) : 0;
	binder->roles |= type->roles;
	if (type->roles & CTF_TIME_ROLES)
		binder->clock = binder->clock ?: type->clock;
}

/* Replaces the declared type at @type_pointer with its bound copy. */
static struct error *bind_type(struct ctf_binder *binder, struct ctf_type **type_pointer,
			       const char *name)
{
	struct arena *arena = &binder->metadata->types;
	struct error *error = NULL;

	TRY(ctf_charge(&binder->budget, 1));
	struct ctf_type *type = *type_pointer = arena_copy(arena, *type_pointer, sizeof(*type));

	type->order = type->order ?: binder->metadata->order;
	assign_roles(binder, type, name ?: "");
	if (type->path)
		TRY(resolve_path(binder, type));
	else if (type->kind == CTF_VARIANT)
		return error_new("a variant has no tag");
	if (!type->member_count)
		return NULL;
	struct bind_frame *frame = &binder->frames[binder->depth++];

	type->members =
		arena_copy(arena, type->members, type->member_count * sizeof(*type->members));
	for (*frame = (struct bind_frame){ type, 0 }; frame->current < type->member_count && !error;
	     frame->current++) {
		struct ctf_member *member = &type->members[frame->current];

		error = bind_type(binder, &member->type, member->name);
	}
	binder->depth--;
	return error;
}

struct error *ctf_bind(struct ctf_binder *binder, enum ctf_scope scope,
		       const struct ctf_type *declared)
{
	binder->scope = scope;
	binder->scopes[scope] = (struct ctf_type *)declared;
	if (scope == CTF_EVENT_CONTEXT)
		binder->event_slots = 0;
	return declared ? bind_type(binder, &binder->scopes[scope], NULL) : NULL;
}
