/* Pairs the events of block requests, through merges, requeues and partial completions. */
#pragma once

#include "base/map.h"
#include "model/model.h"

#define SECTOR_SIZE 512

struct block_request {
	int64_t inserted, issued; /* TIME_MIN if not seen. */
	uint64_t sector, sectors, sectors_left;
	struct thread *thread; /* May be NULL. It is kept. */
	/* "8:16" and "write". Each has one address, and lasts as long as the model. */
	const char *device, *direction;
	uint32_t device_number;
	uint32_t track; /* Its index. */
	marks_t marks;
	bool is_requeued, failed;
};

/* Those that are under way. Zeroed, there are none. */
struct block_requests {
	struct map queues;
};

/* Takes an event of FAMILY_BLOCK. Returns whether it completes a request that no gap has cut. */
bool block_requests_apply(struct block_requests *requests, struct model *model,
			  const struct moment *now, const struct meaning *meaning,
			  struct thread *thread, struct block_request *done);
void block_requests_visit_issued(const struct block_requests *requests,
				 void (*visit)(void *context, const struct block_request *request),
				 void *context);
void block_requests_free(struct block_requests *requests);

static inline int64_t block_request_begin(const struct block_request *request)
{
	return request->inserted == TIME_MIN ? request->issued : request->inserted;
}

static inline int64_t block_request_bytes(const struct block_request *request)
{
	return (int64_t)(request->sectors * SECTOR_SIZE);
}
