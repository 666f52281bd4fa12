#include "model/route_key.h"

#include <limits.h>
#include <string.h>

#include <apr_lib.h>

#define ELLIPSIS "..."

enum {
    SHORTEST_HEX_ID = 12, /* shorter runs of hex letters are too often words */
    UUID_LENGTH = 36,
    LONGEST_EXTENSION = 12,
    /* Secrets are replaced before a text is truncated, so that what follows a long one survives. */
    UNCUT_SIZE = 2048
};

/* Which printable bytes are encoded too, because they would be read as syntax. */
typedef enum { AS_TEXT, AS_RAW_URL, AS_DECODED_PATH } encoding;

typedef struct {
    char *at;
    char *end; /* leaves room for the ellipsis */
    bool is_cut;
} writer;

static writer start(char *out, size_t size)
{
    return (writer){out, out + size - sizeof ELLIPSIS, false};
}

static void finish(writer *out)
{
    if (out->is_cut) {
        memcpy(out->at, ELLIPSIS, sizeof ELLIPSIS);
    }
    else {
        *out->at = '\0';
    }
}

static inline bool is_plain(unsigned char byte, encoding as)
{
    if (byte <= ' ' || byte > '~') {
        return byte == ' ' && as == AS_TEXT;
    }
    return as != AS_DECODED_PATH || (byte != '%' && byte != '?');
}

MT_WARM static MT_APART void put(writer *out, const char *text, size_t length, encoding as)
{
    static const char HEX[] = "0123456789ABCDEF";
    char *at = out->at, *end = out->is_cut ? at : out->end;
    for (size_t i = 0; i < length; i++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): it is within the text */
        unsigned char byte = (unsigned char)text[i];
        if (is_plain(byte, as) && at < end) {
            *at++ = (char)byte;
        }
        else if (end - at >= 3) {
            *at++ = '%';
            *at++ = HEX[byte >> 4];
            *at++ = HEX[byte & 15];
        }
        else {
            out->is_cut = true;
            break;
        }
    }
    out->at = at;
}

MT_WARM static MT_APART void put_text(writer *out, const char *text)
{
    put(out, text, strlen(text), AS_TEXT);
}

/* For each byte, the contexts in which put_plain copies it unchanged. */
enum { IN_TEXT = 1, IN_URL = 2, IN_SEGMENT = 4, IN_ALL = IN_TEXT | IN_URL | IN_SEGMENT };
MT_HOT_DATA static unsigned char passes[UCHAR_MAX + 1] = {
    [' '] = IN_TEXT,        ['!' ... '$'] = IN_ALL,   ['%'] = IN_TEXT | IN_URL,
    ['&' ... '.'] = IN_ALL, ['/'] = IN_TEXT | IN_URL, ['0' ... ':'] = IN_ALL,
    [';'] = IN_TEXT,        ['<' ... '>'] = IN_ALL,   ['?'] = IN_TEXT | IN_URL,
    ['@' ... '~'] = IN_ALL};

/* The fast path, which copies nearly every text whole. Returns what is left to encode. */
static inline const char *put_plain(writer *out, const char *text, int where)
{
    char *at = out->at;
    size_t length = 0, room = (size_t)(out->end - at);
    for (; length < room && passes[(unsigned char)text[length]] & where; length++) {
        at[length] = text[length];
    }
    out->at = at + length;
    return text + length;
}

/* As strcspn for two bytes, without its set-up cost on these short strings. */
static inline size_t length_until(const char *text, char one, char other)
{
    size_t length = 0;
    while (text[length] && text[length] != one && text[length] != other) {
        length++;
    }
    return length;
}

MT_HOT void mt_store_text(char *out, size_t size, const char *text)
{
    writer to = start(out, size);
    text = put_plain(&to, text, IN_TEXT);
    if (MT_UNLIKELY(*text)) {
        put_text(&to, text);
    }
    finish(&to);
}

MT_WARM void mt_store_name(char *out, size_t size, const char *text, mt_secret_place place)
{
    writer to = start(out, size);
    const char *rest = text;
    for (mt_secret found; !to.is_cut && (found = mt_secret_find(text, rest, place)).start;
         rest = found.end) {
        put(&to, rest, (size_t)(found.start - rest), AS_TEXT);
        put_text(&to, MT_SECRET_MARK);
    }
    put_text(&to, rest);
    finish(&to);
}

MT_WARM static MT_APART bool is_id(const char *text, size_t length)
{
    size_t digits = 0, dashes = 0;
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '-' && (i == 8 || i == 13 || i == 18 || i == 23)) {
            dashes++;
        }
        else if (text[i] >= '0' && text[i] <= '9') {
            digits++;
        }
        else if (!apr_isxdigit(text[i])) {
            return false;
        }
    }
    if (dashes) {
        return dashes == 4 && length == UUID_LENGTH;
    }
    return length && (digits == length || length >= SHORTEST_HEX_ID);
}

/* Where a name's extension starts, at its dot; `length` if it has none. */
static size_t extension_start(const char *name, size_t length)
{
    for (size_t i = length; i > 1 && length - i <= LONGEST_EXTENSION; i--) {
        if (name[i - 1] == '.') {
            return i - 1;
        }
    }
    return length;
}

/* Drops ";jsessionid=...". Returns the segment's end, at a slash or at the path's end. */
static inline const char *put_segment(writer *out, const char *name, bool is_static)
{
    char *start = out->at;
    const char *end = put_plain(out, name, IN_SEGMENT);
    size_t length = (size_t)(end - name), copied = length;
    if (MT_UNLIKELY(*end && *end != '/')) {
        length = length_until(name, '/', ';');
        end = name + length_until(name, '/', '/');
    }
    size_t stem = extension_start(name, length);
    bool is_file = is_static && !*end && length;
    /* "12.json" is an id with a format, "1.2" a version. */
    if (is_file || (is_id(name, stem) && (stem == length || apr_isalpha(name[stem + 1])))) {
        out->at = start;
        const char *mark = put_plain(out, is_file ? "*" : "{id}", IN_TEXT);
        if (MT_UNLIKELY(*mark)) {
            put_text(out, mark);
        }
        copied = out->is_cut ? length : (size_t)(put_plain(out, name + stem, IN_SEGMENT) - name);
    }
    if (MT_UNLIKELY(copied < length)) {
        put(out, name + copied, length - copied, AS_DECODED_PATH);
    }
    return end;
}

static inline void put_slash(writer *out)
{
    out->is_cut |= out->at == out->end;
    if (!out->is_cut) {
        *out->at++ = '/';
    }
}

static bool is_named(const char *parameter, const char *name)
{
    size_t length = length_until(parameter, '=', '&');
    return !strncmp(parameter, name, length) && !name[length];
}

static const char *next_parameter(const char *parameter)
{
    const char *separator = strchr(parameter, '&');
    return separator ? separator + 1 : NULL;
}

/* In the order of `names`, so that the order in the URL makes no second row. The last of a
 * repeated parameter counts, as it does for most applications. */
static MT_APART void put_route_query(writer *out, const char *query,
                                     const apr_array_header_t *names)
{
    const char *separator = "?";
    for (int i = 0; i < names->nelts; i++) {
        const char *found = NULL;
        for (const char *at = query; at; at = next_parameter(at)) {
            found = is_named(at, APR_ARRAY_IDX(names, i, const char *)) ? at : found;
        }
        if (found) {
            put_text(out, separator);
            put(out, found, length_until(found, '&', '&'), AS_RAW_URL);
            separator = "&";
        }
    }
}

/* Returns whether it fits. */
MT_HOT static bool write_route(writer to, const char *path, bool is_static, const char *query,
                               const apr_array_header_t *names)
{
    if (*path == '/') {
        *to.at++ = *path++;
    }
    while (!to.is_cut) {
        path = put_segment(&to, path, is_static);
        if (!*path++) {
            break;
        }
        put_slash(&to);
    }
    if (MT_UNLIKELY(names)) {
        put_route_query(&to, query, names);
    }
    finish(&to);
    return !to.is_cut;
}

static MT_APART void rewrite_route(char out[MT_ROUTE_SIZE], const char *path, bool is_static,
                                   const char *query, const apr_array_header_t *names)
{
    char uncut[UNCUT_SIZE];
    write_route(start(uncut, sizeof uncut), path, is_static, query, names);
    mt_store_name(out, MT_ROUTE_SIZE, uncut, MT_ANYWHERE);
}

MT_HOT void mt_route_from_path(char out[MT_ROUTE_SIZE], const char *path, bool is_static,
                               const char *query, const apr_array_header_t *names)
{
    if (MT_UNLIKELY(!write_route(start(out, MT_ROUTE_SIZE), path, is_static, query, names) ||
                    mt_has_secret(out))) {
        rewrite_route(out, path, is_static, query, names);
    }
}

void mt_route_rename(char route[MT_ROUTE_SIZE], const char *name)
{
    int64_t most = MT_ROUTE_SIZE - sizeof ELLIPSIS;
    size_t kept = *name == '?' ? (size_t)mt_min((int64_t)strcspn(route, "?"), most) : 0;
    mt_store_name(route + kept, MT_ROUTE_SIZE - kept, name, MT_ANYWHERE);
}

void mt_route_fold(char out[MT_ROUTE_SIZE], const char *route, int depth)
{
    const char *name = route + 1;
    for (; depth > 0 && name[length_until(name, '/', '?')] == '/'; depth--) {
        name += length_until(name, '/', '?') + 1;
    }
    writer to = start(out, MT_ROUTE_SIZE);
    put(&to, route, (size_t)(name - route), AS_TEXT);
    put_text(&to, "{name}");
    put_text(&to, name + length_until(name, '/', '?'));
    finish(&to);
}

/* Writes "name=" of a parameter that is `length` long. */
static void put_name(writer *out, const char *parameter, size_t length, encoding as)
{
    const char *equals = memchr(parameter, '=', length);
    put(out, parameter, equals ? (size_t)(equals + 1 - parameter) : length, as);
}

static bool is_listed(const char *parameter, const apr_array_header_t *names)
{
    for (int i = 0; names && i < names->nelts; i++) {
        if (is_named(parameter, APR_ARRAY_IDX(names, i, const char *))) {
            return true;
        }
    }
    return false;
}

MT_WARM static MT_APART void rewrite_url(char out[MT_URL_SIZE], const char *path, encoding as,
                                         const char *query, const apr_array_header_t *names)
{
    char uncut[UNCUT_SIZE];
    writer to = start(uncut, sizeof uncut);
    while (*path && !to.is_cut) {
        size_t length = length_until(path, ';', ';');
        put(&to, path, length, as);
        path += length;
        if (MT_UNLIKELY(*path)) {
            length = length_until(path, '/', '/');
            put_name(&to, path, length, as);
            path += length;
        }
    }
    for (const char *at = query; at && !to.is_cut; at = next_parameter(at)) {
        size_t length = length_until(at, '&', '&');
        put_text(&to, at == query ? "?" : "&");
        if (is_listed(at, names)) {
            put(&to, at, length, AS_RAW_URL);
        }
        else {
            put_name(&to, at, length, AS_RAW_URL);
        }
    }
    finish(&to);
    mt_store_name(out, MT_URL_SIZE, uncut, MT_ANYWHERE);
}

MT_HOT void mt_store_url(char out[MT_URL_SIZE], const char *path, bool is_decoded,
                         const char *query, const apr_array_header_t *names)
{
    writer to = start(out, MT_URL_SIZE);
    bool is_copied = !is_decoded && !query && !*put_plain(&to, path, IN_URL);
    *to.at = '\0';
    if (!is_copied || MT_UNLIKELY(mt_has_secret(out))) {
        rewrite_url(out, path, is_decoded ? AS_DECODED_PATH : AS_RAW_URL, query, names);
    }
}

MT_HOT uint64_t mt_route_key_stem(const mt_route_key *key, uint64_t seed)
{
    return mt_hash_words(mt_hash_words(mt_hash_words(seed, key->vhost), key->method), key->handler);
}
