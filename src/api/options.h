/* From the public structures of options to those of the stages. */
#pragma once

#include "api/handles.h"

MUST_CHECK struct error *copy_options(void *copy, size_t size, const void *given, size_t least_size,
				      const char *type);

/*
 * Fills the zeroed @copy from @given, which may be NULL, or from an older or newer header. @last is
 * the last member that the first release had, and so never changes.
 */
#define COPY_OPTIONS(type, copy, given, last)                                                      \
	copy_options(copy, sizeof(struct type), given,                                             \
		     offsetof(struct type, last) + sizeof((copy)->last), #type)

/* These borrow, so the list must not be changed or freed. */
string_list borrow_list(const char *const *items);

static inline string_list borrow_optional(const char *const *item)
{
	return (string_list){ (const char **)item, !!*item };
}

/* A query, with a copy of what it was made from. Starts zeroed, and must not move. */
struct api_query {
	struct query query;
	struct weft_selection selection;
	struct filter_options filter;
	struct arena arena;
};

/* Close @api_query even if this fails. */
MUST_CHECK struct error *api_query_open(struct api_query *api_query, struct weft_timeline *timeline,
					const struct weft_selection *selection);
void api_query_close(struct api_query *api_query);

#define AUTO_API_QUERY CLEANUP(api_query_close) struct api_query
