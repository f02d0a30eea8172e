/* The commands that run one analysis and show its result. */
#include "analysis/analyses.h"

#include "cli/command.h"
#include "cli/live_analysis.h"

#define GROUPS_ANALYSIS (GROUPS_RESULT | GROUP_ROWS | GROUP_DURATIONS | GROUP_EACH)
#define BY_ANYTHING                                                                                \
	"--by also takes thread, process, comm, cpu, vm, vcpu and machine, or several.\n"

static struct error *run_analysis(struct session *session, const struct command *command)
{
	struct analysis_run run = { command->analysis, &session->options->analysis };

	session->follows = run.type->spec;
	TRY(session_open_all(session));
	bool is_live = session->query.timeline->live;

	if (!is_live)
		analyses_run(&session->query, &run, 1);
	struct error *error = is_live ? follow_analysis(session, &run) : run.error ?: session_show(session, run.result);

	result_destroy(run.result);
	return error;
}

const struct command exits_command = {
	.name = "exits",
	.summary = "VM exits, by reason, I/O port or address",
	.description =
		"Times each VM exit until its vCPU's next entry, under KVM or Xen.\n"
		"--by reason is the default; ioport and mmio time the guest's accesses.\n" BY_ANYTHING,
	.examples = "  weft exits perf.data\n"
		    "  weft exits --by vcpu,reason --vm 4211 trace.dat\n"
		    "  weft exits --threshold 500us --only-slow ~/lttng-traces/host\n"
		    "  weft exits --by ioport trace.xen\n"
		    "  weft exits --each --by machine --threshold 5ms --sort slow snapshots/\n",
	.groups = GROUPS_ANALYSIS | GROUP_EXITS,
	.run = run_analysis,
	.analysis = &exits_analysis,
	.presets = "kvm",
};

const struct command vcpus_command = {
	.name = "vcpus",
	.summary = "each vCPU's time, and who took its CPU",
	.description =
		"Splits each vCPU's time into running, waiting for a CPU and idle, from a trace\n"
		"of a KVM host or of Xen. --threshold and --hist are about the waits.\n"
		"--by takes vcpu (the default), vm, cpu and machine.\n",
	.examples = "  weft vcpus host.dat\n"
		    "  weft vcpus --threshold 5ms --only-slow trace.xen\n"
		    "  weft vcpus --by vm --interval 1s --csv perf.data\n",
	.groups = GROUPS_ANALYSIS,
	.run = run_analysis,
	.analysis = &vcpus_analysis,
	.presets = "kvm",
};

const struct command sched_command = {
	.name = "sched",
	.summary = "each thread's run time, and its waits for a CPU",
	.description =
		"Shows how long threads ran, and how long they waited for a CPU after a wake-up\n"
		"or a preemption. --threshold and --hist are about those waits.\n"
		"--by takes thread (the default), process, comm, cpu, vm and machine.\n",
	.examples = "  weft sched perf.data\n"
		    "  weft sched --sort run --limit 10 trace.dat\n"
		    "  weft sched --by cpu --interval 100ms ~/lttng-traces/session\n"
		    "  weft sched --comm nginx --threshold 2ms --hist perf.data\n",
	.groups = GROUPS_ANALYSIS,
	.run = run_analysis,
	.analysis = &sched_analysis,
	.presets = "sched",
};

const struct command syscalls_command = {
	.name = "syscalls",
	.summary = "latency and errors of system calls",
	.description =
		"Times each system call from its entry to its exit, sleep included.\n"
		"--by name is the default; --by name,error tells the errors apart.\n" BY_ANYTHING,
	.examples = "  weft syscalls --tid 247 perf.data\n"
		    "  weft syscalls --by name,error --filter 'ret < 0' trace.dat\n"
		    "  weft syscalls -e sys_enter_fsync --threshold 10ms ~/lttng-traces/db\n",
	.groups = GROUPS_ANALYSIS,
	.run = run_analysis,
	.analysis = &syscalls_analysis,
	.presets = "syscalls",
};

const struct command irqs_command = {
	.name = "irqs",
	.summary = "hard interrupts and softirqs",
	.description =
		"Times interrupt handlers and softirqs, and a softirq's delay from raise to run.\n"
		"--threshold lists those that ran or were delayed for longer.\n"
		"--by name is the default; --by kind adds up each kind.\n" BY_ANYTHING,
	.examples = "  weft irqs trace.dat\n"
		    "  weft irqs --by cpu,name --threshold 100us perf.data\n",
	.groups = GROUPS_ANALYSIS,
	.run = run_analysis,
	.analysis = &irqs_analysis,
	.presets = "irqs",
};

const struct command io_command = {
	.name = "io",
	.summary = "block requests: queue time, service time and bytes",
	.description =
		"Times each block request from its insertion in the queue, or else its issue to\n"
		"the device, until it is complete. --by device,direction is the default.\n" BY_ANYTHING,
	.examples = "  weft io trace.dat\n"
		    "  weft io --by comm,direction --hist perf.data\n"
		    "  weft io --threshold 20ms --only-slow ~/lttng-traces/db\n",
	.groups = GROUPS_ANALYSIS,
	.run = run_analysis,
	.analysis = &io_analysis,
	.presets = "io",
};

static struct error *run_spans(struct session *session, const struct command *command)
{
	static const struct command folded = { .analysis = &folded_analysis };

	return run_analysis(session, session->options->analysis.folded ? &folded : command);
}

const struct command spans_command = {
	.name = "spans",
	.summary = "functions and pairs of events; flame graphs",
	.description =
		"Times every X_begin and X_end, and the functions of function_graph or of LTTng's\n"
		"entry and exit events. Self time leaves out the spans inside. --span names any\n"
		"other pair. --folded also takes sampled call chains.\n"
		"--by name is the default; --by name,value keeps each id apart.\n" BY_ANYTHING,
	.examples =
		"  weft spans --symbols ./server ~/lttng-traces/app\n"
		"  weft spans --span 'request_begin..request_end' --match id --threshold 9ms app/\n"
		"  weft spans --span 'sched_waking..sched_switch' --match pid=next_pid trace.dat\n"
		"  weft spans --folded perf.data | flamegraph.pl > cpu.svg\n",
	.groups = GROUPS_ANALYSIS | GROUP_SPANS | GROUP_FOLDED,
	.run = run_spans,
	.analysis = &spans_analysis,
};

const struct command hist_command = {
	.name = "hist",
	.summary = "a bar chart of any field or span",
	.description =
		"Charts the durations of a system call or a span, or the values of a field, in\n"
		"powers of two. With both, it charts that field of the span's last event.\n"
		"--by takes any field, or name, comm, thread, tid, pid, cpu, vm and vcpu.\n",
	.examples = "  weft hist --syscall read perf.data\n"
		    "  weft hist --syscall read --field ret --by comm trace.dat\n"
		    "  weft hist --span request --linear 1ms --interval 10s ~/lttng-traces/app\n"
		    "  weft hist -e block_rq_issue --field bytes --by rwbs trace.dat\n",
	.groups = GROUPS_ANALYSIS | GROUP_SPANS | GROUP_HIST,
	.run = run_analysis,
	.analysis = &hist_analysis,
};
