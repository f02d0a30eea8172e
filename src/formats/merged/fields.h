/* Restores recorded fields: the CTF reader knows where values are, and the manifest what. */
#pragma once

#include "formats/merged/manifest.h"

/* Only the items and their count are set. */
typedef VECTOR(struct labels) label_tables;

MUST_CHECK struct error *fields_add_label_table(label_tables *tables, struct arena *arena,
						json_object *record);

/*
 * @written is the CTF structure that holds the members; NULL if no event has them, and so it does
 * not matter where they are. With no @description, gives NULL.
 */
MUST_CHECK struct error *fields_restore(const label_tables *tables, struct arena *arena,
					json_object *description, const struct field *written,
					const struct field **restored);
