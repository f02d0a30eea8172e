/* A report as one HTML page that needs nothing else: no script, and no request to anywhere. */
#pragma once

#include "table/result.h"

void add_report_page(struct buffer *out, const struct result *report);
