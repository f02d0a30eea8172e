/* To be deleted, with pending.c, once every feed exists. */
#include "formats/live.h"
#include "record/record.h"
struct error *local_feed_create(const struct record_options *options,
				const struct open_options *open, struct feed **feed);
struct error *ssh_feed_create(const char *url, const struct record_options *options,
			      const struct open_options *open, struct feed **feed);
