#include "formats/relay/protocol.h"

#include <inttypes.h>

#include "base/units.h"
#include "formats/ctf/metadata/types.h"

#define SWAPPED (!HOST_IS_BIG_ENDIAN)

enum {
	MAJOR = 2,
	OLDEST_MINOR = 4,
	MINOR = 15, /* Names in the list have lengths, and sessions in CTF 2 are shown. */
	OLD_MACHINE_SIZE = 64,
};

enum protocol_command {
	CONNECT = 1,
	LIST_SESSIONS,
	ATTACH_SESSION,
	GET_NEXT_INDEX,
	GET_PACKET,
	GET_METADATA,
	GET_NEW_STREAMS,
	CREATE_SESSION,
};

enum {
	FLAG_NEW_METADATA = 1,
	FLAG_NEW_STREAM = 2,
};

enum {
	SEEK_BEGINNING = 1,
	SEEK_LAST,
};

enum {
	PACKET_OK = 1,
	PACKET_RETRY,
	PACKET_ERROR,
	PACKET_AT_END,
};

enum {
	METADATA_OK = 1,
	METADATA_NONE_NEW,
	METADATA_ERROR,
};

static void put32(struct relay_connection *connection, uint32_t value)
{
	store32(&value, value, SWAPPED);
	buffer_add(&connection->requests, &value, sizeof(value));
}

static void put64(struct relay_connection *connection, uint64_t value)
{
	put32(connection, value >> 32);
	put32(connection, value);
}

static void begin(struct relay_connection *connection, enum protocol_command command, uint64_t size)
{
	put64(connection, size);
	put32(connection, command);
	put32(connection, 0);
}

static void ask(struct relay_connection *connection, enum protocol_command command, uint64_t id)
{
	begin(connection, command, sizeof(id));
	put64(connection, id);
}

/* Declares @reply, a cursor over the next @size bytes. */
#define READ_REPLY(connection, reply, size)                                                        \
	uint8_t reply##_data[size];                                                                \
	struct bytes reply = { reply##_data, size, .swapped = SWAPPED };                           \
	TRY(relay_read(connection, reply##_data, size))

static struct error *unknown_status(struct relay_connection *connection, const struct bytes *reply,
				    uint32_t status, const char *what)
{
	return relay_protocol_error(connection, reply->size,
				    "the relay's %s has the unknown status %u", what, status);
}

static struct error *check_status(struct relay_connection *connection, const struct bytes *reply,
				  uint32_t status, uint32_t last, const char *what)
{
	return status && status <= last ? NULL : unknown_status(connection, reply, status, what);
}

static struct error *check_limit(struct relay_connection *connection, const struct bytes *reply,
				 uint64_t value, uint64_t limit, const char *what)
{
	if (value <= limit)
		return NULL;
	return relay_protocol_error(connection, reply->size,
				    "the relay claims %" PRIu64 " %s; the limit is %" PRIu64, value,
				    what, limit);
}

static struct error *create_viewer(struct relay_connection *connection)
{
	begin(connection, CREATE_SESSION, 0);
	READ_REPLY(connection, reply, 4);
	if (bytes_u32(&reply) != 1)
		return relay_protocol_error(connection, reply.size, "the relay refuses a viewer");
	return NULL;
}

struct error *relay_open(struct relay_connection *connection)
{
	TRY(relay_connect(connection));
	begin(connection, CONNECT, 20);
	put64(connection, UINT64_MAX);
	put32(connection, MAJOR);
	put32(connection, MINOR);
	put32(connection, 1); /* For commands, not notifications. */
	READ_REPLY(connection, reply, 20);
	bytes_u64(&reply);
	uint32_t major = bytes_u32(&reply), minor = bytes_u32(&reply);

	if (major != MAJOR || minor < OLDEST_MINOR)
		return relay_protocol_error(
			connection, reply.size,
			"this is not the live port of an LTTng relay: it claims version %u.%u, not 2.4 or later",
			major, minor);
	connection->peer->minor = min(minor, (uint32_t)MINOR);
	return create_viewer(connection);
}

static struct error *read_text(struct relay_connection *connection, char *text, size_t size)
{
	text[size] = '\0';
	return relay_read(connection, text, size);
}

static struct error *read_listed(struct relay_connection *connection, struct relay_listed *listed)
{
	uint32_t machine_size = OLD_MACHINE_SIZE, name_size = RELAY_MAX_NAME;

	READ_REPLY(connection, reply, 20);
	listed->id = bytes_u64(&reply);
	listed->period = bytes_u32(&reply) * NS_PER_US;
	listed->viewers = bytes_u32(&reply);
	listed->streams = bytes_u32(&reply);
	if (connection->peer->minor >= MINOR) {
		/* The version of CTF follows, which the metadata itself shows. */
		READ_REPLY(connection, sizes, 12);
		machine_size = bytes_u32(&sizes);
		name_size = bytes_u32(&sizes);
		TRY(check_limit(connection, &sizes, max(machine_size, name_size), RELAY_MAX_NAME,
				"bytes in a name"));
	}
	TRY(read_text(connection, listed->machine, machine_size));
	return read_text(connection, listed->name, name_size);
}

int relay_compare_names(const void *left, const void *right)
{
	const struct relay_listed *a = left, *b = right;

	return strverscmp(a->machine, b->machine) ?: strverscmp(a->name, b->name);
}

struct error *relay_list(struct relay_connection *connection, relay_listing *listing)
{
	begin(connection, LIST_SESSIONS, 0);
	READ_REPLY(connection, reply, 4);
	uint32_t count = bytes_u32(&reply);

	TRY(check_limit(connection, &reply, count, RELAY_MAX_SESSIONS, "sessions"));
	for (listing->count = 0; count--;)
		TRY(read_listed(connection, vector_add(listing)));
	vector_sort(listing, relay_compare_names);
	return NULL;
}

/* @statuses translates the protocol's status codes, which start at 1. */
static struct error *read_offer(struct relay_connection *connection,
				const enum relay_offer_status *statuses, uint32_t last,
				struct relay_offer *offer)
{
	READ_REPLY(connection, reply, 8);
	uint32_t status = bytes_u32(&reply);

	offer->count = bytes_u32(&reply);
	if (!status || status > last)
		return unknown_status(connection, &reply, status, "list of streams");
	offer->status = statuses[status - 1];
	return check_limit(connection, &reply, offer->count, RELAY_MAX_STREAMS, "streams");
}

struct error *relay_attach(struct relay_connection *connection, uint64_t session, bool from_start,
			   struct relay_offer *offer)
{
	static const enum relay_offer_status statuses[] = { OFFER_MADE, OFFER_HELD, OFFER_GONE,
							    OFFER_GONE, OFFER_GONE, OFFER_GONE };

	begin(connection, ATTACH_SESSION, 20);
	put64(connection, session);
	put64(connection, 0);
	put32(connection, from_start ? SEEK_BEGINNING : SEEK_LAST);
	return read_offer(connection, statuses, ARRAY_SIZE(statuses), offer);
}

void relay_ask_streams(struct relay_connection *connection, uint64_t session)
{
	ask(connection, GET_NEW_STREAMS, session);
}

struct error *relay_read_offer(struct relay_connection *connection, struct relay_offer *offer)
{
	static const enum relay_offer_status statuses[] = { OFFER_MADE, OFFER_LATER, OFFER_GONE,
							    OFFER_GONE };

	return read_offer(connection, statuses, ARRAY_SIZE(statuses), offer);
}

struct error *relay_read_offered(struct relay_connection *connection, struct relay_offered *stream)
{
	READ_REPLY(connection, reply, 20);
	stream->id = bytes_u64(&reply);
	stream->trace_id = bytes_u64(&reply);
	stream->is_metadata = bytes_u32(&reply);
	TRY(read_text(connection, stream->folder, sizeof(stream->folder) - 1));
	return read_text(connection, stream->name, sizeof(stream->name) - 1);
}

void relay_ask_index(struct relay_connection *connection, uint64_t stream)
{
	ask(connection, GET_NEXT_INDEX, stream);
}

struct error *relay_read_index(struct relay_connection *connection, struct relay_index *index)
{
	READ_REPLY(connection, reply, 64);
	index->offset = bytes_u64(&reply);
	uint64_t bits = bytes_u64(&reply);

	bytes_take(&reply, 8); /* The content's size is in the packet too. */
	index->begin = bytes_u64(&reply);
	index->end = bytes_u64(&reply);
	bytes_take(&reply, 8); /* And so is the count of discarded events. */
	index->stream_class_id = bytes_u64(&reply);
	uint32_t status = bytes_u32(&reply);

	TRY(check_status(connection, &reply, status, INDEX_AT_END, "index"));
	index->status = status;
	index->has_new_metadata = bytes_u32(&reply) & FLAG_NEW_METADATA;
	index->size = bits / 8;
	if (status != INDEX_PACKET)
		return NULL;
	if (!bits || bits % 8)
		return relay_protocol_error(connection, reply.size,
					    "the relay claims a packet of %" PRIu64 " bits", bits);
	return check_limit(connection, &reply, bits / 8, RELAY_MAX_PACKET_SIZE,
			   "bytes in a packet");
}

void relay_ask_packet(struct relay_connection *connection, uint64_t stream,
		      const struct relay_index *index)
{
	begin(connection, GET_PACKET, 20);
	put64(connection, stream);
	put64(connection, index->offset);
	put32(connection, index->size);
}

struct error *relay_read_packet(struct relay_connection *connection,
				const struct relay_index *index, struct buffer *data,
				enum relay_result *result)
{
	READ_REPLY(connection, reply, 12);
	uint32_t status = bytes_u32(&reply), size = bytes_u32(&reply), flags = bytes_u32(&reply);

	TRY(check_status(connection, &reply, status, PACKET_AT_END, "packet"));
	/* An old relay refuses a packet until the viewer has asked for what is new. */
	if (status == PACKET_RETRY ||
	    (status == PACKET_ERROR && flags & (FLAG_NEW_METADATA | FLAG_NEW_STREAM)))
		*result = RELAY_NOT_YET;
	else
		*result = status == PACKET_OK ? RELAY_GIVEN : RELAY_REFUSED;
	if (*result != RELAY_GIVEN)
		return NULL;
	if (size != index->size)
		return relay_protocol_error(connection, reply.size,
					    "the relay gives %u bytes of a packet of %u", size,
					    index->size);
	return relay_load(connection, data, size);
}

struct error *relay_get_metadata(struct relay_connection *connection, uint64_t stream,
				 struct buffer *data, enum relay_result *result)
{
	ask(connection, GET_METADATA, stream);
	READ_REPLY(connection, reply, 12);
	uint64_t size = bytes_u64(&reply);
	uint32_t status = bytes_u32(&reply);

	TRY(check_status(connection, &reply, status, METADATA_ERROR, "metadata"));
	TRY(check_limit(connection, &reply, size, CTF_MAX_METADATA_SIZE, "bytes of metadata"));
	if (status == METADATA_ERROR)
		*result = RELAY_REFUSED;
	else
		*result = status == METADATA_OK && size ? RELAY_GIVEN : RELAY_NOT_YET;
	return relay_load(connection, data, size);
}
