#include "formats/ctf/events.h"

/* One event in the making. It is small, and stays in registers. */
struct step {
	uint64_t position, clock, id;
	struct view view;
};

static inline const uint8_t *byte_at(const struct ctf_decoder *decoder, uint64_t position)
{
	return decoder->data + (position / 8 - decoder->data_offset);
}

static inline bool read_quick_header(const struct ctf_decoder *decoder,
				     const struct ctf_quick_header *header, struct step *step)
{
	uint64_t head = ctf_align(step->position, header->alignment);
	uint64_t rest = ctf_align(head + header->head_bits, header->rest_alignment);

	if (unlikely(head % 8 || rest + header->rest_bits > decoder->end))
		return false;
	step->id = ctf_quick_value(&header->id, byte_at(decoder, head));
	if (unlikely(step->id >= header->id_limit))
		return false;
	step->clock = ctf_advance_clock(step->clock,
					ctf_quick_value(&header->timestamp, byte_at(decoder, rest)),
					header->timestamp.mask);
	step->position = rest + header->rest_bits;
	return true;
}

/* Leaves its results in the decoder, and nothing in the output. */
static enum ctf_status decode_header(struct ctf_decoder *decoder, const struct ctf_plan *plan,
				     uint64_t position, uint64_t clock)
{
	uint8_t *out = decoder->out;
	struct view view;

	decoder->position = position;
	decoder->clock = clock;
	decoder->framing.values[CTF_EVENT_ID] = 0;
	enum ctf_status status = ctf_decode(decoder, plan, &view);

	decoder->out = out;
	return status;
}

static inline enum ctf_status read_header(struct ctf_decoder *decoder,
					  const struct ctf_stream_class *class, struct step *step)
{
	if (likely(read_quick_header(decoder, &class->quick_header, step)))
		return CTF_DONE;
	enum ctf_status status =
		decode_header(decoder, &class->event_header, step->position, step->clock);

	step->position = decoder->position;
	step->clock = decoder->clock;
	step->id = decoder->framing.values[CTF_EVENT_ID];
	return status;
}

static inline const struct ctf_body *find_body(const struct ctf_stream_class *class, uint64_t id)
{
	return likely(id < class->table_size) ? class->table[id] : map_get(&class->bodies, id);
}

/* With its zero; more than @limit if there is none. Most strings end within two words. */
static inline uint64_t string_size(const uint8_t *at, uint64_t limit)
{
	for (unsigned offset = 0; offset < 16; offset += 8) {
		uint64_t word = load64(at + offset, HOST_IS_BIG_ENDIAN);
		uint64_t zeros = (word - 0x0101010101010101) & ~word & 0x8080808080808080;

		if (zeros)
			return offset + __builtin_ctzll(zeros) / 8 + 1;
	}
	return strnlen((const char *)at, limit) + 1;
}

static inline enum ctf_status take_in_place(const struct ctf_decoder *decoder,
					    const struct ctf_body *body, struct step *step)
{
	uint64_t start = ctf_align(step->position, body->alignment), size = body->fixed_size;

	if (unlikely(start + 8 * size > decoder->end))
		return CTF_SHORT;
	const uint8_t *data = byte_at(decoder, start);

	if (body->shape != SHAPE_FIXED) {
		uint64_t available = (decoder->end - start) / 8;

		if (body->shape == SHAPE_STRING)
			size += string_size(data + size, available - size);
		else
			size += body->stride *
				min(field_integer(body->length, (struct view){ data, size, size }),
				    (uint64_t)UINT32_MAX);
		if (unlikely(size > available))
			return CTF_SHORT;
	}
	step->view = (struct view){ data, size, size };
	step->position = start + 8 * size;
	return CTF_DONE;
}

static inline enum ctf_status read_body(struct ctf_decoder *decoder, const struct ctf_body *body,
					bool is_wanted, struct step *step)
{
	if (likely(body->shape != SHAPE_DECODED))
		return take_in_place(decoder, body, step);
	uint8_t *out = decoder->out;
	struct view view;

	decoder->position = step->position;
	enum ctf_status status = ctf_decode(decoder, &body->plan, &view);

	if (status || !is_wanted)
		decoder->out = out;
	step->position = decoder->position;
	step->view = view;
	return status;
}

static enum ctf_status invalid(struct ctf_decoder *decoder, const char *problem)
{
	decoder->problem = problem;
	return CTF_INVALID;
}

enum ctf_status ctf_read_events(struct ctf_event_reader *reader, struct batch *batch)
{
	struct ctf_decoder *decoder = &reader->decoder;
	const struct ctf_stream_class *class = reader->class;
	struct event *event = batch->events + batch->count, *full = batch->events + batch->capacity;
	uint64_t position = decoder->position, clock = decoder->clock, floor = reader->floor;
	enum ctf_status status = CTF_DONE;

	while (position < decoder->end && event < full) {
		struct step step = { .position = position, .clock = clock };

		status = read_header(decoder, class, &step);
		if (unlikely(status))
			break;
		const struct ctf_body *body = find_body(class, step.id);

		if (unlikely(!body)) {
			reader->id = step.id;
			status = CTF_UNKNOWN_ID;
			break;
		}
		bool is_wanted = reader->wanted[body->class->index];

		status = read_body(decoder, body, is_wanted, &step);
		if (unlikely(status))
			break;
		if (unlikely(step.position == position)) {
			status = invalid(decoder, "it takes up no bits, so the packet cannot end");
			break;
		}
		if (unlikely(step.clock - floor > class->clock.last_value - floor)) {
			reader->clock = step.clock;
			status = step.clock < floor ? CTF_EARLY
						    : invalid(decoder, "its time is out of range");
			break;
		}
		position = step.position;
		clock = floor = step.clock;
		if (is_wanted)
			*event++ = (struct event){
				.time = ctf_clock_time(&class->clock, clock),
				.class = body->class,
				.data = step.view.data,
				.size = step.view.size,
				.cpu = reader->cpu,
				.tid = NO_ID,
				.pid = NO_ID,
				.vm = NO_ID,
				.vcpu = NO_ID,
				.batch = batch,
			};
	}
	batch->count = event - batch->events;
	decoder->position = position;
	decoder->clock = clock;
	reader->floor = floor;
	return status;
}
