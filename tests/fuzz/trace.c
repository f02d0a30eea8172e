/* A trace of the format FUZZED_FORMAT, through its reader, the model and the printers. */
#include <sys/stat.h>

#include "formats/format.h"
#include "harness.h"

#ifndef FUZZED_FORMAT
#define FUZZED_FORMAT ctf_format
#endif

/* By the first two bytes of gzip and of zstd. */
static bool is_compressed(const uint8_t *data, size_t size)
{
	return size > 2 && (!memcmp(data, "\x1f\x8b", 2) || !memcmp(data, "\x28\xb5", 2));
}

static bool is_of_format(const char *path, const uint8_t *data, size_t size)
{
	struct file_pool files = { 0 };
	struct open_options options = { &files };
	struct input input = { path, .options = &options };
	struct stat status;

	if (!stat(path, &status) && S_ISREG(status.st_mode)) {
		error_free(file_open(&files, path, &input.file));
		input.head = data;
		input.head_size = min(size, (size_t)INPUT_HEAD_SIZE);
	}
	bool is_recognized = size && FUZZED_FORMAT.recognize(&input);

	file_close(input.file);
	return is_recognized;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *path = harness_write(data, size);
	struct query query;

	if (!is_compressed(data, size) && !is_of_format(path, data, size))
		return 0;
	if (harness_open(path, NULL, &query)) {
		harness_use(&query, size);
		harness_close(&query);
	}
	return 0;
}
