/* GNU build ids, which identify a build of a program, a library or a kernel. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

/* A shorter id is padded with zeros. All zeros is none. */
struct build_id {
	uint8_t bytes[20];
};

static inline bool build_id_equals(struct build_id a, struct build_id b)
{
	return !memcmp(&a, &b, sizeof(a));
}

static inline bool build_id_is_known(struct build_id id)
{
	return !build_id_equals(id, (struct build_id){ 0 });
}

struct build_id running_kernel_build_id(void);
/* "ROOT/.build-id/ab/cdef...SUFFIX", for the caller to free. */
char *build_id_path(const char *root, const uint8_t *id, size_t size, const char *suffix);
