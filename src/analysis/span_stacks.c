#include "analysis/span_stacks.h"

uint64_t span_stacks_other_place(struct span_stacks *stacks, const struct moment *now,
				 const struct meaning *meaning)
{
	bool has_id = meaning->contexts[CONTEXT_INNER_TID].field;
	uint32_t number = context_or(meaning, now->event, CONTEXT_INNER_TID, now->event->cpu);

	stacks->guessed_threads |= !has_id && meaning->flags & MEANS_USERSPACE;
	return (now->track->index + 1ULL) << 33 | (has_id ? 1ULL << 32 : 0) | number;
}

bool span_stacks_is_repeat(struct span_stacks *stacks, uint32_t kind, const struct moment *now,
			   const struct thread *thread)
{
	if (stacks->timeline->tracks.count == 1 || !thread)
		return false;
	uint64_t key = (uint64_t)kind << 44 ^ (uint64_t)thread->machine->index << 32 ^
		       (uint32_t)thread->tid;

	return has_other_witness(&stacks->witnesses, key, now);
}

static void unlink_stack(struct span_stacks *stacks, struct span_stack *stack)
{
	*(stack->older ? &stack->older->newer : &stacks->oldest) = stack->newer;
	*(stack->newer ? &stack->newer->older : &stacks->newest) = stack->older;
}

static void link_as_newest(struct span_stacks *stacks, struct span_stack *stack)
{
	stack->older = stacks->newest;
	stack->newer = NULL;
	*(stacks->newest ? &stacks->newest->newer : &stacks->oldest) = stack;
	stacks->newest = stack;
}

static void free_spare(struct span_stacks *stacks)
{
	if (!stacks->spare)
		return;
	stacks->room -= stacks->spare->capacity;
	free(stacks->spare->spans);
	free(stacks->spare);
	stacks->spare = NULL;
}

/* One is kept, since a thread's outermost span tends to be followed by another. */
static void retire(struct span_stacks *stacks, struct span_stack *stack)
{
	while (stack->depth)
		stacks->counts.never_ended += !stack->spans[--stack->depth].is_unasked;
	map_remove(&stacks->by_key, stack->key);
	unlink_stack(stacks, stack);
	free_spare(stacks);
	stacks->spare = stack;
}

static struct span_stack *use_stack(struct span_stacks *stacks, uint64_t key)
{
	struct span_stack *stack = map_get(&stacks->by_key, key);

	if (stack) {
		unlink_stack(stacks, stack);
	} else {
		stack = stacks->spare ?: xcalloc(1, sizeof(*stack));
		stacks->spare = NULL;
		stack->key = key;
		map_put(&stacks->by_key, key, stack);
	}
	link_as_newest(stacks, stack);
	return stack;
}

static void remove_spans(struct span_stack *stack, uint32_t first, uint32_t count)
{
	stack->depth -= count;
	if (first < stack->depth)
		memmove(stack->spans + first, stack->spans + first + count,
			(stack->depth - first) * sizeof(*stack->spans));
}

static void make_room(struct span_stacks *stacks, struct span_stack *stack)
{
	if (stack->capacity == MAX_SPAN_DEPTH) {
		remove_spans(stack, 0, MAX_SPAN_DEPTH / 2);
		stacks->counts.never_ended += MAX_SPAN_DEPTH / 2;
		stacks->evicted += MAX_SPAN_DEPTH / 2;
		return;
	}
	uint32_t more = stack->capacity ?: 1;

	stacks->room += more;
	stack->capacity += more;
	stack->spans = xreallocarray(stack->spans, stack->capacity, sizeof(*stack->spans));
	while (stacks->room > MAX_OPEN_SPANS && stacks->oldest != stack) {
		stacks->evicted += stacks->oldest->depth;
		retire(stacks, stacks->oldest);
		free_spare(stacks);
	}
}

static int64_t time_in_window(const struct span_stacks *stacks, int64_t begin, int64_t end)
{
	struct span part = span_intersection((struct span){ begin, end }, stacks->window);

	return max(span_length(part), 0);
}

/* Pairs may overlap, so the time since the stack last changed is the innermost one's own. */
static void credit_innermost(const struct span_stacks *stacks, struct span_stack *stack,
			     int64_t now)
{
	if (stack->depth && stack->key % LAYER_COUNT < LAYER_KERNEL_FUNCTIONS) {
		int64_t *self = &stack->spans[stack->depth - 1].self_ns;

		*self = add_saturating(*self, time_in_window(stacks, stack->changed_at, now));
	}
	stack->changed_at = now;
}

static bool is_whole(const struct span_stacks *stacks, const struct open_span *open)
{
	return model_track_is_whole(stacks->model, open->track, open->is_userspace, open->begin);
}

struct open_span *span_stacks_push(struct span_stacks *stacks, uint64_t key, const char *name,
				   const struct moment *now, const struct meaning *meaning)
{
	const struct span_request *request = stacks->request;
	struct span_stack *stack = use_stack(stacks, key);

	/* What was open at a gap may have ended in it, and so encloses nothing. */
	while (stack->depth && unlikely(!is_whole(stacks, &stack->spans[stack->depth - 1]))) {
		stack->depth--;
		model_doubts(stacks->model)->cut_by_gaps++;
	}
	credit_innermost(stacks, stack, now->time);
	if (unlikely(stack->depth == stack->capacity))
		make_room(stacks, stack);
	stack->spans[stack->depth] = (struct open_span){
		.name = name,
		.begin = now->time,
		.marks = now->marks,
		.track = now->track,
		.note = request->begun ? request->begun(request->context, now) : NULL,
		.cpu = now->event->cpu,
		.is_userspace = meaning->flags & MEANS_USERSPACE,
	};
	return &stack->spans[stack->depth++];
}

/* A call's own time starts as minus that of its callees, which the tracer may have timed itself. */
static void settle_call(struct span_stacks *stacks, struct span_stack *stack, uint32_t index,
			int64_t end)
{
	struct open_span *call = &stack->spans[index];
	int64_t time = time_in_window(stacks, call->begin, end);

	for (const struct open_span *left = call + 1; left < stack->spans + stack->depth; left++) {
		call->self_ns = add_saturating(call->self_ns, left->self_ns);
		stacks->counts.never_ended += !left->is_unasked;
	}
	stack->depth = index + 1;
	call->self_ns = max(add_saturating(call->self_ns, time), 0);
	if (index)
		call[-1].self_ns = subtract_saturating(call[-1].self_ns, time);
	while (index--) {
		struct open_span *outer = &stack->spans[index];

		if (outer->name == call->name) {
			outer->recursive_ns = add_saturating(outer->recursive_ns, time);
			break;
		}
	}
}

static void report(struct span_stacks *stacks, const struct span_stack *stack, uint32_t index,
		   const struct moment *now, struct matched_span *span)
{
	const struct open_span *open = &stack->spans[index];

	span->name = open->name;
	span->span.begin = open->begin;
	span->note = open->note;
	span->first_thread =
		stack->key % LAYER_COUNT == LAYER_MATCHED ? open->thread : span->last_thread;
	span->first_track = open->track;
	span->first_cpu = open->cpu;
	span->marks = open->marks;
	span->self_ns = open->self_ns;
	span->recursive_ns = open->recursive_ns;
	span->outer = stack->spans;
	span->depth = index;
	stacks->counts.found++;
	stacks->request->found(stacks->request->context, now, span);
}

void span_stacks_end(struct span_stacks *stacks, struct span_stack *stack, uint32_t index,
		     const struct moment *now, struct matched_span *span)
{
	const struct open_span *open = &stack->spans[index];

	credit_innermost(stacks, stack, now->time);
	if (span->kind == SPAN_FUNCTION)
		settle_call(stacks, stack, index, span->span.end);
	if (!is_whole(stacks, open) ||
	    (open->track != now->track &&
	     !(model_track_is_whole(stacks->model, now->track, false, open->begin) &&
	       model_track_is_whole(stacks->model, now->track, true, open->begin))))
		model_doubts(stacks->model)->cut_by_gaps++;
	else if (span->span.end < open->begin)
		model_doubts(stacks->model)->inconsistencies++;
	else if (!open->is_unasked)
		report(stacks, stack, index, now, span);
	remove_spans(stack, index, 1);
	if (!stack->depth)
		retire(stacks, stack);
}

void span_stacks_give_up(struct span_stacks *stacks, uint64_t key, const char *name)
{
	struct span_stack *stack = map_get(&stacks->by_key, key);

	for (uint32_t i = 0; stack && i < stack->depth; i++) {
		if (stack->spans[i].name != name)
			continue;
		remove_spans(stack, i, 1);
		stacks->counts.never_ended++;
		if (!stack->depth)
			retire(stacks, stack);
		return;
	}
}

void span_stacks_clear(struct span_stacks *stacks)
{
	while (stacks->oldest)
		retire(stacks, stacks->oldest);
	free_spare(stacks);
	map_free(&stacks->by_key);
	map_free(&stacks->witnesses);
}
