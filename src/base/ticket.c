#include "base/ticket.h"

#include <string.h>

enum { WORDS = sizeof(mt_ticket) / sizeof(uint64_t), DIGIT_BITS = 4, DIGITS = 1 << DIGIT_BITS };

MT_WARM void mt_ticket_write(const mt_ticket *ticket, char text[MT_TICKET_TEXT_SIZE])
{
    uint64_t words[WORDS];
    memcpy(words, ticket, sizeof words);
    *text++ = '0' + MT_WIRE_VERSION;
    for (int i = 0; i < WORDS; i++) {
        *text++ = '.';
        for (uint64_t rest = words[i]; rest; rest >>= DIGIT_BITS) {
            *text++ = (char)('a' + rest % DIGITS);
        }
    }
    *text = '\0';
}

MT_WARM bool mt_ticket_read(mt_ticket *ticket, const char *text)
{
    uint64_t words[WORDS] = {0};
    if (*text++ != '0' + MT_WIRE_VERSION) {
        return false;
    }
    for (int i = 0; i < WORDS; i++) {
        if (*text++ != '.') {
            return false;
        }
        for (int shift = 0; shift < 64 && *text >= 'a' && *text < 'a' + DIGITS;
             shift += DIGIT_BITS) {
            words[i] |= (uint64_t)(*text++ - 'a') << shift;
        }
    }
    memcpy(ticket, words, sizeof words);
    return !*text && ticket->id.request != 0;
}
