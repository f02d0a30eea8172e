#include "base/progress.h"

#include <stdio.h>

#include "base/clock.h"

bool progress_is_due(struct progress *progress)
{
	if (!progress)
		return false;
	int64_t now = clock_now(CLOCK_MONOTONIC_COARSE);

	if (!progress->next_ns)
		progress->next_ns = now + 500 * NS_PER_MS;
	if (now < progress->next_ns)
		return false;
	progress->next_ns = now + 100 * NS_PER_MS;
	return true;
}

void progress_show(struct progress *progress, const char *work, double fraction)
{
	if (!progress)
		return;
	fprintf(stderr, "\rweft: %s: %3.0f%%\033[K", work, 100 * max(0.0, min(fraction, 1.0)));
	progress->is_shown = true;
}

void progress_clear(struct progress *progress)
{
	if (!progress || !progress->is_shown)
		return;
	fputs("\r\033[K", stderr);
	progress->is_shown = false;
}
