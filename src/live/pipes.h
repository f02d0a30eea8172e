/*
 * Whether pipes are live. One that ends soon is read like a file, which every command can do. One
 * that keeps us waiting, and is of a kind that can be followed, is followed.
 */
#pragma once

#include "formats/live.h"

typedef VECTOR(struct live_pipe) pipe_list;

/* Opens @path and adds it to @pipes, if it is a pipe or a file that behaves like one. */
MUST_CHECK struct error *pipes_add(pipe_list *pipes, const char *path);
/* Reads on until it can tell. With @must_follow, it only waits for their kinds, and not long. */
MUST_CHECK struct error *pipes_probe(pipe_list *pipes, bool must_follow, bool *are_live);
/* Closes those that still have their descriptor or their file. */
void pipes_free(pipe_list *pipes);
