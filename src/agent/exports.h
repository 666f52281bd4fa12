/* What memtrack_agent.so offers to an interpreter. Every other symbol is hidden. */
#ifndef MEMTRACK_AGENT_EXPORTS_H
#define MEMTRACK_AGENT_EXPORTS_H

#define MT_EXPORTED __attribute__((visibility("default")))

#endif
