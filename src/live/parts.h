/* Parts are the traces that the feeds saved. They are read back with the same clock options. */
#pragma once

#include "live/inputs.h"

/* Once the feeds have ended: fills in live.parts and live.names, and fits live.request to them. */
void parts_list(struct live_inputs *live, struct live *merge);
