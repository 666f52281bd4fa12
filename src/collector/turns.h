/* Lets one worker of the server have a copy at a time, and picks each pool's worker for that. */
#ifndef MEMTRACK_COLLECTOR_TURNS_H
#define MEMTRACK_COLLECTOR_TURNS_H

#include "collector/duty.h"

/* A worker of that pool asks for the turn, has made its copy, or has done with it. */
void mt_turn_request(const mt_collector *collector, int pool, int64_t pid, int64_t token);
void mt_turn_begin(const mt_collector *collector, int pool, int64_t pid, const mt_turn_note *note);
void mt_turn_end(const mt_collector *collector, int pool, int64_t pid, int64_t cpu_micros);

/* Takes the turn back from a worker that has not used it, or has gone. */
void mt_turn_review(const mt_collector *collector);

#endif
