#include "base/text/strbuf.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/containers/vec.h"
#include "base/text/utf8.h"

static bool make_room(struct strbuf *buffer, size_t size)
{
    size_t wanted = buffer->length + size + 1;
    if (!buffer->failed && wanted > buffer->capacity)
        buffer->failed = vec_grow(&buffer->data, &buffer->capacity, MAX(wanted, 64), 1) < 0;
    return !buffer->failed;
}

void strbuf_add_bytes(struct strbuf *buffer, const void *bytes, size_t size)
{
    if (!make_room(buffer, size))
        return;
    if (size)
        memcpy(buffer->data + buffer->length, bytes, size);
    buffer->length += size;
    buffer->data[buffer->length] = '\0';
}

void strbuf_add(struct strbuf *buffer, const char *text)
{
    strbuf_add_bytes(buffer, text, strlen(text));
}

void strbuf_add_char(struct strbuf *buffer, char character)
{
    strbuf_add_bytes(buffer, &character, 1);
}

void strbuf_printf(struct strbuf *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (size < 0 || !make_room(buffer, size))
        return;

    va_start(arguments, format);
    buffer->length += vsnprintf(buffer->data + buffer->length, (size_t)size + 1, format, arguments);
    va_end(arguments);
}

static bool is_nul(uint32_t code_point)
{
    return code_point == 0;
}

static bool steers_a_terminal(uint32_t code_point)
{
    return code_point < 0x20 || (code_point >= 0x7f && code_point < 0xa0) ||
           (code_point >= 0x2028 && code_point <= 0x202e) || (code_point >= 0x2066 && code_point <= 0x2069);
}

static void add_escaped(struct strbuf *buffer, const char *text, size_t size, bool (*is_unwanted)(uint32_t))
{
    size_t copied = 0;
    for (size_t at = 0; at < size;) {
        if (text[at] >= ' ' && text[at] <= '~') {
            at++;
            continue;
        }
        uint32_t code_point;
        size_t length = utf8_decode(text + at, size - at, &code_point);
        if (length && !is_unwanted(code_point)) {
            at += length;
            continue;
        }
        strbuf_add_bytes(buffer, text + copied, at - copied);
        strbuf_printf(buffer, "\\x%02X", (unsigned char)text[at]);
        copied = ++at;
    }
    strbuf_add_bytes(buffer, size ? text + copied : "", size - copied);
}

void strbuf_add_utf8(struct strbuf *buffer, const void *bytes, size_t size)
{
    add_escaped(buffer, bytes, size, is_nul);
}

void strbuf_add_printable(struct strbuf *buffer, const char *text)
{
    add_escaped(buffer, text, strlen(text), steers_a_terminal);
}

void strbuf_truncate(struct strbuf *buffer, size_t length)
{
    if (length < buffer->length) {
        buffer->length = length;
        buffer->data[length] = '\0';
    }
}

const char *strbuf_text(const struct strbuf *buffer)
{
    return buffer->data ? buffer->data : "";
}

char *strbuf_detach(struct strbuf *buffer)
{
    strbuf_add_bytes(buffer, "", 0);
    char *text = buffer->failed ? NULL : buffer->data;
    if (text)
        buffer->data = NULL;
    strbuf_release(buffer);
    return text;
}

void strbuf_release(struct strbuf *buffer)
{
    free(buffer->data);
    *buffer = (struct strbuf){0};
}

char *strbuf_copy_utf8(const char *text)
{
    struct strbuf copy = {0};
    if (!text)
        return NULL;
    strbuf_add_utf8(&copy, text, strlen(text));
    return strbuf_detach(&copy);
}

void strbuf_add_label_value(struct strbuf *buffer, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (strchr("%&=+", bytes[i]) || bytes[i] & 0x80)
            strbuf_printf(buffer, "%%%02X", (unsigned char)bytes[i]);
        else
            strbuf_add_char(buffer, bytes[i]);
    }
}
