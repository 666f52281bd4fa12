#include "base/sample.h"

static bool is_amount(int64_t figure)
{
    return figure >= 0 && figure < (int64_t)1 << 46;
}

static bool is_sound_batch(const mt_batch *batch, int64_t weight)
{
    return batch->blocks > 0 && batch->age >= 0 && batch->age < INT32_MAX && weight > 0 &&
           weight <= batch->total_bytes && is_amount(batch->total_bytes);
}

bool mt_sample_is_sound(const mt_sample *sample, size_t size)
{
    if (size <= offsetof(mt_sample, stack) ||
        !mt_stack_is_sound(&sample->stack, size - offsetof(mt_sample, stack)) ||
        (uint64_t)sample->kind >= MT_SAMPLE_KINDS) {
        return false;
    }
    return sample->kind < MT_CULPRIT_KINDS
               ? is_sound_batch(&sample->batch, sample->weight)
               : is_amount(sample->weight) && is_amount(sample->count) &&
                     is_amount(sample->at_peak_bytes) && is_amount(sample->retained.bytes) &&
                     !sample->class_name[MT_LABEL_SIZE - 1] && !sample->string[MT_LABEL_SIZE - 1];
}
