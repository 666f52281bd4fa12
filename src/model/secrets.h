/* The one rule for which part of a URL, or of a name made from one, may be a secret: a reset token,
 * a key, an e-mail address. docs/secrets.md describes it for operators.
 *
 * It reads percent-escapes as what they stand for, so it gives the same answer for a raw path, a
 * decoded one and stored text. It finds nothing in MT_SECRET_MARK, and allocates nothing. */
#ifndef MEMTRACK_MODEL_SECRETS_H
#define MEMTRACK_MODEL_SECRETS_H

#include <stdbool.h>
#include <stddef.h>

#define MT_SECRET_MARK "{token}"

/* Where a text occurs. Each context has a lower threshold for a secret than the one before. */
typedef enum {
    MT_ANYWHERE,
    MT_IN_PARAMETER, /* an application's router has taken values from it */
    MT_ANNOUNCED     /* it follows a word such as "token" or "reset", or is a query by itself */
} mt_secret_place;

typedef struct {
    const char *start, *end;
} mt_secret;

/* The first at or after `from`, which is `text` or the end of a secret in it. Its start is NULL if
 * there is none. */
mt_secret mt_secret_find(const char *text, const char *from, mt_secret_place place);

static inline bool mt_has_secret(const char *text)
{
    return mt_secret_find(text, text, MT_ANYWHERE).start != NULL;
}

/* Whether a word says that a secret follows, or names a parameter that holds one. */
bool mt_word_announces_secret(const char *word, size_t length);

#endif
