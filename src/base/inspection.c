#include "base/inspection.h"

enum { HEAD_BYTES = offsetof(mt_inspection_part, turn) };

/* A line's stack has texts beyond these. */
static const size_t LEAST_BYTES[MT_PART_KINDS] = {
    [MT_REQUEST_PART] = sizeof(mt_turn_note),
    [MT_BEGIN_PART] = sizeof(mt_turn_note),
    [MT_HEAP_PART] = sizeof(mt_heap_note),
    [MT_HOLDER_PART] = sizeof(mt_holder_note),
    [MT_LINE_PART] = offsetof(mt_line_note, stack.texts),
    [MT_LEFTOVERS_PART] = MT_LEFTOVERS_PER_PART * sizeof(mt_leftover_note),
    [MT_RETENTION_PART] = sizeof(int64_t),
    [MT_ROUTES_PART] = MT_ROUTES_PER_PART * sizeof(mt_route_note)};

size_t mt_inspection_part_size(const mt_inspection_part *part)
{
    return HEAD_BYTES + LEAST_BYTES[part->kind] +
           (part->kind == MT_LINE_PART ? part->line.stack.text_size : 0);
}

bool mt_inspection_part_is_sound(const mt_inspection_part *part, size_t size)
{
    if (size < HEAD_BYTES || (uint64_t)part->kind >= MT_PART_KINDS ||
        size < HEAD_BYTES + LEAST_BYTES[part->kind] || size != mt_inspection_part_size(part)) {
        return false;
    }
    return part->kind != MT_LINE_PART ||
           mt_stack_is_sound(&part->line.stack, mt_stack_size(&part->line.stack));
}
