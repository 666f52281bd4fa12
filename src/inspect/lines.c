#include "inspect/lines.h"

#include <string.h>

#include "base/hash.h"

enum { MOST_CANDIDATES = 512, COMPARED_FRAMES = 2 };

typedef struct {
    const mt_stack *stack;
    uint64_t place; /* the same for stacks that end at the same lines of scripts */
    uint8_t distance;
} candidate;

/* If the holder has no known route, every sample counts, including a background thread's. */
static bool is_writer(const mt_compared_holder *holder, const mt_ledger_entry *entry)
{
    for (int i = 0; i < MT_ROUTES_PER_HOLDER; i++) {
        if (holder->writers[i].route && holder->writers[i].route == entry->note.route) {
            return true;
        }
    }
    return !holder->writers->route;
}

static uint64_t place_of(const mt_stack *stack)
{
    uint64_t hash = 0;
    for (int i = 0, scripts = 0; i < stack->depth && scripts < COMPARED_FRAMES; i++) {
        const mt_stack_frame *frame = &stack->frames[i];
        const char *file = stack->texts + frame->file;
        scripts += !!frame->is_script;
        hash = frame->is_script ? mt_hash(hash + frame->place, file, strlen(file)) : hash;
    }
    return hash;
}

/* The commonest stack among the candidates within that distance of the root. */
static const mt_stack *commonest(const candidate *all, int count, int distance)
{
    const mt_stack *best = NULL;
    for (int i = 0, most = 0; i < count; i++) {
        int alike = 0;
        for (int other = 0; all[i].distance <= distance && other < count; other++) {
            alike += all[other].distance <= distance && all[other].place == all[i].place;
        }
        best = alike > most ? all[i].stack : best;
        most = alike > most ? alike : most;
    }
    return best;
}

/* If a collection gains items, the store is what enlarged its own storage. Otherwise it is what
 * enlarged its largest item. */
static const mt_stack *seen_store(const mt_compared_holder *holder, bool gets_items)
{
    const mt_ledger_entry *store = holder->stores[gets_items ? MT_OWN_STORAGE : MT_ITEMS_STORAGE];
    return store && is_writer(holder, store) ? mt_noted_stack(store->note) : NULL;
}

int mt_holder_lines(const mt_comparison *comparison, mt_compared_holder *holder,
                    mt_line_note lines[MT_LINES_PER_HOLDER])
{
    static candidate candidates[MOST_CANDIDATES];
    mt_holder_history *history = &holder->history;
    uint32_t number = (uint32_t)(holder - (mt_compared_holder *)comparison->holders.items) + 1;
    int count = 0, nearest = UINT8_MAX;
    for (int i = 1; i <= mt_the_ledger.used && count < MOST_CANDIDATES; i++) {
        const mt_ledger_entry *entry = &mt_the_ledger.entries[i];
        const mt_stack *stack = mt_noted_stack(entry->note);
        if (stack && comparison->sample_holder[i] == number && is_writer(holder, entry)) {
            uint8_t distance = comparison->graph->samples[i].distance;
            candidates[count++] = (candidate){stack, place_of(stack), distance};
            nearest = distance < nearest ? distance : nearest;
        }
    }

    /* The objects nearest to a holder are often, but not always, made on the line that stores them.
     * So their line is used only if no watch can still see the store itself. */
    bool gets_items = history->items[0] > history->items[1];
    bool awaits_store = gets_items && history->storage_block && !holder->was_replaced;
    const mt_stack *store = seen_store(holder, gets_items);
    const mt_stack *source = commonest(candidates, count, UINT8_MAX);
    history->has_store_line |= store != NULL;
    bool is_nearer = source && (!history->searches || nearest <= history->nearest);
    history->nearest = is_nearer ? (uint8_t)nearest : history->nearest;
    history->searches += source && history->searches < UINT8_MAX;
    mt_line_role role = MT_STORING_LINE;
    if (!history->has_store_line && !awaits_store && is_nearer) {
        store = commonest(candidates, count, nearest);
        bool is_own = holder->found->objects == 1 ||
                      (!history->storage_block && nearest <= holder->found->distance);
        role = is_own ? role : MT_NEAREST_LINE;
        history->has_store_line = is_own;
    }

    int written = 0;
    if (store) {
        lines[written++] = (mt_line_note){history->id, role, *store};
    }
    if (source) {
        lines[written++] = (mt_line_note){history->id, MT_MAKING_LINE, *source};
    }
    return written;
}
