/* Where events are missing: the gaps of each source, machine and CPU. */
#include "model/state.h"

static void extend(struct gap_history *gaps, struct time_range gap, int ongoing)
{
	if (!gaps->ongoing && gap.begin > gaps->until)
		gaps->clear = (struct time_range){ gaps->until, gap.begin };
	else
		gaps->clear.end = min(gaps->clear.end, gap.begin);
	gaps->until = max(gaps->until, gap.end);
	gaps->ongoing += ongoing;
}

void add_gap(struct model *model, int32_t cpu_number, unsigned families, struct time_range range,
	     int ongoing)
{
	struct tracked_machine *machine = model->source->machine;
	struct tracked_cpu *only = find_cpu(model, cpu_number);

	for (enum family family = 0; family < FAMILY_COUNT; family++) {
		if (!(families & FAMILY_BIT(family)))
			continue;
		extend(&machine->gaps[family], range, ongoing);
		if (only) {
			extend(&only->gaps[family], range, ongoing);
			continue;
		}
		extend(&machine->everywhere[family], range, ongoing);
		vector_for_each(cpu, &machine->cpus)
			if (*cpu)
				extend(&(*cpu)->gaps[family], range, ongoing);
	}
}

void forget_cpu(struct model *model, struct tracked_cpu *cpu, unsigned families)
{
	if (families & FAMILY_BIT(FAMILY_INTERRUPTS))
		cpu->cpu.depth = 0;
	if (families & FAMILY_BIT(FAMILY_SCHEDULER))
		vacate_cpu(model, cpu);
}

static void close_gap(struct model *model, size_t index)
{
	struct tracked_source *source = model->source;
	struct open_gap gap = source->open_gaps.items[index];
	struct time_range now = { model->now.time, model->now.time };

	source->open_gaps.items[index] = source->open_gaps.items[--source->open_gaps.count];
	extend(&source->gaps[gap.userspace], now, -1);
	add_gap(model, gap.cpu, gap.families, now, -1);
	if (gap.finding)
		model->findings->survey->gaps.items[gap.finding - 1].end = now.end;
}

static bool ends_gap(const struct model *model, const struct open_gap *gap,
		     const struct event *event)
{
	if (gap->stream != ANY_STREAM_OF_CPU)
		return gap->stream == event->batch->stream;
	return gap->cpu == event->cpu && !(model->binding->flags & BINDING_USERSPACE);
}

void close_open_gaps(struct model *model, const struct event *event)
{
	for (size_t i = model->source->open_gaps.count; i--;)
		if (ends_gap(model, &model->source->open_gaps.items[i], event))
			close_gap(model, i);
}

void begin_gap(struct model *model, struct open_gap gap, struct time_range range, bool is_open)
{
	struct tracked_source *source = model->source;
	struct tracked_cpu *only = find_cpu(model, gap.cpu);
	/* Before its first event, a source has yet to take up the families that no other has. */
	unsigned families = source->trusted | (source->has_begun ? 0 : ~source->machine->covered);
	unsigned scheduler = families & FAMILY_BIT(FAMILY_SCHEDULER);

	gap.families = gap.userspace ? 0 : families & ALL_FAMILIES;
	/* What began at the gap's first instant began before it. */
	range.end = max(range.end, add_saturating(range.begin, 1));
	/* Runs are known until the gap begins, so the scheduler's own blind spot comes last. */
	add_gap(model, gap.cpu, gap.families & ~scheduler, range, is_open);
	vector_for_each(cpu, &source->machine->cpus) {
		if (!*cpu || (only && *cpu != only) || gap.userspace)
			continue;
		if (scheduler && (*cpu)->cpu.current && range.begin < model->now.time)
			cut_state_at(model, (*cpu)->cpu.current, range.begin);
		forget_cpu(model, *cpu, gap.families);
		if ((size_t)(*cpu)->cpu.number < source->running.count)
			source->running.items[(*cpu)->cpu.number] = NO_ID;
		(*cpu)->has_switched |= !!scheduler;
	}
	add_gap(model, gap.cpu, gap.families & scheduler, range, is_open);
	extend(&source->gaps[gap.userspace], range, is_open);
	if (is_open)
		vector_push(&source->open_gaps, gap);
}

void apply_gap(struct model *model, const struct event *event)
{
	uint32_t stream = event->batch->stream;
	struct open_gap gap = { stream, event->cpu,
				.userspace = stream_is_userspace(event->class->source, stream) };
	int64_t end = event_gap(event).end;

	model->source->machine->has_losses |= !gap.userspace;
	/* Damage of unknown extent lasts until the stream goes on. */
	begin_gap(model, gap, (struct time_range){ event->time, end },
		  end == event->time && event->class->role == ROLE_DAMAGE);
}

static void count_unreadable(struct model *model, const struct event_class *class)
{
	vector_for_each(events, &model->doubts.unreadable) {
		if (events->class->source == class->source &&
		    !strcmp(events->class->name, class->name)) {
			events->count++;
			return;
		}
	}
	vector_push(&model->doubts.unreadable, (struct unreadable_events){ class, 1 });
}

/* An event that cannot be read is as good as lost, so no interval of its family may span it. */
void apply_unreadable(struct model *model, struct tracked_cpu *cpu)
{
	struct tracked_source *source = model->source;
	enum event_kind kind = model->binding->intended_kind;
	unsigned family = FAMILY_BIT(intended_family(model->binding));
	struct time_range instant = { model->now.time, add_saturating(model->now.time, 1) };

	/* Another source gives this family. */
	if (!(source->trusted & family) && source->machine->covered & family)
		return;
	source->machine->has_losses = true;
	count_unreadable(model, model->now.event->class);
	/* These neither begin nor end an interval. */
	if (kind == KIND_PORT || kind == KIND_MMIO || kind == KIND_HYPERCALL)
		return;
	if (cpu && kind == KIND_SWITCH) {
		forget_cpu(model, cpu, family & source->trusted);
		if ((size_t)cpu->cpu.number < source->running.count)
			source->running.items[cpu->cpu.number] = NO_ID;
		cpu->has_switched = true;
	} else if (cpu && family == FAMILY_BIT(FAMILY_INTERRUPTS)) {
		forget_cpu(model, cpu, family & source->trusted);
	}
	if (family == FAMILY_BIT(FAMILY_FUNCTIONS))
		extend(&source->gaps[!!(model->binding->flags & BINDING_USERSPACE)], instant, 0);
	add_gap(model, cpu ? cpu->cpu.number : NO_ID, family & source->trusted, instant, 0);
}
