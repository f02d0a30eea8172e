/* The tracks of machines, CPUs and threads, each described when it is first needed. */
#include "event/names.h"
#include "export/perfetto/export.h"

enum {
	MAX_SHELVES = 64
};

/* Processes are described again and again, so their tracks are numbered apart from the others. */
#define PROCESS_TRACK(machine, pid) ((uint64_t)((machine)->index + 1) << 40 | (uint32_t)(pid))

struct drawn_thread *drawn_thread(struct export *export, struct thread *thread)
{
	void **data = &thread->data[export->observer.index];

	if (unlikely(!*data)) {
		*data = xcalloc(1, sizeof(struct drawn_thread));
		claim_thread_id(export, thread);
	}
	return *data;
}

struct drawn_cpu *drawn_cpu(struct export *export, const struct machine *machine, int32_t number)
{
	struct map *cpus = &export->machines[machine->index].cpus;
	struct drawn_cpu *cpu = map_get(cpus, number);

	if (unlikely(!cpu)) {
		cpu = xcalloc(1, sizeof(*cpu));
		cpu->number = number;
		map_put(cpus, number, cpu);
	}
	return cpu;
}

static struct perfetto_place find_place(struct export *export, uint64_t *track,
					struct perfetto_place parent, const char *name)
{
	if (unlikely(!*track))
		*track = stream_add_track(&export->stream, parent, name).track;
	return (struct perfetto_place){ parent.machine, *track };
}

struct perfetto_place machine_place(struct export *export, const struct machine *machine)
{
	return find_place(export, &export->machines[machine->index].track,
			  (struct perfetto_place){ machine }, exported_machine_name(machine));
}

struct perfetto_place cpu_place(struct export *export, const struct machine *machine,
				int32_t number)
{
	struct perfetto_place parent = machine_place(export, machine);

	if (number < 0 || number >= MAX_CPUS)
		return find_place(export, &export->machines[machine->index].events_track, parent,
				  "events");
	struct drawn_cpu *cpu = drawn_cpu(export, machine, number);
	AUTO_FREE char *name = cpu->track ? NULL : xasprintf("CPU %d", number);

	return find_place(export, &cpu->track, parent, name);
}

static void add_description(struct export *export, const struct machine *machine, int64_t time,
			    Pf__Track *track)
{
	Pf__Packet packet = PF__PACKET__INIT;

	packet.has_time = true;
	packet.time = stream_time(&export->stream, time);
	packet.track = track;
	stream_add(&export->stream, machine, &packet);
}

/* Perfetto keeps the earliest name, and that of the first thread is the best. */
static void describe_process(struct export *export, const struct thread *thread,
			     const struct drawn_thread *drawn)
{
	bool is_leader = drawn->pid == thread->tid;
	Pf__Track track = PF__TRACK__INIT;
	Pf__Process process = PF__PROCESS__INIT;
	char domain[XEN_NAME_SIZE];

	process.pid = drawn->pid;
	process.name = (char *)(is_leader ? thread->comm : drawn->leader_comm);
	if (thread->machine->is_xen && thread->vm != NO_ID) {
		xen_domain_name(domain, thread->vm);
		process.name = domain;
	}
	track.id = PROCESS_TRACK(thread->machine, drawn->pid);
	track.process = &process;
	if (process.name)
		add_description(export, thread->machine,
				is_leader
					? drawn->since
					: max(drawn->since, min(thread->since, export->range.end)),
				&track);
}

static void describe_thread(struct export *export, const struct thread *thread,
			    struct drawn_thread *drawn)
{
	Pf__Track track = PF__TRACK__INIT;
	Pf__Thread description = PF__THREAD__INIT;

	drawn->comm = thread->comm;
	description.pid = drawn->pid;
	description.tid = exported_tid(thread);
	description.name = (char *)thread->comm;
	track.id = drawn->track;
	track.thread = &description;
	add_description(export, thread->machine, drawn->since, &track);
}

struct perfetto_place thread_place(struct export *export, struct thread *thread, int64_t time)
{
	struct drawn_thread *drawn = drawn_thread(export, thread);
	int32_t tid = exported_tid(thread), pid = exported_pid(thread);

	if (likely(drawn->track))
		return (struct perfetto_place){ thread->machine, drawn->track };
	if (tid == NO_ID || !tid)
		return find_place(export, &drawn->track, machine_place(export, thread->machine),
				  thread->comm ?: "unknown thread");
	drawn->track = ++export->stream.last_track;
	drawn->since = time;
	/* Perfetto shows a thread only inside a process. */
	drawn->pid = pid > 0 ? pid : tid;
	const struct thread *leader = model_find_thread(export->model, thread->machine, drawn->pid);

	drawn->leader_comm = leader ? leader->comm : NULL;
	describe_thread(export, thread, drawn);
	return (struct perfetto_place){ thread->machine, drawn->track };
}

struct perfetto_place row_place(struct export *export, struct thread *thread, int64_t time,
				enum perfetto_row row)
{
	static const char *const names[ROW_COUNT] = { "VM exits", "functions", "kernel functions" };

	return find_place(export, &drawn_thread(export, thread)->rows[row],
			  thread_place(export, thread, time), names[row]);
}

struct perfetto_place shelf_place(struct export *export, shelf_list *shelves,
				  struct perfetto_place parent, const char *name,
				  struct time_range range)
{
	vector_for_each(shelf, shelves)
		if (shelf->end <= range.begin) {
			shelf->end = range.end;
			return (struct perfetto_place){ parent.machine, shelf->track };
		}
	struct perfetto_place place = stream_add_track(&export->stream, parent, name);

	if (shelves->count < MAX_SHELVES)
		vector_push(shelves, (struct shelf){ place.track, range.end });
	return place;
}

/* A thread goes by its last name. */
void forget_drawn_thread(struct observer *observer, struct thread *thread)
{
	struct export *export = container_of(observer, struct export, observer);
	struct drawn_thread *drawn = thread->data[observer->index];

	if (!drawn)
		return;
	map_remove(&export->machines[thread->machine->index].runnable, thread->serial);
	if (drawn->pid && drawn->comm != thread->comm)
		describe_thread(export, thread, drawn);
	if (drawn->pid)
		describe_process(export, thread, drawn);
	if (export->just_woken == drawn)
		export->just_woken = NULL;
	vector_free(&drawn->spans);
	free(drawn);
	thread->data[observer->index] = NULL;
}
