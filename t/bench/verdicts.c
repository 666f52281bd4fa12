/* Prints the tables of docs/verdicts.md: what the growth rule says of simulated workers. */
#include <inttypes.h>
#include <stdio.h>

#include "../unit/workers.h"

/* A site leaves out the members that do not matter to it. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

enum { RUNS = 100, DAYS = 300 };

typedef struct {
    const char *title;
    int64_t requests;
    site site;
} trial;

static const trial LEAKS[] = {
    {"200 kB, 2 workers", 40, {{{leak, 200000}}, 2}},
    {"200 kB, 2 workers of 16 threads", 100, {{{leak, 200000}}, 2, 0, 16}},
    {"20 kB, 4 workers", 2000, {{{leak, 20000}}, 4}},
    {"1 kB, 4 workers that serve 75 each", 2500, {{{leak, 1000}}, 4, 75}},
    {"The same, after 1 MB of warm-up in each",
     10000,
     {{{leak, 1000}, {warm_up, 50000, 20}}, 4, 75}},
    {"1 kB, 4 workers that serve about 75, and one in ten twice that",
     2500,
     {{{leak, 1000}}, 4, 75, .lucky_workers = 10}},
    {"400 B, 2 workers of 16 threads", 5000, {{{leak, 400}}, 2, 0, 16}},
    {"400 B, from request 30,000 on", 35000, {{{leak, 400, 30000}}, 1}},
    {"20 B, 1 worker", 20000, {{{leak, 20}}, 1}},
    {"20 B, 16 workers", 20000, {{{leak, 20}}, 16}},
    {"20 B, 4 workers, `MemTrackDiagnose Off`", 20000, {{{leak, 20}}, 4, 0, 0, true}},
    {"20 B, 4 workers, under 9 kB of garbage", 20000, {{{leak, 20}, {garbage, 300, 30}}, 4}},
    {"3 kB, 1 worker, under 3.6 MB of garbage", 6000, {{{leak, 3000}, {garbage, 12000, 300}}, 1}},
    {"1 kB, 4 workers, beside a cache of 12 MB", 20000, {{{leak, 1000}, {cache, 20000, 600}}, 4}},
    {"1 MB in one request of 500, 4 workers", 20000, {{{rare_leak, 1000000, 500}}, 4}},
    {"1 kB into an array that doubles", 20000, {{{doubling, 1000}}, 1}},
    {"1 kB into a heap that is collected when it has doubled",
     20000,
     {{{collected_heap, 1000}}, 1}}};

static const trial INNOCENTS[] = {
    {"4 MB of warm-up over 200 requests, 50 workers", 20000, {{{warm_up, 20000, 200}}, 50}},
    {"2 MB of warm-up in workers that serve 75", 20000, {{{warm_up, 50000, 40}}, 4, 75}},
    {"200 kB of warm-up over 100 requests, which one worker in ten outlives",
     20000,
     {{{warm_up, 2000, 100}}, 4, 75, .lucky_workers = 10}},
    {"2 MB loaded once, at a random age, 50 workers", 20000, {{{lazy_load, 2000000, 1000}}, 50}},
    {"1 MB for each of 64 threads", 20000, {{{thread_state, 1000000}}, 4, 0, 64}},
    {"50 kB for each of 800 connections", 20000, {{{connection_state, 50000, 800}}, 2}},
    {"A cache of the last 128 items of 64 kB", 20000, {{{cache, 64000, 128}}, 4}},
    {"Garbage, collected every 100 requests", 20000, {{{garbage, 20000, 100}}, 4}},
    {"A heap that is collected when it has doubled", 20000, {{{collected_heap, 10000, 200}}, 4}},
    {"Ever rarer code, 50 kB at a time, 16 workers", 20000, {{{long_tail, 50000, 3}}, 16}},
    {"A cache of 100 items of 1 kB", 20000, {{{cache, 1000, 100}}, 4}},
    {"A queue that wanders between 0 and 100 MB", 20000, {{{queue, 1000000, 100}}, 1}},
    {"12 MB of garbage, collected every 1,000 requests", 20000, {{{garbage, 12000, 1000}}, 2}},
    {"A cache that takes 1,000 requests to fill", 20000, {{{cache, 10000, 1000}}, 2}}};

/* A day's traffic: 100,000 requests to 50 routes, of which the first is the busiest. */
enum { ROUTES = 50, BUSIEST_REQUESTS = 22226, DAY_WORKERS = 8 };

static const habit DAILY_HABITS[][2] = {{{warm_up, 200000, 3}, {garbage, 20000, 50}},
                                        {{warm_up, 2000000, 1}, {long_tail, 20000, 1}},
                                        {{cache, 200, 1}},
                                        {{keyed_cache, 20000, 20}},
                                        {{lazy_load, 500000, 500}, {garbage, 2000, 20}}};

static server simulated;

static int compare(const void *one, const void *other)
{
    int64_t a = *(const int64_t *)one, b = *(const int64_t *)other;
    return (a > b) - (a < b);
}

static void print_row(const trial *each, bool is_leak)
{
    int64_t firsts[RUNS];
    int ever = 0, at_end = 0;
    for (uint64_t run = 0; run < RUNS; run++) {
        start(&simulated, each->site, run);
        serve(&simulated, each->requests);
        firsts[run] = simulated.first_growing ? simulated.first_growing : INT64_MAX;
        ever += simulated.first_growing > 0;
        at_end += mt_growth_is_steady(&simulated.state);
    }
    qsort(firsts, RUNS, sizeof *firsts, compare);
    if (!is_leak) {
        printf("| %s | %d %% | %d %% |\n", each->title, ever, at_end);
    }
    else if (ever > RUNS / 2) {
        printf("| %s | %" PRId64 " | %d %% | %" PRId64 " |\n", each->title, each->requests, at_end,
               firsts[RUNS / 2]);
    }
    else {
        printf("| %s | %" PRId64 " | %d %% | |\n", each->title, each->requests, at_end);
    }
}

static bool has_false_alarm(uint64_t day)
{
    bool has_one = false;
    for (int route = 0; route < ROUTES; route++) {
        const habit *habits = DAILY_HABITS[route % MT_COUNT_OF(DAILY_HABITS)];
        start(&simulated, (site){{habits[0], habits[1]}, DAY_WORKERS}, day * ROUTES + route);
        serve(&simulated, BUSIEST_REQUESTS / (route + 1));
        has_one |= simulated.first_growing > 0;
    }
    return has_one;
}

int main(void)
{
    puts("| Leak per request | Requests | `growing` by then | Requests needed (median) |");
    puts("|---|--:|--:|--:|");
    for (size_t i = 0; i < MT_COUNT_OF(LEAKS); i++) {
        print_row(&LEAKS[i], true);
    }
    puts("\n| No leak | Ever `growing` | At the end |\n|---|--:|--:|");
    for (size_t i = 0; i < MT_COUNT_OF(INNOCENTS); i++) {
        print_row(&INNOCENTS[i], false);
    }
    int days = 0;
    for (uint64_t day = 0; day < DAYS; day++) {
        days += has_false_alarm(day);
    }
    printf("\n%d of %d days had a false alarm.\n", days, DAYS);
    return 0;
}
