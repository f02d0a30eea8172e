/* The input's lines are a filter, a list for --tid, a time for --begin, and then a map file. */
#include "harness.h"
#include "query/window.h"

static const char trace[] =
	"\n@@ trace\n"
	"# tracer: nop\n"
	"  sh-7  [000] d..2. 1.000001: sched_waking: comm=cat pid=8 prio=120 target_cpu=000\n"
	"  sh-7  [000] ..... 1.000002: tracing_mark_write: request_begin 5\n"
	"  sh-7  [000] ..... 1.000003: sys_enter: NR 0 (3, 4, 5, 0, 0, 0)\n"
	"  sh-7  [000] d..2. 1.000004: sched_switch: prev_comm=sh prev_pid=7 prev_prio=120 "
	"prev_state=S ==> next_comm=cat next_pid=8 next_prio=120\n"
	" cat-8  [000] ..... 1.000005: hop: from=8 to=7 load=0.5 who=sh\n"
	"\n@@ map\n";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = xasprintf("%.*s", (int)size, data);
	char *rest = text;
	const char *expression = strsep(&rest, "\n"), *tids = strsep(&rest, "\n");
	struct window_options window = { strsep(&rest, "\n") };
	struct filter_options filter = { .expressions = { &expression, 1 },
					 .tids = { &tids, !!tids } };
	AUTO_FREE char *files = xasprintf("%s%s", trace, rest ?: "");
	const char *folder = harness_write((const uint8_t *)files, strlen(files));
	AUTO_FREE char *path = xasprintf("%s/trace", folder);
	AUTO_FREE char *map = xasprintf("%s/map", folder);
	struct query query;

	if (!harness_open(path, map, &query))
		return 0;
	error_free(window_resolve(query.timeline, &window, &query.window));
	error_free(filter_create(query.timeline, query.vocabulary, &filter, &query.filter));
	harness_use(&query, size);
	harness_close(&query);
	return 0;
}
