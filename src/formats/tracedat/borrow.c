#include "formats/tracedat/borrow.h"

#include <glob.h>
#include <stdio.h>

#include "base/spool.h"
#include "formats/tracedat/container.h"

/* Files in tracefs do not tell their size. */
static struct error *load_format(const char *path, struct buffer *text)
{
	FILE *file = fopen(path, "re");

	if (!file)
		return error_errno("%s", path);
	text->size = fread(buffer_reserve(text, TRACEPOINT_MAX_FORMAT_SIZE + 1), 1,
			   TRACEPOINT_MAX_FORMAT_SIZE + 1, file);
	fclose(file);
	return NULL;
}

/* @path ends with SYSTEM/EVENT/format. */
static struct error *borrow_format(struct tracepoints *tracepoints, struct source *source,
				   char *path)
{
	AUTO_BUFFER text = { 0 };

	TRY(load_format(path, &text));
	*strrchr(path, '/') = '\0';
	*strrchr(path, '/') = '\0';
	tracepoints_add(tracepoints, source, strrchr(path, '/') + 1,
			(struct bytes){ (const uint8_t *)text.data, text.size });
	return NULL;
}

static struct error *borrow_from_folder(struct tracepoints *tracepoints, struct source *source,
					const char *path)
{
	AUTO_BUFFER pattern = { 0 };
	struct error *error = NULL;
	glob_t found;

	for (const char *at = path; *at; at++)
		buffer_printf(&pattern, *at == '/' ? "%c" : "\\%c", *at);
	buffer_add_text(&pattern, "{/events,}/*/*/format");
	if (glob(buffer_text(&pattern), GLOB_BRACE, NULL, &found))
		error = error_new("%s: no events/SYSTEM/EVENT/format can be read in this folder",
				  path);
	tracepoints->long_size = tracepoints->long_size ?: sizeof(long);
	for (size_t i = 0; !error && i < found.gl_pathc; i++)
		error = borrow_format(tracepoints, source, found.gl_pathv[i]);
	globfree(&found);
	return error;
}

static struct error *borrow_from_file(struct tracepoints *tracepoints, struct source *source,
				      const char *path)
{
	struct file_pool no_descriptors = { 0 };
	struct container container = { 0 };
	struct error *damage = NULL;
	AUTO_FILE *file = NULL;

	TRY(spool_open(&no_descriptors, path, &file, &damage));
	source_note_damage(source, damage);
	struct error *error = container_open(&container, file, source);

	if (!error && !container_add_formats(&container, tracepoints))
		error = error_new("%s: its tracepoint formats cannot be read", path);
	container_free(&container);
	return error;
}

struct error *tracepoints_borrow(struct tracepoints *tracepoints, struct source *source,
				 const char *path)
{
	if (is_folder(path))
		return borrow_from_folder(tracepoints, source, path);
	return borrow_from_file(tracepoints, source, path);
}
