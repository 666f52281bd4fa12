#include "account/side_stack.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/atomics.h"
#include "base/hints.h"
#include "base/numbers.h"

enum {
    SIDE_STACKS = 64,           /* one for each bit of `taken` */
    SIDE_STACK_BYTES = 48 << 10 /* taking a call stack, the deepest work, needs under half */
};

/* The lowest free one is used, so most workers only ever touch the first. */
MT_LARGE _Alignas(MT_CACHE_LINE) char mt_side_stacks[SIDE_STACKS][SIDE_STACK_BYTES];
static _Atomic uint64_t taken;

/* Calls work(argument) with the stack pointer at `top`. The frame pointer keeps the old one, and
 * the call frame information says so. */
void mt_call_on_stack(void *argument, void (*work)(void *), void *top);

#define DEFINE_CALL_ON_STACK(body)                   \
    __asm__(".pushsection .text\n"                   \
            ".p2align 4\n"                           \
            ".globl mt_call_on_stack\n"              \
            ".hidden mt_call_on_stack\n"             \
            ".type mt_call_on_stack, %function\n"    \
            "mt_call_on_stack:\n"                    \
            ".cfi_startproc\n" body ".cfi_endproc\n" \
            ".size mt_call_on_stack, . - mt_call_on_stack\n.popsection\n")

#if defined(__x86_64__)
DEFINE_CALL_ON_STACK("endbr64\n"
                     "push %rbp\n"
                     ".cfi_def_cfa_offset 16\n"
                     ".cfi_offset %rbp, -16\n"
                     "mov %rsp, %rbp\n"
                     ".cfi_def_cfa_register %rbp\n"
                     "mov %rdx, %rsp\n"
                     "call *%rsi\n"
                     "leave\n"
                     ".cfi_def_cfa %rsp, 8\n"
                     "ret\n");
#elif defined(__aarch64__)
DEFINE_CALL_ON_STACK("hint 34\n" /* "bti c", for assemblers that do not know it */
                     "stp x29, x30, [sp, -16]!\n"
                     ".cfi_def_cfa_offset 16\n"
                     ".cfi_offset x29, -16\n"
                     ".cfi_offset x30, -8\n"
                     "mov x29, sp\n"
                     ".cfi_def_cfa_register x29\n"
                     "mov sp, x2\n"
                     "blr x1\n"
                     "mov sp, x29\n"
                     "ldp x29, x30, [sp], 16\n"
                     ".cfi_restore x29\n"
                     ".cfi_restore x30\n"
                     ".cfi_def_cfa sp, 0\n"
                     "ret\n");
#else
/* No function is rebound on other machines, so no program's allocation leads here. */
void mt_call_on_stack(void *argument, void (*work)(void *), void *top)
{
    work(argument);
}
#endif

void mt_side_stacks_start(void)
{
    /* Where the kernel gives huge pages unasked, the first use could cost the worker 2 MB. */
    char *start = mt_side_stacks[0], *page = start - (uintptr_t)start % (uintptr_t)getpagesize();
    madvise(page, sizeof mt_side_stacks, MADV_NOHUGEPAGE);
    MT_STORE(taken, 0);
}

/* Its number, or -1. */
static int take(void)
{
    for (uint64_t seen = MT_LOAD(taken); seen != UINT64_MAX;) {
        int number = __builtin_ctzll(~seen);
        if (atomic_compare_exchange_weak(&taken, &seen, seen | (uint64_t)1 << number)) {
            return number;
        }
    }
    return -1;
}

bool mt_on_side_stack(void (*work)(void *argument), void *argument)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int number = take();
    if (number >= 0) {
        mt_call_on_stack(argument, work, mt_side_stacks[number] + SIDE_STACK_BYTES);
        atomic_fetch_and(&taken, ~((uint64_t)1 << number));
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return number >= 0;
}
