/*
 * Each level is cut into chunks, which are the block file's blocks. A chunk holds the groups whose
 * summaries make one group of the level above, and that group ends with the chunk's place.
 *
 *	interval: gap, length, style, name, other
 *	summary:  gap, length, count, busy, the longest interval, the size of its group
 *
 * A gap counts from the end of the entry before it in the group, or else from the group's begin.
 */
#include "index/interval_tree.h"

#include "index/varint.h"

enum {
	INTERVALS_IN_GROUP = 16,
	FANOUT = 8,
	MAX_LEVELS = 24, /* For more intervals than there are nanoseconds. */
	ENTRY_ROOM = 10 * VARINT_ROOM,
	/* Sleep counts this much less for a summary's longest interval, or it would always win. */
	SLEEP_DISCOUNT = 16,
};

struct level {
	struct buffer chunk;
	uint32_t group_start; /* In the chunk, of the unfinished group. */
	uint32_t count;	      /* Of that group's entries. */
	struct summary group; /* Of them. */
};

struct interval_tree_builder {
	int64_t end;
	uint32_t height;
	struct level levels[];
};

static inline int64_t weight(const struct interval *interval)
{
	bool is_sleep = interval->style == STYLE_UNKNOWN || interval->style == STYLE_BLOCKED ||
			interval->style == STYLE_IDLE || interval->style == STYLE_HALT;

	return (interval->end - interval->begin) / (is_sleep ? SLEEP_DISCOUNT : 1);
}

static inline struct summary summarize(struct interval interval, bool of_states)
{
	bool is_busy = !of_states || interval.style == STYLE_RUNNING;

	return (struct summary){ interval.begin, interval.end, 1,
				 is_busy ? interval.end - interval.begin : 0, interval };
}

static inline void join(struct summary *into, const struct summary *next)
{
	if (!into->count) {
		*into = *next;
		return;
	}
	into->end = next->end;
	into->count += next->count;
	into->busy_ns += next->busy_ns;
	if (weight(&next->longest) > weight(&into->longest))
		into->longest = next->longest;
}

static inline char *put_interval(char *out, const struct interval *interval, int64_t after)
{
	out = put_varint(out, interval->begin - after);
	out = put_varint(out, interval->end - interval->begin);
	out = put_varint(out, interval->style);
	out = put_varint(out, interval->name);
	return put_varint(out, interval->other);
}

static inline struct interval take_interval(struct varints *in, int64_t after)
{
	struct interval interval;

	interval.begin = (int64_t)(after + take_varint(in));
	interval.end = (int64_t)(interval.begin + take_varint(in));
	interval.style = take_varint(in);
	interval.name = take_varint(in);
	interval.other = take_varint(in);
	return interval;
}

static void add_level(struct interval_tree *tree)
{
	uint32_t height = tree->builder ? tree->builder->height : 0;

	tree->builder = xreallocarray(tree->builder, 1,
				      sizeof(struct interval_tree_builder) +
					      (height + 1) * sizeof(struct level));
	tree->builder->levels[height] = (struct level){ 0 };
	tree->builder->height = height + 1;
}

static void add_summary(struct level *level, const struct summary *summary, size_t group_size)
{
	char *out = buffer_reserve(&level->chunk, ENTRY_ROOM);

	out = put_varint(out, level->count ? summary->begin - level->group.end : 0);
	out = put_varint(out, summary->end - summary->begin);
	out = put_varint(out, summary->count);
	out = put_varint(out, summary->busy_ns);
	out = put_interval(out, &summary->longest, summary->begin);
	buffer_commit(&level->chunk, put_varint(out, group_size));
	join(&level->group, summary);
	level->count++;
}

/* The group of intervals is full. That may fill the group above it, and so on. */
static void end_group(struct interval_tree *tree, struct block_file *block_file)
{
	for (uint32_t height = 1;; height++) {
		if (tree->builder->height == height)
			add_level(tree);
		struct level *above = &tree->builder->levels[height], *level = above - 1;

		add_summary(above, &level->group, level->chunk.size - level->group_start);
		level->group_start = level->chunk.size;
		level->group.count = level->count = 0;
		if (above->count < FANOUT)
			return;
		struct file_block block = block_file_add(block_file, level->chunk.data,
							 level->chunk.size, height == 1);

		add_varint(&above->chunk, block.offset);
		add_varint(&above->chunk, block.size);
		level->chunk.size = level->group_start = 0;
	}
}

int64_t interval_tree_end(const struct interval_tree *tree)
{
	return tree->builder ? tree->builder->end : TIME_MIN;
}

void interval_tree_add(struct interval_tree *tree, struct block_file *block_file,
		       struct interval interval, bool of_states)
{
	interval.begin = max(interval.begin, interval_tree_end(tree));
	if (interval.begin > interval.end || unlikely(tree->top.size))
		return;
	if (unlikely(!tree->builder))
		add_level(tree);
	struct level *level = tree->builder->levels;
	struct summary summary = summarize(interval, of_states);

	buffer_commit(&level->chunk,
		      put_interval(buffer_reserve(&level->chunk, 5UL * VARINT_ROOM), &interval,
				   level->count ? level->group.end : interval.begin));
	join(&level->group, &summary);
	tree->builder->end = interval.end;
	if (++level->count == INTERVALS_IN_GROUP)
		end_group(tree, block_file);
}

/* The top is what memory holds, from the highest level down. */
static void write_top(const struct interval_tree_builder *builder, struct buffer *out)
{
	add_varint(out, builder->height);
	for (uint32_t i = builder->height; i--;) {
		const struct level *level = &builder->levels[i];

		add_varint(out, level->group.begin);
		add_varint(out, level->count);
		add_varint(out, level->group_start);
		add_sized(out, level->chunk.data, level->chunk.size);
	}
}

void interval_tree_seal(struct interval_tree *tree, struct block_file *block_file)
{
	AUTO_BUFFER top = { 0 };

	if (!tree->builder)
		return;
	write_top(tree->builder, &top);
	tree->top = block_file_add(block_file, top.data, top.size, false);
	interval_tree_free(tree);
}

void interval_tree_free(struct interval_tree *tree)
{
	for (uint32_t i = 0; tree->builder && i < tree->builder->height; i++)
		buffer_free(&tree->builder->levels[i].chunk);
	free(tree->builder);
	tree->builder = NULL;
}

struct interval_tree_walk {
	struct interval_tree_reader *reader;
	struct block_file *block_file;
	struct summary pixel; /* The sum so far of the pixel that ends at @pixel_end. */
	int64_t pixel_end;
	struct buffer chunks[MAX_LEVELS];
};

/* A group of entries. @chunk_below holds what they sum up, or is NULL until that is loaded. */
struct interval_tree_group {
	struct varints entries;
	uint32_t count;
	int64_t begin;
	const struct varints *chunk_below;
};

static void end_pixel(struct interval_tree_walk *walk)
{
	if (walk->pixel.count)
		walk->reader->take(walk->reader, &walk->pixel);
	walk->pixel.count = 0;
}

/* Pixels lie at multiples of their width, so that a pan does not change what each one shows. */
static inline void add_to_pixel(struct interval_tree_walk *walk, const struct summary *summary)
{
	int64_t width = walk->reader->pixel_ns;

	if (summary->end - summary->begin >= width) {
		end_pixel(walk);
		walk->reader->take(walk->reader, summary);
		return;
	}
	if (summary->begin >= walk->pixel_end) {
		end_pixel(walk);
		walk->pixel_end = summary->begin - (summary->begin % width + width) % width + width;
	}
	join(&walk->pixel, summary);
}

static inline bool is_in_range(const struct interval_tree_walk *walk, const struct summary *summary)
{
	return summary->end >= walk->reader->range.begin &&
	       summary->begin <= walk->reader->range.end;
}

static void walk_intervals(struct interval_tree_walk *walk, struct interval_tree_group group)
{
	for (int64_t after = group.begin; group.count--;) {
		struct summary summary =
			summarize(take_interval(&group.entries, after), walk->reader->of_states);

		if (is_in_range(walk, &summary))
			add_to_pixel(walk, &summary);
		after = summary.end;
	}
}

static struct summary take_summary(struct varints *in, int64_t after)
{
	struct summary summary;

	summary.begin = (int64_t)(after + take_varint(in));
	summary.end = (int64_t)(summary.begin + take_varint(in));
	summary.count = take_varint(in);
	summary.busy_ns = take_varint(in);
	summary.longest = take_interval(in, summary.begin);
	return summary;
}

static struct varints part_of(struct varints chunk, uint64_t start)
{
	chunk.at += min(start, (uint64_t)(chunk.end - chunk.at));
	return chunk;
}

/* Empty if the block file no longer has it. */
static struct varints load_chunk(struct interval_tree_walk *walk, uint32_t level,
				 struct varints place)
{
	struct file_block block = { take_varint(&place) };

	block.size = take_varint(&place);
	return block_file_read(walk->block_file, block, &walk->chunks[level])
		       ? varints_of(&walk->chunks[level])
		       : (struct varints){ "", "" };
}

static void walk_group(struct interval_tree_walk *walk, uint32_t level,
		       struct interval_tree_group group)
{
	struct summary summaries[FANOUT];
	uint64_t starts[FANOUT + 1] = { 0 };
	struct varints chunk;

	if (!level) {
		walk_intervals(walk, group);
		return;
	}
	group.count = min(group.count, (uint32_t)FANOUT);
	for (uint32_t i = 0; i < group.count; i++) {
		summaries[i] = take_summary(&group.entries, i ? summaries[i - 1].end : group.begin);
		starts[i + 1] = starts[i] + take_varint(&group.entries);
	}
	for (uint32_t i = 0; i < group.count; i++) {
		const struct summary *it = &summaries[i];
		bool is_wide = it->end - it->begin >= walk->reader->pixel_ns;

		if (!is_in_range(walk, it))
			continue;
		if (is_wide && !group.chunk_below) {
			chunk = load_chunk(walk, level - 1, group.entries);
			group.chunk_below = &chunk;
		}
		if (is_wide && group.chunk_below->at != group.chunk_below->end)
			walk_group(walk, level - 1,
				   (struct interval_tree_group){
					   part_of(*group.chunk_below, starts[i]),
					   level > 1 ? FANOUT : INTERVALS_IN_GROUP, it->begin });
		else
			add_to_pixel(walk, it);
	}
}

static void walk_top(struct interval_tree_walk *walk, struct varints top)
{
	uint32_t height = min(take_varint(&top), (uint64_t)MAX_LEVELS);
	struct varints chunks[MAX_LEVELS];
	struct interval_tree_group groups[MAX_LEVELS];

	for (uint32_t level = height; level--;) {
		groups[level].begin = (int64_t)take_varint(&top);
		groups[level].count = take_varint(&top);
		uint64_t start = take_varint(&top);

		chunks[level] = take_sized(&top);
		groups[level].entries = part_of(chunks[level], start);
		groups[level].chunk_below = level ? &chunks[level - 1] : NULL;
	}
	for (uint32_t level = height; level--;)
		walk_group(walk, level, groups[level]);
	end_pixel(walk);
}

void interval_tree_read(const struct interval_tree *tree, struct block_file *block_file,
			struct interval_tree_reader *reader)
{
	struct interval_tree_walk walk = { reader, block_file, .pixel_end = TIME_MIN };
	AUTO_BUFFER top = { 0 };

	if (tree->builder)
		write_top(tree->builder, &top);
	else if (!block_file_read(block_file, tree->top, &top))
		return;
	walk_top(&walk, varints_of(&top));
	for (size_t i = 0; i < MAX_LEVELS; i++)
		buffer_free(&walk.chunks[i]);
}
