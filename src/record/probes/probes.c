#include "record/probes/probes.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <tracefs.h>
#include <unistd.h>

#include "record/common/host.h"
#include "record/probes/fetch.h"
#include "record/probes/returns.h"

#define RETURN "%return"
#define RESULT "$retval"

struct probe {
	const char *name; /* Of its events. */
	bool is_return;
	string_list values;
	/* For userspace. */
	struct probed_program program;
	place_list places;
	struct arena arena;
};

static void free_probe(struct probe *probe)
{
	program_close(&probe->program);
	vector_free(&probe->places);
	vector_free(&probe->values);
	arena_free(&probe->arena);
}

static char *as_identifier(char *text)
{
	for (char *at = text; *at; at++)
		if (!isalnum((unsigned char)*at))
			*at = '_';
	return text;
}

/* As perf names them: "probe_libc:malloc", "probe_server:main_L12", "sdt_python:gc__start". */
static struct error *find_places(struct probe *probe, const char *file, char *where)
{
	struct arena *arena = &probe->arena;
	const char *base = basename(file);
	char *group = as_identifier(arena_strndup(arena, base, strcspn(base, ".")));
	char *colon = strrchr(where, ':');
	__int128 line;

	TRY(program_open(file, &probe->program));
	if (*where != '%' && !colon) {
		probe->name = arena_printf(arena, "probe_%s:%s", group, where);
		return program_find_function(&probe->program, where, &probe->places);
	}
	if (probe->is_return)
		return error_usage("only a function has a %s", RETURN);
	if (*where == '%') {
		probe->name = colon ? arena_printf(arena, "sdt_%s", where + 1)
				    : arena_printf(arena, "sdt_%s:%s", group, where + 1);
		return program_find_marker(&probe->program, where + 1, &probe->places);
	}
	*colon = '\0';
	if (!parse_integer(colon + 1, &line) || line <= 0 || line > INT32_MAX)
		return error_usage("write PROGRAM:FILE:LINE, or PROGRAM:%%PROVIDER:MARKER");
	base = basename(where);
	probe->name = arena_printf(arena, "probe_%s:%.*s_L%d", group, (int)strcspn(base, "."), base,
				   (int)line);
	return program_find_line(&probe->program, where, (int)line, &probe->places);
}

/* PLACE[%return] [VALUE...] */
static struct error *parse(struct probe *probe, const char *text)
{
	char *rest;
	char *where = strtok_r(arena_strdup(&probe->arena, text), " ", &rest);

	if (!where || strpbrk(text, "\n#"))
		return error_usage("write FUNCTION, PROGRAM:FUNCTION or PROGRAM:FILE:LINE");
	for (const char *word; (word = strtok_r(NULL, " ", &rest));)
		vector_push(&probe->values, word);
	char *suffix = strrchr(where, '%');

	probe->is_return = suffix && !strcmp(suffix, RETURN);
	if (probe->is_return)
		*suffix = '\0';
	const char *first = strsep(&where, ":");

	if (where)
		return find_places(probe, first, where);
	probe->name = arena_printf(&probe->arena, "probe:%s", first);
	return NULL;
}

/* [NAME=]SOURCE[:TYPE]. A source that is not an identifier goes to the kernel unchanged. */
static struct error *add_value(const struct probe *probe, const struct program_place *place,
			       const char *value, struct buffer *out)
{
	const char *source = strchr(value, '=') ? strchr(value, '=') + 1 : value;
	const char *type = strchr(source, ':');
	AUTO_FREE char *word = xasprintf("%.*s", (int)strcspn(source, ":"), source);
	unsigned number;
	char extra;

	if (!isalpha((unsigned char)*word) && *word != '_') {
		buffer_printf(out, " %s", value);
		return NULL;
	}
	if (probe->is_return)
		return error_usage("arguments are gone at a %s; probe the entry too", RETURN);
	buffer_printf(out, " %.*s=", (int)strcspn(value, "=:"), value);
	if (sscanf(word, "arg%2u%c", &number, &extra) == 1) {
		if (place && !place->is_entry)
			return error_usage("%s is known only at a function's entry", word);
		if (place)
			TRY(fetch_argument(number, out));
		else
			buffer_printf(out, "$arg%u", number);
		buffer_add_text(out, type ?: ":s64");
		return NULL;
	}
	if (!place)
		return error_usage("the kernel's arguments go by number: %s=arg1:s32", word);
	return type ? error_usage("%s has a type of its own", word)
		    : fetch_variable(&probe->program, place, word, out);
}

static struct error *add_operands(const struct program_place *place, struct buffer *out)
{
	AUTO_FREE char *copy = xstrdup(place->operands);
	unsigned number = 0;
	char *rest;

	for (char *word = strtok_r(copy, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
		buffer_printf(out, " arg%u=", ++number);
		TRY(fetch_operand(word, out));
	}
	return NULL;
}

/* @place is NULL in the kernel. */
static struct error *add_values(const struct probe *probe, const struct program_place *place,
				struct buffer *out)
{
	vector_for_each(value, &probe->values)
		TRY(add_value(probe, place, *value, out));
	if (probe->values.count)
		return NULL;
	if (place && place->operands)
		return add_operands(place, out);
	const char *type = place ? fetch_return_type(&probe->program, place) : "s64";

	if (probe->is_return && type)
		buffer_printf(out, " ret=" RESULT ":%s", type);
	return NULL;
}

static struct error *submit(const char *file, const char *definition, bool is_kernel)
{
	if (!tracefs_file_exists(NULL, file))
		return error_new("this needs a kernel with CONFIG_%cPROBE_EVENTS", toupper(*file));
	if (tracefs_instance_file_append(NULL, file, definition) >= 0)
		return NULL;
	if (errno == EACCES || errno == EPERM)
		return error_errno("run as root, since probes are defined in %s/%s",
				   tracefs_tracing_dir(), file);
	if (errno == ENOENT && is_kernel)
		return error_new("the kernel has no such function (see /proc/kallsyms); for a "
				 "program's, write PROGRAM:FUNCTION");
	return error_errno("the kernel refuses \"%s\" (see %s/error_log)", definition,
			   tracefs_tracing_dir());
}

/* The kernel knows RESULT only in a return probe of its own. */
static void add_with_register(struct buffer *out, const char *values)
{
	for (const char *at; (at = strstr(values, RESULT)); values = at + strlen(RESULT))
		buffer_printf(out, "%.*s%s", (int)(at - values), values, RETURN_REGISTER);
	buffer_add_text(out, values);
}

/*
 * Each place has an event of its own, since its values may be elsewhere; but all have one name.
 * @ret is a return instruction of the function at @place, to be probed in its stead; or NULL.
 */
static struct error *define(struct probes *probes, struct catalog *catalog, struct probe *probe,
			    const struct program_place *place, const struct program_place *ret)
{
	AUTO_FREE char *group = host_recorder_name();
	char *event = arena_printf(&probe->arena, "p%u", probes->count++);
	AUTO_BUFFER line = { 0 };
	AUTO_BUFFER values = { 0 };

	buffer_printf(&line, "%c:%s/%s ", probe->is_return && !ret ? 'r' : 'p', group, event);
	if (place)
		buffer_printf(&line, "%s:%#" PRIx64, probe->program.path, (ret ?: place)->offset);
	else
		buffer_add_text(&line, strchr(probe->name, ':') + 1);
	if (place && place->semaphore)
		buffer_printf(&line, "(%#" PRIx64 ")", place->semaphore);
	TRY(add_values(probe, place, &values));
	if (ret)
		add_with_register(&line, buffer_text(&values));
	else
		buffer_add_text(&line, buffer_text(&values));
	TRY(submit(place ? "uprobe_events" : "kprobe_events", buffer_text(&line), !place));
	probes->has_kernel_probes |= !place;
	return catalog_add(catalog, group, event,
			   arena_printf(&probe->arena, "%s%s", probe->name,
					probe->is_return ? "__return" : ""));
}

static struct error *define_in_program(struct probes *probes, struct catalog *catalog,
				       struct probe *probe, const struct program_place *place)
{
	AUTO_FREE place_list returns = { 0 };

	if (probe->is_return)
		TRY(returns_find(&probe->program, place, &returns));
	vector_for_each(ret, &returns)
		TRY(define(probes, catalog, probe, place, ret));
	return returns.count ? NULL : define(probes, catalog, probe, place, NULL);
}

struct error *probes_add(struct probes *probes, struct catalog *catalog, const char *text)
{
	CLEANUP(free_probe) struct probe probe = { 0 };

	TRY(parse(&probe, text));
	TRY(catalog_check_tracefs());
	vector_for_each(place, &probe.places)
		TRY(define_in_program(probes, catalog, &probe, place));
	return probe.program.path ? NULL : define(probes, catalog, &probe, NULL, NULL);
}

static void remove_from(const char *file)
{
	AUTO_BUFFER text = { 0 };

	for (char *rest = host_read(&text, "%s/%s", tracefs_tracing_dir(), file); rest;) {
		char *line = strsep(&rest, "\n");
		char *name = strchr(strsep(&line, " "), ':');

		if (!name || !host_name_is_stale(name + 1))
			continue;
		AUTO_FREE char *removal = xasprintf("-%s", name);

		tracefs_instance_file_append(NULL, file, removal);
	}
}

void probes_remove(void)
{
	if (!tracefs_tracing_dir())
		return;
	remove_from("kprobe_events");
	remove_from("uprobe_events");
}
