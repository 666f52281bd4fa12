#include "runtime/php_frames.h"

#include <php.h>

#include "account/apply_policy.h"
#include "probe/stack.h"
#include "runtime/runtime.h"

static struct {
    MT_POINTER_TO(executor_globals);
    MT_POINTER_TO(module_registry);
    MT_POINTER_TO(zend_hash_str_find);
} php;

/* Where an allocation was refused. PHP may report that some instructions later. */
static struct {
    const zend_string *file;
    uint32_t line;
} refusal;

static mt_chars chars_of(mt_script_walk *walk, const zend_string *text)
{
    return MT_CAN_READ(walk, text) ? (mt_chars){text->val, text->len} : (mt_chars){0};
}

static const zend_op *as_instruction(const zend_op_array *code, uintptr_t address)
{
    uintptr_t offset = address - (uintptr_t)code->opcodes;
    bool is_one = offset / sizeof(zend_op) < code->last && offset % sizeof(zend_op) == 0;
    return is_one ? (const zend_op *)address : NULL;
}

/* The engine keeps its instruction pointer in this register, and saves it only before a call. */
static uintptr_t live_instruction(const ucontext_t *interrupted)
{
#if defined(__x86_64__)
    return (uintptr_t)interrupted->uc_mcontext.gregs[REG_R15];
#elif defined(__aarch64__)
    return interrupted->uc_mcontext.regs[28];
#else
    return 0;
#endif
}

static uint32_t line_of(mt_script_walk *walk, const zend_execute_data *frame)
{
    const zend_op_array *code = &frame->func->op_array;
    const zend_op *now = NULL;
    if (walk->interrupted && frame == php.executor_globals->current_execute_data) {
        now = as_instruction(code, live_instruction(walk->interrupted));
    }
    now = now ? now : as_instruction(code, (uintptr_t)frame->opline);
    now =
        now ? now : as_instruction(code, (uintptr_t)php.executor_globals->opline_before_exception);
    return MT_CAN_READ(walk, now) ? now->lineno : code->line_start;
}

static bool add_frame(mt_script_walk *walk, const zend_execute_data *frame, bool is_innermost)
{
    const zend_op_array *code = &frame->func->op_array;
    mt_script_frame found = {.file = chars_of(walk, code->filename),
                             .function = {"{main}", SIZE_MAX},
                             .line = line_of(walk, frame)};
    if (code->function_name) {
        found.function = chars_of(walk, code->function_name);
        found.scope = chars_of(walk, MT_CAN_READ(walk, code->scope) ? code->scope->name : NULL);
    }
    if (is_innermost && refusal.file && code->filename && !walk->interrupted) {
        if (!strcmp(refusal.file->val, code->filename->val) && refusal.line >= code->line_start &&
            refusal.line <= code->line_end) {
            found.line = refusal.line;
        }
        else {
            mt_walk_add(walk,
                        &(mt_script_frame){chars_of(walk, refusal.file), .line = refusal.line});
        }
    }
    return mt_walk_add(walk, &found);
}

/* A frame of one of PHP's own functions has no line; its caller's is the one that counts. */
static void read_frames(mt_script_walk *walk)
{
    int count = 0;
    for (const zend_execute_data *frame = php.executor_globals->current_execute_data;
         MT_CAN_READ(walk, frame) && mt_walk_goes_on(walk); frame = frame->prev_execute_data) {
        const zend_function *function = frame->func;
        if (MT_CAN_READ(walk, function) &&
            (function->type == ZEND_USER_FUNCTION || function->type == ZEND_EVAL_CODE) &&
            !add_frame(walk, frame, !count++)) {
            return;
        }
    }
}

void mt_php_frames_blame_refusal(mt_account *account, const void *file, uint32_t line,
                                 const void *message)
{
    static const char BEFORE_SIZE[] = "tried to allocate ";
    const char *size = strstr(((const zend_string *)message)->val, BEFORE_SIZE);
    if (size) {
        refusal.file = line ? file : NULL;
        refusal.line = line;
        mt_policy_on_refusal(account, strtoll(size + sizeof BEFORE_SIZE - 1, NULL, 10));
        refusal.file = NULL;
    }
}

/* PHP's own test of an extension: the same API number, threading and debugging. A PHP for threads
 * has no such globals. */
static bool is_as_built(void)
{
    if (!MT_FIND(php, executor_globals) || !MT_FIND(php, module_registry) ||
        !MT_FIND(php, zend_hash_str_find)) {
        return false;
    }
    const zval *entry = php.zend_hash_str_find(php.module_registry, ZEND_STRL("standard"));
    const zend_module_entry *standard = entry ? Z_PTR_P(entry) : NULL;
    return standard && standard->zend_api == ZEND_MODULE_API_NO &&
           !strcmp(standard->build_id, ZEND_MODULE_BUILD_ID);
}

bool mt_php_frames_start(void)
{
    static mt_frame_reader reader = {.compiles = true, .read = read_frames};
    if (!is_as_built()) {
        return false;
    }
    reader.interpreter = reader.loop = dlsym(RTLD_DEFAULT, "execute_ex");
    reader.collector = dlsym(RTLD_DEFAULT, "zend_gc_collect_cycles");
    mt_stacks_add_reader(&reader);
    return true;
}
