/* The VM exit that each vCPU is in, and the name of its reason. */
#include <inttypes.h>

#include "model/pairs.h"

enum {
	ARM_EXCEPTION_TRAP = 2,
	RISCV_VIRTUAL_INSTRUCTION = 22,
	RISCV_WFI = 0x10500073,
};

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

	reason->name = model_printf(model, "%s", name ?: number);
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
