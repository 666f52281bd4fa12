/* A text is cut into runs at the characters that structure a URL, and each run is judged alone.
 *
 * Hexadecimal, UUIDs, e-mail addresses and the keys of a few large services have a form. Other
 * tokens are told from words by how random their neighbouring characters are. */
#include "model/secrets.h"

#include <limits.h>
#include <string.h>
#include <strings.h>

#include <apr_lib.h>

#include "base/hints.h"
#include "base/numbers.h"

enum {
    SHORTEST_SECRET = 6,
    SHORTEST_TOKEN = 12,   /* where nothing announces one */
    USUAL_TOKEN = 16,      /* of letters and digits: 64 bits in hexadecimal */
    SHORTEST_NUMBER = 20,  /* ids and timestamps have up to 19 digits */
    LONGEST_EXTENSION = 5, /* as in "woff2" */
    MOST_EXTENSIONS = 2,   /* as in "tar.gz" */
    JUDGED_LENGTH = 256    /* only this much of a run is examined */
};

/* Scores for pairs of adjacent characters. A run's randomness is their maximum subarray sum. */
enum { FOR_COMMON_PAIR = -1, FOR_RARE_PAIR = 3, FOR_SEPARATOR = -3 };

/* The randomness from which a run is a secret. Random base64 has about 1.5 for each character. */
enum { IF_ANNOUNCED = 6, IF_PARAMETER = 8, IF_LONG = 10, IF_SHORT_OR_FILE = 16 };

/* The letters that often follow each letter, in English and other languages in the Latin script. */
static const char *const FOLLOWERS[] = {"abcdfghijklmnoprstuvwxyz",
                                        "abeijlmorsuy",
                                        "acehiklorstuyz",
                                        "abdegijlmnorstuyz",
                                        "abcdefghijklmnopqrstuvwxyz",
                                        "aefilortu",
                                        "adeghilnorstuy",
                                        "aeilmnortuy",
                                        "abcdefghijklmnopqrstuvxz",
                                        "aeiosu",
                                        "aeiklnorstuy",
                                        "adefgiklmnopstuvy",
                                        "abeilmnopsuy",
                                        "acdefghiklmnostuvyz",
                                        "abcdefghijklmnoprstuvwxyz",
                                        "aehiloprstuy",
                                        "lu",
                                        "abcdefghiklmnoprstuvwyz",
                                        "acdefhiklmnopqrstuwyz",
                                        "acefhilmnoprstuwyz",
                                        "abcdefgijklmnoprstuvxz",
                                        "aeiou",
                                        "aehinorsy",
                                        "aeipt",
                                        "aceilmnopstu",
                                        "aeinotuyz"};
_Static_assert(MT_COUNT_OF(FOLLOWERS) == 'z' - 'a' + 1, "one for each letter");

static const char *const ANNOUNCING_WORDS[] = {
    "activate", "activation", "apikey", "confirm",     "confirmation", "invitation", "invite",
    "jwt",      "key",        "otp",    "passwd",      "password",     "reset",      "secret",
    "session",  "signature",  "token",  "unsubscribe", "verification", "verify"};

/* A JWT, and keys of AWS, Google, GitHub, GitLab, Stripe and Slack. */
static const char *const KEY_PREFIXES[] = {"eyJ",      "AKIA",        "AIza",   "ghp_",
                                           "gho_",     "github_pat_", "glpat-", "sk_live_",
                                           "sk_test_", "rk_live_",    "xoxb-",  "xoxp-"};

/* The kinds of byte in a run. Any other byte ends it. */
enum { LOWER = 1, DIGIT = 2, JOINER = 4, OTHER = 8 };
MT_HOT_DATA static unsigned char kinds[UCHAR_MAX + 1] = {['a' ... 'z'] = LOWER,
                                                         ['0' ... '9'] = DIGIT,
                                                         ['-' ... '.'] = JOINER,
                                                         ['_'] = JOINER,
                                                         ['@' ... 'Z'] = OTHER,
                                                         ['*' ... '+'] = OTHER,
                                                         ['$' ... '%'] = OTHER,
                                                         ['!'] = OTHER,
                                                         ['\''] = OTHER,
                                                         [':'] = OTHER,
                                                         ['|'] = OTHER,
                                                         ['~'] = OTHER,
                                                         [0x80 ... UCHAR_MAX] = OTHER};

typedef struct {
    const char *start, *end;
    bool is_cut; /* the text ends here in "...", so this may be only its beginning */
    int length;  /* of `decoded` */
    char decoded[JUDGED_LENGTH + 1];
} run;

static int hex_value(char digit)
{
    return apr_isdigit(digit) ? digit - '0' : apr_tolower(digit) - 'a' + 10;
}

/* Reads one byte, through any number of encodings: "%2540" is "@". */
static unsigned char decode(const char **at)
{
    unsigned char byte = (unsigned char)*(*at)++;
    while (byte == '%' && apr_isxdigit((*at)[0]) && apr_isxdigit((*at)[1])) {
        byte = (unsigned char)(hex_value((*at)[0]) << 4 | hex_value((*at)[1]));
        *at += 2;
    }
    return byte;
}

/* Returns where the next run can start. An encoded slash is one of base64's characters. */
static const char *read_run(run *self, const char *start)
{
    const char *next = start;
    self->start = self->end = start;
    self->length = 0;
    while (kinds[(unsigned char)*next]) {
        unsigned char byte = decode(&next);
        if (!kinds[byte] && byte != '/') {
            break;
        }
        self->decoded[self->length] = (char)byte;
        self->length += self->length < JUDGED_LENGTH;
        self->end = next;
    }
    self->is_cut = self->end - start > 3 && !strcmp(self->end - 3, "...");
    for (; self->length && self->end[-1] == '.'; self->end--) {
        self->length--;
    }
    self->decoded[self->length] = '\0';
    return next;
}

/* Not "@user", "logo@2x.png" or "react@18.2.0". */
static bool is_address(const run *self)
{
    const char *sign = strrchr(self->decoded, '@');
    if (!sign || sign == self->decoded) {
        return false;
    }
    const char *number = sign + 1 + (sign[1] == 'v'), *dot = strrchr(sign, '.');
    const char *after = number + strspn(number, "0123456789");
    bool is_version = after > number && (!strncmp(after, "x.", strlen("x.")) ||
                                         (*after == '.' && apr_isdigit(after[1])));
    return self->is_cut || (!is_version && dot && dot[1] && !apr_isdigit(dot[1]));
}

static bool has_uuid(const char *text)
{
    static const char FORM[] = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    for (; *text; text++) {
        size_t i = 0;
        while (FORM[i] && (FORM[i] == '-' ? text[i] == '-' : apr_isxdigit(text[i]) != 0)) {
            i++;
        }
        if (!FORM[i]) {
            return true;
        }
    }
    return false;
}

static bool has_hexadecimal(const char *text)
{
    for (int length = 0, digits = 0; *text; text++) {
        length = apr_isxdigit(*text) ? length + 1 : 0;
        digits = length ? digits + (apr_isdigit(*text) != 0) : 0;
        if (digits && length >= (digits < length ? USUAL_TOKEN : SHORTEST_NUMBER)) {
            return true;
        }
    }
    return false;
}

static bool has_key_prefix(const char *text)
{
    for (size_t i = 0; i < MT_COUNT_OF(KEY_PREFIXES); i++) {
        if (!strncmp(text, KEY_PREFIXES[i], strlen(KEY_PREFIXES[i]))) {
            return true;
        }
    }
    return false;
}

/* Not by the locale, which an application in the same process may have set. */
static bool is_lower(char character)
{
    return character >= 'a' && character <= 'z';
}

static bool is_upper(char character)
{
    return character >= 'A' && character <= 'Z';
}

static bool is_letter(char character)
{
    return is_lower(character) || is_upper(character);
}

static bool is_in_word(char character)
{
    return is_letter(character) || apr_isdigit(character);
}

static char to_lower(char letter)
{
    return (char)(is_upper(letter) ? letter - 'A' + 'a' : letter);
}

/* What text[i] adds to the randomness. */
static int randomness_at(const char *text, int i)
{
    char next = text[i], last = (char)(i ? text[i - 1] : '\0');
    if (!is_in_word(next) || !is_in_word(last)) {
        return is_in_word(next) ? 0 : FOR_SEPARATOR;
    }
    if (apr_isdigit(last) || apr_isdigit(next)) {
        return apr_isdigit(last) && apr_isdigit(next) ? 0 : FOR_RARE_PAIR;
    }
    if (is_lower(last) && is_upper(next)) {
        return FOR_RARE_PAIR;
    }
    const char *followers = FOLLOWERS[(unsigned)(to_lower(last) - 'a') % MT_COUNT_OF(FOLLOWERS)];
    int added = strchr(followers, to_lower(next)) ? FOR_COMMON_PAIR : FOR_RARE_PAIR;
    /* A word has capitals at its start or throughout, and seldom two or three of them. */
    if (i > 1 && is_upper(last) && is_upper(text[i - 2]) && is_lower(next)) {
        return added + FOR_RARE_PAIR;
    }
    return i > 1 && is_upper(next) && is_lower(text[i - 2]) ? (int)mt_max(added, 0) : added;
}

static int randomness(const char *text, int length)
{
    int64_t sum = 0, most = 0;
    for (int i = 0; i < length; i++) {
        sum = mt_max(sum + randomness_at(text, i), 0);
        most = mt_max(most, sum);
    }
    return (int)most;
}

static bool is_random(const char *text, int length, mt_secret_place place, bool is_file)
{
    int size = 0;
    for (int i = 0; i < length; i++) {
        size += is_in_word(text[i]);
    }
    if (size < (place == MT_ANYWHERE ? SHORTEST_TOKEN : SHORTEST_SECRET)) {
        return false;
    }
    return randomness(text, length) >= (place == MT_ANNOUNCED      ? IF_ANNOUNCED
                                        : is_file                  ? IF_SHORT_OR_FILE
                                        : place == MT_IN_PARAMETER ? IF_PARAMETER
                                        : size >= USUAL_TOKEN      ? IF_LONG
                                                                   : IF_SHORT_OR_FILE);
}

static int word_length(const char *text)
{
    int length = 0;
    while (is_in_word(text[length])) {
        length++;
    }
    return length;
}

/* The words of a slug are judged one by one, or a few abbreviations would add up. A run with
 * capitals is judged whole, since base64url has separators at random places. */
static bool has_random_part(const char *text, mt_secret_place place, bool is_file)
{
    if (strpbrk(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")) {
        return is_random(text, (int)strlen(text), place, is_file);
    }
    for (; *text; text += mt_max(word_length(text), 1)) {
        if (is_random(text, word_length(text), place, is_file)) {
            return true;
        }
    }
    return false;
}

/* Takes ".tar.gz" off a run, and returns whether it is a file's name. */
static bool drop_extensions(run *self)
{
    int count = 0;
    for (char *dot; count < MOST_EXTENSIONS && (dot = strrchr(self->decoded, '.')); count++) {
        int length = (int)strlen(dot);
        if (!is_letter(dot[1]) || length - 1 > LONGEST_EXTENSION ||
            word_length(dot + 1) != length - 1 || memcmp(self->end - length, dot, length) != 0) {
            break;
        }
        *dot = '\0';
        self->length -= length;
        self->end -= length;
    }
    return count > 0;
}

/* Skips the plain words before a file's hash, such as "application-". */
static const char *after_plain_words(const run *self)
{
    enum { SHORTEST_WORD = 3 };
    for (const char *at = self->start;; at += word_length(at) + 1) {
        int length = word_length(at);
        if (length < SHORTEST_WORD || at + length >= self->end || !strchr("-_.", at[length]) ||
            strcspn(at, "0123456789") < (size_t)length || randomness(at, length) > FOR_RARE_PAIR) {
            return at;
        }
    }
}

/* If it is a secret, the run is narrowed to the part to hide. */
static bool is_secret(run *self, mt_secret_place place)
{
    if (self->length < SHORTEST_SECRET || is_address(self)) {
        return self->length >= SHORTEST_SECRET;
    }
    bool is_file = !self->is_cut && drop_extensions(self);
    const char *text = self->decoded;
    bool is_code = place == MT_ANNOUNCED && self->length >= SHORTEST_SECRET &&
                   word_length(text) == self->length && strpbrk(text, "0123456789");
    if (is_code || (self->length >= USUAL_TOKEN && has_key_prefix(text))) {
        return true;
    }
    if (!(self->length >= USUAL_TOKEN && (has_hexadecimal(text) || has_uuid(text))) &&
        !has_random_part(text, place, is_file)) {
        return false;
    }
    self->start = is_file ? after_plain_words(self) : self->start;
    return true;
}

bool mt_word_announces_secret(const char *word, size_t length)
{
    length -= length && word[length - 1] == 's';
    for (size_t i = 0; length && i < MT_COUNT_OF(ANNOUNCING_WORDS); i++) {
        const char *known = ANNOUNCING_WORDS[i];
        if (*known == to_lower(*word) && !strncasecmp(known, word, length) && !known[length]) {
            return true;
        }
    }
    return false;
}

static bool is_announced(const char *text, const char *start, const char *end)
{
    const char *sign = start - (start > text), *word = sign;
    if (*sign == '?' || *sign == '&') {
        return *end != '=';
    }
    while (word > text && is_letter(word[-1])) {
        word--;
    }
    return (*sign == '/' || *sign == '=') && mt_word_announces_secret(word, (size_t)(sign - word));
}

/* Judges the runs up to `end`, which escapes may divide. */
MT_WARM static MT_APART mt_secret look_closer(const char *text, const char *at, const char *end,
                                              mt_secret_place place)
{
    run found;
    while (at < end) {
        at = read_run(&found, at);
        if (is_secret(&found, is_announced(text, found.start, found.end) ? MT_ANNOUNCED
                              : found.is_cut                             ? MT_IN_PARAMETER
                                                                         : place)) {
            return (mt_secret){found.start, found.end};
        }
    }
    return (mt_secret){0};
}

/* Most runs are lower-case slugs and file names. Those with short words only need no closer look,
 * unless they are announced or cut. */
MT_WARM static bool is_plain_slug(const char *text, const char *start, const char *end)
{
    const char *word = start;
    for (const char *at = start; at < end; at++) {
        if (kinds[(unsigned char)*at] == JOINER) {
            word = at + 1;
        }
        else if (at + 1 - word >= SHORTEST_TOKEN) {
            return false;
        }
    }
    return end[-1] != '.' && !is_announced(text, start, end);
}

MT_HOT mt_secret mt_secret_find(const char *text, const char *from, mt_secret_place place)
{
    for (const char *at = from;; at++) {
        const char *start = at;
        unsigned seen = place == MT_ANYWHERE ? 0 : OTHER;
        for (; kinds[(unsigned char)*at]; at++) {
            seen |= kinds[(unsigned char)*at];
        }
        if (MT_UNLIKELY(at - start >=
                        (seen & (DIGIT | OTHER) ? SHORTEST_SECRET : SHORTEST_TOKEN)) &&
            (seen & OTHER || !is_plain_slug(text, start, at))) {
            mt_secret found = look_closer(text, start, at, place);
            if (found.start) {
                return found;
            }
        }
        if (!*at) {
            return (mt_secret){0};
        }
    }
}
