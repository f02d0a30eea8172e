/* Names for the functions that were entered: the source's own, or by LTTng's state dump. */
#pragma once

#include "model/model.h"

struct function_names;

struct function_names *function_names_create(struct model *model, string_list symbol_paths);
/* For each class. Returns whether it tells where programs are loaded. */
bool function_names_add_classes(struct function_names *names, size_t slot);
void function_names_destroy(struct function_names *names);

/* Any userspace event: it may say where a program or a library was loaded. */
void function_names_feed(struct function_names *names, const struct moment *now,
			 const struct binding *binding);
/* For an entry. Interned in the model; an address in hex if there is no name. */
const char *function_names_find(struct function_names *names, const struct moment *now,
				const struct binding *binding);
