#include "export/lttng/traces.h"

#include <ctype.h>

enum {
	MAX_NAME_LENGTH = 64
};

#define SWITCH_FIELDS                                                                              \
	"prev_comm:str prev_tid:s32 prev_prio:s32 prev_state:s64 next_comm:str next_tid:s32 "      \
	"next_prio:s32"

static const struct {
	const char *name, *fields;
} synthetic_events[SYNTHETIC_COUNT] = {
	[SYNTHETIC_SWITCH] = { "sched_switch", SWITCH_FIELDS },
	[SUPPLIED_SWITCH] = { "sched_switch", SWITCH_FIELDS " weft_supplied:u8" },
	[SYNTHETIC_WAKING] = { "sched_waking", "comm:str tid:s32 prio:s32 target_cpu:s32" },
	[SYNTHETIC_DUMP_START] = { "lttng_statedump_start", "" },
	[SYNTHETIC_DUMP] = { "lttng_statedump_process_state",
			     "tid:s32 pid:s32 ppid:s32 name:str status:s32" },
	[SYNTHETIC_DUMP_END] = { "lttng_statedump_end", "" },
};

/* A machine's name comes from a trace, so it may be anything. */
static const char *folder_name(struct string_map *taken, const struct machine *machine)
{
	AUTO_BUFFER name = { 0 };

	buffer_printf(&name, "%.*s", MAX_NAME_LENGTH, exported_machine_name(machine));
	for (size_t i = 0; i < name.size; i++)
		if (!isalnum((unsigned char)name.data[i]) && !(i && strchr(".-", name.data[i])))
			name.data[i] = '_';
	while (string_map_find(taken, name.data, name.size))
		buffer_printf(&name, "-%u", machine->index);
	return string_map_add(taken, name.data, name.size)->text;
}

static struct source *add_trace(source_list *sources, const char *folder, const char *domain)
{
	AUTO_FREE char *path = xasprintf("%s/%s", folder, domain);
	struct source *trace = source_create(sizeof(*trace), domain, path);

	trace->machine = arena_strdup(&trace->arena, folder);
	trace->stream_count = 1;
	vector_push(sources, trace);
	return trace;
}

static void add_input(struct lttng_traces *traces, const struct vocabulary *vocabulary,
		      const struct trace *input, const char *folder, source_list *sources)
{
	struct machine_traces *machine = &traces->machines[input->machine->index];

	vector_for_each(class, &input->source->classes) {
		const struct binding *binding = &vocabulary->bindings[(*class)->slot];
		bool is_userspace = binding->flags & BINDING_USERSPACE;
		struct source **trace = is_userspace ? &machine->userspace : &machine->kernel;

		if ((*class)->role != ROLE_EVENT)
			continue;
		*trace = *trace ?: add_trace(sources, folder, is_userspace ? "ust" : "kernel");
		traces->classes[(*class)->slot] = lttng_class_translate(*trace, *class, binding);
	}
}

static void copy_boot_and_release(struct source *trace, const struct timeline *timeline,
				  const struct machine *machine)
{
	vector_for_each(input, &timeline->traces) {
		if (!trace || input->machine != machine)
			continue;
		trace->boot_id = trace->boot_id ?: input->source->boot_id;
		trace->kernel_release = trace->kernel_release ?: input->source->kernel_release;
	}
}

static void add_machine(struct lttng_traces *traces, const struct query *query,
			const struct machine *machine, const char *folder, source_list *sources)
{
	struct machine_traces *own = &traces->machines[machine->index];

	vector_for_each(input, &query->timeline->traces)
		if (input->machine == machine)
			add_input(traces, query->vocabulary, input, folder, sources);
	if (!own->kernel && !own->userspace)
		own->kernel = add_trace(sources, folder, "kernel");
	for (size_t i = 0; own->kernel && i < SYNTHETIC_COUNT; i++)
		own->synthetic[i] = lttng_class_declare(own->kernel, synthetic_events[i].name,
							synthetic_events[i].fields);
	copy_boot_and_release(own->kernel, query->timeline, machine);
	copy_boot_and_release(own->userspace, query->timeline, machine);
}

void lttng_traces_init(struct lttng_traces *traces, const struct query *query)
{
	const struct timeline *recorded = query->timeline;
	struct string_map folders = { 0 };
	source_list sources = { 0 };

	traces->machines = xcalloc(recorded->machines.count, sizeof(*traces->machines));
	traces->class_count = recorded->slots.count;
	traces->classes = xcalloc(traces->class_count, sizeof(const struct lttng_class *));
	vector_for_each(machine, &recorded->machines)
		add_machine(traces, query, *machine, folder_name(&folders, *machine), &sources);
	traces->timeline = timeline_create(&sources, recorded->pool);
	string_map_free(&folders);
}

void lttng_traces_free(struct lttng_traces *traces)
{
	for (size_t i = 0; i < traces->class_count; i++)
		lttng_class_release(traces->classes[i]);
	timeline_destroy(traces->timeline);
	free(traces->classes);
	free(traces->machines);
}
