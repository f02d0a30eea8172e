/* The options of a trace.dat. Each reader returns false if its option is corrupt. */
#include <inttypes.h>

#include "base/units.h"
#include "formats/tracedat/container.h"

static char *copy_text(struct container *container, struct bytes option)
{
	return arena_strndup(&container->source->arena,
			     option.size ? (const char *)option.data : "", option.size);
}

static const char *copy_string(struct container *container, struct bytes *option)
{
	return arena_strdup(&container->source->arena, bytes_string(option));
}

const char *options_chosen_clock(struct container *container, struct bytes text)
{
	char *opening = strchr(copy_text(container, text), '[');

	if (!opening)
		return NULL;
	*strchrnul(opening, ']') = '\0';
	return opening + 1;
}

static bool add_to_offset(struct container *container, struct bytes option, int64_t unit)
{
	char *text = copy_text(container, option), *end;
	/* A negative one is written as 64 bits in hex. */
	uint64_t amount = strtoull(text, &end, 0) * unit;

	container->timing.offset = add_saturating(container->timing.offset, (int64_t)amount);
	return end != text;
}

static uint64_t number_after(const char *text, const char *label)
{
	const char *found = strstr(text, label);

	return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

/* The statistics of an instance follow a heading, which is an option of its own. */
static bool read_stats(struct container *container, struct bytes option)
{
	char *text = copy_text(container, option);

	text += strspn(text, "\n");
	if (!strncmp(text, "Buffer: ", 8)) {
		*strchrnul(text, '\n') = '\0';
		vector_push(&container->stats_instances, text + 8);
	} else if (!strncmp(text, "CPU: ", 5)) {
		vector_push(&container->stats,
			    (struct cpu_stats){
				    .instance = container->stats_instances.count,
				    .cpu = (int32_t)(number_after(text, "CPU: ") % MAX_CPUS),
				    .unread = number_after(text, "\nentries: "),
				    .read = number_after(text, "\nread events: "),
				    .dropped = number_after(text, "\ndropped events: "),
				    .overrun_commits = number_after(text, "\ncommit overrun: "),
			    });
	}
	return true;
}

const char *options_instance_name(const struct container *container, uint32_t ordinal)
{
	if (ordinal > container->stats_instances.count)
		return NULL;
	return ordinal ? container->stats_instances.items[ordinal - 1] : "";
}

static bool read_cpus(struct container *container, struct tracedat_instance *instance,
		      struct bytes *option)
{
	struct tracedat_section section;

	instance->clock = copy_string(container, option);
	instance->page_size = bytes_u32(option);
	if (container_section_at(container, instance->offset, &section) &&
	    section.id == OPTION_BUFFER)
		instance->compressed = section.compressed;
	else
		instance->compressed = container->compression.algorithm != ALGORITHM_NONE;
	for (uint32_t left = bytes_u32(option); left; left--) {
		uint32_t cpu = bytes_u32(option);
		uint64_t offset = bytes_u64(option), size = bytes_u64(option);

		if (option->overrun || cpu >= MAX_CPUS || offset > INT64_MAX || size > INT64_MAX)
			return false;
		/* A count of the chunks comes first, and is not part of the size. */
		offset += instance->compressed ? sizeof(uint32_t) : 0;
		if (size)
			vector_push(&instance->cpus,
				    (struct cpu_data){ (int32_t)cpu, offset, offset + size });
	}
	return is_page_size(instance->page_size);
}

static bool read_buffer(struct container *container, struct bytes option)
{
	struct tracedat_instance instance = { .offset = bytes_u64(&option) };

	instance.name = copy_string(container, &option);
	if ((container->version > 6 && !read_cpus(container, &instance, &option)) ||
	    option.overrun) {
		vector_free(&instance.cpus);
		return false;
	}
	vector_push(&container->instances, instance);
	return true;
}

static bool read_text_buffer(struct container *container, struct bytes option)
{
	struct tracedat_section section;

	if (!container_section_at(container, bytes_u64(&option), &section) ||
	    section.id != OPTION_BUFFER_TEXT)
		return false;
	section.offset += SECTION_HEADER_SIZE;
	container->text = section;
	return true;
}

static bool read_guest(struct container *container, struct bytes option)
{
	struct recorded_guest guest = { .name = copy_string(container, &option) };

	guest.trace_id = bytes_u64(&option);
	struct bytes pairs = bytes_slice(&option, 8 * (uint64_t)bytes_u32(&option));

	for (struct bytes ahead = pairs; bytes_left(&ahead); bytes_take(&ahead, 4)) {
		uint32_t vcpu = bytes_u32(&ahead);

		if (vcpu >= MAX_CPUS)
			return false;
		guest.vcpu_count = max(guest.vcpu_count, vcpu + 1);
	}
	if (option.overrun || container->guests.count == MAX_INSTANCES)
		return false;
	int32_t *tids = arena_new(&container->source->arena, int32_t, guest.vcpu_count);

	for (uint32_t i = 0; i < guest.vcpu_count; i++)
		tids[i] = NO_ID;
	while (bytes_left(&pairs)) {
		uint32_t vcpu = bytes_u32(&pairs);
		int32_t tid = (int32_t)bytes_u32(&pairs);

		tids[vcpu] = tid > 0 ? tid : NO_ID;
	}
	guest.vcpu_tids = tids;
	vector_push(&container->guests, guest);
	return true;
}

/* The offset that follows the two factors is one that trace-cmd does not apply. */
static bool read_tsc_factors(struct tracedat_timing *timing, struct bytes option)
{
	uint32_t multiplier = bytes_u32(&option), shift = bytes_u32(&option);

	if (option.overrun || shift > 32)
		return false;
	timing->tsc_multiplier = multiplier;
	timing->tsc_shift = shift;
	return true;
}

static bool read_option(struct container *container, uint16_t id, struct bytes option)
{
	switch (id) {
	case OPTION_DATE:
		container->timing.has_date = true;
		return add_to_offset(container, option, NS_PER_US);
	case OPTION_OFFSET:
		return add_to_offset(container, option, 1);
	case OPTION_CPUSTAT:
		return read_stats(container, option);
	case OPTION_BUFFER:
		return read_buffer(container, option);
	case OPTION_BUFFER_TEXT:
		return container->version == 6 || read_text_buffer(container, option);
	case OPTION_TRACECLOCK:
		container->has_clock_option = true;
		container->clock = options_chosen_clock(container, option);
		break;
	case OPTION_UNAME:
		container->uname = copy_text(container, option);
		break;
	case OPTION_LAST_BOOT_INFO:
		if (option.size && !memmem(option.data, option.size, ":# Current", 10))
			container->last_boot = copy_text(container, option);
		break;
	case OPTION_VERSION:
		container->recorder_version = copy_text(container, option);
		break;
	case OPTION_CPUCOUNT:
		/* gpuvis had this number first, for a table of its own. */
		if (option.size == sizeof(uint32_t))
			container->cpu_count = bytes_u32(&option);
		break;
	case OPTION_TRACEID:
		container->timing.trace_id = bytes_u64(&option);
		break;
	case OPTION_TIME_SHIFT:
		return timing_read_shift(&container->timing, &container->source->arena, option);
	case OPTION_GUEST:
		return read_guest(container, option);
	case OPTION_TSC2NSEC:
		return read_tsc_factors(&container->timing, option);
	case OPTION_FIRST_METADATA ... OPTION_FIRST_METADATA + METADATA_COUNT - 1:
		container->metadata_offsets[id - OPTION_FIRST_METADATA] = bytes_u64(&option);
		break;
	default:
		break;
	}
	return !option.overrun;
}

void options_read(struct container *container, uint16_t id, struct bytes option)
{
	if (!read_option(container, id, option))
		source_note_damage(container->source,
				   error_at(container->file->path, option.file_offset,
					    "option %" PRIu16 " is spoiled, and is left out", id));
}
