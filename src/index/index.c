#include "index/index.h"

#include <unistd.h>

const char *const lane_names[] = { "state", "syscall", "exit", "interrupt", "stolen", "span" };

struct index *index_create(const struct timeline *timeline, int64_t origin, struct vault vault)
{
	struct index *index = xcalloc(1, sizeof(*index));

	index->timeline = timeline;
	index->origin = origin;
	index->vault = vault;
	return index;
}

static void free_lanes(struct strip *strip)
{
	if (strip->lanes != strip->first_lanes)
		free(strip->lanes);
}

void index_destroy(struct index *index)
{
	if (!index)
		return;
	vector_for_each(strip, &index->strips) {
		for (uint32_t i = 0; i < (*strip)->lane_count; i++)
			ribbon_free(&(*strip)->lanes[i]);
		free_lanes(*strip);
		free(*strip);
	}
	vector_free(&index->strips);
	map_free(&index->by_ids);
	string_table_free(&index->names);
	vector_free(&index->density.holes);
	buffer_free(&index->vault.pending);
	close(index->vault.descriptor);
	free(index);
}

uint32_t index_intern(struct index *index, const char *text)
{
	return text && *text ? string_table_add(&index->names, text) : 0;
}

struct strip *index_add_strip(struct index *index, const struct strip *description)
{
	struct strip *strip = xmalloc(sizeof(*strip));

	*strip = *description;
	strip->lanes = strip->first_lanes;
	vector_push(&index->strips, strip);
	strip->id = index->strips.count;
	index_file(index, strip);
	return strip;
}

/* 0 if @whom names nothing. */
static uint64_t key_of(struct whom whom)
{
	enum {
		BY_TID = 1,
		BY_VCPU,
		BY_CPU
	};

	if (!whom.machine)
		return 0;
	uint64_t machine = (uint64_t)whom.machine->index << 34;

	if (whom.machine->is_xen && whom.vm != NO_ID && whom.vcpu != NO_ID)
		return machine | (uint64_t)BY_VCPU << 32 | (uint32_t)whom.vm << 16 |
		       (uint16_t)whom.vcpu;
	if (whom.tid != NO_ID)
		return machine | (uint64_t)BY_TID << 32 | (uint32_t)whom.tid;
	return whom.cpu == NO_ID ? 0 : machine | (uint64_t)BY_CPU << 32 | (uint32_t)whom.cpu;
}

/* The newest comes first. */
void index_file(struct index *index, struct strip *strip)
{
	uint64_t key = key_of((struct whom){ strip_machine(index, strip), strip->tid, strip->vm,
					     strip->vcpu, strip->cpu });
	struct strip *newest = key ? map_get(&index->by_ids, key) : NULL;

	index->version++;
	if (key && (!newest || newest->id < strip->id)) {
		strip->namesake = newest;
		map_put(&index->by_ids, key, strip);
	}
}

void strip_add_lanes(struct strip *strip, unsigned count)
{
	if (count > ARRAY_SIZE(strip->first_lanes)) {
		struct ribbon *lanes = xcalloc(count, sizeof(*lanes));

		memcpy(lanes, strip->lanes, strip->lane_count * sizeof(*lanes));
		free_lanes(strip);
		strip->lanes = lanes;
	}
	strip->lane_count = count;
}

unsigned strip_span_rows(const struct strip *strip, bool of_functions)
{
	unsigned rows = 0;

	for (unsigned depth = 0; span_lane(depth, of_functions) < strip->lane_count; depth++)
		if (strip_has_lane(strip, span_lane(depth, of_functions)))
			rows = depth + 1;
	return rows;
}

unsigned strip_span_row(const struct strip *strip, unsigned lane)
{
	unsigned depth = (lane - LANE_SPAN) / 2;

	return lane == span_lane(depth, false) ? depth : strip_span_rows(strip, false) + depth;
}

struct strip *index_find(const struct index *index, struct whom whom, int64_t time)
{
	struct strip *strip = map_get(&index->by_ids, key_of(whom));

	while (strip && strip->namesake && strip->first_seen > since_origin(index->origin, time))
		strip = strip->namesake;
	if (strip || (whom.tid == NO_ID && whom.vm == NO_ID))
		return strip;
	return index_find(index, (struct whom){ whom.machine, NO_ID, NO_ID, NO_ID, whom.cpu },
			  time);
}

struct bar_search {
	struct ribbon_reader reader;
	struct time_range wanted;
	bool is_found;
};

static void check_bar(struct ribbon_reader *reader, const struct summary *summary)
{
	struct bar_search *search = container_of(reader, struct bar_search, reader);

	search->is_found |= summary->longest.begin == search->wanted.begin &&
			    summary->longest.end == search->wanted.end;
}

struct strip *index_find_bar(struct index *index, const struct machine *machine,
			     struct time_range range, size_t *budget)
{
	struct time_range wanted = { since_origin(index->origin, range.begin),
				     since_origin(index->origin, range.end) };
	struct bar_search search = { { { wanted.end, wanted.end }, 1, .take = check_bar }, wanted };

	vector_for_each(each, &index->strips) {
		struct strip *strip = *each;

		if (!*budget || strip_machine(index, strip) != machine)
			continue;
		for (unsigned lane = LANE_STATE + 1; *budget && lane < strip->lane_count; lane++) {
			if (lane == LANE_STOLEN || !strip_has_lane(strip, lane))
				continue;
			--*budget;
			ribbon_read(&strip->lanes[lane], &index->vault, &search.reader);
			if (search.is_found)
				return strip;
		}
	}
	return NULL;
}

static int32_t cpu_in_guest(const struct machine *guest, const struct strip *vcpu)
{
	if (!guest->host || guest->host->index != vcpu->machine)
		return NO_ID;
	if (guest->host->is_xen)
		return vcpu->vm == guest->hosting.vm ? vcpu->vcpu : NO_ID;
	for (uint32_t cpu = 0; vcpu->tid != NO_ID && cpu < guest->hosting.cpu_count; cpu++)
		if (guest->hosting.vcpu_tids[cpu] == vcpu->tid)
			return (int32_t)cpu;
	return NO_ID;
}

struct strip *index_guest_cpu(const struct index *index, const struct strip *vcpu)
{
	vector_for_each(guest, &index->timeline->machines) {
		struct whom cpu = { *guest, NO_ID, NO_ID, NO_ID, cpu_in_guest(*guest, vcpu) };

		if (cpu.cpu != NO_ID)
			return index_find(index, cpu, 0);
	}
	return NULL;
}
