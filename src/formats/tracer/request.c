#include "formats/tracer/request.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

static const char *read_when_full(struct trace_request *request, const char *text)
{
	static const char *const words[] = {
		[FULL_DROPS] = "drop", [FULL_OVERWRITES] = "overwrite", [FULL_WAITS] = "wait"
	};

	for (uint32_t i = 0; i <= FULL_WAITS; i++)
		if (!strcmp(text, words[i]))
			request->when_full = i;
	return *text && strcmp(text, words[request->when_full]) != 0
		       ? "WEFT_FULL takes drop, overwrite or wait"
		       : NULL;
}

static const char *read_ring_size(struct trace_request *request, const char *text)
{
	static const char units[] = "KMG";
	char *rest;
	unsigned long long number = strtoull(text, &rest, 10);
	const char *unit = *rest && !rest[1] ? strchr(units, *rest == 'k' ? 'K' : *rest) : NULL;
	uint64_t size = unit && number <= UINT32_MAX ? number << 10 * (unit - units + 1) : 0;

	if (*text && (size < SMALLEST_RING || size > LARGEST_RING_SIZE || size & (size - 1)))
		return "WEFT_BUFFER takes a power of two from 256K to 1G, such as 4M";
	request->ring_size = size;
	return NULL;
}

const char *weft_request_read(struct trace_request *request, enum when_full usual)
{
	const char *globs = secure_getenv("WEFT_EVENTS") ?: "";

	*request = (struct trace_request){ usual };
	if (!memccpy(request->globs, globs, 0, sizeof(request->globs)))
		return "WEFT_EVENTS is too long";
	return read_when_full(request, secure_getenv("WEFT_FULL") ?: "")
		       ?: read_ring_size(request, secure_getenv("WEFT_BUFFER") ?: "");
}

bool weft_is_locked(const char *path)
{
	int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (descriptor < 0)
		return errno == EMFILE || errno == ENFILE;
	bool is_locked = flock(descriptor, LOCK_SH | LOCK_NB);

	close(descriptor);
	return is_locked;
}

void weft_switch_all(struct switchboard *board, enum event_switch to)
{
	for (unsigned id = 0; id < MAX_EVENT_TYPES; id++)
		atomic_store_explicit(&board->switches[id], to, memory_order_release);
}
