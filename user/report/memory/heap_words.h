/* The words for a snapshot that its text and its page share. */
#pragma once

#include "base/text/strbuf.h"
#include "base/text/units.h"
#include "report/memory/heaps.h"

/* Appends "120,000 Order, 120,000 String", or with `is_signed` "+300 Order". */
void heap_describe_contents(struct strbuf *text, const struct heap_table *table, uint32_t row, bool is_signed);

/* Appends "Cache::STORE (Hash)". */
void heap_describe_holder(struct strbuf *text, const struct heap_row *row);

struct figure_text heap_signed(struct figure_text (*text)(int64_t), int64_t change);

/* Appends the headline of a snapshot: its size, and its objects. */
void heap_describe(struct strbuf *text, const struct heap_view *view);

/* Appends what a part is. */
void heap_describe_part(struct strbuf *text, const struct heap_view *view, enum heap_part part);
