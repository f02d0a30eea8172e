/* Rebuilds a recording's folder from the frames of its pipe form. */
#pragma once

#include <endian.h>
#include <stdbool.h>

#include "base/error.h"
#include "base/vector.h"
#include "formats/stream/frames.h"

#define STREAM_MAX_NAME_SIZE 200

struct stream_folder {
	const char *path;
	int descriptor;
	string_list names; /* By the files' numbers. */
	struct arena arena;
};

static inline struct frame_header frame_header_at(const void *at)
{
	struct frame_header frame;

	memcpy(&frame, at, sizeof(frame));
	return (struct frame_header){ le32toh(frame.type), le32toh(frame.file),
				      le64toh(frame.size) };
}

bool stream_has_signature(const uint8_t *head, size_t size);
MUST_CHECK struct error *stream_check_version(const char *path, const uint8_t *head, size_t size);

/* @path is an empty folder, or NULL to keep only the names. Close it even if this fails. */
MUST_CHECK struct error *stream_folder_open(struct stream_folder *folder, const char *path);
/* Returns false if the name is invalid, or could lead outside the folder. */
bool stream_folder_add_file(struct stream_folder *folder, const char *name, size_t size);
MUST_CHECK struct error *stream_folder_append(struct stream_folder *folder, uint32_t file,
					      const void *data, size_t size);
/* Notes in the journal that a cut stream was complete up to @until, which is 0 if not known. */
MUST_CHECK struct error *stream_folder_end(struct stream_folder *folder, int64_t until,
					   bool is_unfinished);
/* Removes the folder and its files. */
void stream_folder_remove(struct stream_folder *folder);
void stream_folder_close(struct stream_folder *folder);
