/* Reads the pipe form by unpacking it into a folder, which is removed once its files are open. */
#include "formats/format.h"
#include "formats/stream/folder.h"

enum {
	COPY_SIZE = 1 << 20,
	/* For the files that are opened only for a moment. */
	SPARE_DESCRIPTORS = 4,
};

struct unpacker {
	const struct input *input;
	struct stream_folder folder;
	uint64_t offset; /* Of the frame. */
	int64_t watermark;
	bool has_ended;
	struct buffer data;
};

#define FAULT(unpacker, ...) error_at((unpacker)->input->path, (unpacker)->offset, __VA_ARGS__)

static struct error *load(struct unpacker *unpacker, uint64_t offset, uint64_t size)
{
	unpacker->data.size = 0;
	return file_load(unpacker->input->file, unpacker->offset + offset, size, "a frame",
			 &unpacker->data);
}

static struct error *add_file(struct unpacker *unpacker, struct frame_header frame)
{
	if (frame.size > STREAM_MAX_NAME_SIZE || frame.file != unpacker->folder.names.count)
		return FAULT(unpacker, "a file's name is too long, or out of turn");
	if ((int)frame.file + SPARE_DESCRIPTORS >=
	    unpacker->input->options->files->descriptors_left)
		return FAULT(unpacker, "it has more files than can be kept open; raise ulimit -n");
	TRY(load(unpacker, sizeof(frame), frame.size));
	if (!stream_folder_add_file(&unpacker->folder, buffer_text(&unpacker->data), frame.size))
		return FAULT(unpacker, "a file cannot have the name \"%s\"", unpacker->data.data);
	return NULL;
}

static struct error *add_data(struct unpacker *unpacker, struct frame_header frame)
{
	if (frame.file >= unpacker->folder.names.count)
		return FAULT(unpacker, "there is data for a file that has no name");
	for (uint64_t done = 0; done < frame.size; done += COPY_SIZE) {
		TRY(load(unpacker, sizeof(frame) + done,
			 min(frame.size - done, (uint64_t)COPY_SIZE)));
		TRY(stream_folder_append(&unpacker->folder, frame.file, unpacker->data.data,
					 unpacker->data.size));
	}
	return NULL;
}

static struct error *take_watermark(struct unpacker *unpacker, struct frame_header frame)
{
	if (frame.size < sizeof(int64_t))
		return FAULT(unpacker, "a watermark has no time");
	TRY(load(unpacker, sizeof(frame), sizeof(int64_t)));
	unpacker->watermark = (int64_t)load64(unpacker->data.data, HOST_IS_BIG_ENDIAN);
	return NULL;
}

static struct error *unpack_frame(struct unpacker *unpacker)
{
	const struct file *file = unpacker->input->file;
	struct frame_header frame;

	if (file_read(file, unpacker->offset, &frame, sizeof(frame)) < sizeof(frame))
		return FAULT(unpacker, "the stream stops before its end");
	frame = frame_header_at(&frame);
	if (frame.size > file->size - unpacker->offset - sizeof(frame))
		return FAULT(unpacker, "the stream stops within a frame");
	if (frame.type == FRAME_FILE)
		TRY(add_file(unpacker, frame));
	else if (frame.type == FRAME_DATA)
		TRY(add_data(unpacker, frame));
	else if (frame.type == FRAME_WATERMARK)
		TRY(take_watermark(unpacker, frame));
	unpacker->has_ended = frame.type == FRAME_END;
	unpacker->offset += sizeof(frame) + frame.size;
	return NULL;
}

static struct error *unpack(struct unpacker *unpacker)
{
	while (!unpacker->has_ended)
		TRY(unpack_frame(unpacker));
	return unpacker->offset < unpacker->input->file->size
		       ? FAULT(unpacker, "something follows the stream's end")
		       : NULL;
}

static struct error *open_stream(struct input *input, source_list *sources)
{
	AUTO_FREE char *folder = xasprintf("%s/weft-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	size_t first = sources->count;

	TRY(stream_check_version(input->path, input->head, input->head_size));
	if (!mkdtemp(folder))
		return error_errno("%s", folder);
	struct unpacker unpacker = { input, .offset = STREAM_SIGNATURE_SIZE };
	struct error *damage = stream_folder_open(&unpacker.folder, folder) ?: unpack(&unpacker);
	struct error *error =
		(unpacker.has_ended ? NULL
				    : stream_folder_end(&unpacker.folder, unpacker.watermark, true))
			?: merged_format.open(&(struct input){ folder, .options = input->options },
					      sources);

	stream_folder_remove(&unpacker.folder);
	stream_folder_close(&unpacker.folder);
	buffer_free(&unpacker.data);
	if (error && damage) {
		error_free(error);
		return damage;
	}
	if (error)
		return error_prefix(error, "%s", input->path);
	source_rename(sources->items[first], input->path);
	source_note_damage(sources->items[first], damage);
	return NULL;
}

static bool recognize(const struct input *input)
{
	return stream_has_signature(input->head, input->head_size);
}

const struct format stream_format = { recognize, open_stream };
