#include "formats/tracepoint/tracepoint.h"

#include <inttypes.h>
#include <stdio.h>

#include "event/names.h"
#include "formats/tracepoint/layout.h"
#include "formats/tracepoint/print_format.h"

#define PRINT_FORMAT "\nprint fmt:"

static struct field *integer_named(struct tracepoint *tracepoint, const char *name)
{
	return (struct field *)field_integer_member(&tracepoint->payload, name);
}

static bool is_event(const struct tracepoint *tracepoint, const char *system, const char *prefix)
{
	return !strcmp(tracepoint->system, system) &&
	       !strncmp(tracepoint->name, prefix, strlen(prefix));
}

/* Our own names for x86's exit reasons, chosen by @isa, where a recording has none. */
static const struct labels *kvm_exit_labels(struct arena *arena, const struct field *isa)
{
	struct labels *labels = arena_copy(arena, &vmx_exit_labels, sizeof(*labels));

	labels->selector = isa;
	labels->selected_by = KVM_ISA_VMX;
	labels->otherwise = &svm_exit_labels;
	return labels;
}

/* The format declares eight callers, whatever the record holds. */
static void refine_stack(struct arena *arena, struct tracepoint *tracepoint)
{
	struct field *caller = (struct field *)field_member(&tracepoint->payload, "caller");

	if (!caller || caller->kind != FIELD_ARRAY)
		return;
	caller->place = PLACE_TAIL;
	caller->size = 0;
	layout_make_array(arena, caller, FIELD_UNSIGNED, caller->members->size, DISPLAY_SYMBOL);
}

/* Adds what Weft knows about some events, and their print formats do not say. */
static void refine(struct tracepoints *tracepoints, struct source *source,
		   struct tracepoint *tracepoint)
{
	static const char *const probed[] = { "__probe_ip", "__probe_func", "__probe_ret_ip" };
	struct field *field;

	if (is_event(tracepoint, "syscalls", "sys_")) {
		if ((field = integer_named(tracepoint, "__syscall_nr")))
			field->quiet = true;
		if ((field = integer_named(tracepoint, "ret")))
			field->display = DISPLAY_DECIMAL;
	} else if (is_event(tracepoint, "raw_syscalls", "sys_")) {
		if (!tracepoints->syscalls)
			tracepoints->syscalls = syscall_labels(&source->arena, source->arch);
		if ((field = integer_named(tracepoint, "id")))
			field->labels = tracepoints->syscalls;
	} else if (is_event(tracepoint, "kvm", "kvm_exit")) {
		const struct field *isa = integer_named(tracepoint, "isa");

		if ((field = integer_named(tracepoint, "exit_reason")) && isa && !field->labels)
			field->labels = kvm_exit_labels(&source->arena, isa);
	} else if (is_event(tracepoint, "ftrace", "kernel_stack") ||
		   is_event(tracepoint, "ftrace", "user_stack")) {
		refine_stack(&source->arena, tracepoint);
	}
	for (size_t i = 0; i < ARRAY_SIZE(probed); i++)
		if ((field = integer_named(tracepoint, probed[i])))
			field->display = DISPLAY_SYMBOL;
}

static uint32_t fixed_size(const struct field *structure)
{
	uint32_t size = 0;

	for (uint32_t i = 0; i < structure->member_count; i++)
		size = max(size, structure->members[i].offset + structure->members[i].size);
	return size;
}

/* Removes common_type and common_pid from the common fields, since the event has both. */
static bool split_common(struct tracepoint *tracepoint, struct field *members)
{
	uint32_t kept = 0;

	tracepoint->min_size = fixed_size(&tracepoint->common);
	for (uint32_t i = 0; i < tracepoint->common.member_count; i++) {
		members[i].quiet = true;
		if (!strcmp(members[i].name, "common_pid"))
			tracepoint->pid = members[i];
		else if (strcmp(members[i].name, "common_type") != 0)
			members[kept++] = members[i];
	}
	tracepoint->common.member_count = kept;
	return tracepoint->pid.name && field_is_integer(&tracepoint->pid) &&
	       tracepoint->pid.size == sizeof(int32_t) && tracepoint->pid.offset <= UINT16_MAX;
}

/* The lines at @at up to an empty one, which @at is moved past. */
static struct text take_paragraph(const char **at)
{
	const char *start = *at, *end = start;

	while (*end && *end != '\n') {
		end = strchrnul(end, '\n');
		end += !!*end;
	}
	*at = end + !!*end;
	return (struct text){ start, end - start };
}

/* Returns what is wrong with @text, or NULL. */
static const char *parse_format(struct tracepoints *tracepoints, struct source *source, char *text,
				struct tracepoint *tracepoint)
{
	char *print_format = strstr(text, PRINT_FORMAT);
	char name[256], id[6];
	int heading = 0;

	if (print_format)
		*print_format = '\0';
	sscanf(text, "name: %255s ID: %5[0-9] format:%*1[\n]%n", name, id, &heading);
	if (!heading)
		return "it does not begin with a name and an id";
	tracepoint->name = arena_strdup(&source->arena, name);
	tracepoint->id = strtoul(id, NULL, 10);
	if (tracepoint->id > TRACEPOINT_MAX_ID)
		return "its id is too large";

	const char *at = text + heading;
	struct field *common =
		layout_parse(tracepoints, &source->arena, take_paragraph(&at), &tracepoint->common);
	struct field *payload = layout_parse(tracepoints, &source->arena, take_paragraph(&at),
					     &tracepoint->payload);

	if (!common || !payload || *at || !split_common(tracepoint, common))
		return "its fields are unreadable, or over the limit of 1024";
	if (print_format)
		print_format_apply(&source->arena, print_format + strlen(PRINT_FORMAT), payload,
				   tracepoint->payload.member_count);
	refine(tracepoints, source, tracepoint);
	tracepoint->min_size = max(tracepoint->min_size, fixed_size(&tracepoint->payload));
	return NULL;
}

void tracepoints_add(struct tracepoints *tracepoints, struct source *source, const char *system,
		     struct bytes format)
{
	struct tracepoint *tracepoint = arena_new(&source->arena, struct tracepoint, 1);
	const char *fault = "it is over the limit of 1 MiB";

	tracepoint->system = arena_strdup(&source->arena, system);
	if (format.size <= TRACEPOINT_MAX_FORMAT_SIZE) {
		AUTO_BUFFER text = { 0 };

		buffer_add(&text, format.data, format.size);
		fault = parse_format(tracepoints, source, buffer_text(&text), tracepoint);
	}
	const struct tracepoint *existing = map_get(&tracepoints->by_id, tracepoint->id);

	/* trace-cmd stores a format once for each time that the user named it. */
	if (!fault && existing && strcmp(existing->name, tracepoint->name) != 0)
		fault = "another has its id";
	if (fault)
		source_note(source, NOTE_DAMAGE,
			    "%s: offset %" PRIu64 ": the format of %s is left out: %s",
			    source->path, format.file_offset, tracepoint->name ?: "a tracepoint",
			    fault);
	else if (!existing)
		map_put(&tracepoints->by_id, tracepoint->id, tracepoint);
}

void tracepoints_free(struct tracepoints *tracepoints)
{
	map_free(&tracepoints->by_id);
	string_map_free(&tracepoints->field_lists);
}
