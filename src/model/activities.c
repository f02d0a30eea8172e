/* What threads and CPUs are in the middle of: system calls, interrupts and VM exits. */
#include <fnmatch.h>
#include <inttypes.h>

#include "event/names.h"
#include "model/dialects.h"
#include "model/state.h"

enum {
	ARM_EXCEPTION_TRAP = 2,
	RISCV_VIRTUAL_INSTRUCTION = 22,
	RISCV_WFI = 0x10500073,
	I386_EXECVE = 11,
	X86_64_EXECVE = 59,
};

static const char *intern_text(struct model *model, const char *text)
{
	return model_intern(model, text, strlen(text));
}

static inline bool is_whole_for(struct model *model, const struct thread *thread,
				enum family family, int64_t since)
{
	return likely(is_clear_since(model->source->machine->blind[family], since) &&
		      !model->source->chose_cpus) ||
	       model_is_whole_for(model, thread, family, since);
}

/* Begins and ends alternate, unless a filter on both has kept different ones. */
static inline void check_pairing(struct model *model, struct thread *thread, bool is_begin)
{
	struct tracked_thread *own = tracked(thread);
	unsigned family = FAMILY_BIT(model->binding->family);

	if (likely(!model->source->filtered_ends))
		return;
	if (own->paired_families & family && is_begin == !!(own->open_families & family))
		note_unpaired(model, model->binding->family);
	own->paired_families |= family;
	own->open_families = is_begin ? own->open_families | family : own->open_families & ~family;
}

static struct map *class_names(struct model *model)
{
	return &model->names_of_slot[model->now.event->class->slot];
}

static const char *number_name(const struct model *model, uint64_t number)
{
	const struct field *field = model->binding->operands[OPERAND_NUMBER];

	return field ? labels_name(field_labels(field, model->payload), number) : NULL;
}

/* The names of some tracepoints are those of the kernel's functions, not of the calls. */
static const char *proper_syscall_name(const char *name)
{
	static const char *const renamed[] = { "newstat", "newlstat", "newfstat", "newuname" };

	for (size_t i = 0; i < ARRAY_SIZE(renamed); i++)
		if (!strcmp(name, renamed[i]))
			return name + strlen("new");
	return !strcmp(name, "sendfile64") ? "sendfile"
	       : !strcmp(name, "umount")   ? "umount2"
					   : name;
}

static const char *compat_name(struct model *model, uint64_t number)
{
	struct tracked_source *source = model->source;

	if (!source->compat_syscalls)
		source->compat_syscalls =
			syscall_labels(&model->arena, compat_arch(source->trace->source->arch));
	return labels_name(source->compat_syscalls, number);
}

static const char *syscall_name(struct model *model, const struct thread *thread)
{
	int64_t number = operand(model, OPERAND_NUMBER, 0);
	bool is_compat = unlikely(tracked(thread)->is_32_bit) && !model->binding->subject;
	uint64_t key = number ^ (uint64_t)is_compat << 62;
	const char *name = map_get(class_names(model), key);
	AUTO_BUFFER text = { 0 };

	if (likely(name))
		return name;
	name = is_compat ? compat_name(model, number)
			 : model->binding->subject ?: number_name(model, number);
	if (name)
		buffer_add_text(&text, proper_syscall_name(name));
	else
		buffer_printf(&text, "%" PRId64, number);
	if (is_compat || model->binding->flags & BINDING_32_BIT)
		buffer_add_text(&text, " (32-bit)");
	name = model_intern(model, text.data, text.size);
	map_put(class_names(model), key, (void *)name);
	return name;
}

/* On x86-64 an execve returns under the number that it has for the new program. */
static void learn_word_size(struct model *model, struct thread *thread)
{
	int64_t number = operand(model, OPERAND_NUMBER, -1);

	if (unlikely(number == I386_EXECVE || number == X86_64_EXECVE) &&
	    !strncmp(thread->syscall.name, "execve", 6) && !operand(model, OPERAND_RESULT, -1) &&
	    !strcmp(model->source->trace->source->arch ?: "", "x86_64"))
		tracked(thread)->is_32_bit = number == I386_EXECVE;
}

/* Where only some calls are recorded at one end, an exit may not be that of the last entry. */
static bool ends_call(struct model *model, const struct thread *thread)
{
	const struct syscall *call = &thread->syscall;
	const struct binding *binding = model->binding;

	/* rt_sigreturn leaves as call -1. */
	if (binding->subject ? !strcmp(binding->subject, "unknown")
			     : operand(model, OPERAND_NUMBER, -1) == -1)
		return true;
	return syscall_name(model, thread) == call->name || !strncmp(call->name, "execve", 6);
}

void apply_syscall_event(struct model *model, struct thread *thread)
{
	struct syscall *call = &thread->syscall;

	check_pairing(model, thread, model->binding->kind == KIND_SYSCALL_ENTRY);
	if (model->binding->kind == KIND_SYSCALL_ENTRY) {
		*call = (struct syscall){ syscall_name(model, thread), model->now.time,
					  model->now.marks };
		return;
	}
	if (!call->name)
		return;
	if (!is_whole_for(model, thread, FAMILY_SYSCALLS, call->begin))
		model->doubts.cut_by_gaps++;
	else if (call->begin > model->now.time || !ends_call(model, thread))
		model->doubts.inconsistencies++;
	else
		NOTIFY(model, syscall, &model->now, thread);
	learn_word_size(model, thread);
	call->name = NULL;
}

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
		interrupt.name = intern_text(model, name);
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
		if (is_clear_since(own->blind[FAMILY_INTERRUPTS], own->raised[interrupt.number]))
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
	if (length < 0 || !is_clear_since(own->blind[FAMILY_INTERRUPTS], interrupt->begin)) {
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
	if (resumed->kind && model_kept_in_sight(next, resumed->begin) &&
	    is_clear_since(own->blind[FAMILY_INTERRUPTS], resumed->begin)) {
		/* Its delay has been waited out, and would else seem to last until now. */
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

/* RISC-V has no cause of its own for a halt. */
static bool is_riscv_wait(const struct model *model, uint64_t code)
{
	return code == RISCV_VIRTUAL_INSTRUCTION &&
	       operand(model, OPERAND_INSTRUCTION, 0) == RISCV_WFI;
}

static const char *exit_name(const struct model *model, uint64_t code, int64_t kind)
{
	static const char *const arm_kinds[] = { "IRQ", "SERROR", NULL, "ILLEGAL" };

	if (is_riscv_wait(model, code))
		return "WFI";
	/* On arm64 only a trap has an exception class. */
	if (kind != ARM_EXCEPTION_TRAP && (uint64_t)kind < ARRAY_SIZE(arm_kinds))
		return arm_kinds[kind];
	return number_name(model, code);
}

static __attribute__((noinline)) struct exit_reason *
add_exit_reason(struct model *model, uint64_t key, const char *name, uint64_t code)
{
	static const char *const halts[] = { "hlt", "idle-halt", "WFx", "WFI" };
	struct exit_reason *reason = arena_new(&model->arena, struct exit_reason, 1);
	AUTO_FREE char *number = xasprintf("%#" PRIx64, code);

	reason->name = intern_text(model, name ?: number);
	for (size_t i = 0; i < ARRAY_SIZE(halts); i++)
		reason->is_halt |= !strcasecmp(reason->name, halts[i]);
	map_put(class_names(model), key, reason);
	return reason;
}

/* Text may name a reason whose number Weft does not know. */
static const struct exit_reason *named_exit_reason(struct model *model)
{
	struct text text = operand_text(model->binding, model->now.event, OPERAND_TEXT);
	const char *name = model_intern(model, text.data, text.length);

	return map_get(class_names(model), (uintptr_t)name)
		       ?: add_exit_reason(model, (uintptr_t)name, name, 0);
}

static const struct exit_reason *exit_reason(struct model *model)
{
	if (unlikely(!model->binding->operands[OPERAND_NUMBER]))
		return named_exit_reason(model);
	/* RISC-V marks an interrupt in the top bit. */
	uint64_t mask = model->binding->operands[OPERAND_INSTRUCTION] ? UINT64_MAX : UINT32_MAX;
	uint64_t code = operand(model, OPERAND_NUMBER, 0) & mask;
	uint8_t isa = operand(model, OPERAND_ISA, 0);
	uint8_t kind = operand(model, OPERAND_RESULT, ARM_EXCEPTION_TRAP);
	uint64_t key = code | (uint64_t)isa << 32 | (uint64_t)kind << 40 |
		       (uint64_t)is_riscv_wait(model, code) << 48;

	return map_get(class_names(model), key)
		       ?: add_exit_reason(model, key, exit_name(model, code, kind), code);
}

void apply_exit_event(struct model *model, struct thread *thread)
{
	struct vm_exit *exit = &thread->exit;
	enum event_kind kind = model->binding->kind;

	if (unlikely(!thread->is_vcpu || (thread->vm == NO_ID && thread->pid != NO_ID)))
		become_vcpu(model, thread);
	/* On x86 KVM's id is the APIC id, which skips numbers in some topologies. */
	if (!tracked(thread)->has_cpu_number)
		thread->vcpu = (int32_t)operand(model, OPERAND_VCPU, thread->vcpu);
	if (kind == KIND_VM_EXIT || kind == KIND_VM_ENTRY)
		check_pairing(model, thread, kind == KIND_VM_EXIT);
	if (kind == KIND_VM_EXIT)
		*exit = (struct vm_exit){ exit_reason(model), model->now.time, model->now.marks };
	if (kind != KIND_VM_ENTRY || !exit->reason)
		return;
	if (!is_whole_for(model, thread, FAMILY_EXITS, exit->begin))
		model->doubts.cut_by_gaps++;
	else if (exit->begin > model->now.time)
		model->doubts.inconsistencies++;
	else
		NOTIFY(model, vm_exit, &model->now, thread);
	exit->reason = NULL;
}
