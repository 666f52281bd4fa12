/* The subcommands, in the order that --help lists them. Each lives in the file of its name. */
#ifndef MEMTRACK_CLI_COMMANDS_LIST_H
#define MEMTRACK_CLI_COMMANDS_LIST_H

#include "cli/command.h"

/* X(name, summary), for the function mt_NAME_command. */
#define MT_PROFILE_SUBCOMMANDS(X)                                           \
    X(report, "Show which code allocated the memory, or took the CPU time") \
    X(diff, "Show what changed between two profiles")                       \
    X(save, "Resolve a profile, so that it reads on any machine")           \
    X(merge, "Add profiles up into one")

/* Those that read a server's routes or logs. */
#define MT_SERVER_SUBCOMMANDS(X)                                      \
    X(routes, "Merge the routes of many servers into one table")      \
    X(push, "Send a server's routes to Redis at an interval")         \
    X(logs, "Show routes and each worker's growth, from gcstat logs") \
    X(boot, "Show what each module and library costs a fresh child")  \
    X(inspect, "Show what holds a Python or Ruby worker's memory")    \
    X(soak, "Send requests to a URL, and say leak or plateau")        \
    X(check, "Compare a server with limits or a saved baseline")

#define MT_SUBCOMMANDS(X)     \
    MT_PROFILE_SUBCOMMANDS(X) \
    MT_SERVER_SUBCOMMANDS(X)  \
    X(run, "Run a Python or Ruby server with an agent that measures its requests")

#define MT_DECLARE_SUBCOMMAND(name, summary) mt_command mt_##name##_command;
MT_SUBCOMMANDS(MT_DECLARE_SUBCOMMAND)

#endif
