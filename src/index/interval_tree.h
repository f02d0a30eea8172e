/*
 * An interval tree: intervals that follow one another in time, on disk, to be read at any
 * resolution.
 *
 * It is a tree that grows from the leaves. Sixteen intervals make a group, which has a summary in
 * the level above; there eight summaries make a group, and so on. A reader goes down only into what
 * is wider than a pixel, so its work depends on the pixels and not on the intervals. Memory holds
 * the last few groups of each level, until the interval tree is sealed.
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

struct interval {
	int64_t begin, end;
	uint32_t style, name, other;
};

/* One interval, or several. */
struct summary {
	int64_t begin, end;
	uint64_t count, busy_ns;
	struct interval longest;
};

/* A zeroed interval tree is empty. */
struct interval_tree {
	struct interval_tree_builder *builder; /* NULL once it is sealed. */
	struct file_block top;		       /* Where its root is, once it is sealed. */
};

/* The end of the last interval. The tree must not be sealed. */
int64_t interval_tree_end(const struct interval_tree *tree);
/* Any overlap with the last interval is cut off. With @of_states, only running counts as busy. */
void interval_tree_add(struct interval_tree *tree, struct block_file *block_file,
		       struct interval interval, bool of_states);
void interval_tree_seal(struct interval_tree *tree, struct block_file *block_file);
void interval_tree_free(struct interval_tree *tree);

struct interval_tree_reader {
	struct time_range range;
	int64_t pixel_ns;
	bool of_states;
	/* Gets, in time order, each interval of a pixel or more, and the rest summed by pixel. */
	void (*take)(struct interval_tree_reader *reader, const struct summary *summary);
};

void interval_tree_read(const struct interval_tree *tree, struct block_file *block_file,
			struct interval_tree_reader *reader);
