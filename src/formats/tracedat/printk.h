/* trace_printk() records a format's address and the arguments; the text is made on reading. */
#pragma once

#include "event/source.h"

struct printk {
	struct map formats; /* From address to text. */
	struct symbols *symbols;
	uint8_t long_size;
};

/* @table is a copy of tracefs's printk_formats. @shift is added to its addresses. */
void printk_add_formats(struct printk *printk, struct arena *arena, struct bytes table,
			uint64_t shift);
/* Adds the constant string at @address. */
void printk_put(const struct printk *printk, uint64_t address, struct buffer *out);
/* Adds what the format at @address makes of @arguments, which vbin_printf() packed. */
void printk_format(const struct printk *printk, uint64_t address, struct bytes arguments,
		   struct buffer *out);
