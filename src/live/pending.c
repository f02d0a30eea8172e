/* Stand-ins, so that the command links. Delete each as you land the real one; the last deletes the
 * file. */
#include "live/pending.h"
struct error *relay_feed_create(const char *url, const struct relay_options *options,
				struct feed **feed)
{
	return error_new("no");
}
