/* A pipe of any kind that can be followed, through its feed, the live merge and the printers. */
#include "formats/live.h"
#include "harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (pipe_can_be_followed(data, size))
		harness_follow(harness_write(data, size), size);
	return 0;
}
