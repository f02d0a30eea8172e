/* The system call that each thread is in. */
#include <inttypes.h>

#include "event/names.h"
#include "model/pairs.h"

enum {
	I386_EXECVE = 11,
	X86_64_EXECVE = 59,
};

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
