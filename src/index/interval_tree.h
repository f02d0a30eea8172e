/*
 * A ribbon: bars that follow one another in time, on disk, to be read at any resolution.
 *
 * It is a tree that grows from the leaves. Sixteen bars make a group, which has a summary in the
 * level above; there eight summaries make a group, and so on. A reader goes down only into what is
 * wider than a pixel, so its work depends on the pixels and not on the bars. Memory holds the last
 * few groups of each level, until the ribbon is sealed.
 */
#pragma once

#include "index/block_file.h"
#include "timeline/timeline.h"

/* As STYLES in viewer/src/api.ts. */
enum style {
	STYLE_UNKNOWN,
	STYLE_RUNNING,
	STYLE_WAITING,
	STYLE_PREEMPTED,
	STYLE_BLOCKED,
	STYLE_UNINTERRUPTIBLE,
	STYLE_IDLE,
	STYLE_STOLEN,
	STYLE_SYSCALL,
	STYLE_EXIT,
	STYLE_HALT,
	STYLE_IRQ,
	STYLE_SOFTIRQ,
	STYLE_SPAN,
};

/* Times are within this of zero, so that no arithmetic on them overflows. */
#define FARTHEST_TIME (1LL << 60)

struct bar {
	int64_t begin, end;
	uint32_t style, name, other;
};

/* One bar, or several. */
struct summary {
	int64_t begin, end;
	uint64_t count, busy_ns;
	struct bar longest;
};

/* A zeroed ribbon is empty. */
struct ribbon {
	struct growth *growth; /* NULL once it is sealed. */
	struct block top;      /* From then on. */
};

/* The end of the last bar of one that is not sealed. */
int64_t ribbon_end(const struct ribbon *ribbon);
/* What overlaps the last bar is cut off. In a ribbon @of_states, only running counts as busy. */
void ribbon_add(struct ribbon *ribbon, struct vault *vault, struct bar bar, bool of_states);
void ribbon_seal(struct ribbon *ribbon, struct vault *vault);
void ribbon_free(struct ribbon *ribbon);

struct ribbon_reader {
	struct time_range range;
	int64_t pixel_ns;
	bool of_states;
	/* In time order: each bar of a pixel or more, and the rest summed up for each pixel. */
	void (*take)(struct ribbon_reader *reader, const struct summary *summary);
};

void ribbon_read(const struct ribbon *ribbon, struct vault *vault, struct ribbon_reader *reader);
