#include "symbols/build_id.h"

#include <elf.h>
#include <fcntl.h>

#include "base/bytes.h"
#include "base/file.h"

struct build_id running_kernel_build_id(void)
{
	AUTO_BUFFER file = { 0 };
	struct build_id id = { 0 };

	read_and_close(open("/sys/kernel/notes", O_RDONLY | O_CLOEXEC), SIZE_MAX, &file);
	for (struct bytes notes = { (uint8_t *)file.data, file.size }; bytes_left(&notes);) {
		uint32_t name_size = bytes_u32(&notes), value_size = bytes_u32(&notes);
		uint32_t type = bytes_u32(&notes);
		/* Both are padded to a multiple of 4 bytes. */
		struct bytes name = bytes_slice(&notes, (name_size + 3) & ~3U);
		struct bytes value = bytes_slice(&notes, (value_size + 3) & ~3U);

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
