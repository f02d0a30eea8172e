#include "index/index.h"

#include <unistd.h>

const char *const lane_names[] = { "state", "syscall", "exit", "interrupt", "stolen", "span" };

struct index *index_create(const struct timeline *timeline, int64_t origin,
			   struct block_file block_file)
{
	struct index *index = xcalloc(1, sizeof(*index));

	index->timeline = timeline;
	index->origin = origin;
	index->block_file = block_file;
	return index;
}

static void free_lanes(struct track *track)
{
	if (track->lanes != track->first_lanes)
		free(track->lanes);
}

void index_destroy(struct index *index)
{
	if (!index)
		return;
	vector_for_each(track, &index->tracks) {
		for (uint32_t i = 0; i < (*track)->lane_count; i++)
			interval_tree_free(&(*track)->lanes[i]);
		free_lanes(*track);
		free(*track);
	}
	vector_free(&index->tracks);
	map_free(&index->by_ids);
	string_table_free(&index->names);
	vector_free(&index->density.holes);
	buffer_free(&index->block_file.pending);
	close(index->block_file.descriptor);
	free(index);
}

uint32_t index_intern(struct index *index, const char *text)
{
	return text && *text ? string_table_add(&index->names, text) : 0;
}

struct track *index_add_track(struct index *index, const struct track *description)
{
	struct track *track = xmalloc(sizeof(*track));

	*track = *description;
	track->lanes = track->first_lanes;
	vector_push(&index->tracks, track);
	track->id = index->tracks.count;
	index_file(index, track);
	return track;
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
void index_file(struct index *index, struct track *track)
{
	uint64_t key = key_of((struct whom){ track_machine(index, track), track->tid, track->vm,
					     track->vcpu, track->cpu });
	struct track *newest = key ? map_get(&index->by_ids, key) : NULL;

	index->version++;
	if (key && (!newest || newest->id < track->id)) {
		track->namesake = newest;
		map_put(&index->by_ids, key, track);
	}
}

void track_add_lanes(struct track *track, unsigned count)
{
	if (count > ARRAY_SIZE(track->first_lanes)) {
		struct interval_tree *lanes = xcalloc(count, sizeof(*lanes));

		memcpy(lanes, track->lanes, track->lane_count * sizeof(*lanes));
		free_lanes(track);
		track->lanes = lanes;
	}
	track->lane_count = count;
}

unsigned track_span_rows(const struct track *track, bool of_functions)
{
	unsigned rows = 0;

	for (unsigned depth = 0; span_lane(depth, of_functions) < track->lane_count; depth++)
		if (track_has_lane(track, span_lane(depth, of_functions)))
			rows = depth + 1;
	return rows;
}

unsigned track_span_row(const struct track *track, unsigned lane)
{
	unsigned depth = (lane - LANE_SPAN) / 2;

	return lane == span_lane(depth, false) ? depth : track_span_rows(track, false) + depth;
}

struct track *index_find(const struct index *index, struct whom whom, int64_t time)
{
	struct track *track = map_get(&index->by_ids, key_of(whom));

	while (track && track->namesake && track->first_seen > since_origin(index->origin, time))
		track = track->namesake;
	if (track || (whom.tid == NO_ID && whom.vm == NO_ID))
		return track;
	return index_find(index, (struct whom){ whom.machine, NO_ID, NO_ID, NO_ID, whom.cpu },
			  time);
}

struct interval_search {
	struct interval_tree_reader reader;
	struct time_range wanted;
	bool is_found;
};

static void check_interval(struct interval_tree_reader *reader, const struct summary *summary)
{
	struct interval_search *search = container_of(reader, struct interval_search, reader);

	search->is_found |= summary->longest.begin == search->wanted.begin &&
			    summary->longest.end == search->wanted.end;
}

struct track *index_find_interval(struct index *index, const struct machine *machine,
				  struct time_range range, size_t *budget)
{
	struct time_range wanted = { since_origin(index->origin, range.begin),
				     since_origin(index->origin, range.end) };
	struct interval_search search = { { { wanted.end, wanted.end }, 1, .take = check_interval },
					  wanted };

	vector_for_each(each, &index->tracks) {
		struct track *track = *each;

		if (!*budget || track_machine(index, track) != machine)
			continue;
		for (unsigned lane = LANE_STATE + 1; *budget && lane < track->lane_count; lane++) {
			if (lane == LANE_STOLEN || !track_has_lane(track, lane))
				continue;
			--*budget;
			interval_tree_read(&track->lanes[lane], &index->block_file, &search.reader);
			if (search.is_found)
				return track;
		}
	}
	return NULL;
}

static int32_t cpu_in_guest(const struct machine *guest, const struct track *vcpu)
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

struct track *index_guest_cpu(const struct index *index, const struct track *vcpu)
{
	vector_for_each(guest, &index->timeline->machines) {
		struct whom cpu = { *guest, NO_ID, NO_ID, NO_ID, cpu_in_guest(*guest, vcpu) };

		if (cpu.cpu != NO_ID)
			return index_find(index, cpu, 0);
	}
	return NULL;
}
