/*
 * Decides whether pipes are live. A pipe that ends soon is read like a file, which every command
 * can do. One that stays open is followed, if its format allows that.
 */
#pragma once

#include "formats/live.h"

typedef VECTOR(struct live_pipe) pipe_list;

/* Opens @path and adds it to @pipes, if it is a pipe or a file that behaves like one. */
MUST_CHECK struct error *pipes_add(pipe_list *pipes, const char *path);
/* Reads until it can tell. With @must_follow, it waits only briefly, to learn their formats. */
MUST_CHECK struct error *pipes_probe(pipe_list *pipes, bool must_follow, bool *are_live);
/* Closes those that still have their descriptor or their file. */
void pipes_free(pipe_list *pipes);
