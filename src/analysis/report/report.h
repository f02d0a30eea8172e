/* What the command needs to know of report_analysis. */
#pragma once

/* Text shows this many findings unless --limit is given, so that they fit on one screen. */
#define SHOWN_FINDINGS 6
