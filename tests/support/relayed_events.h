/* The LTTng-UST events of relayed.c. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER app
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "relayed_events.h"

#if !defined(RELAYED_EVENTS_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define RELAYED_EVENTS_H

#include <lttng/tracepoint.h>

/* clang-format off */
#define APP_EVENT(name)                                                                            \
	LTTNG_UST_TRACEPOINT_EVENT(app, name, LTTNG_UST_TP_ARGS(long, id, const char *, tag),      \
		LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(long, id, id)                          \
				    lttng_ust_field_string(tag, tag)))
APP_EVENT(tick)
APP_EVENT(request_begin)
APP_EVENT(request_end)
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
