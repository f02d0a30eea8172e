#include "model/spans/function_names.h"

#include <inttypes.h>

#include "event/describe.h"
#include "symbols/symbols.h"

/* At these limits, the cached names are looked up again and the oldest file is forgotten. */
enum {
	MAX_CACHED_NAMES = 1 << 18,
	MAX_FILES_OF_PROCESS = 4096,
};

enum dump_event {
	DUMP_NONE,
	DUMP_FILE,
	DUMP_BUILD_ID,
};

struct loaded_file {
	uint64_t base, size;
	bool is_relocated;
	const char *path;
	struct build_id build_id;
};

struct dumped_process {
	VECTOR(struct loaded_file) files;
	struct map names; /* By address. */
};

struct function_names {
	struct timeline *timeline;
	const struct vocabulary *vocabulary;
	string_list symbol_paths;
	struct model *model;
	uint8_t *dump_events; /* By slot. */
	struct map processes;
	size_t cached;
	struct symbols *symbols;
};

static enum dump_event state_dump_event_of(const struct vocabulary *vocabulary,
					   const struct event_class *class)
{
	if (!field_member(class->scopes[SCOPE_PAYLOAD], "baddr") ||
	    !class_is_named(vocabulary, class, "lttng_ust_*"))
		return DUMP_NONE;
	return field_member(class->scopes[SCOPE_PAYLOAD], "memsz")	? DUMP_FILE
	       : field_member(class->scopes[SCOPE_PAYLOAD], "build_id") ? DUMP_BUILD_ID
									: DUMP_NONE;
}

struct function_names *function_names_create(struct model *model, string_list symbol_paths)
{
	struct function_names *names = xmalloc(sizeof(*names));
	size_t slots = timeline_slot_room(model_timeline(model));
	AUTO_VECTOR(const char *) paths = { 0 };

	vector_for_each(path, &symbol_paths)
		vector_push(&paths, *path);
	vector_push(&paths, NULL);
	*names = (struct function_names){
		model_timeline(model), model_vocabulary(model),
		symbol_paths,	       model,
		xcalloc(slots, 1),     .symbols = symbols_create(paths.items)
	};
	return names;
}

bool function_names_add_classes(struct function_names *names, size_t slot)
{

	names->dump_events[slot] =
		state_dump_event_of(names->vocabulary, names->timeline->slots.items[slot].class);
	return names->dump_events[slot] != DUMP_NONE;
}

void function_names_destroy(struct function_names *names)
{
	map_for_each(entry, &names->processes) {
		struct dumped_process *process = entry->value;

		vector_free(&process->files);
		map_free(&process->names);
		free(process);
	}
	map_free(&names->processes);
	symbols_destroy(names->symbols);
	free(names->dump_events);
	free(names);
}

/* The kernel is one process. So is a userspace trace that has no process ids. */
static struct dumped_process *process_of(struct function_names *names, const struct moment *now,
					 const struct binding *binding)
{
	int64_t pid = binding->flags & BINDING_USERSPACE
			      ? context_or(binding, now->event, CONTEXT_INNER_PID,
					   event_trace_pid(now->event))
			      : NO_ID - 1;
	uint64_t key = (uint64_t)now->trace->index << 32 | (uint32_t)pid;
	struct dumped_process *process = map_get(&names->processes, key);

	if (unlikely(!process)) {
		process = xcalloc(1, sizeof(*process));
		map_put(&names->processes, key, process);
	}
	return process;
}

static void add_file(struct function_names *names, struct dumped_process *process,
		     const struct binding *binding, struct view payload)
{
	const struct field *field = field_member(binding->payload, "path");
	size_t kept = 0;

	if (!field || field->kind != FIELD_TEXT)
		return;
	struct text path = field_text(field, payload);
	struct loaded_file file = { field_member_or(binding->payload, payload, "baddr", 0),
				    field_member_or(binding->payload, payload, "memsz", 0),
				    field_member_or(binding->payload, payload, "is_pic", true),
				    model_intern(names->model, path.data, path.length) };

	for (size_t i = process->files.count == MAX_FILES_OF_PROCESS; i < process->files.count;
	     i++) {
		const struct loaded_file *old = &process->files.items[i];

		if (old->base - file.base >= file.size && file.base - old->base >= old->size)
			process->files.items[kept++] = *old;
	}
	process->files.count = kept;
	vector_push(&process->files, file);
}

static void add_build_id(struct dumped_process *process, const struct binding *binding,
			 struct view payload)
{
	const struct field *field = field_member(binding->payload, "build_id");
	uint64_t base = field_member_or(binding->payload, payload, "baddr", 0);

	if (field->kind != FIELD_ARRAY)
		return;
	struct view id = field_view(field, payload);

	vector_for_each(file, &process->files)
		if (file->base == base && id.size)
			memcpy(file->build_id.bytes, id.data,
			       min((size_t)id.size, sizeof(file->build_id.bytes)));
}

void function_names_feed(struct function_names *names, const struct moment *now,
			 const struct binding *binding)
{
	enum dump_event kind = names->dump_events[now->event->class->slot];

	if (likely(kind == DUMP_NONE))
		return;
	struct dumped_process *process = process_of(names, now, binding);

	if (kind == DUMP_FILE)
		add_file(names, process, binding, binding_payload(binding, now->event));
	else
		add_build_id(process, binding, binding_payload(binding, now->event));
	map_free(&process->names);
}

/* An entry has a function's first address, so a symbol that begins elsewhere is a wrong file's. */
static const char *find_in_file(struct function_names *names, const char *path, struct build_id id,
				uint64_t address)
{
	struct symbol symbol;

	return symbols_find_in_file(names->symbols, path, id, address, &symbol) && !symbol.offset
		       ? symbol.name
		       : NULL;
}

/* With no state dump, only a program that is not relocated, or nm's list of it, can tell. */
static const char *find_unmapped(struct function_names *names, uint64_t address)
{
	struct symbol symbol;

	vector_for_each(path, &names->symbol_paths) {
		const char *name = find_in_file(names, *path, (struct build_id){ 0 }, address);

		if (name)
			return name;
	}
	return symbols_find(names->symbols, KERNEL_PID, address, &symbol) && !symbol.offset
		       ? symbol.name
		       : NULL;
}

static bool format_name(struct function_names *names, const struct dumped_process *process,
			uint64_t address, struct buffer *out)
{
	const struct loaded_file *file = NULL;

	vector_for_each(each, &process->files)
		file = address - each->base < each->size ? each : file;
	if (file && file->is_relocated)
		address -= file->base;
	const char *name = file ? find_in_file(names, file->path, file->build_id, address)
				: find_unmapped(names, address);

	if (name)
		buffer_add_text(out, name);
	else
		buffer_printf(out, "%s%s%#" PRIx64, file ? basename(file->path) : "",
			      file ? "+" : "", address);
	return name;
}

static void forget_names(struct function_names *names)
{
	map_for_each(entry, &names->processes)
		map_free(&((struct dumped_process *)entry->value)->names);
	names->cached = 0;
}

const char *function_names_find(struct function_names *names, const struct moment *now,
				const struct binding *binding)
{
	struct dumped_process *process = process_of(names, now, binding);
	uint64_t address = operand_or(binding, now->event, OPERAND_NUMBER, 0);
	const char *name = map_get(&process->names, address);

	if (likely(name))
		return name;
	AUTO_BUFFER text = { 0 };

	if (field_describe(binding->operands[OPERAND_NUMBER], binding_payload(binding, now->event),
			   now->event, &text))
		/* ftrace has the address of the call that it patched in, a little further on. */
		text.size = strcspn(buffer_text(&text), "+");
	else if (!format_name(names, process, address, &text))
		timeline_note(
			names->timeline, NOTE_INFO,
			"some functions have no names: give their program with --symbols, and "
			"if it is relocated, record lttng_ust_statedump:* and the context vpid");
	if (++names->cached > MAX_CACHED_NAMES)
		forget_names(names);
	name = model_intern(names->model, buffer_text(&text), text.size);
	map_put(&process->names, address, (void *)name);
	return name;
}
