#include "base/ticket.h"

static const char DIGITS[] = "0123456789abcdef";

MT_WARM void mt_ticket_write(const mt_ticket *ticket, char text[MT_TICKET_TEXT_SIZE])
{
    const unsigned char *bytes = (const unsigned char *)ticket;
    *text++ = DIGITS[MT_WIRE_VERSION];
    for (size_t i = 0; i < sizeof *ticket; i++) {
        *text++ = DIGITS[bytes[i] >> 4];
        *text++ = DIGITS[bytes[i] & 15];
    }
    *text = '\0';
}

/* Negative for another character. */
static int digit_value(char digit)
{
    if (digit >= '0' && digit <= '9') {
        return digit - '0';
    }
    return digit >= 'a' && digit <= 'f' ? digit - 'a' + 10 : -1;
}

MT_WARM bool mt_ticket_read(mt_ticket *ticket, const char *text, size_t length)
{
    if (length != MT_TICKET_TEXT_SIZE - 1 || digit_value(*text++) != MT_WIRE_VERSION) {
        return false;
    }
    unsigned char *bytes = (unsigned char *)ticket;
    for (size_t i = 0; i < sizeof *ticket; i++) {
        int high = digit_value(*text++), low = digit_value(*text++);
        if (high < 0 || low < 0) {
            return false;
        }
        bytes[i] = (unsigned char)(high << 4 | low);
    }
    return ticket->id.request != 0;
}
