-- Views for people, over the tables of rows.h. The program reads none of them.

CREATE VIEW gvl_interval AS
SELECT thread, number AS lock, stack, interval.kind AS is_wait, start, duration
FROM interval JOIN resource ON resource.id = resource WHERE interval.kind IN (0, 1);

CREATE VIEW frames AS
SELECT frame.id, name.text AS name, path.text AS path, line, first_line,
    json_extract('["ruby","cfunc","native","kernel","gc","labels"]', '$[' || kind || ']') AS kind,
    flags & 1 AS is_jit, flags >> 1 & 1 AS is_dispatch, module.path AS module, build_id, address
FROM frame JOIN string name ON name.id = frame.name
LEFT JOIN string path ON path.id = frame.path LEFT JOIN module ON module.id = frame.module;

CREATE VIEW weights AS
SELECT metric, pid, tid, thread.name AS thread_name, thread, stack, time, weight FROM (
    SELECT json_extract('["cpu","gc","alloc","alloc-bytes","retained","retained-bytes","faults"]', '$[' || kind || ']')
        AS metric, thread, stack, time, weight FROM sample
    UNION ALL SELECT 'wall', thread, stack, start, duration FROM span WHERE duration > 0
    UNION ALL SELECT 'gvl-wait', thread, stack, start, gvl_wait FROM span WHERE gvl_wait > 0
    UNION ALL SELECT 'gvl-blame', thread, stack, start, gvl_blame FROM span WHERE gvl_blame > 0
    UNION ALL SELECT 'lock-wait', thread, stack, start, lock_wait FROM span WHERE lock_wait > 0
    UNION ALL SELECT 'lock-blame', thread, stack, start, lock_blame FROM span WHERE lock_blame > 0
    UNION ALL SELECT 'fiber-wait', thread, stack, start, fiber_wait FROM span WHERE fiber_wait > 0
) JOIN thread ON thread.id = thread JOIN process ON process.id = thread.process;

CREATE VIEW stack_frames AS
WITH RECURSIVE piece (stack, last, below) AS (
    SELECT stack, stack, 0 FROM used_stacks
    UNION ALL
    SELECT stack, parent, below + last - run.id + 1
    FROM piece JOIN run ON run.id = (SELECT max(id) FROM run WHERE id <= last) WHERE parent > 0
)
SELECT stack, below + last - run.id - entry.key AS height, frames.*
FROM piece CROSS JOIN run ON run.id = (SELECT max(id) FROM run WHERE id <= last)
CROSS JOIN json_each(run.frames) entry ON entry.key <= last - run.id
CROSS JOIN frames ON frames.id = entry.value;
