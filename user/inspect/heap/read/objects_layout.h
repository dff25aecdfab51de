/* Where objects keep their references, by Ruby's minor release. Offsets are in bytes, and 0 where a release has none.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "inspect/ruby/layouts.h"

struct objects_layout {
    unsigned since; /* 100 * major + minor */

    /* From the slot, or from the extension where a class has one apart. */
    uint16_t class_methods, class_constants, class_callables, class_caches;
    uint16_t class_fields; /* a table, an array, or an object of their own */

    uint16_t shape_size, shape_parent, shape_count, shape_capacity, shape_number_size;
    uint16_t shape_table_type; /* of the shape whose objects have a table for their variables */
    uint32_t shape_table_flag, shape_mask;
    uint32_t fields_embedded, fields_apart; /* flags, of which a release has one */
    bool has_fields_objects;

    uint16_t struct_embedded_mask;
    uint16_t hash_default;
    uint16_t ec_locals, ec_storage, ec_machine;
    uint16_t body_locals, body_catches, body_caches, body_local_count, body_cache_counts, body_size;
};

/* NULL before 3.1. */
const struct objects_layout *objects_layout_of(struct ruby_version version);
