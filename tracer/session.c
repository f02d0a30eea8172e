/* Follows the request on the switchboard. All of this runs under the lock. */
#include <errno.h>

#include "formats/tracer/globs.h"
#include "internal.h"

static void set_switches(bool is_on)
{
	struct declaration_reader all = all_declarations();
	_Atomic uint8_t *next = weft_tracer.board->switches;

	for (struct declaration_reader body; next_declaration(&all, DECLARES_EVENT, &body);) {
		bool is_chosen = is_on && weft_globs_choose(weft_tracer.request.globs,
							    weft_declared_name(&body));

		*next++ = is_chosen;
		weft_tracer.has_chosen |= is_chosen;
	}
}

static void begin_session(uint32_t serial)
{
	struct trace_request *request = &weft_tracer.request;
	uint32_t size;

	*request = weft_tracer.board->request;
	request->folder[sizeof(request->folder) - 1] = '\0';
	request->globs[sizeof(request->globs) - 1] = '\0';
	size = request->ring_size;
	if (size < SMALLEST_RING || size > LARGEST_RING_SIZE || size & (size - 1))
		request->ring_size = 0;
	weft_tracer.serial = serial;
	weft_tracer.generation++;
	/* A process that drains its own rings keeps its folder, which may still hold events. */
	if (!weft_tracer.drains_itself)
		weft_tracer.process = NULL;
	weft_tracer.next_attempt = 0;
	weft_tracer.has_warned = false;
}

static void withdraw_request(void)
{
	uint32_t serial = weft_tracer.serial;

	if (serial % 2)
		atomic_compare_exchange_strong(&weft_tracer.board->serial, &serial, serial + 1);
}

static bool can_record(void)
{
	if (!weft_tracer.drains_itself && !weft_is_locked(weft_tracer.request.folder))
		return false;
	if (weft_folder_publish())
		return true;
	weft_warn("tracing stops: cannot write to ", weft_tracer.request.folder, errno);
	return false;
}

/* Loops, since a recorder may change the request meanwhile, and we may overwrite its SWITCH_ASK. */
void weft_session_update(void)
{
	do {
		uint32_t serial = weft_tracer.board->serial;

		if (serial != weft_tracer.serial)
			begin_session(serial);
		bool is_on = serial % 2 && can_record();

		if (!is_on)
			withdraw_request();
		set_switches(is_on);
	} while (weft_tracer.serial != weft_tracer.board->serial);
}

void weft_session_stop(void)
{
	withdraw_request();
	weft_session_update();
}
