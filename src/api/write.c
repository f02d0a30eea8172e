#include "api/options.h"
#include "open/output.h"

static struct error *check_stop(const void *context)
{
	const struct weft_write_options *options = context;

	return options->should_stop && options->should_stop(options->context)
		       ? error_new("interrupted")
		       : NULL;
}

static struct error *write_timeline(struct weft_timeline *timeline, const char *path,
				    const struct weft_write_options *given)
{
	struct weft_write_options options = { 0 };
	AUTO_API_QUERY api_query = { 0 };

	TRY(COPY_OPTIONS(weft_write_options, &options, given, context));
	if (!path || !*path)
		return error_usage("say where to write");
	struct analysis_options analysis = { .spans = borrow_list(options.spans),
					     .match = options.match };
	CLEANUP(output_free)
	struct output output = { path, options.format, options.force, options.split, &analysis };

	TRY(output_check(&output, &timeline->paths));
	collect_messages(timeline);
	TRY(api_query_open(&api_query, timeline, options.selection));
	TRY(output_write(&output, &api_query.query, (struct interruption){ check_stop, &options }));
	note_losses(&api_query.query);
	return NULL;
}

struct weft_error *weft_timeline_write(struct weft_timeline *timeline, const char *path,
				       const struct weft_write_options *options)
{
	USE_C_LOCALE;

	return publish_error(write_timeline(timeline, path, options));
}
