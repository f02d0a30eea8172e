/* The route that puts the tracks in a tree. */
#include "view/request.h"

/* The ids of the tree's inner nodes, which are above any track's. */
#define PROCESS_IDS (1U << 29)
#define MACHINE_IDS (1U << 30)

enum track_section {
	SECTION_CPUS,
	SECTION_VCPUS,
	SECTION_PROCESSES,
	SECTION_THREADS, /* Whose process is not known. */
	SECTION_COUNT,
};

struct process_node {
	uint32_t id;
	const struct track *leader;
	int64_t run_ns;
};

struct leaf {
	const struct track *track;
	const struct machine *machine; /* The machine that it is shown under. */
	enum track_section section;
	int64_t order; /* Among CPUs or vCPUs. */
	const struct process_node *process;
};

struct tree {
	const struct index *index;
	VECTOR(struct leaf) leaves;
	struct map processes; /* By machine and pid. */
	struct arena arena;
};

static const struct process_node *add_to_process(struct tree *tree, const struct track *thread)
{
	uint64_t key = (uint64_t)thread->machine << 32 | (uint32_t)thread->thread.pid;
	struct process_node *process = map_get(&tree->processes, key);

	if (!process) {
		process = arena_new(&tree->arena, struct process_node, 1);
		*process = (struct process_node){ PROCESS_IDS + thread->id, thread };
		map_put(&tree->processes, key, process);
	}
	if (thread->thread.tid == thread->thread.pid)
		process->leader = thread;
	process->run_ns = add_saturating(process->run_ns, thread->run_ns);
	return process;
}

static struct leaf make_leaf(struct tree *tree, const struct track *track)
{
	const struct track *guest_cpu =
		track->thread.is_vcpu ? index_guest_cpu(tree->index, track) : NULL;
	const struct machine *machine = track_machine(tree->index, guest_cpu ?: track);

	if (track->cpu != NO_ID)
		return (struct leaf){ track, machine, SECTION_CPUS, 2LL * track->cpu };
	if (guest_cpu)
		return (struct leaf){ track, machine, SECTION_CPUS, 2LL * guest_cpu->cpu + 1 };
	if (track->thread.is_vcpu)
		return (struct leaf){ track, machine, SECTION_VCPUS,
				      track->thread.vm * (1LL << 31) + track->thread.vcpu };
	if (track->thread.pid == NO_ID)
		return (struct leaf){ track, machine, SECTION_THREADS };
	return (struct leaf){ track, machine, SECTION_PROCESSES, 0, add_to_process(tree, track) };
}

static int compare_processes(const struct process_node *a, const struct process_node *b)
{
	return three_way(b->run_ns, a->run_ns) ?: three_way(a->id, b->id);
}

static int by_tree_order(const void *left, const void *right)
{
	const struct leaf *a = left, *b = right;

	if (a->machine != b->machine)
		return three_way(a->machine->index, b->machine->index);
	if (a->section != b->section)
		return three_way(a->section, b->section);
	if (a->order != b->order)
		return three_way(a->order, b->order);
	if (a->process != b->process)
		return compare_processes(a->process, b->process);
	return three_way(b->track->run_ns, a->track->run_ns)
		       ?: three_way(a->track->id, b->track->id);
}

static void open_node(struct buffer *out, uint32_t id, uint32_t parent, const char *kind,
		      const char *name)
{
	json_open(out, NULL, '{');
	json_integer(out, "id", id);
	json_integer(out, "parent", parent);
	json_text(out, "kind", kind);
	json_text(out, "name", name);
}

static uint32_t machine_id(const struct machine *machine)
{
	return MACHINE_IDS + machine->index * (SECTION_COUNT + 1);
}

static const char *machine_name(const struct machine *machine)
{
	if (machine->name && *machine->name)
		return machine->name;
	return machine_hypervisor(machine) ?: "Machine";
}

static void add_machine(struct buffer *out, struct tree *tree, const struct machine *machine)
{
	open_node(out, machine_id(machine), 0, "machine", machine_name(machine));
	if (machine->host)
		json_text(out, "detail",
			  arena_printf(&tree->arena, "guest of %s", machine_name(machine->host)));
	else if (machine_hypervisor(machine))
		json_text(out, "detail", "hypervisor");
	json_close(out, '}');
}

static const char *name_of(const struct tree *tree, const struct track *track)
{
	return track->name ? index_name(tree->index, track->name) : "(unnamed)";
}

/*
 * A process's main thread may have no events, and then only the source's list of threads names it.
 */
static const char *name_process(const struct tree *tree, const struct process_node *process)
{
	const struct track *leader = process->leader;
	int64_t time = add_saturating(tree->index->origin, leader->first_seen);

	if (leader->thread.tid == leader->thread.pid)
		return name_of(tree, leader);
	vector_for_each(trace, &tree->index->timeline->traces) {
		const struct thread_record *record = source_thread(
			trace->source, leader->thread.pid, trace_from_timeline(trace, time));

		if (trace->machine->index == leader->machine && !trace->is_in_container && record &&
		    record->name)
			return record->name;
	}
	return name_of(tree, leader);
}

static uint32_t parent_of(const struct leaf *leaf)
{
	return leaf->process ? leaf->process->id : machine_id(leaf->machine) + leaf->section + 1;
}

static void add_parent(struct buffer *out, const struct tree *tree, const struct leaf *leaf)
{
	static const char *const names[SECTION_COUNT] = { "CPUs", "vCPUs", NULL, "Threads" };
	const struct process_node *process = leaf->process;

	open_node(out, parent_of(leaf), machine_id(leaf->machine), process ? "process" : "group",
		  process ? name_process(tree, process) : names[leaf->section]);
	if (process) {
		json_id(out, "pid", process->leader->thread.pid);
		json_integer(out, "run_ns", process->run_ns);
	}
	json_close(out, '}');
}

static const char *name_vcpu(struct tree *tree, const struct leaf *leaf)
{
	/* Here it stands under the guest's CPU of that number. */
	if (leaf->section == SECTION_CPUS)
		return arena_printf(&tree->arena, "vCPU %d", (int)(leaf->order / 2));
	AUTO_FREE char *label = thread_label(&leaf->track->thread);

	return arena_strdup(&tree->arena, label);
}

static void add_lanes(struct buffer *out, const struct track *track)
{
	json_open(out, "lanes", '[');
	for (unsigned lane = LANE_STATE + 1; lane < LANE_SPAN; lane++)
		if (track_has_lane(track, lane))
			json_text(out, NULL, lane_names[lane]);
	json_close(out, ']');
	if (track->lane_count > LANE_SPAN)
		json_integer(out, "depth",
			     track_span_rows(track, false) + track_span_rows(track, true));
}

static const char *kind_of(const struct track *track)
{
	if (track->cpu != NO_ID)
		return "cpu";
	return track->thread.is_vcpu ? "vcpu" : "thread";
}

static void add_leaf(struct buffer *out, struct tree *tree, const struct leaf *leaf)
{
	const struct track *track = leaf->track;

	open_node(out, track->id, parent_of(leaf), kind_of(track),
		  track->thread.is_vcpu ? name_vcpu(tree, leaf) : name_of(tree, track));
	if (track->thread.is_vcpu)
		json_text(out, "detail",
			  arena_printf(&tree->arena, "%s on %s", name_of(tree, track),
				       machine_name(track_machine(tree->index, track))));
	if (track->thread.tid != NO_ID)
		json_id(out, "tid", track->thread.tid);
	if (track->thread.pid != NO_ID)
		json_id(out, "pid", track->thread.pid);
	if (track->cpu != NO_ID)
		json_id(out, "cpu", track->cpu);
	add_lanes(out, track);
	json_integer(out, "run_ns", track->run_ns);
	json_close(out, '}');
}

struct error *answer_tracks(struct request *request)
{
	HOLD_LOCK(request->viewer);
	struct tree tree = { request->viewer->index };
	struct buffer *out = &request->answer;
	const struct leaf *last = NULL;
	bool shows_present = viewer_is_live(request->viewer) && !request->viewer->query->filter;

	vector_for_each(track, &tree.index->tracks)
		if ((*track)->lane_count || (shows_present && (*track)->live_thread))
			vector_push(&tree.leaves, make_leaf(&tree, *track));
	vector_sort(&tree.leaves, by_tree_order);
	json_integer(out, "version", tree.index->version);
	json_open(out, "tracks", '[');
	vector_for_each(leaf, &tree.leaves) {
		if (!last || last->machine != leaf->machine)
			add_machine(out, &tree, leaf->machine);
		if (!last || parent_of(last) != parent_of(leaf))
			add_parent(out, &tree, leaf);
		add_leaf(out, &tree, leaf);
		last = leaf;
	}
	json_close(out, ']');
	vector_free(&tree.leaves);
	map_free(&tree.processes);
	arena_free(&tree.arena);
	return NULL;
}
