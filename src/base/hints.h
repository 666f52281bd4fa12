/* Hints to the compiler about the path that every request takes.
 *
 * That path runs once between two system calls, so it finds the caches and the TLB cold, and its
 * cost follows the pages that it touches more than its instructions. */
#ifndef MEMTRACK_BASE_HINTS_H
#define MEMTRACK_BASE_HINTS_H

enum { MT_CACHE_LINE = 64 };

#define MT_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define MT_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* Unrolls a loop with a fixed count, which saves the mispredicted branch at its end. */
#define MT_UNROLL _Pragma("GCC unroll 32")

/* A function on that path. The linker puts these side by side. */
#define MT_HOT __attribute__((hot))

/* A function that nearly every script or proxied request calls, when the caches are colder still.
 * The linker puts these after the hot ones. */
#define MT_WARM __attribute__((section(".text.sorted.warm")))

/* A function that is rarely on that path, and would only lengthen its caller. */
#define MT_APART __attribute__((noinline))

/* A variable on that path whose file is linked far from the module's own. It joins their page. */
#define MT_HOT_DATA __attribute__((section("mt_hot")))

/* A large variable. The linker puts these last, which leaves the small ones on one page. */
#define MT_LARGE __attribute__((common))

#endif
