/*
 * Most of libFuzzer's own changes move bytes, which spoils every offset in a binary file and the
 * syntax of a text. These change one value and keep the rest sound, so they reach further.
 */
#include <ctype.h>

#include "harness.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);

struct mutation {
	uint8_t *data;
	size_t size, max_size;
	unsigned seed;
};

struct range {
	size_t begin, end;
};

static size_t pick(struct mutation *it, size_t count)
{
	return rand_r(&it->seed) % count;
}

/* At or beside a power of two, or its negative. */
static uint64_t edge(struct mutation *it)
{
	static const uint8_t shifts[] = {
		0, 0, 1, 2, 3, 5, 6, 7, 8, 15, 16, 24, 31, 32, 62, 63, 63
	};
	uint64_t value = (1ULL << shifts[pick(it, sizeof(shifts))]) - pick(it, 2);

	return pick(it, 4) ? value : -value;
}

static int is_in_word(int byte)
{
	return isalnum(byte) || byte == '_';
}

static int is_in_line(int byte)
{
	return byte != '\n';
}

/* The run of such bytes at a random place, or the next one. It may be empty. */
static struct range pick_run(struct mutation *it, int (*belongs)(int))
{
	size_t begin = pick(it, it->size);

	while (begin < it->size && !belongs(it->data[begin]))
		begin++;
	size_t end = begin;

	while (begin && belongs(it->data[begin - 1]))
		begin--;
	while (end < it->size && belongs(it->data[end]))
		end++;
	return (struct range){ begin, end };
}

static void replace(struct mutation *it, struct range old, const void *text, size_t length)
{
	AUTO_BUFFER tail = { 0 };

	buffer_add(&tail, text, length);
	buffer_add(&tail, it->data + old.end, it->size - old.end);
	it->size = min(old.begin + tail.size, it->max_size);
	memcpy(it->data + old.begin, buffer_text(&tail), it->size - old.begin);
}

static void change_text(struct mutation *it)
{
	if (pick(it, 2)) {
		AUTO_FREE char *number =
			xasprintf(pick(it, 3) ? "%llu" : "%lld", (unsigned long long)edge(it));

		replace(it, pick_run(it, isdigit), number, strlen(number));
		return;
	}
	int (*belongs)(int) = pick(it, 3) ? is_in_word : is_in_line;
	struct range from = pick_run(it, belongs);

	replace(it, pick_run(it, belongs), it->data + from.begin, from.end - from.begin);
}

/* Pages are mostly padding, so it looks for a place that is in use. */
static void change_binary(struct mutation *it)
{
	size_t width = 1 << pick(it, 4), at = pick(it, it->size);
	uint64_t value = edge(it);

	for (int tries = 0; tries < 50 && !it->data[at]; tries++)
		at = pick(it, it->size);
	at -= pick(it, min(at + 1, (size_t)4));
	if (pick(it, 2))
		memcpy(it->data + at, &value, min(width, it->size - at));
	else
		LLVMFuzzerMutate(it->data + at, 1, 1);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	struct mutation it = { data, size, max_size, seed };

	if (!size || size > max_size || !pick(&it, 3))
		return LLVMFuzzerMutate(data, size, min(max_size, size + 256));
	/* A folder has files of both kinds. */
	bool has_text = !memchr(data, 0, size) || (data[0] == '\n' && pick(&it, 3));

	if (has_text || !pick(&it, 20))
		change_text(&it);
	else
		change_binary(&it);
	return it.size;
}
