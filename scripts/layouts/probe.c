/*
 * Compiled against one Ruby release's private headers by scripts/generate-layouts, and never run: the generator
 * reads the constants from the object file. RELEASE is 270 for 2.7, 340 for 3.4 and so on.
 */
#include "vm_core.h"

#include "iseq.h"
#if RELEASE >= 300
#include "internal/class.h"
#include "internal/imemo.h"
#include "ractor_core.h"
#endif

#define FIELD(name, value) const unsigned long field_##name = (value);
#define AT(name, type, member) FIELD(name, offsetof(type, member))
#define SHARED(condition) _Static_assert(condition, "bpf/abi/ruby.h and bpf/walk take this for granted: " #condition);
#define WORD(type, member, index) SHARED(offsetof(type, member) == (index)*8)

typedef struct rb_iseq_constant_body body_t;

FIELD(nil, RUBY_Qnil)
#if RELEASE >= 400
FIELD(class_super, sizeof(struct RClass) + offsetof(rb_classext_t, super))
#else
AT(class_super, struct RClass, super)
#endif
FIELD(last_operator_id, tLAST_OP_ID)
FIELD(singleton_flag, FL_SINGLETON)
FIELD(old_flags, RUBY_FL_PROMOTED)
FIELD(moved_destination, RELEASE >= 300 ? 16 : 8)
#if RELEASE >= 320
AT(string_embedded_bytes, struct RString, as.embed.ary)
#else
FIELD(string_embedded_bytes, 16)
#endif
FIELD(array_embedded_length_mask, RARRAY_EMBED_LEN_MASK >> RARRAY_EMBED_LEN_SHIFT)

#if RELEASE >= 340
AT(vm_objspace, rb_vm_t, gc.objspace)
#else
AT(vm_objspace, rb_vm_t, objspace)
#endif

#if RELEASE >= 300
AT(vm_main_thread, rb_vm_t, ractor.main_thread)
AT(vm_main_ractor, rb_vm_t, ractor.main_ractor)
AT(vm_ractors, rb_vm_t, ractor.set)
AT(vm_lock_owner, rb_vm_t, ractor.sync.lock_owner)
AT(ractor_node, rb_ractor_t, vmlr_node)
AT(ractor_threads, rb_ractor_t, threads.set)
AT(thread_ractor, rb_thread_t, ractor)
WORD(rb_thread_t, lt_node, 0)
#else
AT(vm_main_thread, rb_vm_t, main_thread)
AT(ractor_threads, rb_vm_t, living_threads)
AT(ractor_owner, rb_vm_t, gvl.owner)
AT(ractor_queue, rb_vm_t, gvl.waitq)
WORD(rb_thread_t, vmlt_node, 0)
#endif

#if RELEASE >= 320
AT(ractor_owner, rb_ractor_t, threads.sched.running)
AT(ractor_queue, rb_ractor_t, threads.sched.readyq)
AT(thread_queue_node, rb_thread_t, sched.node.readyq)
AT(thread_native, rb_thread_t, nt)
AT(thread_id, struct rb_native_thread, thread_id)
#else
#if RELEASE >= 300
AT(ractor_owner, rb_ractor_t, threads.gvl.owner)
AT(ractor_queue, rb_ractor_t, threads.gvl.waitq)
#endif
AT(thread_queue_node, rb_thread_t, native_thread_data.node.gvl)
AT(thread_id, rb_thread_t, thread_id)
#endif

#if RELEASE >= 330
AT(ractor_is_running, rb_ractor_t, threads.sched.is_running)
AT(ractor_mn_enabled, rb_ractor_t, threads.sched.enable_mn_threads)
SHARED(offsetof(struct rb_thread_sched, enable_mn_threads) - offsetof(struct rb_thread_sched, running) < 32)
#endif

#if RELEASE >= 310
AT(ractor_cache, rb_ractor_t, newobj_cache)
#endif
#if RELEASE >= 340
/* From 3.4 this cache belongs to the collector, and is in no header. */
FIELD(cache_is_pointer, 1)
FIELD(cache_page, 16)
FIELD(cache_stride, RELEASE >= 400 ? 24 : 16)
#elif RELEASE >= 310
AT(cache_page, rb_ractor_newobj_cache_t, size_pool_caches[0].using_page)
FIELD(cache_stride, sizeof(rb_ractor_newobj_size_pool_cache_t))
#endif

FIELD(thread_size, offsetof(rb_thread_t, name) + sizeof(VALUE))
AT(thread_self, rb_thread_t, self)
AT(thread_vm, rb_thread_t, vm)
AT(thread_ec, rb_thread_t, ec)
AT(thread_name, rb_thread_t, name)
AT(ec_thread, rb_execution_context_t, thread_ptr)
AT(ec_fiber, rb_execution_context_t, fiber_ptr)
FIELD(frame_size, sizeof(rb_control_frame_t))

AT(thread_wanted_mutex, rb_thread_t, locking_mutex)
AT(thread_held_mutexes, rb_thread_t, keeping_mutexes)
SHARED(offsetof(rb_thread_t, keeping_mutexes) < offsetof(rb_thread_t, name))
/* A Mutex is in no header. It begins with its owner's thread in 2.7, its fiber in 3, and a serial number from 4.0. */
FIELD(mutex_names_fiber, RELEASE >= 300 && RELEASE < 400)
FIELD(mutex_owner, RELEASE >= 400 ? 8 : 0)
#if RELEASE >= 330
FIELD(data_embedded_flag, TYPED_DATA_EMBEDDED)
AT(thread_wait_flags, rb_thread_t, sched.waiting_reason.flags)
AT(thread_wait_fd, rb_thread_t, sched.waiting_reason.data.fd)
SHARED(thread_sched_waiting_io_read == 0x2 && thread_sched_waiting_io_write == 0x8)
#endif
#if RELEASE >= 300
AT(thread_scheduler, rb_thread_t, scheduler)
SHARED(offsetof(rb_thread_t, scheduler) < offsetof(rb_thread_t, name))
#endif
#if RELEASE >= 310
AT(thread_root_fiber, rb_thread_t, root_fiber)
AT(thread_blocking, rb_thread_t, blocking)
SHARED(offsetof(rb_thread_t, blocking) < offsetof(rb_thread_t, name) && offsetof(rb_thread_t, blocking) % 8 == 0)
#endif

/* A Hash is in none of these headers. From 3.3 its table follows it: an st_table, or hints and up to eight pairs. */
FIELD(hash_table, RELEASE >= 330 ? 24 : 0)
SHARED(RUBY_T_HASH == 8 && RUBY_T_SYMBOL == 0x14)
SHARED(offsetof(st_table, entries_start) == 32 && offsetof(st_table, entries) == 48 && RUBY_SYMBOL_FLAG == 0x0c)
WORD(rb_control_frame_t, sp, 1)

AT(body_first_line, body_t, location.first_lineno)
FIELD(first_line_is_fixnum, sizeof(((body_t *)0)->location.first_lineno) == sizeof(VALUE))
AT(body_parent, body_t, parent_iseq)
AT(body_lines, body_t, insns_info.body)
AT(body_line_count, body_t, insns_info.size)
AT(body_line_index, body_t, insns_info.succ_index_table)
FIELD(line_entry_size, sizeof(struct iseq_insn_info_entry))
#if RELEASE >= 340
AT(body_attributes, body_t, builtin_attrs)
FIELD(c_trace_attribute, BUILTIN_ATTR_C_TRACE)
SHARED(offsetof(body_t, builtin_attrs) < 512)
#endif
FIELD(internal_is_c_method, RELEASE >= 400)

#if RELEASE >= 330
AT(class_path, struct RClass_and_rb_classext_t, classext.classpath)
AT(class_attached, struct RClass_and_rb_classext_t, classext.as.singleton_class.attached_object)
const struct RClass_and_rb_classext_t bit_class_permanent = {.classext.permanent_classpath = 1};
#elif RELEASE >= 320
AT(vm_shapes, rb_vm_t, shape_list)
FIELD(class_variables, sizeof(struct RClass) + offsetof(rb_classext_t, iv_ptr))
SHARED(sizeof(rb_shape_t) == 32 && offsetof(rb_shape_t, edge_name) == 8 && SHAPE_FLAG_SHIFT == 32)
SHARED(offsetof(rb_shape_t, next_iv_index) == 16 && offsetof(rb_shape_t, parent_id) == 28)
#else
AT(class_extension, struct RClass, ptr)
AT(class_table, rb_classext_t, iv_tbl)
#endif

SHARED(RUBY_T_MASK == 0x1f && RUBY_T_CLASS == 2 && RUBY_T_MODULE == 3 && RUBY_T_STRING == 5 && RUBY_T_ARRAY == 7)
SHARED(RUBY_T_DATA == 0x0c && RUBY_T_IMEMO == 0x1a && RUBY_T_MOVED == 0x1e && RUBY_FL_USHIFT == 12)
SHARED(imemo_svar == 2 && imemo_ment == 6 && imemo_iseq == 7)
SHARED(RSTRING_NOEMBED == 0x2000 && RARRAY_EMBED_FLAG == 0x2000 && RARRAY_EMBED_LEN_SHIFT == 15)
SHARED(VM_ENV_FLAG_LOCAL == 0x2 && VM_FRAME_FLAG_FINISH == 0x20 && VM_FRAME_FLAG_CFRAME == 0x80)
SHARED(VM_FRAME_MAGIC_MASK == 0x7fff0001 && VM_FRAME_MAGIC_METHOD == 0x11110001 && VM_FRAME_MAGIC_BLOCK == 0x22220001)
SHARED(VM_FRAME_MAGIC_CLASS == 0x33330001 && VM_FRAME_MAGIC_TOP == 0x44440001 && VM_FRAME_MAGIC_CFUNC == 0x55550001)
SHARED(VM_FRAME_MAGIC_IFUNC == 0x66660001 && VM_FRAME_MAGIC_EVAL == 0x77770001 && VM_FRAME_MAGIC_RESCUE == 0x78880001)
SHARED(VM_ENV_DATA_INDEX_ME_CREF == -2 && VM_ENV_DATA_INDEX_SPECVAL == -1)
SHARED(ISEQ_TYPE_TOP == 0 && ISEQ_TYPE_METHOD == 1 && ISEQ_TYPE_BLOCK == 2 && ISEQ_TYPE_CLASS == 3)
SHARED(ISEQ_TYPE_RESCUE == 4 && ISEQ_TYPE_ENSURE == 5)
SHARED(ISEQ_TYPE_MAIN == 7 && ISEQ_TYPE_PLAIN == 8 && VM_METHOD_TYPE_ISEQ == 0 && VM_METHOD_TYPE_CFUNC == 1)
SHARED(sizeof(rb_control_frame_t) <= 64 && offsetof(body_t, parent_iseq) < 256 && offsetof(rb_thread_t, name) < 512)
SHARED(offsetof(body_t, iseq_size) == 4 && offsetof(rb_execution_context_t, thread_ptr) < 64)
WORD(struct RString, as.heap.ptr, 3)
WORD(struct RTypedData, data, 4)
WORD(struct RArray, as.heap.ptr, 4)
WORD(rb_vm_t, self, 0)
WORD(rb_execution_context_t, vm_stack, 0)
WORD(rb_execution_context_t, vm_stack_size, 1)
WORD(rb_execution_context_t, cfp, 2)
WORD(rb_control_frame_t, pc, 0)
WORD(rb_control_frame_t, iseq, 2)
WORD(rb_control_frame_t, ep, 4)
WORD(rb_iseq_t, body, 2)
WORD(body_t, iseq_encoded, 1)
WORD(body_t, location.pathobj, 8)
WORD(body_t, location.label, 10)
WORD(rb_callable_method_entry_t, def, 2)
WORD(rb_callable_method_entry_t, owner, 4)
WORD(rb_method_definition_t, body, 1)
WORD(rb_method_definition_t, original_id, 4)
WORD(rb_method_definition_t, method_serial, 5)
WORD(struct vm_svar, cref_or_me, 1)
