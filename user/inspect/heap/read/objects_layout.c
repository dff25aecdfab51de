#include "inspect/heap/read/objects_layout.h"

#include "base/common.h"

#define CLASS_IN_SLOT                                                                                                  \
    .class_methods = 24, .class_constants = 40, .class_callables = 48, .class_caches = 56, .class_fields = 32
#define WIDE_SHAPES                                                                                                    \
    .shape_parent = 28, .shape_count = 16, .shape_capacity = 20, .shape_number_size = 4, .shape_mask = UINT32_MAX,     \
    .fields_embedded = 0x2000
#define BODY                                                                                                           \
    .body_locals = 144, .body_catches = 152, .body_caches = 176, .body_local_count = 232, .body_cache_counts = 4

/* These are read off Ruby's internal headers. The tests of `heap` compare what they give with ObjectSpace. */
static const struct objects_layout rows[] = {
    {301, .class_methods = 16, .class_constants = 24, .class_callables = 32, .class_caches = 40, .class_fields = 8,
     .fields_embedded = 0x2000, .struct_embedded_mask = 3, .hash_default = 24, .ec_locals = 56, .ec_machine = 144,
     .body_locals = 152, .body_catches = 160, .body_caches = 184, .body_local_count = 240, .body_cache_counts = 1,
     .body_size = 312},
    {302, CLASS_IN_SLOT, WIDE_SHAPES, .shape_size = 32, .shape_table_type = 6, .struct_embedded_mask = 3,
     .hash_default = 24, .ec_locals = 56, .ec_storage = 80, .ec_machine = 152, BODY, .body_size = 312},
    {303, CLASS_IN_SLOT, WIDE_SHAPES, .shape_size = 40, .shape_table_type = 4, .struct_embedded_mask = 127,
     .hash_default = 16, .ec_locals = 56, .ec_storage = 80, .ec_machine = 152, BODY, .body_size = 344},
    {304, CLASS_IN_SLOT, WIDE_SHAPES, .shape_size = 40, .shape_table_type = 4, .struct_embedded_mask = 127,
     .hash_default = 16, .ec_locals = 56, .ec_storage = 80, .ec_machine = 144, BODY, .body_size = 352},
    {400,
     .class_methods = 48,
     .class_constants = 56,
     .class_callables = 64,
     .class_fields = 40,
     .shape_size = 40,
     .shape_parent = 24,
     .shape_count = 28,
     .shape_capacity = 30,
     .shape_number_size = 2,
     .shape_table_flag = 1 << 27,
     .shape_mask = (1 << 19) - 1,
     .fields_apart = 0x10000,
     .has_fields_objects = true,
     .struct_embedded_mask = 127,
     .hash_default = 16,
     .ec_locals = 72,
     .ec_storage = 96,
     .ec_machine = 176,
     .body_locals = 144,
     .body_catches = 160,
     .body_caches = 184,
     .body_local_count = 240,
     .body_cache_counts = 4,
     .body_size = 360},
};

const struct objects_layout *objects_layout_of(struct ruby_version version)
{
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        if (rows[i].since == 100 * version.major + version.minor)
            return &rows[i];
    }
    return NULL;
}
