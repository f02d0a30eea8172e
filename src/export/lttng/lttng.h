/* Exports a timeline as LTTng would have recorded it, which Trace Compass analyzes best. */
#pragma once

#include "export/model_export.h"

/* @folder is empty. It gets MACHINE/kernel and MACHINE/ust. */
MUST_CHECK struct error *export_lttng(struct query *query, const char *folder,
				      const struct interruption *interruption);
