/* Answers for a range of saved recordings: ?from=TIME&to=TIME, and with &compare=1 its difference from the time before.
 */
#pragma once

#include "report/format/format.h"
#include "report/history/selection.h"
#include "serve/http/http_server.h"

/* `selection` has the range for a request that names none. Only one is answered at a time, to bound the memory. */
void pages_answer(struct selection selection, const struct format *format, struct write_options options,
                  const struct http_request *request, struct http_response *response);
