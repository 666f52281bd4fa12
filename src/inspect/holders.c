#include "inspect/holders.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"

enum {
    MOST_HOLDERS = 1 << 15,
    INDEX_PLACES = 2 * MOST_HOLDERS,
    LONGEST_NAME_EDGES = 3, /* with more, an attribute goes by its object's class */
    /* A linked list is recognised by a class that recurs CHAIN_LINKS times along a path, at most
     * LONGEST_LINK objects apart. */
    CHAIN_LINKS = 6,
    LONGEST_LINK = 3,
    OUTLIER_FACTOR = 4 /* an item this many times the mean may reach another holder */
};

typedef struct {
    mt_graph *graph;
    mt_vector holders;
    uint16_t *index; /* by id: 1 + a place among the holders */
    /* By depth, from the top down to the node at hand. */
    mt_value path[MT_DEEPEST_NODE + 2];
    mt_object_label labels[MT_DEEPEST_NODE + 2];
    bool is_on_stack;
    int first_object; /* the depth of the path's root, which may lie below a group */
} search;

bool mt_names_a_limit(const char *name)
{
    static const char *const ENDINGS[] = {"maxsize",   "maxlen",   "maxlength", "maxentries",
                                          "maxitems",  "maxcount", "maxkeys",   "capacity",
                                          "sizelimit", "cachemax"};
    char letters[MT_NAME_SIZE];
    size_t length = 0;
    for (; *name && length < sizeof letters; name++) {
        if (isalpha((unsigned char)*name)) {
            letters[length++] = (char)tolower((unsigned char)*name);
        }
    }
    for (size_t i = 0; i < MT_COUNT_OF(ENDINGS); i++) {
        size_t size = strlen(ENDINGS[i]);
        if (length >= size && !memcmp(letters + length - size, ENDINGS[i], size)) {
            return true;
        }
    }
    return false;
}

static void label_node(search *in, const mt_node *node)
{
    const mt_graph *graph = in->graph;
    mt_object_label *label = &in->labels[node->depth];
    *label = (mt_object_label){.items = MT_ABSENT, .limit = MT_ABSENT};
    in->path[node->depth] = node->object;
    in->first_object = node->depth == 1 ? 1 + !!node->group : in->first_object;
    if (node->group) {
        char class[MT_NAME_SIZE] = "";
        if (node->object) {
            graph->model->name_class(node->object, class);
        }
        (void)snprintf(label->scope, sizeof label->scope, "%.64s%sobjects %s",
                       *class == '(' ? "" : class, *class == '(' ? "" : " ",
                       graph->keepers[node->group - 1]);
    }
    else {
        graph->model->label(in->path + in->first_object, node->depth + 1 - in->first_object, label);
    }
}

static bool is_attribute(const mt_object_label *label)
{
    return *label->edge && strcmp(label->edge, MT_ANY_ITEM) != 0;
}

static void write_name(const search *in, int depth, char name[MT_NAME_SIZE])
{
    const mt_object_label *labels = in->labels;
    int last = depth, scope = depth, attributes = 0;
    while (last > 1 && !*labels[last].scope && !is_attribute(&labels[last])) {
        last--;
    }
    for (; scope > 1 && !*labels[scope].scope; scope--) {
        attributes += is_attribute(&labels[scope]);
    }
    bool has_no_variable =
        scope < in->first_object || !*labels[scope].scope || labels[scope].is_local;
    if (*labels[last].member && attributes > (has_no_variable ? 0 : LONGEST_NAME_EDGES)) {
        memcpy(name, labels[last].member, MT_NAME_SIZE);
        return;
    }
    size_t length = 0;
    for (int i = scope; i <= last && length < MT_NAME_SIZE; i++) {
        length += (size_t)snprintf(name + length, MT_NAME_SIZE - length, "%s",
                                   i == scope ? labels[i].scope : labels[i].edge);
    }
}

/* A long path keeps its root and its end, with "..." between. */
static void write_path(const search *in, int depth, char path[MT_PATH_SIZE])
{
    size_t sizes[MT_DEEPEST_NODE + 2], length = 0, rest = 0;
    const char *texts[MT_DEEPEST_NODE + 2];
    for (int i = 1; i <= depth; i++) {
        texts[i] = *in->labels[i].scope ? in->labels[i].scope : in->labels[i].edge;
        rest += sizes[i] = *texts[i] ? strlen(texts[i]) + 1 : 0;
    }
    bool has_gap = false;
    memset(path, 0, MT_PATH_SIZE);
    for (int i = 1; i <= depth; rest -= sizes[i++]) {
        bool fits = !length || length + rest + sizeof "..." < MT_PATH_SIZE;
        if (fits || !has_gap) {
            size_t size = fits ? sizes[i] : sizeof "...";
            memcpy(path + length, fits ? texts[i] : "...", size);
            length += size;
            has_gap |= !fits;
        }
    }
}

/* Returns 1 + its place, or 0 without room. */
static uint16_t holder_named(search *in, const char name[MT_NAME_SIZE])
{
    uint64_t id = mt_hash(0, name, strlen(name));
    uint16_t *place = &in->index[id % INDEX_PLACES];
    while (*place && ((mt_found_holder *)in->holders.items)[*place - 1].id != id) {
        place = &in->index[(size_t)(place + 1 - in->index) % INDEX_PLACES];
    }
    if (!*place && in->holders.count < MOST_HOLDERS) {
        mt_found_holder *new = mt_vector_push(&in->holders, sizeof *new);
        *new = (mt_found_holder){.id = id, .items = MT_ABSENT, .limit = MT_ABSENT};
        memcpy(new->name, name, sizeof new->name);
        *place = (uint16_t)in->holders.count;
    }
    return *place;
}

static mt_node *largest_child(const mt_graph *graph, const mt_node *node)
{
    mt_node *largest = NULL;
    for (uint32_t i = node->first_child; i; i = mt_graph_node(graph, i)->next_sibling) {
        mt_node *child = mt_graph_node(graph, i);
        largest = !largest || child->bytes > largest->bytes ? child : largest;
    }
    return largest;
}

static bool heads_chain(const mt_graph *graph, const mt_node *node)
{
    mt_value class = graph->model->facts(node->object).class;
    int links = 0;
    for (int gap = 1; links < CHAIN_LINKS && gap <= LONGEST_LINK; gap++) {
        const mt_node *next = largest_child(graph, node);
        if (!next || next->bytes < node->bytes / 4 * 3) {
            return false;
        }
        node = next;
        if (graph->model->facts(node->object).class == class) {
            links++;
            gap = 0;
        }
    }
    return links == CHAIN_LINKS;
}

static void add_holder(search *in, mt_node *node, int64_t bytes, int64_t objects)
{
    const mt_graph *graph = in->graph;
    const mt_object_label *label = &in->labels[node->depth];
    char name[MT_NAME_SIZE] = "";
    write_name(in, node->depth, name);
    node->holder = *name ? holder_named(in, name) : 0;
    if (!node->holder) {
        return;
    }
    mt_found_holder *holder = (mt_found_holder *)in->holders.items + node->holder - 1;
    holder->is_on_stack |= in->is_on_stack;
    holder->bytes += bytes;
    holder->objects += objects;
    holder->items = mt_add(holder->items, label->items);
    holder->limit = mt_add(holder->limit, label->limit);
    if (bytes > holder->largest_bytes) {
        holder->largest_bytes = bytes;
        holder->class = node->group ? node->object : graph->model->facts(node->object).class;
        holder->distance = node->distance;
        write_path(in, node->depth, holder->path);
        holder->storage[MT_OWN_STORAGE] = label->storage;
        const mt_node *item = label->items != MT_ABSENT ? largest_child(graph, node) : NULL;
        if (item) {
            label_node(in, item);
        }
        holder->storage[MT_ITEMS_STORAGE] = item ? in->labels[item->depth].storage : NULL;
    }
}

/* A named collection that the item only refers to, as a Ruby block refers to the variables that it
 * captures; or NULL. */
static mt_node *named_below(search *in, mt_node *item)
{
    for (int edges = 0; item && edges < CHAIN_LINKS; edges++) {
        label_node(in, item);
        if (*in->labels[item->depth].scope) {
            return in->labels[item->depth].items != MT_ABSENT && item->objects > 1 ? item : NULL;
        }
        item = largest_child(in->graph, item);
    }
    return NULL;
}

static void divide(search *in, mt_node *node) /* NOLINT(misc-no-recursion): MT_DEEPEST_NODE */
{
    mt_graph *graph = in->graph;
    label_node(in, node);
    const mt_object_label *label = &in->labels[node->depth];
    bool is_whole = label->limit != MT_ABSENT ||
                    (!node->group && node->kind == MT_ORDINARY_NODE && heads_chain(graph, node));
    int64_t least_bytes = label->items != MT_ABSENT || node->group ? node->bytes / 2 : 0;
    int64_t bytes = node->bytes, objects = node->objects;
    const mt_node *largest = largest_child(graph, node);
    for (uint32_t i = is_whole ? 0 : node->first_child; i;
         i = mt_graph_node(graph, i)->next_sibling) {
        mt_node *child = mt_graph_node(graph, i);
        if (child->bytes <= least_bytes) {
            bool stands_out = child == largest &&
                              child->bytes / OUTLIER_FACTOR > node->bytes / mt_max(label->items, 1);
            child = stands_out ? named_below(in, child) : NULL;
        }
        if (child) {
            divide(in, child);
            bytes -= child->bytes;
            objects -= child->objects;
        }
    }
    add_holder(in, node, bytes, objects);
}

mt_vector mt_holders_find(mt_graph *graph)
{
    search *in = mt_scratch(sizeof *in);
    in->graph = graph;
    in->index = mt_scratch(INDEX_PLACES * sizeof *in->index);
    for (uint32_t i = mt_graph_node(graph, MT_TOP_NODE)->first_child; i;
         i = mt_graph_node(graph, i)->next_sibling) {
        mt_node *root = mt_graph_node(graph, i);
        in->is_on_stack = root->group || root->kind == MT_LATE_ROOT;
        divide(in, root);
    }
    for (uint32_t i = 1; i < graph->nodes.count; i++) {
        mt_node *node = mt_graph_node(graph, i);
        node->holder = node->holder ? node->holder : mt_graph_node(graph, node->parent)->holder;
    }
    return in->holders;
}
