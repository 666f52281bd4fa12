/* What an interpreter counts for its whole process, which an agent gives as gauges. */
#ifndef MEMTRACK_BASE_RUNTIME_GAUGES_H
#define MEMTRACK_BASE_RUNTIME_GAUGES_H

/* X(constant, name). Names are released, and are the Ruby reporter's where it has the figure. */
#define MT_RUNTIME_GAUGES(X)                                   \
    X(MT_RUBY_HEAP_PAGES, "ruby_heap_pages")                   \
    X(MT_RUBY_LIVE_SLOTS, "ruby_live_slots")                   \
    X(MT_RUBY_FREE_SLOTS, "ruby_free_slots")                   \
    X(MT_RUBY_OLD_OBJECTS, "ruby_old_objects")                 \
    X(MT_RUBY_MINOR_GC_COUNT, "ruby_minor_gc_count")           \
    X(MT_RUBY_MAJOR_GC_COUNT, "ruby_major_gc_count")           \
    X(MT_RUBY_YJIT_CODE_BYTES, "ruby_yjit_code_bytes")         \
    X(MT_RUBY_YJIT_COMPILED_ISEQS, "ruby_yjit_compiled_iseqs") \
    X(MT_PYTHON_GEN0_COLLECTIONS, "python_gen0_collections")   \
    X(MT_PYTHON_GEN1_COLLECTIONS, "python_gen1_collections")   \
    X(MT_PYTHON_GEN2_COLLECTIONS, "python_gen2_collections")

enum {
#define X(constant, name) constant,
    MT_RUNTIME_GAUGES(X)
#undef X
        MT_RUNTIME_GAUGE_COUNT
};

#endif
