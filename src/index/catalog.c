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

static void add_track(struct buffer *out, struct index *index, const struct track *track)
{
	add_varint(out, track->machine);
	add_id(out, track->cpu);
	add_id(out, track->thread.tid);
	add_id(out, track->thread.pid);
	add_id(out, track->thread.vm);
	add_id(out, track->thread.vcpu);
	add_varint(out, track->name);
	add_varint(out, index_intern(index, track->thread.vm_name));
	add_varint(out, track->thread.is_vcpu);
	add_varint(out, track->run_ns);
	add_varint(out, track->first_seen);
	add_varint(out, track->lane_count);
	for (uint32_t i = 0; i < track->lane_count; i++) {
		add_varint(out, track->lanes[i].top.offset);
		add_varint(out, track->lanes[i].top.size);
	}
}

static bool take_track(struct varints *in, struct index *index)
{
	struct track it = { 0 };

	it.machine = take_varint(in);
	it.cpu = take_id(in);
	it.thread.tid = take_id(in);
	it.thread.pid = take_id(in);
	it.thread.vm = take_id(in);
	it.thread.vcpu = take_id(in);
	it.name = take_varint(in);
	it.thread.vm_name = string_table_text(&index->names, take_varint(in));
	it.thread.is_vcpu = take_varint(in);
	it.run_ns = (int64_t)take_varint(in);
	it.first_seen = (int64_t)take_varint(in);
	size_t lanes = take_varint(in);

	if (it.machine >= index->timeline->machines.count || lanes > MAX_LANES)
		return false;
	const struct machine *machine = track_machine(index, &it);

	it.thread.id = make_thread_id(machine, it.thread.tid, it.thread.vm, it.thread.vcpu);
	it.thread.vm_prefix = machine_has_tids(machine) ? NULL : machine_vm_prefix(machine);
	it.thread.comm = string_table_text(&index->names, it.name);
	struct track *track = index_add_track(index, &it);

	for (size_t i = 0; i < lanes; i++) {
		struct file_block *top = &track_lane(index, track, i)->top;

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

static void add_losses_and_notes(struct buffer *out, const struct query *query)
{
	add_sized(out, query->losses, query->timeline->traces.count * sizeof(*query->losses));
	add_varint(out, query->timeline->notes.count);
	vector_for_each(note, &query->timeline->notes) {
		add_varint(out, note->level);
		add_sized(out, note->message, strlen(note->message));
	}
}

static bool take_losses_and_notes(struct varints *in, struct query *query)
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
	struct block_file *block_file = &index->block_file;
	AUTO_BUFFER out = { 0 };

	add_varint(&out, index->reached);
	add_varint(&out, index->events);
	add_varint(&out, index->lost);
	add_varint(&out, index->names.texts.count);
	vector_for_each(name, &index->names.texts)
		add_sized(&out, *name, strlen(*name));
	add_varint(&out, index->tracks.count);
	vector_for_each(track, &index->tracks)
		add_track(&out, index, *track);
	add_density(&out, &index->density);
	add_losses_and_notes(&out, query);
	struct file_block block = block_file_add(block_file, out.data, out.size, false);
	struct trailer trailer = { SIGNATURE, key, block.offset, block.size };

	block_file_add(block_file, &trailer, sizeof(trailer), false);
	block_file_flush(block_file);
	return !block_file->has_refused && !block_file->write_errno;
}

static bool read_catalog(struct block_file *block_file, uint64_t key, struct buffer *out)
{
	struct trailer trailer;

	if (!block_file_read(block_file,
			     (struct file_block){ block_file_size(block_file) - TRAILER_ROOM,
						  sizeof(trailer) },
			     out))
		return false;
	memcpy(&trailer, out->data, sizeof(trailer));
	return !memcmp(trailer.signature, SIGNATURE, sizeof(SIGNATURE)) && trailer.key == key &&
	       block_file_read(block_file, (struct file_block){ trailer.offset, trailer.size },
			       out);
}

bool catalog_load(struct index *index, struct query *query, uint64_t key)
{
	AUTO_BUFFER catalog = { 0 };

	if (!read_catalog(&index->block_file, key, &catalog))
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
		if (!take_track(&in, index))
			return false;
	take_density(&in, &index->density);
	return take_losses_and_notes(&in, query);
}
