#include "model/dialects.h"

#define NEEDS(operand) (1U << OPERAND_##operand)
#define NEEDS_REQUEST (NEEDS(DEVICE) | NEEDS(SECTOR) | NEEDS(SIZE))

/* clang-format off */
const struct term_definition term_definitions[TERM_COUNT] = {
	[TERM_NONE]           = { NULL, FAMILY_NONE },
	[TERM_SWITCH]         = { "sched_switch", FAMILY_SCHEDULER, NEEDS(TID) | NEEDS(NEXT_TID) },
	[TERM_SWITCH_OUT]     = { "switch_out", FAMILY_SCHEDULER, NEEDS(TID) },
	[TERM_SWITCH_IN]      = { "switch_in", FAMILY_SCHEDULER, NEEDS(TID) },
	[TERM_OWN_SWITCH]     = { NULL, FAMILY_SCHEDULER, NEEDS(DIRECTION) | NEEDS(STATE) },
	[TERM_WAKING]         = { "sched_waking", FAMILY_SCHEDULER, NEEDS(TID) },
	[TERM_WAKEUP]         = { "sched_wakeup", FAMILY_SCHEDULER, NEEDS(TID) },
	[TERM_MIGRATE]        = { "sched_migrate_task", FAMILY_SCHEDULER, NEEDS(TID) | NEEDS(CPU) },
	[TERM_FORK]           = { "sched_process_fork", FAMILY_SCHEDULER, NEEDS(TID) },
	[TERM_NEW_TASK]       = { NULL, FAMILY_NONE, NEEDS(TID) | NEEDS(NUMBER) },
	[TERM_EXEC]           = { NULL, FAMILY_NONE },
	[TERM_RENAME]         = { "task_rename", FAMILY_NONE, NEEDS(COMM) },
	[TERM_THREAD_DUMP]    = { NULL, FAMILY_NONE, NEEDS(TID) },
	[TERM_RUNSTATE]       = { NULL, FAMILY_SCHEDULER,
				  NEEDS(VCPU) | NEEDS(STATE) | NEEDS(NEXT_STATE) },
	[TERM_VCPU_RUNNING]   = { NULL, FAMILY_SCHEDULER, NEEDS(VCPU) },
	[TERM_CREDIT]         = { NULL, FAMILY_NONE, NEEDS(VCPU) | NEEDS(NUMBER) },
	[TERM_CREDIT_RESET]   = { NULL, FAMILY_NONE },
	[TERM_SYSCALL_ENTRY]  = { "sys_enter", FAMILY_SYSCALLS },
	[TERM_SYSCALL_EXIT]   = { "sys_exit", FAMILY_SYSCALLS },
	[TERM_IRQ_ENTRY]      = { "irq_handler_entry", FAMILY_INTERRUPTS },
	[TERM_IRQ_EXIT]       = { "irq_handler_exit", FAMILY_INTERRUPTS },
	[TERM_SOFTIRQ_RAISE]  = { "softirq_raise", FAMILY_INTERRUPTS, NEEDS(NUMBER) },
	[TERM_SOFTIRQ_ENTRY]  = { "softirq_entry", FAMILY_INTERRUPTS, NEEDS(NUMBER) },
	[TERM_SOFTIRQ_EXIT]   = { "softirq_exit", FAMILY_INTERRUPTS, NEEDS(NUMBER) },
	[TERM_TIMER_ENTRY]    = { "hrtimer_expire_entry", FAMILY_INTERRUPTS },
	[TERM_TIMER_EXIT]     = { "hrtimer_expire_exit", FAMILY_INTERRUPTS },
	[TERM_BLOCK_INSERT]   = { "block_rq_insert", FAMILY_BLOCK, NEEDS_REQUEST },
	[TERM_BLOCK_ISSUE]    = { "block_rq_issue", FAMILY_BLOCK, NEEDS_REQUEST },
	[TERM_BLOCK_REQUEUE]  = { "block_rq_requeue", FAMILY_BLOCK, NEEDS_REQUEST },
	[TERM_BLOCK_COMPLETE] = { "block_rq_complete", FAMILY_BLOCK, NEEDS_REQUEST },
	[TERM_VM_EXIT]        = { "kvm_exit", FAMILY_EXITS, NEEDS(NUMBER) },
	[TERM_VM_ENTRY]       = { "kvm_entry", FAMILY_EXITS },
	[TERM_PORT]           = { "kvm_pio", FAMILY_EXITS, NEEDS(NUMBER) },
	[TERM_MMIO]           = { "kvm_mmio", FAMILY_EXITS, NEEDS(NUMBER) },
	[TERM_HYPERCALL]      = { "kvm_hypercall", FAMILY_EXITS, NEEDS(NUMBER) },
	[TERM_FUNCTION_ENTRY] = { "function_entry", FAMILY_FUNCTIONS, NEEDS(NUMBER) },
	[TERM_FUNCTION_EXIT]  = { "function_exit", FAMILY_FUNCTIONS },
	[TERM_MARKER]         = { "marker", FAMILY_NONE, NEEDS(TEXT) },
	[TERM_STACK]          = { NULL, FAMILY_NONE },
};

const char *const operand_names[OPERAND_COUNT] = {
	"tid", "pid", "comm", "state", "next_tid", "next_comm", "next_state", "inner_tid",
	"namespace", "cpu", "vcpu", "number", "result", "text", "isa", "direction", "device",
	"sector", "size", "instruction",
};

/* LTTng says "tid" where the kernel says "pid", and then means the process by "pid". */
#define WOKEN "tid=tid|pid comm=comm cpu=target_cpu"
#define REQUEST "device=dev sector=sector size=nr_sector direction=rwbs result=error|errors"
#define EXIT "number=exit_reason|esr_ec|hsr_ec isa=isa vcpu=vcpu_id result=ret"
#define ZEPHYR_THREAD "tid=thread_id comm=name"

const struct phrase known_phrases[] = {
	{ "sched_switch", TERM_SWITCH,
	  "tid=prev_tid|prev_pid comm=prev_comm state=prev_state next_tid=next_tid|next_pid "
	  "next_comm=next_comm" },
	{ "perf:switch", TERM_OWN_SWITCH, "direction=out state=preempt" },
	{ "sched_waking", TERM_WAKING, WOKEN },
	{ "sched_wakeup", TERM_WAKEUP, WOKEN },
	{ "sched_wakeup_new", TERM_WAKEUP, WOKEN },
	{ "sched_migrate_task", TERM_MIGRATE, "tid=tid|pid cpu=dest_cpu" },
	{ "sched_process_fork", TERM_FORK,
	  "tid=child_tid pid=child_pid comm=child_comm inner_tid=vtids namespace=child_ns_inum" },
	{ "sched_process_fork", TERM_FORK, "tid=child_pid comm=child_comm" },
	{ "sched_process_exit", TERM_NONE, "", MEANS_EXITING },
	{ "perf:exit", TERM_NONE, "", MEANS_EXITING },
	{ "task_newtask", TERM_NEW_TASK, "tid=pid number=clone_flags" },
	{ "sched_process_exec", TERM_EXEC, "text=filename tid=old_tid|old_pid" },
	{ "task_rename", TERM_RENAME, "tid=pid comm=newcomm text=oldcomm" },
	{ "lttng_statedump_process_state", TERM_THREAD_DUMP,
	  "tid=tid pid=pid comm=name state=status inner_tid=vtid namespace=ns_inum" },
	{ "lttng_statedump_process_pid_ns", TERM_THREAD_DUMP,
	  "tid=tid inner_tid=vtid namespace=ns_inum" },

	/* weft record adds the field "compat" to a 32-bit program's calls. */
	{ "sys_enter", TERM_SYSCALL_ENTRY, "number=id state=compat", MEANS_32_BIT,
	  .required = NEEDS(NUMBER) | NEEDS(STATE) },
	{ "sys_exit", TERM_SYSCALL_EXIT, "number=id result=ret state=compat", MEANS_32_BIT,
	  .required = NEEDS(RESULT) | NEEDS(STATE) },
	{ "sys_enter", TERM_SYSCALL_ENTRY, "number=id", .required = NEEDS(NUMBER) },
	{ "sys_exit", TERM_SYSCALL_EXIT, "number=id result=ret", .required = NEEDS(RESULT) },
	{ "syscall_entry_unknown", TERM_SYSCALL_ENTRY, "number=id" },
	{ "compat_syscall_entry_unknown", TERM_SYSCALL_ENTRY, "number=id", MEANS_32_BIT },
	{ "sys_enter_*", TERM_SYSCALL_ENTRY, "" },
	{ "sys_exit_*", TERM_SYSCALL_EXIT, "result=ret" },
	{ "syscall_entry_*", TERM_SYSCALL_ENTRY, "" },
	{ "syscall_exit_*", TERM_SYSCALL_EXIT, "result=ret" },
	{ "compat_syscall_entry_*", TERM_SYSCALL_ENTRY, "", MEANS_32_BIT },
	{ "compat_syscall_exit_*", TERM_SYSCALL_EXIT, "result=ret", MEANS_32_BIT },
	/* LTTng before 2.6. */
	{ "exit_syscall", TERM_SYSCALL_EXIT, "result=ret" },
	{ "sys_unknown", TERM_SYSCALL_ENTRY, "number=id" },
	{ "compat_sys_unknown", TERM_SYSCALL_ENTRY, "number=id", MEANS_32_BIT },
	{ "sys_*", TERM_SYSCALL_ENTRY, "" },
	{ "compat_sys_*", TERM_SYSCALL_ENTRY, "", MEANS_32_BIT },

	{ "irq_handler_entry", TERM_IRQ_ENTRY, "number=irq text=name" },
	{ "irq_handler_exit", TERM_IRQ_EXIT, "number=irq" },
	{ "irq_vectors:*_entry", TERM_IRQ_ENTRY, "" },
	{ "irq_vectors:*_exit", TERM_IRQ_EXIT, "" },
	{ "x86_irq_vectors_*_entry", TERM_IRQ_ENTRY, "" },
	{ "x86_irq_vectors_*_exit", TERM_IRQ_EXIT, "" },
	{ "softirq_raise", TERM_SOFTIRQ_RAISE, "number=vec" },
	{ "softirq_entry", TERM_SOFTIRQ_ENTRY, "number=vec" },
	{ "softirq_exit", TERM_SOFTIRQ_EXIT, "number=vec" },
	{ "irq_softirq_raise", TERM_SOFTIRQ_RAISE, "number=vec" },
	{ "irq_softirq_entry", TERM_SOFTIRQ_ENTRY, "number=vec" },
	{ "irq_softirq_exit", TERM_SOFTIRQ_EXIT, "number=vec" },
	{ "hrtimer_expire_entry", TERM_TIMER_ENTRY, "" },
	{ "hrtimer_expire_exit", TERM_TIMER_EXIT, "" },
	{ "timer_hrtimer_expire_entry", TERM_TIMER_ENTRY, "" },
	{ "timer_hrtimer_expire_exit", TERM_TIMER_EXIT, "" },
	{ "timer_expire_entry", TERM_TIMER_ENTRY, "" },
	{ "timer_expire_exit", TERM_TIMER_EXIT, "" },

	{ "block_rq_insert", TERM_BLOCK_INSERT, REQUEST },
	{ "block_rq_issue", TERM_BLOCK_ISSUE, REQUEST },
	{ "block_rq_requeue", TERM_BLOCK_REQUEUE, REQUEST },
	{ "block_rq_complete", TERM_BLOCK_COMPLETE, REQUEST },

	{ "kvm_exit", TERM_VM_EXIT, EXIT },
	{ "kvm_exit", TERM_VM_EXIT, "number=scause instruction=stval" },
	{ "kvm_exit", TERM_VM_EXIT, "text=exit_reason vcpu=vcpu_id", .required = NEEDS(TEXT) },
	{ "kvm_x86_exit", TERM_VM_EXIT, EXIT },
	{ "kvm_entry", TERM_VM_ENTRY, "vcpu=vcpu_id" },
	{ "kvm_x86_entry", TERM_VM_ENTRY, "vcpu=vcpu_id" },
	{ "kvm_pio", TERM_PORT, "number=port direction=rw" },
	{ "kvm_x86_pio", TERM_PORT, "number=port direction=rw" },
	{ "kvm_mmio", TERM_MMIO, "number=gpa direction=type" },
	{ "kvm_fast_mmio", TERM_MMIO, "number=gpa", MEANS_WRITE },
	{ "kvm_x86_fast_mmio", TERM_MMIO, "number=gpa", MEANS_WRITE },
	{ "kvm_hypercall", TERM_HYPERCALL, "number=nr" },
	{ "kvm_x86_hypercall", TERM_HYPERCALL, "number=nr" },

	{ "funcgraph_entry", TERM_FUNCTION_ENTRY, "number=func|func_id" },
	{ "fgraph_retaddr_entry", TERM_FUNCTION_ENTRY, "number=func" },
	{ "funcgraph_exit", TERM_FUNCTION_EXIT, "number=func|func_id" },
	{ "lttng_ust_cyg_profile*:func_entry", TERM_FUNCTION_ENTRY, "number=addr" },
	{ "lttng_ust_cyg_profile*:func_exit", TERM_FUNCTION_EXIT, "number=addr" },
	{ "weft:function_entry", TERM_FUNCTION_ENTRY, "number=addr" },
	{ "weft:function_exit", TERM_FUNCTION_EXIT, "number=addr" },
	{ "weft:printf", TERM_MARKER, "text=text" },
	{ "print", TERM_MARKER, "text=buf" },
	{ "tracing_mark_write", TERM_MARKER, "text=buf" },
	{ "lttng_logger", TERM_MARKER, "text=msg" },
	{ "kernel_stack", TERM_STACK, "" },
	{ "user_stack", TERM_STACK, "" },

	/* Xen. */
	{ "sched:runstate_change", TERM_RUNSTATE, "vcpu=vcpu state=old_state next_state=new_state" },
	{ "sched:continue_running", TERM_VCPU_RUNNING, "vcpu=vcpu" },
	{ "sched:switch", TERM_VCPU_RUNNING, "vcpu=next", MEANS_UPCOMING },
	{ "xen:lost_records", TERM_VCPU_RUNNING, "vcpu=vcpu" },
	{ "credit_burn", TERM_CREDIT, "vcpu=vcpu number=credit" },
	{ "credit_reset", TERM_CREDIT_RESET, "vcpu=vcpu" },
	{ "hvm:vmexit", TERM_VM_EXIT, "number=exit_reason" },
	{ "hvm:vmentry", TERM_VM_ENTRY, "" },
	{ "hvm:ioport_read", TERM_PORT, "number=port" },
	{ "hvm:ioport_write", TERM_PORT, "number=port", MEANS_WRITE },
	{ "hvm:iomem_read", TERM_MMIO, "number=gpa" },
	{ "hvm:iomem_write", TERM_MMIO, "number=gpa", MEANS_WRITE },
	{ "pv:hypercall", TERM_HYPERCALL, "number=op" },
	{ "pv:hypercall_subcall", TERM_HYPERCALL, "number=op" },
	{ "hvm:vmmcall", TERM_HYPERCALL, "number=op" },

	/* Zephyr. */
	{ "thread_switched_out", TERM_SWITCH_OUT, ZEPHYR_THREAD, MEANS_BARE_METAL },
	{ "thread_switched_in", TERM_SWITCH_IN, ZEPHYR_THREAD, MEANS_BARE_METAL },
	{ "thread_ready", TERM_WAKEUP, ZEPHYR_THREAD, MEANS_BARE_METAL },
	{ "thread_sched_ready", TERM_WAKEUP, ZEPHYR_THREAD, MEANS_BARE_METAL },
	{ "thread_name_set", TERM_RENAME, ZEPHYR_THREAD, MEANS_BARE_METAL },
	{ "isr_enter", TERM_IRQ_ENTRY, "", MEANS_BARE_METAL },
	{ "isr_exit", TERM_IRQ_EXIT, "", MEANS_BARE_METAL },
	{ "isr_exit_to_scheduler", TERM_IRQ_EXIT, "", MEANS_BARE_METAL },
	{ NULL },
};
/* clang-format on */

enum operand operand_by_name(const char *name)
{
	enum operand operand = 0;

	while (operand < OPERAND_COUNT && strcmp(operand_names[operand], name) != 0)
		operand++;
	return operand;
}
