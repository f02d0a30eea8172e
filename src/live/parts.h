/* What the feeds have kept, and the options with which it is read back as it was watched. */
#pragma once

#include "live/inputs.h"

/* Once the feeds have ended: fills in live.parts and live.names, and fits live.request to them. */
void parts_list(struct live_inputs *live, struct live *merge);
