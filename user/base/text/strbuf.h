/*
 * A growing buffer of text or bytes, always ended by a NUL. A zeroed one is empty.
 * Running out of memory sets `failed` and makes later additions do nothing: check once, at the end.
 */
#pragma once

#include "base/common.h"

struct strbuf {
    char *data;
    size_t length, capacity;
    bool failed;
};

void strbuf_add_bytes(struct strbuf *buffer, const void *bytes, size_t size);
void strbuf_add(struct strbuf *buffer, const char *text);
void strbuf_add_char(struct strbuf *buffer, char character);
__attribute__((format(printf, 2, 3))) void strbuf_printf(struct strbuf *buffer, const char *format, ...);

/* Adds bytes as valid UTF-8: a NUL, or a byte that is part of no valid sequence, is spelt \xNN. */
void strbuf_add_utf8(struct strbuf *buffer, const void *bytes, size_t size);

/* The same for a terminal: control characters and those that reorder text are spelt out too. */
void strbuf_add_printable(struct strbuf *buffer, const char *text);

/* Adds bytes as one value of k=v&k=v, percent-encoded where they must be. */
void strbuf_add_label_value(struct strbuf *buffer, const char *bytes, size_t size);

/* Cuts the buffer to at most `length` bytes. */
void strbuf_truncate(struct strbuf *buffer, size_t length);

/* Never NULL. */
const char *strbuf_text(const struct strbuf *buffer);

/* Hands the text to the caller, who frees it, and leaves the buffer empty. NULL if memory ran out. */
char *strbuf_detach(struct strbuf *buffer);

void strbuf_release(struct strbuf *buffer);

/* A copy of `text` as strbuf_add_utf8 makes it, for the caller to free. NULL for NULL, or if memory ran out. */
char *strbuf_copy_utf8(const char *text);
