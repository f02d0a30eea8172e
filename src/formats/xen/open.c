/* xentrace files, which have no header, no version and no clock rate. */
#include "base/units.h"
#include "formats/format.h"
#include "formats/xen/xen.h"

/* A file whose start is corrupt is known by two windows in a row. */
static bool recognize(const struct input *input)
{
	struct xen_window window, next;

	if (input->head_size >= 4 && load32(input->head, XEN_SWAPPED) == WINDOW_MAGIC)
		return true;
	for (size_t at = 0; at + WINDOW_HEADER_SIZE <= input->head_size; at++) {
		if (!parse_window(input->head + at, &window))
			continue;
		uint64_t end = (uint64_t)at + WINDOW_HEADER_SIZE + window.size;
		uint8_t header[WINDOW_HEADER_SIZE];

		if (file_read(input->file, end, header, sizeof(header)) == sizeof(header) &&
		    parse_window(header, &next))
			return true;
	}
	return false;
}

static struct cursor *open_cursor(const struct source *source, const struct cursor_request *request)
{
	return xen_open_cursor(container_of(source, struct xen_source, source), request,
			       xen_infer_vendor);
}

static void release(struct source *source)
{
	struct xen_source *xen = container_of(source, struct xen_source, source);

	vector_for_each(stream, &xen->streams) {
		buffer_free(&stream->extents.encoded);
		vector_free(&stream->seek_points);
	}
	vector_free(&xen->streams);
	vector_free(&xen->holes);
	file_close(xen->file);
}

static struct error *find_rate(struct xen_source *xen)
{
	struct source *source = &xen->source;
	const char *setting = getenv("XEN_CPUHZ"), *origin = "XEN_CPUHZ gives";

	if (!setting || !*setting) {
		source->clock.hz = xen_infer_rate(xen);
		origin = "the scheduler's records imply";
	} else if (!parse_rate(setting, &source->clock.hz)) {
		return error_usage("XEN_CPUHZ: \"%s\" is not a rate such as 2445416k or 2.4G",
				   setting);
	}
	if (source->clock.hz)
		source_note(source, NOTE_INFO, "%s: %s a TSC rate of %.3f MHz", source->path,
			    origin, (double)source->clock.hz / 1e6);
	return NULL;
}

static struct error *open_xen(struct input *input, source_list *sources)
{
	struct xen_source *xen = source_create(sizeof(*xen), "xen", input->path);
	struct source *source = &xen->source;

	vector_push(sources, source);
	xen->file = input->file;
	input->file = NULL;
	xen->vendor = arena_alloc(&source->arena, sizeof(*xen->vendor));
	source->open_cursor = open_cursor;
	source->release = release;
	source->tracer = "xentrace";
	source->coverage = COVERAGE_SYSTEM;
	source->clock = (struct source_clock){ .kind = CLOCK_KIND_TSC,
					       .name = "tsc",
					       .counts_cycles = true };
	xen_add_classes(xen);
	xen_index(xen);
	if (xen->holes.count)
		xen->last_time = xen_find_last_time(xen);
	if (!source->stream_count)
		return error_at(input->path, 0,
				"this xentrace file has no sound window of records");
	return find_rate(xen);
}

const struct format xen_format = { recognize, open_xen };
