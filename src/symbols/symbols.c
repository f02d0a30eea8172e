#include "symbols/symbols.h"

void symbols_destroy(struct symbols *symbols)
{
}

bool symbols_find(struct symbols *symbols, int32_t pid, uint64_t address, struct symbol *symbol)
{
	return false;
}
