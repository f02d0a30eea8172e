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
	map_free(&index->thread_tracks);
	map_free(&index->cpu_tracks);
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

/* Thread ids and CPU numbers are unique only within a machine. */
/* @id is a thread's or a CPU's, and has under 40 bits. */
static uint64_t track_key(uint32_t machine, uint64_t id)
{
	return (uint64_t)machine << 40 | id;
}

struct track *index_add_track(struct index *index, const struct track *description)
{
	struct track *track = xmalloc(sizeof(*track));

	*track = *description;
	track->lanes = track->first_lanes;
	vector_push(&index->tracks, track);
	track->id = index->tracks.count;
	if (track->cpu != NO_ID)
		map_put(&index->cpu_tracks, track_key(track->machine, (uint32_t)track->cpu), track);
	index_update_track(index, track);
	return track;
}

void index_update_track(struct index *index, struct track *track)
{
	uint64_t key = track_key(track->machine, track->thread.id);
	struct track *newest = map_get(&index->thread_tracks, key);

	index->version++;
	if (track->thread.id && (!newest || newest->id < track->id)) {
		track->previous = newest;
		map_put(&index->thread_tracks, key, track);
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

struct track *index_find(const struct index *index, const struct machine *machine, thread_id id,
			 int32_t cpu, int64_t time)
{
	if (!machine)
		return NULL;
	struct track *track = map_get(&index->thread_tracks, track_key(machine->index, id));

	while (track && track->previous && track->first_seen > since_origin(index->origin, time))
		track = track->previous;
	return track ?: map_get(&index->cpu_tracks, track_key(machine->index, (uint32_t)cpu));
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

struct track *index_guest_cpu(const struct index *index, const struct track *vcpu)
{
	vector_for_each(guest, &index->timeline->machines) {
		if ((*guest)->host != track_machine(index, vcpu))
			continue;
		int32_t cpu = guest_cpu_number(*guest, &vcpu->thread);

		if (cpu != NO_ID)
			return index_find(index, *guest, 0, cpu, 0);
	}
	return NULL;
}
