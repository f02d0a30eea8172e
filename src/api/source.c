#include "api/handles.h"

size_t weft_source_input(const struct weft_source *source)
{
	return source->input;
}

const char *weft_source_path(const struct weft_source *source)
{
	return source->trace->source->path;
}

const char *weft_source_format(const struct weft_source *source)
{
	return source->trace->source->format;
}

uint64_t weft_source_hz(const struct weft_source *source)
{
	return source->trace->source->clock.counts_cycles ? source->trace->hz : 0;
}

size_t weft_source_machine(const struct weft_source *source)
{
	return source->trace->machine->index;
}

const char *weft_source_machine_name(const struct weft_source *source)
{
	return source->trace->machine->name;
}

const char *weft_source_sync_method(const struct weft_source *source)
{
	return source->trace->alignment.method;
}

const char *weft_source_sync_peer(const struct weft_source *source)
{
	return source->trace->alignment.peer;
}

int64_t weft_source_sync_offset(const struct weft_source *source)
{
	return source->trace->alignment.offset_ns;
}

double weft_source_sync_drift(const struct weft_source *source)
{
	return source->trace->alignment.drift_ppm;
}

int64_t weft_source_sync_error(const struct weft_source *source)
{
	return source->trace->alignment.error_ns;
}

const char *weft_source_sync_remark(const struct weft_source *source)
{
	return source->trace->alignment.remark;
}
