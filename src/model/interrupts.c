/* The stack of hard interrupts, softirqs and timers on each CPU. */
#include <fnmatch.h>

#include "event/names.h"
#include "model/state.h"

static enum cause softirq_cause(int64_t number)
{
	switch (number) {
	case SOFTIRQ_TIMER:
	case SOFTIRQ_HRTIMER:
		return CAUSE_TIMER;
	case SOFTIRQ_NET_TX:
	case SOFTIRQ_NET_RX:
		return CAUSE_NETWORK;
	case SOFTIRQ_BLOCK:
		return CAUSE_DISK;
	default:
		return CAUSE_UNKNOWN;
	}
}

/* By the names that drivers give their handlers. */
static enum cause device_cause(const char *name)
{
	static const struct {
		const char *glob;
		enum cause cause;
	} devices[] = {
		{ "nvme*q*", CAUSE_DISK },
		{ "virtio*-req.*", CAUSE_DISK },
		{ "virtio*-request", CAUSE_DISK },
		{ "ahci*", CAUSE_DISK },
		{ "ata_*", CAUSE_DISK },
		{ "megasas*", CAUSE_DISK },
		{ "mpt[23]sas*", CAUSE_DISK },
		{ "blkif*", CAUSE_DISK },
		{ "eth[0-9]*", CAUSE_NETWORK },
		{ "en[ops][0-9]*", CAUSE_NETWORK },
		{ "*-TxRx-*", CAUSE_NETWORK },
		{ "virtio*-input.*", CAUSE_NETWORK },
		{ "virtio*-output.*", CAUSE_NETWORK },
		{ "iwlwifi*", CAUSE_NETWORK },
		{ "arch_timer", CAUSE_TIMER },
		{ "timer*", CAUSE_TIMER },
	};

	for (size_t i = 0; i < ARRAY_SIZE(devices); i++)
		if (!fnmatch(devices[i].glob, name, 0))
			return devices[i].cause;
	return CAUSE_UNKNOWN;
}

enum cause interrupt_cause(const struct interrupt *interrupt)
{
	if (interrupt->cause || interrupt->kind != INTERRUPT_HARD || !interrupt->name)
		return interrupt->cause;
	return device_cause(interrupt->name);
}

static struct interrupt describe_interrupt(struct model *model, enum interrupt_kind kind)
{
	struct interrupt interrupt = { .kind = kind,
				       .number = (int32_t)operand(model, OPERAND_NUMBER, NO_ID),
				       .begin = model->now.time,
				       .raised = TIME_MIN,
				       .marks = model->now.marks };
	struct text text = operand_text(model->binding, model->now.event, OPERAND_TEXT);
	const char *name = model->binding->subject;

	if (kind == INTERRUPT_SOFT) {
		interrupt.cause = softirq_cause(interrupt.number);
		name = labels_name(&softirq_labels, interrupt.number);
	} else if (kind == INTERRUPT_TIMER || (name && !strcmp(name, "local_timer"))) {
		interrupt.cause = CAUSE_TIMER;
	}
	if (text.length)
		interrupt.name = model_intern(model, text.data, text.length);
	else if (name)
		interrupt.name = model_intern(model, name, strlen(name));
	return interrupt;
}

/* An interrupt does not interrupt itself: the earlier entry was a repeat, or lost its exit. */
static void enter_interrupt(struct model *model, struct tracked_cpu *own, enum interrupt_kind kind)
{
	struct interrupt interrupt = describe_interrupt(model, kind);
	struct cpu *cpu = &own->cpu;
	bool may_nest = model->binding->flags & BINDING_BARE_METAL;

	for (uint32_t level = 0; level < cpu->depth && !may_nest; level++) {
		const struct interrupt *outer = &cpu->interrupts[level];

		if (kind == INTERRUPT_SOFT ||
		    (outer->kind == kind && outer->name == interrupt.name &&
		     outer->number == interrupt.number &&
		     (kind == INTERRUPT_HARD || level + 1 == cpu->depth))) {
			cpu->depth = level;
			note_unpaired(model, FAMILY_INTERRUPTS);
		}
	}
	if (cpu->depth == MAX_NESTED_INTERRUPTS) {
		model->doubts.inconsistencies++;
		cpu->depth = 0;
	}
	if (kind == INTERRUPT_SOFT && (uint32_t)interrupt.number < SOFTIRQ_COUNT) {
		if (has_no_gap_since(own->gaps[FAMILY_INTERRUPTS], own->raised[interrupt.number]))
			interrupt.raised = own->raised[interrupt.number];
		if (interrupt.raised != TIME_MIN)
			interrupt.raiser = own->raisers[interrupt.number];
		own->raised[interrupt.number] = TIME_MIN;
	}
	cpu->interrupts[cpu->depth++] = interrupt;
}

static bool is_left(const struct model *model, const struct interrupt *interrupt,
		    enum interrupt_kind kind)
{
	const char *subject = model->binding->subject;

	return interrupt->kind == kind &&
	       interrupt->number == operand(model, OPERAND_NUMBER, interrupt->number) &&
	       (!subject || (interrupt->name && !strcmp(interrupt->name, subject)));
}

static void leave_interrupt(struct model *model, struct tracked_cpu *own, enum interrupt_kind kind)
{
	struct cpu *cpu = &own->cpu;
	uint32_t level = cpu->depth;

	while (level && !is_left(model, &cpu->interrupts[level - 1], kind))
		level--;
	if (!level) {
		note_unpaired(model, FAMILY_INTERRUPTS);
		return;
	}
	const struct interrupt *interrupt = &cpu->interrupts[--level];
	int64_t length = subtract_saturating(model->now.time, interrupt->begin);

	cpu->depth = level;
	if (length < 0 || !has_no_gap_since(own->gaps[FAMILY_INTERRUPTS], interrupt->begin)) {
		model->doubts.cut_by_gaps += kind != INTERRUPT_TIMER;
		return;
	}
	if (level) {
		struct interrupt *outer = &cpu->interrupts[level - 1];

		outer->nested_ns = add_saturating(
			outer->nested_ns, kind == INTERRUPT_TIMER ? interrupt->nested_ns : length);
	}
	if (kind != INTERRUPT_TIMER)
		NOTIFY(model, interrupt, &model->now, cpu, interrupt);
}

/*
 * Linux never switches inside a hard interrupt, so one that is still open has lost its exit. Under
 * PREEMPT_RT a softirq runs in a thread, and stops and goes on with it.
 */
void switch_interrupts(struct model *model, struct tracked_cpu *own, struct thread *previous,
		       struct thread *next)
{
	struct cpu *cpu = &own->cpu;
	struct interrupt *resumed = &tracked(next)->preempted_softirq;

	if (model->binding->flags & BINDING_BARE_METAL)
		return;
	if (cpu->depth && cpu->interrupts[0].kind == INTERRUPT_SOFT && previous &&
	    !previous->is_idle) {
		struct interrupt *stopped = &tracked(previous)->preempted_softirq;

		*stopped = cpu->interrupts[0];
		stopped->earlier_ns = add_saturating(
			stopped->earlier_ns, subtract_saturating(model->now.time, stopped->begin));
	}
	cpu->depth = 0;
	if (resumed->kind && model_saw_every_run(next, resumed->begin) &&
	    has_no_gap_since(own->gaps[FAMILY_INTERRUPTS], resumed->begin)) {
		/* Otherwise its delay from being raised would seem to last until now. */
		resumed->raised = TIME_MIN;
		resumed->begin = model->now.time;
		cpu->interrupts[cpu->depth++] = *resumed;
	}
	resumed->kind = INTERRUPT_NONE;
}

/* Without the kernel's flags, an interrupt that was not recorded passes for a thread's own code. */
static uint32_t raising_thread(const struct model *model, const struct cpu *cpu)
{
	const struct thread *thread = cpu->current;

	if (!thread || thread->is_idle || cpu->depth)
		return 0;
	uint64_t flags = context_or(model->binding, model->now.event, CONTEXT_FLAGS,
				    thread->syscall.name ? 0 : TRACE_FLAG_HARDIRQ);

	return flags & (TRACE_FLAG_HARDIRQ | TRACE_FLAG_SOFTIRQ) ? 0 : thread->serial;
}

static void raise_softirq(struct model *model, struct tracked_cpu *cpu, enum softirq number)
{
	uint32_t raiser = raising_thread(model, &cpu->cpu);

	if (cpu->raised[number] == TIME_MIN) {
		cpu->raised[number] = model->now.time;
		cpu->raisers[number] = raiser;
	} else if (cpu->raisers[number] != raiser) {
		cpu->raisers[number] = 0;
	}
}

void apply_interrupt_event(struct model *model, struct tracked_cpu *cpu)
{
	uint64_t number = operand(model, OPERAND_NUMBER, NO_ID);

	switch (model->binding->kind) {
	case KIND_SOFTIRQ_RAISE:
		if (number < SOFTIRQ_COUNT)
			raise_softirq(model, cpu, number);
		break;
	case KIND_IRQ_ENTRY:
		enter_interrupt(model, cpu, INTERRUPT_HARD);
		break;
	case KIND_SOFTIRQ_ENTRY:
		enter_interrupt(model, cpu, INTERRUPT_SOFT);
		break;
	case KIND_TIMER_ENTRY:
		enter_interrupt(model, cpu, INTERRUPT_TIMER);
		break;
	case KIND_IRQ_EXIT:
		leave_interrupt(model, cpu, INTERRUPT_HARD);
		break;
	case KIND_SOFTIRQ_EXIT:
		leave_interrupt(model, cpu, INTERRUPT_SOFT);
		break;
	default:
		leave_interrupt(model, cpu, INTERRUPT_TIMER);
	}
}
