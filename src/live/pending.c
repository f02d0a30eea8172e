/* Stand-ins, so that the command links. Delete each as you land the real one; the last deletes the
 * file. */
#include "live/pending.h"
struct error *local_feed_create(const struct record_options *options,
				const struct open_options *open, struct feed **feed)
{
	return error_new("no");
}
struct error *ssh_feed_create(const char *url, const struct record_options *options,
			      const struct open_options *open, struct feed **feed)
{
	return error_new("no");
}
bool pipe_can_be_followed(const uint8_t *head, size_t size)
{
	return false;
}
struct feed *pipe_feed_create(const struct live_pipe *pipe)
{
	return NULL;
}
struct error *relay_feed_create(const char *url, const struct relay_options *options,
				struct feed **feed)
{
	return error_new("no");
}
