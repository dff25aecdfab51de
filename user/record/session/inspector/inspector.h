/*
 * The thread that finds Ruby processes. A process becomes a candidate when it maps a file that is not known to be
 * something else, and stays one, looked at ever more rarely, until it has a VM or turns out to be no Ruby.
 */
#pragma once

#include "record/session/pump/pump.h"

struct inspector;

/* Stop the worker, then free it, even after a failure. */
int inspector_open(struct session_state *state, struct worker *worker, struct inspector **out);
void inspector_free(struct inspector *inspector);

/* While the programs load, reads the files of the processes that inspector_start will find. */
void inspector_prepare(struct inspector *inspector, const struct session_options *options);

/* Publishes the processes that are running now, and then watches for more on its worker. */
int inspector_start(struct inspector *inspector, const struct session_options *options, struct pump *pump);
