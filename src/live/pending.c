/* Stand-ins, so that the command links. Delete each as you land the real one; the last deletes the
 * file. */
#include "live/pending.h"
