#include "symbols/build_id.h"

#include <elf.h>

#include "base/bytes.h"

static struct bytes take_padded(struct bytes *notes, uint32_t size)
{
	struct bytes taken = bytes_slice(notes, size);

	bytes_take(notes, -size % 4);
	return taken;
}

struct build_id build_id_from_notes(const void *data, size_t size)
{
	struct bytes notes = { data, size };
	struct build_id id = { 0 };

	while (bytes_left(&notes)) {
		uint32_t name_size = bytes_u32(&notes), value_size = bytes_u32(&notes);
		uint32_t type = bytes_u32(&notes);
		struct bytes name = take_padded(&notes, name_size);
		struct bytes value = take_padded(&notes, value_size);

		if (type == NT_GNU_BUILD_ID && value.size && name.size == sizeof(ELF_NOTE_GNU) &&
		    !memcmp(name.data, ELF_NOTE_GNU, name.size))
			memcpy(id.bytes, value.data, min(value.size, sizeof(id.bytes)));
	}
	return id;
}

char *build_id_path(const char *root, const uint8_t *id, size_t size, const char *suffix)
{
	struct buffer path = { 0 };

	buffer_printf(&path, "%s/.build-id/", root);
	for (size_t i = 0; i < size; i++)
		buffer_printf(&path, i ? "%02x" : "%02x/", id[i]);
	buffer_add_text(&path, suffix);
	return buffer_text(&path);
}
