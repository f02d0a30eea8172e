#include "align/machines.h"

#include "align/methods.h"

/* Setting the date moves the apparent time of the boot, but a reboot moves it further. */
#define BOOT_TIME_TOLERANCE (2 * NS_PER_SECOND)

static const char *host_name(const struct node *node)
{
	const char *name = node->source->machine;

	/* The kernel's name for a machine that was never given one. */
	return name && *name && strcmp(name, "(none)") != 0 ? name : NULL;
}

const char *node_machine_name(const struct node *node)
{
	return node->given_name ?: host_name(node);
}

static bool are_different(const char *a, const char *b)
{
	return a && b && strcmp(a, b) != 0;
}

bool have_same_name(const struct node *a, const struct node *b)
{
	return are_equal(node_machine_name(a), node_machine_name(b));
}

bool have_same_boot_id(const struct node *a, const struct node *b)
{
	return are_equal(a->source->boot_id, b->source->boot_id);
}

bool is_userspace_only(const struct node *node)
{
	bool has_events = false;

	vector_for_each(class, &node->source->classes) {
		if ((*class)->role != ROLE_EVENT)
			continue;
		if (!(*class)->stream_class || !are_equal((*class)->stream_class->domain, "ust"))
			return false;
		has_events = true;
	}
	return has_events;
}

static bool are_of_different_boots(const struct node *a, const struct node *b)
{
	const struct source_clock *one = &a->source->clock, *other = &b->source->clock;

	if (a->source->boot_id && b->source->boot_id)
		return !have_same_boot_id(a, b);
	if (!one->has_date || !other->has_date || one->kind != other->kind ||
	    one->kind == CLOCK_KIND_UNKNOWN)
		return false;
	__int128 apart =
		(__int128)one->origin + one->date_offset - other->origin - other->date_offset;

	return apart > BOOT_TIME_TOLERANCE || apart < -BOOT_TIME_TOLERANCE;
}

static bool are_apart(const struct node *a, const struct node *b)
{
	const struct stored_placement *one = a->source->stored, *other = b->source->stored;

	if (one && other && are_equal(one->timeline_id, other->timeline_id))
		return one->machine != other->machine;
	if (is_xen(a) != is_xen(b) || (a->host && b->host) || a->host == b || b->host == a)
		return true;
	if (a->stranger == b || b->stranger == a)
		return true;
	if (have_same_boot_id(a, b))
		return are_different(a->given_name, b->given_name);
	return are_of_different_boots(a, b) ||
	       are_different(node_machine_name(a), node_machine_name(b));
}

bool may_share_machine(const struct graph *graph, const struct node *a, const struct node *b)
{
	if (share_machine(a, b))
		return !are_of_different_boots(a, b);
	vector_for_each(one, &graph->nodes) {
		/* A container's name is not its machine's. */
		if (!share_machine(one, a) || (one != a && is_userspace_only(one)))
			continue;
		vector_for_each(other, &graph->nodes)
			if (share_machine(other, b) && (other == b || !is_userspace_only(other)) &&
			    are_apart(one, other))
				return false;
	}
	return true;
}

void machines_join(struct graph *graph, const struct node *a, const struct node *b)
{
	uint32_t kept = min(a->machine, b->machine), absorbed = max(a->machine, b->machine);

	vector_for_each(node, &graph->nodes)
		if (node->machine == absorbed)
			node->machine = kept;
}

void machines_join_if_plain(struct graph *graph, const struct edge *edge)
{
	const struct node *a = edge->from, *b = edge->to;

	if (!have_same_name(a, b) || !may_share_machine(graph, a, b))
		return;
	/* One machine cannot have two readings of one clock. */
	if (a->source->clock.kind == b->source->clock.kind) {
		struct curve shared = curve_of_shared_clock(a, b);
		int64_t time = edge->curve.knots.count ? edge->curve.knots.items[0].from : 0;
		__int128 apart =
			(__int128)curve_apply(&shared, time) - curve_apply(&edge->curve, time);

		curve_free(&shared);
		if (apart > BOOT_TIME_TOLERANCE || apart < -BOOT_TIME_TOLERANCE)
			return;
	}
	machines_join(graph, a, b);
}

const struct node *machine_as_guest(const struct graph *graph, const struct node *node)
{
	vector_for_each(other, &graph->nodes)
		if (other->host && share_machine(other, node))
			return other;
	return NULL;
}

static bool are_same_vm(const struct hosting *a, const struct hosting *b)
{
	for (uint32_t cpu = 0; cpu < min(a->cpu_count, b->cpu_count); cpu++)
		if (a->vcpu_tids[cpu] != NO_ID && a->vcpu_tids[cpu] == b->vcpu_tids[cpu])
			return true;
	return a->vm != NO_ID && a->vm == b->vm;
}

struct node *machines_set_host(struct graph *graph, struct node *guest, const struct node *host,
			       struct hosting hosting)
{
	struct node *twin = NULL;

	vector_for_each(other, &graph->nodes)
		if (!twin && other != guest && other->host && share_machine(other->host, host) &&
		    are_same_vm(&other->hosting, &hosting) &&
		    !are_different(other->given_name, guest->given_name))
			twin = other;
	guest->host = host;
	guest->hosting = hosting;
	if (twin)
		machines_join(graph, guest, twin);
	return twin;
}

struct error *machines_declare(struct graph *graph)
{
	vector_for_each(setting, &graph->options->machines) {
		struct node *named;
		const char *name;

		TRY(graph_parse_setting(graph, "--machine-of", *setting, &named, &name));
		vector_for_each(node, &graph->nodes)
			if (have_same_path(node, named))
				node->given_name = name;
	}
	for_each_unrelated_pair(a, b, graph)
		if ((a->given_name || b->given_name) && have_same_name(a, b))
			machines_join(graph, a, b);
	for_each_unrelated_pair(a, b, graph)
		if (have_same_boot_id(a, b) && may_share_machine(graph, a, b))
			machines_join(graph, a, b);
	return NULL;
}

static bool is_taken(const struct timeline *timeline, const char *name)
{
	vector_for_each(machine, &timeline->machines)
		if (are_equal((*machine)->name, name))
			return true;
	return false;
}

/* "guest" for "run/guest.dat". */
static const char *file_stem(struct arena *arena, const char *path)
{
	size_t end = strlen(path);

	while (end > 1 && path[end - 1] == '/')
		end--;
	const char *slash = memrchr(path, '/', end - !!end);
	const char *name = slash ? slash + 1 : path;
	size_t length = path + end - name;

	return arena_strndup(arena, name, length ? min(length, 1 + strcspn(name + 1, ".")) : 0);
}

/* The best of the names that the machine's sources have, or NULL. */
static const char *recorded_name(const struct graph *graph, const struct node *first)
{
	const char *given = NULL, *by_host = NULL, *by_kernel = NULL, *any = NULL;

	vector_for_each(node, &graph->nodes) {
		if (!share_machine(node, first))
			continue;
		given = given ?: node->given_name;
		by_host = by_host ?: node->guest_name;
		any = any ?: host_name(node);
		if (!by_kernel && !is_userspace_only(node))
			by_kernel = host_name(node);
	}
	return given ?: by_host ?: by_kernel ?: any;
}

static const char *choose_name(struct graph *graph, const struct node *first)
{
	struct timeline *timeline = graph->timeline;
	const struct node *guest = machine_as_guest(graph, first);
	const char *name = recorded_name(graph, first);

	if (!name && timeline->machines.count == 1)
		return NULL;
	if (!name && is_xen(first))
		name = "xen";
	else if (!name && guest && is_xen(guest->host))
		name = "dom0";
	else if (!name || (guest && is_taken(timeline, name)))
		name = file_stem(&timeline->arena, first->source->path);
	const char *unique = arena_strdup(&timeline->arena, name);

	for (unsigned number = 2; is_taken(timeline, unique); number++)
		unique = arena_printf(&timeline->arena, "%s-%u", name, number);
	return unique;
}

/* Several sources of one guest may each have seen only some of its CPUs. */
static void add_hosting(struct arena *arena, struct hosting *all, const struct hosting *more)
{
	uint32_t count = max(all->cpu_count, more->cpu_count);
	int32_t *tids = arena_new(arena, int32_t, count);

	for (uint32_t cpu = 0; cpu < count; cpu++) {
		tids[cpu] = cpu < all->cpu_count ? all->vcpu_tids[cpu] : NO_ID;
		if (tids[cpu] == NO_ID && cpu < more->cpu_count)
			tids[cpu] = more->vcpu_tids[cpu];
	}
	*all = (struct hosting){ all->vm != NO_ID ? all->vm : more->vm, count, tids };
}

static bool is_in_container(const struct graph *graph, const struct node *node)
{
	vector_for_each(other, &graph->nodes)
		if (share_machine(node, other) &&
		    are_different(host_name(node), host_name(other)) && is_userspace_only(node) &&
		    !is_userspace_only(other))
			return true;
	return false;
}

void machines_create(struct graph *graph)
{
	struct timeline *timeline = graph->timeline;

	/* A machine's number is that of its first node. */
	vector_for_each(node, &graph->nodes)
		node->track->machine = node->machine == node->track->index
					       ? timeline_add_machine(timeline, NULL)
					       : timeline->tracks.items[node->machine].machine;
	vector_for_each(node, &graph->nodes) {
		struct machine *machine = node->track->machine;

		machine->is_xen |= is_xen(node);
		node->track->is_in_container = is_in_container(graph, node);
		if (node->host && !share_machine(node, node->host)) {
			machine->host = node->host->track->machine;
			add_hosting(&timeline->arena, &machine->hosting, &node->hosting);
		}
	}
	/* Hosts have the first choice of names. */
	for (int is_guest = 0; is_guest < 2; is_guest++)
		vector_for_each(node, &graph->nodes)
			if (node->machine == node->track->index &&
			    !!node->track->machine->host == is_guest)
				node->track->machine->name = choose_name(graph, node);
}
