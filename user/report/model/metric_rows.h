/* The metrics, as reports list them. metric.h explains the fields; it and metric.c each read this file in their way. */
METRIC(CPU, "cpu", "cpu", "process_cpu", "CPU", "time on a CPU, user and kernel", &unit_time, SAMPLES(SAMPLE_CPU),
       .topic = NOTE_CPU, .if_absent = "it was recorded with --mode wall", .column = "CPU", .is_total_known = true)
METRIC(WALL, "wall", "wall", "wall", "Wall time", "time that a thread spent there, running or not", &unit_time,
       SPANS(duration), .topic = NOTE_WALL, .if_absent = "it was recorded with --mode cpu", .column = "Wall time",
       .is_total_known = true)
METRIC(GVL_WAIT, "gvl-wait", "gvl_wait", "gvl", "GVL wait", "time ready to run, waiting for the GVL", &unit_time,
       SPANS(gvl_wait), METHOD(gvl_method), .topic = NOTE_GVL,
       .if_absent = "it was recorded with --mode cpu or --no-gvl", .column = "GVL wait")
METRIC(GVL_BLAME, "gvl-blame", "gvl_blame", "gvl", "GVL blame", "time that others waited while this held the GVL",
       &unit_time, SPANS(gvl_blame), METHOD(gvl_method), .topic = NOTE_GVL,
       .if_absent = "it was recorded with --mode cpu or --no-gvl")
METRIC(GC, "gc", "gc", "gc", "GC", "CPU time in the collections that this set off", &unit_time, SAMPLES(SAMPLE_GC),
       METHOD(gc_method), .topic = NOTE_GC, .if_absent = "it was recorded with --no-gc", .column = "GC",
       .is_total_known = true)
METRIC(ALLOC, "alloc", "alloc", "memory", "Allocations", "objects allocated, an estimate", &unit_objects,
       SAMPLES(SAMPLE_ALLOC), .topic = NOTE_ALLOC, .if_absent = "it was recorded without --alloc", .column = "Objects",
       .is_total_known = true, .is_opt_in = true)
METRIC(LOCK_WAIT, "lock-wait", "lock_wait", "lock", "Lock wait", "time blocked on a Mutex or Monitor", &unit_time,
       SPANS(lock_wait), METHOD(lock_method), .topic = NOTE_LOCKS, .if_absent = WITHOUT_WAITS)
METRIC(LOCK_BLAME, "lock-blame", "lock_blame", "lock", "Lock blame",
       "time that others waited for a lock that this held", &unit_time, SPANS(lock_blame), METHOD(lock_method),
       .topic = NOTE_LOCKS, .if_absent = WITHOUT_WAITS)
METRIC(FIBER_WAIT, "fiber-wait", "fiber_wait", "fiber", "Fiber wait", "time that a suspended fiber stood there",
       &unit_time, SPANS(fiber_wait), METHOD(fiber_method), .topic = NOTE_FIBERS, .if_absent = WITHOUT_WAITS)
METRIC(ALLOC_BYTES, "alloc-bytes", "alloc_bytes", "memory", "Bytes allocated", "bytes allocated, an estimate",
       &unit_bytes, SAMPLES(SAMPLE_ALLOC_BYTES), .topic = NOTE_ALLOC,
       .if_absent = "it was recorded without --alloc, or in format 1", .is_opt_in = true)
METRIC(RETAINED, "retained", "retained", "memory", "Retained objects",
       "objects made here and alive at the end, an estimate", &unit_objects, SAMPLES(SAMPLE_RETAINED),
       .topic = NOTE_RETAINED, .if_absent = "it was recorded without --retained", .is_level = true)
METRIC(RETAINED_BYTES, "retained-bytes", "retained_bytes", "memory", "Retained bytes",
       "the bytes of those objects, an estimate", &unit_bytes, SAMPLES(SAMPLE_RETAINED_BYTES), .topic = NOTE_RETAINED,
       .if_absent = "it was recorded without --retained", .is_level = true)
METRIC(FAULTS, "faults", "faults", "memory", "Page faults", "pages that this touched first, or copied after a fork",
       &unit_faults, SAMPLES(SAMPLE_FAULTS), .topic = NOTE_FAULTS, .if_absent = "it was recorded without --faults")
