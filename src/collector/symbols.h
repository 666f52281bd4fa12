/* The duty that symbolizes C frames, by answering the questions in store/symbols.h.
 *
 * Debug information is large, slow to read and may be damaged. So each binary is read by a process
 * that the collector forks for it, and that may crash or be killed without harm. */
#ifndef MEMTRACK_COLLECTOR_SYMBOLS_H
#define MEMTRACK_COLLECTOR_SYMBOLS_H

#include "collector/duty.h"

extern const mt_duty mt_symbols_duty;

#endif
