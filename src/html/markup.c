#include "html/markup.h"

#include <stdlib.h>
#include <string.h>

#include <apr_lib.h>
#include <apr_strings.h>

enum { CONVERSION_SIZE = 8 };

/* Characters that would let a URL hide part of itself, or reorder the text around it. */
static bool is_hidden(uint32_t character)
{
    static const uint32_t ranges[][2] = {
        {0x80, 0xA0},     {0xAD, 0xAD},       {0x34F, 0x34F},     {0x61C, 0x61C},
        {0x115F, 0x1160}, {0x17B4, 0x17B5},   {0x180B, 0x180F},   {0x2000, 0x200F},
        {0x2028, 0x202F}, {0x205F, 0x206F},   {0x3164, 0x3164},   {0xD800, 0xF8FF},
        {0xFDD0, 0xFDEF}, {0xFE00, 0xFE0F},   {0xFEFF, 0xFEFF},   {0xFFA0, 0xFFA0},
        {0xFFF0, 0xFFFF}, {0x1BCA0, 0x1BCA3}, {0x1D173, 0x1D17A}, {0xE0000, UINT32_MAX}};
    for (size_t i = 0; i < MT_COUNT_OF(ranges); i++) {
        if (character >= ranges[i][0] && character <= ranges[i][1]) {
            return true;
        }
    }
    return false;
}

/* Steps over one byte, be it raw or percent-encoded. */
static uint32_t take_byte(const char **at)
{
    const char *text = (*at)++;
    if (text[0] != '%' || !apr_isxdigit(text[1]) || !apr_isxdigit(text[2])) {
        return (unsigned char)text[0];
    }
    *at += 2;
    return (uint32_t)strtoul((char[]){text[1], text[2], '\0'}, NULL, 16);
}

/* Steps over a visible character of two bytes or more and returns it, or stays and returns 0. */
static uint32_t take_character(const char **text)
{
    static const uint32_t shortest[] = {0, 0x80, 0x800, 0x10000};
    const char *at = *text;
    uint32_t first = take_byte(&at);
    if (first < 0xC0 || first > 0xF7) {
        return 0;
    }
    int following = first < 0xE0 ? 1 : first < 0xF0 ? 2 : 3;
    uint32_t character = first & (0x3FU >> following);
    for (int i = 0; i < following; i++) {
        uint32_t byte = take_byte(&at);
        if ((byte & 0xC0) != 0x80) {
            return 0;
        }
        character = character << 6 | (byte & 0x3F);
    }
    if (character < shortest[following] || is_hidden(character)) {
        return 0;
    }
    *text = at;
    return character;
}

static bool is_plain(char byte)
{
    return byte >= ' ' && byte <= '~' && byte != '<' && byte != '>' && byte != '&' && byte != '"' &&
           byte != '\'' && byte != '%';
}

static const char *write_special(const mt_output *out, const char *text)
{
    uint32_t character = take_character(&text);
    unsigned char byte = character ? 0 : (unsigned char)*text++;
    if (character || (byte >= ' ' && byte <= '~' && byte != '%')) {
        mt_printf(out, "&#%u;", character ? character : byte);
    }
    else {
        mt_printf(out, byte == '%' ? "%%" : "%%%02X", byte);
    }
    return text;
}

static void write_text(const mt_output *out, const char *text)
{
    while (*text) {
        size_t length = 0;
        while (is_plain(text[length])) {
            length++;
        }
        mt_write(out, text, length);
        text = text[length] ? write_special(out, text + length) : text + length;
    }
}

/* Writes one argument, and returns what follows its conversion. */
static const char *write_argument(const mt_output *out, const char *percent, va_list *arguments)
{
    size_t length = 2 + strspn(percent + 1, ".0123456789l");
    char conversion[CONVERSION_SIZE];
    apr_cpystrn(conversion, percent, (size_t)mt_min((int64_t)length + 1, CONVERSION_SIZE));
    if (percent[1] == 's') {
        const char *text = va_arg(*arguments, const char *);
        write_text(out, text ? text : "–");
    }
    else if (percent[1] == '%') {
        mt_puts(out, "%");
    }
    else if (percent[length - 1] == 'f') {
        mt_printf(out, conversion, va_arg(*arguments, double));
    }
    else {
        int64_t number = percent[1] == 'l' ? va_arg(*arguments, int64_t) : va_arg(*arguments, int);
        mt_printf(out, "%" APR_INT64_T_FMT, number);
    }
    return percent + length;
}

void mt_html(const mt_output *out, const char *markup, ...)
{
    va_list arguments;
    va_start(arguments, markup);
    for (const char *percent; (percent = strchr(markup, '%'));) {
        mt_write(out, markup, (size_t)(percent - markup));
        markup = write_argument(out, percent, &arguments);
    }
    va_end(arguments);
    mt_puts(out, markup);
}

/* A piece ends with a separator, and so never within a character. */
static void write_pieces(const mt_output *out, const char *word)
{
    for (size_t length; *word; word += length) {
        length = strcspn(word + 1, "/\\_?&#") + 1;
        length += word[length] != '\0';
        write_text(out, apr_pstrndup(out->pool, word, length));
        mt_puts(out, word[length] ? "<wbr>" : "");
    }
}

void mt_html_wrapped(const mt_output *out, const char *text)
{
    char *rest = apr_pstrdup(out->pool, text ? text : "–");
    for (const char *word; (word = strsep(&rest, " "));) {
        (strlen(word) > MT_HTML_LONG_WORD ? write_pieces : write_text)(out, word);
        mt_puts(out, rest ? " " : "");
    }
}

void mt_html_bar(const mt_output *out, int64_t value, int64_t whole)
{
    if (whole > 0 && value > whole / 100) {
        mt_html(out, "<svg class=bar aria-hidden=true><rect width=%d%% height=100%% /></svg>",
                (int)(0.5 + 100 * (double)mt_min(value, whole) / (double)whole));
    }
}
