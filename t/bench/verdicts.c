/* Measures the growth rule on simulated sites that are drawn at random, and prints the tables of
 * docs/internals/growth.md.
 *
 *     verdicts tuning       the seeds to use while changing the rule
 *     verdicts published    other seeds, for the rates in the manual */
#include <inttypes.h>
#include <stdio.h>

#include "../unit/workers.h"

enum { RUNS = 300 };

/* A habit, and the ranges from which its two numbers are drawn. */
typedef struct {
    const char *title;
    void (*serve)(worker *self, const habit *habit);
    double least_bytes, most_bytes, least_count, most_count;
} family;

/* The first few use no slots, so they can run beside any other. */
enum { BACKGROUNDS = 4 };
static const family BOUNDED[] = {
    {"Warm-up", warm_up, 1e3, 1e6, 1, 2000},
    {"Garbage", garbage, 300, 1e6, 2, 2000},
    {"Code that is loaded once, at a random age", lazy_load, 5e4, 2e7, 10, 5000},
    {"Ever rarer code", long_tail, 5e3, 5e5, 1, 8},
    {"A cache of the latest items", cache, 200, 1e6, 4, SLOTS},
    {"A cache with random keys", keyed_cache, 200, 1e6, 4, SLOTS},
    {"A queue that wanders", queue, 1e3, 1e6, 4, 1000},
    {"State for each thread", thread_state, 1e3, 4e6, 1, 1},
    {"State for each connection", connection_state, 1e3, 2e5, 10, 1000},
    {"A burst late in a worker's life", late_burst, 1e3, 1e6, 1, 500},
    {"An array that stops doubling", doubling, 8, 1e4, 50, 5000},
    {"A heap that is collected when it has doubled", collected_heap, 100, 5e4, 10, 1000}};

static const family LEAKS[] = {
    {"In every request", leak, 20, 1e6, 0, 0},
    {"In one request of 2 to 1,000", rare_leak, 1e4, 1e7, 2, 1000},
    {"Beginning late", leak, 200, 1e6, 300, 20000},
    {"Into an array that doubles", doubling, 50, 1e4, 0, 0},
    {"Into a heap that is collected when it has doubled", collected_heap, 100, 5e4, 0, 0}};

/* No bounded habit holds more than this in a worker. */
static const double MOST_BOUNDED_BYTES = 256e6;

/* A leak loses at least this in its run, which is 20 bytes in each of 20,000 requests. */
static const double LEAST_LEAKED_BYTES = 4e5;

typedef struct {
    int runs, ever_growing, growing_at_end, ever_leak, retracted;
} tally;

static server simulated;

/* Uniform in the logarithm. */
static int64_t draw(dice *with, double least, double most)
{
    return least > 0 ? llround(least * pow(most / least, mt_random(&with->state))) : 0;
}

static habit draw_habit(dice *with, const family *from)
{
    return (habit){from->serve, draw(with, from->least_bytes, from->most_bytes),
                   draw(with, from->least_count, from->most_count)};
}

static habit draw_bounded(dice *with, const family *from)
{
    habit drawn;
    do {
        drawn = draw_habit(with, from);
    } while (from->serve != lazy_load && (double)(drawn.bytes * drawn.count) > MOST_BOUNDED_BYTES);
    return drawn;
}

static site draw_site(dice *with)
{
    site drawn = {.workers = (int)draw(with, 1, 32)};
    drawn.lifetime = roll(with, 3) ? 0 : draw(with, 50, 5000);
    drawn.threads = roll(with, 2) ? 0 : (int)draw(with, 2, 64);
    drawn.lucky_workers = 10;
    return drawn;
}

static double leaked_bytes(const site *site, int64_t requests)
{
    const habit *first = &site->habits[0];
    double life = (double)mt_min(requests / site->workers, site->lifetime ?: requests);
    double share =
        first->serve == rare_leak ? 1 / (double)first->count : 1 - (double)first->count / life;
    return (double)(first->bytes * requests) * share;
}

static void run(tally *sum, site site, int64_t requests, uint64_t seed)
{
    start(&simulated, site, seed);
    serve(&simulated, requests);
    sum->runs++;
    sum->ever_growing += simulated.first_growing > 0;
    sum->growing_at_end += mt_growth_is_steady(&simulated.state);
    sum->ever_leak += simulated.was_called_leak;
    sum->retracted += simulated.retractions > 0;
}

/* Half of the sites have a second, bounded habit beside the family's. */
static tally sweep(const family *from, bool is_leak, uint64_t seed)
{
    tally sum = {0};
    dice with = dice_for(seed);
    while (sum.runs < RUNS) {
        site drawn = draw_site(&with);
        int64_t requests = draw(&with, 2000, 60000);
        drawn.habits[0] = is_leak ? draw_habit(&with, from) : draw_bounded(&with, from);
        if (roll(&with, 2)) {
            int choices = is_leak && from->serve != doubling ? MT_COUNT_OF(BOUNDED) : BACKGROUNDS;
            drawn.habits[1] = draw_bounded(&with, &BOUNDED[roll(&with, choices)]);
        }
        if (!is_leak || leaked_bytes(&drawn, requests) >= LEAST_LEAKED_BYTES) {
            run(&sum, drawn, requests, (uint64_t)roll(&with, INT32_MAX));
        }
    }
    return sum;
}

static void print_row(const char *title, tally sum)
{
    double percent = 100.0 / sum.runs;
    printf("| %s | %.1f %% | %.1f %% | %.1f %% | %.1f %% |\n", title, sum.ever_growing * percent,
           sum.retracted * percent, sum.growing_at_end * percent, sum.ever_leak * percent);
}

static void print_table(const family *families, size_t count, bool is_leak, uint64_t seed)
{
    printf("| %s | Ever growing | Ever withdrawn | Growing at the end | Ever \"leaks\" |\n"
           "|---|--:|--:|--:|--:|\n",
           is_leak ? "Leak" : "No leak");
    tally all = {0};
    for (size_t i = 0; i < count; i++) {
        tally sum = sweep(&families[i], is_leak, seed + i);
        print_row(families[i].title, sum);
        all = (tally){all.runs + sum.runs, all.ever_growing + sum.ever_growing,
                      all.growing_at_end + sum.growing_at_end, all.ever_leak + sum.ever_leak,
                      all.retracted + sum.retracted};
    }
    print_row("All", all);
}

static void print_smallest_leak(uint64_t seed)
{
    tally sum = {0};
    dice with = dice_for(seed);
    while (sum.runs < RUNS) {
        site drawn = {.habits = {{leak, 20, 0}}, .workers = (int)draw(&with, 1, 16)};
        run(&sum, drawn, 20000, (uint64_t)roll(&with, INT32_MAX));
    }
    print_row("20 bytes in each of 20,000 requests, alone", sum);
}

/* A growing route is reloaded, and then gets as many requests again, with or without its leak. */
static void print_reloads(uint64_t seed)
{
    int runs[2] = {0}, cleared[2] = {0};
    dice with = dice_for(seed);
    while (runs[0] + runs[1] < RUNS) {
        site drawn = draw_site(&with);
        int64_t requests = draw(&with, 2000, 20000), is_fixed = roll(&with, 2);
        drawn.habits[0] = draw_habit(&with, &LEAKS[0]);
        drawn.habits[1] = draw_bounded(&with, &BOUNDED[roll(&with, MT_COUNT_OF(BOUNDED))]);
        start(&simulated, drawn, (uint64_t)roll(&with, INT32_MAX));
        serve(&simulated, requests);
        if (mt_growth_is_steady(&simulated.state)) {
            simulated.site.habits[0].bytes *= !is_fixed;
            simulated.retractions = 0;
            reload(&simulated);
            serve(&simulated, requests);
            runs[is_fixed]++;
            cleared[is_fixed] += simulated.retractions > 0;
        }
    }
    printf(
        "\nCleared after a reload: %.1f %% of the leaks that it removed, %.1f %% of the others.\n",
        100.0 * cleared[1] / runs[1], 100.0 * cleared[0] / runs[0]);
}

int main(int argc, char **argv)
{
    if (argc != 2 || (strcmp(argv[1], "tuning") != 0 && strcmp(argv[1], "published") != 0)) {
        fputs("usage: verdicts tuning|published\n", stderr);
        return 2;
    }
    uint64_t seed = strcmp(argv[1], "tuning") ? 2000 : 1000;
    print_table(BOUNDED, MT_COUNT_OF(BOUNDED), false, seed);
    putchar('\n');
    print_table(LEAKS, MT_COUNT_OF(LEAKS), true, seed + 100);
    print_smallest_leak(seed + 200);
    print_reloads(seed + 300);
    return 0;
}
