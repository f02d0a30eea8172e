#include "index/catalog.h"

#include "index/varint.h"

struct trailer {
	char signature[16];
	uint64_t key, offset, size;
};

/* Change it with anything that the blocks hold. */
#define SIGNATURE "weft view 2"
#define TRAILER_ROOM (sizeof(struct trailer) + sizeof(uint64_t))

static void add_id(struct buffer *out, int32_t id)
{
	add_varint(out, (uint32_t)id + 1);
}

static int32_t take_id(struct varints *in)
{
	return (int32_t)(take_varint(in) - 1);
}

/* Each item takes a byte at least. */
static size_t take_count(struct varints *in)
{
	uint64_t count = take_varint(in);

	return min(count, (uint64_t)(in->end - in->at));
}

static char *take_text(struct varints *in)
{
	struct varints text = take_sized(in);

	return xasprintf("%.*s", (int)(text.end - text.at), text.at);
}

static void add_strip(struct buffer *out, const struct strip *strip)
{
	add_varint(out, strip->machine);
	add_id(out, strip->cpu);
	add_id(out, strip->tid);
	add_id(out, strip->pid);
	add_id(out, strip->vm);
	add_id(out, strip->vcpu);
	add_varint(out, strip->name);
	add_varint(out, strip->vm_name);
	add_varint(out, strip->is_vcpu);
	add_varint(out, strip->run_ns);
	add_varint(out, strip->first_seen);
	add_varint(out, strip->lane_count);
	for (uint32_t i = 0; i < strip->lane_count; i++) {
		add_varint(out, strip->lanes[i].top.offset);
		add_varint(out, strip->lanes[i].top.size);
	}
}

static bool take_strip(struct varints *in, struct index *index)
{
	struct strip it = { 0 };

	it.machine = take_varint(in);
	it.cpu = take_id(in);
	it.tid = take_id(in);
	it.pid = take_id(in);
	it.vm = take_id(in);
	it.vcpu = take_id(in);
	it.name = take_varint(in);
	it.vm_name = take_varint(in);
	it.is_vcpu = take_varint(in);
	it.run_ns = (int64_t)take_varint(in);
	it.first_seen = (int64_t)take_varint(in);
	size_t lanes = take_varint(in);

	if (it.machine >= index->timeline->machines.count || lanes > MAX_LANES)
		return false;
	struct strip *strip = index_add_strip(index, &it);

	for (size_t i = 0; i < lanes; i++) {
		struct block *top = &strip_lane(index, strip, i)->top;

		top->offset = take_varint(in);
		top->size = take_varint(in);
	}
	return true;
}

static void add_density(struct buffer *out, const struct density *density)
{
	add_varint(out, density->shift);
	for (size_t i = 0; i < DENSITY_BUCKETS; i++)
		add_varint(out, density->counts[i]);
	add_varint(out, density->holes.count);
	vector_for_each(hole, &density->holes) {
		add_varint(out, hole->begin);
		add_varint(out, hole->end);
		add_varint(out, hole->events);
		add_varint(out, hole->is_damage);
	}
}

static void take_density(struct varints *in, struct density *density)
{
	density->shift = take_varint(in);
	for (size_t i = 0; i < DENSITY_BUCKETS; i++)
		density->counts[i] = take_varint(in);
	for (size_t count = take_count(in); count--;) {
		struct hole *hole = vector_add(&density->holes);

		hole->begin = (int64_t)take_varint(in);
		hole->end = (int64_t)take_varint(in);
		hole->events = take_varint(in);
		hole->is_damage = take_varint(in);
	}
}

static void add_faults(struct buffer *out, const struct query *query)
{
	add_sized(out, query->losses, query->timeline->traces.count * sizeof(*query->losses));
	add_varint(out, query->timeline->notes.count);
	vector_for_each(note, &query->timeline->notes) {
		add_varint(out, note->level);
		add_sized(out, note->message, strlen(note->message));
	}
}

static bool take_faults(struct varints *in, struct query *query)
{
	struct varints losses = take_sized(in);
	size_t size = query->timeline->traces.count * sizeof(*query->losses);

	if ((size_t)(losses.end - losses.at) != size)
		return false;
	memcpy(query->losses, losses.at, size);
	for (size_t count = take_count(in); count--;) {
		enum note_level level = min(take_varint(in), (uint64_t)NOTE_DAMAGE);
		AUTO_FREE char *message = take_text(in);

		timeline_note(query->timeline, level, "%s", message);
	}
	return true;
}

bool catalog_save(struct index *index, const struct query *query, uint64_t key)
{
	struct vault *vault = &index->vault;
	AUTO_BUFFER out = { 0 };

	add_varint(&out, index->reached);
	add_varint(&out, index->events);
	add_varint(&out, index->lost);
	add_varint(&out, index->names.texts.count);
	vector_for_each(name, &index->names.texts)
		add_sized(&out, *name, strlen(*name));
	add_varint(&out, index->strips.count);
	vector_for_each(strip, &index->strips)
		add_strip(&out, *strip);
	add_density(&out, &index->density);
	add_faults(&out, query);
	struct block block = vault_add(vault, out.data, out.size, false);
	struct trailer trailer = { SIGNATURE, key, block.offset, block.size };

	vault_add(vault, &trailer, sizeof(trailer), false);
	vault_flush(vault);
	return !vault->has_refused && !vault->write_errno;
}

static bool read_catalog(struct vault *vault, uint64_t key, struct buffer *out)
{
	struct trailer trailer;

	if (!vault_read(vault, (struct block){ vault_size(vault) - TRAILER_ROOM, sizeof(trailer) },
			out))
		return false;
	memcpy(&trailer, out->data, sizeof(trailer));
	return !memcmp(trailer.signature, SIGNATURE, sizeof(SIGNATURE)) && trailer.key == key &&
	       vault_read(vault, (struct block){ trailer.offset, trailer.size }, out);
}

bool catalog_load(struct index *index, struct query *query, uint64_t key)
{
	AUTO_BUFFER catalog = { 0 };

	if (!read_catalog(&index->vault, key, &catalog))
		return false;
	struct varints in = varints_of(&catalog);

	index->reached = (int64_t)take_varint(&in);
	index->events = take_varint(&in);
	index->lost = take_varint(&in);
	for (size_t count = take_count(&in); count--;) {
		AUTO_FREE char *name = take_text(&in);

		index_intern(index, name);
	}
	for (size_t count = take_count(&in); count--;)
		if (!take_strip(&in, index))
			return false;
	take_density(&in, &index->density);
	return take_faults(&in, query);
}
