/* Names for the values that LTTng records as bare numbers, and the kernel's own formats name. */
#include "event/names.h"
#include "model/dialects.h"

/* The first three hold in every kernel, and the rest since 4.14. */
static const struct label state_names[] = {
	LABEL(0, "R"),	  LABEL(0x1, "S"),  LABEL(0x2, "D"),  LABEL(0x4, "T"),	LABEL(0x8, "t"),
	LABEL(0x10, "X"), LABEL(0x20, "Z"), LABEL(0x40, "P"), LABEL(0x80, "I"), LABEL(0x100, "R+"),
};

static const struct labels state_labels = { SORTED_LABELS(state_names) };
static const struct labels old_state_labels = { LABELS_SORTED, .items = state_names, .count = 3 };

static const struct labels *exit_labels(struct arena *arena, const struct meaning *meaning)
{
	const struct field *isa = meaning->operands[OPERAND_ISA];

	if (meaning->operands[OPERAND_INSTRUCTION])
		return &riscv_exit_labels;
	if (!isa)
		return meaning->operands[OPERAND_RESULT] ? &arm64_exception_labels : NULL;
	struct labels *vmx = arena_copy(arena, &vmx_exit_labels, sizeof(*vmx));
	struct labels *svm = arena_copy(arena, &svm_exit_labels, sizeof(*svm));

	vmx->selector = svm->selector = isa;
	vmx->selected_by = KVM_ISA_VMX;
	svm->selected_by = KVM_ISA_SVM;
	vmx->otherwise = svm;
	return vmx;
}

static const struct labels *known_labels(struct arena *arena, const struct source *source,
					 const struct meaning *meaning)
{
	switch (meaning->term) {
	case TERM_SWITCH:
		return meaning->dead_bits & 0xc0 ? &old_state_labels : &state_labels;
	case TERM_VM_EXIT:
		return exit_labels(arena, meaning);
	case TERM_SOFTIRQ_RAISE:
	case TERM_SOFTIRQ_ENTRY:
	case TERM_SOFTIRQ_EXIT:
		return &softirq_labels;
	case TERM_SYSCALL_ENTRY:
		return syscall_labels(arena, meaning->flags & MEANS_32_BIT
						     ? compat_arch(source->arch)
						     : source->arch);
	default:
		return NULL;
	}
}

void supply_value_names(struct arena *arena, const struct source *source, struct meaning *meaning)
{
	const struct field **operand =
		&meaning->operands[meaning->term == TERM_SWITCH ? OPERAND_STATE : OPERAND_NUMBER];

	if (!*operand || ((*operand)->labels && (*operand)->labels->kind != LABELS_RANGES))
		return;
	const struct labels *labels = known_labels(arena, source, meaning);

	if (!labels)
		return;
	struct field *named = arena_copy(arena, *operand, sizeof(*named));

	named->labels = labels;
	*operand = meaning->named_operand = named;
}
