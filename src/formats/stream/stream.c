/* Reads the pipe form by unpacking it into a folder, which is removed once its files are open. */
#include <endian.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/formats.h"
#include "formats/merged/manifest.h"
#include "formats/stream/frames.h"

enum {
	MAX_NAME_SIZE = 200,
	COPY_SIZE = 1 << 20,
	/* For the files that are opened only for a moment. */
	SPARE_DESCRIPTORS = 4,
};

struct unpacker {
	const struct input *input;
	char *folder;
	int descriptor; /* Of the folder. */
	string_list names;
	uint64_t offset; /* Of the frame. */
	bool has_ended;
	struct buffer data;
	struct arena arena;
};

#define FAULT(unpacker, ...) error_at((unpacker)->input->path, (unpacker)->offset, __VA_ARGS__)

/* A name can lead nowhere but into the folder. */
static bool is_proper_name(const char *name, size_t size)
{
	return size && name[0] != '/' &&
	       strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_./") == size &&
	       !strstr(name, "..");
}

static struct error *load(struct unpacker *unpacker, uint64_t offset, uint64_t size)
{
	unpacker->data.size = 0;
	return file_load(unpacker->input->file, unpacker->offset + offset, size, "a frame",
			 &unpacker->data);
}

static struct error *add_file(struct unpacker *unpacker, struct frame_header frame)
{
	if (frame.size > MAX_NAME_SIZE || frame.file != unpacker->names.count)
		return FAULT(unpacker, "a file's name is too long, or out of turn");
	if ((int)frame.file + SPARE_DESCRIPTORS >=
	    unpacker->input->options->files->descriptors_left)
		return FAULT(unpacker, "it has more files than can be kept open; raise ulimit -n");
	TRY(load(unpacker, sizeof(frame), frame.size));
	const char *name = arena_strdup(&unpacker->arena, buffer_text(&unpacker->data));

	if (!is_proper_name(name, frame.size) ||
	    mknodat(unpacker->descriptor, name, S_IFREG | 0600, 0))
		return FAULT(unpacker, "a file cannot have the name \"%s\"", name);
	vector_push(&unpacker->names, name);
	return NULL;
}

static struct error *add_data(struct unpacker *unpacker, struct frame_header frame)
{
	if (frame.file >= unpacker->names.count)
		return FAULT(unpacker, "there is data for a file that has no name");
	int output = openat(unpacker->descriptor, unpacker->names.items[frame.file],
			    O_WRONLY | O_APPEND | O_CLOEXEC);
	struct error *error = NULL;

	if (output < 0)
		return error_errno("%s", unpacker->folder);
	for (uint64_t done = 0; !error && done < frame.size; done += COPY_SIZE) {
		error = load(unpacker, sizeof(frame) + done,
			     min(frame.size - done, (uint64_t)COPY_SIZE));
		if (!error && !write_all(output, unpacker->data.data, unpacker->data.size))
			error = error_errno("%s", unpacker->folder);
	}
	close(output);
	return error;
}

static struct error *unpack_frame(struct unpacker *unpacker)
{
	const struct file *file = unpacker->input->file;
	struct frame_header frame;

	if (file_read(file, unpacker->offset, &frame, sizeof(frame)) < sizeof(frame))
		return FAULT(unpacker, "the stream stops before its end");
	frame = (struct frame_header){ le32toh(frame.type), le32toh(frame.file),
				       le64toh(frame.size) };
	if (frame.size > file->size - unpacker->offset - sizeof(frame))
		return FAULT(unpacker, "the stream stops within a frame");
	if (frame.type == FRAME_FILE)
		TRY(add_file(unpacker, frame));
	else if (frame.type == FRAME_DATA)
		TRY(add_data(unpacker, frame));
	unpacker->has_ended = frame.type == FRAME_END;
	unpacker->offset += sizeof(frame) + frame.size;
	return NULL;
}

static struct error *unpack(struct unpacker *unpacker)
{
	if (mkdirat(unpacker->descriptor, MERGED_FOLDER, 0700) ||
	    mkdirat(unpacker->descriptor, MERGED_SIDE_STREAMS, 0700))
		return error_errno("%s", unpacker->folder);
	while (!unpacker->has_ended)
		TRY(unpack_frame(unpacker));
	return unpacker->offset < unpacker->input->file->size
		       ? FAULT(unpacker, "something follows the stream's end")
		       : NULL;
}

static void remove_folder(struct unpacker *unpacker)
{
	vector_for_each(name, &unpacker->names)
		unlinkat(unpacker->descriptor, *name, 0);
	unlinkat(unpacker->descriptor, MERGED_SIDE_STREAMS, AT_REMOVEDIR);
	unlinkat(unpacker->descriptor, MERGED_FOLDER, AT_REMOVEDIR);
	close(unpacker->descriptor);
	rmdir(unpacker->folder);
	vector_free(&unpacker->names);
	buffer_free(&unpacker->data);
	arena_free(&unpacker->arena);
}

static struct error *open_stream(struct input *input, source_list *sources)
{
	AUTO_FREE char *folder = xasprintf("%s/weft-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	size_t first = sources->count;

	if (input->head_size < STREAM_SIGNATURE_SIZE ||
	    memcmp(input->head, STREAM_SIGNATURE, STREAM_SIGNATURE_SIZE) != 0)
		return error_at(input->path, 0,
				"this Weft does not read that version of the stream");
	if (!mkdtemp(folder))
		return error_errno("%s", folder);
	struct unpacker unpacker = { input, folder, open(folder, O_DIRECTORY | O_CLOEXEC),
				     .offset = STREAM_SIGNATURE_SIZE };
	struct error *damage = unpack(&unpacker);
	struct error *error =
		merged_format.open(&(struct input){ folder, .options = input->options }, sources);

	remove_folder(&unpacker);
	if (error && damage) {
		error_free(error);
		return damage;
	}
	if (error)
		return error_prefix(error, "%s", input->path);
	sources->items[first]->path = arena_strdup(&sources->items[first]->arena, input->path);
	source_note_damage(sources->items[first], damage);
	return NULL;
}

static bool recognize(const struct input *input)
{
	size_t size = strlen(STREAM_SIGNATURE_PREFIX);

	return input->head_size > size && !memcmp(input->head, STREAM_SIGNATURE_PREFIX, size);
}

const struct format stream_format = { recognize, open_stream };
