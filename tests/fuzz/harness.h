/* What the fuzz targets share. */
#pragma once

#include "formats/format.h"
#include "query/run.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/*
 * Writes an input out, and returns its path. One that begins with "\n@@ NAME\n" is a folder, in
 * which each such line starts a file. A name may be in the subfolder "weft" or "index".
 */
const char *harness_write(const uint8_t *data, size_t size);
/* Returns false if the trace was refused. */
bool harness_open(const char *path, const char *map, struct query *query);
/* Follows the file as if it were a pipe, and prints it. */
void harness_follow(const char *path, size_t choice);
/* Prints it and analyses it, for nobody. To save time, @choice picks one form of output. */
void harness_use(struct query *query, size_t choice);
void harness_close(struct query *query);
