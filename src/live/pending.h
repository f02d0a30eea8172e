/* To be deleted, with pending.c, once every feed exists. */
#include "formats/live.h"
