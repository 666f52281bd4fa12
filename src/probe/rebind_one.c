#include "probe/rebind_one.h"

#include <string.h>

#include "probe/objects.h"

typedef struct {
    const mt_object *object;
    const mt_binding *binding;
    bool is_done;
} rebinding;

static void rebind_slot(const mt_slot *slot, void *context)
{
    rebinding *work = context;
    if (!strcmp(slot->name, work->binding->name)) {
        work->is_done = !mt_slot_write(work->object, slot->place, work->binding->wrapper);
    }
}

static size_t rebind_all(const mt_object *object, const mt_binding *bindings, size_t count)
{
    size_t done = 0;
    for (const mt_binding *binding = bindings; binding < bindings + count; binding++) {
        rebinding work = {object, binding, false};
        if ((*(void **)binding->real = mt_real_function(binding->name))) {
            mt_object_each_slot(object, rebind_slot, &work);
        }
        done += work.is_done;
    }
    return done;
}

bool mt_rebind_one(const void *inside, const mt_binding *bindings, size_t count)
{
    mt_objects objects = mt_objects_list();
    size_t done = 0;
    for (size_t i = 0; MT_CAN_REBIND && i < objects.count; i++) {
        if (mt_extent_has(objects.items[i].whole, inside)) {
            done = rebind_all(&objects.items[i], bindings, count);
        }
    }
    mt_objects_free(objects);
    return done == count;
}
