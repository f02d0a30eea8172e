/* How each source's clock is related to the timeline's. */
#include "analysis/analyses.h"

static const struct column source_columns[] = {
	{ "path", "Source", COLUMN_TEXT },
	{ "machine", "Machine", COLUMN_TEXT },
	{ "method", "Method", COLUMN_TEXT },
	{ "peer", NULL, COLUMN_TEXT },
	{ "offset_ns", NULL, COLUMN_DURATION },
	{ NULL, "Offset (s)", COLUMN_ID },
	{ "drift_ppm", "Drift (ppm)", COLUMN_REAL },
	{ "error_ns", NULL, COLUMN_DURATION },
	{ NULL, "Error", COLUMN_ID },
	{ "constraints", "Constraints", COLUMN_COUNT },
	{ "violated", "Violated", COLUMN_COUNT },
	{ "hz", NULL, COLUMN_COUNT },
	{ "remark", NULL, COLUMN_TEXT },
};

static const struct column vcpu_columns[] = {
	{ "machine", "Guest", COLUMN_TEXT }, { "cpu", "CPU", COLUMN_ID },
	{ "host", "Host", COLUMN_TEXT },     { "vm", "VM", COLUMN_ID },
	{ "tid", "Host thread", COLUMN_ID },
};

static void add_remark(struct buffer *out, const struct trace *trace)
{
	const struct alignment *alignment = &trace->alignment;
	const char *path = trace->source->path;

	/* The sources of one folder have one path. */
	if (!strcmp(path, alignment->peer) && trace->machine->name)
		buffer_printf(out, "%s is related to another source in %s", trace->machine->name,
			      path);
	else
		buffer_printf(out, "%s is related to %s", path, alignment->peer);
	buffer_printf(out, "%s%s.\n", alignment->remark ? ": " : "", alignment->remark ?: "");
}

static void add_source(struct table *table, const struct trace *trace)
{
	const struct alignment *alignment = &trace->alignment;
	bool is_bounded = alignment->error_ns != UNKNOWN_ERROR;
	char offset[UNIT_TEXT_SIZE], error[UNIT_TEXT_SIZE];

	TABLE_ADD(table, cell_text(trace->source->path), cell_text(trace->machine->name),
		  cell_text(alignment->method), cell_text(alignment->peer),
		  cell_integer(alignment->offset_ns),
		  cell_text(format_seconds(offset, alignment->offset_ns)),
		  cell_real(alignment->drift_ppm),
		  is_bounded ? cell_integer(alignment->error_ns) : cell_null(),
		  cell_text(is_bounded ? format_duration(error, alignment->error_ns) : "unknown"),
		  cell_if(alignment->constraints, saturate(alignment->constraints)),
		  cell_if(alignment->constraints, saturate(alignment->violated)),
		  trace->hz ? cell_integer(saturate(trace->hz)) : cell_null(),
		  cell_text(alignment->remark));
	if (alignment->peer)
		add_remark(&table->result->footer, trace);
}

static void add_vcpus(struct table *table, const struct machine *guest)
{
	const struct hosting *hosting = &guest->hosting;

	for (uint32_t cpu = 0; cpu < hosting->cpu_count; cpu++)
		TABLE_ADD(table, cell_text(guest->name), cell_integer(cpu),
			  cell_text(guest->host->name), cell_id(hosting->vm),
			  cell_id(hosting->vcpu_tids[cpu]));
}

static struct error *run_sync(struct query *query, const struct analysis_options *options,
			      struct result *result)
{
	struct table *sources =
		result_add_table(result, "sources", source_columns, ARRAY_SIZE(source_columns));
	struct table *vcpus =
		result_add_table(result, "vcpus", vcpu_columns, ARRAY_SIZE(vcpu_columns));

	sources->is_log = vcpus->is_log = true;
	vcpus->is_secondary = true;
	vector_for_each(trace, &query->timeline->traces)
		add_source(sources, trace);
	vector_for_each(machine, &query->timeline->machines)
		if ((*machine)->host)
			add_vcpus(vcpus, *machine);
	return NULL;
}

const struct analysis_type sync_analysis = {
	.name = "sync",
	.summary = "how each trace is put on one clock, and with what error",
	.description =
		"Every command puts its traces on the clock of the first. This one shows how:\n"
		"each source's machine, method, offset, drift, error bound and evidence, and\n"
		"which host thread runs each CPU of a guest.\n",
	.examples = "  weft sync host.dat guest.dat\n"
		    "  weft sync client-lttng/ server-lttng/\n"
		    "  weft sync trace.dat rtos.csv --hz rtos.csv=600M \\\n"
		    "      --order 'ask.id < mailbox_irq.id < answered.id'\n",
	.groups = GROUP_TABLE,
	.run = run_sync,
};
